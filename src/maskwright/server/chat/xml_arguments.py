"""Turns Qwen's XML parameters into JSON arguments, as they grow.

The markup does not tell the number 7 from the string "7". Each reading that the tool's schema allows is kept, and only
the text that they share is passed on, so the result satisfies the schema even where a later key decides.
"""

import json
import os
from collections.abc import Callable
from typing import Final, NamedTuple

from maskwright.backends.protocol import Constraint
from maskwright.frontends.tags.styles import XML_STYLES
from maskwright.runtime.errors import GenerationError
from maskwright.server.chat.parts import BLANK, TextMatcher, split_before

_STYLE: Final = XML_STYLES["qwen_xml"]
_MOST_READINGS: Final = 64


class _Reading(NamedTuple):
    matcher: TextMatcher
    unsent: str


class XmlArguments:
    """`schema` is the constraint on the arguments as JSON."""

    def __init__(self, schema: Constraint) -> None:
        self.is_done = False
        self._readings = [_Reading(TextMatcher(schema), "")]
        self._extend("{")
        self._comma = ""
        self._step: Callable[[str], str] = self._read_name

    def read(self, text: str) -> tuple[str, str]:
        step = None
        while step != self._step and not self.is_done:
            step = self._step
            text = step(text)
        shared = os.path.commonprefix([reading.unsent for reading in self._readings])  # noqa: RUF071
        self._readings = [_Reading(matcher, unsent[len(shared) :]) for matcher, unsent in self._readings]
        return shared, text

    # Each step returns the text that it leaves, and names the next step if it is finished.

    def _read_name(self, text: str) -> str:
        text = text.lstrip(BLANK)
        if not _STYLE.open.startswith(text[: len(_STYLE.open)]):
            self._extend("}")
            self._readings, self.is_done = self._readings[:1], True
        elif _STYLE.name_end in text:
            name, _, text = text.removeprefix(_STYLE.open).partition(_STYLE.name_end)
            self._extend(f'{self._comma}"{_escaped(name)}": ')
            self._comma, self._step = ", ", self._read_value
        return text

    def _read_value(self, text: str) -> str:
        value, rest = split_before(text, _STYLE.close)
        first = value.lstrip(BLANK)[:1]
        if first == '"' or (first and not any(reading.matcher.allows(first) for reading in self._readings)):
            self._extend('"')
            self._step = self._read_string
            return text.removeprefix("\n")
        if not rest.startswith(_STYLE.close):
            return text
        as_string = '"' + _escaped(value.removeprefix("\n").removesuffix("\n")) + '"'
        self._extend(*([value.strip(BLANK)] if _is_json(value) else []), as_string)
        self._step = self._read_name
        return rest.removeprefix(_STYLE.close)

    def _read_string(self, text: str) -> str:
        value, rest = split_before(text, _STYLE.close)
        certain = value.removesuffix("\n")
        if not rest.startswith(_STYLE.close):
            self._extend(_escaped(certain))
            return text[len(certain) :]
        self._extend(_escaped(certain) + '"')
        self._step = self._read_name
        return rest.removeprefix(_STYLE.close)

    def _extend(self, *options: str) -> None:
        """Continues each reading in each of these ways, the preferred first."""
        forks = ((matcher.fork(), unsent, option) for matcher, unsent in self._readings for option in options)
        self._readings = [_Reading(fork, unsent + option) for fork, unsent, option in forks if fork.advance(option)]
        del self._readings[_MOST_READINGS:]
        if not self._readings:
            raise GenerationError("the parameters of a tool call are too ambiguous to be written as JSON")


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)  # Python refuses to convert a very long integer
    except (ValueError, RecursionError):
        return False
    return True
