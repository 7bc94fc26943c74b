"""Splits a growing output into its reasoning and its answer."""

from typing import Final, Literal

from maskwright.backends.protocol import Constraint
from maskwright.frontends.specs import Reasoning
from maskwright.server.chat.parts import BLANK, TextMatcher, split_before

_MOST_HELD_CHARACTERS: Final = 64


class ReasoningReader:
    """`answer` is the answer's constraint, if blank space may be a part of what it demands."""

    def __init__(self, spec: Reasoning, answer: Constraint | None) -> None:
        self.reasoning_bytes = 0  # how much of the output is reasoning, with its markers
        self._spec = spec
        self._answer = answer
        self._state: Literal["start", "reasoning", "blank", "answer"] = "reasoning" if spec.opened else "start"
        self._held = ""

    def read(self, text: str, *, final: bool) -> tuple[str, str]:
        """The reasoning and the answer that have become certain."""
        self._held += text
        if self._state == "start":
            self._read_start(final)
        reasoning = self._read_reasoning(final) if self._state == "reasoning" else ""
        if self._state == "blank":
            self._drop_blank(final)
        return reasoning, self._take(len(self._held)) if self._state == "answer" else ""

    def _read_start(self, final: bool) -> None:
        # Only a free output may put blank space first: under a constraint, that would be the answer.
        opening = self._held.lstrip(BLANK) if self._spec.answer is None else self._held
        if opening.startswith(self._spec.start):
            self._take_reasoning(len(self._held) - len(opening) + len(self._spec.start))
            self._state = "reasoning"
        elif final or not self._spec.start.startswith(opening):
            self._state = "answer"

    def _read_reasoning(self, final: bool) -> str:
        certain, rest = split_before(self._held, self._spec.end)
        if not rest.startswith(self._spec.end):
            return self._take_reasoning(len(self._held) if final else len(certain))
        self._take_reasoning(len(certain) + len(self._spec.end))
        self._state = "blank"
        return certain

    def _drop_blank(self, final: bool) -> None:
        """Keeps as little of the blank space after the end marker as the answer's constraint allows."""
        held = self._held
        start = len(held) - len(held.lstrip(BLANK))
        if start == len(held) and not final:
            return
        if self._answer is not None and start:
            readings = [(index, TextMatcher(self._answer)) for index in range(start, -1, -1)]
            readings = [(index, matcher) for index, matcher in readings if matcher.advance(held[index:])]
            if len(readings) > 1 and not final and len(held) - start < _MOST_HELD_CHARACTERS:
                return
            whole = [index for index, matcher in readings if final and matcher.is_complete]
            start = (whole or [index for index, _ in readings] or [start])[0]
        self._take(start)
        self._state = "answer"

    def _take_reasoning(self, length: int) -> str:
        taken = self._take(length)
        self.reasoning_bytes += len(taken.encode())
        return taken

    def _take(self, length: int) -> str:
        taken, self._held = self._held[:length], self._held[length:]
        return taken
