"""The used arrays or objects that agree with the one being written, member by member.

They form a trie of histories, which grows with the items and only where the output has looked. A member's value is
*spent* if every way to go on after it gives a used item. Once no item agrees, the plain grammar takes over.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final

from maskwright.frontends.schema.conditions import Key
from maskwright.frontends.schema.constants import identity
from maskwright.frontends.schema.distinct.capacity import PLENTY, capacity, room
from maskwright.frontends.schema.distinct.history import NOTHING_USED, Fold, History
from maskwright.frontends.schema.distinct.leftovers import NONE_LEFT
from maskwright.frontends.schema.distinct.table import Table
from maskwright.frontends.schema.machine import NO_SLOT, Machine, Position
from maskwright.frontends.schema.objects import ObjectMachine

if TYPE_CHECKING:
    from maskwright.frontends.schema.distinct.unused import Unused


def can_follow(machine: Machine) -> bool:
    """Whether undeclared keys, if there are any, can always be followed by more."""
    if not isinstance(machine, ObjectMachine):
        return True
    if machine.pools() and machine.start.condition.has_counts:
        return False
    return all(capacity(machine.solver, pool.keys) == PLENTY for pool in machine.pools())


class Spot:
    """After `count` members, which the containers in `alike` have too. `taken` are the keys or items from pools."""

    def __init__(self, position: Position, alike: History, count: int, taken: History) -> None:
        self.position = position
        self.alike = alike
        self.count = count
        self.taken = taken


class Step:
    """One member, written out."""

    def __init__(self, outcome: Position, key: Key, value: object) -> None:
        self.outcome = outcome
        self.key = key
        self.value = value


class Lookalikes:
    """For the containers of one shape."""

    def __init__(self, unused: Unused, machine: Machine) -> None:
        self.unused = unused
        self.machine = machine
        self.meter = machine.algebra.meter
        self._members: dict[Position, list[Position]] = {}
        self._outcomes: dict[Position, list[Position]] = {}
        self._by_key = _ByKey(self)
        self._by_value: dict[Key, _ByValue] = {}
        self._last: dict[tuple[Key, int], _Last] = {}
        self._spent: dict[tuple[Key, int, Position], _Spent] = {}
        self.worst: dict[tuple[Position, int, int], object] = {}  # for the grammar

    def start(self, used: History) -> Spot:
        machine = self.machine
        return Spot(machine.start, used, 0, machine.no_keys() if isinstance(machine, ObjectMachine) else NOTHING_USED)

    def members(self, position: Position) -> list[Position]:
        """The live ones."""
        found = self._members.get(position)
        if found is None:
            machine = self.machine
            found = self._members[position] = [each for each in machine.members(position) if machine.is_live(each)]
        return found

    def outcomes(self, member: Position) -> list[Position]:
        found = self._outcomes.get(member)
        if found is None:
            found = self._outcomes[member] = self.machine.outcomes(member)
        return found

    def key(self, spot: Spot, member: Position) -> Key:
        """For a member from a pool, the first that it can have."""
        machine = self.machine
        if not isinstance(machine, ObjectMachine):
            return spot.count
        if member.pool == NO_SLOT:
            return machine.names[member.name]
        return str(self.unused.first(machine.pool(member.pool), spot.taken))

    def having(self, spot: Spot, key: Key) -> History:
        """The lookalikes that have the key. For an index, all of them."""
        if isinstance(key, int) or spot.alike.size == 0:
            return spot.alike
        return spot.alike.fold(self._by_key).get(key) or NOTHING_USED

    def last_values(self, spot: Spot, key: Key) -> History:
        """The values with which the container cannot end."""
        having = self.having(spot, key)
        if having.size == 0:
            return self._with_own_items(spot, NOTHING_USED)
        fold = self._last.get((key, spot.count))
        if fold is None:
            fold = self._last[key, spot.count] = _Last(key, spot.count)
        return self._with_own_items(spot, having.fold(fold))

    def spent_values(self, spot: Spot, key: Key, outcome: Position) -> History:
        """The values after which the container cannot go on, for a member that another can follow."""
        having = self.having(spot, key)
        after = self.machine.after(outcome)
        if having.size == 0 or having.size < room(self.machine, after):
            return self._with_own_items(spot, NOTHING_USED)
        fold = self._spent.get((key, spot.count, after))
        if fold is None:
            fold = self._spent[key, spot.count, after] = _Spent(self, key, spot.count, after)
        return self._with_own_items(spot, having.fold(fold))

    def _with_own_items(self, spot: Spot, values: History) -> History:
        if not self.machine.has_unique_items:
            return values
        return spot.taken if values.size == 0 else self.extended(values, spot.taken.values())

    def extended(self, history: History, values: list[object]) -> History:
        self.meter.spend(len(values))
        for value in values:
            history = history.add(value)
        return history

    def agreeing(self, having: History, key: Key, value: object) -> History:
        if having.size == 0:
            return having
        fold = self._by_value.get(key)
        if fold is None:
            fold = self._by_value[key] = _ByValue(self, key)
        return having.fold(fold).get(identity(value, True)) or NOTHING_USED

    def after(self, spot: Spot, step: Step) -> Spot:
        alike = self.agreeing(self.having(spot, step.key), step.key, step.value)
        taken = spot.taken
        if step.outcome.pool != NO_SLOT:
            taken = taken.add(step.value if self.machine.has_unique_items else step.key)
        return Spot(self.machine.after(step.outcome), alike, spot.count + 1, taken)

    def can_be_empty(self, used: History) -> bool:
        return self.machine.can_end(self.machine.start) and not used.fold(_HAS_EMPTY)

    def can_go_on(self, spot: Spot) -> bool:
        return spot.alike.size < room(self.machine, spot.position) or self._first_step(spot) is not None

    def first(self, used: History) -> object:
        """An unused container, or NONE_LEFT."""
        spot = self.start(used)
        is_empty = self.can_be_empty(used)
        if not is_empty and not self.can_go_on(spot):
            return NONE_LEFT
        steps = [] if is_empty else self.first_steps(spot)
        if isinstance(self.machine, ObjectMachine):
            return {step.key: step.value for step in steps}
        return [step.value for step in steps]

    def first_steps(self, spot: Spot) -> list[Step]:
        """One member or several, which end an unused container; none if there is no such."""
        steps: list[Step] = []
        is_last = False
        while not is_last:
            found = self._first_step(spot)
            if found is None:
                return []
            step, is_last = found
            steps.append(step)
            spot = self.after(spot, step)
        return steps

    def _first_step(self, spot: Spot) -> tuple[Step, bool] | None:
        """And whether the container ends with it."""
        self.meter.descend()
        shortest = self.machine.next_of_witness(spot.position)
        found = None if shortest is None else self._first_by(spot, shortest)
        for member in self.members(spot.position) if found is None else []:
            for outcome in self.outcomes(member) if found is None else []:
                found = found or self._first_by(spot, outcome)
        self.meter.ascend()
        return found

    def _first_by(self, spot: Spot, outcome: Position) -> tuple[Step, bool] | None:
        assert outcome.value is not None
        self.meter.spend(4)
        key = self.key(spot, outcome)
        after = self.machine.after(outcome)
        if self.machine.can_end(after):
            value = self.unused.first(outcome.value, self.last_values(spot, key))
            if value is not NONE_LEFT:
                return Step(outcome, key, value), True
            if not self.members(after):
                return None
        value = self.unused.first(outcome.value, self.spent_values(spot, key, outcome))
        return None if value is NONE_LEFT else (Step(outcome, key, value), False)


def has_member(container: Any, key: Key) -> bool:
    return key < len(container) if isinstance(key, int) else key in container


class _ByKey(Fold[Table[History]]):
    def __init__(self, lookalikes: Lookalikes) -> None:
        super().__init__(Table())
        self.meter = lookalikes.meter

    def step(self, state: Table[History], history: History) -> Table[History]:
        assert isinstance(history.last, dict)
        self.meter.spend(2 * len(history.last))
        for key in history.last:
            state = state.put(key, (state.get(key) or NOTHING_USED).add(history.last))
        return state


class _ByValue(Fold[Table[History]]):
    def __init__(self, lookalikes: Lookalikes, key: Key) -> None:
        super().__init__(Table())
        self.meter = lookalikes.meter
        self.key = key

    def step(self, state: Table[History], history: History) -> Table[History]:
        container: Any = history.last
        if not has_member(container, self.key):
            return state
        name = identity(container[self.key], True)
        self.meter.spend(2 + (len(name) >> 4))
        return state.put(name, (state.get(name) or NOTHING_USED).add(container))


class _Last(Fold[History]):
    def __init__(self, key: Key, count: int) -> None:
        super().__init__(NOTHING_USED)
        self.key = key
        self.count = count

    def step(self, state: History, history: History) -> History:
        container: Any = history.last
        return state.add(container[self.key]) if len(container) == self.count + 1 else state


class _Spent(Fold[History]):
    def __init__(self, lookalikes: Lookalikes, key: Key, count: int, after: Position) -> None:
        super().__init__(NOTHING_USED)
        self.lookalikes = lookalikes
        self.key = key
        self.count = count
        self.after = after

    def step(self, state: History, history: History) -> History:
        container: Any = history.last
        if len(container) <= self.count + 1:
            return state
        value = container[self.key]
        lookalikes = self.lookalikes
        # Where undeclared keys have come, more always can: which they were makes no difference.
        taken = lookalikes.start(NOTHING_USED).taken
        if lookalikes.machine.has_unique_items:
            taken = lookalikes.extended(taken, container[: self.count + 1])
        spot = Spot(self.after, lookalikes.agreeing(history, self.key, value), self.count + 1, taken)
        return state if lookalikes.can_go_on(spot) else state.add(value)


class _HasEmpty(Fold[bool]):
    def step(self, state: bool, history: History) -> bool:
        return state or not history.last


_HAS_EMPTY: Final = _HasEmpty(False)
