import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

from maskwright.integrations.vllm.middleware import GuidedFieldsMiddleware

SCHEMA = {"type": "object"}
JSON_FORMAT = {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}


async def echo(request):
    body = await request.body()
    assert int(request.headers["content-length"]) == len(body)
    return Response(body)


@pytest.fixture
def client():
    app = Starlette(routes=[Route("/v1/completions", echo, methods=["POST"])])
    app.add_middleware(GuidedFieldsMiddleware)
    with TestClient(app) as client:
        yield client


@pytest.mark.parametrize(
    ("old", "structured_outputs"),
    [
        ({"guided_json": SCHEMA}, {"json": SCHEMA}),
        ({"guided_json": {}}, {"json": {}}),
        ({"guided_regex": "", "guided_json": None}, {"regex": ""}),
        ({"guided_choice": ["é"]}, {"choice": ["é"]}),
        ({"guided_grammar": 'root ::= "a"'}, {"grammar": 'root ::= "a"'}),
        ({"structural_tag": {"a": 1}}, {"structural_tag": '{"a": 1}'}),
        ({"structural_tag": "{}", "guided_whitespace_pattern": ""}, {"structural_tag": "{}", "whitespace_pattern": ""}),
        ({"guided_json": SCHEMA, "guided_whitespace_pattern": " ?"}, {"json": SCHEMA, "whitespace_pattern": " ?"}),
        ({"guided_regex": "a", "guided_decoding_backend": "xgrammar:disable-any-whitespace"}, {"regex": "a"}),
        (
            {"structured_outputs": {"json": SCHEMA}, "guided_decoding_backend": "maskwright:disable-any-whitespace"},
            {"json": SCHEMA, "disable_any_whitespace": True},
        ),
    ],
)
def test_old_fields_become_structured_outputs(client, old, structured_outputs):
    reply = client.post("/v1/completions", json={"prompt": "p", **old})
    assert reply.json() == {"prompt": "p", "structured_outputs": structured_outputs}


def test_options_reach_a_response_format(client):
    request = {"response_format": JSON_FORMAT, "guided_whitespace_pattern": ""}
    reply = client.post("/v1/completions", json=request).json()
    assert reply == {"response_format": JSON_FORMAT, "structured_outputs": {"json": {}, "whitespace_pattern": ""}}


def test_options_alone_constrain_nothing(client):
    assert client.post("/v1/completions", json={"guided_decoding_backend": "outlines"}).json() == {}


@pytest.mark.parametrize(
    ("request_body", "message"),
    [
        ({"guided_json": SCHEMA, "guided_regex": "a"}, "guided_json, guided_regex"),
        ({"guided_json": SCHEMA, "structured_outputs": {"json": {}}}, "guided_json, structured_outputs.json"),
        ({"guided_json": SCHEMA, "response_format": JSON_FORMAT}, "guided_json, response_format"),
        ({"guided_regex": "a", "use_beam_search": True}, "use_beam_search"),
        ({"guided_regex": "a", "structured_outputs": [1]}, "must be an object"),
        ({"guided_regex": "a", "guided_decoding_backend": "fast"}, "unknown backend 'fast'"),
        ({"guided_regex": "a", "guided_decoding_backend": "xgrammar:fast"}, "unknown backend option"),
    ],
)
def test_a_contradiction_is_a_400(client, request_body, message):
    reply = client.post("/v1/completions", json=request_body)
    assert reply.status_code == 400
    assert message in reply.json()["error"]["message"]


@pytest.mark.parametrize("body", [b'{"prompt":  "guided_json"}', b"{", b"[1]", b"\xff", b"[" * 100_000])
def test_other_bodies_pass_unchanged(client, body):
    assert client.post("/v1/completions", content=body, headers={"content-type": "application/json"}).content == body


def test_a_chunked_body_with_an_escaped_key(client):
    chunks = iter([b'{"\\u0067uided', b'_regex": "a"}'])
    assert client.post("/v1/completions", content=chunks).json() == {"structured_outputs": {"regex": "a"}}
