"""Outputs that are very long or very deep, and token budgets that are far too small for them."""

import json

import pytest
from hostile.harness import case, check
from reference import compiled

import maskwright as mw

pytestmark = pytest.mark.slow_interpreted


def arrays_50000_deep():
    text = "[" * 50_000 + "]" * 50_000
    return case("json", "works", {}, [text], [text + "]"])


def objects_20000_deep():
    text = '{"a":' * 20_000 + "1" + "}" * 20_000
    return case("json", "works", {"type": "object"}, [text], [text[:-1]])


def brackets_100000_deep():
    text = "(" * 100_000 + ")" * 100_000
    return case("gbnf", "works", 'root ::= "(" root* ")"', [text], [text + ")"])


def map_keys_10000():
    text = json.dumps({f"key {index}": index for index in range(10_000)})
    schema = {"type": "object", "additionalProperties": {"type": "integer"}}
    return case("json", "works", schema, [text], [text[:-1] + ', "key 5000": 1}'])


def string_of_a_million_characters():
    text = "word " * 200_000
    return case("json", "works", {"type": "string", "maxLength": len(text)}, [f'"{text}"'], [f'"{text}x"'])


def records_10000():
    record = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}
    text = json.dumps([{"id": index, "name": f"n{index}"} for index in range(10_000)])
    return case("json", "works", {"type": "array", "items": record, "maxItems": 10_000}, [text], [text[:-1] + ",{}]"])


def least_count_past_32_bits():
    return case("json", "works", {"type": "string", "minLength": 4_000_000_000}, [], ['"short"'])


def budget_for_a_billion_characters():
    return case("json", "refuse", {"type": "string", "minLength": 10**9}, max_tokens=100)


def budget_for_a_billion_items():
    return case("json", "refuse", {"type": "array", "minItems": 10**9}, max_tokens=100)


def budget_for_a_million_unique_items():
    return case("json", "refuse", {"type": "array", "minItems": 10**6, "uniqueItems": True}, max_tokens=100)


def budget_for_a_million_keys():
    return case("json", "refuse", {"type": "object", "minProperties": 10**6}, max_tokens=100)


def budget_for_a_billion_laughs():
    rules = "".join(f"r{index} ::= r{index + 1} r{index + 1}\n" for index in range(60))
    return case("gbnf", "refuse", f'root ::= r0\n{rules}r60 ::= "ha"', max_tokens=100)


def budget_for_a_billion_repeats():
    return case("regex", "refuse", "(?:ab|c){1000000000}", max_tokens=100)


def budget_over_3000_keys():
    text = json.dumps({f"key {index}": index for index in range(3000)})
    return case("json", "works", {"type": "object"}, [text], max_tokens=100_000)


def budget_over_a_deep_output():
    return case("json", "works", {}, ["[" * 10_000 + "]" * 10_000], max_tokens=100_000)


CASES = [
    least_count_past_32_bits,
    budget_for_a_billion_characters,
    budget_for_a_billion_items,
    budget_for_a_million_unique_items,
    budget_for_a_million_keys,
    budget_for_a_billion_laughs,
    budget_for_a_billion_repeats,
    budget_over_3000_keys,
    budget_over_a_deep_output,
    arrays_50000_deep,
    objects_20000_deep,
    brackets_100000_deep,
    map_keys_10000,
    string_of_a_million_characters,
    records_10000,
]


@pytest.mark.parametrize("make_case", CASES)
def test_gets_what_it_is_owed(make_case, llama3_vocabulary):
    check(llama3_vocabulary, make_case())


def test_forced_text_of_a_gigabyte_is_cut_short():
    forced = compiled(mw.Regex("a{1000000000}")).matcher().forced_text()
    assert set(forced) == {ord("a")}
    assert 1000 < len(forced) < 1_000_000
