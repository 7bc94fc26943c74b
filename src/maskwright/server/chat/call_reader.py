"""Splits a growing answer into content and tool calls. The constraint has already enforced their form."""

import re
from collections.abc import Callable, Iterator
from typing import Final, Literal, Protocol

from maskwright.server.chat.parts import Part, split_before
from maskwright.server.chat.tool_formats import ToolFormat

CallsCome = Literal["alone", "or content", "after text"]

_JSON_PUNCTUATION: Final = re.compile(r'\\.?|["{}]', re.DOTALL)


class ArgumentsReader(Protocol):
    is_done: bool

    def read(self, text: str) -> tuple[str, str]:
        """More of the arguments as JSON, and the end of `text` that is still to be read."""


class JsonArguments:
    """Passes one JSON object on, and finds its end."""

    def __init__(self) -> None:
        self.is_done = False
        self._depth = 0
        self._is_in_string = False

    def read(self, text: str) -> tuple[str, str]:
        text = text if self._depth else text.lstrip()
        for found in _JSON_PUNCTUATION.finditer(text):
            if found[0] == "\\":  # what it escapes is yet to come
                return text[:-1], "\\"
            if found[0] == '"':
                self._is_in_string = not self._is_in_string
            elif not self._is_in_string:
                self._depth += 1 if found[0] == "{" else -1
                if not self._depth:
                    self.is_done = True
                    return text[: found.end()], text[found.end() :]
        return text, ""


class CallReader:
    def __init__(self, form: ToolFormat, arguments_of: Callable[[str], ArgumentsReader], calls_come: CallsCome) -> None:
        self._form = form
        self._arguments_of = arguments_of
        self._held = ""
        self._is_final = False
        self._steps = self._read_answer(calls_come)

    def read(self, text: str, *, final: bool) -> list[Part]:
        self._held += text
        self._is_final = final
        return [part for part in iter(lambda: next(self._steps), None) if part.text]

    # Each of these generators yields None when it needs more text.

    def _read_answer(self, calls_come: CallsCome) -> Iterator[Part | None]:
        form = self._form
        if calls_come == "after text":
            yield from self._read_free_text()
        elif calls_come == "or content":
            yield from self._read_content_unless_called()
        marker: str | None = form.opening
        while marker is not None:
            yield from self._wait_for(marker)
            self._take(self._held.index(marker) + len(marker))
            yield from self._read_call()
            marker = form.separator
        while True:
            yield None

    def _read_free_text(self) -> Iterator[Part | None]:
        """Blank space before a call is part of the format, so it waits for what follows it."""
        while True:
            certain, rest = split_before(self._held, self._form.trigger)
            has_call = rest.startswith(self._form.trigger)
            length = len(self._held) if self._is_final and not has_call else len(certain.rstrip())
            yield Part("content", self._take(length))
            if has_call:
                return
            yield None

    def _read_content_unless_called(self) -> Iterator[Part | None]:
        trigger = self._form.trigger
        while len(self._held) < len(trigger) and trigger.startswith(self._held) and not self._is_final:
            yield None
        is_content = not self._held.startswith(trigger)
        while is_content:
            yield Part("content", self._take(len(self._held)))
            yield None

    def _read_call(self) -> Iterator[Part | None]:
        yield from self._wait_for(self._form.name_end)
        name, _, self._held = self._held.partition(self._form.name_end)
        yield Part("call", name)
        arguments = self._arguments_of(name)
        while True:
            text, self._held = arguments.read(self._held)
            yield Part("arguments", text)
            if arguments.is_done:
                return
            yield None

    def _wait_for(self, marker: str) -> Iterator[None]:
        while marker not in self._held:
            yield None

    def _take(self, length: int) -> str:
        taken, self._held = self._held[:length], self._held[length:]
        return taken
