"""Interned character sets, so that an operation on large Unicode classes is done once."""

from typing import Final

from mypy_extensions import mypyc_attr

from maskwright.automata import ranges
from maskwright.automata.ranges import Ranges
from maskwright.limits import Meter

_FEW: Final = 64
_SET_BYTES: Final = 200
_BOUND_BYTES: Final = 40


@mypyc_attr(acyclic=True)
class CharSet:
    def __init__(self, id: int, bounds: Ranges) -> None:
        self.id = id
        self.bounds = bounds
        self.low = bounds[0] if bounds else 0
        self.high = bounds[-1] if bounds else 0

    def contains(self, code: int) -> bool:
        return self.low <= code < self.high and (len(self.bounds) == 2 or ranges.contains(self.bounds, code))


class CharSets:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._interned: dict[Ranges, CharSet] = {}
        self._unions: dict[int, CharSet] = {}
        self._intersections: dict[int, CharSet] = {}
        self._differences: dict[int, CharSet] = {}
        self.empty = CharSet(0, ())
        self._interned[()] = self.empty

    def of(self, bounds: Ranges) -> CharSet:
        self._meter.charge(len(bounds) >> 6)
        found = self._interned.get(bounds)
        if found is None:
            self._meter.charge(len(bounds) >> 2)
            self._meter.nbytes += _SET_BYTES + _BOUND_BYTES * len(bounds)
            found = self._interned[bounds] = CharSet(len(self._interned), bounds)
        return found

    def union(self, left: CharSet, right: CharSet) -> CharSet:
        if left is right or right is self.empty:
            return left
        if left is self.empty:
            return right
        key = left.id << 30 | right.id
        found = self._unions.get(key)
        if found is None:
            found = self._unions[key] = self._result(left, right, ranges.union(left.bounds, right.bounds))
        return found

    def union_of(self, members: list[CharSet]) -> CharSet:
        """Many are sorted together, since adding one at a time is quadratic."""
        if len(members) <= _FEW:
            whole = self.empty
            for member in members:
                whole = self.union(whole, member)
            return whole
        pairs: list[tuple[int, int]] = []
        for member in set(members):
            bounds = member.bounds
            self._meter.spend(1 + (len(bounds) >> 2))
            pairs.extend([(bounds[index], bounds[index + 1] - 1) for index in range(0, len(bounds), 2)])
        return self.of(ranges.from_pairs(pairs))

    def intersection(self, left: CharSet, right: CharSet) -> CharSet:
        if left is right:
            return left
        if left.high <= right.low or right.high <= left.low:
            return self.empty
        key = left.id << 30 | right.id
        found = self._intersections.get(key)
        if found is None:
            found = self._intersections[key] = self._result(left, right, ranges.intersection(left.bounds, right.bounds))
        return found

    def difference(self, left: CharSet, right: CharSet) -> CharSet:
        if left is right:
            return self.empty
        if left.high <= right.low or right.high <= left.low:
            return left
        key = left.id << 30 | right.id
        found = self._differences.get(key)
        if found is None:
            found = self._differences[key] = self._result(left, right, ranges.difference(left.bounds, right.bounds))
        return found

    def _result(self, left: CharSet, right: CharSet, bounds: Ranges) -> CharSet:
        self._meter.charge((len(left.bounds) + len(right.bounds) + 8) >> 4)
        return self.of(bounds)
