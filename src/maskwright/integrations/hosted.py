"""A matcher as a serving engine's scheduler needs it."""

import logging
from collections.abc import Collection
from typing import Any

import numpy as np

from maskwright.backends.protocol import Constraint
from maskwright.errors import ConstraintError

logger = logging.getLogger(__name__)


class HostedMatcher:
    """An exception in a host's scheduler would end every request, so a limit reached here fails only this one.

    `stop_token_ids` end this request besides the vocabulary's end tokens, and are allowed where those are.
    """

    def __init__(
        self, constraint: Constraint, stop_token_ids: Collection[int] = (), max_tokens: int | None = None
    ) -> None:
        self.constraint = constraint
        self.matcher = constraint.matcher(max_tokens)
        vocabulary = constraint.vocabulary
        self._end_token = vocabulary.eos_token_ids[0]
        self._other_stops = {token for token in stop_token_ids if 0 <= token < vocabulary.size}
        self._other_stops.difference_update(vocabulary.eos_token_ids)
        self._tokens_past_end = 0

    def accept(self, token: int) -> bool:
        """Hosts may run past the end token; what follows it is counted, for `rollback`, and not checked."""
        if self.matcher.is_terminated:
            self._tokens_past_end += 1
            return True
        try:
            return self.matcher.accept(self._end_token if token in self._other_stops else token)
        except ConstraintError as error:
            logger.error("the constraint reached a limit: %s", error)
            return False

    def validate(self, tokens: list[int]) -> int:
        if self._other_stops:
            tokens = [self._end_token if token in self._other_stops else token for token in tokens]
        try:
            return self.matcher.validate(tokens)
        except ConstraintError:
            return 0

    def rollback(self, count: int) -> None:
        past_end = min(count, self._tokens_past_end)
        self._tokens_past_end -= past_end
        self.matcher.rollback(count - past_end)

    def reset(self) -> None:
        self._tokens_past_end = 0
        self.matcher.reset()

    def fill_bitmask(self, mask: Any, row: int) -> None:
        try:
            self.matcher.fill_bitmask(mask, row)
        except ConstraintError as error:
            logger.error("the constraint reached a limit: %s", error)
            # `accept` refuses the end token unless the text is complete, and the host then fails the request.
            mask[row] = 0
            _set_bit(mask, row, self._end_token, True)
            return
        for token in self._other_stops:
            _set_bit(mask, row, token, self.matcher.is_complete)


def _set_bit(mask: Any, row: int, token: int, allowed: bool) -> None:
    words = np.asarray(mask)[row].view(np.uint32)
    bit = np.uint32(1 << (token & 31))
    words[token >> 5] = words[token >> 5] | bit if allowed else words[token >> 5] & ~bit
