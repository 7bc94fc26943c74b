"""Explains each pick, by asking what the same sampler would have picked with less of a mask."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from maskwright.runtime.outputs import Candidate, Restriction, TokenTrace
from maskwright.runtime.request import Request
from maskwright.runtime.sampler import Logits

Flags = NDArray[np.bool_]
Pick = Callable[[Logits, bool], int]  # from logits, which it overwrites, and whether the output may end

_LIKELIEST = 5
_LIKELIEST_ALLOWED = 3


def allowed_tokens(mask: NDArray[np.int32], count: int) -> Flags:
    """The first `count` bits of a mask of one row."""
    return np.unpackbits(mask.view(np.uint8), count=count, bitorder="little").view(np.bool_)


class Tracer:
    """Follows one sequence. It changes nothing that the sequence's own sampling reads."""

    def __init__(self, request: Request, special_spellings: Mapping[int, bytes]) -> None:
        self._vocabulary = request.vocabulary
        self._special_spellings = special_spellings
        self._unbudgeted = None if request.unbudgeted_matcher is None else request.unbudgeted_matcher.fork()

    def explain(
        self, logits: Logits, mask: NDArray[np.int32], token: int, pick: Pick, may_end: bool, drafted: int | None
    ) -> TokenTrace:
        """`logits` are the model's own. `mask` has no row if there is no constraint."""
        allowed = allowed_tokens(mask, len(logits)) if len(mask) else np.ones(len(logits), np.bool_)
        valid = self._allowed_without_budget(allowed, token)
        wanted = pick(logits.copy(), True)
        steered_by: Restriction | None = None
        if wanted != token:
            is_narrowed = not np.array_equal(valid, allowed)
            steered_by = "budget" if is_narrowed and pick(_masked(logits, valid), may_end) != token else "mask"
        probabilities = np.exp(logits - logits.max(), dtype=np.float64)
        probabilities /= probabilities.sum()

        def describe(each: int) -> Candidate:
            forbidden_by: Restriction | None = None if allowed[each] else "budget" if valid[each] else "mask"
            rank = int(np.count_nonzero(logits > logits[each])) + 1
            spelling = self._vocabulary.tokens[each] or self._special_spellings.get(each, b"")
            return Candidate(each, spelling, float(probabilities[each]), rank, forbidden_by)

        shown = {token, wanted, *_best(logits, _LIKELIEST), *_best(_masked(logits, allowed), _LIKELIEST_ALLOWED)}
        candidates = {each: describe(each) for each in sorted(shown, key=lambda each: (-logits[each], each))}
        return TokenTrace(
            chosen=candidates[token],
            wanted=candidates[wanted],
            steered_by=steered_by,
            was_drafted=token == drafted,
            allowed_count=int(np.count_nonzero(allowed)),
            allowed_probability=min(float(probabilities.sum(where=allowed)), 1.0),
            candidates=list(candidates.values()),
        )

    def _allowed_without_budget(self, allowed: Flags, token: int) -> Flags:
        """Also moves on by `token`."""
        if self._unbudgeted is None:
            return allowed
        mask = self._vocabulary.allocate_bitmask(1)
        self._unbudgeted.fill_bitmask(mask, 0)
        self._unbudgeted.accept(token)  # it refuses only a stop token, and that ends the sequence
        return allowed | allowed_tokens(mask, len(allowed))  # stop tokens are in the sequence's mask alone


def _masked(logits: Logits, allowed: Flags) -> Logits:
    return np.where(allowed, logits, np.float32(-np.inf))


def _best(logits: Logits, count: int) -> list[int]:
    possible = np.flatnonzero(logits > -np.inf)  # a partition of many equal values is slow
    if len(possible) > count:
        possible = possible[np.argpartition(logits[possible], -count)[-count:]]
    return [int(token) for token in possible]
