"""Cases that come in any size, to show how time and memory grow."""

import json

from hostile.harness import case


def _json(schema, value, **options):
    return case("json", "works", schema, [json.dumps(value)], **options)


def _record(size):
    schema = {"type": "object", "properties": {f"field_{index}": {"type": "integer"} for index in range(size)}}
    return schema, dict.fromkeys(schema["properties"], 1)


def required_properties(size):
    schema, value = _record(size)
    return _json({**schema, "required": list(value)}, value)


def optional_properties(size):
    return _json(*_record(size))


def properties_in_any_order(size):
    schema, value = _record(size)
    return _json(schema, dict.fromkeys(list(value)[:: -size // 100], 1), key_order="any")


def enum_values(size):
    words = [f"SKU-{index * 7919}" for index in range(size)]
    return _json({"type": "array", "items": {"enum": words}}, words)


def map_keys(size):
    return _json({"type": "object"}, {f"key {index * 7919}": index for index in range(size)})


def unique_strings(size):
    return _json({"items": {"type": "string"}, "uniqueItems": True}, [f"tag {index * 7919}" for index in range(size)])


def unique_integers(size):
    return _json({"items": {"type": "integer"}, "uniqueItems": True}, [index * 7919 for index in range(size // 4)])


def unique_objects(size):
    item = {"type": "object", "properties": {"id": {"type": "integer"}}, "additionalProperties": False}
    return _json({"items": item, "uniqueItems": True}, [{"id": index * 7919} for index in range(size // 4)])


def counted_items(size):
    return _json({"items": {"type": "integer"}, "minItems": size, "maxItems": size}, list(range(size)))


def counted_characters(size):
    return _json({"type": "string", "minLength": 5 * size, "maxLength": 5 * size}, "word " * size)


def nested_output(size):
    return case("json", "works", {}, ['{"a":[' * size + "]}" * size])


def regex_words(size):
    words = [f"w{index * 7919}" for index in range(size)]
    return case("regex", "works", f"(?:(?:{'|'.join(words)}) )+", [" ".join(words[:: size // 100]) + " "])


def grammar_rules(size):
    rules = "".join(f'r{index} ::= "w{index} " r{index + 1}?\n' for index in range(size))
    return case("gbnf", "works", f'root ::= r0\n{rules}r{size} ::= "."', ["".join(f"w{i} " for i in range(size))])


def left_recursion(size):
    grammar = 'start: start "+" item | item\nitem: NUMBER | "(" start ")"\n%import common.NUMBER'
    return case("lark", "works", grammar, ["+".join(["(1+23)"] * size)])


def tools(size):
    tags = [
        {"begin": f"<tool_{index}>", "schema": {"properties": {f"p{index}": {"type": "string"}}}, "end": "</tool>"}
        for index in range(size // 10)
    ]
    text = "".join(f'Next. <tool_{index}>{{"p{index}": "x"}}</tool>' for index in range(size // 10))
    return case("structural_tag", "works", {"structures": tags, "triggers": ["<tool_"]}, [text])


KINDS = [
    required_properties,
    optional_properties,
    properties_in_any_order,
    enum_values,
    map_keys,
    unique_strings,
    unique_integers,
    unique_objects,
    counted_items,
    counted_characters,
    nested_output,
    regex_words,
    grammar_rules,
    left_recursion,
    tools,
]
