import json
import random
import re

import jsonschema
import pytest
from reference import BYTES, ByteByByte, accepts, allowed, check_masks, tiny_vocabulary
from tag_formats import compiled_format, ids_of, schema, takes, with_specials

import maskwright as mw

DSML = "\uff5cDSML\uff5c"
# For each style: how a parameter is written, and the labels of a string and of a number.
STYLES = {
    "qwen_xml": ("<parameter={name}>{label}{value}</parameter>", "", ""),
    "minimax_xml": ('<parameter name="{name}">{label}{value}</parameter>', "", ""),
    "deepseek_xml": (
        f'<{DSML}parameter name="{{name}}" string="{{label}}">{{value}}</{DSML}parameter>',
        "true",
        "false",
    ),
    "deepseek_v4_1_xml": (
        f'<{DSML} parameter name="{{name}}" string="{{label}}">{{value}}</{DSML} parameter>',
        "true",
        "false",
    ),
    "glm_xml": ("<arg_key>{name}</arg_key>{label}<arg_value>{value}</arg_value>", "\n", ""),
    "kimi_k3_xml": (
        '<|open|>argument key="{name}" type="{label}"<|sep|>{value}<|close|>argument<|sep|>',
        "string",
        "number",
    ),
}
MARKERS = [DSML, "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", "<|open|>", "<|sep|>", "<|close|>"]
TOOL = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "code": {"type": "string", "pattern": "^[a-c\n]+$", "minLength": 2, "maxLength": 3},
        "mode": {"enum": ["on", "\noff", "a</parameter>"]},
        "count": {"type": "integer", "maximum": 5},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["text"],
}


def written(style, *members):
    template, of_string, of_number = STYLES[style]
    labels = {str: of_string, int: of_number}
    return "\n".join(template.format(name=name, label=labels[type(value)], value=value) for name, value in members)


@pytest.mark.parametrize("style", STYLES)
def test_styles(style):
    vocabulary = with_specials(MARKERS)
    open_tool = {**TOOL, "additionalProperties": {"type": "integer"}}
    constraint = compiled_format(schema(open_tool, style=style), vocabulary)
    text = ("text", 'if a < b: say("é\\")')
    for members, is_valid in [
        ([text], True),
        ([text, ("code", "ab"), ("mode", "on"), ("count", 5), ("a=b", 1), ("a", 2), ("b", 3)], True),
        ([], False),
        ([text, text], False),
        ([text, ("code", "abca")], False),
        ([text, ("mode", "of")], False),
        ([text, ("count", 6)], False),
        ([text, ("extra", 1), ("é", 1), ("extra", 2)], False),
        ([text, ("extra", 1), ("count", 2)], False),
        ([text, ("extra", "x")], False),
    ]:
        output = written(style, *members)
        assert accepts(constraint, output) == is_valid, output
        assert takes(constraint, ids_of(vocabulary, output)) == is_valid, output


def test_order_and_closing():
    swapped = written("qwen_xml", ("count", 1), ("text", ""))
    extra = written("qwen_xml", ("text", ""), ("txet", ""))
    for options, expected in [({}, []), ({"any_order": True}, [swapped]), ({"close_objects": False}, [extra])]:
        constraint = compiled_format({"type": "qwen_xml_parameter", "json_schema": TOOL, **options})
        assert [text for text in (swapped, extra) if accepts(constraint, text)] == expected


@pytest.mark.parametrize(
    "impossible",
    [
        {"type": "string"},
        {"properties": {"a": {"const": "x</parameter>"}}, "required": ["a"]},
        {"properties": {"a": {"type": "string", "pattern": "</parameter>"}}, "required": ["a"]},
        {"required": ["a>b"]},
    ],
)
def test_what_cannot_be_written_is_refused_at_compile(impossible):
    with pytest.raises(mw.ConstraintError, match="qwen_xml can write"):
        compiled_format(schema(impossible, style="qwen_xml"))


def parse_qwen(text, tool):
    """As servers do: one line break goes from each end, and the schema tells strings from JSON."""
    pattern = r"[ \t\r\n]*<parameter=([^>]+)>(.*?)</parameter>[ \t\r\n]*"
    assert not re.sub(pattern, "", text, flags=re.S).strip()
    members = re.findall(pattern, text, re.S)
    values = {}
    for name, raw in members:
        is_string = tool.get("properties", {}).get(name, {"type": "integer"}).get("type", "string") == "string"
        values[name] = raw.removeprefix("\n").removesuffix("\n") if is_string else json.loads(raw)
    assert len(values) == len(members)
    return values


WALKED = [
    TOOL,
    {"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 2},
    {"propertyNames": {"pattern": "^[ab]$"}, "additionalProperties": {"type": "integer"}, "minProperties": 2},
    {"properties": {"a": {"type": "string", "minLength": 1}, "b": {"type": "null"}}, "dependentRequired": {"a": ["b"]}},
]
PIECES = [b"<parameter=", b"</parameter>", b">\n", b"\n</", b"parameter", b"a>", b"><", b"a>1</parameter><parameter=a>"]


@pytest.mark.parametrize("tool", WALKED)
@pytest.mark.parametrize("any_order", [False, True])
def test_random_walks_parse_and_validate(tool, any_order):
    vocabulary = tiny_vocabulary('<>/=parmetxcodbufgsnl[]{}:",\n 017', 0, extra=PIECES)
    pieces = {vocabulary.tokens.index(piece) for piece in PIECES}
    constraint = compiled_format(schema(tool, style="qwen_xml", any_order=any_order), vocabulary)
    check_masks(constraint, ByteByByte(constraint), 0, walks=1, steps=25)
    rng = random.Random(0)
    for _ in range(12):
        matcher, tokens = constraint.matcher(max_tokens=40), []
        while not matcher.is_terminated:
            ids = allowed(matcher)
            tokens.append(rng.choice(sorted(ids & pieces if ids & pieces and rng.random() < 0.5 else ids)))
            assert matcher.accept(tokens[-1])
        jsonschema.validate(parse_qwen(vocabulary.decode(tokens).decode(), tool), tool)


@pytest.mark.parametrize("pattern", ["^.{2,20}$", "^[a-z ]{2,20}$", "^[a-z][a-z\n]{1,19}$", "^a[^b]{1,19}$"])
def test_counted_patterns(pattern):
    tool = {"properties": {"a": {"type": "string", "pattern": pattern}}}
    constraint = compiled_format(schema(tool, style="qwen_xml"))
    for value in ["a", "aa", "a" * 20, "a" * 21, "a<a", "a\na", "a</parameter>"]:
        is_valid = bool(re.fullmatch(pattern, value)) and "</parameter>" not in value
        for spelling in (value, f"\n{value}\n"):
            assert accepts(constraint, written("qwen_xml", ("a", spelling))) == is_valid, spelling


def test_line_breaks_around_a_string_are_not_part_of_it():
    tool = {"properties": {"a": {"type": "string", "minLength": 1, "maxLength": 2}}}
    constraint = compiled_format(schema(tool, style="qwen_xml"), BYTES)
    values = ["x", "\nxy\n", "\n\n\n", "\n", "\n\n", "xyz", "\nxyz\n"]
    assert [value for value in values if accepts(constraint, written("qwen_xml", ("a", value)))] == values[:3]
