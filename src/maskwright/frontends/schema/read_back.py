"""Reading the last key or value back from the output."""

import json
from decimal import Decimal
from typing import Final

from maskwright.errors import ConstraintError
from maskwright.limits import MAX_NESTING, too_deep

_DECODER: Final = json.JSONDecoder(parse_float=Decimal)
_QUOTE: Final = 0x22
_BACKSLASH: Final = 0x5C
_BEFORE_A_VALUE: Final = b"[,: \t\r\n"


def parse_value(text: str | bytes) -> object:
    return _DECODER.raw_decode(text if isinstance(text, str) else text.decode())[0]


def last_value(text: bytearray) -> bytes:
    """The JSON value that `text` ends with, inside a container."""
    return bytes(text[_start_of_value(text, len(text) - 1) :])


def last_key(text: bytearray) -> bytes:
    """The key of the value that `text` ends with."""
    closing = text.rindex(b'"', 0, _start_of_value(text, len(text) - 1))
    return bytes(text[_opening_quote(text, closing) : closing + 1])


def _start_of_value(text: bytearray, index: int) -> int:
    depth = 0
    while True:
        byte = text[index]
        if byte == _QUOTE:
            index = _opening_quote(text, index)
        elif byte == 0x5D or byte == 0x7D:
            depth += 1
            if depth > MAX_NESTING:
                raise ConstraintError(too_deep("an item under uniqueItems", MAX_NESTING))
        elif byte == 0x5B or byte == 0x7B:
            depth -= 1
        elif depth == 0 and text[index - 1] not in _BEFORE_A_VALUE:
            index -= 1
            continue
        if depth == 0:
            return index
        index -= 1


def _opening_quote(text: bytearray, closing: int) -> int:
    """Inside a string every quote follows a backslash, and no opening quote does."""
    index = text.rindex(b'"', 0, closing)
    while text[index - 1] == _BACKSLASH:
        index = text.rindex(b'"', 0, index)
    return index
