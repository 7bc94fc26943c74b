"""What a growing output is split into, and the scanning that its readers share."""

import copy
from typing import Final, Literal, NamedTuple, Self

from maskwright.backends.protocol import Constraint

BLANK: Final = " \t\r\n"


class Part(NamedTuple):
    """A "call" starts a tool call, and its text is the name. "arguments" extend the latest call."""

    kind: Literal["reasoning", "content", "call", "arguments"]
    text: str


def split_before(text: str, marker: str) -> tuple[str, str]:
    """Splits where `marker` first occurs, or else where more text could complete it."""
    start = text.find(marker)
    if start < 0:
        tails = range(max(len(text) - len(marker) + 1, 0), len(text))
        start = next((index for index in tails if marker.startswith(text[index:])), len(text))
    return text[:start], text[start:]


class TextMatcher:
    """Follows a constraint through text, for the places where an output can be read in several ways."""

    def __init__(self, constraint: Constraint) -> None:
        self._vocabulary = constraint.vocabulary
        self._matcher = constraint.matcher()

    @property
    def is_complete(self) -> bool:
        return self._matcher.is_complete

    def fork(self) -> Self:
        other = copy.copy(self)
        other._matcher = self._matcher.fork()
        return other

    def allows(self, text: str) -> bool:
        return self._tokens_if_allowed(text) is not None

    def advance(self, text: str) -> bool:
        """False, with the state unchanged, if `text` cannot follow."""
        tokens = self._tokens_if_allowed(text)
        return tokens is not None and all(map(self._matcher.accept, tokens))

    def _tokens_if_allowed(self, text: str) -> list[int] | None:
        tokens = self._vocabulary.encode_longest(text.encode())
        return tokens if self._matcher.validate(tokens) == len(tokens) else None
