"""One contract for all four backends."""

import copy
import json
import random
import re

import jsonschema
import numpy as np
import pytest
from backends.replay import PERSON, accepts, after, allowed, random_text, tokens_of

import maskwright as mw

ADA = '{"name": "Ada", "age": 36}'
CALL = {"type": "tag", "begin": "[TOOL_CALLS]", "content": {"type": "json_schema", "json_schema": PERSON}, "end": ";"}
CALLS_IN_TEXT = {"type": "triggered_tags", "triggers": ["[TOOL_CALLS]"], "tags": [CALL]}


def tag(format):
    return mw.StructuralTag({"type": "structural_tag", "format": format})


@pytest.fixture
def grammar_compiler(compiler):
    if compiler.backend == "outlines":
        pytest.skip("outlines has no grammars")
    return compiler


@pytest.mark.parametrize(
    ("spec", "good", "bad"),
    [
        (mw.JsonSchema(PERSON), [ADA, '{"name":"é漢\\n","age":-1}'], ['{"name": "Ada"}', ADA[:-1], ADA + "x"]),
        (mw.JsonSchema(True), ["1", '"a"', "[1, null]"], ["", "a"]),
        (mw.JsonObject(), ["{}", '{"a": [1], "b": {"c": null}}'], ["[]", "1"]),
        (mw.JsonSchema({"type": "string", "format": "date"}), ['"2032-02-29"'], ['"2031-02-29"']),
        (mw.JsonSchema({"type": "string", "format": "uri-reference"}), ['"a:b"'], ['"1:b"']),
        (mw.JsonSchema({"type": "string", "format": "colour"}), ['"anything"'], ["1"]),
        (mw.JsonSchema({"type": "string", "pattern": "a.c"}), ['"xabcx"'], ['"ac"', '"a"c"']),
        (mw.JsonSchema({"type": "string", "maxLength": 2}), ['"é漢"'], ['"abc"', '"\t"']),
        (mw.JsonSchema({"type": "object", "required": ["a"]}), ['{"a": 1}'], ["{}", '{"b": 1}']),
        (mw.JsonSchema({"type": "string", "enum": ["a", 1]}), ['"a"'], ["1"]),
        (mw.JsonSchema({"properties": {"a": {"type": "null"}}}), ['{"a": null}'], ['{"a": 1}', '{"\\u0061": 1}']),
        (mw.Regex(r"(?i)^ab?\d\Z|\p{Greek}"), ["A1", "aB٣", "λ"], ["ab", "l", ""]),
        (mw.Regex("(no|not)*"), ["", "nonot"], ["n"]),
        (mw.Regex(""), [""], ["a"]),
        (mw.Regex("a.*?b"), ["abab"], ["a\nb"]),
        (mw.Choice(["no", "not", "a.b", "", '"/\\\n']), ["no", "not", "a.b", "", '"/\\\n'], ["n", "axb"]),
    ],
)
def test_texts(compiler, spec, good, bad):
    constraint = compiler.compile(spec)
    assert [text for text in good + bad if accepts(constraint, text)] == good


@pytest.mark.parametrize(
    ("spec", "good", "bad"),
    [
        (mw.Gbnf('root ::= "(" root ")" | "x"'), ["x", "((x))"], ["(x", "()"]),
        (mw.Lark('start: "(" start ")" | NAME\nNAME: /[a-z]+/'), ["x", "((no))"], ["(x", "()"]),
        (tag(CALLS_IN_TEXT), ["", "hello", f"a[TOOL_CALLS]{ADA};b[TOOL_CALLS]{ADA};"], ["a[TOOL_CALLS]b"]),
        (
            tag(CALLS_IN_TEXT | {"at_least_one": True, "stop_after_first": True}),
            [f"[TOOL_CALLS]{ADA};"],
            ["", f"a[TOOL_CALLS]{ADA};", f"[TOOL_CALLS]{ADA};b"],
        ),
        (
            tag({"type": "tag", "begin": "<a>", "content": {"type": "any_text", "excludes": ["x"]}, "end": "</a>"}),
            ["<a></a>", "<a>b</b></a>"],
            ["<a>x</a>", "<a></a></a>"],
        ),
        (
            mw.StructuralTag({"triggers": ["<f"], "structures": [{"begin": "<f>", "schema": PERSON, "end": "</f>"}]}),
            [f"so <f>{ADA}</f>"],
            ["<f>{}</f>"],
        ),
    ],
)
def test_grammars_and_tags(grammar_compiler, spec, good, bad):
    constraint = grammar_compiler.compile(spec)
    assert [text for text in good + bad if accepts(constraint, text)] == good


def test_a_special_token_stands_for_a_marker_but_not_for_text(grammar_compiler):
    special = grammar_compiler.vocabulary.special_tokens
    constraint = grammar_compiler.compile(tag(CALLS_IN_TEXT))
    assert accepts(constraint, "so ", special["[TOOL_CALLS]"], ADA, ";")
    assert special["[THINK]"] not in allowed(constraint.matcher())
    assert special["[TOOL_CALLS]"] not in allowed(after(constraint, '[TOOL_CALLS]{"name": "'))
    matcher = after(constraint, special["[TOOL_CALLS]"], ord("{"))
    matcher.rollback(2)
    assert allowed(matcher) == allowed(constraint.matcher())


def test_the_mask_is_exactly_the_tokens_that_continue_a_choice(compiler):
    vocabulary = compiler.vocabulary
    options = ["no", "not", "yes", "漢"]
    constraint = compiler.compile(mw.Choice(options))
    for prefix in ["", "n", "no", "y", "yes"]:
        expected = [
            token
            for token, spelled in enumerate(vocabulary.tokens)
            if (spelled and any(option.encode().startswith(prefix.encode() + spelled) for option in options))
            or (token in vocabulary.eos_token_ids and prefix in options)
        ]
        assert allowed(after(constraint, prefix)) == expected


def test_strings_and_free_text_hold_no_special_token_or_padding(compiler):
    vocabulary = compiler.vocabulary
    in_string = after(compiler.compile(mw.JsonSchema(PERSON)), '{"name": "')
    assert all(vocabulary.tokens[token] for token in allowed(in_string))
    anything = compiler.compile(mw.Regex("(?s).*")).matcher()
    assert [token for token in allowed(anything) if not vocabulary.tokens[token]] == list(vocabulary.eos_token_ids)
    assert not anything.accept(vocabulary.special_tokens["[THINK]"])
    assert not anything.accept(vocabulary.size - 1)


def test_a_refused_token_leaves_the_state(compiler):
    matcher = after(compiler.compile(mw.JsonSchema(PERSON)), '{"name')
    before = allowed(matcher)
    for token in set(range(compiler.vocabulary.size)) - set(before):
        assert not matcher.accept(token)
    assert allowed(matcher) == before


@pytest.mark.parametrize("end_index", [0, 1])
def test_every_end_token_ends_a_complete_text(compiler, end_index):
    end = compiler.vocabulary.eos_token_ids[end_index]
    matcher = after(compiler.compile(mw.Choice(["no", "not"])), "n")
    assert not matcher.is_complete and not matcher.accept(end)
    assert matcher.accept(np.int64(ord("o"))) and matcher.is_complete and not matcher.is_terminated
    assert matcher.accept(end) and matcher.is_terminated
    assert not matcher.accept(end) and not matcher.accept(ord("t"))
    with pytest.raises(RuntimeError, match="ended"):
        allowed(matcher)
    matcher.rollback(1)
    assert not matcher.is_terminated and matcher.accept(ord("t"))


def test_rollback_to_any_depth(compiler):
    constraint = compiler.compile(mw.JsonSchema(PERSON))
    tokens = tokens_of(compiler.vocabulary, ADA.replace("Ada", "Ada" * 30), compiler.vocabulary.eos_token_ids[0])
    matcher = constraint.matcher()
    masks = []
    for token in tokens:
        masks.append(allowed(matcher))
        assert matcher.accept(token)
    for count in (1, 2, 40, len(tokens)):
        matcher.rollback(count)
        assert allowed(matcher) == masks[-count]
        assert all(matcher.accept(token) for token in tokens[-count:])
    matcher.reset()
    assert allowed(matcher) == masks[0]


def test_validate_counts_and_stays(compiler):
    matcher = compiler.compile(mw.Regex("abc")).matcher()
    end = compiler.vocabulary.eos_token_ids[0]
    assert [matcher.validate(tokens) for tokens in ([], [97, 98, 97], [97, end], [97, 98, 99, end, end])] == [
        0,
        2,
        1,
        4,
    ]
    assert allowed(matcher) == [97]


@pytest.mark.parametrize("fork", [lambda matcher: matcher.fork(), copy.copy, copy.deepcopy])
def test_a_fork_is_independent_and_keeps_the_history(compiler, fork):
    matcher = after(compiler.compile(mw.Regex("ab(c|de)")), "ab")
    twin = fork(matcher)
    assert twin.accept(ord("d")) and matcher.accept(ord("c"))
    assert allowed(twin) == [ord("e")]
    twin.rollback(3)
    assert allowed(twin) == [ord("a")] and matcher.is_complete


def test_forced_text_and_drafts(compiler):
    vocabulary = compiler.vocabulary
    constraint = compiler.compile(mw.Regex("yes, é not(a|b)c?"))
    matcher = constraint.matcher()
    assert matcher.forced_text() == "yes, é not".encode()
    assert vocabulary.decode(matcher.draft(50)).startswith("yes, é".encode())
    assert matcher.validate(matcher.draft(50)) == len(matcher.draft(50))
    assert len(matcher.draft(2)) == 2 and matcher.draft(0) == []
    assert after(constraint, "yes, é nota").forced_text() == b""
    assert b"\xa9 not".startswith(after(constraint, "yes, ", 0xC3).forced_text())


@pytest.mark.parametrize(
    ("whitespace", "good"), [("compact", '{"a":[1,2],"b":null}'), ("spaced", '{"a": [1, 2], "b": null}')]
)
def test_fixed_whitespace(compiler, whitespace, good):
    schema = {"type": "object", "properties": {"a": {"type": "array"}, "b": {"type": "null"}}}
    constraint = compiler.compile(mw.JsonSchema(schema, whitespace=whitespace))
    texts = ['{"a":[1,2],"b":null}', '{"a": [1, 2], "b": null}', '{ "a": [1, 2], "b": null}', '{"a": [1,2], "b": null}']
    assert [text for text in texts if accepts(constraint, text)] == [good]


def test_a_model_cannot_loop_on_whitespace(compiler):
    matcher = after(compiler.compile(mw.JsonSchema(PERSON)), "{")
    assert 1 <= matcher.validate([ord(" ")] * 1000) < 1000


def test_backend_options(compiler):
    spec = mw.JsonSchema({"type": "object", "properties": {"a": {"type": "integer"}}})
    texts = ['{"a": 1}', '{ "a": 1}', '{"a": 1, "b": 2}']

    def verdicts(options):
        constraint = compiler.compile(spec, f"{compiler.backend}:{options}")
        return [accepts(constraint, text) for text in texts]

    allows_other_keys = compiler.backend != "outlines"
    assert verdicts("no-fallback") == [True, True, allows_other_keys]
    assert verdicts("disable-any-whitespace") == [True, False, allows_other_keys]
    assert verdicts("disable-additional-properties") == [True, True, False]
    assert verdicts("disable-any-whitespace,disable-additional-properties") == [True, False, False]


def test_random_outputs_satisfy_outside_oracles(compiler):
    pet = {"type": "object", "properties": {"kind": {"const": "cat"}, "id": {"type": "string", "pattern": "^c\\d$"}}}
    schema = {
        "$defs": {"pet": pet | {"required": ["kind"]}},
        "type": "array",
        "items": {"oneOf": [{"$ref": "#/$defs/pet"}, {"type": ["null", "boolean"]}]},
        "minItems": 1,
        "maxItems": 3,
    }
    pattern = r"[A-Z]{2,3}(-\d+|\.[^\s.])?"
    generator = random.Random(0)
    for spec, is_valid in [
        (mw.JsonSchema(schema), lambda text: jsonschema.Draft202012Validator(schema).is_valid(json.loads(text))),
        (mw.Regex(pattern), lambda text: re.fullmatch(pattern, text)),
    ]:
        texts = [text for _ in range(15) if (text := random_text(compiler.compile(spec), generator))]
        assert len(texts) > 10 and all(map(is_valid, texts))


@pytest.mark.parametrize("spec", [mw.Regex("(a"), mw.JsonSchema({"type": "text"}), mw.JsonSchema({"$ref": "#/none"})])
def test_a_malformed_constraint_is_refused_with_its_place(compiler, spec):
    with pytest.raises(mw.ConstraintError) as caught:
        compiler.compile(spec)
    assert caught.value.place


def test_warming_changes_no_mask(compiler):
    constraint = compiler.compile(mw.Regex("warm|cold"))
    constraint.warm()
    assert allowed(constraint.matcher()) == [ord("c"), ord("w")] and constraint.nbytes > 0


def test_one_batch_mixes_backends(small_vocabulary):
    compiler = mw.Compiler(small_vocabulary)
    backends = ["auto", "xgrammar", None, "guidance", "outlines"]
    matchers = [name and compiler.compile(mw.Regex("abcde"[row]), name).matcher() for row, name in enumerate(backends)]
    mask = np.zeros_like(small_vocabulary.allocate_bitmask(5))
    mw.fill_bitmasks(matchers, mask)
    bits = np.unpackbits(mask.view(np.uint8), axis=1, bitorder="little")
    assert [np.flatnonzero(bits[row]).tolist() for row in (0, 1, 3, 4)] == [[97], [98], [100], [101]]
    assert bits[2].all()


@pytest.mark.parametrize("name", ["tekken", "sentencepiece", "smollm"])
def test_real_tokenizers(request, compiler, name):
    vocabulary = request.getfixturevalue(f"{name}_vocabulary")
    real = mw.Compiler(vocabulary, compiler.backend)
    constraint = real.compile(mw.JsonSchema(PERSON))
    assert accepts(constraint, '{"name": "Zoë 漢 [INST]", "age": 36}')
    assert not accepts(constraint, '{"name": 1')
    assert all(vocabulary.tokens[token] for token in allowed(after(constraint, '{"name": "')))
    reasoning = real.compile(mw.Reasoning(mw.JsonSchema(PERSON)))
    assert accepts(reasoning, f"<think>Is 1 < 2?</think>\n\n{ADA}")
    assert accepts(reasoning, f"<think>Yes.</think>{ADA}")
    assert not accepts(reasoning, "<think>No.</think>No.")
