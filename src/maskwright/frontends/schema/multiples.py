"""Boolean combinations of "is a multiple of", in disjunctive normal form."""

from collections.abc import Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import Final

from maskwright.errors import ConstraintError
from maskwright.limits import MAX_MULTIPLE_CASES, MAX_NUMBER_DIGITS, Meter

Number = int | Fraction
# The multiples of a step (0: all numbers) that are multiples of none of some avoided steps.
Grid = tuple[Number, tuple[Number, ...]]
Rule = tuple[Grid, ...]  # the union of its grids

ALWAYS: Final[Rule] = ((0, ()),)
NEVER: Final[Rule] = ()

TOO_LARGE: Final[int] = 10**MAX_NUMBER_DIGITS


def divides(step: Number, number: Number) -> bool:
    if isinstance(step, int) and isinstance(number, int):
        return number % step == 0
    return number.numerator * step.denominator % (number.denominator * step.numerator) == 0


def on_grid(step: Number, avoided: tuple[Number, ...], number: Number) -> bool:
    return (not step or divides(step, number)) and not any(divides(other, number) for other in avoided)


def holds(rule: Rule, number: Number) -> bool:
    return rule is ALWAYS or any(on_grid(step, avoided, number) for step, avoided in rule)


def weight(grids: Sequence[Grid]) -> int:
    """The steps in them."""
    return sum([1 + len(grid[1]) for grid in grids])


def both(left: Rule, right: Rule, meter: Meter) -> Rule:
    if left is right or right is ALWAYS or not left:
        return left
    if left is ALWAYS or not right:
        return right
    _check_size(len(left) * len(right) >> 3)
    return _simplified([_meet(one, other, meter) for one in left for other in right], meter)


def either(left: Rule, right: Rule, meter: Meter) -> Rule:
    if left is right or left is ALWAYS or not right:
        return left
    if right is ALWAYS or not left:
        return right
    grids = left + right
    if any(not step and len(avoided) == 1 and (avoided[0], ()) in grids for step, avoided in grids):
        return ALWAYS
    return _simplified(list(grids), meter)


def negated(rule: Rule, meter: Meter) -> Rule:
    if rule is ALWAYS:
        return NEVER
    result = ALWAYS
    for step, avoided in rule:
        outside: list[Grid] = [(other, ()) for other in avoided]
        if step:
            outside.append((0, (step,)))
        result = both(result, tuple(outside), meter)
    return result


def _meet(left: Grid, right: Grid, meter: Meter) -> Grid:
    meter.spend(2 + (len(left[1]) + len(right[1])) * (4 + len(left[1]) + len(right[1])) // 8)
    step = _common_multiple(left[0], right[0]) if left[0] and right[0] else left[0] or right[0]
    avoided: list[Number] = []
    for candidate in sorted(left[1] + right[1]):
        if not any(divides(other, candidate) for other in avoided):
            avoided.append(candidate)
    _check_size(len(avoided))
    return step, tuple(avoided)


def _common_multiple(left: Number, right: Number) -> Number:
    numerator = lcm(left.numerator, right.numerator)
    denominator = gcd(left.denominator, right.denominator)
    if numerator >= TOO_LARGE * denominator:
        raise ConstraintError(
            f"the common multiple of the values of multipleOf exceeds the limit of {MAX_NUMBER_DIGITS:,} digits"
        )
    return numerator if denominator == 1 else Fraction(numerator, denominator)


def _simplified(grids: list[Grid], meter: Meter) -> Rule:
    """Without the grids that are empty or lie within another."""
    kept: list[Grid] = []
    for grid in grids:
        meter.spend(1 + ((1 + len(grid[1])) * weight(kept) >> 3))
        if (not grid[0] or on_grid(0, grid[1], grid[0])) and not any(_covers(other, grid) for other in kept):
            kept = [other for other in kept if not _covers(grid, other)]
            kept.append(grid)
            _check_size(len(kept))
    return tuple(sorted(kept))


def _covers(outer: Grid, inner: Grid) -> bool:
    if outer[0] and not (inner[0] and divides(outer[0], inner[0])):
        return False
    return not any(on_grid(0, inner[1], avoided) for avoided in outer[1])


def _check_size(count: int) -> None:
    if count > MAX_MULTIPLE_CASES:
        raise ConstraintError(f"the combinations of multipleOf exceed the limit of {MAX_MULTIPLE_CASES} cases")
