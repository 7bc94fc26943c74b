"""Regex syntax, Unicode classes, the shape of lowered terms, and refusals."""

import itertools
import json
import re
import runpy
import sys

import pytest
import regex

from maskwright.automata import ranges
from maskwright.automata.term import UNBOUNDED
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError
from maskwright.frontends.regex import unicode
from maskwright.frontends.regex.lower import ecma_pattern, has_lazy_quantifier, python_regex
from maskwright.limits import Limits, Meter

EVERY_CHARACTER = "".join(map(chr, range(sys.maxunicode + 1)))


@pytest.fixture
def terms():
    meter = Meter()
    meter.start_step(Limits().compile_work)
    return Terms(ranges.SCALAR_VALUES, meter)


def matching(terms, term, texts):
    return [text for text in texts if terms.matches(term, text)]


@pytest.mark.parametrize(
    ("pattern", "accepted", "rejected"),
    [
        (r"\x41\u00e9\U0001F600\N{EM DASH}\101\0\07\a\f\v", ["Aé😀—A\0\7\a\f\v"], ["A"]),
        (r"[\b\1\]a-]+[]x][^]x]", ["\b\1]a-]y"], ["bxy", "a]]"]),
        (r"a{,2}b{}c{1, 2}{x", ["b{}c{1, 2}{x", "aab{}c{1, 2}{x"], ["aaab{}c{1, 2}{x", "bc{x"]),
        (r"\d\s\w", ["1 a", "٣\u2003é", "1\x1c_"], ["a a", "1 -"]),
        (r"(?a)\d\s\w(?u:\w)", ["1 aé"], ["٣ aa", "1\u2003aa", "1 éa"]),
        (r"(?i)straße[k-m](?-i:x)", ["STRAẞE\u212ax", "ſtraßeLx"], ["strassekx", "straßekX"]),
        (r"(?ai)[k-s]", ["K", "s"], ["\u212a", "ſ"]),
        (r"(?i)[^k]", ["a"], ["k", "K", "\u212a"]),
        ("(?x) a + \\  [ #] # comment\n b(?#note)*", ["aa #", "a  bb"], ["a#", "a + "]),
        (r"a$\n?", ["a", "a\n"], ["a\n\n"]),
        (r"a\Z\n?", ["a"], ["a\n"]),
        (r"(?m)(^\w+$\n?)+", ["a\nb", "ab\n"], ["a\n\nb"]),
        (r".\bé.", [" é "], ["éé "]),
        (r"""(?P<quote>['"])(?:(?!(?P=quote)).)*\1""", ["'a\"b'", '""'], ["'a'b'", "'a\""]),
        (r"(?:<(b|i)>x</\1>)+", ["<b>x</b><i>x</i>"], ["<b>x</b><i>x</b>"]),
        (r"(?i)(as|b)-\1", ["As-aS", "aſ-Aſ"], ["as-b", "as-aſ"]),
        (r"(\()?a(?(1)\))", ["a", "(a)"], ["(a", "a)"]),
        (r"(x+)?a(?(1)b|c)", ["xxxab", "ac"], ["xac", "ab"]),
        (r"[ab]*+b?(?>c|cd)", ["abc"], ["abcd"]),
        (r"(?>[0-9]+)1?x|a++a", ["21x"], ["aa"]),
        (r"((?!ab).)*", ["", "ba", "aa"], ["aab"]),
    ],
)
def test_python_dialect(terms, pattern, accepted, rejected):
    texts = accepted + rejected
    assert [text for text in texts if re.fullmatch(pattern, text)] == accepted
    assert matching(terms, python_regex(terms, pattern), texts) == accepted


@pytest.mark.parametrize(
    ("pattern", "accepted", "rejected"),
    [
        (r"^\d\w$", ["1a"], ["٣a", "1é", "1a\n"]),
        (r"^\s$", ["\ufeff", "\u2003"], ["\x1c", "\x85"]),
        (r"^.$", ["😀", "\x85"], ["\n", "\r", "\u2028"]),
        (r"\bé", ["aé"], ["é"]),
        (r"^\u{1F600}\uD83D\uDE00[\ud83d\ude00-\ud83d\ude02]\cJ\cj$", ["😀😀😁\n\n"], ["😀😀😃\n\n"]),
        (r"^[^][]?$", ["\n"], ["", "a]"]),
        (r"^\-\_\y{]}[\w-.]+a{,2}$", ["-_y{]}a-.a{,2}"], ["-_y{]}a"]),
        (r"^\101\8\xZ\uZ$", ["A8xZuZ"], []),
        (r"^(?<$n>a|b)\k<$n>(c)?\2\3(d)$", ["aad", "bbccd"], ["abd", "aacd"]),
        (r"^\p{Lu}\P{L}\p{Script=Greek}$", ["É1α"], ["é1α", "É1a"]),
        (r"^a(?i)i(?P<n>b)$", ["aIB"], ["AIB", "aıb"]),
        (r"\Aa\z", ["a"], ["Aaz", "ab"]),
        (r"(^|,)a(,|$)", ["a", "b,a,c"], ["ba", "b,ab"]),
        (r"(?<=^|\s)@(?!\d)", ["@", "a @b"], ["a@b", "@1"]),
    ],
)
def test_ecma_dialect(terms, pattern, accepted, rejected):
    assert matching(terms, ecma_pattern(terms, pattern), accepted + rejected) == accepted


def test_flags_argument(terms):
    assert matching(terms, python_regex(terms, "a .", "isx"), ["A\n", "a b"]) == ["A\n"]
    assert matching(terms, python_regex(terms, "a ."), ["A\n", "a b"]) == ["a b"]
    with pytest.raises(ConstraintError, match="flag 'l'"):
        python_regex(terms, "a", "l")


@pytest.mark.parametrize("letter", "dsw")
def test_shorthands_are_those_of_re(letter):
    runs = re.finditer(rf"\{letter}+", EVERY_CHARACTER)
    assert unicode.shorthand_class(letter) == tuple(bound for run in runs for bound in run.span())


def test_case_folding_is_that_of_re():
    cased = "".join(
        character for character in EVERY_CHARACTER if character.lower() + character.upper() != character * 2
    )
    for character in cased:
        expected = ranges.of("".join(re.findall(character, cased, re.IGNORECASE)))
        assert unicode.with_all_cases(ranges.of(character)) == expected, character


@pytest.mark.parametrize("pattern", [r"\p{Han}", r"\pL", r"[^\P{Lu}A]", r"\p{^Nd}", r"(?i)\p{Lu}", r"[\p{Sc}\d]"])
def test_properties_are_those_of_regex(terms, pattern):
    texts = list("aAéÉ1٣$€中か \0")
    assert matching(terms, python_regex(terms, pattern), texts) == regex.findall(pattern, "".join(texts))


def test_anchors_at_the_edges_give_plain_terms(terms):
    a, b = terms.literal("a"), terms.literal("b")
    letters = terms.repeat(terms.chars((97, 123)), 1, 9)
    for lower in (python_regex, ecma_pattern):
        assert lower(terms, "^[a-z]{1,9}$") is letters
        assert lower(terms, "(^a$)|(?:^(b$))") is terms.union([a, b])
        assert lower(terms, "^(?=a)[a-z]{1,9}$") is terms.intersection([terms.concat(a, terms.anything), letters])
    assert ecma_pattern(terms, "^a|b$") is terms.union(
        [terms.concat(a, terms.anything), terms.concat(terms.anything, b)]
    )
    assert ecma_pattern(terms, "(^a)+") is terms.concat(a, terms.anything)
    assert ecma_pattern(terms, ".*") is terms.anything


def test_counts_are_not_unrolled(terms):
    terms.meter.start_step(2000)
    assert python_regex(terms, "a{5,4000000000}") is terms.repeat(terms.literal("a"), 5, 4_000_000_000)
    assert python_regex(terms, "a{1," + "9" * 5000 + "}") is terms.repeat(terms.literal("a"), 1, UNBOUNDED)
    assert terms.matches(python_regex(terms, r"(?a)(?:\ba+ ?){1,1000000}"), "a aa")


def test_contradictions_are_empty(terms):
    for pattern in ["a^b", "a$b", r"a\bb", "(?:(?!a).)*(?<=a)", "(?=a)b"]:
        assert terms.is_empty(python_regex(terms, pattern)), pattern


def test_lazy_quantifiers(terms):
    assert all(has_lazy_quantifier(terms, pattern) for pattern in ["a*?", "(a+?)", "a??", "a{1,2}?"])
    greedy = ["a*", r"\*?", "[*?]", r"\p{L}?", "a}?", "(?#*?)"]
    assert not any(has_lazy_quantifier(terms, pattern) for pattern in greedy)
    assert not has_lazy_quantifier(terms, "a # *?", "x")


def test_short_names_of_properties_are_not_blocks(terms):
    assert matching(terms, ecma_pattern(terms, r"\p{IDC}|\p{VS}"), ["a", "\u2ff0", "\u180b"]) == ["a", "\u180b"]


@pytest.mark.parametrize("bound", ["{3,6}$", "{5,}$", "{6}", r"{0,5}\Z", "{2,5}b$", r"{5}[ab]?\Z"])
def test_a_lookahead_that_bounds_the_length(terms, bound):
    pattern = f"a?(?=.{bound})(?:ab?|\n)*"
    texts = ["".join(text) for size in range(9) for text in itertools.product("ab\n", repeat=size)]
    assert matching(terms, python_regex(terms, pattern), texts) == [
        text for text in texts if re.fullmatch(pattern, text)
    ]


def test_many_first_characters_beside_classes(terms):
    words = [chr(0x4E00 + 2 * index) + "a" for index in range(3000)]
    term = python_regex(terms, "|".join([*words, "[\u4e00-\u4e02]b", r"\wc"]))
    valid = [*words, "\u4e00b", "\u4e01b", "\u4e04c", "\u4e01c"]
    assert matching(terms, term, [*valid, "\u4e01a", "\u4e04b"]) == valid
    assert terms.meter.remaining > Limits().compile_work * 0.9


def test_a_deep_pattern_works_or_names_its_limit_while_matching(terms):
    term = python_regex(terms, "(?:" * 190 + "a" + "|b)*c?" * 190)
    try:
        assert terms.matches(term, "abcab")
    except ConstraintError as error:
        assert "limit" in error.cause


def test_shortest_match_of_larks_escaped_string(terms):
    term = python_regex(terms, r'".*?(?<!\\)(\\\\)*?"')
    shortest = terms.without(term, terms.sequence([term, terms.any_char, terms.anything]))
    assert matching(terms, shortest, ['""', r'"a\"b"', r'"a\\"', r'"a\"', '"a"b"']) == ['""', r'"a\"b"', r'"a\\"']


@pytest.mark.parametrize(
    ("pattern", "cause", "column"),
    [
        ("id-[a-z0-9", "lacks its closing ]", 4),
        ("a(b", "lacks its closing )", 2),
        ("ab)", "closes no group", 3),
        ("a|*", "nothing to repeat", 3),
        ("a{2}{3}", "nothing to repeat", 5),
        ("a{3,2}", "minimum exceeds", 2),
        ("a{99999999999}", "exceeds the limit", 2),
        ("[ax-b]", "x-b is not a range", 3),
        (r"[\w-.]", "is not a range", 2),
        (r"a\q", "not an escape", 2),
        ("a\\", "ends in a backslash", 2),
        (r"\u12", "4 hexadecimal digits", 1),
        (r"\U00110000", "beyond the last code point", 1),
        (r"\N{NO SUCH}", "no character is named", 1),
        (r"a\p{Nope}", "no Unicode property 'Nope'", 2),
        (r"\p{L)(}", "no Unicode property", 1),
        ("a(?i)", "at its start", 2),
        ("(?R)", "kind of group", 1),
        ("(?P<a>x)(?P<a>y)", "two groups", 9),
        (r"(a)\2", "name or number", 4),
        (r"\1(a)", "after its group", 1),
        (r"([a-z]+) \1", "limit of 256 texts", 10),
        (r"(a*)\1", "of 100 characters", 5),
        (r"(a|b)+\1", "outside a repeat", 7),
        (r"(?=(a|ab))\1", "outside a lookahead", 11),
        (r"(?:(a)|b\1)+", "earlier repeat", 9),
        ("(?:a|ab)*+", "possessive", 9),
        ("x(?>a+b)", "atomic", 2),
        ("(" * 100_000, "limit nesting", Limits().nesting + 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_their_cause_and_place(terms, pattern, cause, column):
    with pytest.raises(ConstraintError, match=re.escape(cause)) as refusal:
        python_regex(terms, pattern)
    assert refusal.value.place == f"line 1, column {column}"
    assert refusal.value.excerpt.endswith("^")


def test_refusal_in_a_later_line(terms):
    with pytest.raises(ConstraintError) as refusal:
        python_regex(terms, "(?x)a\n  b)")
    assert (refusal.value.place, refusal.value.excerpt) == ("line 2, column 4", "    b)\n     ^")


@pytest.mark.parametrize("opener", ["(", "(?i:a|", "(?=", "(?<!", r"(?:\b|a", "(?:^"])
def test_deep_nesting_works_or_is_refused(terms, opener):
    def nested(depth):
        return python_regex(terms, opener * depth + "a" + ")*" * depth + "a")

    assert terms.matches(nested(Limits().nesting // 4), "a")
    try:
        assert nested(Limits().nesting).shortest == 1
    except ConstraintError as error:
        assert "nests more than" in error.cause


def test_references_that_multiply_meet_the_work_limit(terms):
    terms.meter.start_step(50_000)
    with pytest.raises(ConstraintError, match="too complex"):
        python_regex(terms, "([a-z])" * 9 + "".join(f"\\{group}" for group in range(1, 10)))


def test_regex_cases(terms, cases_folder):
    cases = list(runpy.run_path(str(cases_folder / "hostile.py"))["_regexes"]())
    for name in ("reports.jsonl", "workloads.jsonl"):
        cases += [json.loads(line) for line in (cases_folder / name).read_bytes().splitlines()]
    refused = []
    for case in cases:
        if case["kind"] == "regex":
            try:
                term = python_regex(terms, case["spec"])
            except ConstraintError:
                refused.append(case["spec"])
            else:
                assert matching(terms, term, case["accept"] + case["reject"]) == case["accept"], case["id"]
    assert refused == [r"([a-z]+) \1", "id-[a-z0-9"]
