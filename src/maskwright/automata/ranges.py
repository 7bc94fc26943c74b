"""Sets of code points as sorted bounds: `(a, b, c, d)` holds a <= x < b and c <= x < d."""

from collections.abc import Iterable
from typing import Final

Ranges = tuple[int, ...]

CODE_POINTS: Final = 0x110000
SCALAR_VALUES: Final[Ranges] = (0, 0xD800, 0xE000, CODE_POINTS)


def from_pairs(pairs: Iterable[tuple[int, int]]) -> Ranges:
    """The union of inclusive `(first, last)` pairs, given in any order."""
    bounds: list[int] = []
    for first, last in sorted(pairs):
        if bounds and first <= bounds[-1]:
            bounds[-1] = max(bounds[-1], last + 1)
        else:
            bounds.append(first)
            bounds.append(last + 1)
    return tuple(bounds)


def of(characters: str) -> Ranges:
    return from_pairs([(ord(character), ord(character)) for character in characters])


def union(left: Ranges, right: Ranges) -> Ranges:
    return _combine(left, right, 0b1110)


def intersection(left: Ranges, right: Ranges) -> Ranges:
    return _combine(left, right, 0b1000)


def difference(left: Ranges, right: Ranges) -> Ranges:
    return _combine(left, right, 0b0010)


def complement(ranges: Ranges) -> Ranges:
    return difference((0, CODE_POINTS), ranges)


def contains(ranges: Ranges, code: int) -> bool:
    return _rank(ranges, code) & 1 == 1


def count(ranges: Ranges) -> int:
    total = 0
    for index in range(0, len(ranges), 2):
        total += ranges[index + 1] - ranges[index]
    return total


def window(ranges: Ranges, start: int, stop: int, origin: int) -> Ranges:
    """The members in [start, stop), counted from `origin`."""
    first = _rank(ranges, start)
    last = _rank(ranges, stop - 1)
    bounds = [start - origin] if first & 1 else []
    for index in range(first, last):
        bounds.append(ranges[index] - origin)
    if last & 1:
        bounds.append(stop - origin)
    return tuple(bounds)


def _rank(ranges: Ranges, code: int) -> int:
    """How many bounds are at or below `code`."""
    low = 0
    high = len(ranges)
    while low < high:
        middle = (low + high) >> 1
        if ranges[middle] <= code:
            low = middle + 1
        else:
            high = middle
    return low


def _combine(left: Ranges, right: Ranges, truth_table: int) -> Ranges:
    """Bit `in_left + 2 * in_right` of the truth table says whether a code point is kept."""
    bounds: list[int] = []
    i = 0
    j = 0
    while i < len(left) or j < len(right):
        bound = left[i] if j == len(right) or (i < len(left) and left[i] <= right[j]) else right[j]
        if i < len(left) and left[i] == bound:
            i += 1
        if j < len(right) and right[j] == bound:
            j += 1
        if (truth_table >> ((i & 1) + 2 * (j & 1))) & 1 != len(bounds) & 1:
            bounds.append(bound)
    return tuple(bounds)
