"""Reading keys and values back from the output."""

import json
from decimal import Decimal
from typing import Final

from maskwright.engine.output import Output
from maskwright.errors import ConstraintError
from maskwright.frontends.schema.distinct.history import History
from maskwright.limits import MAX_NESTING, too_deep

_DECODER: Final = json.JSONDecoder(parse_float=Decimal)
_QUOTE: Final = 0x22
_COMMA: Final = 0x2C
_BACKSLASH: Final = 0x5C
_BEFORE_A_VALUE: Final = b"[,: \t\r\n"


def parse_value(text: str | bytes) -> object:
    if isinstance(text, bytes) and text[0] == _QUOTE and text.find(b'"', 1) == len(text) - 1 and b"\\" not in text:
        return text[1:-1].decode()
    return _DECODER.raw_decode(text if isinstance(text, str) else text.decode())[0]


def last_value(text: bytearray) -> bytes:
    """The JSON value that `text` ends with, inside a container."""
    return bytes(text[_start_of_value(text, len(text) - 1) :])


def last_key(text: bytearray) -> bytes:
    """The key of the value that `text` ends with."""
    closing = text.rindex(b'"', 0, _start_of_value(text, len(text) - 1))
    return bytes(text[opening_quote(text, closing) : closing + 1])


class _Note:
    """At the opening quote of a key: where its object opens, and the keys up to it, by their blank history."""

    def __init__(self, object_start: int) -> None:
        self.object_start = object_start
        self.histories: dict[History, History] = {}


def earlier_keys(text: bytearray, opening: int, blank: History, output: Output) -> History:
    """`blank` and the keys that it lacks, of those before the key that opens at `opening`."""
    unread: list[tuple[int, int]] = []
    history = blank
    index = _before_blanks(text, opening)
    while text[index] == _COMMA:
        value = _start_of_value(text, _before_blanks(text, index), output)
        closing = _before_blanks(text, _before_blanks(text, value))
        opening = opening_quote(text, closing)
        note = output.notes.get(opening)
        if isinstance(note, _Note) and blank in note.histories:
            history = note.histories[blank]
            index = note.object_start
        else:
            unread.append((opening, closing))
            index = _before_blanks(text, opening)
    for opening, closing in reversed(unread):
        key = str(parse_value(bytes(text[opening : closing + 1])))
        history = history if blank.words.contains_text(key) else history.add(key)
        note = output.notes.get(opening)
        if not isinstance(note, _Note):
            note = _Note(index)
            output.note(opening, closing + 1, note)
        note.histories[blank] = history
    return history


def _before_blanks(text: bytearray, index: int) -> int:
    index -= 1
    while text[index] <= 0x20:
        index -= 1
    return index


def _start_of_value(text: bytearray, index: int, output: Output | None = None) -> int:
    """The notes of `output` let it skip the objects that were read before, so any depth is cheap."""
    depth = 0
    while True:
        byte = text[index]
        if byte == _QUOTE:
            index = opening_quote(text, index)
            note = None if output is None or depth == 0 else output.notes.get(index)
            if isinstance(note, _Note):
                index = note.object_start
                depth -= 1
        elif byte == 0x5D or byte == 0x7D:
            depth += 1
            if depth > MAX_NESTING and output is None:
                raise ConstraintError(too_deep("an item under uniqueItems", MAX_NESTING))
        elif byte == 0x5B or byte == 0x7B:
            depth -= 1
        elif depth == 0 and text[index - 1] not in _BEFORE_A_VALUE:
            index -= 1
            continue
        if depth == 0:
            return index
        index -= 1


def opening_quote(text: bytearray, closing: int) -> int:
    """Inside a string every quote follows a backslash, and no opening quote does."""
    index = text.rindex(b'"', 0, closing)
    while text[index - 1] == _BACKSLASH:
        index = text.rindex(b'"', 0, index)
    return index
