"""JSON Schema: options, spelling, what generators emit, and refusals with their places."""

import enum
import json
import random
from collections import OrderedDict
from typing import Annotated, Literal

import pydantic
import pytest
from reference import accepts, compiled, random_text

import maskwright as mw

DRAFT4 = "http://json-schema.org/draft-04/schema#"
DRAFT7 = "http://json-schema.org/draft-07/schema#"
DRAFT2019 = "https://json-schema.org/draft/2019-09/schema"
DRAFT2020 = "https://json-schema.org/draft/2020-12/schema"
IF_A_IS_1 = {"if": {"properties": {"a": {"const": 1}}}}
PAIR = {"type": "object", "properties": {"a": {"type": "array"}, "b": {"type": "integer"}}, "required": ["a"]}
VALUE = {"a": [1, {"x": []}], "b": 2}
PETS = {
    "oneOf": [{"$ref": "#/components/schemas/Cat"}, {"$ref": "#/components/schemas/Dog"}],
    "discriminator": {"propertyName": "kind", "mapping": {"cat": "#/components/schemas/Cat", "dog": "Dog"}},
    "components": {
        "schemas": {
            "Cat": {"properties": {"kind": {"type": "string"}, "lives": {}}, "required": ["lives"]},
            "Dog": {"properties": {"kind": {"type": "string"}, "bark": {}}, "required": ["bark"]},
        }
    },
}


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"


class Home(pydantic.BaseModel):
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    rooms: set[int] = set()


@pytest.mark.parametrize(
    ("schema", "options", "accepted", "rejected"),
    [
        (
            PAIR,
            {},
            [json.dumps(VALUE, **style) for style in ({}, {"separators": ",:"}, {"indent": 4}, {"indent": "\t"})],
            [
                '{"b": 2, "a": []}',
                '{"a": [], "c": 1, "b": 2}',
                '{"a":' + " " * 9 + "[]}",
                '{\n\n"a": []}',
                ' {"a": []}',
            ],
        ),
        (PAIR, {"key_order": "any"}, ['{"c": 1, "b": 2, "a": []}'], ['{"b": 2}', '{"a": [], "b": 1, "a": []}']),
        (PAIR, {"whitespace": "compact"}, [json.dumps(VALUE, separators=",:")], [json.dumps(VALUE)]),
        (PAIR, {"whitespace": "spaced"}, [json.dumps(VALUE)], ['{"a":[]}', '{ "a": []}']),
        (PAIR, {"whitespace": 2}, [json.dumps(VALUE, indent=2)], [json.dumps(VALUE, indent=3), json.dumps(VALUE)]),
        (PAIR, {"whitespace_pattern": r"\s{0,2}"}, ['{ "a"\n:\t [ ] }'], ['{"a":   []}', '{"a":\f[]}']),
        (PAIR, {"close_objects": True}, ['{"a": [{"any": 1}], "b": 1}'], ['{"a": [], "bb": 1}']),
        (
            {
                "allOf": [PAIR, {"properties": {"c": {}}, "patternProperties": {"^x": {}}}],
                "not": {"required": ["d", "b"]},
            },
            {"close_objects": True},
            ['{"a": [], "c": 1, "x1": 1}'],
            ['{"a": [], "d": 1}'],
        ),
        ({**PAIR, "additionalProperties": True}, {"close_objects": True}, ['{"a": [], "bb": 1}'], []),
        ({"type": "object"}, {}, ['{"é": 1, "\\u00e8": 2}'], ['{"é": 1, "\\u00E9": 2}', '{"/": 1, "\\/": 2}']),
        ({"type": "string"}, {}, ['"\\uD83D\\uDE00\\/"'], ['"\\ud83d"', '"\\ude00"', '"\t"']),
        (
            {"not": {"enum": [1, "a", {"x": 1, "y": 2}]}},
            {},
            ["2", '{"y": 2}'],
            ["1.0", "1e0", '"\\u0061"', '{"y": 2, "x": 1}'],
        ),
        (
            {"uniqueItems": True},
            {},
            ['[1, 10, "1", [1], ["a\\"]"]]'],
            ["[10, 1e1]", '["a", "\\u0061"]', '[["\\"]"], ["\\"]"]]'],
        ),
        ({"type": "string", "nullable": True}, {}, ["null", '"a"'], ["1"]),
        (
            PETS,
            {},
            ['{"kind": "cat", "lives": 9}', '{"kind": "dog", "bark": 1}'],
            ['{"kind": "dog", "lives": 9}', '{"lives": 9}'],
        ),
        (
            Home,
            {},
            ['{"pet": {"kind": "dog"}, "rooms": [1, 2]}'],
            ['{"pet": {"lives": 1}}', '{"pet": {"kind": "dog"}, "room": 1}'],
        ),
        ({"$schema": DRAFT4, "type": "integer", "minimum": 1, "exclusiveMinimum": True}, {}, ["2"], ["1", "2.0"]),
        (
            {"items": {"$schema": DRAFT4, "type": ["integer", "array"], "items": {"$ref": "#"}}, "type": "array"},
            {},
            ["[1, [[2]]]"],
            ["[1.0]", "[9e+20]", "[[2]]"],
        ),
        ({"$schema": DRAFT4, "const": 1}, {}, ["1"], ["2"]),
        ({"$schema": DRAFT4, "type": "integer", "oneOf": [{"const": 1}, {"minimum": 5}]}, {}, ["2"], ["5"]),
        ({"$schema": DRAFT7, "$ref": "#/definitions/a", "type": "null", "definitions": {"a": {}}}, {}, ["1"], []),
        ({"properties": {"a": {"minimum": 2, "maximum": 1, "type": "number"}}}, {}, ["{}"], ['{"a": 1}']),
        ({"type": "string", "format": "colour", "x-unknown": {"type": 7}}, {}, ['"any"'], ["7"]),
        (
            {"$schema": DRAFT4, **IF_A_IS_1, "then": {"required": ["x"]}, "else": {"required": ["y"]}},
            {},
            ['{"a": 1, "x": 0}', '{"a": 2, "y": 0}'],
            ['{"a": 2, "x": 0}'],
        ),
        ({"$schema": DRAFT2019, "prefixItems": [{}], "unevaluatedItems": False}, {}, ["[]"], ["[1]"]),
        (
            {"$schema": DRAFT2020, "dependencies": {"a": {"properties": {"a": {}}}}, "unevaluatedProperties": False},
            {},
            ["{}"],
            ['{"a": 1}'],
        ),
        (
            {"properties": {"a": {}}, **IF_A_IS_1, "then": {"properties": {"b": {}}}},
            {"close_objects": True},
            ['{"a": 1, "b": 1}'],
            ['{"a": 1, "c": 1}'],
        ),
        (
            {"properties": {"o": {"type": "object"}}, "if": {"properties": {"o": IF_A_IS_1["if"]}}, "else": False},
            {"close_objects": True},
            ['{"o": {"a": 1, "b": 1}}'],
            ['{"o": {"a": 2}}', '{"b": 1}'],
        ),
        ({"definitions": {"a": {"id": "#a", "type": "null"}}, "$ref": "#a"}, {}, ["null"], ["1"]),
        (
            {"$schema": DRAFT7, "$id": "urn:a", "$ref": "urn:a#/definitions/a", "definitions": {"a": {"type": "null"}}},
            {},
            ["null"],
            ["1"],
        ),
        ({"$schema": DRAFT2020, "not": {"items": {"$recursiveRef": "#"}, "type": "array"}}, {}, ["1"], ["[]", "[[]]"]),
        ('{"minimum": 1e-400, "maximum": 1e400}', {}, ["5e-324", "1e308"], ["0"]),
        ('{"const": "é"}'.encode("utf-16"), {}, ['"é"'], ['"e"']),
        (json.dumps({"enum": ['\\"' + "[" * 5000, 1]}), {}, ["1"], ["2"]),
        (OrderedDict(enum=("a", ("b",))), {}, ['"a"', '["b"]'], ['"b"']),
        ('\ufeff{\r\n"type": "null"\r\n}\r\n', {}, ["null"], ["1"]),
    ],
)
def test_verdicts(schema, options, accepted, rejected):
    constraint = compiled(mw.JsonSchema(schema, **options))
    assert [text for text in accepted + rejected if accepts(constraint, text)] == accepted


def test_a_dict_keyed_by_an_integer_enum_takes_the_numbers_as_text():
    shelves = dict[enum.IntEnum("Shelf", {"LOW": 1, "HIGH": 2}), int]
    constraint = compiled(mw.JsonSchema(shelves))
    assert accepts(constraint, '{"2": 7}')
    assert pydantic.TypeAdapter(shelves).validate_json('{"2": 7}') == {2: 7}
    assert not accepts(constraint, '{"3": 7}')


def test_a_key_given_as_a_surrogate_pair_is_the_character():
    constraint = compiled(mw.JsonSchema({"properties": {"\ud83d\ude00": {"type": "null"}}}))
    assert accepts(constraint, '{"😀": null}')
    assert not accepts(constraint, '{"😀": 1}')


def test_negated_long_lengths_are_not_counted_one_by_one():
    branches = [{"type": "string", "maxLength": 900_000}, {"type": "string", "pattern": "^a", "maxLength": 5}]
    compiler = mw.Compiler(compiled(mw.JsonObject()).vocabulary, limits=mw.Limits(compile_work=2000, step_work=2000))
    constraint = compiler.compile(mw.JsonSchema({"oneOf": branches}))
    assert [accepts(constraint, text) for text in ('"b"', '"a"', '"abcdef"')] == [True, False, True]


def nested(depth):
    schema = {"type": "null"}
    for _ in range(depth):
        schema = {"type": "object", "properties": {"a": schema}, "required": ["a"]}
    return schema


@pytest.mark.parametrize(
    ("schema", "cause", "place"),
    [
        ({"properties": {"a/b": {"type": "text"}}}, "type must be one of", "#/properties/a~1b/type"),
        ({"items": [{}, 3]}, "must be an object or a boolean", "#/items/1"),
        ({"properties": {"a": {"required": True}}}, "required must be a list", "#/properties/a/required"),
        ({"maxLength": -1}, "not negative", "#/maxLength"),
        ({"minimum": "1"}, "must be a number", "#/minimum"),
        ({"multipleOf": 0}, "greater than 0", "#/multipleOf"),
        ({"const": float("nan")}, "not a JSON number", "#/const"),
        ({"anyOf": [{"pattern": "[a"}]}, "pattern: ", "#/anyOf/0/pattern"),
        ({"patternProperties": {"(": {}}}, "pattern: ", "#/patternProperties/("),
        ({"items": {"$ref": "https://example.invalid/a"}}, "never fetched", "#/items/$ref"),
        ({"items": {"$ref": "#/$defs/gone"}}, "leads nowhere", "#/items/$ref"),
        ({"items": [{}, {}], "contains": {"$ref": "#/items/01"}}, "leads nowhere", "#/contains/$ref"),
        ({"properties": {"\ud800": {"type": "text"}}}, "type must be one of", "#/properties/\\ud800/type"),
        ({"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "cycle", "#"),
        ({"not": {"uniqueItems": True}}, "uniqueItems", "#/not/uniqueItems"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "draft 3", "#/$schema"),
        ({"items": {200: {}}}, "keyword must be a string", "#/items"),
        ({"$schema": DRAFT7, "$ref": 3}, "must be a string", "#/$ref"),
        ({"$dynamicRef": "#/x", "x": None}, "does not lead to a schema", "#/$dynamicRef"),
        ({"allOf": 10**5000}, "a list of schemas", "#/allOf"),
        (OrderedDict(minimum=10**5000), "1,000 digits", "#/minimum"),
        (False, "no value", "#"),
        ({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}, "no value", "#/properties/a"),
        (
            {"type": "array", "minItems": 1, "items": {"type": "string", "format": "date", "maxLength": 9}},
            "no value",
            "#/items",
        ),
        ({"type": "array", "minItems": 3, "items": {"type": "boolean"}, "uniqueItems": True}, "no value", "#"),
        ('{"type":\n "x" 1}', "invalid JSON", "line 2, column 6"),
        (nested(300), "nests more than", ""),
        (["type"], "", ""),
    ],
)
def test_refusals_name_their_cause_and_place(schema, cause, place):
    with pytest.raises(mw.ConstraintError, match=cause or None) as refusal:
        compiled(mw.JsonSchema(schema))
    assert refusal.value.place == place


@pytest.mark.parametrize(
    "options",
    [
        {"key_order": "sorted"},
        {"whitespace": "wide"},
        {"whitespace_pattern": ".*"},
        {"whitespace": 2, "whitespace_pattern": ""},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(mw.ConstraintError, match=next(iter(options))):
        compiled(mw.JsonSchema({}, **options))


@pytest.mark.parametrize("depth", [450, 1500])
def test_a_unique_item_that_nests_too_deeply_ends_the_sequence(depth):
    with pytest.raises(mw.ConstraintError, match="nests more than"):
        accepts(compiled(mw.JsonSchema({"uniqueItems": True})), "[" * depth + "]" * (depth - 1) + ", 1]")


def test_a_deep_optional_part_reaches_a_limit_and_not_the_stack():
    levels = {
        f"n{level}": {"minItems": 1, "type": "array", "items": {"$ref": f"#/$defs/n{level + 1}"}}
        for level in range(2500)
    }
    with pytest.raises(mw.ConstraintError, match="nests too deeply"):
        accepts(compiled(mw.JsonSchema({"$defs": levels | {"n2500": {}}, "items": {"$ref": "#/$defs/n0"}})), "[[")


@pytest.mark.parametrize("last", [{"type": "null"}, {"type": "array"}])
def test_a_budget_closes_an_indented_recursive_schema(last):
    link = {"type": "object", "properties": {"next": {"$ref": "#"}}, "required": ["next"]}
    constraint = compiled(mw.JsonSchema({"anyOf": [link, last]}, whitespace=0))
    json.loads(random_text(constraint, random.Random(0), max_tokens=40))
    matcher = constraint.matcher(max_tokens=400)
    taken = matcher.validate(b'{\n"next": ' * 40)
    assert 25 * 10 < taken < 40 * 10


def test_changing_the_schema_afterwards_changes_nothing():
    schema = {"type": "object", "properties": {"a": {"type": "null"}}}
    constraint = compiled(mw.JsonSchema(schema))
    schema["properties"]["a"]["type"] = "integer"
    assert accepts(constraint, '{"a": null}')


def test_a_large_schema_is_not_expanded_for_its_first_mask():
    levels = {
        f"n{level}": {"properties": {key: {"$ref": f"#/$defs/n{level + 1}"} for key in "abc"}} for level in range(60)
    }
    spec = mw.JsonSchema({"$defs": levels | {"n60": {"type": "null"}}, "$ref": "#/$defs/n0"})
    constraint = mw.Compiler(compiled(spec).vocabulary, limits=mw.Limits(compile_work=1000, step_work=200)).compile(
        spec
    )
    assert accepts(constraint, '{"b": ' * 60 + "null" + "}" * 60)


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_object_offers_the_keys_that_may_come(seed):
    rng = random.Random(seed)
    names = [f"k{index}" for index in range(400)]
    runs = [names] if seed < 4 else [names[:200], names[200:]]
    required = rng.sample(names[150:], seed % 3)
    parts = [{"properties": {name: name != "k7" for name in run}} for run in runs]
    is_ordered = seed != 3
    spec = mw.JsonSchema({"type": "object", "allOf": parts, "required": required}, "declared" if is_ordered else "any")
    constraint = compiled(spec)
    for _ in range(25):
        keys = sorted({*required[rng.random() < 0.2 :], *rng.sample(names, 3), rng.choice(names[5:9])}, key=names.index)
        keys.insert(rng.randint(0, len(keys)), keys.pop() if rng.random() < 0.7 else rng.choice(keys))
        ranks = [[run.index(key) for key in keys if key in run] for run in runs]
        is_valid = len(set(keys)) == len(keys) and "k7" not in keys and set(required) <= set(keys)
        is_valid = is_valid and (not is_ordered or all(each == sorted(each) for each in ranks))
        assert accepts(constraint, "{" + ", ".join(f'"{key}": 1' for key in [*keys, "k"]) + "}") == is_valid, keys
    value = json.loads(random_text(constraint, rng, max_tokens=45, patience=1000))
    assert set(required) <= set(value)
