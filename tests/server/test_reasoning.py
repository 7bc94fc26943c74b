"""Where reasoning ends and the answer begins."""

import json
import re

import pytest

from maskwright import Choice, Gbnf, JsonSchema, Lark, Regex, SamplingParams, StructuralTag
from maskwright.server.chat.messages import Message, Tool, ToolChoice
from maskwright.server.chat.turn import ChatModel, TurnRequest
from maskwright.server.guidance import Guidance
from maskwright.server.settings import ServerSettings

OPENS = "{{ messages[-1].content }}<think>\n{{ '' }}"
CLOSES = "{{ messages[-1].content }}<think></think>"


def prepare(llm, spec, template=None, question="?", params=None, **fields):
    chat = ChatModel(llm, ServerSettings(reasoning_parser="qwen3", chat_template=template))
    messages = [Message("user", question)]
    return chat.prepare(
        TurnRequest(messages=messages, params=params or SamplingParams(), guidance=Guidance(spec), **fields)
    )


def read(turn, text, size=1):
    reader, parts = turn.new_reader(), {}
    for start in range(0, len(text) + 1, size):
        for kind, part in reader.read(text[start : start + size], final=start + size > len(text)):
            parts[kind] = parts.get(kind, "") + part
    return parts


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("template", "spec", "text", "reasoning", "content"),
    [
        (None, None, "<think>a </thin</think>\n\nb</think>", "a </thin", "b</think>"),
        (None, None, "\n<think>cut off </th", "cut off </th", None),
        (None, None, " plain <think>", None, " plain <think>"),
        (None, None, "<thi", None, "<thi"),
        (OPENS, None, "a</think>b", "a", "b"),
        (CLOSES, None, "<think>a</think>b", None, "<think>a</think>b"),
        (OPENS, Choice(["yes", " yesterday"]), "a</think>\n yesterday", "a", " yesterday"),
        (OPENS, Choice(["yes", " yesterday"]), "a</think>\n yes", "a", "yes"),
        (OPENS, Regex(r"\n\n?"), "a</think> \n\n", "a", "\n"),
        (OPENS, Regex(r"\s*x+"), "a</think>\n" + "x" * 80, "a", "x" * 80),
    ],
)
def test_the_split_does_not_depend_on_the_pieces(tiny_llm, template, spec, text, reasoning, content, size):
    parts = read(prepare(tiny_llm, spec, template), text, size)
    assert (parts.get("reasoning"), parts.get("content")) == (reasoning, content)


def test_a_marker_in_a_users_message_opens_nothing(tiny_llm):
    assert read(prepare(tiny_llm, None, question="What is <think>"), "A tag.") == {"content": "A tag."}


@pytest.mark.parametrize(
    ("template", "question", "fields", "may_reason"),
    [
        (None, "?", {}, False),
        (None, "?", {"thinking_token_budget": -1}, True),
        (None, "Reason between <think> and </think>.", {}, True),
        ("{{ messages[-1].content.split('</think>')[-1] }}", "?", {}, True),
    ],
)
def test_a_constraint_offers_reasoning_only_to_a_model_that_shows_a_sign_of_it(
    tiny_llm, template, question, fields, may_reason
):
    matcher = prepare(tiny_llm, Choice(["yes"]), template, question, **fields).request.matcher
    assert matcher.accept(tiny_llm.vocabulary.tokens.index(b"<")) == may_reason


@pytest.mark.parametrize(
    ("spec", "pattern"),
    [
        (JsonSchema({"type": "boolean"}), "true|false"),
        (Regex(" [a-c]{2}"), " [a-c]{2}"),
        (Choice(["up", "down"]), "up|down"),
        (Gbnf('root ::= "a" [bc]'), "a[bc]"),
        (Lark('start: "x" | "y"'), "x|y"),
        (StructuralTag({"format": {"type": "const_string", "value": "<t>"}}), "<t>"),
    ],
)
def test_every_kind_of_constraint_applies_to_the_answer_alone(tiny_llm, spec, pattern):
    turn = prepare(tiny_llm, spec, OPENS, params=SamplingParams(n=4, seed=0), thinking_token_budget=5)
    for output in tiny_llm.submit(turn.request).result().outputs:
        parts = read(turn, output.text)
        assert parts["reasoning"]
        assert re.fullmatch(pattern, parts["content"])


def test_a_call_follows_reasoning_and_no_effort_means_no_reasoning(tiny_llm):
    fields = {"tools": [Tool("wait", None, None, "")], "tool_choice": ToolChoice("required", allows_several=False)}
    for effort in ({"thinking_token_budget": 5}, {"reasoning_effort": "none"}):
        turn = prepare(tiny_llm, None, OPENS, params=SamplingParams(seed=0), **fields, **effort)
        parts = read(turn, tiny_llm.submit(turn.request).result().outputs[0].text)
        assert (parts["call"], json.loads(parts["arguments"])) == ("wait", {})
        assert ("reasoning" in parts) == ("thinking_token_budget" in effort)
