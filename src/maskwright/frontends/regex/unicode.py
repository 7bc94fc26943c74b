"""Unicode classes and case folding, read once a process from the libraries that define them."""

import re
from bisect import bisect_left
from functools import cache, lru_cache
from typing import Final

import numpy as np

from maskwright.automata import ranges
from maskwright.automata.ranges import CODE_POINTS, Ranges

PROPERTY_WORK: Final = 20_000  # one scan of all code points

_WORD_PLANES_END: Final = 0x40000  # later planes hold only tags, variation selectors and private use
_CASED_PLANES_END: Final = 0x20000
_BLOCK: Final = 128
_PROPERTY_NAME: Final = re.compile(r"\^?[\w .&=:/-]{1,100}", re.ASCII)
_NOT_BLOCKS: Final = {"IDC": "ID_Continue", "VS": "Variation_Selector"}  # the package reads these as names of blocks


@cache
def shorthand_class(letter: str) -> Ranges:
    """What `\\d`, `\\s` or `\\w` means to Python's `re`."""
    runs = re.finditer(f"\\{letter}+", _code_points(_WORD_PLANES_END))
    return tuple([bound for run in runs for bound in run.span()])


@lru_cache(maxsize=256)
def property_class(name: str, ignore_case: bool) -> Ranges | None:
    """What `\\p{name}` means to the `regex` package, or None if it knows no such property."""
    import regex

    if not _PROPERTY_NAME.fullmatch(name):
        return None
    try:
        pattern = regex.compile(f"\\p{{{_NOT_BLOCKS.get(name, name)}}}+", regex.IGNORECASE if ignore_case else 0)
    except regex.error:
        return None
    runs = pattern.finditer(_code_points(CODE_POINTS))
    # The package reads some malformed names as literal text, which matches nowhere in this string.
    return tuple([bound for run in runs for bound in run.span()]) or None


def with_ascii_cases(members: Ranges) -> Ranges:
    upper_case = ranges.window(members, ord("a"), ord("z") + 1, 32)
    lower_case = ranges.window(members, ord("A"), ord("Z") + 1, -32)
    return ranges.union(members, upper_case + lower_case)


@lru_cache(maxsize=1024)
def with_all_cases(members: Ranges) -> Ranges:
    """Adds every character that `re.IGNORECASE` takes for a member."""
    codes, families = _case_families()
    added: list[tuple[int, int]] = []
    for index in range(0, len(members), 2):
        for family in families[bisect_left(codes, members[index]) : bisect_left(codes, members[index + 1])]:
            added.extend([(code, code) for code in family])
    return ranges.union(members, ranges.from_pairs(added))


def lower_case(code: int) -> str:
    """The one-character mapping that `re` uses, where `str.lower` turns a dotted capital I into two."""
    return chr(code).lower()[0]


@cache
def _case_families() -> tuple[list[int], list[list[int]]]:
    """The cased code points in order, and for each of them all that equal it but for case."""
    text = _code_points(_CASED_PLANES_END)
    by_upper_case: dict[str, list[int]] = {}
    codes: list[int] = []
    families: list[list[int]] = []
    for start in range(0, len(text), _BLOCK):
        if _has_case(text[start : start + _BLOCK]):
            for code in range(start, start + _BLOCK):
                if _has_case(text[code]):
                    family = by_upper_case.setdefault(lower_case(code).upper(), [])
                    family.append(code)
                    codes.append(code)
                    families.append(family)
    return codes, families


def _has_case(text: str) -> bool:
    return text.lower() != text or text.upper() != text


def _code_points(stop: int) -> str:
    """The string whose index is its code point. NumPy takes surrogates without a codec's slow error path."""
    return str(np.arange(stop, dtype=np.uint32).view(f"U{stop}")[0])
