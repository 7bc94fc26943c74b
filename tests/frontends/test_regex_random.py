"""Seeded random patterns, judged on every short text by `re`, by `regex` and by Node.js."""

import itertools
import json
import random
import re
import shutil
import subprocess

import pytest
import regex

from maskwright.automata import ranges
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import ecma_pattern, python_regex
from maskwright.limits import Meter

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

SEED = 0
ALPHABET = "aAb-\n"
TEXTS = ["".join(text) for length in range(5) for text in itertools.product(ALPHABET, repeat=length)]
CLASSES = ["a", "a", "b", "-", ".", "[ab]", "[^a]", r"\w", r"\W", r"\n", r"[\s\S]"]
ANCHORS = ["^", "$", r"\b", r"\B"]
QUANTIFIERS = ["*", "+", "?", "{2}", "{0,2}", "{2,}", "{1,3}", "*?", "+?", "??"]
GROUPS = ["(?:", "(?:", "(?=", "(?!", "(?<=", "(?<!"]
FLAG_GROUPS = ["(?i:", "(?m:", "(?s:"]
SYNTAX = [*r"ab-^$.*+?|(){}[],\#12 ", "(?", "(?:", "(?x)", "(?i)", "(?#", r"\d", r"\0", r"\x61", "{1,", "[^", "\n"]

NODE_ORACLE = """
const [patterns, texts] = JSON.parse(require("fs").readFileSync(0));
const judge = (pattern) => {
    try { const compiled = new RegExp(pattern); return texts.filter((text) => compiled.test(text)); }
    catch { return null; }
};
console.log(JSON.stringify(patterns.map(judge)));
"""


def new_terms():
    meter = Meter()
    meter.start_step(10**7)
    return Terms(ranges.of(ALPHABET), meter)


def random_pattern(rng, depth, atoms, groups=GROUPS, quantifiers=QUANTIFIERS):
    def part():
        if depth == 0 or rng.random() < 0.55:
            atom = rng.choice(atoms)
        else:
            atom = rng.choice(groups) + random_pattern(rng, depth - 1, atoms, groups, quantifiers) + ")"
        can_repeat = atom not in (*ANCHORS, r"\A", r"\Z") and not atom.startswith("(?<")
        return atom + rng.choice(quantifiers) if can_repeat and rng.random() < 0.5 else atom

    return "|".join("".join(part() for _ in range(rng.randint(1, 3))) for _ in range(rng.choice([1, 1, 2])))


def check(pattern, terms, term, expected):
    """The language agrees, and so do the facts about lengths that searches rely on."""
    assert [text for text in TEXTS if terms.matches(term, text)] == expected, pattern
    for text in expected:
        state = term
        for index, character in enumerate(text):
            assert state.shortest <= len(text) - index <= state.longest, pattern
            state = terms.step(state, ord(character))
    assert not (expected and terms.is_empty(term)), pattern


def check_python(pattern, oracle=re):
    terms = new_terms()
    compiled = oracle.compile(pattern)
    check(pattern, terms, python_regex(terms, pattern), [text for text in TEXTS if compiled.fullmatch(text)])


def fixed_width_patterns(count, atoms, groups, quantifiers=QUANTIFIERS, depth=2):
    """Those that `re` compiles: it wants lookbehinds of one width, and references after their groups."""
    rng = random.Random(SEED)
    while count:
        pattern = random_pattern(rng, depth, atoms, groups, quantifiers)
        try:
            re.compile(pattern)
        except re.error:
            continue
        count -= 1
        yield pattern


def count_unless_refused(patterns, oracle=re):
    enforced = 0
    for pattern in patterns:
        try:
            check_python(pattern, oracle)
            enforced += 1
        except ConstraintError as error:
            assert "supported" in error.cause, pattern
    return enforced


def ask_node(patterns):
    if not shutil.which("node"):
        pytest.skip("Node.js is the oracle for ECMA-262")
    answer = subprocess.run(
        ["node", "-e", NODE_ORACLE], input=json.dumps([patterns, TEXTS]), capture_output=True, text=True, check=True
    )
    return zip(patterns, json.loads(answer.stdout), strict=True)


def test_assertions_and_flags_agree_with_re():
    # \B in the empty text changed in Python 3.14, so it stays out here.
    atoms = [*CLASSES, "^", "$", r"\b", r"\A", r"\Z", r"(?:a\B)", r"(?:\B-)", r"(?:(?<=.)\B)"]
    for pattern in fixed_width_patterns(600, atoms, GROUPS + FLAG_GROUPS):
        check_python(pattern)


def test_lookbehinds_of_any_width_agree_with_regex():
    rng = random.Random(SEED)
    for _ in range(300):
        check_python(random_pattern(rng, 2, [*CLASSES, "^", "$", r"\b"]), regex)


def test_references_agree_with_re_or_are_refused():
    atoms = [*CLASSES, r"\1", r"\1", r"\2", "([ab])", "(a|b-?)", "(a?)", "(?(1)a|b)", "(?(2)-)", r"(?i:\1)", "$"]
    patterns = fixed_width_patterns(1500, atoms, ["(", "(?:", "(?:", "(?=", "(?!"], ["?", "?", "*", "{2}"], 1)
    assert count_unless_refused(pattern for pattern in patterns if re.search(r"\\[12]|\(\d", pattern)) > 100


def test_possessive_and_atomic_parts_agree_with_regex_or_are_refused():
    rng = random.Random(SEED)
    quantifiers = ["*+", "++", "?+", "{1,2}+", "*", "?", "+?"]
    patterns = [random_pattern(rng, 1, [*CLASSES, "$"], ["(?>", "(?:"], quantifiers) for _ in range(400)]
    assert count_unless_refused(patterns, regex) > 100


def test_random_syntax_is_read_or_refused_as_re_does():
    rng = random.Random(SEED)
    for _ in range(3000):
        pattern = "".join(rng.choices(SYNTAX, k=rng.randint(1, 7)))
        try:
            re.compile(pattern)
        except re.error:
            with pytest.raises(ConstraintError):
                python_regex(new_terms(), pattern)
                pytest.fail(pattern)
        else:
            count_unless_refused([pattern])


def test_patterns_agree_with_node():
    rng = random.Random(SEED)
    for pattern, expected in ask_node([random_pattern(rng, 2, CLASSES + ANCHORS + ["^", "$"]) for _ in range(500)]):
        terms = new_terms()
        check(pattern, terms, ecma_pattern(terms, pattern), expected)


def test_what_node_reads_is_read_alike_or_refused():
    rng = random.Random(SEED)
    patterns = ["".join(rng.choices(SYNTAX, k=rng.randint(1, 7))) for _ in range(2000)]
    atoms = [*CLASSES, r"\1", r"\2", "([ab])", "(a|b-?)", "(a?)"]
    patterns += [f"^(?:{random_pattern(rng, 1, atoms, ['(', '(?:', '(?!'], ['?', '*'])})$" for _ in range(500)]
    enforced = 0
    for pattern, expected in ask_node(patterns):
        if expected is not None and r"\a" not in pattern:  # a bell here, a letter there
            terms = new_terms()
            try:
                check(pattern, terms, ecma_pattern(terms, pattern), expected)
                enforced += 1
            except ConstraintError as error:
                assert "supported" in error.cause, pattern
    assert enforced > 500


def test_terms_with_assertions_are_closed_and_finite():
    """Text around such a term is invisible to its assertions, and its states run out."""
    for pattern in fixed_width_patterns(100, [*CLASSES, "^", "$", r"\b"], GROUPS):
        terms = new_terms()
        term = terms.sequence([terms.literal("a"), terms.complement(python_regex(terms, pattern)), terms.literal("b")])
        expected = [text for text in TEXTS if text[:1] + text[-1:] == "ab" and not re.fullmatch(pattern, text[1:-1])]
        check(pattern, terms, term, expected)
        states = [python_regex(terms, pattern)]
        seen = set(states)
        for state in states:  # the meter ends an endless walk with an error
            states.extend({move.target for move in terms.moves(state)} - seen)
            seen.update(move.target for move in terms.moves(state))
