"""Fields, replies, refusals and limits, on a real server process with a tiny model."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product

import jsonschema
import openai
import pytest

from maskwright.server.api.response_fields import ResponseBody

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client, about /v1/completions

MESSAGES = [{"role": "user", "content": "Hello"}]
BODIES = {
    "chat/completions": {"messages": MESSAGES},
    "completions": {"prompt": "Hello"},
    "responses": {"input": "Hello"},
}
FLAG = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"], "additionalProperties": False}
FLAG_TEXT = r'\{\s*"on"\s*:\s*(true|false)\s*\}'
FLAG_FORMAT = {"type": "json_schema", "json_schema": {"name": "flag", "schema": FLAG}}
TAG = {"type": "structural_tag", "format": {"type": "const_string", "value": "<tagged>"}}
TOOL = {"type": "function", "function": {"name": "switch", "parameters": FLAG}}
BAD_SCHEMA = {"type": "object", "properties": {"a": {"type": "strang"}}}
JSON = {"Content-Type": "application/json"}


def post(server, endpoint="chat/completions", **fields):
    return server.http.post(f"/v1/{endpoint}", content=json.dumps(BODIES[endpoint] | fields), headers=JSON)


def text_of(reply):
    assert reply.status_code == 200, reply.text
    body = reply.json()
    if "output" in body:
        return body["output"][0]["content"][0]["text"]
    return body["choices"][0]["text"] if "text" in body["choices"][0] else body["choices"][0]["message"]["content"]


def chat(server, **fields):
    return server.client.chat.completions.create(**{"model": "tiny", "messages": MESSAGES, "seed": 1} | fields)


@pytest.mark.parametrize("endpoint", BODIES)
@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"guided_json": FLAG}, FLAG_TEXT),
        ({"guided_json": json.dumps(FLAG), "guided_whitespace_pattern": ""}, r'\{"on":(true|false)\}'),
        ({"guided_json": FLAG, "guided_decoding_backend": "auto:disable-any-whitespace"}, r'\{"on": (true|false)\}'),
        ({"guided_regex": r"[0-9]{3}"}, r"[0-9]{3}"),
        ({"guided_choice": ["yes", "no"], "guided_json": None}, "yes|no"),
        ({"guided_grammar": 'root ::= "a" [bc]'}, "a[bc]"),
        ({"structural_tag": json.dumps(TAG)}, "<tagged>"),
        ({"structured_outputs": {"json": FLAG, "disable_any_whitespace": True}}, r'\{"on": (true|false)\}'),
        ({"structured_outputs": {"regex": "a?b", "json": None}}, "a?b"),
        ({"structured_outputs": {"choice": ["up"]}}, "up"),
        ({"structured_outputs": {"grammar": 'start: "x" | "y"'}}, "x|y"),
        ({"structured_outputs": {"structural_tag": TAG}}, "<tagged>"),
        ({"regex": "[xy]z"}, "[xy]z"),
        ({"ebnf": 'root ::= "p" | "q"'}, "p|q"),
        ({"json_schema": json.dumps(FLAG)}, FLAG_TEXT),
    ],
)
def test_every_way_to_ask(tiny_server, endpoint, fields, pattern):
    assert re.fullmatch(pattern, text_of(post(tiny_server, endpoint, seed=0, **fields)))


def test_response_formats(tiny_server):
    assert re.fullmatch(FLAG_TEXT, text_of(post(tiny_server, response_format=FLAG_FORMAT, seed=0)))
    assert text_of(post(tiny_server, "completions", response_format=TAG)) == "<tagged>"
    reply = post(tiny_server, response_format={"type": "json_object"}, max_tokens=20, finish_within_budget=True, seed=0)
    assert isinstance(json.loads(text_of(reply)), dict)
    assert text_of(post(tiny_server, response_format={"type": "text"}, guided_choice=["a"], seed=0)) == "a"


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"guided_json": BAD_SCHEMA}, "guided_json", "#/properties/a"),
        ({"guided_json": "{"}, "guided_json", "line 1, column 2"),
        ({"guided_json": False}, "guided_json", "no value"),
        ({"guided_json": 7}, "guided_json", "dictionary"),
        ({"guided_regex": "a(b"}, "guided_regex", "line 1, column"),
        ({"guided_choice": []}, "guided_choice", "options"),
        ({"guided_choice": ["a", 1]}, "guided_choice[1]", "string"),
        ({"structured_outputs": {"grammar": "root ::= missing"}}, "structured_outputs.grammar", "missing"),
        ({"guided_regex": "a", "guided_choice": ["a"]}, "guided_choice", "guided_regex, guided_choice"),
        ({"ebnf": 'root ::= "a"', "response_format": FLAG_FORMAT}, "response_format.json_schema.schema", "only one"),
        ({"guided_jsn": FLAG}, "guided_jsn", "did you mean guided_json?"),
        ({"structured_outputs": {"regexp": "a"}}, "structured_outputs.regexp", "did you mean regex?"),
        ({"guided_whitespace_pattern": " "}, "guided_whitespace_pattern", "needs a JSON constraint"),
        ({"guided_regex": "a", "guided_whitespace_pattern": " "}, "guided_whitespace_pattern", "applies to json"),
        ({"structural_tag": TAG, "guided_whitespace_pattern": ""}, "guided_whitespace_pattern", "applies to json"),
        ({"tools": [TOOL], "guided_whitespace_pattern": ""}, "guided_whitespace_pattern", "needs a JSON constraint"),
        ({"tools": [TOOL], "guided_json": FLAG, "guided_whitespace_pattern": ""}, "guided_json", "whitespace options"),
        ({"guided_decoding_backend": "fastest"}, "guided_decoding_backend", "native"),
        ({"response_format": {"type": "yaml"}}, "response_format", "json_schema"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema", "required"),
        ({"response_format": FLAG_FORMAT | {"json_schema": {}}}, "response_format.json_schema.schema", "required"),
        ({"response_format": {"type": "json_object", "schema": FLAG}}, "response_format.schema", "not supported"),
        ({"guided_regex": "a", "ignore_eos": True}, "ignore_eos", "constraint"),
        ({"guided_regex": "x{99}y{99}", "max_tokens": 2, "finish_within_budget": True}, "guided_regex", "tokens"),
        ({"best_of": 2}, "best_of", "with this value"),
        ({"functions": [TOOL["function"]]}, "functions", "use tools"),
        ({"chat_template": "{{ 1 }}"}, "chat_template", "--chat-template"),
        ({"chat_template_kwargs": {"tokenize": True}}, "chat_template_kwargs.tokenize", "cannot set"),
        ({"reasoning_effort": "high"}, "reasoning_effort", "thinking_token_budget"),
        ({"temperature": -1}, "temperature", "at least 0"),
        ({"temperature": "nan"}, "temperature", "at least 0"),
        ({"top_logprobs": 2}, "top_logprobs", "needs logprobs"),
        ({"n": 7}, "n", "6 at most"),
        ({"messages": []}, "messages", "at least 1"),
        ({"messages": [{"content": "?"}]}, "messages[0].role", "required"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, "messages", "surrogate"),
        ({"messages": [{"role": "user", "content": "word " * 5000}]}, "messages", "maximum context length"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content[0]", "text"),
        ({"messages": [{"role": "user", "contnet": "?"}]}, "messages[0]", "needs content"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages[0].content[0].text", "required"),
        ({"messages": [MESSAGES[0] | {"tools": [TOOL]}]}, "messages[0].tools", "beside messages"),
        ({"messages": [MESSAGES[0] | {"tool_calls": [{"id": "a", **TOOL}]}]}, "messages[0]", "only an assistant"),
        ({"messages": [{"role": "assistant", "prefix": True}]}, "messages[0].prefix", "continue_final_message"),
        ({"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "messages[0].audio", "text only"),
        ({"add_generation_prompt": True, "continue_final_message": True}, "add_generation_prompt", "contradicts"),
        ({"stop_token_ids": [1] * 1025}, "stop_token_ids", "at most 1024"),
        ({"no_stop_trim": True}, "no_stop_trim", "include_stop_str_in_output"),
        ({"\ud800": 1}, "?", "not supported"),
        ({"tool_choice": "required"}, "tool_choice", "no tool"),
        ({"tools": [TOOL], "tool_choice": {"type": "function", "function": {"name": "x"}}}, "tool_choice", "'x'"),
        (
            {"tools": [TOOL], "tool_choice": {"type": "function", "function": {}}},
            "tool_choice.function.name",
            "required",
        ),
        ({"tool_choice": "any"}, "tool_choice", "'required'"),
        ({"tools": [TOOL, TOOL]}, "tools[1].function.name", "two tools"),
        ({"tools": [{"function": {"name": 'a"b'}}]}, "tools[0].function.name", "letters"),
        ({"tools": [{"type": "custom", "custom": {"name": "a"}}]}, "tools[0].custom", "not supported"),
        (
            {"tools": [{"function": {"name": "a", "parameters": {"type": "string"}}}]},
            "tools[0].function.parameters",
            '"object"',
        ),
        ({"tools": [TOOL], "tool_choice": "required", "guided_json": FLAG}, "guided_json", "only one"),
        ({"tools": [TOOL], "guided_regex": "a"}, "guided_regex", "cannot be combined"),
        ({"tools": [TOOL], "guided_json": BAD_SCHEMA}, "guided_json", "(at #/properties/a"),
        (
            {"tools": [TOOL, {"function": {"name": "bad", "parameters": BAD_SCHEMA}}]},
            "tools[1].function.parameters",
            "(at #/properties/a",
        ),
    ],
)
def test_refusals_name_the_field_before_any_stream_starts(tiny_server, fields, param, words):
    reply = post(tiny_server, stream=True, **fields)
    assert reply.status_code == 400, reply.text
    error = reply.json()["error"]
    assert (error["type"], error["param"]) == ("invalid_request_error", param)
    assert words in error["message"]


@pytest.mark.parametrize(
    ("endpoint", "fields", "param"),
    [
        ("responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("responses", {"truncation": "auto"}, "truncation"),
        ("responses", {"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ("responses", {"input": [{"type": "item_reference", "id": "a"}]}, "input[0]"),
        ("responses", {"input": "word " * 5000}, "input"),
        ("responses", {"reasoning": {"effort": "high"}}, "reasoning.effort"),
        ("responses", {"text": {"format": {"type": "json_schema", "schema": BAD_SCHEMA}}}, "text.format.schema"),
        ("responses", {"prompt_cache_options": {"prewarm": True}}, "prompt_cache_options.prewarm"),
        ("responses", {"include": ["message.output_text.logprob"]}, "include[0]"),
        ("responses", {"input": [{"type": "reasoning", "encrypted_content": "a"}]}, "input[0].encrypted_content"),
        ("responses", {"input": [{"type": "function_call", "namespace": "a"}]}, "input[0].namespace"),
        ("completions", {"suffix": "end"}, "suffix"),
        ("completions", {"prompt": []}, "prompt"),
        ("completions", {"prompt": [10**6]}, "prompt"),
        ("completions", {"echo": True, "logprobs": 1}, "echo"),
    ],
)
def test_refusals_of_the_other_endpoints(tiny_server, endpoint, fields, param):
    reply = post(tiny_server, endpoint, **fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"{", b"[]", b"\xff", b"[" * 50000),
        *(
            b'{"messages": [{"role": "user", "content": "?"}], "user": %s}' % value
            for value in (b"9" * 9000, b"NaN", b"1e999", b"[" * 900 + b"]" * 900)
        ),
    ],
    ids=lambda body: body[-12:],
)
def test_a_malformed_body_is_a_400(tiny_server, body):
    reply = tiny_server.http.post("/v1/chat/completions", content=body, headers=JSON)
    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "invalid_request_error")


def test_a_body_that_a_web_page_could_post_is_refused(tiny_server):
    reply = tiny_server.http.post("/v1/completions", content='{"prompt": "a"}', headers={"Content-Type": "text/plain"})
    assert (reply.status_code, "Content-Type" in reply.json()["error"]["message"]) == (400, True)


def test_an_empty_answer_after_reasoning_is_still_an_answer(tiny_server):
    fields = {"chat_template_kwargs": {"think": True}, "thinking_token_budget": 2, "guided_choice": [""]}
    assert text_of(post(tiny_server, **fields)) == ""
    assert post(tiny_server, "responses", **fields).json()["output"][-1]["content"][0]["text"] == ""


def test_the_client_raises_its_own_errors(tiny_server):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(tiny_server, extra_body={"guided_json": BAD_SCHEMA})
    assert (refusal.value.param, refusal.value.code) == ("guided_json", "invalid_constraint")
    assert refusal.value.body["place"].startswith("#/properties/a")
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(tiny_server, messages=[{"role": "user", "content": "word " * 5000}])
    assert refusal.value.code == "context_length_exceeded"
    with pytest.raises(openai.NotFoundError, match="this server has"):
        chat(tiny_server, model="gpt-4o")
    with pytest.raises(openai.NotFoundError, match="/v1/embeddings"):
        tiny_server.client.embeddings.create(model="tiny", input="a")


def test_fields_that_ask_for_nothing_are_accepted(tiny_server):
    idle = {"user": "u", "store": False, "metadata": {"a": "b"}, "best_of": 1, "modalities": ["text"], "audio": None}
    assert post(tiny_server, max_tokens=1, tools=[], stop=None, temperature=None, **idle).status_code == 200


@pytest.mark.parametrize("endpoint", BODIES)
def test_the_defaults_of_vllm_and_sglang_are_accepted(tiny_server, endpoint):
    defaults = {"priority": 0, "spaces_between_special_tokens": True, "no_stop_trim": False, "bad_words": []}
    defaults |= {"return_hidden_states": False, "session_id": "s", "rid": "r", "prompt_cache_options": {"ttl": "30m"}}
    defaults |= {} if endpoint == "completions" else {"thinking_token_budget": -1, "include_reasoning": True}
    assert text_of(post(tiny_server, endpoint, regex="a", seed=0, **defaults)) == "a"


@pytest.mark.parametrize(
    ("endpoint", "kind"),
    [
        ("chat/completions", openai.types.chat.completion_create_params.CompletionCreateParamsStreaming),
        ("completions", openai.types.completion_create_params.CompletionCreateParamsStreaming),
        ("responses", openai.types.responses.response_create_params.ResponseCreateParamsStreaming),
    ],
)
def test_each_of_openais_fields_is_read_or_refused_unless_it_cannot_change_the_output(tiny_server, endpoint, kind):
    harmless = {"user", "metadata", "store", "service_tier", "safety_identifier", "storage_routing", "max_tool_calls"}
    harmless |= {"prediction", "prompt_cache_key", "prompt_cache_retention"}
    for name in kind.__annotations__.keys() - harmless:
        reply = post(tiny_server, endpoint, **{name: [[{"nonsense": 1}]]})
        assert (reply.status_code, reply.json()["error"]["param"].startswith(name)) == (400, True)


def test_what_describes_the_answer_or_sums_up_reasoning_reaches_the_prompt(tiny_server):
    described = {"type": "json_schema", "json_schema": {"schema": FLAG, "description": "A switch"}}
    prompts = [
        post(tiny_server, response_format=each, max_tokens=1, return_token_ids=True).json()["prompt_token_ids"]
        for each in (FLAG_FORMAT, described)
    ]
    assert len(prompts[1]) > len(prompts[0]) + 2
    items = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "So."}]},
        {"type": "function_call_output", "name": "switch", "output": "on"},
    ]
    thought, result = ResponseBody(input=items).to_turn().messages
    assert (thought.reasoning, result.name, result.content) == ("So.", "switch", "on")


def test_a_stream_is_the_whole_reply_in_pieces(tiny_server):
    request = {"n": 2, "max_completion_tokens": 12, "logprobs": True, "top_logprobs": 2}
    whole = chat(tiny_server, **request)
    chunks = [chunk.choices[0] for chunk in chat(tiny_server, stream=True, **request)]
    for choice in whole.choices:
        own = [chunk for chunk in chunks if chunk.index == choice.index]
        entries = [entry for chunk in own if chunk.logprobs for entry in chunk.logprobs.content]
        assert "".join(chunk.delta.content or "" for chunk in own) == choice.message.content
        assert [entry.bytes for entry in entries] == [entry.bytes for entry in choice.logprobs.content]
        assert [len(entry.top_logprobs) for entry in entries] == [2] * 12
        assert [chunk.finish_reason for chunk in own if chunk.finish_reason] == [choice.finish_reason] == ["length"]
    assert whole.choices[0].message.content != whole.choices[1].message.content
    assert whole.usage.completion_tokens == 24


def test_no_chunk_holds_a_broken_character(tiny_server):
    chunks = chat(tiny_server, stream=True, extra_body={"guided_regex": "[😀-😏漢字\u2028]{12}"})
    assert re.fullmatch("[😀-😏漢字\u2028]{12}", "".join(chunk.choices[0].delta.content or "" for chunk in chunks))


def test_a_stop_string_does_not_cut_a_constrained_answer(tiny_server):
    choice = chat(tiny_server, stop=['"', ":"], response_format=FLAG_FORMAT).choices[0]
    assert re.fullmatch(FLAG_TEXT, choice.message.content)
    assert choice.finish_reason == "stop"
    assert chat(tiny_server, max_tokens=2, response_format=FLAG_FORMAT).choices[0].finish_reason == "length"


def test_completions_of_several_prompts(tiny_server):
    request = {"model": "tiny", "prompt": ["A", "B"], "n": 2, "echo": True, "extra_body": {"guided_regex": "x{40}"}}
    whole = tiny_server.client.completions.create(**request)
    assert [choice.text for choice in whole.choices] == [prompt + "x" * 40 for prompt in "AABB"]
    texts = [""] * 4
    # The client's type for a chunk lacks the null finish_reason that OpenAI sends, so this reads the events itself.
    lines = post(tiny_server, "completions", stream=True, **request.pop("extra_body"), **request).text.split("\n\n")
    assert lines[-2:] == ["data: [DONE]", ""]
    for line in lines[:-2]:
        (choice,) = json.loads(line.removeprefix("data: "))["choices"]
        texts[choice["index"]] += choice["text"]
    assert texts == [choice.text for choice in whole.choices]


def test_completions_take_token_ids_and_give_logprobs(tiny_server):
    reply = tiny_server.client.completions.create(model="tiny", prompt=[100, 200], logprobs=1, temperature=0)
    logprobs = reply.choices[0].logprobs
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (2, 16)
    assert logprobs.top_logprobs == [{t: p} for t, p in zip(logprobs.tokens, logprobs.token_logprobs, strict=True)]
    assert logprobs.text_offset[:2] == [0, len(logprobs.tokens[0])]


def test_tools_together_with_a_response_schema(tiny_server):
    answer = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"enum": ["done"]}}}
    request = {"tools": [TOOL], "response_format": answer, "parallel_tool_calls": False, "n": 6, "temperature": 50}
    choices = [choice for seed in range(3) for choice in chat(tiny_server, seed=seed, **request).choices]
    assert {choice.finish_reason for choice in choices} == {"stop", "tool_calls"}
    for choice in choices:
        if choice.finish_reason == "stop":
            assert (json.loads(choice.message.content), choice.message.tool_calls) == ("done", None)
        else:
            jsonschema.validate(json.loads(choice.message.tool_calls[0].function.arguments), FLAG)
    assert chat(tiny_server, tool_choice="required", **request).choices[0].finish_reason == "tool_calls"


@pytest.mark.parametrize("backend", ["native", "xgrammar", "llguidance"])
def test_a_tool_call_obeys_the_backend_and_its_options(tiny_server, backend):
    fields = {"guided_decoding_backend": f"{backend}:disable-any-whitespace"}
    reply = chat(tiny_server, tools=[TOOL], tool_choice="required", parallel_tool_calls=False, extra_body=fields)
    (call,) = reply.choices[0].message.tool_calls
    assert call.function.arguments in ('{"on": true}', '{"on": false}')


def test_parallel_calls_stream_as_deltas(tiny_server):
    tools = [TOOL, {"type": "function", "function": {"name": "wait"}}, {"function": {"name": "barred"}}]
    allowed = {"mode": "required", "tools": [{"function": {"name": name}} for name in ("switch", "wait")]}
    request = {"tools": tools, "tool_choice": {"type": "allowed_tools", "allowed_tools": allowed}, "max_tokens": 200}
    request["extra_body"] = {"min_tokens": 120}
    calls = chat(tiny_server, **request).choices[0].message.tool_calls
    deltas = [d for chunk in chat(tiny_server, stream=True, **request) for d in chunk.choices[0].delta.tool_calls or ()]
    assert len({call.id for call in calls}) == len(calls) > 1
    assert [delta.function.name for delta in deltas if delta.id] == [call.function.name for call in calls]
    assert len(deltas) > 2 * len(calls)
    for index, call in enumerate(calls[:-1]):
        assert "".join(d.function.arguments for d in deltas if d.index == index) == call.function.arguments
        jsonschema.validate(
            json.loads(call.function.arguments), {"switch": FLAG, "wait": {"const": {}}}[call.function.name]
        )


def test_responses_events_are_numbered_and_well_formed(tiny_server):
    template = {"thinking_token_budget": 3, "chat_template_kwargs": {"think": True}, "seed": 0}
    request = {"model": "tiny", "input": "Hello", "instructions": "Be brief.", "top_logprobs": 1}
    events = list(tiny_server.client.responses.create(**request, stream=True, extra_body=template | {"regex": "ab"}))
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
    response = events[-1].response
    assert [item.type for item in response.output] == ["reasoning", "message"]
    assert [event.item for event in events if event.type == "response.output_item.done"] == response.output
    assert response.output_text == "ab"
    assert response.usage.output_tokens_details.reasoning_tokens > 3
    cut = tiny_server.client.responses.create(**request, max_output_tokens=3, temperature=0)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert len(cut.output[0].content[0].logprobs) == 3


def test_the_api_key_guards_all_but_health(tiny_server):
    for authorization in ("", "Bearer wrong", "Basic sesame-key", "Bearer é".encode()):
        for path in ("/v1/models", "/metrics", "/nowhere"):
            reply = tiny_server.http.get(path, headers={"Authorization": authorization})
            assert (reply.status_code, reply.json()["error"]["code"]) == (401, "invalid_api_key")
    assert tiny_server.http.get("/health", headers={"Authorization": ""}).status_code == 200


@pytest.mark.parametrize("content", [b" " * 100001, [b" " * 60000] * 2], ids=["declared", "chunked"])
def test_a_large_body_is_a_413(tiny_server, content):
    reply = tiny_server.http.post("/v1/completions", content=content, headers=JSON)
    assert (reply.status_code, reply.json()["error"]["code"]) == (413, "request_too_large")


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_is_a_429_and_a_disconnect_frees_its_place(tiny_server, stream):
    body = json.dumps({"prompt": "a", "ignore_eos": True, "max_tokens": 2000, "n": 6, "stream": stream}).encode()
    head = "POST /v1/completions HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer sesame-key\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    aborted, left = (
        tiny_server.metric("outputs_total", finish_reason="abort"),
        tiny_server.metric("requests_total", status="499"),
    )
    with socket.create_connection(("127.0.0.1", tiny_server.http.base_url.port)) as connection:
        connection.sendall(head.encode() + body)
        tiny_server.wait_for("sequences_running", 4)
        assert tiny_server.metric("sequences_waiting") == 2
        with pytest.raises(openai.RateLimitError) as refusal:
            chat(tiny_server, n=3)
        assert refusal.value.response.headers["Retry-After"] == "1"
        assert chat(tiny_server, max_tokens=1).choices  # one request neither fills the queue nor keeps every slot
    for name in ("sequences_running", "sequences_waiting", "sequences_admitted", "kv_cache_usage_ratio"):
        tiny_server.wait_for(name, 0)
    assert tiny_server.metric("outputs_total", finish_reason="abort") == aborted + 6
    assert tiny_server.metric("requests_total", status="499") == left + 1
    assert len(chat(tiny_server, n=6, max_tokens=1).choices) == 6


def test_metrics_count_compiles_and_time_masks(tiny_server):
    names = ["compile_cache_hits_total", "compile_cache_misses_total", "mask_seconds_count", "compile_seconds_count"]
    names += ["time_to_first_token_seconds_count", "queue_seconds_count"]
    before = [tiny_server.metric(name) for name in names]
    for _ in range(3):
        post(tiny_server, "completions", guided_regex="counted")
    assert [tiny_server.metric(name) - old for name, old in zip(names, before, strict=True)] == [2, 1, 3, 3, 3, 3]
    assert tiny_server.metric("mask_seconds_sum") > 0


def test_the_log_holds_no_prompts_constraints_or_keys(tiny_server):
    schema = {"properties": {"private": {"type": "string", "format": "private", "pattern": "(?<=private)"}}}
    constraints = [{"guided_choice": ["private"]}, {"guided_regex": "private("}, {"guided_regex": r"private\q[[a]"}]
    constraints += [{"guided_json": schema}, {"guided_json": {"const": "private", "private": 1}}, {"private": 1}]
    constraints += [{"guided_grammar": "root ::= private"}, {"guided_grammar": r'start: "private\d" /private/'}]
    for backend, constraint in product(["native", "xgrammar", "llguidance", "outlines"], constraints):
        post(tiny_server, "completions", prompt="private", max_tokens=2, guided_decoding_backend=backend, **constraint)
    post(tiny_server, model="private")
    post(tiny_server, messages=[{"role": "user", "content": "private " * 5000}])
    tiny_server.http.post("/v1/responses", content="{private", headers=JSON)
    tiny_server.http.get("/v1/models/private?private=sesame-key")
    tiny_server.http.get("/private", headers={"Authorization": "Bearer private"})
    for head in (b"private sesame-key\r\n\r\n", b"GET /private HTTP/1.1\r\nAuthorization : sesame-key\r\n\r\n"):
        with socket.create_connection(("127.0.0.1", tiny_server.http.base_url.port)) as connection:
            connection.sendall(head)
            assert connection.recv(100).startswith(b"HTTP/1.1 400")
    log = tiny_server.log.read_text()
    assert "/v1/completions 200" in log
    assert not re.findall(".*(?:private|sesame|Traceback).*", log)


def test_sigterm_ends_requests_that_outlast_the_grace_period_with_an_error(start_server, tiny_model_folder):
    options = ["--shutdown-timeout", "1", "--finish-within-budget", "--disable-jump-forward", "--max-num-seqs", "256"]
    with start_server(tiny_model_folder, *options) as server, ThreadPoolExecutor() as pool, ExitStack() as stack:
        assert isinstance(json.loads(text_of(post(server, guided_json={"type": "array"}, max_tokens=9))), list)
        long = {"model": tiny_model_folder, "n": 100, "extra_body": {"ignore_eos": True}}
        stream = stack.enter_context(chat(server, stream=True, **long))
        whole = pool.submit(chat, server, **long)
        server.wait_for("sequences_running", 200)
        server.process.terminate()
        with pytest.raises(openai.APIError, match="shutting down"):
            list(stream)
        assert whole.exception().status_code == 503
        assert server.process.wait(120) == 0
        assert not re.search("Traceback|leaked", server.log.read_text())
