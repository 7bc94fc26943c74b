"""Questions about a term that need a search of its automaton: lengths, examples and dead ends."""

from __future__ import annotations

from heapq import heappop, heappush
from typing import TYPE_CHECKING, Final

from maskwright.automata import ranges
from maskwright.automata.charset import CharSet
from maskwright.automata.term import UNBOUNDED, Chars, Concat, Intersection, Repeat, Sized, Term, Union, minus, plus

if TYPE_CHECKING:
    from maskwright.automata.terms import Terms

_MAX_STATES_TO_PROVE_ENDLESS: Final = 100
# Characters for examples, cheapest to write first.
_PREFERRED: Final = ((0x61, 0x7B), (0x30, 0x3A), (0x41, 0x5B), (0x23, 0x5C), (0x5D, 0x7F), (0x20, 0x23), (0x80, 0x800))


def shortest_length(terms: Terms, term: Term) -> int:
    """The length of the shortest match, or UNBOUNDED if there is none."""
    if term.exact:
        return term.shortest
    if isinstance(term, Concat):
        length = 0
        rest: Term = term
        while isinstance(rest, Concat) and not rest.exact:
            length = plus(length, shortest_length(terms, rest.head))
            rest = rest.tail
        _settle(term, plus(length, shortest_length(terms, rest)))
    elif isinstance(term, Repeat):
        _settle(term, min(term.least * shortest_length(terms, term.body), UNBOUNDED))
    else:
        _search_shortest(terms, term)
    return term.shortest


def _settle(term: Term, length: int) -> None:
    term.shortest = length
    term.exact = True


def _search_shortest(terms: Terms, start: Term) -> None:
    """A* with the terms' own lower bounds, deepest first among equals."""
    reached: dict[int, tuple[Term, int, int]] = {start.id: (start, 0, -1)}  # term, distance, id of the one before
    queue = [(start.shortest, 0, start.id)]
    while queue:
        estimate, negated_distance, id = heappop(queue)
        term, distance, _ = reached[id]
        if distance != -negated_distance or term.shortest == UNBOUNDED:
            continue
        if term.exact and distance + term.shortest > estimate:  # settled since it was queued
            heappush(queue, (distance + term.shortest, negated_distance, id))
        elif term.exact:
            total = distance + term.shortest
            while id >= 0:
                term, distance, id = reached[id]
                _settle(term, total - distance)
            return
        else:
            moves = terms.moves(term)
            terms.meter.spend(1 + len(moves))
            for move in moves:
                target = move.target
                known = reached.get(target.id)
                if known is None or known[1] > distance + 1:
                    reached[target.id] = (target, distance + 1, id)
                    heappush(queue, (distance + 1 + target.shortest, -distance - 1, target.id))
    for term, _, _ in reached.values():
        _settle(term, UNBOUNDED)


def first_length(terms: Terms, term: Term, least: int) -> int:
    """The length of the shortest match with at least `least` characters, or UNBOUNDED."""
    shortest = shortest_length(terms, term)
    if least <= shortest:
        return shortest
    if least > term.longest:
        return UNBOUNDED
    if term.dense:
        return least
    key = term.id << 41 | least
    found = terms.first_lengths.get(key)
    if found is None:
        found = terms.first_lengths[key] = _search_layers(terms, term, least)
    return found


def _search_layers(terms: Terms, start: Term, least: int) -> int:
    """Follow the set of states reached after each number of characters; the sets repeat in the end."""
    best = UNBOUNDED
    layer = {start.id: start}
    seen: dict[frozenset[int], int] = {}
    depth = 0
    while layer and best > least:
        earlier = seen.setdefault(frozenset(layer), depth)
        period = depth - earlier
        if period and least - depth > 2 * period:
            # Keep one whole period: its dense states answer for the skipped ones.
            depth += ((least - depth) // period - 1) * period
            seen.clear()
        terms.meter.spend(1 + len(layer))
        following: dict[int, Term] = {}
        for term in layer.values():
            missing = least - depth
            if term.dense or missing > term.longest or missing <= shortest_length(terms, term):
                best = min(best, plus(depth, first_length(terms, term, missing)))
            else:
                moves = terms.moves(term)
                terms.meter.spend(len(moves) >> 3)
                for move in moves:
                    following[move.target.id] = move.target
        layer = following
        depth += 1
    return best


def example(terms: Terms, term: Term, least: int = 0) -> str:
    """A shortest match of at least `least` characters, which must exist."""
    return "".join([chr(code) for code in example_codes(terms, term, least)])


def example_codes(terms: Terms, term: Term, least: int) -> list[int]:
    codes: list[int] = []
    for left in range(first_length(terms, term, least) - 1, -1, -1):
        terms.meter.spend(1)
        best = (UNBOUNDED, 0)
        following = term
        moves = terms.moves(term)
        terms.meter.spend(len(moves))
        for move in moves:
            choice = _cheapest(move.chars)
            if choice < best and first_length(terms, move.target, minus(least, len(codes) + 1)) == left:
                best = choice
                following = move.target
        codes.append(best[1])
        term = following
    return codes


def _cheapest(chars: CharSet) -> tuple[int, int]:
    """The rank and code of the member that is cheapest to write."""
    for rank, (start, stop) in enumerate(_PREFERRED):
        members = ranges.window(chars.bounds, start, stop, 0)
        if members:
            return rank, members[0]
    return len(_PREFERRED), chars.low


def characters_of(terms: Terms, term: Term) -> Term:
    """One character out of a set that holds all those of `term`."""
    found: list[Term] = []
    seen = {term.id, terms.empty.id}
    pending = [term]
    while pending:
        part = pending.pop()
        inner: tuple[Term, ...] = ()
        if isinstance(part, Concat):
            inner = (part.head, part.tail)
        elif isinstance(part, Union):
            inner = part.options
        elif isinstance(part, Intersection):
            inner = part.parts
        elif isinstance(part, (Repeat, Sized)):
            inner = (part.body,)
        elif isinstance(part, Chars):
            found.append(part)
        elif part is not terms.empty:
            return terms.any_char
        terms.meter.spend(1 + (len(inner) >> 2))
        pending.extend([each for each in inner if each.id not in seen])
        seen.update([each.id for each in inner])
    return terms.union(found)


def is_endless(terms: Terms, start: Term) -> bool:
    """True only if every live prefix has infinitely many completions, so that none can be used up."""
    found = terms.endless.get(start.id)
    if found is None:
        found = terms.endless[start.id] = start.longest == UNBOUNDED and _always_goes_on(terms, start)
    return found


def _always_goes_on(terms: Terms, start: Term) -> bool:
    seen = {start.id}
    pending = [start]
    while pending:
        moves = terms.live_moves(pending.pop())
        if not moves or len(seen) > _MAX_STATES_TO_PROVE_ENDLESS:
            return False
        for move in moves:
            if move.target.id not in seen:
                seen.add(move.target.id)
                pending.append(move.target)
    return True
