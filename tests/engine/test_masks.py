"""Whole masks against naive references."""

import itertools
import json
import random
import re

import pytest
import regex
from reference import FiniteLanguage, accepts, allowed, check_masks, compiled, random_text, tiny_vocabulary

import maskwright as mw

SEEDS = range(60 if mw.COMPILED else 15)
COUNTS = ["", "", "?", "{2}", "{0,2}", "{1,5}", "{5,6}"]


class PartialRegex:
    """Prefixes by the `regex` package's partial matching, for ASCII patterns without dead ends."""

    def __init__(self, pattern):
        self.pattern = regex.compile(pattern.encode())

    def is_prefix(self, text):
        return self.pattern.fullmatch(text, partial=True) is not None

    def is_complete(self, text):
        return self.pattern.fullmatch(text) is not None


@pytest.mark.parametrize("seed", SEEDS)
def test_regexes_over_split_characters(seed):
    rng = random.Random(seed)
    vocabulary = tiny_vocabulary("abé€", seed)
    singles = [token for token in vocabulary.tokens if token and len(token) == 1]
    spellings = (b"".join(parts) for size in (1, 2, 3) for parts in itertools.product(set(singles), repeat=size))
    letters = {text for text in (data.decode(errors="replace") for data in spellings) if len(text) == 1} - {"\ufffd"}
    atoms = rng.choices(["a", "b", "é", "[aé]", "(a|bé)", "(ab|)", "€"], k=3)
    parts = [atom + rng.choice(COUNTS[:5]) for atom in atoms]
    parts.insert(rng.randrange(4), rng.choice(["[^a]", ".", "[a-z]{1,5}", "[a-z]{5,6}"]))
    short = ["".join(word) for size in range(7) for word in itertools.product("ab", repeat=size)]
    short += [*letters, *("".join(word) for size in range(5) for word in itertools.product("abé€", repeat=size))]
    choices = [{text for text in short if re.fullmatch(part, text)} for part in parts]
    language = FiniteLanguage(map("".join, itertools.product(*choices)))
    check_masks(compiled(mw.Regex("".join(parts)), vocabulary), language, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_regexes_with_loops(seed):
    rng = random.Random(seed)
    pieces = [
        rng.choice(["a", "c", "[ab]", "[a-z]", "(ab|c)", "([^c]|ca)", "(a[a-z]{1,5})"])
        for _ in range(rng.randint(1, 4))
    ]
    pattern = "".join(piece + rng.choice([*COUNTS, "*", "+", "{6,}"]) for piece in pieces)
    vocabulary = tiny_vocabulary("abc", seed, count=40, longest=7)
    check_masks(compiled(mw.Regex(pattern), vocabulary), PartialRegex(pattern), seed, steps=6)


@pytest.mark.parametrize("seed", SEEDS)
def test_choices(seed):
    rng = random.Random(seed)
    options = ["".join(rng.choices("abé€", k=rng.randint(0, 5))) for _ in range(rng.randint(1, 12))]
    check_masks(compiled(mw.Choice(options), tiny_vocabulary("abé€", seed)), FiniteLanguage(options), seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_json_with_finitely_many_texts(seed):
    items = {"type": "array", "items": {"enum": ["a", "ab", True]}, "uniqueItems": True, "minItems": 1}
    schema = {"type": "object", "properties": {"a": items, "b": {"enum": ["", None]}}, "additionalProperties": False}
    arrays = [list(chosen) for size in (1, 2, 3) for chosen in itertools.permutations(["a", "ab", True], size)]
    firsts, seconds = [{}, *({"a": array} for array in arrays)], [{}, {"b": ""}, {"b": None}]
    texts = [json.dumps(first | second, separators=",:") for first in firsts for second in seconds]
    rng = random.Random(seed)
    pieces = [
        text[start : start + rng.randint(2, 9)].encode() for text in rng.sample(texts, 8) for start in range(0, 9, 2)
    ]
    vocabulary = tiny_vocabulary('{}[]":,abtruenl', seed, [piece for piece in pieces if piece])
    check_masks(compiled(mw.JsonSchema(schema, whitespace="compact"), vocabulary), FiniteLanguage(texts), seed)


STRING_SCHEMAS = [
    {"type": "string"},
    {"type": "string", "minLength": 3, "maxLength": 30},
    {"type": "string", "maxLength": 5},
    {"type": "string", "pattern": "[0-9a-f]{4}"},
    {"type": "string", "pattern": "^(\\S+\\s+){0,2}\\S+$", "maxLength": 40},
    {"type": "string", "format": "email", "maxLength": 26},
    {"type": "object", "properties": {"a": {"type": "null"}, ".": {"type": "null"}}, "maxProperties": 2},
]


@pytest.mark.slow_interpreted
@pytest.mark.parametrize("spec", [*map(mw.JsonSchema, STRING_SCHEMAS), mw.Regex(r"\w+ [^\n]{2,9}\n[а-я一-鿿]*.")])
def test_masks_of_real_vocabularies_agree_with_accept(spec, real_vocabulary):
    """`accept` follows the bytes of one token, and takes none of the short cuts of a mask."""
    rng = random.Random(0)
    matcher = compiled(spec, real_vocabulary).matcher()
    for _ in range(5):
        expected = {token for token in range(real_vocabulary.size) if matcher.validate([token])}
        assert allowed(matcher) == expected
        going_on = sorted(expected.difference(real_vocabulary.eos_token_ids))
        if going_on:
            matcher.accept(rng.choice(going_on))


@pytest.mark.slow_interpreted
@pytest.mark.parametrize(
    "pattern",
    [
        r"\w{2,8}@\d+",
        r"[^\x00-\x7f]{1,4}\.",
        r"(?i)(?=.*é)\S{3,6}",
        r"(?:[😀-🙏]|ab)+,",
        r"\b\w+\b \W{1,3}",
        "(?s).{3}",
    ],
)
def test_random_walks_with_real_tokenizers_match(pattern, real_vocabulary):
    constraint = compiled(mw.Regex(pattern), real_vocabulary)
    rng = random.Random(pattern)
    for _ in range(10):
        assert re.fullmatch(pattern, random_text(constraint, rng, max_tokens=24))


@pytest.mark.slow_interpreted
@pytest.mark.parametrize(
    "spec",
    [
        mw.Regex(r"(\w{1,10}\s?){1,50}"),
        mw.Regex(r"(.{1,63}\.){1,127}[a-z]+"),
        mw.Gbnf('root ::= x+ "."\nx ::= [^.]{1,30} | "(" x ")"'),
    ],
)
def test_a_wide_lexeme_that_can_restart_anywhere(spec, llama3_vocabulary):
    """Each restart leaves a large part of the trie to the next, and those parts overlap."""
    matcher = compiled(spec, llama3_vocabulary).matcher()
    for token in llama3_vocabulary.encode(b"hello wonderful"):
        mask = allowed(matcher)
        assert all((id in mask) == bool(matcher.validate([id])) for id in range(0, llama3_vocabulary.size, 37))
        assert matcher.accept(token)


def test_a_character_that_the_vocabulary_cannot_spell_is_never_begun():
    vocabulary = mw.Vocabulary([b"a", b"b", b"\xc3", b"\xe2", b"\xa9", None], eos_token_ids=[5])
    assert allowed(compiled(mw.Regex("é|€|ac|b"), vocabulary).matcher()) == {1, 2}
    with pytest.raises(mw.ConstraintError, match="vocabulary"):
        compiled(mw.Choice(["c"]), vocabulary)


def test_a_vocabulary_without_single_bytes_still_spells_its_tokens():
    vocabulary = mw.Vocabulary([b"yes", b"no", None], eos_token_ids=[2])
    assert accepts(compiled(mw.Choice(["yes", "no"]), vocabulary), "no")
    matcher = compiled(mw.Regex("yes(no|eyes)?|noe"), vocabulary).matcher()
    assert allowed(matcher) == {0}
    assert not matcher.accept(1)
    with pytest.raises(mw.ConstraintError, match="vocabulary"):
        compiled(mw.Choice(["nose"]), vocabulary)


def test_a_large_choice(smollm_vocabulary):
    constraint = compiled(mw.Choice([f"item {number * 7}" for number in range(100_000)]), smollm_vocabulary)
    assert accepts(constraint, "item 699993")
    assert not accepts(constraint, "item 699994")
