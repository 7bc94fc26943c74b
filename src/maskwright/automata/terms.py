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
from maskwright.limits import MAX_TERM_DEPTH, Meter

_TERM_BYTES: Final = 400
_MOVE_BYTES: Final = 80
_LOWER_CASE: Final[Ranges] = (ord("a"), ord("z") + 1)
_FEW_SETS: Final = 32

_Cell = tuple[CharSet, list[Term]]  # characters, and all the terms that they lead to


class Terms:
    """Terms over the characters that a vocabulary can spell. Hold the meter's lock while you use it."""

    def __init__(self, alphabet: Ranges, meter: Meter) -> None:
        self.meter = meter
        self.sets = CharSets(meter)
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
                term.cut()
        tables: list[dict[Any, Any]] = [self.named, self.first_lengths, self.endless, self._chars, self._concats]
        tables += [self._complements, self._unions, self._intersections, self._repeats, self._sized]
        for table in tables:
            table.clear()
        self.helpers.clear()
        self._all.clear()

    def register(self, term: Term) -> Term:
        """Give a new term its id. Other `Term` subclasses come through here, and are interned in `named`."""
        if term.depth > MAX_TERM_DEPTH:
            raise too_many_levels()
        self.meter.charge(1)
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
        result = self.empty
        for index in range(len(text) - 1, -1, -1):
            self.meter.spend(1)
            code = ord(text[index])
            result = self.concat(self.chars((code, code + 1)), result)
        return result

    def words(self, words: list[str]) -> Term:
        """Any of many literals, expanded only along the paths taken."""
        self.meter.spend(len(words))
        spellable = sorted({word for word in words if self.can_spell(word)})
        return self.register(Words(spellable, 0, len(spellable), 0)) if spellable else self.nothing

    def can_spell(self, text: str) -> bool:
        return all(self.alphabet.contains(ord(character)) for character in text)

    def sequence(self, parts: list[Term]) -> Term:
        result = self.empty
        for part in reversed(parts):
            self.meter.spend(1)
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
        classes: list[CharSet] = []
        for option in options:
            if option is self.anything:
                return option
            if isinstance(option, Union):
                self.meter.spend(len(option.options) >> 4)
            for member in option.options if isinstance(option, Union) else (option,):
                if isinstance(member, Chars):
                    classes.append(member.chars)
                elif member is not self.nothing:
                    members[member.id] = member
        self.meter.spend(len(members) >> 2)
        if len(members) > 2:
            _drop_shorter_counts(members)
        if classes:
            merged = self.one_of(self.sets.union_of(classes))
            members[merged.id] = merged
        if len(members) < 2:
            return members.popitem()[1] if members else self.nothing
        key = tuple(sorted(members))
        found = self._unions.get(key)
        if found is None:
            found = self._unions[key] = self.register(Union([members[id] for id in key]))
            self.meter.nbytes += 50 * len(key)
            self.meter.charge(len(key) >> 1)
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
            self.meter.spend(1)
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
                self.meter.spend(len(others) >> 2)
                self.meter.descend()
                cases = [self.intersection([option, *others]) for option in part.options]
                self.meter.ascend()
                return self.union(cases)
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
            try:
                moves = self._one_per_target(term.derive(self))
            except RecursionError:  # only when interpreted
                raise too_many_levels() from None
            self.meter.spend(2 + len(moves))
            self.meter.nbytes += _MOVE_BYTES * (2 + len(moves))
            if term.moves is None:  # another thread may have been quicker
                term.moves = moves
            return term.moves
        return moves

    def _one_per_target(self, moves: list[Move]) -> tuple[Move, ...]:
        by_target: dict[int, Move] = {}
        joined: dict[int, list[CharSet]] = {}
        for move in moves:
            if move.target is not self.nothing and move.chars is not self.sets.empty:
                first = by_target.setdefault(move.target.id, move)
                if first is not move:
                    joined.setdefault(move.target.id, [first.chars]).append(move.chars)
        for id, members in joined.items():
            by_target[id] = Move(self.sets.union_of(members), by_target[id].target)
        return tuple(by_target.values())

    def live_moves(self, term: Term) -> list[Move]:
        return [move for move in self.moves(term) if not self.is_empty(move.target)]

    def followed_by(self, head: Term, tail: Term) -> list[Move]:
        """The moves of `head`, with `tail` after each target."""
        moves = self.moves(head)
        self.meter.spend(len(moves) >> 1)
        return [Move(move.chars, self.concat(move.target, tail)) for move in moves]

    def merge(self, moves: list[Move]) -> list[Move]:
        """Make overlapping moves disjoint; where they overlap, their targets unite."""
        self.meter.spend(len(moves) >> 1)
        by_chars: dict[int, _Cell] = {}
        for move in moves:
            by_chars.setdefault(move.chars.id, (move.chars, []))[1].append(move.target)
        sets = self.sets
        covered = sets.empty
        cells: list[_Cell] = []
        singles: list[_Cell] = []
        for chars, targets in by_chars.values():
            if len(by_chars) > _FEW_SETS and chars.high == chars.low + 1:
                singles.append((chars, targets))
                continue
            if sets.intersection(chars, covered) is not sets.empty:
                self.meter.spend(len(cells) >> 2)
                for index in range(len(cells)):
                    cell, cell_targets = cells[index]
                    common = sets.intersection(cell, chars)
                    if common is not sets.empty:
                        self.meter.spend(len(cell_targets) + len(targets) >> 6)
                        cells[index] = (common, cell_targets + targets)
                        if common is not cell:
                            cells.append((sets.difference(cell, chars), cell_targets))
            fresh = sets.difference(chars, covered)
            if fresh is not sets.empty:
                cells.append((fresh, targets))
                covered = sets.union(covered, fresh)
                self.meter.spend(len(covered.bounds) >> 6)
        if singles:
            cells = self._with_singles(cells, singles)
        return [Move(chars, self.union(targets)) for chars, targets in cells]

    def _with_singles(self, cells: list[_Cell], singles: list[_Cell]) -> list[_Cell]:
        """Single characters cannot overlap each other, so thousands of them need no more than one pass."""
        taken = self.sets.union_of([chars for chars, _ in singles])
        for chars, targets in singles:
            self.meter.spend(len(cells) >> 3)
            for cell, cell_targets in cells:
                if cell.contains(chars.low):
                    targets.extend(cell_targets)
        rests = [(self.sets.difference(cell, taken), targets) for cell, targets in cells]
        return singles + [rest for rest in rests if rest[0] is not self.sets.empty]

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


def _drop_shorter_counts(members: dict[int, Term]) -> None:
    """`x{0,5}y` holds `x{0,3}y`. Without this, ambiguous counted loops have a state for each set of counts."""
    longest: dict[int, tuple[int, int]] = {}  # by body and tail: the count, and the member
    dropped: list[int] = []
    for member in members.values():
        head = member.head if isinstance(member, Concat) else member
        if isinstance(head, Repeat) and head.least == 0:
            key = head.body.id << 30 | (member.tail.id if isinstance(member, Concat) else 0)
            most, id = longest.setdefault(key, (head.most, member.id))
            if head.most > most:
                longest[key] = (head.most, member.id)
                dropped.append(id)
            elif id != member.id:
                dropped.append(member.id)
    for id in dropped:
        del members[id]


def too_many_levels() -> ConstraintError:
    return ConstraintError(f"a pattern nests too deeply: it exceeds the limit of {MAX_TERM_DEPTH} levels of operations")


def factors(term: Term) -> list[Term]:
    """The parts of a concatenation, in order."""
    parts: list[Term] = []
    while isinstance(term, Concat):
        parts.append(term.head)
        term = term.tail
    parts.append(term)
    return parts
