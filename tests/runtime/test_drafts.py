import pytest

from maskwright.runtime.drafts import DraftPlanner, StepCost, describe_draft

WORDS = describe_draft(list(range(16)), [b"word"] * 16, forced_bytes=0)
FORCED = describe_draft(list(range(16)), [b"word"] * 16, forced_bytes=64)


def test_drafts_shrink_as_the_load_grows():
    planner = DraftPlanner(StepCost(0.05))
    assert planner.choose_sizes([WORDS])[0] > max(planner.choose_sizes([WORDS] * 40))


def test_drafts_follow_acceptance_and_recover():
    planner = DraftPlanner(StepCost(0.1))
    for _ in range(30):
        planner.observe(WORDS, [99])
        planner.observe(FORCED, FORCED.tokens)
    assert planner.choose_sizes([WORDS, FORCED]) == [0, 16]
    for _ in range(60):
        planner.observe(WORDS, WORDS.tokens[:1])  # nothing was drafted, and the first token would have been right
    assert planner.choose_sizes([WORDS])[0] > 0


@pytest.mark.parametrize("share", [0.005, 0.3])
def test_the_cost_of_a_token_is_learned(share):
    cost = StepCost(0.1)
    for tokens in [200, 1, 1, 9, 1] * 20:
        cost.observe(1, tokens, 0.02 * (1 + share * (tokens + 0.5)))
    assert cost.token_share == pytest.approx(share, rel=0.05)


def test_steps_of_one_size_teach_nothing():
    cost = StepCost(0.1)
    for step in range(100):
        cost.observe(1, 1, 0.02 + step % 7 * 0.01)
    assert cost.token_share == 0.1
