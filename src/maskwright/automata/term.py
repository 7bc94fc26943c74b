"""Regular terms. A term is its own automaton state: its moves are its Brzozowski derivatives.

Build terms only through `Terms`, which keeps equal terms one object. They are many and live long, so the cyclic
collector does not see them: `Terms.release` cuts their links.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from mypy_extensions import mypyc_attr

from maskwright.automata.charset import CharSet

if TYPE_CHECKING:
    from maskwright.automata.terms import Terms

UNBOUNDED: Final = 1 << 40  # stands for "no upper bound" and for "no such length"


def plus(left: int, right: int) -> int:
    return min(left + right, UNBOUNDED)


def minus(bound: int, amount: int) -> int:
    """What is left of a bound, which stays unbounded if it was."""
    return bound if bound >= UNBOUNDED else max(bound - amount, 0)


@mypyc_attr(acyclic=True)
class Move:
    def __init__(self, chars: CharSet, target: Term) -> None:
        self.chars = chars
        self.target = target


@mypyc_attr(acyclic=True)
class Term:
    """Subclasses set the facts below in `__init__` and implement `derive`. Lengths count characters."""

    def __init__(self, nullable: bool) -> None:
        self.id = -1
        self.nullable = nullable
        self.shortest = 0 if nullable else 1  # a lower bound, unless `exact`
        self.exact = nullable  # a text of length `shortest` matches; or none does, and it is UNBOUNDED
        self.longest = UNBOUNDED  # an upper bound
        self.dense = False  # every length from `shortest` to `longest` occurs
        self.depth = 0
        self.has_wide_counter = False  # holds a long repeat of a large class, best kept outside the automaton
        self.moves: tuple[Move, ...] | None = None

    def derive(self, terms: Terms) -> list[Move]:
        """Moves on disjoint sets within the alphabet. A target may match nothing."""
        return []

    def set_lengths(self, shortest: int, longest: int) -> None:
        self.shortest = shortest
        self.longest = longest
        self.exact = True
        self.dense = True


@mypyc_attr(acyclic=True)
class Chars(Term):
    def __init__(self, chars: CharSet, wide: bool) -> None:
        super().__init__(False)
        self.chars = chars
        self.wide = wide  # many tokens consist of these characters alone
        self.set_lengths(1, 1)

    def derive(self, terms: Terms) -> list[Move]:
        return [Move(self.chars, terms.empty)]


@mypyc_attr(acyclic=True)
class Concat(Term):
    """Nests to the right only: `head` is never a `Concat`."""

    __deletable__ = ("tail",)

    def __init__(self, head: Term, tail: Term) -> None:
        super().__init__(head.nullable and tail.nullable)
        self.head = head
        self.tail = tail
        self.shortest = plus(head.shortest, tail.shortest)
        self.longest = plus(head.longest, tail.longest)
        self.exact = head.exact and tail.exact
        self.dense = (head.dense and tail.dense) or (self.exact and (_is_open_ended(head) or _is_open_ended(tail)))
        self.depth = max(head.depth + 1, tail.depth)
        self.has_wide_counter = head.has_wide_counter or tail.has_wide_counter

    def cut(self) -> None:
        """A later use is an error, and not another language."""
        del self.tail

    def derive(self, terms: Terms) -> list[Move]:
        moves: list[Move] = []
        rest: Term = self
        while isinstance(rest, Concat):
            terms.meter.spend(1)
            moves.extend(terms.followed_by(rest.head, rest.tail))
            if not rest.head.nullable:
                return moves if rest is self else terms.merge(moves)
            rest = rest.tail
        return terms.merge([*moves, *terms.moves(rest)])


@mypyc_attr(acyclic=True)
class Union(Term):
    def __init__(self, options: list[Term]) -> None:
        super().__init__(any(option.nullable for option in options))
        self.options = tuple(options)
        self.shortest = min([option.shortest for option in options])
        self.longest = max([option.longest for option in options])
        self.exact = any(option.exact and option.shortest == self.shortest for option in options)
        self.depth = 1 + max([option.depth for option in options])
        self.has_wide_counter = any(option.has_wide_counter for option in options)
        covered = self.shortest - 1
        for shortest, longest in sorted([(option.shortest, option.longest) for option in options if option.dense]):
            if shortest <= covered + 1:
                covered = max(covered, longest)
        self.dense = covered == self.longest

    def derive(self, terms: Terms) -> list[Move]:
        moves: list[Move] = []
        for option in self.options:
            own = terms.moves(option)
            terms.meter.spend(len(own) >> 4)
            moves.extend(own)
        return terms.merge(moves)


@mypyc_attr(acyclic=True)
class Repeat(Term):
    """The count is a number in the term, never unrolled. A nullable body has `least` 0."""

    def __init__(self, body: Term, least: int, most: int) -> None:
        super().__init__(least == 0)
        self.body = body
        self.least = least
        self.most = most
        self.shortest = min(least * body.shortest, UNBOUNDED)
        self.longest = min(most * body.longest, UNBOUNDED)
        self.exact = least == 0 or body.exact
        self.dense = body.dense and (least == most or (least + 1) * body.shortest <= least * body.longest + 1)
        if most == UNBOUNDED and body.exact and body.shortest == 1:
            self.dense = True
        self.depth = body.depth + 1
        counts_far = (least if most == UNBOUNDED else most) > 4
        self.has_wide_counter = body.has_wide_counter or (isinstance(body, Chars) and body.wide and counts_far)

    def derive(self, terms: Terms) -> list[Move]:
        return terms.followed_by(self.body, terms.repeat(self.body, minus(self.least, 1), minus(self.most, 1)))


@mypyc_attr(acyclic=True)
class Intersection(Term):
    def __init__(self, parts: list[Term]) -> None:
        super().__init__(all(part.nullable for part in parts))
        self.parts = tuple(parts)
        self.shortest = max([part.shortest for part in parts])
        self.longest = min([part.longest for part in parts])
        self.depth = 1 + max([part.depth for part in parts])

    def derive(self, terms: Terms) -> list[Move]:
        joint = [(move.chars, [move.target]) for move in terms.moves(self.parts[0])]
        for part in self.parts[1:]:
            narrowed: list[tuple[CharSet, list[Term]]] = []
            for move in terms.moves(part):
                terms.meter.spend(len(joint) * (16 + len(self.parts)) >> 6)
                for chars, targets in joint:
                    common = terms.sets.intersection(chars, move.chars)
                    if common is not terms.sets.empty:
                        narrowed.append((common, [*targets, move.target]))
            joint = narrowed
        return [Move(chars, terms.intersection(targets)) for chars, targets in joint]


@mypyc_attr(acyclic=True)
class Complement(Term):
    def __init__(self, body: Term) -> None:
        super().__init__(not body.nullable)
        self.body = body
        self.depth = body.depth + 1

    def derive(self, terms: Terms) -> list[Move]:
        moves = [Move(move.chars, terms.complement(move.target)) for move in terms.moves(self.body)]
        others = terms.sets.difference(terms.alphabet, terms.sets.union_of([move.chars for move in moves]))
        moves.append(Move(others, terms.anything))
        return moves


@mypyc_attr(acyclic=True)
class Sized(Term):
    """The texts of `body` whose length lies in a range. There is one of length `least`."""

    def __init__(self, body: Term, least: int, most: int) -> None:
        super().__init__(least == 0)
        self.body = body
        self.least = least
        self.most = most
        self.set_lengths(least, min(most, body.longest))
        self.dense = body.dense
        self.depth = body.depth + 1
        self.has_wide_counter = True

    def derive(self, terms: Terms) -> list[Move]:
        if self.most == 0:
            return []
        least = minus(self.least, 1)
        most = minus(self.most, 1)
        return [Move(move.chars, terms.sized(move.target, least, most)) for move in terms.moves(self.body)]


@mypyc_attr(acyclic=True)
class Words(Term):
    """What follows the first `offset` characters, which they share, in `words[start:stop]` (sorted)."""

    def __init__(self, words: list[str], start: int, stop: int, offset: int) -> None:
        super().__init__(len(words[start]) == offset)
        self.words = words
        self.start = start
        self.stop = stop
        self.offset = offset
        lengths = [len(words[index]) - offset for index in range(start, stop)]
        self.set_lengths(min(lengths), max(lengths))
        self.dense = self.shortest == self.longest

    def derive(self, terms: Terms) -> list[Move]:
        terms.meter.spend(self.stop - self.start >> 3)
        moves: list[Move] = []
        start = self.start + 1 if self.nullable else self.start
        while start < self.stop:
            code = ord(self.words[start][self.offset])
            stop = start + 1
            while stop < self.stop and ord(self.words[stop][self.offset]) == code:
                stop += 1
            rest: Term = terms.empty
            if stop > start + 1 or len(self.words[start]) > self.offset + 1:
                rest = terms.register(Words(self.words, start, stop, self.offset + 1))
            moves.append(Move(terms.sets.of((code, code + 1)), rest))
            start = stop
        return moves


def _is_open_ended(term: Term) -> bool:
    return term.dense and term.longest == UNBOUNDED
