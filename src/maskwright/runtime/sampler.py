"""Picks a token from one row of logits. The random numbers depend on the seed and the position alone."""

from __future__ import annotations

import secrets
from collections import Counter

import numpy as np
import torch
from numpy.typing import NDArray

from maskwright.runtime.errors import GenerationError
from maskwright.runtime.sampling_params import ConstraintProcessor, SamplingParams

Logits = NDArray[np.float32]

_GREEDY_BELOW = 1e-5
_BLOCK_TOKENS = 256


class Sampler:
    """The sampling state of one sequence."""

    def __init__(self, params: SamplingParams, prompt: list[int], index: int) -> None:
        self._params = params
        self._prompt = prompt
        self._key = [secrets.randbits(64) if params.seed is None else int(params.seed) % 2**64, index]
        self.processors = [each for each in params.logits_processors or () if not isinstance(each, ConstraintProcessor)]
        bias = params.logit_bias or {}
        self._biased_tokens = np.fromiter(bias.keys(), np.int64)
        self._biases = np.fromiter(bias.values(), np.float32)

    def adjust(self, logits: Logits, output: list[int]) -> None:
        """Apply bias, penalties and the user's processors, in place."""
        params = self._params
        if params.logit_bias:
            logits[self._biased_tokens] += self._biases
        if params.repetition_penalty != 1:
            seen = np.array(self._prompt + output)
            seen = seen[seen < len(logits)]
            scores = logits[seen]
            logits[seen] = np.where(scores > 0, scores / params.repetition_penalty, scores * params.repetition_penalty)
        if output and (params.frequency_penalty or params.presence_penalty):
            counts = Counter(output)
            times = np.fromiter(counts.values(), np.float32)
            logits[list(counts)] -= params.frequency_penalty * times + params.presence_penalty
        for processor in self.processors:
            row = torch.from_numpy(logits)
            result = processor(list(output), row)
            if getattr(result, "shape", None) != row.shape:
                raise GenerationError(f"a logits processor must return logits of shape {tuple(row.shape)}")
            row.copy_(torch.as_tensor(result))

    def pick(self, logits: Logits, position: int) -> int:
        best = int(logits.argmax())  # the first NaN, if there is one
        if np.isnan(logits[best]):
            raise GenerationError("the logits hold NaN; if the model runs in float16, try bfloat16 or float32")
        if logits[best] == -np.inf:
            raise GenerationError("no token is left to sample: every logit is minus infinity")
        if self._params.temperature < _GREEDY_BELOW or logits[best] == np.inf:
            return best
        with np.errstate(over="ignore", under="ignore"):
            weights = np.exp((logits - logits[best]) * np.float32(max(1 / self._params.temperature, 1e-30)))
        weights *= weights >= self._least_weight(weights)
        # Two exponential races, of blocks and then within the winner, give the exact distribution from few random
        # numbers. Unlike a search in cumulative sums, rounding noise changes the winner only in a near tie.
        random = np.random.default_rng([*self._key, position])
        start = _BLOCK_TOKENS * _race(np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK_TOKENS)), random)
        return start + _race(weights[start : start + _BLOCK_TOKENS], random)

    def _least_weight(self, weights: Logits) -> np.float32:
        """The cut of min_p, top_k and top_p, applied in that order. The best token has weight 1. Ties all stay."""
        params = self._params
        least = np.float32(params.min_p)
        if params.top_k <= 0 and params.top_p == 1:
            return least
        ranked = np.sort(weights[weights >= least] if least else weights[weights > 0])[::-1]
        if params.top_k > 0:
            ranked = ranked[: params.top_k]
        if params.top_p < 1:
            totals = ranked.cumsum(dtype=np.float64)
            ranked = ranked[: totals.searchsorted(params.top_p * totals[-1]) + 1]
        return np.float32(ranked[-1])


def _race(weights: Logits, random: np.random.Generator) -> int:
    return int((weights / (random.standard_exponential(len(weights)) + 1e-300)).argmax())


def ranked_logprobs(logits: Logits, token: int, count: int) -> list[tuple[int, float, int]]:
    """(token, log probability, rank) of `token` and of the `count` likeliest tokens that are possible at all."""
    logprobs = torch.from_numpy(logits).log_softmax(0)
    best = logprobs.topk(min(count, len(logits)))
    top = zip(best.indices.tolist(), best.values.tolist(), range(1, count + 1), strict=False)
    sampled = (token, float(logprobs[token]), int((logits > logits[token]).sum()) + 1)
    return [sampled, *(entry for entry in top if entry[1] > -np.inf)]
