"""String formats against the standard library, the RFCs' own rules and the official test suite."""

import datetime
import ipaddress
import itertools
import json
import random

import pytest

from maskwright.automata import ranges, search
from maskwright.automata.terms import Terms
from maskwright.frontends.schema.formats import MAX_DIGITS, format_term
from maskwright.limits import Meter

EXAMPLES = {
    "date": (["2024-02-29"], ["0000-01-01", "2024-2-29"]),
    "time": (["10:00:00z", "05:29:60.5+05:30"], ["10:00:00", "05:29:60Z"]),
    "date-time": (["2031-07-04t10:00:00.25-07:00"], ["2031-07-04 10:00:00Z"]),
    "duration": (["P3W", "P1Y2MT4M5S"], ["P3W1D", "P1Y3D", "P1DT"]),
    "email": (
        ["a.b+c@x--y.example", r'"a\"b"@x', "a@[IPv6:1::2]", "a@[10.0.0.1]"],
        ["a@x-.y", "a@x..y", "a@[IPv6:1:2:3:4:5:6:7::]", "é@x"],
    ),
    "hostname": (["a" * 63, "a." * 126 + "a"], ["a" * 64, "a." * 126 + "aa", "a-.b"]),
    "ipv4": (["10.0.0.255"], ["10.0.0.01"]),
    "ipv6": (["1:2:3:4:5:6:7::"], ["1:2:3:4::5:6:7:8"]),
    "uri": (["a:", "a:/", "a://u:p@[v1.x]:8//p?q/?#f"], ["a://é", "a:#b#c", "a://h:x"]),
    "uri-reference": (["a/b:c", "?", "//h"], ["a_b:c", "é"]),
    "iri": (["https://例.example/é?\ue000#😀"], ["/é", "a:\ue000", "a:\ufffe", "é:a"]),
    "iri-reference": (["é/ü", "#é"], ["é:a", "é ü"]),
    "uri-template": (["/a{?b,c.d:3,e*}"], ["{=a}", "{a:1*}", "%g"]),
    "uuid": (["123e4567-E89B-12d3-a456-426614174000"], ["123e4567-e89b-12d3-a456"]),
    "json-pointer": (["", "/a~0/\n"], ["a", "/~"]),
    "relative-json-pointer": (["0", "10#", "2/a"], ["00", "1a"]),
}


def new_terms(alphabet=ranges.SCALAR_VALUES):
    meter = Meter()
    meter.start_step(10**7)
    return Terms(alphabet, meter)


def parses(parse, text):
    try:
        parse(text)
    except ValueError:
        return False
    return True


def clock(minute):
    return f"{minute // 60:02}:{minute % 60:02}"


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name, exact):
    terms = new_terms()
    term = format_term(terms, name, exact)
    accepted, rejected = EXAMPLES[name]
    assert [text for text in accepted + rejected if terms.matches(term, text)] == accepted
    assert terms.matches(term, search.example(terms, term))
    assert format_term(terms, name, exact) is term


def test_unknown_formats_are_annotations():
    assert format_term(new_terms(), "color") is None


def test_dates_follow_the_calendar():
    terms = new_terms()
    dates = [f"{year:04}-02-{day}" for year in range(10_000) for day in (28, 29)]
    dates += [f"{year}-{month:02}-{day:02}" for year in (1900, 2024) for month in range(14) for day in range(33)]
    for date in dates:
        assert terms.matches(format_term(terms, "date"), date) == parses(datetime.date.fromisoformat, date), date


@pytest.mark.parametrize("exact", [False, True])
def test_a_leap_second_ends_the_utc_day(exact):
    terms = new_terms()
    term = format_term(terms, "time", exact)
    for minute, sign, error in itertools.product(range(1440), (1, -1), (0, 1, 60)):
        offset = (sign * (minute + 1) + error) % 1440
        time = f"{clock(minute)}:60{'+' if sign > 0 else '-'}{clock(offset)}"
        assert terms.matches(term, time) == (error == 0 and (exact or offset % 15 == 0)), time


def test_lengths_of_a_leap_second():
    terms = new_terms()
    for start, length in [("23:59:60", 9), ("22:59:60", 14)]:
        leap = terms.concat(terms.literal(start), terms.anything)
        assert search.shortest_length(terms, terms.intersection([format_term(terms, "time"), leap])) == length
    without_six = new_terms(ranges.difference(ranges.SCALAR_VALUES, ranges.of("6")))
    assert not without_six.matches(format_term(without_six, "time"), "23:59:60Z")


@pytest.mark.parametrize(("name", "template"), [("time", "10:00:00.{}Z"), ("relative-json-pointer", "{}#")])
def test_digit_runs_are_bounded_unless_exact(name, template):
    terms = new_terms()
    assert terms.matches(format_term(terms, name), template.format("1" * MAX_DIGITS))
    assert not terms.matches(format_term(terms, name), template.format("1" * (MAX_DIGITS + 1)))
    assert terms.matches(format_term(terms, name, exact=True), template.format("1" * 500))


def test_addresses_agree_with_ipaddress():
    terms = new_terms()
    rng = random.Random(0)
    for _ in range(5000):
        octets = rng.choices(["0", "9", "25", "199", "249", "255", "256", "01", ""], k=rng.choice([3, 4, 4, 4, 5]))
        text = ".".join(octets)
        assert terms.matches(format_term(terms, "ipv4"), text) == parses(ipaddress.IPv4Address, text), text
    for count, last in itertools.product(range(10), ["", "aB", "12345", "1.2.3.4"]):
        for groups in itertools.product(["", "1f"], repeat=count):
            text = ":".join([*groups, last])
            assert terms.matches(format_term(terms, "ipv6"), text) == parses(ipaddress.IPv6Address, text), text


def test_the_official_suite(cases_folder):
    terms = new_terms()
    names = set()
    for line in (cases_folder / "schema-suite.jsonl").read_bytes().splitlines():
        case = json.loads(line)
        if isinstance(case["spec"], dict) and case["spec"].keys() - {"$schema"} == {"format"}:
            names.add(case["spec"]["format"])
            term = format_term(terms, case["spec"]["format"])
            for text in case["accept"] + case["reject"]:
                if text.startswith('"'):
                    assert terms.matches(term, json.loads(text)) == (text in case["accept"]), (case["id"], text)
    assert len(names) >= 14
