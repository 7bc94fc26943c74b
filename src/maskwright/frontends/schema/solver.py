"""Which schemas have a value that can be written, and what such values are."""

from __future__ import annotations

import json
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Final

from maskwright.automata import search
from maskwright.automata.term import UNBOUNDED
from maskwright.engine.arena import Arena
from maskwright.frontends.schema.algebra import Algebra, Schema
from maskwright.frontends.schema.arrays import ArrayMachine
from maskwright.frontends.schema.constants import all_but
from maskwright.frontends.schema.machine import Machine
from maskwright.frontends.schema.number_terms import number_term
from maskwright.frontends.schema.numbers import NO_NUMBERS
from maskwright.frontends.schema.objects import ObjectMachine
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape, Shape
from maskwright.frontends.schema.values import ATOM_SPELLINGS, Values

_DECODER: Final = json.JSONDecoder(parse_float=Decimal)


def spell_string(text: str) -> bytes:
    """The one spelling of a constant string or a declared key, without its opening quote."""
    return encode_basestring(text).encode("utf-8", "backslashreplace")[1:]


def parse_value(text: str | bytes | bytearray) -> object:
    return _DECODER.raw_decode(text if isinstance(text, str) else text.decode())[0]


class Examples:
    """Distinct values of a schema, in a fixed order, and the schema without them."""

    def __init__(self, schema: Schema) -> None:
        self.found: list[object] = []
        self.rest = schema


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
            if isinstance(shape, ObjectShape):
                shape.machine = ObjectMachine(self, shape)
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

    def has_distinct(self, schema: Schema, count: int) -> bool:
        """Whether the schema has at least `count` values."""
        if count == 1 and schema.examples is None:
            return self.is_satisfiable(schema)
        if schema.examples is None:
            schema.examples = Examples(schema)
        examples = schema.examples
        while len(examples.found) + 1 < count:
            if not self._find_one_more(schema, examples):
                return False
        return len(examples.found) >= count or self.is_satisfiable(examples.rest)

    def nth_example(self, schema: Schema, rank: int) -> object:
        """The schema must have more than `rank` values."""
        if schema.examples is None:
            schema.examples = Examples(schema)
        while len(schema.examples.found) <= rank:
            is_found = self._find_one_more(schema, schema.examples)
            assert is_found
        return schema.examples.found[rank]

    def _find_one_more(self, schema: Schema, examples: Examples) -> bool:
        rest = examples.rest
        if not self.is_satisfiable(rest):
            return False
        value = self.example(rest)
        if examples.rest is rest:  # a recursive schema may have needed this very example on the way
            examples.rest = all_but(self.algebra, schema, [*examples.found, value])
            examples.found.append(value)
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
        if self._has_numbers(values):
            terms = self.arena.text.terms
            return parse_value(search.example(terms, number_term(terms, values.numbers)))
        if self._has_strings(values):
            words = [(len(word), word) for word in values.strings.words if self.can_write_string(word)]
            terms = self.algebra.terms
            return min(words)[1] if words else search.example(terms, values.strings.open_term(terms))
        if self.atoms(values):
            return parse_value(self.atoms(values)[0])
        machine = self.proof(schema)
        self.algebra.meter.descend()
        value = machine.example()
        self.algebra.meter.ascend()
        return value
