"""An item under `uniqueItems`, and all that follows it.

Inside a string, tokens such as `","+` reach into the next item, so each would be tried at every step. But only a few
bytes ever stand there. A string that starts with another byte cannot matter to any of those tokens.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i32, i64

from maskwright.engine.arena import Arena
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import EMPTY, Expr, Lazy, Lexeme, either, sequence
from maskwright.frontends.schema.distinct.history import History
from maskwright.frontends.schema.distinct.taken import NextMember, RestOutline, Taken
from maskwright.frontends.schema.distinct.unused import RestOfString
from maskwright.frontends.schema.machine import Position
from maskwright.frontends.schema.strings import StringSet

if TYPE_CHECKING:
    from maskwright.frontends.schema.grammar import Text

_SHARED_KEY: Final = ("first bytes within a token",)
_ALWAYS_WITHIN_REACH: Final = b'"\\' + bytes(range(0x80, 0x100))  # the first byte does not tell the character


def unique_item(text: Text, member: Position, history: History) -> Expr:
    assert member.value is not None
    grammar = text.grammar
    unused = grammar.unused
    taken = Taken(text, member, history)
    strings = grammar.algebra.values(member.value).strings
    # No prefix may run out but through the strings that start with it.
    if strings.words or strings.barred or history.size + 2 >= unused.count_strings(strings):
        return sequence(unused.value(member.value, text.inner_depth, history), taken)
    others = unused.all_but_strings(member.value, text.inner_depth, history)
    return either([sequence(grammar.quote, _String(taken, strings)), sequence(others, taken)])


class _String(Lazy):
    def __init__(self, taken: Taken, strings: StringSet) -> None:
        super().__init__()
        self.taken = taken
        self.strings = strings

    def build(self) -> Expr:
        taken = self.taken
        grammar = taken.text.grammar
        is_first = taken.history.size == 0
        rest = (
            grammar.closed(self.strings.term)
            if is_first
            else grammar.unused.rest_of_string(self.strings, taken.history)
        )
        if not isinstance(rest, Lexeme) or rest.accepting:
            return sequence(rest, taken)
        within_reach = _first_bytes_within_reach(grammar.arena)
        beyond = _TakenBeyondReach(taken.text, taken.member, taken.history)
        return either(
            [sequence(_Gate(rest, within_reach, True), taken), sequence(_Gate(rest, within_reach, False), beyond)]
        )

    def shortest(self) -> Expr:
        return sequence(RestOfString(self.taken.text.grammar.unused, self.strings, self.taken.history), self.taken)


class _Gate(Lexeme):
    """`inner`, if its first byte is among `first_bytes`, or is not. Of the two, the first answers for both in masks."""

    def __init__(self, inner: Lexeme, first_bytes: bytes, is_among: bool) -> None:
        super().__init__(False)
        self.inner = inner
        self.first_bytes = first_bytes
        self.is_among = is_among

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        if (data[start] in self.first_bytes) != self.is_among:
            return None, 0
        return self.inner.read(arena, token, data, start)

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        return self.inner.split(arena, frontier) if self.is_among else arena.frontiers.nothing

    def only_byte(self, arena: Arena) -> int:
        return self.inner.only_byte(arena)

    def completion(self, arena: Arena) -> bytes | int:
        return self.inner.completion(arena)

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        return self.inner.split_within(arena, frontier, allowance) if self.is_among else (arena.frontiers.nothing, 0)


class _TakenBeyondReach(Taken):
    def __init__(self, text: Text, member: Position, history: History) -> None:
        super().__init__(text, member, history)
        self._whole_outline: Expr | None = None

    def outline(self) -> Expr:
        if self._whole_outline is None:
            self._whole_outline = _RestWithoutIt(self)
        return self._whole_outline

    def usual(self) -> Expr:
        return RestOutline(self)


class _RestWithoutIt(RestOutline):
    def start_of_member(self, members: list[Position]) -> Expr:
        text = self.taken.text
        options = [text.member(member, self.taken.history) for member in members]
        return sequence(text.marks.comma, sequence(either(options), _Margin(NextMember(self.taken))))


class _Margin(Lazy):
    """No text. It makes up, in a budget, for the value that the outline leaves out."""

    def __init__(self, cost: Expr) -> None:
        super().__init__()
        self.cost = cost

    def build(self) -> Expr:
        return EMPTY

    def shortest(self) -> Expr:
        return self.cost


def _first_bytes_within_reach(arena: Arena) -> bytes:
    """Those of the strings that some token can start after a comma."""
    found = arena.shared.get(_SHARED_KEY)
    if not isinstance(found, bytes):
        starts = set(_ALWAYS_WITHIN_REACH)
        trie = arena.trie
        for node in np.flatnonzero(np.frombuffer(memoryview(trie.labels), np.uint8) == ord('"')).tolist():
            for id in trie.tokens_under(node) if b"," in trie.path(node) else vec[i32]():
                following = (arena.tokens[id] or b"")[trie.depths[node] :]
                starts.update(
                    range(256) if following.startswith(b"\\u") else following[: 2 if following.startswith(b"\\") else 1]
                )
        found = arena.shared[_SHARED_KEY] = bytes(sorted(starts))
    return found
