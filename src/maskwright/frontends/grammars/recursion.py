"""Recursion at the edge of a rule is repetition: by Arden's rule, `a ::= p a | r` is `p* r`."""

from typing import Final

from maskwright.automata.term import UNBOUNDED
from maskwright.automata.terms import Terms
from maskwright.frontends.grammars.graphs import components, is_cycle
from maskwright.frontends.grammars.pieces import (
    BLANK,
    NOTHING,
    Call,
    Chain,
    Options,
    Piece,
    Production,
    Times,
    any_of,
    in_order,
    times,
)

_MAX_RULES_TO_SOLVE: Final = 5  # the solution can grow fourfold with each
_MAX_SIZE_TO_SOLVE: Final = 100


def fold_cycle(terms: Terms, cycle: list[Production]) -> None:
    """Rewrites rules that call each other, so that as little recursion as is cheaply possible remains."""
    first = _Edge(terms, False)
    last = _Edge(terms, True)
    if len(cycle) <= _MAX_RULES_TO_SOLVE and sum([rule.body.size for rule in cycle]) <= _MAX_SIZE_TO_SOLVE:
        for edge in (first, last):
            if all(edge.is_linear(rule.body, cycle) for rule in cycle):
                edge.solve(cycle)
    for rule in cycle:
        rule.body = first.repeated(*first.split(rule.body, rule))
        rounds, rest = last.split(rule.body, rule)
        # A call in last place takes no stack, so a loop pays only where it can become a lexeme.
        if any(option.is_regular for option in (rounds.parts if isinstance(rounds, Options) else [rounds])):
            rule.body = last.repeated(rounds, rest)


class _Edge:
    """The first place of a rule, or the last."""

    def __init__(self, terms: Terms, is_last: bool) -> None:
        self._terms = terms
        self._is_last = is_last

    def is_linear(self, piece: Piece, cycle: list[Production]) -> bool:
        """Whether all its calls stand at this edge and go to `cycle`."""
        if isinstance(piece, Call):
            return piece.production in cycle
        if isinstance(piece, Options):
            return all(self.is_linear(part, cycle) for part in piece.parts)
        if isinstance(piece, Chain):
            outer, others = self._outer_and_others(piece)
            return not any(part.has_calls for part in others) and self.is_linear(outer, cycle)
        return not piece.has_calls or (
            isinstance(piece, Times) and piece.most == 1 and self.is_linear(piece.body, cycle)
        )

    def solve(self, cycle: list[Production]) -> None:
        """Gauss-Jordan elimination, after which no call is left."""
        for rule in cycle:
            rule.body = self.repeated(*self.split(rule.body, rule))
            for other in cycle:
                beside, rest = self.split(other.body, rule)
                if beside is not NOTHING:
                    other.body = any_of(self._terms, [self._joined(beside, rule.body), rest])

    def repeated(self, rounds: Piece, rest: Piece) -> Piece:
        return rest if rounds is NOTHING else self._joined(times(rounds, 0, UNBOUNDED), rest)

    def split(self, piece: Piece, rule: Production) -> tuple[Piece, Piece]:
        """What stands beside a call of `rule` at this edge, and the options without such a call."""
        if not piece.has_calls:
            return NOTHING, piece
        self._terms.meter.spend(1)
        if isinstance(piece, Call) and piece.production is rule:
            return BLANK, NOTHING
        if isinstance(piece, Chain):
            outer, others = self._outer_and_others(piece)
            beside, rest = self.split(outer, rule)
            if beside is not NOTHING:
                inner = in_order(others)
                return self._joined(inner, beside), self._joined(inner, rest)
        elif isinstance(piece, Times) and piece.most == 1:
            beside, rest = self.split(piece.body, rule)
            if beside is not NOTHING:
                return beside, times(rest, 0, 1)
        elif isinstance(piece, Options):
            besides: list[Piece] = []
            rests: list[Piece] = []
            for part in piece.parts:
                beside, rest = self.split(part, rule)
                rests.append(rest)
                if beside is not NOTHING:
                    besides.append(beside)
            if besides:
                return any_of(self._terms, besides), any_of(self._terms, rests)
        return NOTHING, piece

    def _outer_and_others(self, chain: Chain) -> tuple[Piece, list[Piece]]:
        return (chain.parts[-1], chain.parts[:-1]) if self._is_last else (chain.parts[0], chain.parts[1:])

    def _joined(self, inner: Piece, outer: Piece) -> Piece:
        return in_order([inner, outer] if self._is_last else [outer, inner])


def rank_rules(rules: list[Production]) -> None:
    """Orders `rules`, each at its own index, by what they can call first, and finds the left recursion."""
    edges: list[list[int]] = []
    for rule in rules:
        edges.append([])
        _add_first_calls(rule.body, edges[-1])
    for rank, component in enumerate(components(edges, list(range(len(rules))))):
        cycle = [rules[index] for index in component] if is_cycle(edges, component) else None
        for index in component:
            rules[index].rank = rank
            rules[index].left_cycle = cycle


def _add_first_calls(piece: Piece, found: list[int]) -> None:
    if not piece.has_calls:
        return
    if isinstance(piece, Call):
        found.append(piece.production.index)
    elif isinstance(piece, Times):
        _add_first_calls(piece.body, found)
    elif isinstance(piece, (Chain, Options)):
        for part in piece.parts:
            _add_first_calls(part, found)
            if isinstance(piece, Chain) and not part.nullable:
                break
