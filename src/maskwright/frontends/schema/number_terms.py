"""The JSON spellings of a set of numbers: texts that are in the set both as exact decimals and as doubles."""

import sys
from fractions import Fraction
from math import gcd, inf, nextafter, ulp
from typing import Final

from maskwright.automata import ranges
from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.frontends.schema.digits import Layout, fixed_width, positional, power
from maskwright.frontends.schema.multiples import Grid, on_grid
from maskwright.frontends.schema.numbers import SAFE_INTEGER, Number, NumberSet, RoundedInt, edge_key, to_number

# Runs of digits end here, unless a constant, a bound or a step needs more.
_WHOLE_DIGITS: Final = 40
_DECIMALS: Final = 24
_TRAILING_ZEROS: Final = 3
_EXPONENT_DIGITS: Final = 3

# `repr` writes an exponent below 1e-4 and from 1e16 on; people write one from 1e3 on.
_SMALL_EXPONENT: Final = -5
_LARGE_EXPONENT: Final = 16
_ROUND_EXPONENT: Final = 3

_LARGEST: Final[Number] = to_number(sys.float_info.max)
_SMALLEST: Final[Number] = to_number(5e-324)
_BELOW_ONE: Final[Number] = to_number(nextafter(1.0, 0.0))
_KEY_BYTES_PER_EDGE: Final = 50
_WHOLE: Final = Layout(0, 1, [], False)


class _Span:
    """The members of a grid between two bounds that are not negative. A `high` of None is no bound."""

    def __init__(self, grid: Grid, low: Number, low_open: bool, high: Number | None, high_open: bool) -> None:
        self.step = grid[0]
        self.avoided = grid[1]
        self.low = low
        self.low_open = low_open
        self.high = high
        self.high_open = high_open


def number_term(terms: Terms, numbers: NumberSet) -> Term:
    key = numbers.key
    found = terms.named.get(key)
    if found is None:
        texts: list[Term] = []
        negated: list[Term] = []
        _collect(terms, numbers.undisputed(terms.meter), False, texts, negated)
        if numbers.strict is not None:
            _collect(terms, numbers, True, texts, negated)
        if negated:
            texts.append(terms.concat(terms.literal("-"), terms.union(negated)))
        found = terms.named[key] = terms.union(texts)
        terms.meter.nbytes += _KEY_BYTES_PER_EDGE * len(numbers.edges)
    return found


def equal_numbers(terms: Terms, number: Number, decimals: int) -> Term:
    """Every text with up to `decimals` digits after the point that has the value of `number`, or its double."""
    size = -number if number < 0 else number
    low = high = size
    if size <= _LARGEST:
        double = float(size)
        low = min(size, (Fraction(double) + Fraction(nextafter(double, 0.0))) / 2)
        high = max(size, Fraction(double) + Fraction(ulp(double)) / 2)
    is_huge = size >= SAFE_INTEGER  # parsers tell such integers apart, unless they have a point or an exponent
    layout = Layout(decimals, 1, [], is_huge)
    texts = positional(terms, layout, _units_above(low, -decimals, False), _units_below(high, -decimals, False))
    if is_huge and isinstance(size, int):
        texts.append(terms.literal(str(size)))
    for exponent in range(_magnitude(low), _magnitude(high) + 1) if size else range(0):
        unit = exponent - decimals
        least = max(_units_above(low, unit, False), power(decimals))
        mantissas = fixed_width(terms, Layout(decimals, 1, [], False), 1, least, _units_below(high, unit, False))
        texts.append(terms.concat(mantissas, _exponents(terms, exponent, exponent)))
    sign = terms.literal("-")
    return terms.concat(terms.empty if number > 0 else sign if number < 0 else terms.optional(sign), terms.union(texts))


def _collect(terms: Terms, numbers: NumberSet, plain: bool, texts: list[Term], negated: list[Term]) -> None:
    """Add the spellings of the set to `texts`, or without their sign to `negated`. If `plain`, digits only."""
    edges = numbers.edges
    lone = list(numbers.members)
    for index, rule in enumerate(numbers.rules):
        low = edges[index - 1] if index else None
        high = edges[index] if index < len(edges) else None
        for grid in rule:
            low_open = low is None or not (numbers.members[index - 1] and on_grid(grid[0], grid[1], low))
            high_open = high is None or not (numbers.members[index] and on_grid(grid[0], grid[1], high))
            if not low_open:
                lone[index - 1] = False
            if not high_open and high != 0:
                lone[index] = False
            below_zero = low is None or low.numerator < 0
            above_zero = high is None or high.numerator > 0
            if above_zero:
                span = _Span(
                    grid, 0 if low is None or below_zero else low, low_open and not below_zero, high, high_open
                )
                texts.append(_span_term(terms, span, plain))
            if below_zero:
                near = 0 if high is None or above_zero else _negated(high)
                span = _Span(grid, near, high_open and not above_zero, None if low is None else _negated(low), low_open)
                negated.append(_span_term(terms, span, plain))
    _collect_constants(terms, [edge for index, edge in enumerate(edges) if lone[index]], plain, texts, negated)


def _collect_constants(
    terms: Terms, constants: list[Number], plain: bool, texts: list[Term], negated: list[Term]
) -> None:
    words: list[str] = []  # the bulk of large enums: integers that have no spelling with an exponent
    fractions: list[str] = []
    for number in constants:
        if isinstance(number, int) and abs(number) < SAFE_INTEGER and (not number or number % power(_ROUND_EXPONENT)):
            words.append(str(number))
        elif not plain and _is_short_fraction(number):
            fractions.append(repr(float(number)))
        else:
            is_negative = number.numerator < 0
            size = _negated(number) if is_negative else number
            span = _Span((Fraction(1, power(_decimals(size))), ()), size, False, size, False)
            (negated if is_negative else texts).append(_span_term(terms, span, plain))
    if fractions:
        terms.meter.spend(8 * len(fractions))
        texts.append(terms.concat(terms.words(fractions), terms.repeat(terms.literal("0"), 0, _TRAILING_ZEROS)))
    if words:
        terms.meter.spend(len(words))
        zeros = terms.concat(terms.literal("."), terms.repeat(terms.literal("0"), 1, _TRAILING_ZEROS))
        texts.append(terms.concat(terms.words(words), terms.empty if plain else terms.optional(zeros)))


def _is_short_fraction(number: Number) -> bool:
    """Whether `repr` writes it exactly, and it has no spelling with an exponent."""
    size = abs(number.numerator)
    denominator = number.denominator
    return (
        denominator > 1
        and size * power(4) >= denominator
        and power(7) % denominator == 0
        and size < power(8) * denominator
    )


def _span_term(terms: Terms, span: _Span, plain: bool) -> Term:
    high = None if span.high is None else edge_key(span.high)
    key = ("span", edge_key(span.low), span.low_open, high, span.high_open, span.step, span.avoided, plain)
    found = terms.named.get(key)
    if found is None:
        terms.meter.spend(20 if isinstance(span.low, int) and span.low < SAFE_INTEGER else 120)
        # Large bounds fall differently among integers and among doubles, so that each gets its own term.
        apart = plain or span.low >= SAFE_INTEGER or (span.high is not None and span.high > SAFE_INTEGER)
        options = _plain_forms(terms, span) if apart else []
        if not plain:
            options += _double_forms(terms, span, apart)
        found = terms.named[key] = terms.union(options)
    return found


def _plain_forms(terms: Terms, span: _Span) -> list[Term]:
    """Texts that parsers read as integers."""
    low = _units_above(span.low, 0, span.low_open)
    if isinstance(span.low, RoundedInt):
        low = max(low, _units_above(int(float(span.low)), 0, span.low_open))
    high = power(_whole_digits(span)) - 1
    if span.high is not None:
        high = min(high, _units_below(span.high, 0, span.high_open))
        if isinstance(span.high, RoundedInt):
            high = min(high, _units_below(int(float(span.high)), 0, span.high_open))
    return positional(terms, _layout(span, 0, 0, False), low, high)


def _double_forms(terms: Terms, span: _Span, needs_point: bool) -> list[Term]:
    """Texts that parsers read as doubles, and unless it `needs_point`, the plain integers among their values."""
    if span.low > _LARGEST:
        return []
    whole_steps = bool(span.step) and isinstance(span.step, int)
    low = _inner_bound(span.low, span.low_open, 1, whole_steps)
    high = _LARGEST
    if span.high is not None and span.high <= _LARGEST:
        high = _inner_bound(span.high, span.high_open, -1, whole_steps)
    lacks_integers = not on_grid(0, span.avoided, 1)
    if lacks_integers:
        low = max(low, _SMALLEST)
        high = min(high, SAFE_INTEGER // 2)
    if low > high:
        return []
    precision = max(_precision(low), _precision(high))
    decimals = _decimals(span.step) + _TRAILING_ZEROS if span.step else precision
    most = min(_units_below(high, -decimals, False), power(_whole_digits(span) + decimals) - 1)
    layout = _layout(span, -decimals, decimals, needs_point)
    options = positional(terms, layout, _units_above(low, -decimals, False), most)
    if lacks_integers:
        options = [terms.intersection([terms.union(options), _clear_of_integers(terms, max(decimals, _DECIMALS))])]
        high = min(high, _BELOW_ONE)
    low = max(low or span.step, _SMALLEST)
    if low <= high:
        _add_exponent_forms(terms, span, low, high, precision, options)
    return options


def _add_exponent_forms(terms: Terms, span: _Span, low: Number, high: Number, precision: int, out: list[Term]) -> None:
    first = _magnitude(low)
    last = _magnitude(high)
    # The grid is the same for all mantissas below its steps, and again once they have run out of factors 2 and 5.
    free_below = _magnitude(span.avoided[0]) if span.avoided else last
    steady_from = max([other.numerator.bit_length() for other in (span.step, *span.avoided)])
    exponent = first
    while exponent <= last:
        is_free = not span.step and (not span.avoided or exponent < free_below)
        if not is_free and _SMALL_EXPONENT < exponent < _ROUND_EXPONENT:
            exponent = _ROUND_EXPONENT
            continue
        # A model that starts on 3.7 where only integers will do must be stopped, not led on to 3.7e+16.
        decimals = precision if is_free or exponent < 0 or first >= _LARGE_EXPONENT else 0
        if span.step and exponent < 0:
            decimals = max(min(decimals, exponent + _decimals(span.step) + _TRAILING_ZEROS), 0)
        unit = exponent - decimals
        least = _units_above(low, unit, False) if exponent == first else power(decimals)
        most = _units_below(high, unit, False) if exponent == last else power(decimals + 1) - 1
        layout = Layout(decimals, 1, [], False) if is_free else _layout(span, unit, decimals, False)
        until = exponent
        if least == power(decimals) and exponent < last:
            if is_free:
                until = min(free_below, last) - 1
            elif unit >= steady_from:
                until = last - 1
        terms.meter.spend(5)
        mantissas = fixed_width(terms, layout, 1, least, most)
        if mantissas is not terms.nothing:
            out.append(terms.concat(mantissas, _exponents(terms, exponent, until)))
        exponent = until + 1


def _exponents(terms: Terms, first: int, last: int) -> Term:
    key = ("exponents", first, last)
    found = terms.named.get(key)
    if found is None:
        upward = terms.concat(terms.optional(terms.literal("+")), _padded(terms, max(first, 0), last))
        downward = terms.concat(terms.literal("-"), _padded(terms, max(-last, 0), -first))
        found = terms.named[key] = terms.concat(terms.chars(ranges.of("eE")), terms.union([upward, downward]))
    return found


def _padded(terms: Terms, low: int, high: int) -> Term:
    return terms.union([fixed_width(terms, _WHOLE, width, low, high) for width in range(1, _EXPONENT_DIGITS + 1)])


def _clear_of_integers(terms: Terms, decimals: int) -> Term:
    """Texts without an exponent that do not round to an integer: the margin doubles at each power of two."""
    key = ("clear of integers", decimals)
    found = terms.named.get(key)
    if found is None:
        layout = Layout(decimals, 1, [], True)
        one = power(decimals)
        options: list[Term] = []
        for bits in range(53):
            margin = (one >> (54 - bits)) + 1
            whole = terms.union(positional(terms, _WHOLE, 1 << bits >> 1, (1 << bits) - 1))
            options.append(terms.concat(whole, fixed_width(terms, layout, 0, margin if bits else 1, one - margin)))
        found = terms.named[key] = terms.union(options)
    return found


def _inner_bound(bound: Number, is_open: bool, inward: int, whole_steps: bool) -> Number:
    """A closed bound within which no text rounds onto the wrong side of `bound`, and which loses no `repr`."""
    if isinstance(bound, int) and bound < SAFE_INTEGER and (whole_steps or not is_open):
        return bound + inward if is_open else bound
    if not bound:
        return _SMALLEST
    double = float(bound)
    # Validators compare a double with an integer exactly, and hold any other bound as a double itself.
    error = (int(double) - bound) * inward if isinstance(bound, int) and not isinstance(bound, RoundedInt) else 0
    if error > 0 or (error == 0 and not is_open):
        return bound + inward if is_open else bound
    double = nextafter(double, inward * inf)
    return _LARGEST + 1 if double == inf else to_number(double)


def _whole_digits(span: _Span) -> int:
    """Enough for the first few members, and for an upper bound that the schema itself writes out."""
    digits = _WHOLE_DIGITS
    for size in (span.low, span.step):
        if size > SAFE_INTEGER:
            digits = max(digits, _magnitude(size) + 4)
    if span.high is not None and span.high > SAFE_INTEGER and (span.step or not isinstance(span.high, RoundedInt)):
        digits = max(digits, _magnitude(span.high) + 1)
    return digits


def _precision(bound: Number) -> int:
    """The decimals that it takes to reach a bound, with an exponent if it is small."""
    if isinstance(bound, int) or bound is _SMALLEST:
        return _DECIMALS
    magnitude = _magnitude(bound)
    return max(_DECIMALS, _decimals(bound) + (magnitude if magnitude <= _SMALL_EXPONENT else 0))


def _layout(span: _Span, unit: int, decimals: int, needs_point: bool) -> Layout:
    step = _in_units(span.step, unit) if span.step else 1
    return Layout(decimals, step, [_in_units(other, unit) for other in span.avoided], needs_point)


def _in_units(step: Number, unit: int) -> int:
    """The fewest units of 10 ** `unit` that make a multiple of `step`."""
    numerator, denominator = _ratio(step, unit)
    return numerator // gcd(numerator, denominator)


def _units_above(bound: Number, unit: int, is_open: bool) -> int:
    numerator, denominator = _ratio(bound, unit)
    return (numerator - (0 if is_open else 1)) // denominator + 1


def _units_below(bound: Number, unit: int, is_open: bool) -> int:
    numerator, denominator = _ratio(bound, unit)
    return (numerator - (1 if is_open else 0)) // denominator


def _ratio(number: Number, unit: int) -> tuple[int, int]:
    """`number` divided by 10 ** `unit`."""
    return number.numerator * power(max(-unit, 0)), number.denominator * power(max(unit, 0))


def _magnitude(number: Number) -> int:
    """The exponent of a positive number's first digit."""
    numerator = number.numerator
    denominator = number.denominator
    if numerator >= denominator:
        return len(str(numerator // denominator)) - 1
    return -len(str((denominator - 1) // numerator))


def _decimals(number: Number) -> int:
    """How many digits a decimal number has after its point."""
    denominator = number.denominator
    count = 0
    while denominator > 1:
        denominator //= 10 if denominator % 10 == 0 else 2 if denominator % 2 == 0 else 5
        count += 1
    return count


def _negated(number: Number) -> Number:
    if isinstance(number, RoundedInt):
        rounded: Number = RoundedInt(-number)
        return rounded
    return -number
