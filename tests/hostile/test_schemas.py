"""Schemas that are too big, too deep, too tangled or malformed. A case with a `size` can be made at any size."""

import functools
import inspect
import json
from decimal import Decimal

import pytest
from hostile.harness import OWED, case, verdict

import maskwright as mw

pytestmark = pytest.mark.slow_interpreted

CASES = []
INTEGER = {"type": "integer"}
STRING = {"type": "string"}
PRIMES = [number for number in range(2, 4000) if all(number % other for other in range(2, int(number**0.5) + 1))]


def hostile(make_case):
    CASES.append(make_case)
    return make_case


def family(name, variants, make_case):
    for label, variant in variants.items():
        CASES.append(functools.partial(make_case, variant))
        CASES[-1].__name__ = f"{name}_{label}"


def values(expect, schema, accept=(), reject=(), **options):
    return case("json", expect, schema, list(map(json.dumps, accept)), list(map(json.dumps, reject)), **options)


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def wrapped(inner, wrap, depth):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def levels(count, level, bottom=INTEGER):
    """Each level is made from a reference to the one below, and its number."""
    definitions = {f"n{index + 1}": level(ref(f"n{index}"), index) for index in range(count)}
    return {"$defs": {"n0": bottom} | definitions} | ref(f"n{count}")


def closed(properties, required=()):
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def names(count):
    return [f"key_{index}" for index in range(count)]


# Depth. Each keyword, with how it wraps a schema and how it wraps a value.

IN_ARRAY, IN_OBJECT, IN_PLACE = (lambda value: [value]), (lambda value: {"a": value}), (lambda value: value)
NESTERS = {
    "items": (lambda inner: {"items": inner}, IN_ARRAY),
    "prefix_items": (lambda inner: {"prefixItems": [inner]}, IN_ARRAY),
    "additional_items": (lambda inner: {"items": [], "additionalItems": inner}, IN_ARRAY),
    "contains": (lambda inner: {"type": "array", "contains": inner}, IN_ARRAY),
    "unique_items": (lambda inner: {"items": inner, "uniqueItems": True}, IN_ARRAY),
    "unevaluated_items": (lambda inner: {"unevaluatedItems": inner}, IN_ARRAY),
    "pattern_properties": (lambda inner: {"patternProperties": {"^a": inner}}, IN_OBJECT),
    "additional_properties": (lambda inner: {"additionalProperties": inner}, IN_OBJECT),
    "unevaluated_properties": (lambda inner: {"unevaluatedProperties": inner}, IN_OBJECT),
    "all_of": (lambda inner: {"allOf": [inner, {"minimum": 0}]}, IN_PLACE),
    "any_of": (lambda inner: {"anyOf": [inner, {"type": "null"}]}, IN_PLACE),
    "one_of": (lambda inner: {"oneOf": [inner, False]}, IN_PLACE),
    "not": (lambda inner: {"not": inner}, IN_PLACE),
    "if": (lambda inner: {"if": inner, "else": False}, IN_PLACE),
    "then": (lambda inner: {"if": True, "then": inner}, IN_PLACE),
}


def _nested(expect, schema, nester, depth):
    return values(expect, schema, [wrapped(1, nester[1], depth)], [wrapped("x", nester[1], depth)])


family("150_deep", NESTERS, lambda nester: _nested("works", wrapped(INTEGER, nester[0], 150), nester, 150))


def _references_deep(nester, size=3000):
    schema = levels(size, lambda below, _: nester[0](below))
    head, _, tail = json.dumps(nester[1](0)).partition("0")
    return case("json", "either", schema, [head * size + "1" + tail * size], [head * size + '"x"' + tail * size])


family("3000_references_deep", NESTERS, _references_deep)

TOO_DEEP = {
    "property_names": lambda inner: {"propertyNames": inner},
    "dependent_schemas": lambda inner: {"dependentSchemas": {"a": inner}},
    "definitions": lambda inner: {"$defs": {"a": inner}},
    "an_unknown_keyword": lambda inner: {"x": [inner]},
    "const": lambda inner: {"const": inner},
}
family("20000_deep_by", TOO_DEEP, lambda wrap: values("refuse", wrapped({}, wrap, 20_000)))


@hostile
def a_million_brackets_of_text():
    return case("json", "refuse", '{"const": ' + "[" * 1_000_000)


@hostile
def const_150_deep():
    return values(
        "works", {"const": wrapped(1, IN_ARRAY, 150)}, [wrapped(1, IN_ARRAY, 150)], [wrapped(2, IN_ARRAY, 150)]
    )


@hostile
def conditions_20000_deep_one_level_at_a_time():
    def level(below, index):
        return {"not": {"allOf": [below, {"required": [f"k{index % 3}"]}]}}

    schema = levels(20_000, level, {"required": ["a"]})
    return values(
        "either", {"$defs": schema["$defs"], "allOf": [{"anyOf": [ref(name), {}]} for name in schema["$defs"]]}, [{}]
    )


@hostile
def deep_indented_output(size=1000):
    text = "".join("[\n" + " " * depth for depth in range(1, size + 1)) + "1"
    text += "".join("\n" + " " * depth + "]" for depth in range(size - 1, -1, -1))
    return case("json", "either", {}, [text], whitespace=1)


# References.


@hostile
def chain_of_references(size=1500):
    return values("works", levels(size, lambda below, _: below), [1], ["1"])


@hostile
def chain_of_100000_references():
    return values("either", levels(100_000, lambda below, _: below), [1], ["1"])


@hostile
def cycle_of_50000_references():
    return values("refuse", levels(50_000, lambda below, _: below, ref("n50000")))


@hostile
def cycle_of_1500_required_members():
    return values("refuse", levels(1500, lambda below, _: closed({"a": below}, "a"), ref("n1500")))


@hostile
def mutually_recursive_and_empty():
    options = [closed({"a": ref(index), "b": ref((index + 1) % 300)}, "ab") for index in range(300)]
    return values(
        "refuse",
        {
            "$defs": {str(index): {"anyOf": options[index:] + options[:index]} for index in range(100)}
            | {str(index): ref(0) for index in range(100, 300)}
        }
        | ref(0),
    )


@hostile
def many_references_to_one_wide_schema(size=20_000):
    wide = INTEGER | {f"x-{name}": 0 for name in names(size)}
    schema = {"$defs": {"wide": wide}, "properties": {name: ref("wide") for name in names(size)}}
    return values("either", schema, [{"key_7": 1}], [{"key_7": "1"}])


@hostile
def many_identifiers(size=10_000):
    definitions = {name: {"$id": f"https://example.invalid/{name}"} | INTEGER for name in names(size)}
    return values("works", {"$defs": definitions, "$ref": "https://example.invalid/key_5"}, [1], ["1"])


@hostile
def many_identifiers_under_a_long_one():
    definitions = {name: {"$id": name} for name in names(20_000)}
    return values(
        "either", {"$id": f"https://example.invalid/{'a/' * 100_000}", "$defs": definitions, "$ref": "key_5"}, [1]
    )


@hostile
def a_pointer_of_a_million_steps():
    return values("refuse", {"$ref": "#" + "/a" * 1_000_000})


@hostile
def an_error_below_long_keys():
    wide = {name: {} for name in names(100_000)} | {"last": {"type": "text"}}
    return values("refuse", wrapped({"properties": wide}, lambda inner: {"properties": {"k" * 10_000: inner}}, 100))


@hostile
def dynamic_scopes_that_double():
    definitions = {"end": {"$id": "n30", "$dynamicAnchor": "end", "items": {"$dynamicRef": "#end"}}}
    for index in range(30):
        definitions[f"n{index}"] = {"$id": f"n{index}", "anyOf": [{"$ref": f"{side}{index}"} for side in "ab"]}
        for side in "ab":
            definitions[f"{side}{index}"] = {
                "$id": f"{side}{index}",
                "$dynamicAnchor": f"x{index}",
                "$ref": f"n{index + 1}",
            }
    return values("either", {"$id": "https://example.invalid/root", "$defs": definitions, "$ref": "n0"}, [[[]]])


@hostile
def a_dynamic_reference_to_itself():
    return values("refuse", {"$dynamicAnchor": "a", "$dynamicRef": "#a"})


@hostile
def many_dynamic_anchors(size=5000):
    definitions = {name: {"$dynamicAnchor": name} | INTEGER for name in names(size)}
    schema = {"$defs": definitions, "properties": {name: {"$dynamicRef": f"#{name}"} for name in names(size)}}
    return values("works", schema, [{"key_7": 1}], [{"key_7": "1"}])


# Python objects that share or hold themselves.


@hostile
def a_dict_that_holds_itself_twice():
    schema = {}
    schema["properties"] = {"a": schema, "b": schema}
    return values("refuse", schema)


@hostile
def a_list_that_holds_itself():
    loop = []
    loop += [loop, loop]
    return values("refuse", {"const": loop})


@hostile
def shared_dicts_that_double():
    return values("refuse", wrapped(INTEGER, lambda inner: {"anyOf": [inner, inner]}, 60))


@hostile
def shared_long_lists():
    return values("refuse", {"default": [[0] * 100_000] * 100_000})


@hostile
def a_shared_long_string():
    return values("refuse", {"enum": ["x" * 1_000_000] * 1_000_000})


# Combinations that double at each level.

DOUBLERS = {
    "all_of": lambda below, i: {"allOf": [below | {"required": [f"a{i}"]}, below | {"maxProperties": 99 + i}]},
    "all_of_with_rules": lambda below, i: {
        "allOf": [below | {"patternProperties": {"x": INTEGER}}, below | {"properties": {f"p{i}": {}}}]
    },
    "any_of": lambda below, i: {"anyOf": [below | {"properties": {f"{side}{i}": INTEGER}} for side in "ab"]},
    "one_of": lambda below, i: {"oneOf": [below | {"required": [f"{side}{i}"]} for side in "ab"]},
    "not": lambda below, i: {"not": {"anyOf": [{"not": below}, {"not": below, "required": [f"a{i}"]}]}},
    "if": lambda below, i: {"if": {"required": [f"a{i}"]}, "then": below, "else": below | {"required": [f"b{i}"]}},
    "dependent_schemas": lambda below, i: {"dependentSchemas": {f"a{i}": below, f"b{i}": below}, "allOf": [below]},
    "unevaluated": lambda below, i: {
        "anyOf": [below | {"properties": {f"{side}{i}": {}}} for side in "ab"],
        "unevaluatedProperties": INTEGER,
    },
}
BOTTOM = {"type": "object", "properties": {"z": INTEGER}, "required": ["z"]}
family(
    "doubling",
    DOUBLERS,
    lambda level: values(
        "either", levels(40, level, BOTTOM), [{"z": 1} | {f"a{i}": 1 for i in range(40)}], [{"z": "1"}], key_order="any"
    ),
)


@hostile
def a_shortest_value_that_doubles():
    tree = levels(60, lambda below, _: closed({"a": below, "b": below}, "ab"), {"const": 1})
    return values(
        "either",
        {"$defs": tree["$defs"], "type": "array", "items": ref("n60"), "uniqueItems": True, "minItems": 2},
        [],
        [[]],
    )


@hostile
def pigeons_in_holes():
    holes = range(11)
    seated = [{"anyOf": [{"required": [f"{pigeon} {hole}"]} for hole in holes]} for pigeon in range(12)]
    pairs = [(f"{one} {hole}", f"{other} {hole}") for hole in holes for one in range(12) for other in range(one)]
    return values("refuse", {"type": "object", "allOf": seated + [{"not": {"required": list(pair)}} for pair in pairs]})


@hostile
def overlapping_one_of(size=2000):
    return values(
        "either", {"oneOf": [{"required": [name]} for name in names(size)]}, [{"key_7": 1}], [{"key_7": 1, "key_8": 1}]
    )


@hostile
def tagged_one_of(size=3000):
    branches = [closed({"kind": {"const": name}, "value": INTEGER}, ["kind"]) for name in names(size)]
    return values("works", {"oneOf": branches}, [{"kind": "key_7", "value": 1}], [{"kind": "key"}])


@hostile
def one_of_numbers_with_titles(size=10_000):
    return values("works", {"oneOf": [{"const": 3 * index, "title": "t"} for index in range(size)]}, [21], [22])


@hostile
def a_discriminator_with_many_tags(size=3000):
    definitions = {name: closed({"kind": STRING, name: INTEGER}, [name]) for name in names(size)}
    discriminator = {"propertyName": "kind", "mapping": {name.upper(): name for name in definitions}}
    schema = {"$defs": definitions, "anyOf": list(map(ref, definitions)), "discriminator": discriminator}
    return values("works", schema, [{"kind": "KEY_7", "key_7": 1}], [{"kind": "KEY_7", "key_8": 1}])


@hostile
def many_conditionals(size=3000):
    rules = [{"if": {"properties": {"kind": {"const": name}}}, "then": {"required": [name]}} for name in names(size)]
    schema = {"type": "object", "properties": {"kind": STRING}, "required": ["kind"], "allOf": rules}
    return values("either", schema, [{"kind": "key_7", "key_7": 1}], [{"kind": "key_7"}])


@hostile
def a_chain_of_dependent_keys(size=5000):
    schema = {"type": "object", "dependentRequired": {f"key_{index}": [f"key_{index + 1}"] for index in range(size)}}
    return values("either", schema, [{}], [{"key_0": 1}])


@hostile
def all_of_many_objects(size=10_000):
    schema = {"allOf": [{"properties": {name: INTEGER}} for name in names(size)]}
    return values("either", schema, [{"key_7": 1}], [{"key_7": "1"}])


@hostile
def any_of_many_ranges(size=3000):
    schema = {"anyOf": [INTEGER | {"minimum": 10 * index, "maximum": 10 * index + 4} for index in range(size)]}
    return values("works", schema, [74], [75])


@hostile
def any_of_many_patterns(size=5000):
    return values("works", {"anyOf": [STRING | {"pattern": f"^{name}$"} for name in names(size)]}, ["key_7"], ["key"])


@hostile
def all_of_many_substrings():
    schema = STRING | {"allOf": [{"pattern": name} for name in names(300)]}
    return values("either", schema, [" ".join(names(300))], ["key_1"])


@hostile
def unevaluated_under_many_choices():
    schema = {"anyOf": [{"properties": {name: INTEGER}} for name in names(40)], "unevaluatedProperties": False}
    return values("either", schema, [{"key_7": 1}], [{"key": 1}])


@hostile
def many_contains():
    schema = {
        "type": "array",
        "allOf": [{"contains": INTEGER | {"multipleOf": prime}, "maxContains": 1} for prime in PRIMES[:40]],
    }
    return values("either", schema, [PRIMES[:40]], [[2]])


RECURSIVE_ITEMS = {
    "prefix_items": {"prefixItems": [{"$ref": "#"}] * 3, "minItems": 3},
    "contains": {"contains": {"$ref": "#"}, "minContains": 3},
    "contains_and_a_way_out": {"contains": {"anyOf": [{"$ref": "#"}, {"const": 1}]}, "minContains": 30},
    "items": {"items": {"anyOf": [{"$ref": "#"}, {"enum": [1, 2]}]}, "minItems": 2, "maxItems": 2},
    "prefix_items_and_contains": {
        "prefixItems": [{"items": {"$ref": "#"}}, {"$ref": "#"}],
        "contains": {"contains": {"$ref": "#"}},
        "minItems": 4,
    },
}
family(
    "unique_and_recursive_by",
    RECURSIVE_ITEMS,
    lambda keywords: values("either", {"type": "array", "uniqueItems": True} | keywords, [], [[1, 1]]),
)


@hostile
def unique_items_with_a_long_prefix():
    schema = {"prefixItems": [{"minimum": index} for index in range(2000)], "uniqueItems": True}
    return values("either", schema, [[5, 6, 7]], [[5, 5]])


# Width.


@hostile
def enum_of_strings(size=200_000):
    return values("works", {"enum": names(size)}, ["key_7"], ["key_"])


@hostile
def enum_of_integers(size=100_000):
    return values("works", {"enum": [7 * index + 1 for index in range(size)]}, [50], [49])


@hostile
def enum_of_fractions(size=20_000):
    return values("works", {"enum": [index / 100 for index in range(size)]}, [0.07, 12.5], [0.075])


@hostile
def enum_of_tiny_numbers():
    return values("either", {"enum": [index * 1e-200 for index in range(1, 50_000)]}, [1e-200], [1])


@hostile
def enum_of_objects(size=50_000):
    return values("either", {"enum": [{"id": index} for index in range(size)]}, [{"id": 7}], [{"id": -1}])


@hostile
def all_but_many_objects():
    return values("either", {"not": {"enum": [{"id": index} for index in range(20_000)]}}, [{"id": -1}], [{"id": 7}])


@hostile
def all_but_many_strings(size=100_000):
    return values("works", STRING | {"maxLength": 12, "not": {"enum": names(size)}}, ["key_", "key_7x"], ["key_7"])


@hostile
def a_long_const(size=500_000):
    return values("works", {"const": "word " * size}, [], ["word word"])


@hostile
def a_const_of_many_items(size=20_000):
    return values("works", {"const": list(range(1, 2 * size, 2))}, [], [[1, 3, 6]])


@hostile
def a_long_const_against_many_patterns():
    return values(
        "either", {"const": "ab" * 500_000, "allOf": [{"not": {"pattern": name}} for name in names(500)]}, [], ["b"]
    )


@hostile
def many_properties(size=50_000):
    schema = closed(dict.fromkeys(names(size), INTEGER))
    return values("either", schema, [{"key_7": 1, f"key_{size - 1}": 2}], [{"key": 1}])


@hostile
def many_required_properties(size=20_000):
    schema = closed(dict.fromkeys(names(size), INTEGER), names(size))
    return values("works", schema, [dict.fromkeys(names(size), 1)], [{"key_0": 1}])


@hostile
def many_required_names_alone():
    return values("either", {"type": "object", "required": names(300_000)}, [], [{"key_7": 1}])


@hostile
def many_pattern_properties():
    schema = {"patternProperties": {f"^{name}$": INTEGER for name in names(20_000)}}
    return values("either", schema, [{"key_7": 1}], [{"key_7": "1"}])


@hostile
def many_overlapping_pattern_properties():
    schema = {"patternProperties": dict.fromkeys(names(60), INTEGER)}
    return values("either", schema, [{"key_7": 1}], [{"key_7": "1"}])


@hostile
def many_properties_under_many_patterns():
    schema = {
        "properties": dict.fromkeys(names(20_000), True),
        "patternProperties": dict.fromkeys(names(2000), INTEGER),
    }
    return values("either", schema, [], [{"key_7": "1"}])


@hostile
def many_property_names(size=50_000):
    return values("works", {"propertyNames": {"enum": names(size)}}, [{"key_7": 1, "key_70": 2}], [{"key": 1}])


@hostile
def a_long_tuple(size=20_000):
    return values("works", {"prefixItems": [INTEGER] * size, "minItems": size}, [[1] * size], [[1, 2]])


# Counts.

COUNTS = {
    "min_length": (STRING | {"minLength": 10**9}, "works"),
    "max_length": (STRING | {"maxLength": 10**30, "minLength": 2}, "works"),
    "min_length_of_a_pattern": (STRING | {"pattern": "^(abc|defgh)+$", "minLength": 10**9}, "either"),
    "min_length_of_a_format": (STRING | {"format": "email", "minLength": 10**9}, "either"),
    "min_items": ({"type": "array", "minItems": 10**9}, "works"),
    "min_unique_integers": ({"type": "array", "items": INTEGER, "minItems": 10**6, "uniqueItems": True}, "works"),
    "min_unique_long_strings": (
        {
            "type": "array",
            "items": STRING | {"pattern": "^a*$", "minLength": 10**9, "maxLength": 10**9 + 5},
            "minItems": 3,
            "uniqueItems": True,
        },
        "either",
    ),
    "more_unique_items_than_there_are": (
        {
            "type": "array",
            "items": INTEGER | {"minimum": 0, "maximum": 10**6},
            "minItems": 10**6 + 2,
            "uniqueItems": True,
        },
        "refuse",
    ),
    "min_unique_arrays": (
        {"type": "array", "items": {"type": "array", "items": {"const": 1}}, "minItems": 10**5, "uniqueItems": True},
        "either",
    ),
    "min_contains": ({"type": "array", "contains": INTEGER, "minContains": 10**9}, "either"),
    "max_contains": ({"type": "array", "contains": INTEGER, "maxContains": 10**9}, "works"),
    "min_properties": ({"type": "object", "minProperties": 10**9}, "either"),
    "max_properties": ({"type": "object", "maxProperties": 10**9, "minProperties": 1}, "works"),
    "min_properties_of_many": (closed(dict.fromkeys(names(5000), INTEGER)) | {"minProperties": 5001}, "refuse"),
}
family("huge", COUNTS, lambda counted: values(counted[1], counted[0], [], ["a", [], {}]))


# Numbers: the schema's text, what it is owed, and texts to accept and to reject.

NUMBERS = {
    "at_the_largest_double": (
        '{"minimum": -1.7976931348623157e308, "maximum": 1e308}',
        "works",
        ["1e308"],
        ["1.1e308"],
    ),
    "past_the_largest_double": ('{"maximum": 1e400, "minimum": 0}', "works", ["1e308"], ["-1"]),
    "below_the_smallest_double": ('{"minimum": 1e-400}', "works", ["1e-300"], ["0", "1e-401"]),
    "with_a_huge_exponent": ('{"maximum": 1e999999999}', "refuse", [], []),
    "with_a_huger_exponent": ('{"maximum": 1e' + "9" * 100 + "}", "refuse", [], []),
    "with_a_tiny_exponent": ('{"multipleOf": 1e-999999999}', "refuse", [], []),
    "of_a_million_digits": ('{"const": ' + "7" * 1_000_000 + "}", "refuse", [], []),
    "of_900_digits": ('{"type": "integer", "minimum": ' + "7" * 900 + "}", "works", ["7" * 900], ["7" * 899]),
    "not_a_number": ('{"minimum": NaN}', "refuse", [], []),
    "infinite_in_an_enum": ('{"enum": [1, -Infinity]}', "refuse", [], []),
    "multiples_of_a_denormal": ('{"multipleOf": 5e-324}', "either", ["1"], []),
    "multiples_of_a_huge_step": ('{"multipleOf": 1e308}', "either", ["0"], ["1"]),
    "multiples_of_a_long_fraction": ('{"multipleOf": 0.12345678901234568}', "works", ["0.24691357802469136"], ["0.1"]),
    "multiples_of_a_large_prime": ('{"multipleOf": 2305843009213693951}', "works", ["4611686018427387902"], ["2"]),
    "between_adjacent_doubles": (
        '{"type": "number", "exclusiveMinimum": 1, "exclusiveMaximum": 1.0000000000000002}',
        "refuse",
        [],
        [],
    ),
}
family("number", NUMBERS, lambda number: case("json", number[1], number[0], number[2], number[3]))


@hostile
def an_integer_of_a_million_bits():
    return values("refuse", {"maximum": 1 << 1_000_000, "default": Decimal(1)})


MULTIPLES = {
    "all_of": ({"allOf": [{"multipleOf": prime} for prime in PRIMES]}, [0], [2]),
    "any_of": ({"anyOf": [{"multipleOf": prime / 8} for prime in PRIMES[:120]]}, [2], [0.1]),
    "one_of": ({"oneOf": [{"multipleOf": prime} for prime in PRIMES[:30]]}, [2], [6]),
    "none_of": ({"not": {"anyOf": [{"multipleOf": prime} for prime in PRIMES[:120]]}}, [1], [2]),
}
family("multiples", MULTIPLES, lambda multiples: values("either", {"type": "number"} | multiples[0], *multiples[1:]))


# Lone surrogates.


@hostile
def a_lone_surrogate_as_a_const_and_a_key():
    schema = closed({"\ud800": {"enum": ["\udc00", "a"]}}, ["\ud800"])
    return values("works", schema, [{"\ud800": "\udc00"}], [{"\ud800": "\udc01"}])


@hostile
def lone_surrogates_as_unique_items():
    schema = {"items": {"anyOf": [{"enum": ["\ud800", "\udc00"]}, STRING | {"pattern": "^a"}]}, "uniqueItems": True}
    return values("works", schema, [["\ud800", "a", "\udc00"]], [["\ud800", "a", "\ud800"]])


@hostile
def a_lone_surrogate_in_a_pattern():
    return values("either", STRING | {"pattern": "^(\ud800|a)$"}, ["a"], ["b"])


@hostile
def lone_surrogates_in_references():
    return values("refuse", {"$id": "https://\ud800/", "properties": {"\udfff": {"$ref": "\ud800#/%ED%A0%80"}}})


# Thousands of unique items and keys.


def _unique(items, made, **keywords):
    schema = {"type": "array", "items": items, "uniqueItems": True} | keywords
    text = json.dumps(made)
    return case("json", "works", schema, [text], [json.dumps([*made[:20], made[7]])])


def _word(index):
    return "".join(chr(97 + index * 7919 // 26**place % 26) for place in range(4))


@hostile
def unique_integers(size=5000):
    return _unique(INTEGER, list(range(size)))


@hostile
def every_integer_of_a_range(size=5000):
    return _unique(
        INTEGER | {"minimum": 0, "maximum": size - 1}, [index * 7919 % size for index in range(size)], minItems=size
    )


@hostile
def unique_numbers(size=5000):
    return _unique({"type": "number"}, [round(index * 7.919 % 1000, 3) for index in range(size)])


@hostile
def unique_strings(size=5000):
    return _unique(STRING, names(size))


@hostile
def unique_bounded_strings(size=5000):
    return _unique(STRING | {"maxLength": 12}, names(size))


@hostile
def unique_codes(size=5000):
    return _unique(STRING | {"pattern": "^[a-z]{4}$"}, list(map(_word, range(size))))


@hostile
def unique_members_of_an_enum(size=5000):
    return _unique({"enum": names(size)}, names(size)[::-1])


@hostile
def unique_objects(size=5000):
    item = closed({"kind": {"enum": ["a", "b"]}, "id": INTEGER, "done": {"type": "boolean"}}, ["kind", "id", "done"])
    return _unique(item, [{"kind": "a", "id": index // 2, "done": index % 2 == 0} for index in range(size)])


@hostile
def unique_values_of_any_type(size=3000):
    return _unique({}, [[{"id": index}, [0, index], index][index % 3] for index in range(size)])


@hostile
def unique_pairs(size=5000):
    item = {"type": "array", "items": INTEGER | {"minimum": 0, "maximum": 999}, "minItems": 2, "maxItems": 2}
    return _unique(item, [[index // 70, index % 70] for index in range(size)])


@hostile
def bounded_map_keys(size=5000):
    text = json.dumps(dict.fromkeys(names(size), 1))
    return case("json", "works", {"propertyNames": {"maxLength": 12}}, [text], ['{"a": 1, "b": 1, "a": 1}'])


@hostile
def one_long_unique_item(size=3000):
    return case("json", "works", {"items": STRING, "uniqueItems": True}, [json.dumps(["word " * size, "a"])])


@pytest.mark.parametrize("make_case", CASES)
def test_gets_what_it_is_owed(make_case, llama3_vocabulary):
    """At a tenth of the size, and of the work where a refusal will do. `make hostile` runs them in full."""
    size = inspect.signature(make_case).parameters.get("size")
    made = make_case() if size is None else make_case(size.default // 10)
    limits = mw.Limits() if made["expect"] == "works" else mw.Limits(compile_work=150_000, step_work=150_000)
    assert verdict(mw.Compiler(llama3_vocabulary, limits=limits), made) in OWED[made["expect"]]
