"""Undeclared keys whose states all sequences share.

A state that holds the keys used so far is new, with all that follows it, after every key. But they change a mask only
where one token can write a whole key. After any other key the states can forget them, and the output is read back
when the next key begins.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Final

import numpy as np

from maskwright.automata import search
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr, Reflection, sequence
from maskwright.engine.output import Output
from maskwright.frontends.schema.distinct.read_back import earlier_keys, opening_quote, parse_value
from maskwright.frontends.schema.distinct.taken import Taken
from maskwright.frontends.schema.machine import Position

if TYPE_CHECKING:
    from maskwright.frontends.schema.grammar import ObjectText

_SHARED_KEY: Final = ("keys within a token",)


def can_forget_keys(text: ObjectText) -> bool:
    """Only where they cannot run out."""
    return all(search.is_endless(text.grammar.algebra.terms, pool.term) for pool in text.object.pools())


def later_key(remembering: ObjectText, member: Position) -> Expr:
    """An undeclared key that is not the first, and all that follows it."""
    return sequence(_UnusedKey(remembering, member.pool), _LaterKey(remembering, member))


class FirstKey(Taken):
    """Just after the first undeclared key of an object."""

    def __init__(self, remembering: ObjectText, member: Position) -> None:
        super().__init__(remembering, member, remembering.blank_history())
        self.remembering = remembering
        self._forgetful: Expr | None = None

    def resolve_for(self, text: bytearray, output: Output) -> Expr:
        return self.usual() if output.may_share and self.is_forgettable(text) else self.resolve(text)

    def is_forgettable(self, text: bytearray) -> bool:
        return self.text.taken(text) not in _keys_within_a_token(self.text.grammar.arena)

    def usual(self) -> Expr:
        if self._forgetful is None:
            rest = self.remembering.forgetting().rest(self.position(), None)
            self._forgetful = self.text.after_taking(self.member, rest)
        return self._forgetful


class _LaterKey(FirstKey):
    def resolve_for(self, text: bytearray, output: Output) -> Expr:
        if self.is_forgettable(text):
            return self.usual()
        history = earlier_keys(text, opening_quote(text, len(text) - 1), self.history, output)
        return Taken(self.text, self.member, history).resolve(text)


class _UnusedKey(Reflection):
    """Just after the opening quote. No token can write a whole key that was forgotten, so the outline is exact."""

    def __init__(self, remembering: ObjectText, pool: int) -> None:
        super().__init__()
        self.text = remembering
        self.pool = pool
        self._outline = remembering.undeclared_key(pool, remembering.blank_history())

    def resolve_for(self, text: bytearray, output: Output) -> Expr:
        history = earlier_keys(text, len(text) - 1, self.text.blank_history(), output)
        return self.text.undeclared_key(self.pool, history)

    def outline(self) -> Expr:
        return self._outline


def _keys_within_a_token(arena: Arena) -> set[object]:
    """The strings that stand before a quote in some token, from its start or from another quote on."""
    known = arena.shared.get(_SHARED_KEY)
    if isinstance(known, set):
        return known
    found: set[object] = set()
    for node in np.flatnonzero(np.frombuffer(memoryview(arena.trie.labels), np.uint8) == ord('"')).tolist():
        path = b'"' + arena.trie.path(node)
        for start in range(len(path) - 1):
            if path[start] == ord('"'):
                with suppress(ValueError):  # no string is spelt so
                    found.add(parse_value(path[start:]))
    arena.shared[_SHARED_KEY] = found
    return found
