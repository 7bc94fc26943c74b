"""Decides how many drafted tokens are worth a place in a step, from measured acceptance and measured cost."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile

from maskwright.backends.protocol import Matcher
from maskwright.engine import draft_reasons
from maskwright.engine.drafts import PromptIndex
from maskwright.engine.matcher import Matcher as NativeMatcher

LONGEST_DRAFT = 48

_PRIOR_FOR_GUESSES = 0.7
_PRIOR_FOR_THE_REST = 0.97
_SURE = 0.9
_PRIOR_WEIGHT = 2.0
_MEMORY = 0.99  # the share of past observations that survives a new one
_MOST_CONTEXTS = 16_384
_SEQUENCE_COST_IN_TOKENS = 0.75  # a sequence's own attention call, beside its tokens

Context = tuple[bool, int]  # whether a token is the first of its draft, and its kind


@dataclass(frozen=True, slots=True)
class Draft:
    tokens: list[int]
    kinds: list[int]  # as in `draft_reasons`

    @property
    def contexts(self) -> list[Context]:
        return [(index == 0, kind) for index, kind in enumerate(self.kinds)]


NO_DRAFT = Draft([], [])


def read_draft(matcher: Matcher, limit: int, prompt: PromptIndex, end_tokens: list[int]) -> Draft:
    """Without an end token: nothing follows it, so it need not run."""
    if isinstance(matcher, NativeMatcher):
        tokens, kinds = matcher.draft_with_kinds(limit, prompt)
    else:  # forced text
        tokens = matcher.draft(limit, prompt)
        kinds = [draft_reasons.FORCED] * (len(tokens) - 1) + [1 << draft_reasons.LAST]
    tokens = list(takewhile(lambda token: token not in end_tokens, tokens))
    return Draft(tokens, kinds[: len(tokens)])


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

    def of_a_pass(self, sequences: int) -> float:
        """What it costs one of `sequences` to take part in a step, beside its tokens, which cost 1 each."""
        return 1 / self.token_share / sequences + _SEQUENCE_COST_IN_TOKENS


class DraftPlanner:
    def __init__(self, cost: StepCost) -> None:
        self.cost = cost
        self._outcomes: defaultdict[Context, list[float]] = defaultdict(lambda: [0.0, 0.0])  # kept, tried

    def choose_sizes(self, drafts: list[Draft]) -> list[int]:
        """The lengths with the least expected time. `drafts` has an entry for each sampling sequence.

        Every token of an output runs once in any case. So a draft can only save passes, which get cheaper as more
        sequences share them, and can only lose the time of its tokens that are rejected.
        """
        pass_cost = self.cost.of_a_pass(len(drafts) or 1)
        return [_best_size(list(map(self._acceptance, draft.contexts)), pass_cost) for draft in drafts]

    def observe(self, draft: Draft, sampled: list[int]) -> None:
        """Learn from a step. The first token left out of it is judged too, so a low estimate can recover."""
        if len(self._outcomes) > _MOST_CONTEXTS:
            self._outcomes.clear()
        for drafted, context, token in zip(draft.tokens, draft.contexts, sampled, strict=False):
            outcomes = self._outcomes[context]
            outcomes[:] = outcomes[0] * _MEMORY + (drafted == token), outcomes[1] * _MEMORY + 1

    def _acceptance(self, context: Context) -> float:
        kept, tried = self._outcomes.get(context, (0.0, 0.0))
        prior = _PRIOR_FOR_GUESSES if context[1] & draft_reasons.GUESS_BITS else _PRIOR_FOR_THE_REST
        return (kept + prior * _PRIOR_WEIGHT) / (tried + _PRIOR_WEIGHT)


def _best_size(acceptances: list[float], pass_cost: float) -> int:
    """Plans the passes that would get through the draft, from its end back, and returns the size of the first.

    A pass stops just before a doubtful token, which it then samples. After a rejection, the rest is taken to cost
    what it would have cost had the guess been right.
    """
    # Runs of tokens that stand or fall together: each but the first starts with a doubtful one.
    starts, chances, sure = [0], [1.0], 1.0
    for position, acceptance in enumerate(acceptances):
        sure *= acceptance
        if sure < _SURE:
            starts.append(position)
            chances.append(acceptance)
            sure = 1.0
        else:
            chances[-1] *= acceptance
    starts.append(len(acceptances))
    costs = [0.0] * len(starts)  # of the rest, once a run's first token has been sampled
    size = 0
    for first in reversed(range(len(chances))):
        reach, spent = 1.0, pass_cost
        least, size = spent + costs[first + 1], starts[first + 1]
        for run in range(first + 1, len(chances)):
            spent += reach * (1 - chances[run]) * costs[run]
            reach *= chances[run]
            spent += (1 - reach) * (starts[run + 1] - starts[run])
            if spent >= least:
                break
            if spent + reach * costs[run + 1] < least:
                least, size = spent + reach * costs[run + 1], starts[run + 1]
        costs[first] = least
    return size
