"""Boolean conditions on the members of one array or object, which simplify as members are written.

They carry what a plain shape cannot say: `not`, `oneOf`, `if`, dependencies, `contains` and counts of keys.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from maskwright.automata.term import Term
from maskwright.errors import ConstraintError
from maskwright.limits import MAX_REFERENCE_DEPTH, Meter

if TYPE_CHECKING:
    from maskwright.frontends.schema.algebra import Schema

Key = str | int  # a name in an object, or an index in an array
_NO_KEYS: Final[frozenset[Key]] = frozenset()


class Condition:
    def __init__(self, holds_at_end: bool) -> None:
        self.id = 0
        self.holds_at_end = holds_at_end  # if no further member comes
        self.keys = _NO_KEYS  # that a `Member` in it names
        self.has_counts = False
        self.test: ValueTest | None = None  # the first one in it
        self.depth = 0
        self.negation: Condition | None = None


class Junction(Condition):
    def __init__(self, needs_all: bool, parts: list[Condition]) -> None:
        verdicts = [part.holds_at_end for part in parts]
        super().__init__(all(verdicts) if needs_all else any(verdicts))
        self.needs_all = needs_all
        self.parts = parts
        self.keys = _NO_KEYS.union(*[part.keys for part in parts])
        for part in parts:
            self.has_counts = self.has_counts or part.has_counts
            self.test = self.test or part.test
            self.depth = max(self.depth, part.depth + 1)


class Member(Condition):
    """The member `key` is inside `schema`, or outside it; if it is absent, `holds_at_end` decides."""

    def __init__(self, key: Key, schema: Schema, inside: bool, if_absent: bool) -> None:
        super().__init__(if_absent)
        self.key = key
        self.schema = schema
        self.inside = inside
        self.keys = frozenset([key])


class Selector:
    """Some keys: the names in `term` but not in `names`, or the indices from `start` on."""

    def __init__(self, term: Term, names: frozenset[str], start: int) -> None:
        self.term = term
        self.names = names
        self.start = start


class Count(Condition):
    """At least, or at most, `bound` of the selected members are inside `schema`, or outside it."""

    def __init__(self, selector: Selector, schema: Schema, inside: bool, at_least: bool, bound: int) -> None:
        super().__init__(not at_least)
        self.selector = selector
        self.schema = schema
        self.inside = inside
        self.at_least = at_least
        self.bound = bound
        self.has_counts = True


class ValueTest(Condition):
    """The value being written is inside `schema`, or outside it. It exists only until that is decided."""

    def __init__(self, schema: Schema, inside: bool) -> None:
        super().__init__(False)
        self.schema = schema
        self.inside = inside
        self.test = self


TRUE: Final = Condition(True)
FALSE: Final = Condition(False)
FALSE.id = 1


class Conditions:
    """Makes conditions; equal ones are one object. `anything` and `nothing` are the two trivial schemas."""

    def __init__(self, meter: Meter, anything: Schema, nothing: Schema) -> None:
        self.meter = meter
        self.anything = anything
        self.nothing = nothing
        self._interned: dict[tuple[object, ...], Condition] = {}
        # A search meets the same parts in condition after condition.
        self._without: dict[tuple[int, Key], Condition] = {}
        self._after: dict[tuple[int, Key | None, frozenset[Selector]], Condition] = {}

    def _intern(self, key: tuple[object, ...], condition: Condition) -> Condition:
        self.meter.spend(1 + (len(condition.keys) >> 2))
        if condition.depth > MAX_REFERENCE_DEPTH:  # all that follows recurses that deep
            raise ConstraintError(f"the schema's conditions exceed the limit of {MAX_REFERENCE_DEPTH:,} levels")
        condition.id = len(self._interned) + 2
        return self._interned.setdefault(key, condition)

    def join(self, needs_all: bool, parts: list[Condition]) -> Condition:
        neutral = TRUE if needs_all else FALSE
        members: dict[int, Condition] = {}
        for part in parts:
            if isinstance(part, Junction) and part.needs_all == needs_all:
                for inner in part.parts:
                    members[inner.id] = inner
            elif part is not neutral:
                if part is TRUE or part is FALSE:
                    return part
                members[part.id] = part
        if len(members) < 2:
            return members.popitem()[1] if members else neutral
        self.meter.spend(len(members) >> 3)
        key = (needs_all, frozenset(members))
        return self._interned.get(key) or self._intern(key, Junction(needs_all, list(members.values())))

    def _with_parts(self, junction: Junction, parts: list[Condition]) -> Condition:
        self.meter.spend(1 + (len(parts) >> 3))
        return junction if parts == junction.parts else self.join(junction.needs_all, parts)

    def member(self, key: Key, schema: Schema, inside: bool, if_absent: bool) -> Condition:
        if schema is self.nothing:
            schema = self.anything
            inside = not inside
        if schema is self.anything and inside == if_absent:
            return TRUE if inside else FALSE
        return self._intern((key, schema, inside, if_absent), Member(key, schema, inside, if_absent))

    def count(self, selector: Selector, schema: Schema, inside: bool, at_least: bool, bound: int) -> Condition:
        if bound <= 0 if at_least else bound < 0:
            return TRUE if at_least else FALSE
        if schema is (self.nothing if inside else self.anything):
            return FALSE if at_least else TRUE
        key = (selector, schema, inside, at_least, bound)
        return self._intern(key, Count(selector, schema, inside, at_least, bound))

    def negate(self, condition: Condition) -> Condition:
        if isinstance(condition, Junction):
            if condition.negation is None:
                condition.negation = self.join(not condition.needs_all, [self.negate(part) for part in condition.parts])
            return condition.negation
        if isinstance(condition, Member):
            return self.member(condition.key, condition.schema, not condition.inside, not condition.holds_at_end)
        if isinstance(condition, Count):
            bound = condition.bound - 1 if condition.at_least else condition.bound + 1
            return self.count(condition.selector, condition.schema, condition.inside, not condition.at_least, bound)
        return FALSE if condition is TRUE else TRUE

    def without(self, condition: Condition, key: Key) -> Condition:
        """What is left once it is certain that `key` does not come."""
        if key not in condition.keys:
            return condition
        if isinstance(condition, Junction):
            found = self._without.get((condition.id, key))
            if found is None:
                parts = [self.without(part, key) for part in condition.parts]
                found = self._without[condition.id, key] = self._with_parts(condition, parts)
            return found
        return TRUE if condition.holds_at_end else FALSE

    def after(self, condition: Condition, key: Key | None, selected: frozenset[Selector]) -> Condition:
        """What is left after one more member, in terms of tests of its value."""
        if key not in condition.keys and not (condition.has_counts and selected):
            return condition
        if isinstance(condition, Member):
            return self._test(condition.schema, condition.inside)
        if isinstance(condition, Count) and condition.selector not in selected:
            return condition
        case = (condition.id, key, selected)
        found = self._after.get(case)
        if found is None:
            if isinstance(condition, Junction):
                found = self._with_parts(condition, [self.after(part, key, selected) for part in condition.parts])
            else:
                assert isinstance(condition, Count)
                found = self._counting(condition)
            self._after[case] = found
        return found

    def _counting(self, condition: Count) -> Condition:
        schema, inside, at_least = condition.schema, condition.inside, condition.at_least
        counted = self.count(condition.selector, schema, inside, at_least, condition.bound - 1)
        is_counted = self._test(schema, inside)
        if is_counted is TRUE:
            return counted
        uncounted = self.join(True, [self._test(schema, not inside), condition])
        return self.join(False, [self.join(True, [is_counted, counted]), uncounted])

    def _test(self, schema: Schema, inside: bool) -> Condition:
        if schema is self.anything or schema is self.nothing:
            return TRUE if inside == (schema is self.anything) else FALSE
        return self._intern((schema, inside), ValueTest(schema, inside))

    def decide(self, condition: Condition, verdicts: dict[Schema, bool]) -> Condition:
        """What is left given whether the value is inside each of some schemas."""
        if condition.test is None:
            return condition
        if isinstance(condition, Junction):
            return self._with_parts(condition, [self.decide(part, verdicts) for part in condition.parts])
        verdict = verdicts.get(condition.test.schema)
        return condition if verdict is None else TRUE if verdict == condition.test.inside else FALSE

    def atoms(self, condition: Condition) -> list[Condition]:
        """The distinct conditions in `condition` that are not junctions."""
        found: list[Condition] = []
        seen: set[int] = set()
        pending = [condition]
        while pending:
            part = pending.pop()
            if part.id not in seen:
                seen.add(part.id)
                if isinstance(part, Junction):
                    pending.extend(part.parts[::-1])
                else:
                    found.append(part)
        self.meter.spend(len(seen) >> 3)
        return found
