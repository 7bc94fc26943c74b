"""Each format's constraint and parser against each other, and against the formats' other descriptions."""

import json
import random

import jsonschema
import pytest

from maskwright import Compiler, SamplingParams
from maskwright.frontends.specs import JsonObject
from maskwright.server.chat.messages import Message, Tool, ToolCall, ToolChoice
from maskwright.server.chat.prompt import ChatTemplate
from maskwright.server.chat.tool_formats import TOOL_FORMATS
from maskwright.server.chat.tools import tools_tag
from maskwright.server.chat.turn import ChatModel, TurnRequest
from maskwright.server.guidance import Guidance
from maskwright.server.settings import ServerSettings

NOTE = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "maxLength": 60},
        "code": {"type": "string", "pattern": "^[0-9]{2}$"},
        "size": {"type": ["integer", "string", "null"], "maxLength": 5},
        "tags": {"type": "array", "items": {"enum": ["a}", 'b"']}, "maxItems": 2},
    },
    "required": ["text"],
}
# The second key decides whether the first is a number or a string.
PAIR = {
    "oneOf": [
        {"properties": {"x": {"const": value}, "kind": {"const": kind}}, "required": ["x", "kind"]}
        for value, kind in ((7, "number"), ("7", "string"))
    ]
}
TOOLS = [Tool("note", "Notes.", NOTE, ""), Tool("note.pair", None, PAIR, ""), Tool("wait", None, None, "")]
CALLS = [
    ("note", {"text": '\n"}\\ </tool_call> 漢 <parameter=a>\n', "code": "12", "size": 5, "tags": ["a}", 'b"']}),
    ("note.pair", {"x": "7", "kind": "string"}),
    ("wait", {}),
]


def prepare(llm, name, mode, guidance=None, **params):
    chat = ChatModel(llm, ServerSettings(tool_format=name))
    asked = TurnRequest(
        messages=[Message("user", "?")],
        params=SamplingParams(**params),
        guidance=guidance or Guidance(),
        tools=TOOLS,
        tool_choice=ToolChoice(mode),
    )
    return chat.prepare(asked)


def accepts(matcher, tokens):
    matcher = matcher.fork()
    return all(map(matcher.accept, tokens)) and matcher.is_complete


def read(turn, text, size):
    """The content and the calls, when the text comes in pieces of this size."""
    reader, content, calls = turn.new_reader(), "", []
    for start in range(0, len(text) + 1, size):
        for kind, part in reader.read(text[start : start + size], final=start + size > len(text)):
            if kind == "call":
                calls.append([part, ""])
            elif kind == "arguments":
                calls[-1][1] += part
            else:
                content += part
    return content, [(name, json.loads(arguments)) for name, arguments in calls]


@pytest.mark.parametrize("name", TOOL_FORMATS)
@pytest.mark.parametrize(("mode", "preamble"), [("required", ""), ("auto", ""), ("auto", "Let me see < {[.")])
def test_written_calls_are_allowed_and_read_back(tiny_llm, name, mode, preamble):
    form, turn = TOOL_FORMATS[name], prepare(tiny_llm, name, mode)
    calls = CALLS if form.separator else CALLS[:1]
    text = (preamble and preamble + "\n\n") + form.write(calls)
    assert accepts(turn.request.matcher, tiny_llm.vocabulary.encode(text.encode()))
    for size in (1, 2, 7, len(text)):
        assert read(turn, text, size) == (preamble, calls)
    for wrong in (("note", {}), ("note", {"text": "", "other": 1}), ("wait", {"a": 1}), ("unknown", {})):
        assert not accepts(turn.request.matcher, tiny_llm.vocabulary.encode(form.write([wrong]).encode()))


@pytest.mark.parametrize("name", TOOL_FORMATS)
def test_whatever_a_random_model_writes_gives_valid_arguments(tiny_llm, name):
    turn = prepare(tiny_llm, name, "required", n=5, seed=0, temperature=20, max_tokens=160, finish_within_budget=True)
    schemas = {"note": NOTE | {"additionalProperties": False}, "note.pair": PAIR, "wait": {"const": {}}}
    sizes = random.Random(0)
    for output in tiny_llm.submit(turn.request).result().outputs:
        content, calls = read(turn, output.text, sizes.randint(1, 5))
        assert (content, calls) == read(turn, output.text, len(output.text))
        assert calls
        assert not content
        for called, arguments in calls:
            jsonschema.validate(arguments, schemas[called])


@pytest.mark.parametrize("name", TOOL_FORMATS)
def test_text_without_a_call_is_content(tiny_llm, name):
    text = " Plain text, that ends like a marker: " + TOOL_FORMATS[name].trigger[:4]
    assert read(prepare(tiny_llm, name, "auto"), text, 1) == (text, [])
    no_calls = prepare(tiny_llm, name, "none").request.matcher
    assert accepts(no_calls, tiny_llm.vocabulary.encode(text.encode()))
    assert not accepts(no_calls, tiny_llm.vocabulary.encode(TOOL_FORMATS[name].write(CALLS[:1]).encode()))


def test_a_json_answer_cannot_pass_for_a_llama_call(tiny_llm):
    turn = prepare(tiny_llm, "llama3", "auto", Guidance(JsonObject(), "response_format"))
    answer = '{"name":"note","parameters":{"text":5}}'
    assert accepts(turn.request.matcher, tiny_llm.vocabulary.encode(answer.encode()))
    assert read(turn, answer, 1) == (answer, [])
    assert not accepts(turn.request.matcher, tiny_llm.vocabulary.encode(json.dumps(json.loads(answer)).encode()))


def test_a_long_xml_string_streams_before_it_ends(tiny_llm):
    reader = prepare(tiny_llm, "qwen_xml", "required").new_reader()
    parts = reader.read("<tool_call>\n<function=note>\n<parameter=text>\nfirst line\nsec", final=False)
    assert parts == [("call", "note"), ("arguments", '{"text": "first line\\nsec')]


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("hermes", "qwen_3"),
        ("qwen_xml", "qwen_3_coder"),
        ("llama3", "llama"),
        ("deepseek_v3", "deepseek_r1"),
        ("deepseek_v31", "deepseek_v3_1"),
    ],
)
def test_formats_agree_with_xgrammars(name, model):
    xgrammar = pytest.importorskip("xgrammar")
    form = TOOL_FORMATS[name]
    tag = xgrammar.get_model_structural_tag(model, [TOOLS[0].definition()], "required", reasoning=False)
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]))
    matcher = xgrammar.GrammarMatcher(compiler.compile_structural_tag(tag), terminate_without_stop_token=True)
    assert matcher.accept_string(form.write([("note", {"text": "a", "size": 5})] * (2 if form.separator else 1)))
    assert matcher.is_terminated()


@pytest.mark.parametrize(("name", "family"), [("mistral", "tekken"), ("mistral_sentencepiece", "sentencepiece")])
def test_mistral_formats_allow_the_tokens_that_mistral_writes(request, name, family):
    from mistral_common.protocol.instruct.messages import AssistantMessage
    from mistral_common.protocol.instruct.tool_calls import FunctionCall
    from mistral_common.protocol.instruct.tool_calls import ToolCall as MistralCall

    calls = [MistralCall(function=FunctionCall(name=called, arguments=json.dumps(given))) for called, given in CALLS]
    writer = request.getfixturevalue(f"{family}_tokenizer").instruct_tokenizer
    tokens = writer.encode_assistant_message(AssistantMessage(tool_calls=calls), False)
    compiler = Compiler(request.getfixturevalue(f"{family}_vocabulary"))
    for mode in ("auto", "required"):
        assert accepts(
            compiler.compile(tools_tag(TOOL_FORMATS[name], TOOLS, ToolChoice(mode), None)).matcher(), tokens[:-1]
        )


HISTORY = [
    Message("developer", "Be brief."),
    Message("user", "Wait twice."),
    Message("assistant", calls=[ToolCall("call_1", "note", '{"text": "é"}'), ToolCall("call_2", "wait", "")]),
    Message("tool", "one", call_id="call_1"),
    Message("tool", "two", call_id="call_2"),
]


def render(template):
    return template.render(HISTORY, TOOLS, {}, add_generation_prompt=True, continue_final_message=False)["prompt"]


def test_a_template_without_tools_is_told_about_them(tiny_llm):
    prompt = render(ChatTemplate(tiny_llm, None, "auto"))
    assert prompt.startswith("<|im_start|>system\nBe brief.\n\nYou can call")
    assert json.dumps(NOTE) in prompt
    assert '<tool_call>\n{"name": "note", "arguments": {"text": "é"}}\n</tool_call>\n<tool_call>' in prompt
    assert "user\n<tool_response>\none\n</tool_response>\n<tool_response>\ntwo\n</tool_response><|im_end|>" in prompt


@pytest.mark.parametrize("name", TOOL_FORMATS)
@pytest.mark.parametrize("arguments", ["call.function.arguments | tojson", "'' + call.function.arguments"])
def test_a_template_with_tools_shows_its_format_and_gets_calls_as_it_wants_them(tiny_llm, name, arguments):
    form = TOOL_FORMATS[name]
    source = (
        "{{ tools | tojson }}{% for message in messages %}{{ message.content }}{% for call in message.tool_calls %}"
        + form.opening
        + "{{ call.function.name }}"
        + form.name_end
        + "{{ "
        + arguments
        + " }} {{ call.id | length }}{% endfor %}{% endfor %}"
    )
    template = ChatTemplate(tiny_llm, source, "auto")
    assert template.tool_format_name == name
    assert f'{form.name_end}{{"text": "é"}} {9 if form.has_short_ids else 6}' in render(template)
    assert "You can call" not in render(template)
