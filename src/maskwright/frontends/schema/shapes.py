"""Sets of arrays and of objects. A shape says what each member must be, and a condition says the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, TypeVar

from maskwright.automata.term import UNBOUNDED, Term
from maskwright.frontends.schema.conditions import FALSE, TRUE, Condition, Selector
from maskwright.frontends.schema.strings import NO_WORDS

if TYPE_CHECKING:
    from maskwright.frontends.schema.algebra import Algebra, Schema
    from maskwright.frontends.schema.machine import Machine

_MAX_PRODUCT: Final = 16  # beyond this many combinations, one side becomes a condition
_NO_NAMES: Final[dict[str, None]] = {}

Part = TypeVar("Part")


class Shape:
    def __init__(self) -> None:
        self.condition: Condition = TRUE
        self.machine: Machine | None = None

    def is_everything(self, algebra: Algebra) -> bool:
        raise NotImplementedError

    def intersect(self, algebra: Algebra, other: Shape) -> Shape:
        raise NotImplementedError

    def excludes(self, algebra: Algebra, other: Shape) -> bool:
        """True only if no value has both shapes; a quick test that looks no deeper than the members' constants."""
        raise NotImplementedError

    def as_condition(self, algebra: Algebra) -> Condition:
        """All that the shape demands, but for unique items."""
        raise NotImplementedError

    def blank(self, algebra: Algebra, sources: list[Shape]) -> Shape:
        """A shape of the same kind that demands nothing, to hold a condition made from `sources`."""
        raise NotImplementedError


class ArrayShape(Shape):
    def __init__(self, prefix: list[Schema], rest: Schema, least: int, most: int, unique: bool) -> None:
        super().__init__()
        self.prefix = prefix
        self.rest = rest
        self.least = least
        self.most = most
        self.unique = unique

    def item(self, index: int) -> Schema:
        return self.prefix[index] if index < len(self.prefix) else self.rest

    def is_everything(self, algebra: Algebra) -> bool:
        is_free = self.rest is algebra.anything and not self.prefix and not self.unique
        return is_free and self.least == 0 and self.most == UNBOUNDED and self.condition is TRUE

    def intersect(self, algebra: Algebra, other: Shape) -> Shape:
        assert isinstance(other, ArrayShape)
        count = max(len(self.prefix), len(other.prefix))
        algebra.meter.spend(2 + count)
        prefix = [algebra.both(self.item(index), other.item(index)) for index in range(count)]
        least, most = max(self.least, other.least), min(self.most, other.most)
        shape = ArrayShape(prefix, algebra.both(self.rest, other.rest), least, most, self.unique or other.unique)
        shape.condition = algebra.conditions.join(True, [self.condition, other.condition])
        return shape

    def excludes(self, algebra: Algebra, other: Shape) -> bool:
        assert isinstance(other, ArrayShape)
        least = max(self.least, other.least)
        if least > min(self.most, other.most):
            return True
        return least > 0 and algebra.are_plainly_disjoint(self.item(0), other.item(0))

    def as_condition(self, algebra: Algebra) -> Condition:
        conditions = algebra.conditions
        parts = [conditions.member(index, item, True, True) for index, item in enumerate(self.prefix)]
        algebra.meter.spend(len(parts) >> 2)
        rest = Selector(algebra.terms.anything, NO_WORDS, len(self.prefix))
        parts += [conditions.count(rest, self.rest, False, False, 0), algebra.size_between(self.least, self.most)]
        return conditions.join(True, [*parts, self.condition])

    def blank(self, algebra: Algebra, sources: list[Shape]) -> Shape:
        return ArrayShape([], algebra.anything, 0, UNBOUNDED, False)


class ObjectShape(Shape):
    """A key in `named` has that schema. Any other key has the schemas of all the `rules` whose term it matches."""

    def __init__(self, named: dict[str, Schema], required: list[str], rules: list[tuple[Term, Schema]]) -> None:
        super().__init__()
        self.named = named
        self.required = tuple(required)
        self.rules = rules
        # The keys of each `properties`; a key keeps its place in the first.
        self.orders: tuple[tuple[str, ...], ...] = ()
        # For closing the object: what the schema has said of its keys, in its condition too.
        self.declares = False
        self.mentioned = _NO_NAMES
        self.patterns: tuple[Term, ...] = ()
        self.speaks_of_others = False

    def member(self, algebra: Algebra, name: str) -> Schema:
        schema = self.named.get(name)
        if schema is None:
            schema = algebra.anything
            algebra.meter.spend(len(self.rules) * (4 + len(name)) >> 4)
            for term, applied in self.rules:
                if algebra.terms.matches(term, name):
                    schema = algebra.both(schema, applied)
        return schema

    def is_everything(self, algebra: Algebra) -> bool:
        is_silent = not (self.declares or self.patterns or self.speaks_of_others)
        return is_silent and not (self.named or self.required or self.rules) and self.condition is TRUE

    def intersect(self, algebra: Algebra, other: Shape) -> Shape:
        assert isinstance(other, ObjectShape)
        named = {name: algebra.both(schema, other.member(algebra, name)) for name, schema in self.named.items()}
        for name, schema in other.named.items():
            if name not in named:
                named[name] = algebra.both(self.member(algebra, name), schema)
        shape = ObjectShape(named, list(_joined(self.required, other.required)), self.rules + other.rules)
        if self.rules and other.rules:
            shape.rules = list(dict.fromkeys(shape.rules))
        shape.orders = _joined(self.orders, other.orders)
        algebra.meter.spend(2 + (len(named) + len(shape.required) + len(shape.rules) + len(shape.orders) >> 2))
        shape.condition = algebra.conditions.join(True, [self.condition, other.condition])
        shape.inherit_declarations(algebra, [self, other])
        return shape

    def inherit_declarations(self, algebra: Algebra, sources: list[Shape]) -> None:
        mentioned: list[str] = []
        patterns: list[Term] = []
        for source in sources:
            assert isinstance(source, ObjectShape)
            self.declares = self.declares or source.declares
            mentioned.extend(source.mentioned)
            patterns.extend(source.patterns)
            self.speaks_of_others = self.speaks_of_others or source.speaks_of_others
            algebra.meter.spend(len(source.mentioned) + len(source.patterns) >> 3)
        if mentioned or patterns:
            self.mentioned = dict.fromkeys(mentioned)
            self.patterns = tuple(dict.fromkeys(patterns))

    def excludes(self, algebra: Algebra, other: Shape) -> bool:
        assert isinstance(other, ObjectShape)
        for names in (self.required, other.required):
            for name in names:
                algebra.meter.spend(1)
                if algebra.are_plainly_disjoint(self.member(algebra, name), other.member(algebra, name)):
                    return True
        return False

    def as_condition(self, algebra: Algebra) -> Condition:
        conditions = algebra.conditions
        parts = [conditions.member(name, algebra.anything, True, False) for name in self.required]
        parts += [conditions.member(name, algebra.resolved(schema), True, True) for name, schema in self.named.items()]
        algebra.meter.spend(len(parts) >> 1)
        names = frozenset(self.named) if self.rules else NO_WORDS
        for term, schema in self.rules:
            parts.append(conditions.count(Selector(term, names, 0), schema, False, False, 0))
        return conditions.join(True, [*parts, self.condition])

    def blank(self, algebra: Algebra, sources: list[Shape]) -> Shape:
        shape = ObjectShape({}, [], [])
        shape.inherit_declarations(algebra, sources)
        mentioned = list(shape.mentioned)
        for source in sources:
            assert isinstance(source, ObjectShape)
            mentioned += [*source.named, *source.required]
        shape.mentioned = dict.fromkeys(mentioned)
        return shape


def intersect_shapes(algebra: Algebra, left: list[Shape], right: list[Shape]) -> list[Shape]:
    if not left or _is_everything(algebra, right):
        return left
    if not right or _is_everything(algebra, left):
        return right
    if len(left) > 1 and len(right) > 1 and len(left) * len(right) > _MAX_PRODUCT:
        if len(left) < len(right):
            left = collapse_shapes(algebra, left)
        else:
            right = collapse_shapes(algebra, right)
    algebra.meter.spend(len(left) * len(right))
    return [one.intersect(algebra, other) for one in left for other in right if not one.excludes(algebra, other)]


def unite_shapes(algebra: Algebra, shapes: list[Shape]) -> list[Shape]:
    """Shapes that order keys stay apart, each with its own order. The others become one condition."""
    if len(shapes) < 2:
        return shapes
    algebra.meter.spend(len(shapes) >> 2)
    apart: list[Shape] = []
    together: list[Shape] = []
    for shape in dict.fromkeys(shapes):
        if shape.is_everything(algebra):
            return [shape]
        is_plain = bool(shape.orders or shape.rules) if isinstance(shape, ObjectShape) else shape.condition is TRUE
        (apart if is_plain else together).append(shape)
    return apart + collapse_shapes(algebra, together)


def collapse_shapes(algebra: Algebra, shapes: list[Shape]) -> list[Shape]:
    """The union as one condition, whose keys may then come in any order. Arrays of unique items stay apart."""
    apart = [shape for shape in shapes if _is_unique(shape)]
    together = [shape for shape in shapes if not _is_unique(shape)]
    if len(together) < 2:
        return shapes
    joined = together[0].blank(algebra, together)
    joined.condition = algebra.conditions.join(False, [shape.as_condition(algebra) for shape in together])
    return [*apart, joined]


def complement_shapes(algebra: Algebra, shapes: list[Shape], everything: Shape) -> list[Shape]:
    """Leaves out the arrays that escape a shape only by repeating an item."""
    if not shapes:
        return [everything]
    outside = everything.blank(algebra, [])
    negations = [algebra.conditions.negate(shape.as_condition(algebra)) for shape in shapes]
    outside.condition = algebra.conditions.join(True, negations)
    # Kept where those arrays exist, so that no test for overlap takes the set for empty.
    return [] if outside.condition is FALSE and not any(_is_unique(shape) for shape in shapes) else [outside]


def _joined(left: tuple[Part, ...], right: tuple[Part, ...]) -> tuple[Part, ...]:
    """Each part once: a schema that is reached by two ways at every level would double them each time."""
    return tuple(dict.fromkeys(left + right)) if left and right else left or right


def _is_unique(shape: Shape) -> bool:
    return isinstance(shape, ArrayShape) and shape.unique


def _is_everything(algebra: Algebra, shapes: list[Shape]) -> bool:
    return len(shapes) == 1 and shapes[0].is_everything(algebra)
