"""BFCL's simple questions: the conversation and the schema of each, and whether a call answers it."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import jsonschema
import referencing

_INSTRUCTION = "Answer with a call of this function, as a JSON object with its name and arguments.\n"
_IGNORED_IN_STRINGS = re.compile(r"[ ,./\-_*^]")  # as in BFCL's own checker
_LEFT_OUT = ""  # among an argument's accepted values, this means that it is optional


@dataclass(frozen=True)
class Question:
    id: str
    user_messages: list[dict[str, str]]
    function: dict[str, Any]
    accepted: dict[str, list[Any]]  # by argument, the values that count as right

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "system", "content": _INSTRUCTION + json.dumps(self.function)}, *self.user_messages]

    @property
    def schema(self) -> dict[str, Any]:
        """Both objects are closed in so many words, since engines differ in what they assume."""
        arguments = {**self.function["parameters"], "additionalProperties": False}
        properties = {"name": {"type": "string", "const": self.function["name"]}, "arguments": arguments}
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    def is_valid(self, text: str) -> bool:
        try:
            call = json.loads(text)
        except json.JSONDecodeError:
            return False
        # An empty registry keeps the validator from fetching the addresses that a schema names.
        return jsonschema.Draft202012Validator(self.schema, registry=referencing.Registry()).is_valid(call)

    def is_right(self, text: str) -> bool:
        return self.is_valid(text) and _matches(json.loads(text)["arguments"], self.accepted)


WARM_UP = Question(
    "warm-up",
    [{"role": "user", "content": "Ring the bell 3 times."}],
    {"name": "ring", "parameters": {"type": "object", "properties": {"times": {"type": "integer"}}}},
    {"times": [3]},
)


def read_questions(path: Path, every: int = 1, offset: int = 0, limit: int | None = None) -> list[Question]:
    """Every `every`th from `offset` on, and at most `limit`."""
    questions = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            function = row["function"]
            questions.append(Question(row["id"], row["messages"], function, row["answer"][function["name"]]))
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise ValueError(f"{path}, line {number}, is not a question: {error!r}") from None
    chosen = list(islice(questions[offset::every], limit))
    if not chosen:
        raise ValueError(f"no questions were selected from {path}")
    return chosen


def _matches(value: Any, expected: Any) -> bool:
    """In an expected object, each key has a list of accepted values."""
    if isinstance(expected, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= expected.keys()
            and all(
                any(_matches(value[key], option) for option in options) if key in value else _LEFT_OUT in options
                for key, options in expected.items()
            )
        )
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(_matches, value, expected))
    if isinstance(expected, str):
        return isinstance(value, str) and _plain(value) == _plain(expected)
    return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)


def _plain(text: str) -> str:
    return _IGNORED_IN_STRINGS.sub("", text).lower().replace("'", '"')
