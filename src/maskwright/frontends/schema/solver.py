"""Which schemas have a value that can be written, and what such values are."""

from __future__ import annotations

from maskwright.automata import search
from maskwright.automata.term import UNBOUNDED
from maskwright.engine.arena import Arena
from maskwright.frontends.schema.algebra import Algebra, Leaf, Schema
from maskwright.frontends.schema.arrays import ArrayMachine
from maskwright.frontends.schema.constants import all_but
from maskwright.frontends.schema.distinct.capacity import capacity
from maskwright.frontends.schema.distinct.history import NOTHING_USED
from maskwright.frontends.schema.distinct.leftovers import NONE_LEFT, Leftovers
from maskwright.frontends.schema.machine import Machine
from maskwright.frontends.schema.number_terms import number_term
from maskwright.frontends.schema.numbers import NO_NUMBERS
from maskwright.frontends.schema.objects import object_machine
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape, Shape
from maskwright.frontends.schema.strings import spell_string
from maskwright.frontends.schema.values import ATOM_SPELLINGS, Values


class Examples:
    """Distinct values of a schema, in a fixed order: the scalars, and then the containers."""

    def __init__(self) -> None:
        self.found: list[object] = []
        self.scalars = NOTHING_USED
        self.containers: Schema | None = None  # once the scalars have run out
        self.rest: Schema | None = None  # `containers` without those found


class Solver:
    """A recursive schema is satisfiable only by a finite value, so one that is being solved counts as empty.

    When such an assumption proves wrong, `epoch` moves on, which voids every finding of emptiness.
    """

    def __init__(self, arena: Arena, algebra: Algebra, any_key_order: bool, closes_objects: bool) -> None:
        self.arena = arena
        self.algebra = algebra
        self.any_key_order = any_key_order
        self.closes_objects = closes_objects
        self.epoch = 0
        self._leftovers: Leftovers | None = None

    @property
    def leftovers(self) -> Leftovers:
        if self._leftovers is None:
            self._leftovers = Leftovers(self)
        return self._leftovers

    def can_write(self, text: bytes) -> bool:
        """For ASCII text."""
        return self.arena.spells_printable_ascii or self.arena.can_spell(text)

    def can_write_string(self, text: str) -> bool:
        if self.arena.spells_everything or (
            self.arena.spells_printable_ascii and text.isascii() and "\x7f" not in text
        ):
            return True
        return self.arena.can_spell(spell_string(text))

    def machine(self, shape: Shape) -> Machine:
        if shape.machine is None:
            self.algebra.meter.spend(16)  # with the grammar that is made for it
            if isinstance(shape, ObjectShape):
                shape.machine = object_machine(self, shape)
            else:
                assert isinstance(shape, ArrayShape)
                shape.machine = ArrayMachine(self, shape)
        return shape.machine

    def live_machine(self, shape: Shape) -> Machine | None:
        machine = self.machine(shape)
        is_live = machine.start.is_live or (machine.has_required_members() and machine.is_live(machine.start))
        return machine if is_live else None

    def is_satisfiable(self, schema: Schema) -> bool:
        if schema.is_satisfiable or schema.empty_in_epoch == self.epoch:
            return schema.is_satisfiable
        if schema.is_being_solved:
            schema.was_assumed_empty = True
            return False
        self.algebra.meter.spend(1)
        is_obvious = self.arena.spells_printable_ascii and schema.has_obvious_value()
        if is_obvious or self.has_scalars(self.algebra.values(schema)):
            schema.is_satisfiable = True
            return True
        values = self.algebra.values(schema)
        schema.is_being_solved = True
        self.algebra.meter.descend()
        try:
            for shape in values.arrays + values.objects:
                if schema.proof is None:
                    self.algebra.meter.spend(1)
                    schema.proof = self.live_machine(shape)
            if schema.proof is None:
                schema.was_assumed_empty = False
                schema.empty_in_epoch = self.epoch
        finally:
            schema.is_being_solved = False
            if schema.was_assumed_empty:
                self.epoch += 1
        self.algebra.meter.ascend()
        schema.is_satisfiable = schema.proof is not None
        return schema.is_satisfiable

    def has_scalars(self, values: Values) -> bool:
        if values.has_scalars is None:
            values.has_scalars = self._has_strings(values) or self._has_numbers(values) or bool(self.atoms(values))
        return values.has_scalars

    def atoms(self, values: Values) -> list[bytes]:
        return [text for atom, text in ATOM_SPELLINGS if values.atoms & atom != 0 and self.can_write(text)]

    def _has_numbers(self, values: Values) -> bool:
        terms = self.arena.text.terms
        return values.numbers is not NO_NUMBERS and not terms.is_empty(number_term(terms, values.numbers))

    def _has_strings(self, values: Values) -> bool:
        strings = values.strings
        terms = self.algebra.terms
        if strings.is_void(terms) or not self.can_write(b'"'):
            return False
        for word in strings.words:
            if self.can_write_string(word):
                return True
        if strings.barred and not search.is_endless(terms, strings.term):
            return not terms.is_empty(strings.open_term(terms))
        return not terms.is_empty(strings.term)

    def is_endless(self, schema: Schema) -> bool:
        """True only if the schema has infinitely many values."""
        term = self.algebra.values(schema).strings.term
        return term.longest == UNBOUNDED and search.is_endless(self.algebra.terms, term) and self.can_write(b'"')

    def has_distinct(self, schema: Schema, count: int, must_list: bool = False) -> bool:
        """Whether the schema has at least `count` values. Only listing them shows that none needs itself as an item."""
        if count == 1:
            return self.is_satisfiable(schema)
        if not must_list and count <= capacity(self, schema):
            return True
        examples = _examples(schema)
        while len(examples.found) < count:
            if examples.rest is not None and len(examples.found) + 1 == count:
                return self.is_satisfiable(examples.rest)
            if not self._find_one_more(schema, examples):
                return False
        return True

    def nth_example(self, schema: Schema, rank: int) -> object:
        """The schema must have more than `rank` values."""
        examples = _examples(schema)
        while len(examples.found) <= rank:
            is_found = self._find_one_more(schema, examples)
            assert is_found
        return examples.found[rank]

    def _find_one_more(self, schema: Schema, examples: Examples) -> bool:
        """Or turn from the scalars to the containers."""
        algebra = self.algebra
        algebra.meter.spend(10)
        rest, containers = examples.rest, examples.containers
        if rest is None or containers is None:
            values = algebra.values(schema)
            value = self.leftovers.first(values, examples.scalars)
            if value is NONE_LEFT:
                only = Values(0, NO_NUMBERS, algebra.no_strings, values.arrays, values.objects)
                examples.rest = examples.containers = Leaf(only) if examples.found else schema
            else:
                examples.scalars = examples.scalars.add(value)
                examples.found.append(value)
            return True
        if not self.is_satisfiable(rest):
            return False
        value = self.example(rest)
        if examples.rest is rest:  # a recursive schema may have needed this very example on the way
            examples.found.append(value)
            examples.rest = all_but(algebra, containers, examples.found[examples.scalars.size :])
        return True

    def proof(self, schema: Schema) -> Machine:
        """For a satisfiable schema without scalars: a shape whose witness is finite."""
        is_satisfiable = self.is_satisfiable(schema)
        assert is_satisfiable
        values = self.algebra.values(schema)
        return schema.proof or self.machine((values.arrays + values.objects)[0])  # an obvious value needed no proof

    def example(self, schema: Schema) -> object:
        """A short value of a satisfiable schema."""
        values = self.algebra.values(schema)
        if self.has_scalars(values):
            return self.nth_example(schema, 0)
        machine = self.proof(schema)
        self.algebra.meter.descend()
        value = machine.example()
        self.algebra.meter.ascend()
        return value


def _examples(schema: Schema) -> Examples:
    if schema.examples is None:
        schema.examples = Examples()
    return schema.examples
