"""Number sets and their spellings, against Fraction arithmetic and `json.loads`."""

import json
import math
import operator
import random
import re
import struct
import sys
from decimal import Decimal
from fractions import Fraction

import pytest

from maskwright.automata import ranges, search
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError
from maskwright.frontends.schema.number_terms import number_term
from maskwright.frontends.schema.numbers import (
    ALL_NUMBERS,
    INTEGERS,
    NO_NUMBERS,
    PLAIN_INTEGERS,
    at_least,
    at_most,
    check_number,
    exactly,
    multiples_of,
    to_number,
)
from maskwright.limits import Meter

JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
BOUNDS = [
    *(0, 1, -1, 2, 9, 10, 60, 99, 100, -90, 1000, 65535, 2**53, 2**53 + 1, 2**63 - 1, -(2**63), 2**64, 10**45 + 7),
    *(0.1, 0.5, -2.5, 7.25, 0.01, 1e-5, 2.5e-7, 1e-300, 5e-324, 0.30000000000000004, 99999999999999.98),
    *(1e16, 1e22, 1e23, -1e40, 1.5e300, sys.float_info.max),
]
STEPS = [1, 2, 3, 5, 10, 15, 1000, 86400, 0.5, 0.25, 0.01, 1.5, 0.3, 1e-8, 0.123456789, 7e-6]


METER = Meter()
METER.start_step(10**12)


def new_terms(alphabet=ranges.SCALAR_VALUES, work=10**9):
    meter = Meter()
    meter.start_step(work)
    return Terms(alphabet, meter)


def build(formula):
    kind, *arguments = formula
    if kind in COMPARISONS:
        return (at_least if ">" in kind else at_most)(to_number(arguments[0]), "=" not in kind)
    if kind == "multiple":
        return multiples_of(to_number(arguments[0]))
    if kind == "in":
        return exactly([to_number(value) for value in arguments])
    if kind in ("integer", "plain"):
        return INTEGERS if kind == "integer" else PLAIN_INTEGERS
    if kind == "not":
        return build(arguments[0]).complement(METER)
    result = ALL_NUMBERS if kind == "and" else NO_NUMBERS
    for part in arguments:
        result = result.intersect(build(part), METER) if kind == "and" else result.union(build(part), METER)
    return result


def satisfies(formula, text, reading):
    """The reading is "exact", "loaded" (as `json.loads` gives it) or "draft 4" (loaded, and 1.0 is not plain)."""
    kind, *arguments = formula
    if kind == "not":
        return not satisfies(arguments[0], text, reading)
    if kind in ("and", "or"):
        return (all if kind == "and" else any)(satisfies(part, text, reading) for part in arguments)
    if kind == "multiple":
        return Fraction(text) % Fraction(str(arguments[0])) == 0
    value = Fraction(text) if reading == "exact" else json.loads(text)
    if reading == "exact":
        arguments = [Fraction(str(argument)) for argument in arguments]
    if kind == "plain" and reading == "draft 4":
        return isinstance(value, int)
    if kind in ("integer", "plain"):
        return value == int(value)
    return value in arguments if kind == "in" else COMPARISONS[kind](value, arguments[0])


def is_valid(formula, text):
    if not JSON_NUMBER.fullmatch(text) or json.loads(text) in (math.inf, -math.inf):
        return False
    return all(satisfies(formula, text, reading) for reading in ("exact", "loaded", "draft 4"))


def random_formula(rng, kinds, depth=3):
    if depth and rng.random() < 0.75:
        kind = rng.choice(["and", "and", "or", "not"])
        return (kind, *(random_formula(rng, kinds, depth - 1) for _ in range(1 if kind == "not" else 2)))
    kind = rng.choice(kinds)
    if kind in ("integer", "plain"):
        return (kind,)
    if kind == "in":
        return (kind, *rng.sample(BOUNDS, 3))
    return kind, rng.choice(STEPS if kind == "multiple" else BOUNDS)


def random_formulas(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        # Multiples are read exactly and integers as loaded, so the two together have no one oracle.
        yield rng, random_formula(rng, [*COMPARISONS, "in", *rng.choice([["multiple"] * 3, ["integer", "plain"]])])


def random_text(rng, terms, term):
    """Walks the term, mostly along its extreme digits, and checks that no prefix is a dead end."""
    text = ""
    pick = rng.choice([min, max, rng.choice])
    while True:
        options = [chr(code) for move in terms.live_moves(term) for code in range(128) if move.chars.contains(code)]
        assert term.nullable or options, text
        assert search.shortest_length(terms, term) == (
            0 if term.nullable else 1 + min(search.shortest_length(terms, move.target) for move in terms.moves(term))
        )
        if not options or (term.nullable and rng.random() < 0.1):
            return text
        digits = [option for option in options if option.isdigit()]
        text += pick(digits) if digits and rng.random() < 0.8 else rng.choice(options)
        term = terms.step(term, ord(text[-1]))


def probes(rng):
    """What `json.dumps` writes for numbers at, next to and far from the bounds."""
    values = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(5)]
    values += [rng.uniform(-1, 1) * 10 ** rng.randint(-8, 17) for _ in range(10)]
    values += [float(Fraction(str(step)) * rng.randint(-999, 999)) for step in STEPS]
    for bound in rng.sample(BOUNDS, 15):
        values += [bound, -bound, float(bound), math.nextafter(bound, math.inf), math.nextafter(bound, -math.inf)]
        values += [int(bound) + offset for offset in (-1, 0, 1) if abs(bound) < 1e20]
    return [repr(value) for value in values if math.isfinite(value) and repr(value) != "-0.0"]


@pytest.mark.parametrize("seed", range(4))
def test_every_spelling_is_valid_in_every_reading(seed):
    terms = new_terms()
    for rng, formula in random_formulas(seed, 100):
        term = number_term(terms, build(formula))
        if not terms.is_empty(term):
            for text in [search.example(terms, term), *(random_text(rng, terms, term) for _ in range(12))]:
                assert is_valid(formula, text), (formula, text)


@pytest.mark.parametrize("seed", range(4))
def test_reprs_are_allowed_exactly_when_valid(seed):
    terms = new_terms()
    for rng, formula in random_formulas(100 + seed, 60):
        numbers = build(formula)
        term = number_term(terms, numbers)
        has_grid = re.search("multiple|integer|plain", str(formula))
        for text in probes(rng):
            alone = numbers.intersect(exactly([to_number(Decimal(text))]), METER)
            assert any(alone.members) == satisfies(formula, text, "exact"), (formula, text)
            if terms.matches(term, text):
                assert is_valid(formula, text), (formula, text)
            elif not re.search(r"\d{41}", text) and not (has_grid and re.search(r"\..*e\+", text)):
                assert not is_valid(formula, text), (formula, text)


@pytest.mark.parametrize(
    ("formula", "allowed", "refused"),
    [
        (
            ("and",),
            "0 -0 -0.0 3.0 2.50 1e-05 2.5e-07 1e+22 3E4 0.00012345678901234567 5e-324 1.7976931348623157e+308",
            f"3. 3.e4 .5 03 +3 - 3e NaN 1e999 1.8e308 1e-999 {'1' * 41} 0.{'1' * 25} 1e0001",
        ),
        (("integer",), "0 -7 1.0 1.000 3E4 1e+22 1e308 18446744073709551615", "1.5 1.0000 3.7e+16 1e-3 1e309"),
        (("plain",), "0 -7 18446744073709551615", "1.0 3E4 1.5"),
        (("not", ("plain",)), "1.5 1e-05", "1 1.0 1e3"),
        (("not", ("not", ("plain",))), "1", "1.0 1.5"),
        (("or", ("plain",), ("not", ("plain",))), "1 1.0 1.5", ""),
        (("or", ("plain",), (">=", 0)), "-1 1.0 1.5", "-1.0 -1.5"),
        (("not", ("integer",)), "1.0000000000000002 4503599627370495.5", "1.0000000000000001 9007199254740992.5"),
        (("and", (">", 0), ("<", 1)), "0.9999999999999999 5e-324", "0.99999999999999999999 0.0 -0 1e-999 1.0 1e0"),
        ((">", 2**53), "9007199254740993 9007199254740994.0", "9007199254740993.0"),
        (("in", 0, -7, 30000, 2.5), "0 0.0 -7 -7.00 3E4 30000 2.50", "-0 7 -7.0000 3 2.51"),
        ((">=", 0), "0 0.0", "-0 -0.0"),
        (("<=", 2**63 - 1), "9223372036854775807 9.2e18", "9223372036854775807.0 9223372036854775808"),
        (("not", ("in", 1, 0)), "1.0000000000000002 10 -1", "1 1.0 1e0 1.00000000000000000001 -0 -0.0 0.00"),
        (("and", ("integer",), (">=", 1e40)), f"1e40 1.5e+40 2{'0' * 40}", f"1{'0' * 40} 9e39"),
        (("in", 10**40), f"1{'0' * 40}", "1e40"),
        (("in", 1e40), "1e40 1e+40 1.0e40", f"1{'0' * 40}"),
        (("in", 10**400 + 1), f"1{'0' * 399}1", "1e400"),
        (("and", ("integer",), ("<=", 2**256)), str(2**256), str(2**256 + 1)),
        (("in", Decimal("0." + "123" * 14)), "0." + "123" * 14, "0.12312312312312312"),
        (("multiple", 0.01), "0.07 19.99 19.990 1e3", "0.001 3.141e+16"),
        (("multiple", 1e-8), "2.5e-07 0.00000025 12391239123", "2.5e-08"),
        (("multiple", 10**60), f"0 7{'0' * 60} 1e60", "1e59"),
    ],
)
def test_spellings(formula, allowed, refused):
    terms = new_terms()
    term = number_term(terms, build(formula))
    assert [text for text in f"{allowed} {refused}".split() if terms.matches(term, text)] == allowed.split()


@pytest.mark.parametrize(
    "formula",
    [
        ("and", ("integer",), (">", 3), ("<", 4)),
        ("and", (">", 1), ("<", 1.0000000000000002)),
        ("and", ("multiple", 86400), (">", 0), ("<", 86400)),
        ("and", ("multiple", 6), ("not", ("multiple", 1.5))),
        ("and", ("not", ("integer",)), (">=", 2**52)),
        ("and", ("multiple", 0.123456789), (">", 123456789), ("<", 123456789.1)),
    ],
)
def test_emptiness_needs_no_search(formula):
    terms = new_terms(work=2000)
    assert terms.is_empty(number_term(terms, build(formula)))


@pytest.mark.parametrize("step", [0.25, 3, 86400, 0.123456789, 1e-8, 2**61 - 1])
def test_multiples_need_no_search(step):
    terms = new_terms(work=3000)
    formula = ("and", ("multiple", step), (">", 1234.5))
    assert is_valid(formula, search.example(terms, number_term(terms, build(formula))))


@pytest.mark.parametrize("missing", [".", "eE", "-", "0", "19", "05.", "0123456789"])
def test_a_small_alphabet_leaves_no_dead_end(missing):
    terms = new_terms(ranges.difference(ranges.SCALAR_VALUES, ranges.of(missing)))
    full = new_terms()
    rng = random.Random(missing)
    formulas = [("and",), ("in", 0.5, -10, 1e-5, 19), ("multiple", 15), ("and", (">", 0), ("<", 1))]
    for formula in [*formulas, ("and", ("not", ("integer",)), (">", 9), ("<", 11))]:
        term = number_term(terms, build(formula))
        for _ in range(20):
            text = random_text(rng, full, number_term(full, build(formula)))
            assert terms.matches(term, text) == (not set(text) & set(missing))
            assert not (terms.matches(term, text) and terms.is_empty(term))
            if not terms.is_empty(term):
                text = random_text(rng, terms, term)
                assert is_valid(formula, text) and not set(text) & set(missing)


def test_ranges_share_their_states_away_from_their_bounds():
    terms = new_terms()

    def state(high, prefix):
        term = number_term(terms, build(("and", ("integer",), (">=", 1), ("<=", high))))
        for character in prefix:
            term = terms.step(term, ord(character))
        return term

    assert state(65535, "712") is state(32767, "599")
    assert state(65535, "123") is state(32767, "288")


@pytest.mark.parametrize("base", [ALL_NUMBERS, INTEGERS])
def test_hundreds_of_values_can_be_subtracted(base):
    rng = random.Random(0)
    seen = rng.sample(range(-5000, 5000), 600)
    terms = new_terms()
    for count in range(590, 601):
        term = number_term(terms, base.intersect(exactly(seen[:count]).complement(METER), METER))
        assert not terms.matches(term, f"{seen[count - 1]}.0")
        assert count == 600 or terms.matches(term, f"{seen[count]}.0")
    assert all(terms.matches(term, str(value)) != (value in seen) for value in range(-5000, 5000, 7))


def test_trivial_results_are_the_constants():
    positive = at_least(0, True)
    for numbers in (positive, INTEGERS, PLAIN_INTEGERS, multiples_of(3), exactly([1, Fraction(1, 2)])):
        assert numbers.intersect(numbers.complement(METER), METER) is NO_NUMBERS
        assert numbers.union(numbers.complement(METER), METER) is ALL_NUMBERS
        assert numbers.intersect(ALL_NUMBERS, METER) is numbers.union(NO_NUMBERS, METER) is numbers
        assert numbers.complement(METER).complement(METER).key == numbers.key
    assert exactly([]) is NO_NUMBERS
    assert positive.intersect(at_most(0, False), METER) is NO_NUMBERS
    assert INTEGERS.key != PLAIN_INTEGERS.key
    assert exactly([to_number(1e40)]).key != exactly([10**40]).key


def test_to_number():
    assert to_number(0.1) == Fraction(1, 10) == to_number(Decimal("0.10"))
    for value, expected in [(1.0, 1), (-0.0, 0), (1e40, 10**40), (Decimal("1e2"), 100), (2**80, 2**80)]:
        assert to_number(value) == expected and isinstance(to_number(value), int)


@pytest.mark.parametrize(
    "value", [math.nan, math.inf, Decimal("NaN"), Decimal("-Infinity"), Decimal("1e999999999"), Decimal("1e-9999"), "1"]
)
def test_check_number_refuses(value):
    with pytest.raises(ValueError, match="number"):
        check_number(value)


def test_too_many_combinations_of_multiples_are_refused():
    primes = [n for n in range(2, 200) if all(n % d for d in range(2, n))]
    pairs = [("or", ("multiple", a), ("multiple", b)) for a, b in zip(primes[::2], primes[1::2], strict=True)]
    with pytest.raises(ConstraintError, match="multipleOf"):
        build(("and", *pairs))
