"""The keys or items that a container has used, and reading the last of them back from the output."""

from __future__ import annotations

from typing import Final

from maskwright.engine.exclusion import WordSet
from maskwright.errors import ConstraintError
from maskwright.frontends.schema.constants import identity
from maskwright.limits import MAX_NESTING

_QUOTE: Final = 0x22
_BACKSLASH: Final = 0x5C
_BEFORE_A_VALUE: Final = b"[,: \t\r\n"


class History:
    """Immutable."""

    def __init__(self, words: WordSet, others: list[object]) -> None:
        self.words = words
        self.others = others

    def add(self, value: object) -> History:
        if isinstance(value, str):
            return History(self.words.add(value), self.others)
        return History(self.words, [*self.others, value])

    def contains(self, value: object) -> bool:
        if isinstance(value, str):
            return self.words.contains_text(value)
        return identity(value) in [identity(other) for other in self.others]


def last_value(text: bytearray) -> bytes:
    """The JSON value that `text` ends with, inside an array or as a key."""
    index = len(text) - 1
    depth = 0
    while True:
        byte = text[index]
        if byte == _QUOTE:
            index = _opening_quote(text, index)
        elif byte == 0x5D or byte == 0x7D:
            depth += 1
            if depth > MAX_NESTING:
                raise ConstraintError(f"an item under uniqueItems nests more than {MAX_NESTING} levels deep")
        elif byte == 0x5B or byte == 0x7B:
            depth -= 1
        elif depth == 0 and text[index - 1] not in _BEFORE_A_VALUE:
            index -= 1
            continue
        if depth == 0:
            return bytes(text[index:])
        index -= 1


def _opening_quote(text: bytearray, closing: int) -> int:
    """Inside a string every quote follows a backslash, and no opening quote does."""
    index = text.rindex(b'"', 0, closing)
    while text[index - 1] == _BACKSLASH:
        index = text.rindex(b'"', 0, index)
    return index
