"""Sets of numbers by value, closed under intersection, union and complement."""

from __future__ import annotations

from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from typing import Final

from mypy_extensions import mypyc_attr

from maskwright.frontends.schema import multiples
from maskwright.frontends.schema.multiples import ALWAYS, NEVER, TOO_LARGE, Rule
from maskwright.limits import MAX_NUMBER_DIGITS, Meter

Number = int | Fraction

SAFE_INTEGER: Final = 1 << 53  # doubles hold every integer up to here


@mypyc_attr(native_class=False)
class RoundedInt(int):
    """The decimal value of a large float such as 1e40, which a validator compares as a slightly different integer."""


def check_number(value: object) -> None:
    """Raises ValueError unless `value` is a JSON number of a size that we take."""
    if isinstance(value, int):
        is_too_long = not -SAFE_INTEGER <= value <= SAFE_INTEGER and abs(value) >= TOO_LARGE
    elif isinstance(value, float) and isfinite(value):
        is_too_long = False
    elif isinstance(value, Decimal) and value.is_finite():
        is_too_long = value.adjusted() >= MAX_NUMBER_DIGITS or int(value.as_tuple().exponent) < -MAX_NUMBER_DIGITS
    else:
        raise ValueError(
            f"{value if isinstance(value, (float, Decimal)) else type(value).__name__} is not a JSON number"
        )
    if is_too_long:
        raise ValueError(f"the number exceeds the limit of {MAX_NUMBER_DIGITS:,} digits on either side of the point")


def to_number(value: object) -> Number:
    """The exact value of an int, a Decimal or the `repr` of a float. An integral value gives an int."""
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        if abs(value) <= SAFE_INTEGER and value == int(value):
            return int(value)
        number = _ratio(Decimal(repr(float(value))))
        if isinstance(number, int) and number != int(value):
            rounded: Number = RoundedInt(number)
            return rounded
        return number
    assert isinstance(value, Decimal)
    return _ratio(value)


def _ratio(value: Decimal) -> Number:
    numerator, denominator = value.as_integer_ratio()
    return numerator if denominator == 1 else Fraction(numerator, denominator)


@mypyc_attr(acyclic=True)
class NumberSet:
    """Immutable. The sorted `edges` cut the number line into open intervals, and `rules` has one rule for each.

    `members` says which edges belong to the set. Draft 4's validators disagree on whether `1.0` is an integer:
    where that matters, `strict` is the set as those who say no read texts with a fraction or an exponent.
    """

    def __init__(
        self, edges: list[Number], members: list[bool], rules: list[Rule], strict: NumberSet | None = None
    ) -> None:
        self.edges = edges
        self.members = members
        self.rules = rules
        self.strict = strict
        self._key: Hashable = None

    @property
    def key(self) -> Hashable:
        """Equal for two sets only if they have the same spellings."""
        if self._key is None:
            edges = tuple([edge_key(edge) for edge in self.edges])
            strict = None if self.strict is None else self.strict.key
            self._key = ("numbers", edges, tuple(self.members), tuple(self.rules), strict)
        return self._key

    def intersect(self, other: NumberSet, meter: Meter) -> NumberSet:
        if self is other or other is ALL_NUMBERS or self is NO_NUMBERS:
            return self
        if self is ALL_NUMBERS or other is NO_NUMBERS:
            return other
        if self.strict is None and other.strict is None:
            return _combine(self, other, True, None, meter)
        return _combine(self, other, True, (self.strict or self).intersect(other.strict or other, meter), meter)

    def union(self, other: NumberSet, meter: Meter) -> NumberSet:
        if self is other or other is NO_NUMBERS or self is ALL_NUMBERS:
            return self
        if self is NO_NUMBERS or other is ALL_NUMBERS:
            return other
        if self.strict is None and other.strict is None:
            return _combine(self, other, False, None, meter)
        return _combine(self, other, False, (self.strict or self).union(other.strict or other, meter), meter)

    def complement(self, meter: Meter) -> NumberSet:
        if self is ALL_NUMBERS or self is NO_NUMBERS:
            return NO_NUMBERS if self is ALL_NUMBERS else ALL_NUMBERS
        meter.spend(len(self.edges) >> 2)
        members = [not member for member in self.members]
        rules = [multiples.negated(rule, meter) for rule in self.rules]
        return _make(self.edges, members, rules, None if self.strict is None else self.strict.complement(meter))

    def undisputed(self, meter: Meter) -> NumberSet:
        """The members that may be written with a fraction or an exponent."""
        return self if self.strict is None else _combine(self, self.strict, True, None, meter)


ALL_NUMBERS: Final = NumberSet([], [], [ALWAYS])
NO_NUMBERS: Final = NumberSet([], [], [NEVER])
INTEGERS: Final = NumberSet([], [], [((1, ()),)])
PLAIN_INTEGERS: Final = NumberSet([], [], INTEGERS.rules, NO_NUMBERS)


def at_least(bound: Number, exclusive: bool) -> NumberSet:
    return NumberSet([bound], [not exclusive], [NEVER, ALWAYS])


def at_most(bound: Number, exclusive: bool) -> NumberSet:
    return NumberSet([bound], [not exclusive], [ALWAYS, NEVER])


def multiples_of(step: Number) -> NumberSet:
    return NumberSet([], [], [((step, ()),)])


def exactly(numbers: list[Number]) -> NumberSet:
    # Fractions compare slowly: after a first sort by integers, the exact sort has next to nothing to move.
    ordered = numbers if all(isinstance(number, int) for number in numbers) else sorted(numbers, key=_rough_order)
    edges: list[Number] = []
    for number in sorted(ordered):
        if not edges or edges[-1] != number:
            edges.append(number)
    return _make(edges, [True] * len(edges), [NEVER] * (len(edges) + 1), None)


def edge_key(edge: Number) -> Hashable:
    """Hashes faster than a Fraction, and tells a RoundedInt from its value."""
    if isinstance(edge, int):
        return (edge,) if isinstance(edge, RoundedInt) else edge
    return edge.numerator, edge.denominator


def _rough_order(number: Number) -> int:
    return (number.numerator << 64) // number.denominator


def _make(edges: list[Number], members: list[bool], rules: list[Rule], strict: NumberSet | None) -> NumberSet:
    if not edges:
        if not rules[0]:
            if strict is None or strict is NO_NUMBERS:
                return NO_NUMBERS
        elif rules[0] is ALWAYS and (strict is None or strict is ALL_NUMBERS):
            return ALL_NUMBERS
    return NumberSet(edges, members, rules, strict)


def _combine(
    left: NumberSet, right: NumberSet, intersecting: bool, strict: NumberSet | None, meter: Meter
) -> NumberSet:
    """Merge the edges, and keep those at which something changes."""
    edges: list[Number] = []
    members: list[bool] = []
    rules = [_join(left.rules[0], right.rules[0], intersecting, meter)]
    i = 0
    j = 0
    while i < len(left.edges) or j < len(right.edges):
        from_left = j == len(right.edges) or (i < len(left.edges) and left.edges[i] <= right.edges[j])
        edge = left.edges[i] if from_left else right.edges[j]
        from_right = not from_left or (j < len(right.edges) and right.edges[j] == edge)
        in_left = left.members[i] if from_left else multiples.holds(left.rules[i], edge)
        in_right = right.members[j] if from_right else multiples.holds(right.rules[j], edge)
        if from_left:
            i += 1
        if from_right:
            j += 1
        member = (in_left and in_right) if intersecting else (in_left or in_right)
        rule = _join(left.rules[i], right.rules[j], intersecting, meter)
        meter.spend((1 if isinstance(edge, int) else 3) + (multiples.weight(rule) - 1 if rule else 0))
        if rule != rules[-1] or member != multiples.holds(rule, edge):
            edges.append(edge)
            members.append(member)
            rules.append(rule)
    return _make(edges, members, rules, strict)


def _join(left: Rule, right: Rule, intersecting: bool, meter: Meter) -> Rule:
    return multiples.both(left, right, meter) if intersecting else multiples.either(left, right, meter)
