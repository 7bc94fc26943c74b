"""Terms for the digits of numbers in a range and on a grid, whose liveness is arithmetic rather than a search."""

from __future__ import annotations

from math import gcd, lcm
from typing import Final

from mypy_extensions import mypyc_attr

from maskwright.automata.term import UNBOUNDED, Move, Term
from maskwright.automata.terms import Terms

_ZERO: Final = 0x30
_POINT: Final = (0x2E, 0x2F)
_POWERS: Final[list[int]] = [10**exponent for exponent in range(400)]


def power(exponent: int) -> int:
    if exponent < len(_POWERS):
        return _POWERS[exponent]
    result: int = 10**exponent
    return result


@mypyc_attr(acyclic=True)
class Layout:
    """A fixed-point notation with up to `decimals` digits after the point. Values count units of the last of them.

    Allowed are the multiples of `step` that are multiples of nothing in `avoided`.
    """

    def __init__(self, decimals: int, step: int, avoided: list[int], needs_point: bool) -> None:
        self.decimals = decimals
        self.step = step
        self.avoided = avoided
        self.needs_point = needs_point
        self.period = step
        self._coarse_steps = [step]
        self.key = f"digits {decimals} {step} {needs_point}"
        for other in avoided:
            self.period = lcm(self.period, other)
            self.key += f" {other}"

    def has_value(self, low: int, high: int, unwritten: int) -> bool:
        """Whether an allowed value from `low` to `high` ends in `unwritten` zeros."""
        step = power(unwritten) if self.step == 1 else self._coarse_step(unwritten)
        value = low + -low % step
        if not self.avoided:
            return value <= high
        if any(step % other == 0 for other in self.avoided):
            return False
        while value <= high:  # runs of avoided values are short
            if not any(value % other == 0 for other in self.avoided):
                return True
            value += step
        return False

    def _coarse_step(self, zeros: int) -> int:
        while len(self._coarse_steps) <= zeros:
            self._coarse_steps.append(lcm(self.step, power(len(self._coarse_steps))))
        return self._coarse_steps[zeros]


@mypyc_attr(acyclic=True)
class Digits(Term):
    """The rest of a number that has `places` digits to go, decimals included, and up to `spare` more before the point.

    Those digits must come to a value from `low` to `high`; with spare ones, only the first digit is bounded.
    `residue` is all that the layout needs to know of the digits so far, so that most states are shared.
    """

    def __init__(
        self, layout: Layout, places: int, spare: int, low: int, high: int, residue: int, after_point: bool
    ) -> None:
        super().__init__(False)
        self.layout = layout
        self.places = places
        self.spare = spare
        self.low = low
        self.high = high
        self.residue = residue
        self.after_point = after_point
        self.longest = places + spare + (0 if after_point or layout.decimals == 0 else 1)
        self.shortest = self._shortest()
        self.nullable = self.shortest == 0

    def _shortest(self) -> int:
        layout = self.layout
        decimals = min(self.places, layout.decimals)
        point = 0 if self.after_point else 1
        fewest = 1 if (self.places == layout.decimals if self.after_point else layout.needs_point) else 0
        start = self.residue * power(self.places)
        best = UNBOUNDED
        for extra in range(self.spare + 1):
            whole = self.places - decimals + extra
            if whole >= best:
                break
            low = (start + self.low) * power(extra)
            high = (start + self.high + 1) * power(extra) - 1
            if layout.step != 1 and not layout.has_value(low, high, 0):
                continue
            for written in range(fewest, min(decimals + 1, best - whole)):
                if layout.has_value(low, high, decimals - written):
                    best = min(best, whole + written + (point if written else 0))
                    break
        return best

    def derive(self, terms: Terms) -> list[Move]:
        layout = self.layout
        if self.places != layout.decimals or self.after_point:
            return self._digit_moves(terms, self.places - 1, self.spare) if self.places else []
        moves = self._digit_moves(terms, self.places, self.spare - 1) if self.spare else []
        if layout.decimals and terms.alphabet.contains(_POINT[0]):
            fraction = _state(terms, layout, self.places, 0, self.low, self.high, self.residue, True)
            moves.append(Move(terms.sets.of(_POINT), fraction))
        return moves

    def _digit_moves(self, terms: Terms, places: int, spare: int) -> list[Move]:
        layout = self.layout
        weight = power(places)
        modulus = 1 if layout.period == 1 else layout.period // gcd(layout.period, weight)
        first, last, low, high = 0, 9, 0, weight - 1
        if places < self.places:
            first, last, low, high = self.low // weight, self.high // weight, self.low % weight, self.high % weight
        moves: list[Move] = []
        digit = first
        while digit <= last:
            stop = last if modulus == 1 and first < digit < last else digit + 1
            chars = terms.sets.intersection(terms.sets.of((_ZERO + digit, _ZERO + stop)), terms.alphabet)
            least = low if digit == first else 0
            most = high if digit == last else weight - 1
            residue = (self.residue * 10 + digit) % modulus
            moves.append(Move(chars, _state(terms, layout, places, spare, least, most, residue, self.after_point)))
            digit = stop
        return moves


def fixed_width(terms: Terms, layout: Layout, width: int, low: int, high: int) -> Term:
    """The values from `low` to `high` with `width` digits before the point, leading zeros included."""
    places = width + layout.decimals
    return _state(terms, layout, places, 0, low, min(high, power(places) - 1), 0, False)


def positional(terms: Terms, layout: Layout, low: int, high: int) -> list[Term]:
    """The values from `low` to `high` as JSON writes them without an exponent, as alternatives."""
    if low > high:
        return []
    decimals = layout.decimals
    high += layout.step - 1 - high % layout.step  # no new values, but it may fill the last width
    narrowest = max(len(str(low)) - decimals, 1)
    widest = max(len(str(high)) - decimals, 1)
    if narrowest == widest:
        return [fixed_width(terms, layout, widest, low, high)]
    options: list[Term] = []
    if low != power(narrowest + decimals - 1):
        options.append(fixed_width(terms, layout, narrowest, low, high))
        narrowest += 1
    if high != power(widest + decimals) - 1:
        options.append(fixed_width(terms, layout, widest, power(widest + decimals - 1), high))
        widest -= 1
    if narrowest <= widest:
        places = narrowest + decimals
        options.append(
            _state(terms, layout, places, widest - narrowest, power(places - 1), power(places) - 1, 0, False)
        )
    return options


def _state(
    terms: Terms, layout: Layout, places: int, spare: int, low: int, high: int, residue: int, after_point: bool
) -> Term:
    if spare == 0 and layout.step != 1:  # move the bounds onto the grid, so that equal states have one key
        start = residue * power(places)
        low += -(start + low) % layout.step
        high -= (start + high) % layout.step
    if low > high:
        return terms.nothing
    key = (layout.key, places, spare, low, high, residue, after_point)
    found = terms.named.get(key)
    if found is None:
        found = Digits(layout, places, spare, low, high, residue, after_point)
        if found.shortest == UNBOUNDED:
            found = terms.nothing
        elif found.longest == 0:
            found = terms.empty
        else:
            found.exact = found.nullable or _spells_all_digits(terms)
            terms.register(found)
        terms.named[key] = found
        length = places + spare  # arithmetic on long integers
        terms.meter.spend(
            2 + (length >> 3) + (0 if layout.period == 1 else length * length >> 10) * (1 + len(layout.avoided))
        )
    return found


def _spells_all_digits(terms: Terms) -> bool:
    """If not, the arithmetic gives only a lower bound on the length, and the search takes over."""
    digits = terms.sets.of((_ZERO, _ZERO + 10))
    return terms.sets.intersection(digits, terms.alphabet) is digits and terms.alphabet.contains(_POINT[0])
