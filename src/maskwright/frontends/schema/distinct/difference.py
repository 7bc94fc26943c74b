"""A language less some texts, taken away one by one. Each costs time in its own length, however many came before."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING, Final

from librt.vecs import extend, vec
from mypy_extensions import i32, i64, mypyc_attr

from maskwright.automata.automaton import DEAD, FINAL, Script
from maskwright.automata.charset import CharSet
from maskwright.automata.term import UNBOUNDED, Move, Term
from maskwright.automata.terms import Terms
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import EMPTY, NEVER, Expr, Lexeme
from maskwright.engine.lexemes import only_byte_by_trial

if TYPE_CHECKING:
    from maskwright.engine.arena import Arena

_REMOVED_PER_TERM: Final = 64  # a term for each would make chains too long to free on the C stack
_LEXEME_BYTES: Final = 500


@mypyc_attr(acyclic=True)
class _Difference(Term):
    """Where no removed text leads, a move's target is that of `body`: so a difference shares nearly all its states."""

    def __init__(self, body: Term, removed: tuple[Term, ...], before: Term) -> None:
        """`before` is the same without the last removed term."""
        super().__init__(before.nullable and not removed[-1].nullable)
        self.body = body
        self.removed = removed
        self.shortest = max(self.shortest, before.shortest)
        self.longest = before.longest
        self.exact = self.nullable or (before.exact and removed[-1].shortest > before.shortest)

    def derive(self, terms: Terms) -> list[Move]:
        body: Term = self
        removed: list[Term] = []
        while isinstance(body, _Difference) and body.moves is None:
            removed.extend(body.removed)
            body = body.body
        moves = list(terms.moves(body))
        for term in removed:
            terms.meter.spend(1 + (len(moves) >> 3))
            for move in terms.moves(term):
                _subtract(terms, moves, move.chars, move.target)
        return moves


def _subtract(terms: Terms, moves: list[Move], chars: CharSet, removed: Term) -> None:
    for index in range(len(moves)):
        move = moves[index]
        common = terms.sets.intersection(move.chars, chars)
        if common is not terms.sets.empty:
            moves[index] = Move(common, difference(terms, move.target, removed))
            if common is not move.chars:
                moves.append(Move(terms.sets.difference(move.chars, chars), move.target))


def difference(terms: Terms, body: Term, removed: Term) -> Term:
    """`removed` should have few texts. May match nothing without being `nothing`."""
    if removed is terms.nothing or removed.longest < body.shortest or body.longest < removed.shortest:
        return body
    if body.shortest == UNBOUNDED or body.longest == 0:
        return terms.nothing if removed.nullable else body
    if isinstance(body, _Difference) and body.moves is None and len(body.removed) < _REMOVED_PER_TERM:
        return terms.register(_Difference(body.body, (*body.removed, removed), body))
    return terms.register(_Difference(body, (removed,), body))


def narrowed(arena: Arena, script: Script, term: Term, plain: Term) -> Expr:
    """A lexeme for `term`, a difference of `plain`, whose texts all end with their only closing quote."""
    state = arena.automaton.state_of(script, term)
    return NEVER if state == DEAD else _lexeme(arena, state, arena.automaton.state_of(script, plain))


def _lexeme(arena: Arena, state: i64, plain: i64) -> Expr:
    return arena.lexeme_at(state) if state == plain else _narrowed(arena, state, plain)


def _narrowed(arena: Arena, state: i64, plain: i64) -> _Narrowed:
    key = ("narrowed", int(state), int(plain))
    found = arena.shared.get(key)
    if not isinstance(found, _Narrowed):
        found = arena.shared[key] = _Narrowed(state, plain)
        arena.meter.nbytes += _LEXEME_BYTES
    return found


@mypyc_attr(acyclic=True)
class _Narrowed(Lexeme):
    """Each value would bring new states, and each of those a walk of the whole trie. So this takes the split of the
    plain state, and walks only where the two differ.
    """

    def __init__(self, state: i64, plain: i64) -> None:
        super().__init__(False)
        self.state = state
        self.plain = plain
        self._barred: dict[int, list[int]] = {}  # by trie node, for the tokens that go on below it
        self._costs: dict[int, int] = {}
        self._splits: dict[Frontier, Split] = {}

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        automaton = arena.automaton
        state = self.state
        plain = self.plain
        for position in range(start, len(data)):
            state = automaton.step(state, data[position])
            if state == DEAD:
                return None, 0
            if automaton.flags[state] & FINAL != 0:
                return (EMPTY, 0) if position + 1 == len(data) else (None, 1 << int(position + 1))
            plain = automaton.step(plain, data[position])
        return _lexeme(arena, state, plain), 0

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        found = self._splits.get(frontier)
        if found is None:
            plain = self._plain(arena).split(arena, frontier)
            barred = self._barred_among(arena, frontier.all_entries())
            key = ("narrowed split", plain, tuple(barred))
            known = arena.shared.get(key)
            found = known if isinstance(known, Split) else _without(arena, plain, barred)
            self._splits[frontier] = arena.shared[key] = found
        return found

    def _plain(self, arena: Arena) -> Lexeme:
        plain = arena.lexeme_at(self.plain)
        assert isinstance(plain, Lexeme)
        return plain

    def _after(self, arena: Arena, node: i64) -> _Narrowed | None:
        """After the byte of `node`, if the two states still differ."""
        byte = i64(arena.trie.labels[node])
        state = arena.automaton.step(self.state, byte)
        plain = arena.automaton.step(self.plain, byte)
        return None if state == plain else _narrowed(arena, state, plain)

    def _barred_among(self, arena: Arena, nodes: vec[i32]) -> list[int]:
        """The nodes, these or below them, at which only the plain state lives on."""
        barred: list[int] = []
        for node in nodes:
            following = self._after(arena, i64(node))
            if following is not None and following.state == DEAD:
                barred.append(node)
            elif following is not None:
                below = following._barred.get(node)
                if below is None:
                    below = following._barred[node] = following._barred_among(arena, _children(arena, i64(node)))
                barred.extend(below)
        arena.meter.spend(len(nodes) + len(barred) >> 4)
        return barred

    def _cost_among(self, arena: Arena, nodes: vec[i32]) -> int:
        """The most tokens that it takes to end, from a state that differs, at these nodes or below them."""
        cost = 0
        for node in nodes:
            following = self._after(arena, i64(node))
            if following is not None and following.state != DEAD:
                below = following._costs.get(node)
                if below is None:
                    deeper = following._cost_among(arena, _children(arena, i64(node)))
                    below = following._costs[node] = max(arena.completion_cost(following.state, 0), deeper)
                cost = max(cost, below)
        return cost

    def only_byte(self, arena: Arena) -> int:
        return only_byte_by_trial(arena, self, self.state)

    def completion(self, arena: Arena) -> bytes | int:
        return arena.automaton.completion(self.state, 0)

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        plain, needed = self._plain(arena).split_within(arena, frontier, allowance)
        cost = self._cost_among(arena, frontier.all_entries())
        whole = self.split(arena, frontier)
        if allowance >= max(needed, cost):
            return whole, max(needed, cost)
        if allowance < cost:
            return Split(None, vec[i32](), whole.exits), max(needed, cost)
        return _without(arena, plain, self._barred_among(arena, frontier.all_entries())), needed


def _children(arena: Arena, node: i64) -> vec[i32]:
    trie = arena.trie
    return trie.children[i64(trie.child_starts[node]) : i64(trie.child_starts[node + 1])]


def _without(arena: Arena, split: Split, barred: list[int]) -> Split:
    """Less the tokens and exits at or below some trie nodes."""
    if not barred:
        return split
    trie = arena.trie
    removed = vec[i32]()
    for node in barred:
        removed = extend(removed, trie.tokens_under(node))
    gone = {int(id) for id in removed}
    exits = split.exits
    if exits is not None:
        ordered = sorted(barred)
        entries = exits.all_entries()
        kept = [entry for entry in entries if not _is_below(arena, entry, ordered)]
        exits = exits if len(kept) == len(entries) else arena.frontiers.of(vec[i32](kept))
    bits = None if split.bits is None else arena.sets.changed(split.bits, removed, vec[i32]())
    arena.meter.nbytes += 8 * len(barred)
    return Split(bits, vec[i32]([id for id in split.ids if id not in gone]), exits)


def _is_below(arena: Arena, node: int, ordered: list[int]) -> bool:
    index = bisect_right(ordered, node)
    return index > 0 and node < arena.trie.ends[ordered[index - 1]]
