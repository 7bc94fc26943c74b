"""Ordinary constraints under outputs that are very long or very deep."""

import json

import pytest
from hostile.harness import case, check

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


CASES = [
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
