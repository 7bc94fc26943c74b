"""From pieces to the engine's grammar form, as the output reaches them.

Where lexemes begin and end decides the speed. Each automaton state inside a loop over a wide class costs one walk
of the token trie, so such a loop is a lexeme of its own, which all its uses in all grammars share.
"""

from __future__ import annotations

from typing import Final

from maskwright.automata.term import UNBOUNDED, Term, minus
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import EMPTY, NEVER, Expr, Lazy, Rule, chain, either, loop, sequence
from maskwright.engine.regular import literal_set, lower_term
from maskwright.frontends.grammars import pieces
from maskwright.frontends.grammars.escapes import counted_text
from maskwright.frontends.grammars.pieces import (
    BLANK,
    NOTHING,
    Atom,
    Call,
    Chain,
    Options,
    Piece,
    Production,
    Times,
    Word,
)

_MAX_EAGER_SIZE: Final = 12
_MAX_FOLDED_SIZE: Final = 150
_MAX_NARROW_SIZE: Final = 12  # without a wide class, a larger loop costs more in derivatives than it saves
_MAX_RUN: Final = 16
_MAX_LOOSE_WORDS: Final = 8  # more go into a radix tree
_TOP_RANK: Final = 1 << 30

# The ways in which a piece can begin: with a rule of one left-recursive cycle and then an expression, or
# (under None) with anything else.
Starts = dict[Production | None, list[Expr]]


class Lowering:
    def __init__(self, arena: Arena) -> None:
        self.arena = arena
        self._terms = arena.text.terms
        self._rules: dict[int, Expr] = {}
        self._corners: dict[int, Corners] = {}  # by the rank of their cycle

    def expr(self, piece: Piece) -> Expr:
        if piece is BLANK or piece is NOTHING:
            return EMPTY if piece is BLANK else NEVER
        if piece.expr is None:
            piece.expr = self.build(piece) if piece.size <= _MAX_EAGER_SIZE else _Deferred(self, piece, False)
        return piece.expr

    def nonempty(self, piece: Piece) -> Expr:
        """`piece` without the empty text."""
        if not piece.nullable:
            return self.expr(piece)
        if piece.nonempty_expr is None:
            piece.nonempty_expr = _Deferred(self, piece, True)
        return piece.nonempty_expr

    def build(self, piece: Piece) -> Expr:
        self.arena.meter.spend(1)
        if isinstance(piece, Word):
            return self.arena.literal(piece.text.encode())
        if isinstance(piece, Call):
            return self._rule(piece.production, False)
        if isinstance(piece, Chain):
            return self._chain(piece.parts)
        if isinstance(piece, Options):
            return self._options(piece)
        if isinstance(piece, Times):
            return self._times(piece)
        return self._folded(piece)

    def build_nonempty(self, piece: Piece) -> Expr:
        starts: Starts = {}
        self.add_starts(piece, EMPTY, None, starts)
        return either(starts[None])

    def add_starts(self, piece: Piece, rest: Expr, cycle: list[Production] | None, starts: Starts) -> None:
        """Adds the ways to read a text of `piece` that is not empty, and then `rest`."""
        self.arena.meter.spend(1)
        if isinstance(piece, Call) and cycle is not None and piece.production.left_cycle is cycle:
            starts.setdefault(piece.production, []).append(rest)
        elif not piece.nullable and (cycle is None or not piece.has_calls):
            starts.setdefault(None, []).append(sequence(self.expr(piece), rest))
        elif isinstance(piece, Call):
            starts.setdefault(None, []).append(sequence(self._rule(piece.production, piece.nullable), rest))
        elif isinstance(piece, Options):
            for part in piece.parts:
                self.add_starts(part, rest, cycle, starts)
        elif isinstance(piece, Chain):
            leading = 0
            while leading < len(piece.parts) - 1 and piece.parts[leading].nullable:
                leading += 1
            rest = sequence(self._chain(piece.parts[leading + 1 :]), rest)
            for index in range(leading, -1, -1):
                self.add_starts(piece.parts[index], rest, cycle, starts)
                rest = sequence(self.expr(piece.parts[index]), rest)
        elif isinstance(piece, Times) and not piece.has_calls and not piece.body.nullable:
            self.add_starts(pieces.times(piece.body, 1, piece.most), rest, cycle, starts)
        elif isinstance(piece, Times):
            is_star = piece.least == 0 and piece.most == UNBOUNDED
            again = piece if is_star else pieces.times(piece.body, minus(piece.least, 1), minus(piece.most, 1))
            self.add_starts(piece.body, sequence(self.expr(again), rest), cycle, starts)
        else:
            lexeme = lower_term(self.arena, self.arena.text, self._terms.without(self._term(piece), self._terms.empty))
            starts.setdefault(None, []).append(sequence(lexeme, rest))

    def _rule(self, production: Production, is_nonempty: bool) -> Expr:
        key = 2 * production.index + is_nonempty
        found = self._rules.get(key)
        if found is None:
            found = self._rules[key] = _Called(self, production, is_nonempty)
        return found

    def build_rule(self, production: Production, is_nonempty: bool) -> Expr:
        cycle = production.left_cycle
        if cycle is None:
            return self.nonempty(production.body) if is_nonempty else self.expr(production.body)
        corners = self._corners.get(production.rank)
        if corners is None:
            corners = self._corners[production.rank] = Corners(self, cycle)
        return either([corners.whole(production), EMPTY if production.body.nullable and not is_nonempty else NEVER])

    def _term(self, piece: Piece) -> Term:
        term = pieces.term_of(self._terms, piece)
        assert term is not None
        return term

    def _folded(self, piece: Piece) -> Expr:
        return lower_term(self.arena, self.arena.text, self._term(piece))

    def _chain(self, parts: list[Piece]) -> Expr:
        """A run of classes with a wide one in it is one lexeme, together with the loop that it leads into."""
        lowered: list[Expr] = []
        start = 0
        while start < len(parts):
            stop = start
            is_wide = False
            while stop < min(len(parts), start + _MAX_RUN) and _is_flat(parts[stop]) and not parts[stop].is_literal:
                is_wide = is_wide or parts[stop].is_wide
                stop += 1
            if is_wide and stop < len(parts) and _is_plain_loop(parts[stop]):
                stop += 1
            if is_wide and stop > start + 1:
                lowered.append(self._folded(pieces.in_order(parts[start:stop])))
                start = stop
            else:
                lowered.append(self.expr(parts[start]))
                start += 1
        return chain(lowered)

    def _options(self, piece: Options) -> Expr:
        if _is_flat(piece) and not piece.is_literal:
            return self._folded(piece)
        words = [part.text.encode() for part in piece.parts if isinstance(part, Word)]
        if len(words) <= _MAX_LOOSE_WORDS:
            return either([self.expr(part) for part in piece.parts])
        others = [self.expr(part) for part in piece.parts if not isinstance(part, Word)]
        self.arena.meter.spend(len(words))
        return either([literal_set(self.arena, words), *others])

    def _times(self, piece: Times) -> Expr:
        body = piece.body
        if piece.most == 1:
            return either([self.expr(body), EMPTY])
        is_small = (body.is_wide or body.size <= _MAX_NARROW_SIZE) and (_is_flat(piece) or _is_plain_loop(piece))
        if is_small or (isinstance(body, Atom) and _is_flat(body)):
            return self._folded(piece)
        if isinstance(body, Options) and piece.most == UNBOUNDED and piece.least <= 1:
            folded: list[Piece] = []
            others: list[Piece] = []
            size = 1
            for part in body.parts:  # the class, if there is one, comes first
                fits = _is_flat(part) and size + part.size <= _MAX_FOLDED_SIZE
                size += part.size if fits else 0
                (folded if fits else others).append(part)
            flat = pieces.any_of(self._terms, folded)
            if others and (flat.is_wide or (folded and self._term(flat).shortest <= 1)):
                return self._interleaved(flat, others, piece.least)
        if _is_flat(body) and body.is_wide and not body.nullable:
            counted = counted_text(self.arena, self._term(body), piece.least, piece.most)
            return loop(self._folded(body), piece.least, piece.most) if counted is None else counted
        return loop(self.nonempty(body), piece.least, piece.most)

    def _interleaved(self, flat: Piece, others: list[Piece], least: int) -> Expr:
        """`(c | x)*` as `c* (x c*)*`, so that a run of `c` is one lexeme and not one for each character."""
        run = self._folded(pieces.times(flat, 0, UNBOUNDED))
        round = sequence(self.nonempty(pieces.any_of(self._terms, others)), run)
        first = run if least == 0 else either([self._folded(pieces.times(flat, 1, UNBOUNDED)), round])
        return sequence(first, loop(round, 0, UNBOUNDED))


def _is_flat(piece: Piece) -> bool:
    """Small, regular, and without a loop over a wide class."""
    return piece.is_regular and not piece.has_wide_loop and piece.size <= _MAX_FOLDED_SIZE


def _is_plain_loop(piece: Piece) -> bool:
    return isinstance(piece, Times) and piece.most == UNBOUNDED and piece.least <= 2 and _is_flat(piece.body)


class Corners:
    """The left-corner transform of rules that can call one another before they read anything.

    A text of such a rule begins with the `seed` of some rule of the cycle: one of its options that begins outside
    the cycle. That grows, by the rest of an option that begins with it, into another rule, and so on to the goal.
    """

    def __init__(self, lowering: Lowering, cycle: list[Production]) -> None:
        self.seeds: dict[Production, Expr] = {}
        self.growths: dict[Production, list[tuple[Expr, Production]]] = {rule: [] for rule in cycle}
        self._growing: dict[tuple[int, int], Expr] = {}
        for rule in cycle:
            starts: Starts = {}
            lowering.add_starts(rule.body, EMPTY, cycle, starts)
            for first, rests in starts.items():
                if first is None:
                    self.seeds[rule] = either(rests)
                else:
                    self.growths[first].append((either(rests), rule))

    def whole(self, goal: Production) -> Expr:
        """The texts of `goal` that are not empty."""
        return either([sequence(seed, self.growing(rule, goal)) for rule, seed in self.seeds.items()])

    def growing(self, reached: Production, goal: Production) -> Expr:
        found = self._growing.get((reached.index, goal.index))
        if found is None:
            found = self._growing[reached.index, goal.index] = _Growing(self, reached, goal)
        return found


class _Growing(Rule):
    """What can follow a text of `reached` to make one of `goal`."""

    def __init__(self, corners: Corners, reached: Production, goal: Production) -> None:
        super().__init__(_TOP_RANK)
        self.corners = corners
        self.reached = reached
        self.goal = goal

    def build(self) -> Expr:
        corners = self.corners
        ways = [sequence(rest, corners.growing(rule, self.goal)) for rest, rule in corners.growths[self.reached]]
        return either([*ways, EMPTY if self.reached is self.goal else NEVER])


class _Called(Rule):
    def __init__(self, lowering: Lowering, production: Production, is_nonempty: bool) -> None:
        super().__init__(production.rank)
        self.lowering = lowering
        self.production = production
        self.is_nonempty = is_nonempty

    def build(self) -> Expr:
        return self.lowering.build_rule(self.production, self.is_nonempty)


class _Deferred(Lazy):
    def __init__(self, lowering: Lowering, piece: Piece, is_nonempty: bool) -> None:
        super().__init__()
        self.lowering = lowering
        self.piece = piece
        self.is_nonempty = is_nonempty

    def build(self) -> Expr:
        return self.lowering.build_nonempty(self.piece) if self.is_nonempty else self.lowering.build(self.piece)
