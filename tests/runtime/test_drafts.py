import pytest

import maskwright as mw
from maskwright.engine import draft_reasons
from maskwright.engine.drafts import PromptIndex
from maskwright.runtime.drafts import NO_DRAFT, Draft, DraftPlanner, StepCost, read_draft

GUESS = 1 << draft_reasons.NAME
GUESSES = Draft(list(range(16)), [GUESS] * 16)
FORCED = Draft(list(range(16)), [draft_reasons.FORCED] * 16)


def trained(draft, *samples, share=0.1):
    planner = DraftPlanner(StepCost(share))
    for sampled in samples * 50:
        planner.observe(draft, sampled)
    return planner


def test_drafts_shrink_as_the_load_grows():
    planner = DraftPlanner(StepCost(0.05))
    assert planner.choose_sizes([GUESSES])[0] > max(planner.choose_sizes([GUESSES] * 40))
    assert planner.choose_sizes([NO_DRAFT]) == [0] and planner.choose_sizes([]) == []


def test_drafts_follow_acceptance_and_recover():
    planner = trained(GUESSES, [99])
    for _ in range(30):
        planner.observe(FORCED, FORCED.tokens)
    assert planner.choose_sizes([GUESSES, FORCED]) == [0, 16]
    for _ in range(100):
        planner.observe(GUESSES, GUESSES.tokens[:1])  # nothing was drafted, and the first token would have been right
    assert planner.choose_sizes([GUESSES])[0] > 0


@pytest.mark.parametrize(("share", "size"), [(0.2, 2), (0.002, 33)])
def test_a_long_run_behind_a_coin_toss_is_risked_only_where_tokens_are_cheap(share, size):
    draft = Draft(list(range(33)), [draft_reasons.FORCED] * 2 + [GUESS] + [draft_reasons.FORCED] * 30)
    assert trained(draft, draft.tokens, [0, 1, 99], share=share).choose_sizes([draft]) == [size]


@pytest.mark.parametrize("sequences", [1, 8, 64])
@pytest.mark.parametrize("right_in_ten", range(11))
def test_a_draft_is_never_expected_to_be_slower_than_none(sequences, right_in_ten):
    right, wrong = [[0, 1]] * right_in_ten, [[99, 99]] * (10 - right_in_ten)
    planner = trained(GUESSES, *right, *wrong)
    size = planner.choose_sizes([GUESSES] * sequences)[0]
    pass_cost = planner.cost.of_a_pass(sequences)
    gained = sum((right_in_ten / 10) ** count for count in range(size + 1))
    assert (pass_cost + 1 + size) / gained <= pass_cost + 1


def test_a_draft_leaves_the_end_token_out():
    vocabulary = mw.Vocabulary([b"a", b"b", None], eos_token_ids=[2])
    matcher = mw.Compiler(vocabulary).compile(mw.Regex("ab")).matcher()
    assert matcher.draft(8) == [0, 1, 2]
    draft = read_draft(matcher, 8, PromptIndex(vocabulary, []), [2])
    assert draft.tokens == [0, 1] and len(draft.kinds) == 2


@pytest.mark.parametrize("share", [0.005, 0.3])
def test_the_cost_of_a_token_is_learned(share):
    cost = StepCost(0.1)
    for tokens in [200, 1, 1, 9, 1] * 20:
        cost.observe(1, tokens, 0.02 * (1 + share * (tokens + 0.75)))
    assert cost.token_share == pytest.approx(share, rel=0.05)


def test_steps_of_one_size_teach_nothing():
    cost = StepCost(0.1)
    for step in range(100):
        cost.observe(1, 1, 0.02 + step % 7 * 0.01)
    assert cost.token_share == 0.1
