"""Unique items and keys, with so few possible values that outputs use them up."""

import itertools
import json
import os
import random
import string

import pytest
from frontends.schema_oracle import first_error, random_schema, random_value, use_ecma_patterns
from jsonschema._utils import equal
from reference import ByteByByte, accepts, allowed, check_masks, compiled, random_text, tiny_vocabulary

import maskwright as mw

FIRST_SEED = int(os.environ.get("MASKWRIGHT_FIRST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("MASKWRIGHT_SEEDS", "30" if mw.COMPILED else "6")))
CROSSING_TOKENS = (
    '", ": ":" "," ","" ","a" ","b "a "a" a" ab ab" b": "a": "} "] },{ },{" ],[ ,"a ,"a" 1,1 0,0] 1} 1]]'
    ' :1,"a" a":1 \\u0061 \\u006 1.0 10 null true ,true false} ,[ ,{'
)
VOCABULARY = tiny_vocabulary(
    string.ascii_lowercase + '"\\{}[],:0123456789.-', 0, [text.encode() for text in CROSSING_TOKENS.split()]
)
SCALARS = [
    ({"type": "boolean"}, [True, False]),
    ({"const": 1}, [1]),
    ({"type": "integer", "minimum": -1, "maximum": 1}, [-1, 0, 1]),
    ({"multipleOf": 0.5, "minimum": 9.5, "maximum": 10.5, "type": "number"}, [9.5, 10, 10.5]),
    ({"enum": ["a", "ab", None]}, ["a", "ab", None]),
    ({"type": "string", "pattern": "^[ab]*$", "maxLength": 1}, ["", "a", "b"]),
    ({"type": "string", "pattern": "^(a|ab|b+)$"}, ["a", "ab", "b", "bb"]),
    ({"type": "string", "pattern": "^a*$"}, ["", "a", "aa"]),
    ({"type": "string", "maxLength": 2}, ["", "a", "b", "x", "xy", ","]),
    ({"type": "string"}, ["", "a", "b", "x", ","]),
    ({"type": "integer"}, [0, 1, 10]),
]


@pytest.fixture(autouse=True)
def ecma_patterns(monkeypatch):
    use_ecma_patterns(monkeypatch)


def small_schema(rng, depth):
    """A schema, and a function that draws a likely value of it."""
    kind = rng.random()
    if depth == 0 or kind < 0.2:
        schema, values = rng.choice(SCALARS)
        return schema, lambda: rng.choice(values)
    (first, draw_first), (second, draw_second) = small_schema(rng, depth - 1), small_schema(rng, depth - 1)
    if kind < 0.3:
        return {"anyOf": [first, second]}, lambda: rng.choice([draw_first, draw_second])()
    if kind < 0.55:
        schema = {"type": "array", "prefixItems": [first], "items": second, "minItems": rng.randint(0, 2)}
        schema |= rng.choice(
            [{"maxItems": 2}, {"maxItems": 2}, {}, {"maxItems": 2, "uniqueItems": True}, {"uniqueItems": True}]
        )
        return schema, lambda: [draw_first(), draw_second(), draw_second()][: rng.choice([0, 1, 2, 2, 3])]
    schema = {
        "type": "object",
        "properties": {"a": first, "b": second},
        "required": rng.sample("ab", rng.randint(0, 2)),
    }
    schema["additionalProperties"] = rng.choice([False, False, {"const": 1}, {"type": "boolean"}])
    schema |= rng.choice(
        [{}, {}, {}, {"maxProperties": 1 + len(schema["required"])}, {"dependentRequired": {"a": ["b"]}}]
    )

    def draw():
        members = [("a", draw_first()), ("b", draw_second()), ("c", 1), ("cc", True)]
        return dict(rng.sample(members[: rng.choice([2, 2, 4])], rng.randint(0, 2)))

    return schema, draw


def unique_array(rng, **options):
    """The schema, its constraint and a way to draw items; or None for the constraint if it has no value."""
    items, draw = small_schema(rng, rng.randint(0, 2))
    schema = {"type": "array", "items": items, "uniqueItems": True, "minItems": rng.choice([0, 0, 2, 3, 5])}
    try:
        return schema, compiled(mw.JsonSchema(schema, whitespace="compact", **options), VOCABULARY), draw
    except mw.ConstraintError as error:
        assert "no value" in str(error), schema
        return schema, None, draw


def greedy_text(constraint, rng, max_tokens=None):
    """A random walk that closes the array only when it must. None if it goes on and on."""
    vocabulary = constraint.vocabulary
    matcher = constraint.matcher(max_tokens=max_tokens)
    closers = {id for text in b'"}],' for id in vocabulary.encode(bytes([text]))}
    tokens = []
    while not matcher.is_complete and len(tokens) < (max_tokens or 250):
        choices = sorted(allowed(matcher), key=lambda id: rng.random() - 0.1 * (id in closers))
        for token in choices:
            assert matcher.accept(token)
            if not matcher.is_complete or token == choices[-1]:
                break
            matcher.rollback(1)
        tokens.append(token)
    return vocabulary.decode(tokens).decode() if matcher.is_complete else None


def is_valid_array(schema, text):
    """`jsonschema` compares only neighbours after sorting, where `[false]` can stand between two `[0]`."""
    pairs = itertools.combinations(json.loads(text), 2)
    return first_error(schema, text) is None and not any(equal(*pair) for pair in pairs)


def compact(value):
    return json.dumps(value, separators=(",", ":"))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_item_is_accepted_exactly_if_it_is_new(seed):
    rng = random.Random(seed)
    schema, constraint, draw = unique_array(rng, key_order="any")
    items = []
    for _ in range(40):
        text = compact([*items, draw()])
        is_valid = is_valid_array(schema, text)
        assert (constraint is not None and accepts(constraint, text)) == is_valid, f"{json.dumps(schema)} {text}"
        if is_valid_array(schema | {"minItems": 0}, text):
            items = json.loads(text)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_schema_may_describe_the_items(seed):
    rng = random.Random(seed)
    schema = {"type": "array", "items": random_schema(rng, rng.randint(0, 2)), "uniqueItems": True}
    constraint = compiled(mw.JsonSchema(schema, key_order="any"), VOCABULARY)
    items = []
    for _ in range(50):
        text = compact([*items, rng.choice(items) if items and rng.random() < 0.2 else random_value(rng)])
        is_valid = is_valid_array(schema, text)
        assert accepts(constraint, text) == is_valid, f"{json.dumps(schema)} {text}"
        items = json.loads(text) if is_valid else items


@pytest.mark.parametrize("seed", SEEDS)
def test_walks_that_use_up_the_items_never_reach_a_dead_end(seed):
    rng = random.Random(seed)
    schema, constraint, _ = unique_array(rng, key_order=rng.choice(["any", "declared"]))
    for _ in range(2 if constraint else 0):
        text = greedy_text(constraint, rng)
        assert text is None or is_valid_array(schema, text), f"{json.dumps(schema)} {text}"


@pytest.mark.parametrize("seed", SEEDS)
def test_masks_agree_with_single_bytes(seed):
    rng = random.Random(seed)
    _, constraint, _ = unique_array(rng, key_order=rng.choice(["any", "declared"]))
    if constraint is not None:
        check_masks(constraint, ByteByByte(constraint), seed, walks=2, steps=50)


@pytest.mark.parametrize("items", [{}, {"type": "string"}, {"type": "string", "pattern": "^(a|b|[x-z]{3})$"}])
@pytest.mark.parametrize("last", ["", "a", "b", "xyz", "\\u0061"])
def test_tokens_that_reach_into_the_next_string_see_the_last_one(items, last):
    constraint = compiled(mw.JsonSchema({"items": items, "uniqueItems": True}, whitespace="compact"), VOCABULARY)
    reference = ByteByByte(constraint)
    matcher = constraint.matcher()
    text = f'["zzz","{last}'.encode()
    assert all(map(matcher.accept, VOCABULARY.encode(text)))
    fitting = {id for id, token in enumerate(VOCABULARY.tokens) if token and reference.is_prefix(text + token)}
    assert allowed(matcher) == fitting


@pytest.mark.parametrize("seed", SEEDS)
def test_budgets_close_the_array(seed):
    rng = random.Random(seed)
    schema, constraint, _ = unique_array(rng, key_order=rng.choice(["any", "declared"]))
    if constraint is not None:
        with pytest.raises(mw.ConstraintError, match=r"needs \d+ tokens") as refusal:
            constraint.matcher(max_tokens=1)
        least = int(str(refusal.value).split()[4])
        for extra in (0, 2, 5, 11, 25, 60):
            text = greedy_text(constraint, rng, least + extra)
            assert is_valid_array(schema, text), f"{json.dumps(schema)} {text}"


@pytest.mark.parametrize(
    ("items", "accepted", "rejected"),
    [
        ({}, ["[0.1,0.2]", "[1,true]", '[1,"1"]', "[[],{}]"], ["[0,-0.0]", "[1000,1e3]", "[0.1,0.100000000000000001]"]),
        ({}, ["[1,0.9999999999999999]"], ["[1,0.99999999999999999]", "[1,9.9999999999999999e-1]", "[-5,-5.00]"]),
        ({}, ["[9007199254740992,9007199254740993]"], ["[9007199254740992.0,9007199254740993.0]", "[1e22,1.0e22]"]),
        ({}, ["[[0.1,1],[0.1,2]]"], ["[[0.1,1],[0.100000000000000001,1]]", '[{"a":1,"b":2},{"b":2,"\\u0061":1.0}]']),
        ({}, ["[[9007199254740992,1],[9007199254740993,1]]"], ["[[9007199254740992.0,1],[9007199254740993.0,1]]"]),
        ({"type": "string", "maxLength": 2}, ['["é","éa","\\n"]'], ['["é","\\u00e9"]', '["😀a","\\ud83d\\ude00a"]']),
        ({"enum": [f"w{index}" for index in range(100)]}, ['["w1","w10","w11"]'], ['["w10","w1","w10"]', '["w100"]']),
    ],
)
def test_items_are_compared_by_value(items, accepted, rejected):
    constraint = compiled(mw.JsonSchema({"type": "array", "items": items, "uniqueItems": True}))
    assert [text for text in accepted + rejected if accepts(constraint, text)] == accepted


@pytest.mark.parametrize(
    ("schema", "prefix", "forced"),
    [
        ({"items": {"type": "integer", "minimum": 10, "maximum": 12}}, "[10,12,", b"11"),
        (
            {"items": {"enum": [f"{index:02}" for index in range(70)]}},
            compact([f"{i:02}" for i in range(69)])[:-1] + ",",
            b'"69"]',
        ),
        (
            {"items": {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}},
            "[[true,true],[false,true],[true,false],",
            b"[false,false]]",
        ),
    ],
)
def test_the_last_item_left_is_forced(schema, prefix, forced):
    matcher = compiled(mw.JsonSchema({"uniqueItems": True} | schema, whitespace="compact")).matcher()
    assert all(map(matcher.accept, prefix.encode()))
    assert matcher.forced_text() == forced


def test_a_budget_spells_draft_4_integers_without_an_exponent():
    items = {"type": "integer", "minimum": 9999, "maximum": 10000}
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "type": "array", "items": items}
    constraint = compiled(mw.JsonSchema(schema | {"uniqueItems": True, "minItems": 2}, whitespace="compact"))
    assert sorted(json.loads(random_text(constraint, random.Random(0), max_tokens=13))) == [9999, 10000]


def test_sets_of_sets_never_run_out():
    constraint = compiled(mw.JsonSchema({"type": "array", "items": {"$ref": "#"}, "uniqueItems": True}))
    ordinals = [[]]
    for _ in range(7):
        ordinals.append(ordinals.copy())
    assert accepts(constraint, json.dumps(ordinals))
    assert not accepts(constraint, json.dumps([*ordinals, ordinals[4]]))


ROOT = {"$ref": "#"}
OPERANDS = {"type": "array", "items": ROOT, "uniqueItems": True, "minItems": 2}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "uniqueItems": True, "prefixItems": [{"anyOf": [ROOT, {"const": 1}]}], "minItems": 3},
        {"type": "array", "uniqueItems": True, "prefixItems": [ROOT, {"const": []}, ROOT], "items": {"const": 1}},
        {
            "anyOf": [
                {"type": "object", "properties": {"all": OPERANDS}, "required": ["all"]},
                {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
            ]
        },
    ],
)
def test_budgets_close_unique_items_that_hold_themselves(schema):
    constraint = compiled(mw.JsonSchema(schema, whitespace="compact", close_objects=True))
    rng = random.Random(0)
    for _ in range(4):
        assert first_error(schema, greedy_text(constraint, rng, 60)) is None


@pytest.mark.parametrize(
    ("items", "prefix"),
    [({"type": "string"}, '["","' + "x" * 60), ({"type": "array", "minItems": 1, "uniqueItems": True}, "[[-5e95]")],
)
def test_every_token_that_a_budget_allows_after_a_costly_item_fits(items, prefix):
    constraint = compiled(mw.JsonSchema({"items": items, "uniqueItems": True}, whitespace="compact"), VOCABULARY)
    tokens = VOCABULARY.encode(prefix.encode())
    for spare in range(20, 40):
        matcher = constraint.matcher(max_tokens=len(tokens) + spare)
        if all(map(matcher.accept, tokens)):
            assert all(matcher.validate([token]) for token in allowed(matcher))
