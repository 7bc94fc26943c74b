"""The matcher's interface, and its refusal of misuse."""

import copy
import json
import random
import subprocess
import sys

import numpy as np
import pytest
from reference import accepts, allowed, compiled, random_text, tiny_vocabulary

import maskwright as mw

VOCABULARY = mw.Vocabulary([b"a", b"b", b"ab", None, None, b"a", None], eos_token_ids=[4, 6], size=40)
A, B, AB, SPECIAL, END, SECOND_A, SECOND_END = range(7)


@pytest.fixture
def matcher():
    return compiled(mw.Regex("(ab)+"), VOCABULARY).matcher()


def test_end_tokens_are_allowed_exactly_when_the_text_is_complete(matcher):
    assert allowed(matcher) == {A, SECOND_A, AB}
    assert not matcher.is_complete
    assert matcher.accept(AB)
    assert allowed(matcher) == {A, SECOND_A, AB, END, SECOND_END}
    assert matcher.is_complete
    assert not matcher.is_terminated
    assert matcher.accept(SECOND_END)
    assert matcher.is_terminated


@pytest.mark.parametrize("token", [B, SPECIAL, END, 39])
def test_a_refused_token_leaves_the_state_alone(matcher, token):
    assert not matcher.accept(token)
    assert allowed(matcher) == {A, SECOND_A, AB}


def test_validate_counts_and_does_not_advance(matcher):
    assert matcher.validate([A, B, AB, END, A]) == 4
    assert matcher.validate(np.array([A, A])) == 1
    assert allowed(matcher) == {A, SECOND_A, AB}


def test_rollback_fork_and_reset(matcher):
    assert all(map(matcher.accept, [A, B, A]))
    twin = copy.deepcopy(matcher)
    assert all(map(matcher.accept, [B, END]))
    assert allowed(twin) == {B}
    matcher.rollback(1)
    assert matcher.is_complete
    assert not matcher.is_terminated
    twin.rollback(2)
    assert allowed(twin) == {B}
    matcher.reset()
    assert not matcher.is_complete


def test_rollback_forgets_the_keys_that_it_takes_back():
    matcher = compiled(mw.JsonObject(whitespace="compact")).matcher()
    assert matcher.validate(b'{"a":1,"b":2,"a"') == 15
    assert all(map(matcher.accept, b'{"a":1,"'))
    matcher.rollback(6)
    assert matcher.validate(b'b":1,"a":2,"b"') == 13


def test_forced_text():
    schema = {"properties": {"näme": {"enum": ["left", "lean"]}}, "required": ["näme"], "type": "object"}
    matcher = compiled(mw.JsonSchema(schema, whitespace="spaced")).matcher()
    assert matcher.forced_text() == '{"näme": "le'.encode()
    assert compiled(mw.Regex("abc?")).matcher().forced_text() == b"ab"
    assert compiled(mw.Regex("x[éè]")).matcher().forced_text() == b"x\xc3"


def test_a_batch_fills_each_row(matcher):
    other = matcher.fork()
    other.accept(A)
    mask = np.zeros((4, 2), np.int32)
    mw.fill_bitmasks([matcher, None, other], mask)
    assert mask.tolist() == [[0b100101, 0], [-1, -1], [0b10, 0], [0, 0]]


@pytest.mark.parametrize(
    ("mask", "row"),
    [
        (np.zeros((1, 1), np.int32), 0),
        (np.zeros((1, 2), np.int64), 0),
        (np.zeros((1, 2), np.float32), 0),
        (np.zeros((1, 4), np.int32)[:, ::2], 0),
        (np.frombuffer(bytes(8), np.int32), 0),
        (np.zeros((1, 2), np.int32), 1),
        (np.zeros((1, 2), np.int32), -1),
        ([[0, 0]], 0),
    ],
)
def test_a_wrong_mask_is_an_exception(matcher, mask, row):
    with pytest.raises((TypeError, ValueError, IndexError)):
        matcher.fill_bitmask(mask, row)
    assert allowed(matcher) == {A, SECOND_A, AB}


def test_other_misuse_is_an_exception(matcher):
    for token in (-1, 40, 2**70):
        with pytest.raises(ValueError, match="outside the vocabulary"):
            matcher.accept(token)
    for count in (1, -1):
        with pytest.raises(ValueError, match="roll back"):
            matcher.rollback(count)
    assert all(map(matcher.accept, [AB, END]))
    assert not matcher.accept(A)
    with pytest.raises(RuntimeError, match="ended"):
        allowed(matcher)


def test_warming_changes_no_mask():
    schema = {"type": "array", "items": {"properties": {"a": {"type": "integer"}}}, "uniqueItems": True}
    texts = []
    for is_warm in (False, True):
        constraint = compiled(mw.JsonSchema(schema), tiny_vocabulary('[]{}",:a01', 0))
        if is_warm:
            constraint.warm()
        texts.append([random_text(constraint, random.Random(seed)) for seed in range(5)])
    assert texts[0] == texts[1]


def test_a_long_and_deep_output_is_matched_and_freed():
    text = "[" * 30_000 + json.dumps({f"key {number}": number for number in range(1000)}) + "]" * 30_000
    assert accepts(compiled(mw.JsonSchema(True)), text)


def test_importing_loads_no_heavy_library():
    code = "import maskwright, sys; print(*{'torch', 'transformers', 'pydantic', 'typer'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
