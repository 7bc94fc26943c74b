"""Schemas as lazy boolean expressions. Negation is pushed down to the leaves, and members wait their turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from maskwright.automata.term import UNBOUNDED
from maskwright.automata.terms import Terms
from maskwright.frontends.schema import values
from maskwright.frontends.schema.branches import pairs_to_compare
from maskwright.frontends.schema.conditions import TRUE, Condition, Conditions, Selector
from maskwright.frontends.schema.numbers import ALL_NUMBERS, NO_NUMBERS, NumberSet
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape, Shape, collapse_shapes
from maskwright.frontends.schema.strings import NO_WORDS, StringSet
from maskwright.frontends.schema.values import ALL_ATOMS, MAX_ONE_BY_ONE, NO_SHAPES, Values

if TYPE_CHECKING:
    from maskwright.frontends.schema.machine import Machine
    from maskwright.frontends.schema.solver import Examples


class Schema:
    def __init__(self) -> None:
        self.values: Values | None = None
        self.negation: Schema | None = None
        # Kept by the solver.
        self.is_satisfiable = False
        self.empty_in_epoch = -1
        self.is_being_solved = False
        self.was_assumed_empty = False
        self.proof: Machine | None = None
        self.examples: Examples | None = None
        self.capacity = -1

    def evaluate(self, algebra: Algebra, negated: bool) -> Values:
        raise NotImplementedError

    def outer_bound(self, algebra: Algebra) -> Values | None:
        """A superset, if one is at hand without evaluating any combination."""
        return self.values

    def has_obvious_value(self) -> bool:
        """True only if null, a number, or an empty string or container satisfies it; without evaluating it."""
        return False


class Leaf(Schema):
    def __init__(self, own: Values) -> None:
        super().__init__()
        self.values = own
        self.own = own
        self.is_constant = False  # one value, and no other leaf with this mark has it

    def evaluate(self, algebra: Algebra, negated: bool) -> Values:
        return self.own.complement(algebra) if negated else self.own


class Not(Schema):
    def __init__(self, body: Schema) -> None:
        super().__init__()
        self.body = body
        self.negation = body

    def evaluate(self, algebra: Algebra, negated: bool) -> Values:
        return self.body.evaluate(algebra, not negated)


class Alias(Schema):
    """Stands for another schema, which is worked out on first use."""

    def __init__(self) -> None:
        super().__init__()
        self._meaning: Schema | None = None

    def define(self, algebra: Algebra) -> Schema:
        raise NotImplementedError

    def meaning(self, algebra: Algebra) -> Schema:
        if self._meaning is None:
            self._meaning = self.define(algebra)
        return self._meaning

    def evaluate(self, algebra: Algebra, negated: bool) -> Values:
        return algebra.signed_values(self.meaning(algebra), negated)


class Combination(Schema):
    def __init__(self, needs_all: bool, parts: list[Schema]) -> None:
        super().__init__()
        self.needs_all = needs_all
        self.parts = parts

    def evaluate(self, algebra: Algebra, negated: bool) -> Values:
        if self.needs_all == negated:
            return values.unite(algebra, [algebra.signed_values(part, negated) for part in self.parts])
        return _intersect(algebra, self.parts, negated)

    def outer_bound(self, algebra: Algebra) -> Values | None:
        if self.values is not None or not self.needs_all:
            return self.values
        best: Values | None = None
        for part in self.parts:
            bound = algebra.outer_bound(part)
            if bound is not None and (
                best is None or bound.strings.words or (bound.numbers.edges and not any(bound.numbers.rules))
            ):
                best = bound
        return best


def _intersect(algebra: Algebra, parts: list[Schema], negated: bool) -> Values:
    if len(parts) > MAX_ONE_BY_ONE:  # by halves, so that no large shape is copied often
        first = _intersect(algebra, parts[: len(parts) // 2], negated)
        return (
            first
            if first.is_void(algebra)
            else first.intersect(algebra, _intersect(algebra, parts[len(parts) // 2 :], negated))
        )
    result = algebra.signed_values(parts[0], negated)
    for part in parts[1:]:
        if not result.is_void(algebra):
            result = result.intersect(algebra, algebra.signed_values(part, negated))
    return result


class ExactlyOne(Schema):
    """`narrowed[i]` is the part of `parts[i]` that may be written."""

    def __init__(self, parts: list[Schema], narrowed: list[Schema]) -> None:
        super().__init__()
        self.parts = parts
        self.narrowed = narrowed

    def evaluate(self, algebra: Algebra, negated: bool) -> Values:
        parts = self.parts
        forms = [algebra.values(part) for part in parts]
        alone = [algebra.values(part) for part in self.narrowed]
        ways_to_fail = [algebra.negate(algebra.any_of(parts))]
        for first, second in pairs_to_compare(algebra, forms):
            shared = forms[first].overlap(algebra, forms[second])
            if shared != 0 and negated:
                ways_to_fail.append(algebra.both(parts[first], parts[second]))
            elif shared != 0:
                for own, other in ((first, second), (second, first)):
                    outside = algebra.signed_values(parts[other], True).only_in(algebra, shared)
                    alone[own] = alone[own].intersect(algebra, outside)
        return algebra.values(algebra.any_of(ways_to_fail)) if negated else values.unite(algebra, alone)


class Conditional(Schema):
    """`body`, with its objects held as one condition. Schemas have many of these, and products would explode."""

    def __init__(self, body: Schema) -> None:
        super().__init__()
        self.body = body

    def evaluate(self, algebra: Algebra, negated: bool) -> Values:
        form = algebra.signed_values(self.body, negated)
        return Values(form.atoms, form.numbers, form.strings, form.arrays, collapse_shapes(algebra, form.objects))


class Algebra:
    """Makes and evaluates the schemas of one document. `terms` are those of JSON strings."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.meter = terms.meter
        self.no_strings = StringSet(terms.nothing)
        self.all_strings = StringSet(terms.anything)
        self.all_arrays: list[Shape] = []
        self.all_objects: list[Shape] = [ObjectShape({}, [], [])]
        self.nothing: Schema = Leaf(Values(0, NO_NUMBERS, self.no_strings, NO_SHAPES, NO_SHAPES))
        self.anything: Schema = Leaf(
            Values(ALL_ATOMS, ALL_NUMBERS, self.all_strings, self.all_arrays, self.all_objects)
        )
        self.all_arrays.append(ArrayShape([], self.anything, 0, UNBOUNDED, False))
        self.anything.negation = self.nothing
        self.nothing.negation = self.anything
        self.conditions = Conditions(self.meter, self.anything, self.nothing)
        self.every_key = Selector(terms.anything, NO_WORDS, 0)
        self.constants: dict[str, Leaf] = {}
        self._intersections: dict[frozenset[Schema], Schema] = {}

    def values(self, schema: Schema) -> Values:
        if schema.values is None:
            self.meter.spend(2)
            self.meter.descend()
            schema.values = schema.evaluate(self, False)
            self.meter.ascend()
        return schema.values

    def signed_values(self, schema: Schema, negated: bool) -> Values:
        return self.values(self.negate(schema) if negated else schema)

    def outer_bound(self, schema: Schema) -> Values | None:
        if schema.values is not None:
            return schema.values
        self.meter.spend(1)
        self.meter.descend()
        bound = schema.outer_bound(self)
        self.meter.ascend()
        return bound

    def resolved(self, schema: Schema) -> Schema:
        """Without aliases, so that a condition tests a type or a reference once, however often it is written."""
        while isinstance(schema, Alias):
            self.meter.spend(1)
            schema = schema.meaning(self)
        return schema

    def negate(self, schema: Schema) -> Schema:
        if schema.negation is None:
            schema.negation = Not(schema)
        return schema.negation

    def both(self, left: Schema, right: Schema) -> Schema:
        if left is right or right is self.anything:
            return left
        return right if left is self.anything else self.all_of([left, right])

    def all_of(self, parts: list[Schema]) -> Schema:
        """Equal intersections are one object, or intersecting recursive schemas would never end."""
        members: dict[Schema, None] = {}
        for part in parts:
            if isinstance(part, Combination) and part.needs_all:
                self.meter.spend(len(part.parts) >> 4)
                members.update(dict.fromkeys(part.parts))
            elif part is not self.anything:
                members[part] = None
        if len(members) < 2:
            return members.popitem()[0] if members else self.anything
        self.meter.spend(1 + (len(members) >> 2))
        for member in members:
            if member is self.nothing or (member.negation is not None and member.negation in members):
                return self.nothing
        key = frozenset(members)
        found = self._intersections.get(key)
        if found is None:
            found = self._intersections[key] = Combination(True, list(members))
        return found

    def any_of(self, parts: list[Schema]) -> Schema:
        possible = [part for part in parts if part is not self.nothing]
        if len(possible) < 2:
            return possible[0] if possible else self.nothing
        return Combination(False, possible)

    def are_plainly_disjoint(self, left: Schema, right: Schema) -> bool:
        """A quick test, which may say no where they are disjoint."""
        if left is self.nothing or right is self.nothing:
            return True
        if left is self.anything or right is self.anything or left is right:
            return False
        one = self.outer_bound(left)
        other = self.outer_bound(right)
        if one is None or other is None or (one.arrays and other.arrays) or (one.objects and other.objects):
            return False
        return one.overlap(self, other) == 0

    def words(self, words: list[str]) -> StringSet:
        return StringSet(self.terms.nothing, NO_WORDS, frozenset(words))

    def size_between(self, least: int, most: int) -> Condition:
        enough = self.conditions.count(self.every_key, self.anything, True, True, least)
        few = TRUE if most >= UNBOUNDED else self.conditions.count(self.every_key, self.anything, True, False, most)
        return self.conditions.join(True, [enough, few])

    def scalars(self, atoms: int, numbers: NumberSet, strings: StringSet) -> Schema:
        return Leaf(Values(atoms, numbers, strings, NO_SHAPES, NO_SHAPES))

    def restricting(self, shape: Shape) -> Schema:
        """The values of `shape`, and all values of other types."""
        alone = [shape]
        arrays = alone if isinstance(shape, ArrayShape) else self.all_arrays
        objects = alone if isinstance(shape, ObjectShape) else self.all_objects
        return Leaf(Values(ALL_ATOMS, ALL_NUMBERS, self.all_strings, arrays, objects))
