"""The automaton of an object shape."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import TYPE_CHECKING, Final

from maskwright.automata.term import Term
from maskwright.engine.exclusion import WordSet
from maskwright.frontends.schema.algebra import Schema
from maskwright.frontends.schema.conditions import FALSE, TRUE, Condition, Member, Selector
from maskwright.frontends.schema.distinct.history import History, blank_history
from maskwright.frontends.schema.machine import NO_SLOT, Machine, Position
from maskwright.frontends.schema.numbers import NO_NUMBERS
from maskwright.frontends.schema.shapes import ObjectShape
from maskwright.frontends.schema.strings import StringSet

if TYPE_CHECKING:
    from maskwright.frontends.schema.solver import Solver

MANY_NAMES: Final = 128


class KeyPool:
    """Undeclared keys that nothing in the shape tells apart."""

    def __init__(self, strings: StringSet, keys: Schema, value: Schema, selected: frozenset[Selector]) -> None:
        self.term = strings.term
        self.strings = strings  # `term` without the names
        self.keys = keys
        self.value = value
        self.selected = selected


class ObjectMachine(Machine):
    """Names come in runs, one for each `properties`, that keep their order; the `free` names come anywhere.

    Undeclared keys follow all runs.
    """

    def __init__(self, solver: Solver, shape: ObjectShape) -> None:
        condition = shape.condition
        if not solver.can_write(b","):
            condition = solver.algebra.conditions.join(True, [condition, solver.algebra.size_between(0, 1)])
        super().__init__(solver, condition)
        self.shape = shape
        self._is_closed = solver.closes_objects and shape.declares and not shape.speaks_of_others
        self._slots: dict[str, int] = {}
        self._run_ends: tuple[int, ...] = ()
        if not solver.any_key_order:
            for order in shape.orders:
                self._add_names(order)
                self._run_ends += (len(self._slots),)
        self._first_free = len(self._slots)
        if len(shape.orders) != 1 or len(shape.named) != len(self._slots):
            self._add_names(shape.named)
        self._add_names(shape.required)
        if condition is not TRUE:
            self._add_names([str(atom.key) for atom in self.conditions.atoms(condition) if isinstance(atom, Member)])
            for selector in self.selectors:
                self.algebra.meter.spend(len(selector.names) >> 2)
                self._add_names(sorted(selector.names))
        if self._is_closed:  # a key that a branch declares with any value leaves no trace in the condition
            self._add_names(shape.mentioned)
        self.names = tuple(self._slots)
        self._bit_work = len(self.names) >> 10  # of an operation on all their bits
        solver.algebra.meter.spend(2 + (len(self.names) >> 2) + len(shape.required) * (self._bit_work >> 4))
        self.required = 0
        for name in shape.required:
            self.required |= 1 << self._slots[name]
        self.is_one_run = self._run_ends == (len(self.names),)
        self._last_named: list[Position | None] = [None] * len(self.names)
        self._selections: dict[int, frozenset[Selector]] = {}
        self._pools: list[KeyPool] | None = None
        self._no_keys: History | None = None

    def _add_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._slots:
                self._slots[name] = len(self._slots)

    def _value(self, slot: int) -> Schema:
        name = self.names[slot]
        if not self.solver.can_write_string(name) or (self._is_closed and self._is_stray(name)):
            return self.algebra.nothing
        return self.shape.member(self.algebra, name)

    def _is_stray(self, name: str) -> bool:
        """Whether only something that the object must not be has named it."""
        shape = self.shape
        if name in shape.named or self.required >> self._slots[name] & 1 != 0 or name in shape.mentioned:
            return False
        self.algebra.meter.spend(len(shape.patterns))
        return not any(self.algebra.terms.matches(pattern, name) for pattern in shape.patterns)

    def no_keys(self) -> History:
        """Before the first undeclared key, which may not repeat a name either."""
        if self._no_keys is None:
            self._no_keys = blank_history(WordSet.of(list(self.names)))
        return self._no_keys

    def pools(self) -> list[KeyPool]:
        if self._pools is None:
            algebra = self.algebra
            rules = self.shape.rules
            if self._is_closed:
                rules = [
                    *rules,
                    (algebra.terms.complement(algebra.terms.union(list(self.shape.patterns))), algebra.nothing),
                ]
            pools: list[KeyPool] = []
            names = frozenset(self.names)
            for term, holding in self._divide_keys(rules):
                algebra.meter.spend(4 + (len(rules) + len(self.selectors) >> 3))
                within = set(holding)
                value = algebra.all_of([schema for rule_term, schema in rules if rule_term in within])
                strings = StringSet(term, names)
                selected = frozenset([selector for selector in self.selectors if selector.term in within])
                pools.append(KeyPool(strings, algebra.scalars(0, NO_NUMBERS, strings), value, selected))
            self._pools = pools
        return self._pools

    def _divide_keys(self, rules: list[tuple[Term, Schema]]) -> list[tuple[Term, list[Term]]]:
        """The keys that no rule forbids, in disjoint cells, each with the terms that hold it."""
        terms = self.algebra.terms
        allowed = terms.anything
        dividing = [selector.term for selector in self.selectors]
        for term, schema in rules:
            if schema is self.algebra.nothing:
                allowed = terms.without(allowed, term)
            else:
                dividing.append(term)
        cells: list[tuple[Term, list[Term]]] = [] if terms.is_empty(allowed) else [(allowed, [])]
        for term in dict.fromkeys(dividing):
            divided: list[tuple[Term, list[Term]]] = []
            for cell, within in cells:
                terms.meter.spend(3 + (len(within) >> 4))
                inside = terms.intersection([cell, term])
                outside = terms.without(cell, term)
                if terms.is_empty(inside):
                    divided.append((cell, within))
                elif terms.is_empty(outside):
                    divided.append((cell, [*within, term]))
                else:
                    is_whole = terms.is_empty(terms.without(term, cell))  # then the plain term serves, and is faster
                    divided += [(term if is_whole else inside, [*within, term]), (outside, within)]
            cells = divided
        return cells

    def pool(self, index: int) -> Schema:
        return self.pools()[index].keys

    def has_required_members(self) -> bool:
        self.algebra.meter.spend(len(self.shape.required) >> 2)
        for name in self.shape.required:
            if not self.solver.is_satisfiable(self._value(self._slots[name])):
                return False
        return self.solver.can_write(b'{":}' if self.shape.required else b"{}")

    def can_end(self, position: Position) -> bool:
        return self.required & ~position.progress == 0 and position.condition.holds_at_end

    def is_plain(self, position: Position) -> bool:
        return position.condition is TRUE

    def members(self, position: Position) -> list[Position]:
        members: list[Position] = []
        if not self.solver.can_write(b'":'):
            return members
        start = 0
        for stop in self._run_ends:
            closed = position.progress
            condition = position.condition
            still_open = ~closed >> start
            for slot in range(start + (still_open & -still_open).bit_length() - 1, stop):
                if closed >> slot & 1 == 0:
                    closed |= 1 << slot
                    members.append(self._named(closed, condition, position.used, slot))
                    if self.required >> slot & 1 != 0:
                        break
                    if condition is not TRUE:
                        condition = self.conditions.without(condition, self.names[slot])
            start = stop
        for slot in range(self._first_free, len(self.names)):
            if position.progress >> slot & 1 == 0:
                members.append(self._named(position.progress | 1 << slot, position.condition, position.used, slot))
        self.algebra.meter.spend(len(members) * (1 + self._bit_work) >> 1)
        return members + self.undeclared(position)

    def open_names(self, position: Position) -> int:
        """The bits of the names that `members` would offer."""
        self.algebra.meter.spend((1 + len(self._run_ends)) * (1 + self._bit_work))
        unwritten = ~position.progress if self.solver.can_write(b'":') else 0
        found = unwritten & (1 << len(self.names)) - (1 << self._first_free)
        start = 0
        for stop in self._run_ends:
            run = unwritten & (1 << stop) - (1 << start)
            due = run & self.required
            found |= run & 2 * (due & -due) - 1  # up to the first required name; all, if there is none
            start = stop
        return found

    def can_hold(self, slot: int) -> bool:
        return self.solver.is_satisfiable(self._value(slot))

    def plain_member(self, position: Position, slot: int) -> Position:
        """One of `members`, at a position without a condition."""
        run = bisect_right(self._run_ends, slot)
        start = slot if run == len(self._run_ends) else self._run_ends[run - 1] if run > 0 else 0
        return self._named(position.progress | (2 << slot) - (1 << start), TRUE, position.used, slot)

    def _named(self, closed: int, condition: Condition, used: tuple[int, ...], slot: int) -> Position:
        if condition is TRUE and not used:
            # In declared order a name leads to the same position from everywhere, so one is enough to keep.
            last = self._last_named[slot]
            if last is None or last.progress != closed:
                last = self._last_named[slot] = Position(closed, TRUE, used, self._value(slot), slot, NO_SLOT)
            return last
        if condition is not TRUE:
            condition = self.conditions.after(condition, self.names[slot], self._selecting(slot))
        return self.position(closed, condition, used, self._value(slot), slot, NO_SLOT)

    def _selecting(self, slot: int) -> frozenset[Selector]:
        found = self._selections.get(slot)
        if found is None:
            name = self.names[slot]
            terms = self.algebra.terms
            terms.meter.spend(len(self.selectors) * (4 + len(name)) >> 3)
            selected = [each for each in self.selectors if name not in each.names and terms.matches(each.term, name)]
            found = self._selections[slot] = frozenset(selected)
        return found

    def undeclared(self, position: Position) -> list[Position]:
        skipped = (1 << self._first_free) - 1 & ~position.progress
        if skipped & self.required != 0 or not self.pools():
            return []
        condition = position.condition
        self.algebra.meter.spend(len(self.pools()) + (len(condition.keys) * (1 + self._bit_work) >> 3))
        for key in position.condition.keys:
            if skipped >> self._slots[str(key)] & 1 != 0:
                condition = self.conditions.without(condition, key)
        return self._from_pools(position.progress | skipped, condition, position.used)

    def _from_pools(self, progress: int, condition: Condition, used_before: tuple[int, ...]) -> list[Position]:
        members: list[Position] = []
        for slot, pool in enumerate(self.pools()):
            used = None if condition is FALSE else self.take(used_before, slot)
            if used is not None:
                following = self.conditions.after(condition, None, pool.selected)
                members.append(self.position(progress, following, used, pool.value, NO_SLOT, slot))
        return members

    def trials(self, position: Position) -> list[Position]:
        """Decide the first name that matters; undeclared keys come last."""
        condition = position.condition
        if not self.solver.can_write(b'":'):
            return []
        relevant = (1 << len(self.names)) - 1 if condition.has_counts else self.required
        if not condition.has_counts:
            self.algebra.meter.spend(len(condition.keys) * (1 + self._bit_work) >> 3)
            for key in condition.keys:
                relevant |= 1 << self._slots[str(key)]
        relevant &= ~position.progress
        if relevant == 0:
            return self.changing(position, self.undeclared(position))
        bit = relevant & -relevant
        slot = bit.bit_length() - 1
        present = self._named(position.progress | bit, condition, position.used, slot)
        if self.required & bit != 0:
            return [present]
        without = self.conditions.without(condition, self.names[slot])
        return [self.between(position.progress | bit, without, position.used), present]

    def example(self) -> object:
        members: dict[object, object] = {}
        taken: dict[int, int] = {}
        for member in self.witness():
            assert member.value is not None
            if member.pool == NO_SLOT:
                members[self.names[member.name]] = self.solver.example(member.value)
            else:
                rank = taken[member.pool] = taken.get(member.pool, -1) + 1
                members[self.solver.nth_example(self.pool(member.pool), rank)] = self.solver.example(member.value)
        return members


class _LongRun(ObjectMachine):
    """Many names in one run, and no condition. `progress` counts the names that are past, where bits would make each
    step cost their number.
    """

    def __init__(self, solver: Solver, shape: ObjectShape) -> None:
        super().__init__(solver, shape)
        count = len(self.names)
        required = set(shape.required)
        self._due = [count] * (count + 1)  # by progress: the next required slot
        for slot in range(count - 1, -1, -1):
            self._due[slot] = slot if self.names[slot] in required else self._due[slot + 1]

    def can_end(self, position: Position) -> bool:
        return self._due[position.progress] == len(self.names)

    def members(self, position: Position) -> list[Position]:
        slots = range(position.progress, self._stop(position))
        self.algebra.meter.spend(len(slots) >> 1)
        return [self.plain_member(position, slot) for slot in slots] + self.undeclared(position)

    def open_names(self, position: Position) -> int:
        return (1 << self._stop(position) - position.progress) - 1 << position.progress

    def _stop(self, position: Position) -> int:
        return min(self._due[position.progress] + 1, len(self.names))

    def plain_member(self, position: Position, slot: int) -> Position:
        return self._named(slot + 1, TRUE, position.used, slot)

    def undeclared(self, position: Position) -> list[Position]:
        return self._from_pools(len(self.names), TRUE, position.used) if self.can_end(position) else []

    def trials(self, position: Position) -> list[Position]:
        return [] if self.can_end(position) else [self.plain_member(position, self._due[position.progress])]


def object_machine(solver: Solver, shape: ObjectShape) -> ObjectMachine:
    machine = ObjectMachine(solver, shape)
    is_long_run = len(machine.names) > MANY_NAMES and machine.is_one_run and machine.start.condition is TRUE
    return _LongRun(solver, shape) if is_long_run and solver.can_write(b'":') else machine
