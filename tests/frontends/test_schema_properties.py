"""Random schemas that mix every keyword, judged by the `jsonschema` package and by single-byte matching."""

import json
import os
import random

import pytest
from frontends.schema_oracle import first_error, random_schema, random_value, use_ecma_patterns
from reference import ByteByByte, accepts, check_masks, compiled, random_text, tiny_vocabulary

import maskwright as mw

FIRST_SEED = int(os.environ.get("MASKWRIGHT_FIRST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("MASKWRIGHT_SEEDS", "150" if mw.COMPILED else "25")))
CROSSING_TOKENS = (
    '", ": ":" "," "a "a" a" b": "a": "} "] },{ ],[ ,"a ,"a" 1,1 0,0] 1} :1,"a" a":1,"a" "","" \\u0061 1" null true'
)
VOCABULARY = tiny_vocabulary('abc"\\u{}[],: 0123456.-nltrefs', 0, [token.encode() for token in CROSSING_TOKENS.split()])


@pytest.fixture(autouse=True)
def ecma_patterns(monkeypatch):
    use_ecma_patterns(monkeypatch)


def constraint_of(schema, vocabulary, **options):
    """None if the schema is unsatisfiable."""
    try:
        return compiled(mw.JsonSchema(schema, **options), vocabulary)
    except mw.ConstraintError as error:
        assert "no value" in str(error), schema
        return None


@pytest.mark.parametrize("seed", SEEDS)
def test_exactly_the_valid_values_are_accepted(seed):
    rng = random.Random(seed)
    schema = random_schema(rng, rng.randint(1, 3))
    constraint = constraint_of(schema, VOCABULARY, key_order="any")
    for _ in range(80):
        text = json.dumps(random_value(rng))
        is_accepted = constraint is not None and accepts(constraint, text)
        assert is_accepted == (first_error(schema, text) is None), f"{json.dumps(schema)} {text}"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_walks_end_in_valid_json(seed):
    rng = random.Random(seed)
    schema = random_schema(rng, rng.randint(1, 3))
    options = {"key_order": rng.choice(["any", "declared"]), "close_objects": rng.random() < 0.3}
    constraint = constraint_of(schema, VOCABULARY, whitespace=rng.choice(["flexible", "compact", "spaced"]), **options)
    for _ in range(6 if constraint else 0):
        text = random_text(constraint, rng)
        assert text is None or first_error(schema, text) is None, f"{json.dumps(schema)} {text}"


@pytest.mark.parametrize("seed", SEEDS)
def test_masks_agree_with_single_bytes(seed):
    rng = random.Random(seed)
    schema = random_schema(rng, rng.randint(1, 2))
    if isinstance(schema, dict):
        schema["type"] = rng.choice(["array", "object"])
    constraint = constraint_of(schema, VOCABULARY, key_order=rng.choice(["any", "declared"]), whitespace="compact")
    if constraint is not None:
        check_masks(constraint, ByteByByte(constraint), seed, walks=2)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_budget_from_the_minimum_gives_valid_json(seed):
    rng = random.Random(seed)
    schema = random_schema(rng, rng.randint(1, 3))
    constraint = constraint_of(schema, VOCABULARY, key_order=rng.choice(["any", "declared"]))
    if constraint is not None:
        with pytest.raises(mw.ConstraintError, match=r"needs \d+ tokens") as refusal:
            constraint.matcher(max_tokens=1)
        least = int(str(refusal.value).split()[4])
        for extra in (0, 1, 3, 8, 20):
            text = random_text(constraint, rng, max_tokens=least + extra, patience=1000)
            assert first_error(schema, text) is None, f"{json.dumps(schema)} {text}"
