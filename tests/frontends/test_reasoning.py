import itertools
import random
import re

import pytest
from reference import ByteByByte, accepts, allowed, check_masks, compiled, random_text, tiny_vocabulary
from tag_formats import TEXT, const, ids_of, sequence, spec_of, tag, takes, token, triggered, with_specials

import maskwright as mw
from maskwright.frontends.specs import Reasoning

YES = mw.Choice(["yes"])
ANSWERS = [
    (None, ".*"),
    (mw.Regex("a*b+c?"), "a*b+c?"),
    (mw.Choice(["a", "ab", "abc", " c"]), "a|ab|abc| c"),
    (mw.Gbnf('root ::= "a" root "b" | "c"?'), "|".join("a" * depth + "c?" + "b" * depth for depth in range(30))),
    (spec_of(triggered(["b"], tag("b", const("c"), ""))), "([^b]|bc)*"),
]
SHORT_TEXTS = ["".join(letters) for size in range(6) for letters in itertools.product("abc ", repeat=size)]


def is_valid(text, pattern, start, end, opened):
    if not opened and not text.startswith(start):
        return bool(re.fullmatch(pattern, text))
    _, marker, rest = text[0 if opened else len(start) :].partition(end)
    return bool(marker and re.fullmatch(f" *({pattern})", rest))


@pytest.mark.parametrize(("answer", "pattern"), ANSWERS)
@pytest.mark.parametrize(("start", "end", "opened"), [("ab", "cc", False), ("a", "b", False), ("", "aba", True)])
def test_language_and_masks(answer, pattern, start, end, opened):
    constraint = compiled(Reasoning(answer, start=start, end=end, opened=opened), tiny_vocabulary("abc ", 1))
    by_bytes = ByteByByte(constraint)
    for text in SHORT_TEXTS:
        is_taken = by_bytes.is_prefix(text.encode()) and by_bytes.is_complete(text.encode())
        assert is_taken == is_valid(text, pattern, start, end, opened), text
    check_masks(constraint, by_bytes, 0, walks=8, steps=5)
    rng = random.Random(0)
    for max_tokens in [5, 6, 7, 8] * 3:
        assert is_valid(random_text(constraint, rng, max_tokens), pattern, start, end, opened)


SPECIALS = with_specials(["<think>", "</think>"], extra=[b"hm", b"k>\nye"])
START, END = SPECIALS.special_tokens.values()


@pytest.mark.parametrize(
    "answer",
    [None, spec_of(sequence(tag("<think>", TEXT, "!"), TEXT)), spec_of({"type": "any_tokens"})],
)
def test_the_start_marker_always_means_reasoning(answer):
    constraint = compiled(Reasoning(answer), SPECIALS)
    assert not accepts(constraint, "<think>a!")
    assert not takes(constraint, ids_of(SPECIALS, "<think>a!"))
    assert accepts(constraint, "<think>a</think><think>a!")
    assert takes(constraint, [START, END, *b"<think>a!"])


def test_an_answer_keeps_its_other_special_tokens():
    answer = spec_of({"type": "or", "elements": [token(START), token(END)]})
    constraint = compiled(Reasoning(answer), SPECIALS)
    assert [takes(constraint, tokens) for tokens in ([END], [START], [START, END, START])] == [True, False, True]


def test_special_tokens_stay_out_of_the_reasoning():
    matcher = compiled(Reasoning(YES), SPECIALS).matcher()
    assert allowed(matcher) == {START, ord("<"), ord("y")}
    assert matcher.accept(START)
    assert allowed(matcher) & {START, END, *SPECIALS.eos_token_ids} == {END}


def test_blank_space_is_bounded():
    constraint = compiled(Reasoning(YES, opened=True))
    assert accepts(constraint, "</think>" + "\n" * 8 + "yes")
    assert not accepts(constraint, "</think>" + "\n" * 9 + "yes")


@pytest.mark.parametrize("budget", [0, 1, 5])
def test_budget_leaves_only_the_end_marker(budget):
    matcher = compiled(Reasoning(YES, opened=True, budget=budget), SPECIALS).matcher()
    assert all(matcher.accept(256) for _ in range(budget))
    assert allowed(matcher) == {END, ord("<")}
    if budget:
        matcher.rollback(1)
        assert 256 in allowed(matcher)


def test_budget_finishes_a_character_and_a_marker_that_has_begun():
    constraint = compiled(Reasoning(YES, opened=True, budget=2))
    assert accepts(constraint, "</think>yes")
    matcher = constraint.matcher()
    assert all(map(matcher.accept, "a€".encode()[:2]))
    assert all(id >= 0x80 for id in allowed(matcher))


def test_rollback_and_drafts_cross_the_boundary():
    matcher = compiled(Reasoning(YES, opened=True), SPECIALS).matcher()
    assert all(map(matcher.accept, b"hm</thin"))
    thinking = allowed(matcher)
    assert matcher.validate([257, *b"s!"]) == 2
    assert matcher.accept(257)
    assert matcher.draft(4)[:1] == [ord("s")]
    matcher.rollback(1)
    assert allowed(matcher) == thinking


def test_max_tokens_closes_the_reasoning_in_time():
    constraint = compiled(Reasoning(YES, opened=True), SPECIALS)
    matcher = constraint.matcher(max_tokens=7)
    assert matcher.validate([256] * 7) == 2
    with pytest.raises(mw.ConstraintError, match="needs 5 tokens"):
        constraint.matcher(max_tokens=4)


def test_masks_agree_with_a_peer(smollm_vocabulary):
    pytest.importorskip("llguidance")
    spec = Reasoning(mw.Regex("[0-9]{3}"), budget=9)
    ours = compiled(spec, smollm_vocabulary).matcher()
    theirs = mw.Compiler(smollm_vocabulary, backend="llguidance").compile(spec).matcher()
    for id in smollm_vocabulary.encode(b"<think>a < b</think>\n\n123"):
        # The peers' wrapper lets reasoning hold bytes that are not UTF-8.
        assert allowed(ours) <= allowed(theirs)
        assert not any(smollm_vocabulary.tokens[each].isascii() for each in allowed(theirs) - allowed(ours))
        assert ours.accept(id) and theirs.accept(id)
    assert ours.is_complete


def test_markers_that_cannot_be_used_are_refused():
    with pytest.raises(mw.ConstraintError, match="cannot write"):
        compiled(Reasoning(None), tiny_vocabulary("ab", 0))
    with pytest.raises(mw.ConstraintError, match="at most 200 bytes"):
        compiled(Reasoning(None, start="a" * 201))
