"""A logits processor for transformers' `generate`."""

from __future__ import annotations

from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.protocol import Constraint, Matcher
from maskwright.engine.matcher import fill_bitmasks
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec
from maskwright.kernels.apply import apply_bitmask
from maskwright.runtime.sampling_params import ConstraintProcessor

_Row = NDArray[np.int64]

_RESET_ADVICE = "If this is a new generation whose prompt extends the last one, call reset() first."


class LogitsProcessor(ConstraintProcessor):
    """Keeps every row of a generation within `constraint`: batches, sampling, beams and assisted decoding.

    transformers says neither where the prompt ends nor which row continues which, so rows are known by their tokens.
    The first call's rows are the prompts. A later call whose rows do not extend them, or only past an end token,
    starts a new generation. One processor serves one generation at a time.

    With `max_tokens`, which should equal `max_new_tokens`, the output is closed in time.

    transformers' continuous batching (`cache_implementation="paged"`) never calls a `logits_processor`.
    """

    def __init__(self, constraint: Constraint, max_tokens: int | None = None) -> None:
        if isinstance(constraint, ConstraintSpec):
            raise TypeError("LogitsProcessor takes a compiled constraint: pass Compiler(vocabulary).compile(...)")
        self.constraint = constraint
        self.max_tokens = max_tokens
        self._start = constraint.matcher(max_tokens=max_tokens)
        self._vocabulary = constraint.vocabulary
        self.reset()

    def reset(self) -> None:
        """Take the rows of the next call as prompts, whatever they are."""
        self._prompt_length = 0
        self._prompts: set[bytes] = set()
        self._seen: set[bytes] = set()
        self._latest: dict[bytes, Matcher | None] = {}  # by row of the last call; None: it has left the constraint

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        """Masked scores. With one row of scores, as vLLM passes it, `input_ids` holds the generated tokens alone."""
        ids = np.asarray(input_ids.cpu() if hasattr(input_ids, "cpu") else input_ids)
        if ids.size and ids.dtype.kind not in "iu":
            raise TypeError(f"input_ids must be integers, not {ids.dtype}")
        ids = ids.astype(np.int64, copy=False)
        if ids.ndim not in (1, 2) or ids.ndim != scores.ndim or ids.shape[:-1] != tuple(scores.shape[:-1]):
            raise ValueError(f"input_ids of shape {ids.shape} do not go with scores of shape {tuple(scores.shape)}")
        if scores.shape[-1] <= self._vocabulary.eos_token_ids[0]:
            raise ValueError(f"scores for {scores.shape[-1]} tokens do not go with {self._vocabulary}")
        masked = scores.copy() if isinstance(scores, np.ndarray) else scores.clone()  # generate may return its own
        if scores.ndim == 1:
            if self._prompt_length or not self._prompts:
                self._begin([ids[:0]])
            self._mask([ids], masked[None])
        elif len(ids):
            rows = list(ids)
            if not self._continues(rows):
                self._begin(rows)
            self._mask(rows, masked)
        return masked

    def _begin(self, prompts: list[_Row]) -> None:
        self._prompt_length = len(prompts[0])
        self._prompts = set(map(_key, prompts))
        self._seen = set(self._prompts)
        self._latest = {}

    def _continues(self, rows: list[_Row]) -> bool:
        if len(rows[0]) <= self._prompt_length or not self._prompts:
            return False
        if all(_key(row[:-1]) in self._seen for row in rows):
            return True
        for index, row in enumerate(rows):
            has_ended = np.isin(row[self._prompt_length :], self._vocabulary.eos_token_ids).any()
            if self._prompt_of(row) in self._prompts and not has_ended:
                raise ConstraintError(f"row {index} has tokens that this processor never saw. {_RESET_ADVICE}")
        return False

    def _mask(self, rows: list[_Row], scores: Any) -> None:
        keys = list(map(_key, rows))
        by_key = {key: self._follow(row) for key, row in dict(zip(keys, rows, strict=True)).items()}
        matchers = [by_key[key] for key in keys]
        padded = self._check_strays(rows, matchers)
        self._latest = by_key
        self._seen.update(keys)
        mask = self._vocabulary.allocate_bitmask(len(rows))
        fill_bitmasks([None if each is None or each.is_terminated else each for each in matchers], mask)
        finished = []
        for index, matcher in enumerate(matchers):
            if matcher is None or matcher.is_terminated:
                mask[index] = 0  # a dead beam keeps no token, and never wins
                if matcher is not None or index in padded:
                    finished.append(index)
        apply_bitmask(scores, mask)
        # A finished row is still sampled from, so it keeps a token, whatever earlier processors forbade.
        for index in finished:
            scores[index, self._vocabulary.eos_token_ids[0]] = 0
        self._check_choice(rows, scores)

    def _check_choice(self, rows: list[_Row], scores: Any) -> None:
        """From a row of minus infinities, greedy search would take token 0."""
        best = (scores.max(1) if isinstance(scores, np.ndarray) else scores.amax(1)).tolist()
        if -np.inf in best:
            able = {self._prompt_of(row) for row, score in zip(rows, best, strict=True) if score != -np.inf}
            for index, row in enumerate(rows):
                if self._prompt_of(row) not in able:
                    raise ConstraintError(
                        f"row {index} has no token left: another option, such as min_new_tokens, bad_words_ids or "
                        "no_repeat_ngram_size, forbids all that the constraint allows"
                    )

    def _follow(self, row: _Row) -> Matcher | None:
        generated = row[self._prompt_length :]
        parent_key = _key(row[:-1])
        parent: Matcher | None = self._start
        if len(generated) and parent_key in self._latest:
            parent, generated = self._latest[parent_key], generated[-1:]
        if parent is None:
            return None
        matcher = parent.fork()
        for token in generated.tolist():
            if matcher.is_terminated:
                break  # padding follows
            if not (0 <= token < self._vocabulary.size and matcher.accept(token)):
                return None
        return matcher

    def _check_strays(self, rows: list[_Row], matchers: list[Matcher | None]) -> set[int]:
        """Rows that left the constraint are an error, with two exceptions. Returns those of the second.

        Beam search fills up its beams with forbidden tokens, and a batch pads the rows that a stopping criterion ended.
        """
        strays = [index for index, matcher in enumerate(matchers) if matcher is None]
        if not strays:
            return set()
        living = {self._prompt_of(row) for row, matcher in zip(rows, matchers, strict=True) if matcher is not None}
        padded = set()
        for index in strays:
            token = int(rows[index][-1])
            if living and not (0 <= token < self._vocabulary.size and self._vocabulary.tokens[token]):
                padded.add(index)
            elif self._prompt_of(rows[index]) not in living:
                raise ConstraintError(f"row {index} has a token that the constraint does not allow. {_RESET_ADVICE}")
        return padded

    def _prompt_of(self, row: _Row) -> bytes:
        return _key(row[: self._prompt_length])


def _key(row: _Row) -> bytes:
    return blake2b(row.tobytes(), digest_size=16).digest()
