"""How many distinct values a schema has at least. Most have so many that no output uses them up."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Final

from maskwright.automata import ranges
from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.frontends.schema.algebra import Schema
from maskwright.frontends.schema.machine import NO_SLOT, Machine, Position
from maskwright.frontends.schema.number_terms import number_term
from maskwright.frontends.schema.numbers import NO_NUMBERS, Number
from maskwright.frontends.schema.values import Values

if TYPE_CHECKING:
    from maskwright.frontends.schema.solver import Solver

PLENTY: Final = 1 << 30  # more values than any output has
_STEPS: Final = 48  # characters or members that an estimate looks at
_DISTINCT_DIGITS: Final = 14  # numbers that differ within so many digits are different doubles
_NEAR_UNDERFLOW: Final = Fraction(1, 10**290)  # where that no longer holds
_DIGITS: Final = (0x30, 0x3A)


def capacity(solver: Solver, schema: Schema, holders: set[object] | None = None) -> int:
    """A lower bound, of at most PLENTY. `holders` are known to hold any value of `schema`, however deep."""
    if holders is not None and schema in holders:  # each of its values then makes a larger one
        return PLENTY
    if schema.capacity < 0:
        schema.capacity = 0  # for a search that comes back to it
        holders = holders or set()
        holders.add(schema)
        meter = solver.algebra.meter
        meter.descend()
        values = solver.algebra.values(schema)
        count = _count_scalars(solver, values)
        for shape in values.arrays + values.objects:
            machine = solver.live_machine(shape) if count < PLENTY else None
            if machine is not None:
                count = max(count, room(machine, machine.start, holders))
        meter.ascend()
        holders.remove(schema)
        schema.capacity = min(count, PLENTY)
    return schema.capacity


def room(machine: Machine, start: Position, holders: set[object] | None = None) -> int:
    """A lower bound on the ways to write one more member or several, and end. It follows one path."""
    if start.room < 0 or holders:  # a holder may be met only from here
        start.room = max(start.room, 0)
        position = start
        ways = 1  # to get to `position`
        for _ in range(_STEPS):
            following = machine.next_of_witness(position)
            for member in machine.members(position):
                machine.algebra.meter.spend(1)
                outcome = machine.next_of_witness(member) if machine.is_live(member) else None
                if outcome is not None:
                    following = following or outcome
                    start.room = max(start.room, min(ways * _choices(machine, outcome, holders), PLENTY))
                    if start.room == PLENTY:
                        return PLENTY
            if following is None:
                break
            ways *= _choices(machine, following, holders)
            position = machine.after(following)
    return start.room


def _choices(machine: Machine, outcome: Position, holders: set[object] | None) -> int:
    assert outcome.value is not None
    if outcome.pool == NO_SLOT:
        return max(capacity(machine.solver, outcome.value, holders), 1)
    return PLENTY if capacity(machine.solver, machine.pool(outcome.pool), holders) == PLENTY else 1


def _count_scalars(solver: Solver, values: Values) -> int:
    count = len(solver.atoms(values))
    strings = values.strings
    if solver.can_write(b'"'):
        words = len([word for word in strings.words if solver.can_write_string(word)])
        count += max(count_texts(solver.algebra.terms, strings.term, False) - len(strings.barred), words)
    numbers = values.numbers
    if numbers is not NO_NUMBERS and not any(_is_tiny(edge) for edge in numbers.edges):
        terms = solver.arena.text.terms
        count += count_texts(terms, number_term(terms, numbers), True)
    return count


def _is_tiny(number: Number) -> bool:
    return not isinstance(number, int) and -_NEAR_UNDERFLOW < number < _NEAR_UNDERFLOW


def count_texts(terms: Terms, term: Term, is_number: bool) -> int:
    """Along one path of moves, where each character of a move makes another value."""
    terms.meter.spend(8)
    count = 0 if terms.is_empty(term) else 1
    for _ in range(_DISTINCT_DIGITS if is_number else _STEPS):
        widest = 0
        for move in terms.live_moves(term):
            bounds = move.chars.bounds
            if is_number and move.chars.high > _DIGITS[1]:  # an exponent
                continue
            width = max(ranges.count(ranges.intersection(bounds, _DIGITS) if is_number else bounds), 1)
            if width > widest:
                widest = width
                term = move.target
        if widest == 0 or count > 2 * PLENTY:
            break
        count *= widest
    return count
