"""Reads a client's JSON, and only such JSON as can be written again."""

import json
import math
from typing import Any, Final

from maskwright.limits import MAX_NESTING

_MOST_LEVELS: Final = 2 * MAX_NESTING + 20  # a schema takes two for each of its own; Python's json takes about 950
# The parser holds the GIL, and takes a second for 8 MiB of tiny values. No real text of that size is as dense.
_VALUES_IN_ANY_TEXT: Final = 500_000
_LEAST_BYTES_PER_VALUE: Final = 8
_TOO_DEEP: Final = f"it nests more than {_MOST_LEVELS} levels deep"


def read_json(text: bytes) -> Any:
    """Raises ValueError."""
    brackets = text.count(b"[") + text.count(b"{")
    if brackets + text.count(b",") > (most := max(_VALUES_IN_ANY_TEXT, len(text) // _LEAST_BYTES_PER_VALUE)):
        raise ValueError(f"it has more than {most:,} commas and opening brackets")
    try:
        value = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    # A value that could just be read would fail later, wherever it is written from deeper in the stack.
    level = [value] if brackets > _MOST_LEVELS and type(value) in (dict, list) else []
    for _ in range(_MOST_LEVELS):
        if not level:
            break
        members = (each.values() if type(each) is dict else each for each in level)
        level = [member for values in members for member in values if type(member) in (dict, list)]
    if level:
        raise ValueError(_TOO_DEEP)
    return value


def _finite(text: str) -> float:
    """Python reads NaN, Infinity and 1e999, and a reply that repeated them would not be JSON."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is not a finite number")
    return number
