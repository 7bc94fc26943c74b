"""Ordinary requests, nearly each with a constraint of its own, and outside oracles for their answers."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, Final

import jsonschema
import lark

from benchmarks.soak.wire import ENDPOINTS, Answer, Json, Order

SECRET: Final = "zebra"  # in every prompt, and so never in the log
_WORDS: Final = ["red", "blue", "cat", "dog", "sun", "moon", "tree", "road", "fish", "milk", "café", "水"]
_MAX_TOKENS: Final = 24  # the budget closes JSON within it, and the other languages are shorter


@dataclass(frozen=True)
class _Constraint:
    kind: str
    fields: Json
    is_valid: Callable[[str], object]


def good_order(random: Random) -> Order:
    endpoint = random.choice(ENDPOINTS)
    if endpoint != "completions" and random.random() < 0.15:
        return _tool_order(random, endpoint)
    make = random.choice([_schema, _schema, _json_object, _regex, _choice, _gbnf, _lark, _tag, _free])
    constraint = make(random, endpoint)

    def check(answer: Answer) -> bool:
        return not answer.calls and bool(constraint.is_valid(answer.text))

    return order(random, constraint.kind, endpoint, constraint.fields, check)


def order(random: Random, kind: str, endpoint: str, fields: Json, check: Callable[[Answer], bool]) -> Order:
    """`fields` may name `max_tokens` whatever the endpoint."""
    prompt = f"Describe a {SECRET} and a {random.choice(_WORDS)}."
    asking: Json = {
        "chat/completions": {"messages": [{"role": "user", "content": prompt}]},
        "responses": {"input": prompt},
    }
    body: Json = {"max_tokens": _MAX_TOKENS, "seed": random.getrandbits(32), "stream": random.random() < 0.5}
    body |= asking.get(endpoint, {"prompt": prompt}) | fields
    if endpoint == "responses":
        body["max_output_tokens"] = body.pop("max_tokens")
    return Order(kind, endpoint, json.dumps(body).encode(), check)


def satisfies(text: str, schema: Any) -> bool:
    return jsonschema.Draft202012Validator(schema).is_valid(json.loads(text))


def _name(random: Random) -> str:
    return f"{random.choice(_WORDS)}{random.randrange(100)}"


def _record(random: Random) -> Json:
    value = random.choice(
        [
            {"type": "boolean"},
            {"type": "integer", "minimum": (least := random.randrange(-50, 50)), "maximum": least + 40},
            {"type": "string", "minLength": 1, "maxLength": random.randint(2, 9)},
            {"type": "string", "pattern": f"^[a-f]{{{random.randint(1, 3)}}}$"},
            {"enum": random.sample(_WORDS, 3)},
            {"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": True, "minItems": 2},
            {"anyOf": [{"type": "null"}, {"type": "number", "exclusiveMinimum": 0, "maximum": 1}]},
        ]
    )
    key = _name(random)
    return {"type": "object", "properties": {key: value}, "required": [key], "additionalProperties": False}


def _schema(random: Random, endpoint: str) -> _Constraint:
    schema = _record(random)
    named = {"name": "record", "schema": schema}
    openai_form = (
        {"text": {"format": {"type": "json_schema", **named}}}
        if endpoint == "responses"
        else {"response_format": {"type": "json_schema", "json_schema": named}}
    )
    forms: list[Json] = [openai_form, {"guided_json": schema}, {"json_schema": json.dumps(schema)}]
    fields = random.choice(forms) | {"finish_within_budget": True}
    return _Constraint("JSON Schema", fields, lambda text: satisfies(text, schema))


def _json_object(random: Random, endpoint: str) -> _Constraint:
    fields = {"structured_outputs": {"json_object": True}, "finish_within_budget": True, "max_tokens": 10}
    return _Constraint("JSON object", fields, lambda text: isinstance(json.loads(text), dict))


def _regex(random: Random, endpoint: str) -> _Constraint:
    pattern = rf"{_name(random)}-[0-9]{{{random.randint(1, 3)}}}( [a-z]{{1,3}})?"
    return _Constraint("regex", {random.choice(["guided_regex", "regex"]): pattern}, re.compile(pattern).fullmatch)


def _choice(random: Random, endpoint: str) -> _Constraint:
    options = [_name(random) for _ in range(random.randint(2, 40))]
    return _Constraint("choice", {"guided_choice": options}, options.__contains__)


def _gbnf(random: Random, endpoint: str) -> _Constraint:
    name = _name(random)
    grammar = f'root ::= "{name}(" digit ("," digit)? ")"\ndigit ::= [0-9]'
    return _Constraint("GBNF", {"ebnf": grammar}, re.compile(rf"{name}\([0-9](,[0-9])?\)").fullmatch)


def _lark(random: Random, endpoint: str) -> _Constraint:
    grammar = f'start: "{_name(random)}=" sum\nsum: DIGIT | "(" sum "+" sum ")"\nDIGIT: /[0-9]/'
    fields = {"structured_outputs": {"grammar": grammar}, "finish_within_budget": True, "max_tokens": 16}
    return _Constraint("Lark", fields, lambda text: lark.Lark(grammar).parse(text))


def _tag(random: Random, endpoint: str) -> _Constraint:
    begin, schema = f"<{_name(random)}>", {"enum": random.sample(range(100), 3)}
    form = {"type": "tag", "begin": begin, "content": {"type": "json_schema", "json_schema": schema}, "end": ";"}
    fields = {"structural_tag": {"type": "structural_tag", "format": form}, "finish_within_budget": True}

    def is_valid(text: str) -> bool:
        return text.startswith(begin) and text.endswith(";") and satisfies(text[len(begin) : -1], schema)

    return _Constraint("structural tag", fields, is_valid)


def _free(random: Random, endpoint: str) -> _Constraint:
    return _Constraint("free text", {"max_tokens": 6, "min_tokens": 6}, bool)


def _tool_order(random: Random, endpoint: str) -> Order:
    name, schema = f"get{random.randrange(100)}", _record(random)
    function = {"name": name, "parameters": schema}
    tool = {"type": "function"} | (function if endpoint == "responses" else {"function": function})
    fields = {"tools": [tool], "tool_choice": "required", "parallel_tool_calls": False}
    fields |= {"finish_within_budget": True, "max_tokens": 48}

    def check(answer: Answer) -> bool:
        ((called, arguments),) = answer.calls
        return called == name and not answer.text and satisfies(arguments, schema)

    return order(random, "tool call", endpoint, fields, check)
