"""The formats that count in tokens, not in text."""

from __future__ import annotations

from librt.vecs import vec
from mypy_extensions import i32, i64

from maskwright.engine.arena import Arena
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import EMPTY, MANY_BYTES, NEVER, Expr, Lexeme
from maskwright.frontends.tags.fields import Fields


def token_id(arena: Arena, fields: Fields, value: object, name: str, index: int = -1) -> int:
    """The token that a field names by its id or by its text."""
    arena.meter.spend(1 + (len(value) >> 2 if isinstance(value, str) else 0))
    if isinstance(value, int) and not isinstance(value, bool):
        if not 0 <= value < len(arena.tokens):
            raise fields.error(f"token {value} is outside the vocabulary of {len(arena.tokens)} ids", name, index)
        return value
    if not isinstance(value, str):
        raise fields.mistyped("a token's id or text", value, name, index)
    special = arena.special_tokens.get(value)
    if special is not None:
        return special
    spelling = arena.trie.fewest_tokens(fields.as_text(value, name, index).encode())
    if spelling is None or len(spelling) != 1:
        raise fields.error(f"{value[:60]!r} is not one token of this vocabulary", name, index)
    return spelling[0]


def token_ids(arena: Arena, fields: Fields, name: str, is_required: bool) -> list[int]:
    return [token_id(arena, fields, item, name, index) for index, item in enumerate(fields.items(name, is_required))]


def one_token(arena: Arena, fields: Fields, token: int) -> Expr:
    if token in arena.end_tokens:
        raise fields.error(f"token {token} ends the output, so it cannot stand inside it")
    return arena.whole_token(frozenset([token]))


def other_token(arena: Arena, excluded: frozenset[int]) -> Expr:
    """Any one token but `excluded`. As in all free text, never a special token."""
    arena.meter.spend(len(excluded) >> 3)
    key = ("other token", excluded)
    found = arena.shared.get(key)
    if not isinstance(found, Expr):
        arena.meter.spend(len(arena.tokens) >> 8)
        example = _first_allowed(arena, excluded)
        if example < 0:
            return NEVER
        bits = arena.sets.changed(arena.frontiers.all_text, vec[i32](sorted(excluded)), vec[i32]())
        found = arena.shared[key] = OtherToken(excluded, example, Split(bits, vec[i32](), None))
    return found


def _first_allowed(arena: Arena, excluded: frozenset[int]) -> int:
    """Whole characters, if the vocabulary leaves any."""
    fallback = -1
    for token, data in enumerate(arena.tokens):
        if data is not None and token not in excluded:
            if data.isalpha():
                return token
            fallback = token if fallback < 0 else fallback
    return fallback


class OtherToken(Lexeme):
    def __init__(self, excluded: frozenset[int], example: int, split: Split) -> None:
        super().__init__(False)
        self.excluded = excluded
        self.example = example
        self.from_root = split

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        return (EMPTY if start == 0 and token >= 0 and token not in self.excluded else None), 0

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        return self.from_root if frontier is arena.frontiers.root else arena.frontiers.nothing

    def only_byte(self, arena: Arena) -> int:
        return MANY_BYTES

    def completion(self, arena: Arena) -> bytes | int:
        return self.example

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        return self.split(arena, frontier), 0
