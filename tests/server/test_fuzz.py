"""Whatever a client sends, it gets an answer in OpenAI's types or a refusal in OpenAI's shape, and never a 500.

MASKWRIGHT_FUZZ_SECONDS turns the quick, seeded run into one of that length with a fresh seed.
"""

import copy
import json
import os
import random
import re
import time
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from openai.types import Completion, ErrorObject
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response
from schemathesis.specs.openapi import checks

SECONDS = float(os.environ.get("MASKWRIGHT_FUZZ_SECONDS", 0))
SEED = random.randrange(2**32) if SECONDS else 0
CONTEXT_TOKENS = 400
CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer", "maximum": 5}, "b": {"enum": ["x"]}}}
FUNCTION = {"name": "f", "description": "Does it.", "parameters": SCHEMA, "strict": True}
FORMAT = {"name": "n", "description": "A record.", "schema": SCHEMA}
TAG = {"type": "structural_tag", "format": {"type": "tag", "begin": "<", "content": {"type": "any_text"}, "end": ">"}}
SAMPLING = {"model": "tiny", "temperature": 0.5, "top_p": 0.9, "top_k": 5, "min_p": 0.1, "seed": 1, "min_tokens": 1}
SAMPLING |= {"stop": ["zz"], "stop_token_ids": [7], "logit_bias": {"9": 1}, "repetition_penalty": 1.1, "user": "u"}
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
CALL = {"name": "f", "arguments": '{"a": 1}'}
MESSAGES = [
    {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
    {"role": "assistant", "reasoning": "So.", "tool_calls": [{"id": "c", "type": "function", "function": CALL}]},
    {"role": "tool", "tool_call_id": "c", "content": "1"},
    {"role": "user", "name": "me", "content": "Go."},
]
ITEMS = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go."}]},
    {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "So."}]},
    {"type": "function_call", "call_id": "c", **CALL},
    {"type": "function_call_output", "call_id": "c", "output": "1"},
]
CHAT = {"messages": MESSAGES, "max_tokens": 3, "n": 2, "logprobs": True, "top_logprobs": 1}
TEXT = {"prompt": ["a", "b"], "max_tokens": 3, "logprobs": 1}
TURN = {"input": ITEMS, "instructions": "Be brief.", "max_output_tokens": 3, "metadata": {"a": "b"}}
NAMED = {"type": "function", "function": {"name": "f"}}
GOOD_REQUESTS = [
    ("chat/completions", CHAT | SAMPLING | {"response_format": {"type": "json_schema", "json_schema": FORMAT}}),
    ("chat/completions", CHAT | STREAM | {"tools": [{"type": "function", "function": FUNCTION}], "tool_choice": NAMED}),
    ("chat/completions", CHAT | {"regex": "a+", "thinking_token_budget": 1, "chat_template_kwargs": {"a": 1}}),
    ("chat/completions", CHAT | {"response_format": TAG, "continue_final_message": True}),
    ("completions", TEXT | SAMPLING | {"guided_json": SCHEMA, "guided_whitespace_pattern": " ?"}),
    ("completions", {"prompt": [[5, 6]], "echo": True, "guided_choice": ["a"], "guided_decoding_backend": "native"}),
    ("completions", TEXT | STREAM | {"structured_outputs": {"grammar": 'root ::= "a"'}, "finish_within_budget": True}),
    ("responses", TURN | {"text": {"format": {"type": "json_schema", **FORMAT}}, "reasoning": {"effort": "none"}}),
    ("responses", TURN | STREAM | {"tools": [{"type": "function", **FUNCTION}], "tool_choice": "required"}),
]
# As JSON text, since Python could not write them all.
AWKWARD = ["null", "true", "0", "-1", "0.5", "5e-324", "1e308", "1e999", "NaN", "-Infinity", str(2**31), str(2**64)]
AWKWARD += ["9" * 400, "9" * 5000, '""', '" "', '"nan"', '"a(["', r'"\u0000"', r'"\ud800"', r'"a\udfff\ud800"']
AWKWARD += ['"<|im_end|>"', '"{{ 1/0 }}"', '"%s {0} {hint}"', f'"{"é" * 30_000}"', "[]", "{}", "[null]", "[[]]"]
AWKWARD += [r'{"\ud800": 1}', r'{"type": "\ud800"}', r'["\ud800"]', '{"type": []}', f"[{'1,' * 5000}1]"]
for depth in (150, 300, 810, 960, 50_000):
    nests = ["[" * depth + "]" * depth, '{"items":' * depth + "{}" + "}" * depth]
    AWKWARD += [*nests, json.dumps(nests[1])]


@pytest.fixture(scope="module")
def server(start_server, tiny_model_folder):
    options = ["--served-model-name", "tiny", "--reasoning-parser", "qwen3", "--max-model-len", str(CONTEXT_TOKENS)]
    with start_server(tiny_model_folder, *options, "--max-num-seqs", "4", "--max-queue-size", "4") as server:
        yield server
        log = server.log.read_text()
    assert not re.search(
        r"^(?!\S+ \S+ INFO /\S+ \d+: [\w ,.]+$).+", log.partition("(tool format")[2].partition("\n")[2], re.M
    )


@pytest.fixture
def statuses(request, capsys):
    counts = Counter()
    yield counts
    if SECONDS:
        with capsys.disabled():
            print(f"\n{request.node.name}, seed {SEED}: {counts.total():,} requests, by status {dict(counts)}")


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def check_reply(path, status, text):
    assert status < 500, text
    if status != 200:
        assert ErrorObject.model_validate(strict_json(text)["error"]).message
    elif text.startswith(("data: ", "event: ")):
        events = [strict_json(data) for data in re.findall("^data: ({.*)$", text, re.M)]
        assert '"server_error"' not in text
        assert text.endswith("data: [DONE]\n\n") or events[-1]["response"]["status"] != "in_progress"
        for event in events if "chat" in path else ():
            (ErrorObject if "error" in event else ChatCompletionChunk).model_validate(event.get("error", event))
    elif path.endswith("completions"):
        (ChatCompletion if "chat" in path else Completion).model_validate(strict_json(text))
    elif path.endswith("responses"):
        Response.model_validate(strict_json(text) | {"text": None})  # it repeats the formats that OpenAI lacks too


def rounds():
    """One round, or as many as fit into this test's half of the time."""
    deadline = time.monotonic() + SECONDS / 2
    yield SEED
    while time.monotonic() < deadline:
        yield random.randrange(2**32)


def test_requests_drawn_from_the_openapi_document(server, statuses):
    config = schemathesis.Config.from_dict({"max-stream-events": 10**6})
    api = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json(), config=config)
    operations = [result.ok() for result in api.get_all_operations()]
    operations += [operation for operation in operations if operation.method == "post"] * 3
    cases = [each.as_strategy(generation_mode=mode) for each in operations for mode in schemathesis.GenerationMode]

    @settings(
        max_examples=300 if SECONDS else 25,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(cases), st.randoms(use_true_random=True))
    def send(case, chance):
        bodies = [case.body]
        if isinstance(case.body, dict):  # nearly every whole body is refused, so its fields also go into a good one
            good = chance.choice([body for name, body in GOOD_REQUESTS if case.path == f"/v1/{name}"])
            bodies += [good | {name: value} for name, value in case.body.items()][: None if SECONDS else 3]
        for case.body in bodies:
            reply = case.call_and_validate(base_url=str(server.http.base_url), checks=CHECKS, timeout=300)
            check_reply(case.path, reply.status_code, reply.text)
            statuses[reply.status_code] += 1

    for number in rounds():
        seed(number)(send)()
    assert statuses[200] and statuses[400]


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(place for key, member in members for place in places(member, (*path, key)))]


def with_text_at(body, path, text):
    holder = root = [copy.deepcopy(body)]
    *steps, last = 0, *path
    for step in steps:
        holder = holder[step]
    holder[last] = "the place"
    return json.dumps(root[0]).replace('"the place"', text)


def test_awkward_values_in_every_place_of_a_good_request(server, statuses):
    def send(endpoint, content):
        reply = server.http.post(f"/v1/{endpoint}", content=content, headers={"Content-Type": "application/json"})
        check_reply(endpoint, reply.status_code, reply.text)
        statuses[reply.status_code] += 1
        return reply

    for endpoint, body in GOOD_REQUESTS:
        assert (reply := send(endpoint, json.dumps(body))).status_code == 200, reply.text
    trials = [(name, body, path, text) for name, body in GOOD_REQUESTS for path in places(body) for text in AWKWARD]
    random.Random(SEED).shuffle(trials)
    for start, _ in zip(range(0, len(trials), 250), rounds(), strict=False):
        for endpoint, body, path, text in trials[start : start + 250]:
            try:
                send(endpoint, with_text_at(body, path, text))
            except Exception as error:
                error.add_note(f"{endpoint}: {text[:60]} at {path}")
                raise
