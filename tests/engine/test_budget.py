"""Every budget at or above the stated minimum gives a valid output, for every kind of constraint."""

import json
import random
import re
from dataclasses import replace

import pytest
from reference import accepts, allowed, compiled, random_text, tiny_vocabulary

import maskwright as mw

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string", "minLength": 3}, "tags": {"type": "array", "items": {"type": "integer"}}},
    "required": ["name", "tags"],
}
CALL = {"type": "tag", "begin": "<call>", "content": {"type": "json_schema", "json_schema": PERSON}, "end": "</call>"}
SPECS = [
    mw.JsonSchema(PERSON),
    mw.JsonSchema(PERSON, "any", whitespace=2),
    mw.JsonSchema({"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 4}),
    mw.JsonSchema({"type": "object", "minProperties": 3, "additionalProperties": {"format": "date", "type": "string"}}),
    mw.JsonObject(),
    mw.Regex(r"[a-z]{6,}@(é|[0-9]+)+\.end"),
    mw.Choice(["a rather long option", "tiny", "a rather longer option"]),
    mw.Gbnf('root ::= "(" root ")" root? | [a-z]+ "!"'),
    mw.Lark('start: start "+" start | "[" start "]" | NUMBER\n%import common.NUMBER\n%ignore " "'),
    mw.StructuralTag(
        {"type": "structural_tag", "format": {"type": "triggered_tags", "triggers": ["<c"], "tags": [CALL]}}
    ),
    mw.Reasoning(mw.JsonSchema(PERSON), opened=True),
    mw.Reasoning(mw.Choice(["yes", "no"]), opened=True, budget=5),
]
LETTERS = "".join(map(chr, range(32, 127))) + "\né"
VOCABULARY = tiny_vocabulary(
    LETTERS, 0, [b'{"', b'":', b'","', b"name", b"<call>", b"<c", b"((", b"[[", b"</"], count=60
)


def minimum(constraint):
    with pytest.raises(mw.ConstraintError, match=r"needs \d+ tokens") as refusal:
        constraint.matcher(max_tokens=0)
    return int(re.search(r"needs (\d+)", str(refusal.value))[1])


@pytest.mark.parametrize("spec", SPECS)
def test_every_budget_gives_a_valid_output(spec):
    constraint = compiled(spec, VOCABULARY)
    # A reasoning budget counts tokens, and `accepts` may tokenize the text differently.
    unlimited = compiled(replace(spec, budget=None), VOCABULARY) if isinstance(spec, mw.Reasoning) else constraint
    least = minimum(constraint)
    with pytest.raises(mw.ConstraintError, match=f"needs {least} tokens"):
        constraint.matcher(max_tokens=least - 1)
    for budget in range(least, least + 25):
        text = random_text(constraint, random.Random(budget), max_tokens=budget, patience=10_000)
        assert accepts(unlimited, text), text


@pytest.mark.slow_interpreted
@pytest.mark.parametrize("spec", SPECS[:-1])
def test_budgets_with_a_real_tokenizer(spec, smollm_vocabulary):
    constraint = compiled(spec, smollm_vocabulary)
    for extra in (0, 2, 9):
        text = random_text(constraint, random.Random(extra), max_tokens=minimum(constraint) + extra, patience=10_000)
        assert accepts(constraint, text), text


def test_an_output_clear_of_the_margin_is_unchanged():
    constraint = compiled(mw.JsonSchema(PERSON), VOCABULARY)
    free, budgeted = constraint.matcher(), constraint.matcher(max_tokens=100)
    for token in VOCABULARY.encode(b'{"name": "Ada", "tags": [1, 2], "x": null}'):
        assert allowed(budgeted) == allowed(free)
        assert free.accept(token)
        assert budgeted.accept(token)
    assert not budgeted.was_steered_by_budget


def test_the_budget_steps_in_at_the_last_moment_and_rolls_back():
    matcher = compiled(mw.Regex("a*b")).matcher(max_tokens=5)
    assert matcher.validate(b"aaaa") == 3
    assert all(map(matcher.accept, b"aaa"))
    assert allowed(matcher) == {ord("b")}
    assert not matcher.was_steered_by_budget
    assert matcher.accept(ord("b"))
    assert matcher.fork().was_steered_by_budget
    matcher.rollback(2)
    assert allowed(matcher) == set(b"ab")
    assert not matcher.was_steered_by_budget


@pytest.mark.parametrize(
    "schema",
    [{"type": "object", "minProperties": 4}, {"items": {"type": "string"}, "minItems": 4, "uniqueItems": True}],
)
def test_a_budget_counts_on_escapes_where_the_vocabulary_lacks_letters(schema):
    constraint = compiled(mw.JsonSchema({"type": "array", **schema}), tiny_vocabulary('[]{}",:\\u01236', 0, count=1))
    text = random_text(constraint, random.Random(0), max_tokens=minimum(constraint), patience=10_000)
    assert len(set(json.loads(text))) == 4
