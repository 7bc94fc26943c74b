import json
import random

import numpy as np
import pytest

import maskwright as mw
from maskwright.engine.draft_ngrams import Ngrams
from maskwright.engine.drafts import PromptIndex

TRIP = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "nights": {"type": "integer"},
        "budget": {"type": "number"},
        "room": {"enum": ["single", "double", "family_suite"]},
        "floors": {"type": "array", "items": {"type": "integer"}},
        "note": {"type": "string"},
    },
    "required": ["city", "nights", "budget", "room", "floors"],
    "additionalProperties": False,
}
QUESTION = "Book a family suite in San Diego: the budget is 1,250.5 and the nights are 12, on floors 3, 4 and 7."
ANSWER = {"city": "San Diego", "nights": 12, "budget": 1250.5, "room": "family_suite", "floors": [3, 4, 7]}


def tools(begin, end):
    tags = [
        {"begin": f'{begin}{{"name": "{name}", "arguments": ', "content": content, "end": "}" + end}
        for name, content in [
            ("get_time", {"type": "json_schema", "json_schema": {"type": "object"}}),
            ("book_room", {"type": "json_schema", "json_schema": TRIP}),
        ]
    ]
    format = {"type": "triggered_tags", "triggers": [begin], "tags": tags}
    return mw.StructuralTag({"type": "structural_tag", "format": format})


SPECS = {
    "schema": mw.JsonSchema(TRIP),
    "compact": mw.JsonSchema(TRIP, whitespace="compact", key_order="any"),
    "indented": mw.JsonSchema(TRIP, whitespace=3),
    "object": mw.JsonObject(),
    "unique": mw.JsonSchema({"type": "array", "items": {"type": "string", "maxLength": 4}, "uniqueItems": True}),
    "regex": mw.Regex(r'\d{1,3} (nights|days) \{"é+\[?'),
    "choice": mw.Choice(["single", "suite", "suited"]),
    "gbnf": mw.Gbnf('root ::= "[" (root | [a-c]+) ("," root)? "]"'),
    "lark": mw.Lark('start: NAME "(" INT ("," INT)* ")"\nNAME: /[a-z]{1,5}/\nINT: /[0-9]+/'),
    "tag": tools("<call>", "</call>"),
    "reasoning": mw.Reasoning(mw.JsonSchema(TRIP)),
}


@pytest.fixture
def vocabulary(smollm_vocabulary):
    smollm_vocabulary.tables and smollm_vocabulary.tables.lease.arena.shared.pop(("draft habits",), None)
    return smollm_vocabulary


def index_of(vocabulary, *messages):
    tokens = []
    for message in (*messages, "assistant\n"):
        tokens += [vocabulary.eos_token_ids[0], *vocabulary.encode(message.encode())]
    return PromptIndex(vocabulary, tokens)


def drafted(vocabulary, spec, written="", *messages):
    matcher = mw.Compiler(vocabulary).compile(spec).matcher()
    assert all(map(matcher.accept, vocabulary.encode(written.encode())))
    return matcher.draft(200, index_of(vocabulary, *messages))


def continued(vocabulary, spec, written="", *messages):
    return written + vocabulary.decode(drafted(vocabulary, spec, written, *messages)).decode()


def test_a_whole_answer_is_drafted_as_the_tokenizer_writes_it(real_vocabulary):
    draft = drafted(real_vocabulary, mw.JsonSchema(TRIP, whitespace="spaced"), "", "system\nUse 99 Tools.", QUESTION)
    assert draft == [*real_vocabulary.encode(json.dumps(ANSWER).encode()), real_vocabulary.eos_token_ids[0]]


@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": 4}, {"indent": "\t"}])
def test_blank_space_follows_the_output_so_far(vocabulary, style):
    inner = {"type": "object", "properties": {"n": {"const": 1}, "m": {"const": 2}}, "required": ["n", "m"]}
    schema = {"type": "object", "properties": {"a": {"const": 0}, "b": inner, "c": inner}, "required": list("abc")}
    text = json.dumps({"a": 0, "b": {"n": 1, "m": 2}, "c": {"n": 1, "m": 2}}, **style)
    assert continued(vocabulary, mw.JsonSchema(schema), text[: text.index('"b') + 2]) == text


def test_blank_space_starts_as_in_earlier_outputs_and_no_text_is_shared(vocabulary):
    spec = mw.JsonSchema(TRIP)
    assert continued(vocabulary, spec) == '{"city": "'
    drafted(vocabulary, spec, '{\n    "city": "Secret", "nights"')
    assert continued(vocabulary, spec) == '{\n    "city": "'


def test_a_token_that_the_model_passed_over_rules_its_guess_out(vocabulary):
    assert continued(vocabulary, mw.JsonSchema(TRIP), "{") == '{\n  "city": "'  # it did not take `{"`


@pytest.mark.parametrize(
    ("written", "expected"),
    [("San", "San Diego"), ("sui", "suite"), ("Hotel", "Hotel del Mar"), ("Xy", "Xy")],
)
def test_a_value_that_the_model_began_is_completed(vocabulary, written, expected):
    text = continued(vocabulary, mw.JsonSchema(TRIP), '{"city": "' + written, "Default: 'Hotel del Mar'.", QUESTION)
    assert json.loads(text)["city"] == expected


def test_items_take_the_keys_of_the_item_before(vocabulary):
    written = '{"rows": [{"first": true, "second": true}, {"fi'
    assert continued(vocabulary, mw.JsonObject(), written) == written + 'rst": "'
    written += 'rst": true'
    assert continued(vocabulary, mw.JsonObject(), written) == written + ', "second": "'


def test_items_go_on_in_the_line_that_they_fill(vocabulary):
    written = '{\n  "floors": [\n    3, 4'
    assert continued(vocabulary, mw.JsonObject(), written, QUESTION) == written + ", 7\n  ]\n}"


def test_a_list_that_repeats_itself_is_drafted_on(vocabulary):
    written = '{"a": [' + "1, 0, " * 10 + "1"
    assert continued(vocabulary, mw.JsonObject(), written).startswith('{"a": [' + "1, 0, " * 20)


def test_text_is_copied_from_far_back_in_a_long_prompt(vocabulary):
    prompt = "It says: the quick brown fox jumps over the lazy dog. " + "Nothing to see here. " * 3000
    assert "fox jumps over the lazy dog" in continued(vocabulary, mw.Regex("[a-z ]+"), "the quick brown", prompt)
    assert continued(vocabulary, mw.Regex("[a-p ]+|the quick brown fo"), "the quick b", prompt) == "the quick brown fo"


def test_choices_and_patterns_take_what_the_question_mentions(vocabulary):
    assert continued(vocabulary, mw.Choice(["double", "single", "suite"]), "", QUESTION) == "suite"
    assert continued(vocabulary, mw.Regex(r"\d\d nights"), "", QUESTION) == "12 nights"


@pytest.mark.parametrize("written", ["", "<call", 'Let me {think "about it.\n<call>'])
def test_a_tool_call_is_drafted_from_its_marker_to_the_end(vocabulary, written):
    draft = drafted(vocabulary, tools("<call>", "</call>"), written, QUESTION)
    call = json.dumps({"name": "book_room", "arguments": ANSWER})
    assert (written + vocabulary.decode(draft).decode()).endswith(f"<call>{call}</call>")
    assert draft[-1] == vocabulary.eos_token_ids[0]


def test_a_marker_that_is_a_special_token_is_drafted_as_that_token(tekken_vocabulary):
    draft = drafted(tekken_vocabulary, tools("[TOOL_CALLS]", ""), "", QUESTION)
    assert draft[0] == tekken_vocabulary.special_tokens["[TOOL_CALLS]"]
    assert json.loads(tekken_vocabulary.decode(draft)) == {"name": "book_room", "arguments": ANSWER}


def test_a_draft_of_endless_forced_text_stops_at_its_limit(vocabulary):
    matcher = mw.Compiler(vocabulary).compile(mw.Gbnf('root ::= ("hello " "world "){100000}')).matcher()
    assert matcher.draft(4) == vocabulary.encode(b"hello world hello world")


@pytest.mark.parametrize("budget", [None, 60])
@pytest.mark.parametrize("name", SPECS)
def test_drafts_are_allowed_and_change_nothing(vocabulary, name, budget):
    """Random walks that follow each draft for a while, leave it, and now and then step back."""
    generator = random.Random(name)
    constraint = mw.Compiler(vocabulary).compile(SPECS[name])
    prompt = index_of(vocabulary, 'system\n{"a": ["b\\"", -1e5]} é', QUESTION)
    masks = vocabulary.allocate_bitmask(2)
    for _ in range(4):
        matcher, count = constraint.matcher(max_tokens=budget), 0
        while count < 60 and not matcher.is_terminated:
            limit = generator.randint(1, 20)
            matcher.fill_bitmask(masks, 0)
            draft, kinds = matcher.draft_with_kinds(limit, prompt)
            matcher.fill_bitmask(masks, 1)
            assert len(kinds) == len(draft) <= limit and (masks[0] == masks[1]).all()
            for token in draft[: generator.randint(0, limit)]:
                assert matcher.accept(token)
                count += 1
            if count and generator.random() < 0.1:
                matcher.rollback(1)
                count -= 1
            elif not matcher.is_terminated:
                matcher.fill_bitmask(masks, 0)
                allowed = np.flatnonzero(np.unpackbits(masks[0].view(np.uint8), bitorder="little"))
                assert matcher.accept(generator.choice(allowed[:400]))
                count += 1


def test_a_rollback_forgets_what_was_read(vocabulary):
    matcher = mw.Compiler(vocabulary).compile(mw.JsonSchema(TRIP, whitespace="spaced")).matcher()
    prompt = index_of(vocabulary, QUESTION)
    first = matcher.draft(100, prompt)
    assert all(map(matcher.accept, first[:12])) and matcher.draft(100, prompt) == first[12:]
    assert matcher.fork().draft(100, prompt) == first[12:]
    matcher.reset()
    assert matcher.draft(100, prompt) == first


def test_ngrams_agree_with_a_plain_search():
    generator = random.Random(0)
    for _ in range(200):
        text, context = (bytes(generator.choices(b"ab\xff", k=size)) for size in (60, 9))
        ngrams = Ngrams(0)
        ngrams.extend(text[:20])
        ngrams.extend(text[20:])
        length = max((size for size in range(4, 10) if context[-size:] in text[:-1]), default=0)
        place = text[:-1].rfind(context[-length:]) + length
        assert ngrams.after(context, 5) == (length, text[place : place + 5] if length else b"")
