"""A user's JSON as a private tree of plain values, within limits that bound every later pass over it."""

import json
import marshal
import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from enum import Enum
from math import isinf
from typing import Any, Final

from mypy_extensions import i64

from maskwright.errors import ConstraintError, error_in_text
from maskwright.limits import MAX_JSON_CONTAINERS, MAX_NESTING, MAX_NUMBER_DIGITS, MAX_TEXT_CHARACTERS, too_deep

_MAX_DEPTH: Final = 2 * MAX_NESTING + 8  # a level of a schema is a keyword and a name
_CHARACTERS_PER_VALUE: Final = 16
_SURROGATE_PAIR: Final = re.compile(rb"\xed[\xa0-\xaf].\xed[\xb0-\xbf]")  # two code points that JSON reads as one
_TOO_MANY_DIGITS: Final = f"a number in the JSON exceeds the limit of {MAX_NUMBER_DIGITS:,} digits"


def snapshot(document: object) -> tuple[Any, bytes | str]:
    """A copy, and a fingerprint that keeps key order and tells 1 from 1.0 and True."""
    try:
        plain: Any = _Copy(False).of(document, 0)
        try:
            data = marshal.dumps(plain, 2)  # later versions depend on the identity of objects
            if b"\xed" not in data or not _SURROGATE_PAIR.search(data):
                return plain, data
        except ValueError:  # a Decimal, say
            pass
        plain = _Copy(True).of(plain, 0)
        return plain, _written(plain)
    except RecursionError:
        raise ConstraintError(too_deep("the JSON", MAX_NESTING)) from None


def _written(plain: object) -> str:
    try:
        return repr(plain)
    except ValueError:
        raise ConstraintError(_TOO_MANY_DIGITS) from None


class _Copy:
    """A dict can hold itself, or one part many times over, so the copy is counted as it grows."""

    def __init__(self, joins_surrogates: bool) -> None:
        self.joins_surrogates = joins_surrogates
        self.containers: i64 = 0
        self.characters: i64 = 0

    def of(self, value: object, depth: i64) -> object:
        if isinstance(value, str) and type(value) is str:
            self.characters += len(value)
            return (
                value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
                if self.joins_surrogates
                else value
            )
        if isinstance(value, dict) and type(value) is dict:
            self._enter(len(value), depth)
            members: dict[object, object] = {}
            for key, item in value.items():
                members[self.of(key, depth + 1) if isinstance(key, (str, Enum)) else key] = self.of(item, depth + 1)
            return self._checked(members)
        if isinstance(value, list):
            self._enter(len(value), depth)
            return self._checked([self.of(item, depth + 1) for item in value])
        if value is None or type(value) is bool or type(value) is float:
            return value
        if isinstance(value, int) and type(value) is int:
            self.characters += value.bit_length() >> 2
            return value
        return self._of_unusual(value, depth)

    def _of_unusual(self, value: Any, depth: i64) -> object:
        if isinstance(value, Enum):
            return self.of(value.value, depth)
        if isinstance(value, Mapping):
            return self.of(dict(value.items()), depth)
        if isinstance(value, tuple):
            return self.of(list(value), depth)
        return self.of(str.__str__(value), depth) if isinstance(value, str) else value

    def _enter(self, size: i64, depth: i64) -> None:
        self.containers += 1
        self.characters += size * _CHARACTERS_PER_VALUE
        if depth > _MAX_DEPTH:
            raise ConstraintError(too_deep("the JSON", MAX_NESTING))
        if self.containers > MAX_JSON_CONTAINERS:
            raise _too_many_containers()

    def _checked(self, container: object) -> object:
        if self.characters > MAX_TEXT_CHARACTERS:
            raise ConstraintError(f"the JSON exceeds the limit of {MAX_TEXT_CHARACTERS:,} characters")
        return container


def _too_many_containers() -> ConstraintError:
    return ConstraintError(f"the JSON exceeds the limit of {MAX_JSON_CONTAINERS:,} objects and arrays")


def parse_json(source: str | bytes) -> object:
    if len(source) > MAX_TEXT_CHARACTERS:
        raise ConstraintError(f"the JSON exceeds the limit of {MAX_TEXT_CHARACTERS:,} characters")
    try:
        text = source.removeprefix("\ufeff") if isinstance(source, str) else source.decode(json.detect_encoding(source))
        if text.count("[") + text.count("{") > _MAX_DEPTH:
            _check_brackets(text.encode("utf-8", "surrogatepass"))
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise error_in_text(f"invalid JSON: {error.msg}", error.doc, error.pos) from None
    except UnicodeDecodeError as error:
        raise ConstraintError(f"invalid JSON: {error}") from None
    except RecursionError:
        raise ConstraintError(too_deep("the JSON", MAX_NESTING)) from None
    except ConstraintError:
        raise
    except (ValueError, InvalidOperation):
        raise ConstraintError(_TOO_MANY_DIGITS) from None


def _check_brackets(data: bytes) -> None:
    """The decoder recurses on the C stack, as deep as the host's recursion limit lets it."""
    depth: i64 = 0
    count: i64 = 0
    index: i64 = 0
    is_in_string = False
    while index < len(data):
        byte: i64 = data[index]
        index += 2 if byte == 0x5C else 1
        if byte == 0x22:
            is_in_string = not is_in_string
        elif not is_in_string and byte | 0x20 == 0x7D:
            depth -= 1
        elif not is_in_string and byte | 0x20 == 0x7B:
            depth += 1
            count += 1
            if depth > _MAX_DEPTH:
                raise ConstraintError(too_deep("the JSON", MAX_NESTING))
            if count > MAX_JSON_CONTAINERS:
                raise _too_many_containers()


def _parse_float(text: str) -> object:
    """A double, as validators read it; but 1e-400 is not 0, and 1e400 is a number."""
    double = float(text)
    if double != 0.0 and not isinf(double):
        return double
    exact = Decimal(text)
    return double if exact == 0 else exact


_DECODER: Final = json.JSONDecoder(parse_float=_parse_float)
