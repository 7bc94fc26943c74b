"""The one place where terms are made: simplified, hash-consed, and limited to an alphabet."""

from collections.abc import Hashable
from typing import Any, Final

from maskwright.automata import ranges, search
from maskwright.automata.charset import CharSet, CharSets
from maskwright.automata.ranges import Ranges
from maskwright.automata.term import (
    UNBOUNDED,
    Chars,
    Complement,
    Concat,
    Intersection,
    Move,
    Repeat,
    Sized,
    Term,
    Union,
    Words,
)
from maskwright.errors import ConstraintError
from maskwright.limits import MAX_NESTING, Meter

_TERM_BYTES: Final = 400
_MOVE_BYTES: Final = 80
_LOWER_CASE: Final[Ranges] = (ord("a"), ord("z") + 1)


class Terms:
    """Terms over the characters that a vocabulary can spell. Hold the meter's lock while you use it."""

    def __init__(self, alphabet: Ranges, meter: Meter) -> None:
        self.meter = meter
        self.sets = CharSets()
        self.alphabet = self.sets.of(alphabet)
        # For callers: terms by any key that starts with the caller's own tag, such as a pattern's text.
        self.named: dict[Hashable, Term] = {}
        # What a term needs that leads back here. A reference from the term would keep these terms alive for ever.
        self.helpers: list[object] = []
        self.first_lengths: dict[int, int] = {}
        self.endless: dict[int, bool] = {}
        self._all: list[Term] = []
        self._chars: dict[int, Term] = {}
        self._concats: dict[int, Term] = {}
        self._complements: dict[int, Term] = {}
        self._unions: dict[tuple[int, ...], Term] = {}
        self._intersections: dict[tuple[int, ...], Term] = {}
        self._repeats: dict[tuple[int, int, int], Term] = {}
        self._sized: dict[tuple[int, int, int], Term] = {}
        self.nothing = Term(False)  # matches no text
        self.nothing.id = 0
        self.nothing.shortest = UNBOUNDED
        self.nothing.exact = True
        self.empty = Term(True)  # matches the empty text
        self.empty.id = 1
        self.empty.set_lengths(0, 0)
        self.any_char = self.one_of(self.alphabet)
        self.anything = self.repeat(self.any_char, 0, UNBOUNDED)

    def __del__(self) -> None:
        self.release()

    def release(self) -> None:
        """Free the terms, of which none may be used again. Uncut, they would leak, or be freed by deep recursion."""
        for term in self._all:
            term.moves = None
            if isinstance(term, Concat):
                term.tail = self.empty
        tables: list[dict[Any, Any]] = [self.named, self.first_lengths, self.endless, self._chars, self._concats]
        tables += [self._complements, self._unions, self._intersections, self._repeats, self._sized]
        for table in tables:
            table.clear()
        self.helpers.clear()
        self._all.clear()

    def register(self, term: Term) -> Term:
        """Give a new term its id. Other `Term` subclasses come through here, and are interned in `named`."""
        if term.depth > 2 * MAX_NESTING:
            raise ConstraintError(f"a pattern nests more than {MAX_NESTING} levels deep")
        term.id = len(self._all) + 2
        self._all.append(term)
        self.meter.nbytes += _TERM_BYTES
        return term

    def chars(self, members: Ranges) -> Term:
        return self.one_of(self.sets.intersection(self.sets.of(members), self.alphabet))

    def one_of(self, chars: CharSet) -> Term:
        if chars is self.sets.empty:
            return self.nothing
        found = self._chars.get(chars.id)
        if found is None:
            wide = ranges.count(ranges.intersection(chars.bounds, _LOWER_CASE)) > 12 or ranges.count(chars.bounds) > 60
            found = self._chars[chars.id] = self.register(Chars(chars, wide))
        return found

    def literal(self, text: str) -> Term:
        return self.sequence([self.chars((ord(character), ord(character) + 1)) for character in text])

    def words(self, words: list[str]) -> Term:
        """Any of many literals, expanded only along the paths taken."""
        spellable = sorted({word for word in words if self.can_spell(word)})
        return self.register(Words(spellable, 0, len(spellable), 0)) if spellable else self.nothing

    def can_spell(self, text: str) -> bool:
        return all(self.alphabet.contains(ord(character)) for character in text)

    def sequence(self, parts: list[Term]) -> Term:
        result = self.empty
        for part in reversed(parts):
            result = self.concat(part, result)
        return result

    def concat(self, head: Term, tail: Term) -> Term:
        if head is self.empty or tail is self.nothing:
            return tail
        if tail is self.empty or head is self.nothing:
            return head
        if head.nullable and tail.nullable and (head is self.anything or tail is self.anything):
            return self.anything
        key = head.id << 30 | tail.id
        found = self._concats.get(key)
        if found is None:
            found = self.sequence([*factors(head), tail]) if isinstance(head, Concat) else None
            if found is None:
                found = self.register(Concat(head, tail))
            self._concats[key] = found
        return found

    def union(self, options: list[Term]) -> Term:
        if len(options) == 1:
            return options[0]
        members: dict[int, Term] = {}
        chars = self.sets.empty
        for option in options:
            if option is self.anything:
                return option
            for member in option.options if isinstance(option, Union) else (option,):
                if isinstance(member, Chars):
                    chars = self.sets.union(chars, member.chars)
                elif member is not self.nothing:
                    members[member.id] = member
        self.meter.spend(len(members) >> 2)
        if chars is not self.sets.empty:
            merged = self.one_of(chars)
            members[merged.id] = merged
        if len(members) < 2:
            return members.popitem()[1] if members else self.nothing
        key = tuple(sorted(members))
        found = self._unions.get(key)
        if found is None:
            found = self._unions[key] = self.register(Union([members[id] for id in key]))
            self.meter.nbytes += 50 * len(key)
        return found

    def optional(self, body: Term) -> Term:
        return self.repeat(body, 0, 1)

    def repeat(self, body: Term, least: int, most: int) -> Term:
        """From `least` to `most` times; `most` may be UNBOUNDED."""
        most = min(most, UNBOUNDED)
        if body.nullable:
            least = 0
        if least > most or least >= UNBOUNDED or (body is self.nothing and least > 0):
            return self.nothing
        if most == 0 or body is self.empty or body is self.nothing:
            return self.empty
        if most == 1 and (least == 1 or body.nullable):
            return body
        if isinstance(body, Repeat) and body.least <= 1:
            return self.repeat(body.body, least * body.least, most * body.most)
        key = (body.id, least, most)
        found = self._repeats.get(key)
        if found is None:
            found = self._repeats[key] = self.register(Repeat(body, least, most))
        return found

    def intersection(self, parts: list[Term]) -> Term:
        """May match nothing without being `nothing`: ask `is_empty`."""
        members: dict[int, Term] = {}
        least = 0
        most = UNBOUNDED
        pending = list(parts)
        while pending:
            part = pending.pop()
            if part is self.nothing:
                return part
            if isinstance(part, Intersection):
                pending.extend(part.parts)
            elif isinstance(part, Sized):  # length bounds move outwards, where the engine counts them
                least = max(least, part.least)
                most = min(most, part.most)
                pending.append(part.body)
            elif isinstance(part, Union) and any(isinstance(option, Sized) for option in part.options):
                others = [self.sized(self.anything, least, most), *members.values(), *pending]
                return self.union([self.intersection([option, *others]) for option in part.options])
            elif part is not self.anything:
                members[part.id] = part
        return self.sized(self._intersect(members), least, most)

    def _intersect(self, members: dict[int, Term]) -> Term:
        if len(members) < 2:
            return members.popitem()[1] if members else self.anything
        if self.empty.id in members:
            return self.empty if all(member.nullable for member in members.values()) else self.nothing
        if any(isinstance(member, Complement) and member.body.id in members for member in members.values()):
            return self.nothing
        key = tuple(sorted(members))
        found = self._intersections.get(key)
        if found is None:
            found = self.register(Intersection([members[id] for id in key]))
            found = self._intersections[key] = self.nothing if found.shortest > found.longest else found
        return found

    def complement(self, body: Term) -> Term:
        if isinstance(body, Complement):
            return body.body
        if isinstance(body, Union) and any(isinstance(option, Sized) for option in body.options):
            return self.intersection([self.complement(option) for option in body.options])
        if body is self.nothing or body is self.anything:
            return self.anything if body is self.nothing else self.nothing
        if isinstance(body, Sized):  # as lengths again: counting inside a complement takes a state for each length
            options = [self.complement(body.body), self.sized(self.anything, body.most + 1, UNBOUNDED)]
            return self.union([*options, self.sized(self.anything, 0, body.least - 1)])
        found = self._complements.get(body.id)
        if found is None:
            found = self._complements[body.id] = self.register(Complement(body))
        return found

    def without(self, body: Term, excluded: Term) -> Term:
        return self.intersection([body, self.complement(excluded)])

    def containing(self, body: Term) -> Term:
        return self.sequence([self.anything, body, self.anything])

    def sized(self, body: Term, least: int, most: int) -> Term:
        """The texts of `body` with `least` to `most` characters."""
        most = min(most, UNBOUNDED)
        if isinstance(body, Sized):
            return self.sized(body.body, max(least, body.least), min(most, body.most))
        if least <= body.shortest and most >= body.longest:
            return body
        least = search.first_length(self, body, min(least, UNBOUNDED))
        if least > most or least == UNBOUNDED:
            return self.nothing
        if most == 0:
            return self.empty
        key = (body.id, least, most)
        found = self._sized.get(key)
        if found is None:
            found = self._sized[key] = self.register(Sized(body, least, most))
        return found

    def moves(self, term: Term) -> tuple[Move, ...]:
        """One move per target, on disjoint sets."""
        moves = term.moves
        if moves is None:
            by_target: dict[int, Move] = {}
            for move in term.derive(self):
                if move.target is not self.nothing and move.chars is not self.sets.empty:
                    twin = by_target.get(move.target.id)
                    joined = move if twin is None else Move(self.sets.union(twin.chars, move.chars), move.target)
                    by_target[move.target.id] = joined
            self.meter.spend(2 + len(by_target))
            self.meter.nbytes += _MOVE_BYTES * (2 + len(by_target))
            moves = term.moves = tuple(by_target.values())
        return moves

    def live_moves(self, term: Term) -> list[Move]:
        return [move for move in self.moves(term) if not self.is_empty(move.target)]

    def followed_by(self, head: Term, tail: Term) -> list[Move]:
        """The moves of `head`, with `tail` after each target."""
        return [Move(move.chars, self.concat(move.target, tail)) for move in self.moves(head)]

    def merge(self, moves: list[Move]) -> list[Move]:
        """Make overlapping moves disjoint; where they overlap, their targets unite."""
        by_chars: dict[int, tuple[CharSet, list[Term]]] = {}
        for move in moves:
            by_chars.setdefault(move.chars.id, (move.chars, []))[1].append(move.target)
        sets = self.sets
        covered = sets.empty
        cells: list[tuple[CharSet, list[Term]]] = []
        for chars, targets in by_chars.values():
            if sets.intersection(chars, covered) is not sets.empty:
                self.meter.spend(len(cells) >> 2)
                for index in range(len(cells)):
                    cell, cell_targets = cells[index]
                    common = sets.intersection(cell, chars)
                    if common is not sets.empty:
                        cells[index] = (common, cell_targets + targets)
                        if common is not cell:
                            cells.append((sets.difference(cell, chars), cell_targets))
            fresh = sets.difference(chars, covered)
            if fresh is not sets.empty:
                cells.append((fresh, targets))
                covered = sets.union(covered, fresh)
        return [Move(chars, self.union(targets)) for chars, targets in cells]

    def step(self, term: Term, code: int) -> Term:
        for move in self.moves(term):
            if move.chars.contains(code):
                return move.target
        return self.nothing

    def matches(self, term: Term, text: str) -> bool:
        if isinstance(term, Sized):
            return term.least <= len(text) <= term.most and self.matches(term.body, text)
        for character in text:
            if term is self.anything or term is self.nothing:
                break
            term = self.step(term, ord(character))
        return term.nullable

    def is_empty(self, term: Term) -> bool:
        return search.shortest_length(self, term) == UNBOUNDED


def factors(term: Term) -> list[Term]:
    """The parts of a concatenation, in order."""
    parts: list[Term] = []
    while isinstance(term, Concat):
        parts.append(term.head)
        term = term.tail
    parts.append(term)
    return parts
