"""Reasoning before an answer, on all four backends."""

import random

import pytest
from backends.replay import PERSON, accepts, after, allowed, tokens_of

import maskwright as mw

YES_OR_NO = mw.Choice(["yes", "no"])


@pytest.mark.parametrize(
    ("spec", "good", "bad"),
    [
        (
            mw.Reasoning(YES_OR_NO),
            ["yes", "<think></think>no", "<think>a </thin</ b</think>\n\nyes", "<think><</think> yes"],
            ["", "a</think>yes", "<think>yes", "<think></think>", "<think></think>a</think>yes"],
        ),
        (mw.Reasoning(YES_OR_NO, opened=True), ["so</think>\nno", "</think>yes"], ["yes", "</think>"]),
        (mw.Reasoning(None), ["", "free", "<thin", "<think>a</think>", "<think>a</think> b"], []),
        (mw.Reasoning(None, opened=True), ["a</think>", "a</think>b"], ["a"]),
        (mw.Reasoning(mw.Regex("<t>| yes")), ["<t>", " yes", "<think></think> yes", "<think></think>\n yes"], ["yes"]),
        (mw.Reasoning(mw.Regex("a?")), ["", "<think></think>", "<think></think>a"], ["<think>"]),
        (mw.Reasoning(YES_OR_NO, opened=True, end="aab"), ["aaabno"], ["abno", "aabaabno"]),
        (
            mw.Reasoning(mw.JsonSchema(PERSON)),
            ['<think>{</think>{"name": "</think>", "age": 1}'],
            ["<think></think>{}"],
        ),
    ],
)
def test_texts(compiler, spec, good, bad):
    constraint = compiler.compile(spec)
    assert [text for text in good + bad if accepts(constraint, text)] == good


def test_markers_as_special_tokens_or_as_text(compiler):
    special = compiler.vocabulary.special_tokens
    constraint = compiler.compile(mw.Reasoning(YES_OR_NO, start="[THINK]", end="[/THINK]"))
    for start in ("[THINK]", special["[THINK]"]):
        for end in ("[/THINK]", special["[/THINK]"]):
            assert accepts(constraint, start, "hm", end, "yes")
    thinking = allowed(after(constraint, "[THINK]hm"))
    assert [token for token in thinking if compiler.vocabulary.tokens[token] is None] == [special["[/THINK]"]]


def test_a_spent_budget_leaves_only_the_end_marker(compiler):
    constraint = compiler.compile(mw.Reasoning(YES_OR_NO, opened=True, budget=3))
    assert ord("d") in allowed(after(constraint, "ab"))
    spent = after(constraint, "abc")
    assert {compiler.vocabulary.tokens[token] for token in allowed(spent)} == {b"<", b"</"}
    assert accepts(constraint, "abc</think>yes") and accepts(constraint, "a</think>yes")


def test_blank_space_is_bounded(compiler):
    matcher = after(compiler.compile(mw.Reasoning(YES_OR_NO, opened=True)), "</think>")
    assert 2 <= matcher.validate([ord(" ")] * 1000) < 1000


def test_rollback_and_fork_across_the_markers(compiler):
    constraint = compiler.compile(mw.Reasoning(mw.Regex(" *<?yes")))
    tokens = tokens_of(compiler.vocabulary, "<think>a</think>\n  <", ord("y"), ord("e"), ord("s"))
    masks = [allowed(after(constraint, *tokens[:count])) for count in range(len(tokens) + 1)]
    generator = random.Random(0)
    matcher, position = constraint.matcher(), 0
    for _ in range(60):
        abandoned, target = matcher, generator.randrange(len(masks))
        matcher = matcher.fork()
        abandoned.reset()
        matcher.rollback(max(position - target, 0))
        assert all(matcher.accept(token) for token in tokens[position:target])
        position = target
        assert allowed(matcher) == masks[position]


def test_accept_agrees_with_the_mask(compiler):
    constraint = compiler.compile(mw.Reasoning(mw.JsonSchema(PERSON)))
    for text in ["", "<th", "<think>", "<think></think", "<think></think>", "<think></think>\n{"]:
        matcher = after(constraint, text)
        assert [token for token in range(compiler.vocabulary.size) if matcher.validate([token])] == allowed(matcher)
