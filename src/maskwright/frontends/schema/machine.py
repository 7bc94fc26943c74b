"""A shape as an automaton over members, and the search that keeps it out of dead ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from maskwright.frontends.schema.algebra import Leaf, Schema
from maskwright.frontends.schema.conditions import FALSE, Condition, Count, Junction, Selector, ValueTest
from maskwright.frontends.schema.values import NO_SHAPES, Values, unite

if TYPE_CHECKING:
    from maskwright.frontends.schema.solver import Solver

NO_SLOT: Final = -1


class Position:
    """Between members, or, with a `value`, at a member whose value the condition may still have to test.

    `progress` is an index in an array, and in an object the bits of the names that can no longer come.
    Unique items and undeclared keys come from pools of interchangeable values: `used` counts them for each pool.
    """

    def __init__(
        self, progress: int, condition: Condition, used: tuple[int, ...], value: Schema | None, name: int, pool: int
    ) -> None:
        self.progress = progress
        self.condition = condition
        self.used = used
        self.value = value
        self.name = name
        self.pool = pool
        self.is_live = False
        self.dead_in_epoch = -1
        self.proof: Position | None = None  # a next step towards the end
        self.room = -1  # kept by `capacity.room`


class Machine:
    def __init__(self, solver: Solver, condition: Condition) -> None:
        self.solver = solver
        self.algebra = solver.algebra
        self.conditions = solver.algebra.conditions
        self.has_unique_items = False
        self.selectors: tuple[Selector, ...] = ()
        if condition.has_counts:
            counts = [atom.selector for atom in self.conditions.atoms(condition) if isinstance(atom, Count)]
            self.selectors = tuple(dict.fromkeys(counts))
        self._positions: dict[tuple[int, int, tuple[int, ...], Schema | None, int, int], Position] = {}
        self.start = Position(0, condition, (), None, NO_SLOT, NO_SLOT)

    def has_required_members(self) -> bool:
        """Whether the members that the plain shape demands can be written. All else assumes so."""
        raise NotImplementedError

    def can_end(self, position: Position) -> bool:
        raise NotImplementedError

    def is_plain(self, position: Position) -> bool:
        """Whether the required members are all that it takes to end from here."""
        raise NotImplementedError

    def members(self, position: Position) -> list[Position]:
        """Every member that could be written next, dead ends included."""
        raise NotImplementedError

    def trials(self, position: Position) -> list[Position]:
        """Enough next steps for a search to find the end if there is one, the shortest ways first."""
        raise NotImplementedError

    def pool(self, index: int) -> Schema:
        raise NotImplementedError

    def example(self) -> object:
        """A value of the shape, which must have one."""
        raise NotImplementedError

    def position(
        self, progress: int, condition: Condition, used: tuple[int, ...], value: Schema | None, name: int, pool: int
    ) -> Position:
        key = (progress, condition.id, used, value, name, pool)
        found = self._positions.get(key)
        if found is None:
            self.algebra.meter.spend(2 + (progress.bit_length() >> 9) + (len(used) >> 3))
            found = self._positions[key] = Position(progress, condition, used, value, name, pool)
        return found

    def between(self, progress: int, condition: Condition, used: tuple[int, ...]) -> Position:
        return self.position(progress, condition, used, None, NO_SLOT, NO_SLOT)

    def after(self, member: Position) -> Position:
        return self.between(member.progress, member.condition, member.used)

    def take(self, used: tuple[int, ...], pool: int, is_needed: bool = False) -> tuple[int, ...] | None:
        """The counts after one more value from a pool, or None if it has run out. A witness may hold what is needed."""
        source = self.pool(pool)
        if self.solver.is_endless(source):
            return used
        counts = list(used) + [0] * (pool + 1 - len(used))
        counts[pool] += 1
        return tuple(counts) if self.solver.has_distinct(source, counts[pool], is_needed) else None

    def outcomes(self, member: Position) -> list[Position]:
        """The live ways to decide all the tests of a member's value."""
        if member.condition.test is None:
            return [member]
        found: list[Position] = []
        pending = [member]
        while pending:
            self.algebra.meter.spend(1)
            position = pending.pop()
            if position.condition.test is None:
                found.append(position)
            else:
                pending.extend([step for step in self._steps(position) if self.is_live(step)])
        return list(dict.fromkeys(found))

    def changing(self, position: Position, members: list[Position]) -> list[Position]:
        """Of members that only the condition can ask for, the ways to decide them that change it."""
        found: list[Position] = []
        pending = members[::-1]
        while pending:
            self.algebra.meter.spend(1)
            member = pending.pop()
            assert member.value is not None
            if member.condition is position.condition or member.condition is FALSE:
                continue
            if member.condition.test is None:
                found.append(member)
            elif self.solver.is_satisfiable(member.value):
                pending.extend(self._steps(member)[::-1])
        return found

    def next_of_witness(self, position: Position) -> Position | None:
        """The next member, with its tests decided, on a short way from a live position to the end."""
        while position.value is not None or not self.can_end(position):
            if position.value is not None and position.condition.test is None:
                return position
            if position.proof is None:
                position.proof = next(step for step in self._steps(position) if self.is_live(step))
            position = position.proof
        return None

    def witness(self) -> list[Position]:
        members: list[Position] = []
        member = self.next_of_witness(self.start)
        while member is not None:
            self.algebra.meter.spend(3)
            members.append(member)
            member = self.next_of_witness(self.after(member))
        return members

    def is_live(self, start: Position) -> bool:
        """Depth first. Every step makes progress, so there are no cycles."""
        verdict = self._verdict(start)
        if verdict is not None:
            return verdict
        path = [(start, self._steps(start)[::-1])]
        while path:
            self.algebra.meter.spend(2)
            position, untried = path[-1]
            if not untried:
                position.dead_in_epoch = self.solver.epoch
                path.pop()
                if path and path[-1][1] and self._has_hopeless_part(path[-1][0]):
                    path[-1][1].clear()
                continue
            step = untried.pop()
            verdict = self._verdict(step)
            if verdict is None:
                path.append((step, self._steps(step)[::-1]))
            elif verdict:
                for earlier, _ in reversed(path):
                    if not earlier.is_live:
                        earlier.is_live = True
                        earlier.proof = step
                    step = earlier
                return True
        return False

    def _has_hopeless_part(self, position: Position) -> bool:
        """One demand that cannot be met would be tried with every way of meeting the others."""
        condition = position.condition
        if position.value is not None or not isinstance(condition, Junction) or not condition.needs_all:
            return False
        self.algebra.meter.descend()
        is_hopeless = not all(
            self.is_live(self.between(position.progress, part, position.used)) for part in condition.parts
        )
        self.algebra.meter.ascend()
        return is_hopeless

    def _verdict(self, position: Position) -> bool | None:
        if position.is_live:
            return True
        if position.condition is FALSE or position.dead_in_epoch == self.solver.epoch:
            return False
        if position.value is not None and not self.solver.is_satisfiable(position.value):
            return False
        if self.is_plain(position) or (position.value is None and self.can_end(position)):
            position.is_live = True
            return True
        return None

    def _steps(self, position: Position) -> list[Position]:
        value = position.value
        test = position.condition.test
        if value is None:
            return self.trials(position)
        if test is None:
            return [self.after(position)]
        return [
            self.position(
                position.progress,
                self.conditions.decide(position.condition, verdicts),
                position.used,
                self.algebra.both(value, narrowing),
                position.name,
                position.pool,
            )
            for narrowing, verdicts in self._cases(position.condition, test, value)
        ]

    def _cases(self, condition: Condition, test: ValueTest, value: Schema) -> list[tuple[Schema, dict[Schema, bool]]]:
        """Parts that cover `value`, each with its verdict on the schema of `test`, and maybe on others."""
        algebra = self.algebra
        tests = [atom for atom in self.conditions.atoms(condition) if isinstance(atom, ValueTest)]
        if _is_constant(test.schema):  # constants exclude each other, so all are decided at once
            outside = {other.schema: False for other in tests if _is_constant(other.schema)}
            none = algebra.negate(Leaf(unite(algebra, [algebra.values(schema) for schema in outside])))
            algebra.meter.spend(len(outside) * len(outside) >> 2)
            return [(none, outside), *[(schema, outside | {schema: True}) for schema in outside]]
        if not algebra.values(value).has_containers():
            return self._scalar_cases(list(dict.fromkeys([other.schema for other in tests])), value)
        inside_case = (test.schema, {test.schema: True})
        is_ever_bad = any(other.schema is test.schema and not other.inside for other in tests)
        if not is_ever_bad and algebra.values(test.schema).has_containers():
            # Being inside can only help, so the case that does without it need not be kept outside.
            return [(algebra.anything, {test.schema: False}), inside_case]
        return [(algebra.negate(test.schema), {test.schema: False}), inside_case]

    def _scalar_cases(self, tested: list[Schema], value: Schema) -> list[tuple[Schema, dict[Schema, bool]]]:
        """Sets of scalars are cheap to divide, and fall into few parts, so all tests are decided at once."""
        algebra = self.algebra
        cells: list[tuple[Values, dict[Schema, bool]]] = [(algebra.values(value), {})]
        for schema in tested:
            algebra.meter.spend(len(cells) * (2 + (len(cells[0][1]) >> 5)))
            divided: list[tuple[Values, dict[Schema, bool]]] = []
            for cell, verdicts in cells:
                halves = [cell.intersect(algebra, algebra.signed_values(schema, negated)) for negated in (False, True)]
                has_inside, has_outside = [self.solver.has_scalars(half) for half in halves]
                if has_inside and has_outside:
                    divided += [(halves[1], verdicts | {schema: False}), (halves[0], verdicts | {schema: True})]
                else:
                    verdicts[schema] = has_inside
                    numbers = halves[0 if has_inside else 1].numbers  # draft 4's `1.0` is in neither half
                    divided.append((Values(cell.atoms, numbers, cell.strings, NO_SHAPES, NO_SHAPES), verdicts))
            cells = divided
        return [(Leaf(cell), verdicts) for cell, verdicts in cells]


def _is_constant(schema: Schema) -> bool:
    return isinstance(schema, Leaf) and schema.is_constant
