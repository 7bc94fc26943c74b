import numpy as np
import pytest
import torch
import transformers

from maskwright.runtime.errors import GenerationError, RequestError
from maskwright.runtime.sampler import Sampler, ranked_logprobs
from maskwright.runtime.sampling_params import SamplingParams


def spread_logits():
    """A few likely tokens, in several of the sampler's blocks and in its short last one."""
    logits = np.full(600, -np.inf, np.float32)
    logits[[0, 5, 255, 256, 300, 599]] = [2.0, 0.5, 1.0, -1.0, 1.5, 0.0]
    return logits


@pytest.mark.parametrize(
    ("options", "warpers"),
    [
        ({}, []),
        ({"temperature": 0.5}, [transformers.TemperatureLogitsWarper(0.5)]),
        ({"top_k": 3}, [transformers.TopKLogitsWarper(3)]),
        ({"top_p": 0.8}, [transformers.TopPLogitsWarper(0.8)]),
        ({"min_p": 0.2}, [transformers.MinPLogitsWarper(0.2)]),
        ({"top_k": 4, "top_p": 0.7}, [transformers.TopKLogitsWarper(4), transformers.TopPLogitsWarper(0.7)]),
    ],
)
def test_frequencies_follow_the_distribution_that_transformers_gives(options, warpers):
    logits, sampler = spread_logits(), Sampler(SamplingParams(seed=1, **options), [], 0)
    scores = transformers.LogitsProcessorList(warpers)(torch.zeros(1, 1), torch.tensor(logits)[None])
    expected = scores.softmax(1)[0].numpy()
    counts = np.bincount([sampler.pick(logits, position) for position in range(3000)], minlength=600)
    assert ((counts > 0) == (expected > 0)).all()
    assert np.abs(counts / 3000 - expected).max() < 0.03


def test_a_pick_depends_on_the_seed_the_index_and_the_position_alone():
    logits = np.zeros(5000, np.float32)

    def picks(seed, index, positions):
        sampler = Sampler(SamplingParams(seed=seed), [], index)
        return [sampler.pick(logits, position) for position in positions]

    assert picks(-3, 0, [0, 1, 2]) == picks(-3, 0, [2, 1, 0])[::-1]
    assert len({tuple(picks(seed, index, range(4))) for seed, index in [(1, 0), (1, 1), (2, 0), (None, 0)]}) == 4


@pytest.mark.parametrize("temperature", [1e-5, 1e300])
def test_extreme_temperatures_never_pick_a_forbidden_token(temperature):
    logits, sampler = spread_logits(), Sampler(SamplingParams(temperature=temperature), [], 0)
    assert all(np.isfinite(logits[sampler.pick(logits, position)]) for position in range(50))


def test_bias_and_penalties():
    params = SamplingParams(logit_bias={4: 3}, repetition_penalty=2, frequency_penalty=0.5, presence_penalty=0.25)
    logits = np.array([4, -4, 4, 4, 4], np.float32)
    Sampler(params, [0, 0], 0).adjust(logits, [1, 2, 2])
    assert logits.tolist() == [2, -8.75, 0.75, 4, 7]


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "no token is left")])
def test_unusable_logits_are_an_error(value, message):
    with pytest.raises(GenerationError, match=message):
        Sampler(SamplingParams(temperature=0), [], 0).pick(np.array([-np.inf, value], np.float32), 0)


def test_logprobs_leave_out_forbidden_tokens():
    sampled, *top = ranked_logprobs(spread_logits(), 5, 20)
    assert (sampled[0], sampled[2]) == (5, 4)
    assert [token for token, _, _ in top] == [0, 300, 255, 5, 599, 256]
    assert sum(np.exp(logprob) for _, logprob, _ in top) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n", 0),
        ("n", 1.5),
        ("temperature", -1),
        ("temperature", float("nan")),
        ("top_p", 1.1),
        ("top_k", "3"),
        ("max_tokens", 0),
        ("logprobs", True),
        ("stop", [""]),
        ("stop", "\ud800"),
        ("stop_token_ids", [-1]),
        ("logit_bias", {1: 101}),
        ("logits_processors", [3]),
        ("guided_decoding", {"json": {}}),
    ],
)
def test_bad_params_name_their_field(name, value):
    with pytest.raises(RequestError, match=name) as caught:
        SamplingParams(**{name: value})
    assert caught.value.param == name
