"""Random terms against the sets of short texts that they stand for."""

import itertools
import random

import pytest

from maskwright.automata import ranges, search
from maskwright.automata.term import UNBOUNDED
from maskwright.automata.terms import Terms
from maskwright.limits import Meter

LONGEST = 6
TEXTS = {"".join(letters) for size in range(LONGEST + 1) for letters in itertools.product("ab", repeat=size)}


def new_terms():
    meter = Meter()
    meter.start_step(10**7)
    return Terms(ranges.of("ab"), meter)


def joined(left, right):
    return {one + other for one in left for other in right if len(one) + len(other) <= LONGEST}


def random_term(terms, rng, depth):
    """A term, and its texts up to LONGEST."""
    kind = rng.choice(["concat", "concat", "union", "repeat", "both", "not", "sized"] if depth else ["chars", "words"])
    if kind == "chars":
        members = rng.choice(["a", "b", "ab", "c"])
        return terms.chars(ranges.of(members)), set(members) & TEXTS
    if kind == "words":
        words = rng.sample(["", "a", "ab", "abb", "ba", "c"], 2)
        return terms.words(words), set(words) & TEXTS
    (term, texts), (other, other_texts) = (random_term(terms, rng, rng.randrange(depth)) for _ in range(2))
    least = rng.randint(0, 3)
    most = rng.choice([least, least + 1, UNBOUNDED])
    if kind == "repeat":
        powers = list(itertools.accumulate([texts] * min(most, LONGEST + 3), joined, initial={""}))
        return terms.repeat(term, least, most), set().union(*powers[least:])
    return {
        "concat": (terms.concat(term, other), joined(texts, other_texts)),
        "union": (terms.union([term, other]), texts | other_texts),
        "both": (terms.intersection([term, other]), texts & other_texts),
        "not": (terms.complement(term), TEXTS - texts),
        "sized": (terms.sized(term, least, most), {text for text in texts if least <= len(text) <= most}),
    }[kind]


@pytest.mark.parametrize("seed", range(300))
def test_a_term_has_the_right_texts_lengths_and_examples(seed):
    terms = new_terms()
    term, texts = random_term(terms, random.Random(seed), 4)
    assert {text for text in TEXTS if terms.matches(term, text)} == texts
    for least in range(LONGEST + 1):
        lengths = [len(text) for text in texts if len(text) >= least]
        length = search.first_length(terms, term, least)
        assert length == min(lengths) if lengths else length > LONGEST
        if length < UNBOUNDED:
            example = search.example(terms, term, least)
            assert len(example) == length
            assert terms.matches(term, example)


def test_a_large_minimum_length_is_found_through_the_period():
    terms = new_terms()
    triples = terms.repeat(terms.literal("aba"), 0, UNBOUNDED)
    assert search.first_length(terms, triples, 10**9) == 10**9 + 2


def test_equal_terms_are_one_object():
    terms = new_terms()
    ab, ba = terms.literal("ab"), terms.literal("ba")
    assert terms.union([ab, ba]) is terms.union([ba, ab, ab])
    assert terms.concat(ab, ba) is terms.literal("abba")
