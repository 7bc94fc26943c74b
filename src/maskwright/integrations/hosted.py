"""A matcher as a serving engine's scheduler needs it."""

import copy
import logging
from collections.abc import Collection, Sequence
from typing import Any, Self

from maskwright.backends.protocol import Constraint
from maskwright.engine.drafts import PromptIndex
from maskwright.engine.mask_rows import mask_array
from maskwright.errors import ConstraintError
from maskwright.vocabulary.bitmasks import Words, allow, is_set, words_of

logger = logging.getLogger(__name__)


class HostedMatcher:
    """An exception in a host's scheduler would end every request, so whatever goes wrong here fails only this one.

    A failure is final: from then on the mask holds only the end token, and `accept` refuses every token, which makes
    the host end the request with an error.

    `stop_token_ids` end this request besides the vocabulary's end tokens, and are allowed where those are.
    """

    def __init__(
        self, constraint: Constraint, stop_token_ids: Collection[int] = (), max_tokens: int | None = None
    ) -> None:
        self.failure: str | None = None
        self.matcher = constraint.matcher(max_tokens)
        self._constraint = constraint
        vocabulary = self._vocabulary = constraint.vocabulary
        self._end_token = vocabulary.eos_token_ids[0]
        self._other_stops = {token for token in stop_token_ids if 0 <= token < vocabulary.size}
        self._other_stops.difference_update(vocabulary.eos_token_ids)
        self._stop_words = words_of(self._other_stops, vocabulary) if self._other_stops else None
        self._unchecked_count = 0  # the latest tokens, which the matcher did not take
        self._prompt: PromptIndex | None = None  # made for the first draft
        self._can_draft = True

    def accept(self, token: int) -> bool:
        """Hosts may run past the end token; what follows it is counted, for `rollback`, and not checked."""
        if self.failure is not None:
            return False
        if self.matcher.is_terminated:
            self._unchecked_count += 1
            return True
        try:
            return self._is_known(token) and self.matcher.accept(self._as_matched(token))
        except Exception as error:
            self._fail(error)
            return False

    def pass_over(self) -> None:
        """Fails the request over a refused token that the host will roll back as if it had been accepted."""
        if self.failure is None:
            self._fail(ConstraintError("a draft token was refused, although its mask allowed it"))
        self._unchecked_count += 1

    def validate(self, tokens: list[int]) -> int:
        if self.failure is not None:
            return 0
        known = next((index for index, token in enumerate(tokens) if not self._is_known(token)), len(tokens))
        try:
            return self.matcher.validate(map(self._as_matched, tokens[:known]))
        except Exception as error:
            self._fail(error)
            return 0

    def draft(self, limit: int, prompt_token_ids: Sequence[int]) -> list[int]:
        """A request can do without drafts, so it gets no more of them once they fail."""
        if self.failure is not None or not self._can_draft:
            return []
        try:
            if self._prompt is None:  # a prompt may hold placeholders that the model has no logit for
                self._prompt = PromptIndex(self._vocabulary, list(filter(self._is_known, prompt_token_ids)))
            tokens = self.matcher.draft(limit, self._prompt)
        except Exception as error:
            _log("the request gets no more drafts", error)
            self._can_draft = False
            return []
        return tokens[: self.validate(tokens)]

    def rollback(self, count: int) -> None:
        unchecked = min(count, self._unchecked_count)
        self._unchecked_count -= unchecked
        try:
            self.matcher.rollback(count - unchecked)
        except Exception as error:
            self._fail(error)

    def reset(self) -> None:
        self._unchecked_count = 0
        self.matcher.reset()

    def restarted(self) -> Self:
        """A matcher at the start, for another request. Unlike `Constraint.matcher`, this never has to compile."""
        twin = copy.copy(self)
        twin.matcher = self.matcher.fork()
        twin.failure = None
        twin.reset()
        return twin

    def change_budget(self, max_tokens: int, accepted: list[int]) -> None:
        """If no output fits the new budget, the old one stays."""
        try:
            matcher = self._constraint.matcher(max_tokens)
            if all(matcher.accept(self._as_matched(token)) for token in accepted):
                self.matcher = matcher
        except ConstraintError:
            pass
        except Exception as error:
            self._fail(error)

    def fill_bitmask(self, mask: Any, row: int) -> None:
        if self.failure is None and not self.matcher.is_terminated:
            try:
                self.matcher.fill_bitmask(mask, row)
                if self._stop_words is not None:
                    self._place_stops(mask_array(mask)[row, : len(self._stop_words)], self._stop_words)
                return
            except Exception as error:
                self._fail(error)
        # Sampling from an empty mask gives NaN, which can end the host.
        words = mask_array(mask)[row]
        words[:] = 0
        allow(words, self._end_token)

    def _place_stops(self, words: Words, stop_words: Words) -> None:
        if is_set(words, self._end_token):
            words |= stop_words
            return
        words &= ~stop_words
        if not words.any():
            raise ConstraintError("every token that can continue the text is one of the request's stop_token_ids")

    def _is_known(self, token: int) -> bool:
        return 0 <= token < self._vocabulary.size

    def _as_matched(self, token: int) -> int:
        return self._end_token if token in self._other_stops else token

    def _fail(self, error: Exception) -> None:
        self.failure = str(error) or type(error).__name__
        _log("the request fails", error)


def _log(consequence: str, error: Exception) -> None:
    logger.error("%s: %s", consequence, error, exc_info=None if isinstance(error, ConstraintError) else error)
