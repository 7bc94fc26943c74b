"""Literals that name special tokens by their text."""

from typing import Final

from maskwright.engine.arena import Arena
from maskwright.engine.grammar import EMPTY, NEVER, Expr, either, sequence
from maskwright.limits import Meter

_SHARED_KEY: Final = "special token texts"


class SpecialTexts:
    """Finds the special tokens' texts by their first character and their length, however many there are."""

    def __init__(self, ids: dict[str, int], meter: Meter) -> None:
        self._meter = meter
        self._ids = ids
        self._lengths: dict[str, set[int]] = {}
        for text in ids:
            if text:
                self._lengths.setdefault(text[0], set()).add(len(text))
        self._shortest = min([len(text) for text in ids], default=0)

    def find_all(self, text: str) -> list[tuple[int, int, int]]:
        """The start, stop and token of each occurrence, overlapping ones too."""
        found: list[tuple[int, int, int]] = []
        self._meter.spend(len(text) >> 4)
        for start in range(len(text) - max(self._shortest, 1) + 1):
            lengths = self._lengths.get(text[start])
            if lengths is not None:
                self._meter.spend(len(lengths) >> 3)
                for length in lengths:
                    token = self._ids.get(text[start : start + length]) if start + length <= len(text) else None
                    if token is not None:
                        found.append((start, start + length, token))
        return found


def special_texts(arena: Arena) -> SpecialTexts:
    found = arena.shared.get(_SHARED_KEY)
    if not isinstance(found, SpecialTexts):
        found = arena.shared[_SHARED_KEY] = SpecialTexts(arena.special_tokens, arena.meter)
    return found


def marker(arena: Arena, text: str) -> Expr:
    """`text`, with each special token's text in it written as that token or as plain bytes; NEVER if it cannot be."""
    occurrences = special_texts(arena).find_all(text)
    if not occurrences:
        return plain_text(arena, text)
    by_start: dict[int, list[tuple[int, int]]] = {0: []}
    for start, stop, token in occurrences:
        by_start.setdefault(start, []).append((stop, token))
        by_start.setdefault(stop, [])
    rests = {len(text): EMPTY}  # by offset
    following = len(text)
    for start in sorted(by_start, reverse=True):
        if start < following:
            arena.meter.spend(5)
            ways = [sequence(arena.whole_token(frozenset([token])), rests[stop]) for stop, token in by_start[start]]
            rests[start] = either([*ways, sequence(plain_text(arena, text[start:following]), rests[following])])
            following = start
    return rests[0]


def plain_text(arena: Arena, text: str) -> Expr:
    """`text` in ordinary tokens, or NEVER if they cannot spell it."""
    try:
        data = text.encode()
    except UnicodeEncodeError:  # a lone surrogate
        return NEVER
    return arena.literal(data) if arena.can_spell(data) else NEVER
