"""The playground's endpoints, without a browser."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from maskwright.backends.explain import Checker
from maskwright.server.app import create_app
from maskwright.server.playground.files import PAGE_FILES
from maskwright.server.settings import ServerSettings

CHAT = {"messages": [{"role": "user", "content": "Hello"}], "seed": 1, "max_tokens": 30}


@pytest.fixture(scope="module")
def client(tiny_llm):
    settings = ServerSettings(api_key="sesame", max_body_bytes=200_000, max_num_seqs=2, max_queue_size=0)
    with TestClient(create_app(tiny_llm, settings), headers={"Authorization": "Bearer sesame"}) as client:
        yield client


def check(client, **body):
    return client.post("/playground/check", json=body)


def test_only_the_files_need_no_key(client):
    wrong = {"Authorization": "Bearer wrong"}
    assert "/" in PAGE_FILES
    for path in PAGE_FILES:
        reply = client.get(path, headers=wrong)
        assert reply.status_code == 200
        assert "default-src 'none'" in reply.headers["content-security-policy"]
        assert "unsafe" not in reply.headers["content-security-policy"]
    for path in ("/playground/check", "/playground/generate"):
        assert client.post(path, json=CHAT, headers=wrong).status_code == 401
    assert client.get("/playground/routes.py").status_code == 404


def test_a_traced_completion_is_the_chat_completion(client):
    body = CHAT | {"guided_regex": "[a-z]{4}🦜[語é]{3}", "n": 2}
    events = client.post("/playground/generate", json=body).text.split("\n\n")[:-2]
    choices = [choice for event in events for choice in json.loads(event.removeprefix("data: "))["choices"]]
    for plain in client.post("/v1/chat/completions", json=body | {"return_token_ids": True}).json()["choices"]:
        *steps, end = (step for each in choices if each["index"] == plain["index"] for step in each.get("trace", ()))
        assert [step["chosen"]["id"] for step in (*steps, end)] == plain["token_ids"]
        assert "".join(step["text"] for step in steps) == plain["message"]["content"]
        assert any(not step["text"] and step["chosen"]["spelling"].startswith("\\xf0") for step in steps)
        assert end["chosen"]["is_end"]


def test_a_check_tells_where_a_text_is_rejected(client):
    assert check(client, guided_regex="🦜+a").json() == {"rejection": None}
    assert check(client, guided_regex="🦜+a", text="🦜🦜a").json() == {"rejection": None}
    rejection = check(client, guided_regex="🦜+a", text="🦜🦜b").json()["rejection"]
    assert (rejection["offset"], rejection["cause"]) == (2, "`b` is not allowed here")
    assert rejection["expected"] == ["`a`", "`🦜`"]


def test_a_check_follows_the_backend_options(client):
    body = {"response_format": {"type": "json_object"}, "text": '{"a":1}'}
    assert check(client, **body).json() == {"rejection": None}
    rejection = check(client, **body, guided_decoding_backend="native:disable-any-whitespace").json()["rejection"]
    assert (rejection["offset"], rejection["is_only_layout"]) == (5, True)


def test_a_constraint_is_compiled_for_the_models_vocabulary(client):
    tag = {"format": {"type": "token", "token": 1000}}
    assert check(client, structural_tag=tag).status_code == 200
    assert check(client, structural_tag=tag, text="a").json()["error"]["param"] == "text"


@pytest.mark.parametrize(
    ("body", "status", "param"),
    [
        ({"text": "a"}, 400, None),
        ({"guided_regex": "("}, 400, "guided_regex"),
        ({"guided_regex": "a*", "text": "a" * 100_001}, 400, "text"),
        ({"guided_regex": "a" * 200_000}, 413, None),
    ],
)
def test_bad_checks_are_refused(client, body, status, param):
    reply = check(client, **body)
    assert (reply.status_code, reply.json()["error"]["param"]) == (status, param)


def test_checks_leave_the_event_loop_free_and_count_against_the_queue(client, monkeypatch):
    started, may_finish = threading.Semaphore(0), threading.Event()

    def check_slowly(checker, text):
        started.release()
        assert may_finish.wait(300)

    monkeypatch.setattr(Checker, "check", check_slowly)
    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(check, client, guided_regex="a", text="a") for _ in range(2)]
        try:
            assert all(started.acquire(timeout=300) for _ in slow)
            assert client.get("/health").status_code == 200
            assert check(client, guided_regex="a").status_code == 429
        finally:
            may_finish.set()
    assert [reply.result().status_code for reply in slow] == [200, 200]
