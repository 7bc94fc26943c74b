"""Runs under `make test-vllm`, against real servers, one at a time."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import jsonschema
import openai
import pytest

from benchmarks.hosts.servers import MODEL, serve_vllm

pytest.importorskip("vllm.config", reason="needs vLLM: run `make test-vllm`")

MIDDLEWARE = "maskwright.integrations.vllm.middleware.GuidedFieldsMiddleware"
PROPOSER = "maskwright.integrations.vllm.drafts.DraftProposer"
QUESTION = "What is the weather in Paris? Answer in JSON with city and unit"
WEATHER = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 12}, "unit": {"enum": ["celsius", "fahrenheit"]}},
    "required": ["city", "unit"],
    "additionalProperties": False,
}
# xgrammar cannot enforce uniqueItems, so a pass shows whose backend is at work.
COLOURS = {"type": "array", "items": {"enum": ["red", "green", "blue"]}, "uniqueItems": True, "minItems": 3}
LONG = {"type": "array", "items": {"type": "string", "minLength": 3}, "minItems": 6}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": WEATHER, "strict": True}}]


@contextmanager
def connect(tmp_path_factory, *arguments, config=None, **environment):
    log = tmp_path_factory.mktemp("vllm") / "server.log"
    selection = ["--structured-outputs-config.backend", "maskwright"]
    if config:
        selection = ["--structured-outputs-config", json.dumps({"backend": "maskwright", **config})]
    with serve_vllm(Path(sys.executable), log, *selection, *arguments, **environment) as address:
        yield openai.OpenAI(base_url=f"{address}/v1", api_key="none", max_retries=0)


def ask(client, max_tokens=60, temperature=0, question=QUESTION, **fields):
    messages = [{"role": "user", "content": question}]
    return client.chat.completions.create(
        model=MODEL, messages=messages, max_tokens=max_tokens, temperature=temperature, extra_body=fields
    ).choices[0]


def write(client, **structured_outputs):
    choice = ask(client, structured_outputs=structured_outputs)
    assert choice.finish_reason == "stop"
    return choice.message.content


def assert_valid(text, schema):
    jsonschema.validate(json.loads(text), schema)


def metric(client, name):
    lines = httpx.get(str(client.base_url.join("/metrics"))).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"vllm:{name}_total"))


class TestPlain:
    @pytest.fixture(scope="class")
    @staticmethod
    def client(tmp_path_factory):
        tools = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
        with connect(tmp_path_factory, "--middleware", MIDDLEWARE, *tools) as client:
            yield client

    @pytest.mark.parametrize("schema", [WEATHER, COLOURS])
    def test_json(self, client, schema):
        assert_valid(write(client, json=schema), schema)
        response_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        assert_valid(ask(client, response_format=response_format).message.content, schema)

    def test_json_object(self, client):
        reply = ask(client, 40, response_format={"type": "json_object"}, vllm_xargs={"finish_within_budget": 1})
        assert isinstance(json.loads(reply.message.content), dict)

    def test_regex(self, client):
        assert re.fullmatch(r"(?=.*7)[0-9]{3} °C", write(client, regex=r"(?=.*7)[0-9]{3} °C"))

    def test_choice(self, client):
        assert write(client, choice=["sunny (a|b)", "雨"]) in ("sunny (a|b)", "雨")

    @pytest.mark.parametrize("grammar", ['root ::= "wind " [1-9]', 'start: "wind " /[1-9]/'])
    def test_grammar(self, client, grammar):
        assert re.fullmatch("wind [1-9]", write(client, grammar=grammar))

    def test_structural_tag(self, client):
        tag = {"type": "tag", "begin": "<c>", "content": {"type": "json_schema", "json_schema": COLOURS}, "end": "</c>"}
        text = ask(client, response_format={"type": "structural_tag", "format": tag}).message.content
        assert_valid(re.fullmatch("<c>(.*)</c>", text, re.DOTALL)[1], COLOURS)

    @pytest.mark.parametrize("tool_choice", ["required", {"type": "function", "function": {"name": "get_weather"}}])
    def test_tool_calls(self, client, tool_choice):
        call = ask(client, 80, tools=TOOLS, tool_choice=tool_choice, parallel_tool_calls=False).message.tool_calls[0]
        assert call.function.name == "get_weather"
        assert_valid(call.function.arguments, WEATHER)

    def test_options_of_a_request(self, client):
        text = write(client, json=COLOURS, disable_any_whitespace=True)
        assert text == json.dumps(json.loads(text), separators=(",", ":"))

    def test_a_mixed_batch_with_sampling(self, client):
        def sample(seed):
            constraint = {"structured_outputs": {"json": COLOURS}} if seed % 3 else {}
            return ask(client, temperature=1, seed=seed, **constraint).message.content

        with ThreadPoolExecutor(6) as pool:
            for seed, text in enumerate(pool.map(sample, range(6))):
                if seed % 3:
                    assert_valid(text, COLOURS)

    @pytest.mark.parametrize(
        ("fields", "message"),
        [
            ({"structured_outputs": {"regex": "a(b"}}, "column"),
            ({"structured_outputs": {"json": {"properties": {"a": {"type": "text"}}}}}, "#/properties/a"),
            ({"structured_outputs": {"grammar": "root ::= missing"}}, "missing"),
            ({"structured_outputs": {"choice": []}}, "options"),
            ({"structured_outputs": {"structural_tag": "{"}}, "invalid JSON"),
            ({"guided_regex": "a", "guided_choice": ["a"]}, "only one constraint"),
            (
                {"structured_outputs": {"json": LONG}, "max_tokens": 2, "vllm_xargs": {"finish_within_budget": 1}},
                "tokens",
            ),
        ],
    )
    def test_a_bad_constraint_is_a_400_and_the_server_goes_on(self, client, fields, message):
        with pytest.raises(openai.BadRequestError, match=message):
            ask(client, **fields)
        assert write(client, choice=["up"]) == "up"

    def test_guided_fields(self, client):
        assert ask(client, guided_choice=["fog"]).message.content == "fog"
        assert_valid(ask(client, guided_json=WEATHER).message.content, WEATHER)
        reply = ask(client, guided_json=COLOURS, guided_decoding_backend="xgrammar:disable-any-whitespace")
        assert not re.search(r"\s", reply.message.content)
        response_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": COLOURS}}
        text = ask(client, response_format=response_format, guided_whitespace_pattern="\t").message.content
        assert_valid(text, COLOURS)
        assert "\t" in text

    def test_the_budget_closes_the_output_only_on_request(self, client):
        fields = {"structured_outputs": {"regex": "[a-z ]{30,}!"}, "logit_bias": {"17": -100}}  # 17 is "!"
        assert not ask(client, 40, **fields).message.content.endswith("!")
        closed = ask(client, 40, **fields, vllm_xargs={"finish_within_budget": 1})
        assert re.fullmatch("[a-z ]{30,}!", closed.message.content)
        assert closed.finish_reason == "length"

    def test_ignore_eos_runs_past_the_end(self, client):
        reply = ask(client, 8, structured_outputs={"choice": ["up"]}, ignore_eos=True)
        assert reply.message.content.startswith("up")
        assert reply.finish_reason == "length"


class TestReasoningUnderSpeculation:
    """The model does not reason, so its first sentence stands in, with the full stop as the end marker."""

    @pytest.fixture(scope="class")
    @staticmethod
    def client(tmp_path_factory):
        parser = tmp_path_factory.mktemp("parser") / "parser.py"
        parser.write_text(
            "from vllm.reasoning import ReasoningParserManager\n"
            "from vllm.reasoning.basic_parsers import BaseThinkingReasoningParser\n"
            "class Parser(BaseThinkingReasoningParser):\n"
            "    start_token, end_token = '<issue_start>', '.'\n"
            "ReasoningParserManager.register_module('spare', module=Parser)\n"
        )
        speculation = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1, "prompt_lookup_max": 3}
        arguments = ["--reasoning-parser", "spare", "--reasoning-parser-plugin", str(parser)]
        arguments += ["--speculative-config", json.dumps(speculation)]
        environment = {"MASKWRIGHT_FINISH_WITHIN_BUDGET": "1"}
        with connect(tmp_path_factory, *arguments, config={"disable_any_whitespace": True}, **environment) as client:
            yield client

    @pytest.mark.parametrize(("schema", "finish_reason"), [(COLOURS, "stop"), (LONG, "length")])
    def test_the_answer_follows_free_reasoning_within_the_budget(self, client, schema, finish_reason):
        reply = ask(client, 45, question="What is the capital of France?", structured_outputs={"json": schema})
        assert "Paris" in reply.message.reasoning
        assert_valid(reply.message.content, schema)
        assert reply.message.content.startswith('["')
        assert reply.finish_reason == finish_reason
        assert metric(client, "spec_decode_num_draft_tokens") > 0


class TestDrafts:
    @pytest.fixture(scope="class")
    @staticmethod
    def client(tmp_path_factory):
        speculation = {"method": "custom_class", "model": PROPOSER, "num_speculative_tokens": 6}
        environment = {"MASKWRIGHT_LIMITS": '{"source_bytes": 2000}'}
        with connect(tmp_path_factory, "--speculative-config", json.dumps(speculation), **environment) as client:
            yield client

    def test_limits_come_from_the_environment(self, client):
        with pytest.raises(openai.BadRequestError, match="source_bytes"):
            write(client, regex="a" * 3000)

    def test_a_failure_on_the_way_ends_one_request(self, client):
        with pytest.raises(openai.InternalServerError):
            ask(client, structured_outputs={"regex": "7!"}, stop_token_ids=[17])  # 17 is "!"
        assert write(client, choice=["up"]) == "up"

    def test_options_reach_a_tag(self, client):
        tag = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": COLOURS}}
        text = write(client, structural_tag=json.dumps(tag), disable_any_whitespace=True)
        assert text == json.dumps(json.loads(text), separators=(",", ":"))

    def test_the_model_accepts_drafts_of_forced_text(self, client):
        sentence = "The weather in Paris is mild today, with a light wind from the west"
        assert write(client, choice=[sentence]) == sentence
        assert metric(client, "spec_decode_num_accepted_tokens") >= 8

    def test_constrained_and_free_requests_share_a_batch(self, client):
        with ThreadPoolExecutor(3) as pool:
            free = pool.submit(ask, client, 20)
            texts = pool.map(lambda schema: (write(client, json=schema), schema), [WEATHER, COLOURS])
        assert free.result().message.content
        for text, schema in texts:
            assert_valid(text, schema)
