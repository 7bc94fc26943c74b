"""Closed objects and fixed whitespace for the schemas inside a structural tag, on every backend that has tags."""

import json
import random

import jsonschema
import pytest
from backends.replay import accepts, random_text

import maskwright as mw
from maskwright.server.chat.messages import Tool, ToolChoice
from maskwright.server.chat.tool_formats import TOOL_FORMATS
from maskwright.server.chat.tools import callable_tools, tools_tag

OPEN = {"type": "object", "properties": {"a": {"type": "array"}}, "required": ["a"]}
SCHEMA = {"type": "json_schema", "json_schema": OPEN}
XML = SCHEMA | {"style": "qwen_xml"}
SPACED, COMPACT, LOOSE, OTHER_KEY = '{"a": [1, 2]}', '{"a":[1,2]}', '{ "a": [1,\n2] }', '{"a": [], "b": 1}'
TOOLS = [Tool("note", None, OPEN, ""), Tool("wait", None, None, "")]


@pytest.fixture(scope="module", params=["native", "xgrammar", "llguidance"])
def compiler(request, small_vocabulary):
    return mw.Compiler(small_vocabulary, request.param)


def tag(format, **options):
    return mw.StructuralTag({"format": format}, **options)


def call(content):
    return {"type": "tag", "begin": "<f>", "content": content, "end": "</f>"}


def legacy(**options):
    structure = {"begin": "<f>", "schema": OPEN, "end": "</f>", **options}
    return mw.StructuralTag({"triggers": ["<f"], "structures": [structure]})


def taken(compiler, spec, frame="{}", options="no-fallback"):
    constraint = compiler.compile(spec, f"{compiler.backend}:{options}")
    return [text for text in (SPACED, COMPACT, LOOSE, OTHER_KEY) if accepts(constraint, frame.format(text))]


@pytest.mark.parametrize(
    ("spec", "frame", "is_open"),
    [
        (tag(SCHEMA), "{}", True),
        (tag({"type": "optional", "content": SCHEMA | {"close_objects": None}}), "{}", True),
        (tag(SCHEMA | {"close_objects": True}), "{}", False),
        (tag(call(SCHEMA)), "<f>{}</f>", False),
        (tag(call({"type": "or", "elements": [{"type": "plus", "content": SCHEMA}]})), "<f>{}</f>", False),
        (tag(call(SCHEMA | {"close_objects": False})), "<f>{}</f>", True),
        (legacy(), "so <f>{}</f>", False),
        (legacy(close_objects=False), "so <f>{}</f>", True),
        (mw.Reasoning(tag(SCHEMA)), "<think>hm</think>{}", True),
    ],
)
def test_defaults_and_backend_options(compiler, spec, frame, is_open):
    other = [OTHER_KEY] * is_open
    assert taken(compiler, spec, frame) == [SPACED, COMPACT, LOOSE, *other]
    assert taken(compiler, spec, frame, "disable-any-whitespace") == [SPACED, *other]
    assert taken(compiler, spec, frame, "disable-additional-properties") == [SPACED, COMPACT, LOOSE]
    assert taken(compiler, spec, frame, "disable-any-whitespace,disable-additional-properties") == [SPACED]


@pytest.mark.parametrize("backend", ["native", "xgrammar"])
def test_objects_are_closed_in_a_rule_and_in_an_xml_style(small_vocabulary, backend):
    compiler = mw.Compiler(small_vocabulary, backend)
    assert taken(compiler, tag({"type": "dispatch", "rules": [["<f>", SCHEMA]]}), "<f>{}") == [SPACED, COMPACT, LOOSE]
    for format in (XML, SCHEMA | {"type": "qwen_xml_parameter"}):
        constraint = compiler.compile(tag(format))
        assert accepts(constraint, "<parameter=a>[]</parameter>")
        assert not accepts(constraint, "<parameter=a>[]</parameter><parameter=b>1</parameter>")


def test_compact_json_stays_compact(compiler):
    for spec in (tag(SCHEMA, whitespace="compact"), tag(SCHEMA | {"max_whitespace_cnt": 0})):
        assert taken(compiler, spec) == taken(compiler, spec, options="disable-any-whitespace") == [COMPACT]


def test_a_count_of_blanks_contradicts_fixed_whitespace(compiler):
    with pytest.raises(mw.ConstraintError, match="disable-any-whitespace") as refused:
        taken(compiler, tag(SCHEMA | {"max_whitespace_cnt": 2}), options="disable-any-whitespace")
    assert refused.value.place == "#/format/max_whitespace_cnt"


def test_fixed_whitespace_in_an_xml_style_is_enforced_or_refused(small_vocabulary):
    compiler = mw.Compiler(small_vocabulary, "native:disable-any-whitespace")
    assert accepts(compiler.compile(tag(XML)), "<parameter=a>\n[1, 2]\n</parameter>")
    assert not accepts(compiler.compile(tag(XML)), "<parameter=a>\n[1,2]\n</parameter>")
    for format in (XML, SCHEMA | {"excludes": ["x"]}):
        with pytest.raises(mw.ConstraintError, match="disable-any-whitespace"):
            compiler.compile(tag(format), "xgrammar:disable-any-whitespace")


def test_a_tag_takes_no_indent():
    with pytest.raises(mw.ConstraintError, match="whitespace must be"):
        tag(SCHEMA, whitespace=2)


def test_fixed_whitespace_loses_no_keyword(compiler):
    properties = {
        'é"': {"type": "string", "pattern": "^(ab+){2}$"},
        "text": {"type": "string", "minLength": 1, "maxLength": 3},
        "size": {"type": "integer", "minimum": -3, "maximum": 12},
        "list": {"type": "array", "items": {"enum": ["a\\", None]}, "minItems": 2, "maxItems": 3},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    constraint = compiler.compile(tag(call(SCHEMA | {"json_schema": schema}), whitespace="spaced"))
    chance = random.Random(0)
    texts = [text[3:-4] for _ in range(10) if (text := random_text(constraint, chance))]
    assert texts
    for text in texts:
        jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize("name", TOOL_FORMATS)
@pytest.mark.parametrize("choice", [ToolChoice("required"), ToolChoice("auto"), ToolChoice("required", ("note",))])
def test_the_servers_tool_tags(compiler, name, choice):
    form = TOOL_FORMATS[name]
    spec = tools_tag(form, callable_tools(TOOLS, choice), choice, None)
    if (compiler.backend, form.style) == ("llguidance", "qwen_xml"):
        with pytest.raises(mw.ConstraintError, match='"style"'):
            compiler.compile(spec)
        return
    constraint, note = compiler.compile(spec), ("note", {"a": [1, 2]})
    assert accepts(constraint, form.write([note] * (2 if form.separator else 1)))
    assert accepts(constraint, form.write([("wait", {})])) == (choice.names is None)
    assert accepts(constraint, "Hello.") == accepts(constraint, "So: " + form.write([note])) == (choice.mode == "auto")
    for wrong in (("note", {}), ("note", {"a": [], "b": 1}), ("note", {"a": 1}), ("wait", {"a": 1}), ("other", {})):
        assert not accepts(constraint, form.write([wrong]))


@pytest.mark.parametrize(("name", "answer"), [("hermes", OTHER_KEY), ("llama3", OTHER_KEY.replace(" ", ""))])
def test_the_servers_tools_beside_an_answer(compiler, name, answer):
    form = TOOL_FORMATS[name]
    spec = tools_tag(form, TOOLS, ToolChoice("auto"), mw.JsonSchema(OPEN))
    written = form.write([("note", {"a": [1, 2]})])
    texts = [written, written.replace(SPACED, LOOSE), answer]
    assert all(accepts(compiler.compile(spec), text) for text in texts)
    strict = compiler.compile(spec, f"{compiler.backend}:disable-any-whitespace,disable-additional-properties")
    assert [accepts(strict, text) for text in texts] == [True, False, False]
