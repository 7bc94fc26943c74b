"""Decides how many drafted tokens are worth a place in a step, from measured acceptance and measured cost."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import mul

LONGEST_DRAFT = 32

# A drafted token's kind is one of these two, or, for punctuation and blank space, its own id.
_FORCED = -1
_WORD = -2
_SAMPLED = -3  # stands before the first token of a draft

_PRIOR_ACCEPTANCE = 0.85
_PRIOR_WEIGHT = 2.0
_MEMORY = 0.98  # the share of past observations that survives a new one
_MOST_CONTEXTS = 16_384
_SEQUENCE_COST_IN_TOKENS = 0.5  # a sequence's own attention call, beside its tokens


@dataclass(frozen=True, slots=True)
class Draft:
    tokens: list[int]
    contexts: list[tuple[int, int]]  # for each token, the kind of the one before it and its own


NO_DRAFT = Draft([], [])


def describe_draft(tokens: list[int], spellings: list[bytes], forced_bytes: int) -> Draft:
    kinds = [_SAMPLED]
    for token, spelling in zip(tokens, spellings, strict=True):
        forced_bytes -= len(spelling)
        is_word = not spelling.isascii() or any(map(str.isalnum, spelling.decode()))
        kinds.append(_FORCED if forced_bytes >= 0 else _WORD if is_word else token)
    return Draft(tokens, list(pairwise(kinds)))


class StepCost:
    """A running fit of `seconds = fixed * (1 + token_share * tokens)`, by least squares on relative errors."""

    def __init__(self, token_share: float) -> None:
        self.token_share = token_share
        self._sums = [0.0] * 5

    def observe(self, sequences: int, tokens: int, seconds: float) -> None:
        fixed, size = 1 / seconds, (tokens + _SEQUENCE_COST_IN_TOKENS * sequences) / seconds
        terms = (fixed * fixed, fixed * size, size * size, fixed, size)
        self._sums = [old * 0.995 + new for old, new in zip(self._sums, terms, strict=True)]
        fixed_squares, products, size_squares, fixed_sum, size_sum = self._sums
        if products * products > 0.9 * fixed_squares * size_squares:
            return  # the steps were too much alike in size to tell the two costs apart
        intercept = fixed_sum * size_squares - size_sum * products
        slope = size_sum * fixed_squares - fixed_sum * products
        measured = min(max(slope / intercept, 0.001), 1.0) if intercept > 0 else 1.0
        self.token_share += 0.1 * (measured - self.token_share)

    def in_tokens(self, sequences: int) -> float:
        """What a step without drafts costs, where each further token costs 1."""
        return 1 / self.token_share + sequences * (1 + _SEQUENCE_COST_IN_TOKENS)


class DraftPlanner:
    def __init__(self, cost: StepCost) -> None:
        self.cost = cost
        self._outcomes: defaultdict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0, 0.0])  # kept, tried

    def choose_sizes(self, drafts: list[Draft]) -> list[int]:
        """The lengths that maximise expected tokens per second. `drafts` has an entry for each sampling sequence.

        A drafted token adds its chance of being reached and kept, and one unit of time. So it pays exactly while
        that chance is above the step's tokens per unit, which rise with the load.
        """
        candidates = [
            (chance, index)
            for index, draft in enumerate(drafts)
            for chance in accumulate(map(self._acceptance, draft.contexts), mul)
        ]
        sizes = [0] * len(drafts)
        expected, cost = float(len(drafts)), self.cost.in_tokens(len(drafts))
        for chance, index in sorted(candidates, reverse=True):
            if chance * cost <= expected:
                break
            sizes[index] += 1
            expected += chance
            cost += 1
        return sizes

    def observe(self, draft: Draft, sampled: list[int]) -> None:
        """Learn from a step. The first token left out of it is judged too, so a low estimate can recover."""
        if len(self._outcomes) > _MOST_CONTEXTS:
            self._outcomes.clear()
        for drafted, context, token in zip(draft.tokens, draft.contexts, sampled, strict=False):
            outcomes = self._outcomes[context]
            outcomes[:] = outcomes[0] * _MEMORY + (drafted == token), outcomes[1] * _MEMORY + 1

    def _acceptance(self, context: tuple[int, int]) -> float:
        kept, tried = self._outcomes.get(context, (0.0, 0.0))
        return (kept + _PRIOR_ACCEPTANCE * _PRIOR_WEIGHT) / (tried + _PRIOR_WEIGHT)
