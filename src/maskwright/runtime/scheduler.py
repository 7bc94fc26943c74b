"""Continuous batching: decides which sequences run in a step, and with how many tokens."""

from __future__ import annotations

import time
from collections import deque

import numpy as np

from maskwright.runtime.kv_cache import CachePool, Tokens, common_prefix_length
from maskwright.runtime.sequence import Sequence

_PREFIX_WORTH_A_WAIT = 16


class Scheduler:
    """First come, first served. When memory runs out, the newest sequence gives way and is recomputed later."""

    def __init__(self, pool: CachePool, max_sequences: int, max_prefill_tokens: int) -> None:
        self.pool = pool
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []  # the oldest first
        self.preemptions = 0
        self._max_sequences = max_sequences
        self._max_prefill_tokens = max_prefill_tokens

    def schedule(self) -> list[tuple[Sequence, int]]:
        """Each sequence of the next step, with the number of its tokens to run. Their caches have room for those."""
        plan: list[tuple[Sequence, int]] = []
        prefill_left = self._max_prefill_tokens
        while len(plan) < len(self.running) or self._admit(plan, prefill_left):
            sequence = self.running[len(plan)]
            assert sequence.cache is not None
            if not self.reserve(sequence, 0):
                self._preempt_newest()
                prefill_left = 0  # and so nobody is admitted into the memory that was just freed
                continue
            count = len(sequence.tokens) - sequence.cache.length
            if count > 1:
                count = max(min(count, prefill_left), 1)
                prefill_left -= count
            plan.append((sequence, count))
        return plan

    def reserve(self, sequence: Sequence, draft_tokens: int) -> bool:
        assert sequence.cache is not None
        return self.pool.reserve(sequence.cache, len(sequence.tokens) + draft_tokens, sequence.longest_cache)

    def release(self, sequence: Sequence, *, keep_cache: bool = True) -> None:
        """Free a running sequence's slot and memory."""
        if sequence.cache is not None:
            self.running.remove(sequence)
            self.pool.release(sequence.cache, keep=keep_cache)
            sequence.cache = None

    def drop_abandoned(self) -> None:
        """Remove the sequences of requests that were aborted or have failed."""
        abandoned = [each for each in (*self.running, *self.waiting) if each.stream.is_aborted]
        if abandoned:
            gone = set(abandoned)
            self.waiting = deque(sequence for sequence in self.waiting if sequence not in gone)
        for sequence in abandoned:
            self.release(sequence)
            if not sequence.is_over:
                sequence.abort()

    def _admit(self, plan: list[tuple[Sequence, int]], prefill_left: int) -> bool:
        if not self.waiting or prefill_left <= 0 or len(self.running) >= self._max_sequences:
            return False
        sequence = self.waiting[0]
        tokens = np.array(sequence.tokens)
        reusable = self.pool.reusable_length(tokens)
        if prefill_left < len(tokens) - reusable <= self._max_prefill_tokens:
            return False  # it fits into the next step whole
        if self.pool.reuse_prefixes and _prefix_in_progress(tokens, plan) >= reusable + _PREFIX_WORTH_A_WAIT:
            return False
        sequence.cache = self.pool.acquire(tokens, sequence.longest_cache)
        if sequence.cache is None:
            return False
        self.running.append(self.waiting.popleft())
        output = sequence.stream.output
        if output.metrics.queue_seconds is None:
            output.metrics.queue_seconds = time.perf_counter() - sequence.stream.submission_time
            output.num_cached_tokens = sequence.cache.length
        return True

    def _preempt_newest(self) -> None:
        sequence = self.running[-1]
        self.release(sequence)
        self.waiting.appendleft(sequence)
        self.preemptions += 1


def _prefix_in_progress(tokens: Tokens, plan: list[tuple[Sequence, int]]) -> int:
    """The longest prefix of `tokens` that this step is about to compute for another sequence."""
    prefills = (np.array(sequence.tokens) for sequence, count in plan if count > 1)
    return max((common_prefix_length(tokens, other) for other in prefills), default=0)
