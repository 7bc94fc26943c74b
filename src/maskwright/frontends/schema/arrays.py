"""The automaton of an array shape."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from maskwright.automata.term import UNBOUNDED
from maskwright.frontends.schema.algebra import Schema
from maskwright.frontends.schema.conditions import TRUE, Count, Member
from maskwright.frontends.schema.machine import NO_SLOT, Machine, Position
from maskwright.frontends.schema.shapes import ArrayShape

if TYPE_CHECKING:
    from maskwright.frontends.schema.solver import Solver

_FEW_ITEMS: Final = 16


class ArrayMachine(Machine):
    def __init__(self, solver: Solver, shape: ArrayShape) -> None:
        super().__init__(solver, shape.condition)
        self.shape = shape
        self.has_unique_items = shape.unique
        self._most = shape.most if solver.can_write(b",") else min(shape.most, 1)
        self._uniform_from = max(len(shape.prefix), shape.least)  # from here on, only `most` tells indices apart
        for key in shape.condition.keys:
            self._uniform_from = max(self._uniform_from, int(key) + 1)
        for selector in self.selectors:
            self._uniform_from = max(self._uniform_from, selector.start)
        self._pools = self._make_pools() if shape.unique else []

    def _make_pools(self) -> list[Schema]:
        """Divide the items so that nothing in the shape tells two values of one pool apart."""
        algebra = self.algebra
        kinds = list(dict.fromkeys([*self.shape.prefix, self.shape.rest]))
        tested = [
            atom.schema for atom in self.conditions.atoms(self.shape.condition) if isinstance(atom, (Member, Count))
        ]
        pools = kinds if len(kinds) == 1 else [algebra.anything]
        for schema in dict.fromkeys(kinds + tested):
            algebra.meter.spend(2 * len(pools))
            halves = [algebra.both(pool, half) for pool in pools for half in (schema, algebra.negate(schema))]
            pools = [half for half in halves if not algebra.values(half).is_void(algebra)]
        return pools

    def pool(self, index: int) -> Schema:
        return self._pools[index]

    def has_required_members(self) -> bool:
        shape = self.shape
        if shape.least > self._most or not self.solver.can_write(b"[]"):
            return False
        for index in range(min(shape.least, len(shape.prefix) + 1)):
            self.algebra.meter.spend(1)
            if not self.solver.is_satisfiable(shape.item(index)):
                return False
        return True

    def can_end(self, position: Position) -> bool:
        return position.progress >= self.shape.least and position.condition.holds_at_end

    def is_plain(self, position: Position) -> bool:
        shape = self.shape
        if position.condition is not TRUE or not shape.unique:
            return position.condition is TRUE
        # A search would take the items one by one.
        return (
            shape.least > _FEW_ITEMS
            and not shape.prefix
            and len(self._pools) == 1
            and self.solver.has_distinct(self._pools[0], shape.least)
        )

    def members(self, position: Position) -> list[Position]:
        index = position.progress
        if index >= self._most:
            return []
        following = index + 1 if self._most < UNBOUNDED else min(index + 1, self._uniform_from)
        condition = position.condition
        if condition is not TRUE:
            self.algebra.meter.spend(len(self.selectors) >> 3)
            selected = frozenset([selector for selector in self.selectors if selector.start <= index])
            condition = self.conditions.after(condition, index, selected)
        item = self.shape.item(index)
        if not self.shape.unique:
            return [self.position(following, condition, (), item, NO_SLOT, NO_SLOT)]
        members: list[Position] = []
        is_needed = index < _FEW_ITEMS and not self.can_end(position)
        self.algebra.meter.spend(len(self._pools))
        for slot, pool in enumerate(self._pools):
            value = self.algebra.both(pool, item)
            used = None if value is self.algebra.nothing else self.take(position.used, slot, is_needed)
            if used is not None:
                members.append(self.position(following, condition, used, value, NO_SLOT, slot))
        return members

    def trials(self, position: Position) -> list[Position]:
        members = self.members(position)
        return members if position.progress < self._uniform_from else self.changing(position, members)

    def example(self) -> object:
        items: list[object] = []
        taken = [0] * len(self._pools)
        for member in self.witness():
            assert member.value is not None
            if member.pool == NO_SLOT:
                items.append(self.solver.example(member.value))
            else:
                items.append(self.solver.nth_example(self._pools[member.pool], taken[member.pool]))
                taken[member.pool] += 1
        return items
