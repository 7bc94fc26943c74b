"""Counted text with escapes, such as `([^"\\\\] | "\\\\" ["\\\\n]){1,120}`, as one lexeme.

The engine counts characters outside its automata. So the escapes become part of an encoding, in which each of
them spells one character, as in a JSON string.
"""

from typing import Final

from maskwright.automata import ranges
from maskwright.automata.automaton import Script
from maskwright.automata.encoding import Edge, Step
from maskwright.automata.ranges import CODE_POINTS, Ranges
from maskwright.automata.term import Chars, Term
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr

_ESCAPED: Final = 0xD800  # what an escape spells: a surrogate, which no other bytes can
_MAX_ESCAPE_LENGTH: Final = 16
_ALL_BYTES: Final = bytes(range(256))
_SCRIPT_BYTES: Final = 20_000


def counted_text(arena: Arena, body: Term, least: int, most: int) -> Expr | None:
    """None unless `body` is a wide class and short escapes, and none of its texts begins with another."""
    key = ("counted text", body.id)
    if key not in arena.shared:
        is_short = not body.nullable and body.longest <= _MAX_ESCAPE_LENGTH
        arena.shared[key] = _Escapes(arena, body).encoded() if is_short else None
    found = arena.shared[key]
    if not isinstance(found, _Encoded):
        return None
    return arena.lexeme(found.script, found.script.terms.repeat(found.character, least, most))


class _Encoded:
    def __init__(self, script: Script, members: Ranges) -> None:
        self.script = script
        self.character = script.terms.chars(members)


class _Escapes:
    def __init__(self, arena: Arena, body: Term) -> None:
        self._arena = arena
        self._terms = arena.text.terms
        self._body = body
        self._plain: Ranges = ()
        for move in self._terms.live_moves(body):
            if move.target is self._terms.empty:
                self._plain = move.chars.bounds
        self._edges: dict[int, Edge | None] = {self._terms.empty.id: Edge(_ESCAPED, _ESCAPED + 1, _ESCAPED, None)}

    def encoded(self) -> _Encoded | None:
        plain = self._terms.chars(self._plain)
        if not isinstance(plain, Chars) or not plain.wide:  # only the count of a wide class leaves the automaton
            return None
        edges = dict(self._arena.text.root.edges)
        for move in self._terms.live_moves(self._body):
            if move.target is not self._terms.empty and not self._add(edges, move.chars.bounds, move.target):
                return None
        self._arena.meter.nbytes += _SCRIPT_BYTES
        script = Script(Step(edges, _ALL_BYTES), self._arena.meter)
        return _Encoded(script, ranges.union(self._plain, (_ESCAPED, _ESCAPED + 1)))

    def _add(self, edges: dict[int, Edge], members: Ranges, rest: Term) -> bool:
        """Adds the bytes of `members`, with `rest` of the escape after them, if an encoding can hold that."""
        edge = self._edge_to(rest)
        if edge is None:
            return False
        for byte in range(128):
            if ranges.contains(members, byte):
                edges[byte] = edge
        beyond_ascii = ranges.window(members, 128, CODE_POINTS, 0)
        if beyond_ascii:  # as in `\\.`: such an escape spells its last character, so that must be a plain one
            if rest is not self._terms.empty or beyond_ascii != ranges.window(self._plain, 128, CODE_POINTS, 0):
                return False
            edges.update({byte: lead for byte, lead in self._arena.text.root.edges.items() if byte >= 128})
        return True

    def _edge_to(self, rest: Term) -> Edge | None:
        if rest.id not in self._edges:
            self._arena.meter.spend(20)
            edges: dict[int, Edge] = {}
            moves = self._terms.live_moves(rest)
            fits = not rest.nullable and all(self._add(edges, move.chars.bounds, move.target) for move in moves)
            self._edges[rest.id] = Edge(0, CODE_POINTS, 0, Step(edges, _ALL_BYTES)) if fits else None
        return self._edges[rest.id]
