"""Continuous batching: decides which sequences run in a step, and with how many tokens."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Set

import numpy as np

from maskwright.runtime.kv_cache import CachePool, Tokens, common_prefix_length
from maskwright.runtime.sequence import Sequence

Plan = list[tuple[Sequence, int]]
"""Each sequence of a step, with the number of its tokens to run."""

_PREFIX_WORTH_A_WAIT = 16
_FREE_SECONDS = 0.01  # for one draft, or one step's masks and picks: many times what they usually take
_MOST_SAVED_SECONDS = 0.25  # for the odd slow step
_REST_PER_SECOND = 4  # so a slow submission takes a fifth of the time at most, while others have work


class Submission:
    """Sequences that arrived together. They count as one, so a caller gains nothing on others by sending many."""

    def __init__(self, sequences: Iterable[Sequence]) -> None:
        self.waiting = deque(sequences)
        self.running = 0
        self.rests_until = 0.0
        self._saved_seconds = _MOST_SAVED_SECONDS

    def charge(self, seconds: float) -> bool:
        """Counts time for which one of its sequences held everybody up. True if it has to rest for that."""
        balance = self._saved_seconds + _FREE_SECONDS - seconds
        self._saved_seconds = min(max(balance, 0), _MOST_SAVED_SECONDS)
        if balance < 0:
            self.rests_until = max(self.rests_until, time.perf_counter() - balance * _REST_PER_SECOND)
        return balance < 0


class Scheduler:
    """A free slot goes to the oldest of the submissions that have the fewest.

    When memory runs out, the newest sequence gives way and is recomputed later.
    """

    def __init__(self, pool: CachePool, max_sequences: int, max_prefill_tokens: int) -> None:
        self.pool = pool
        self.submissions: list[Submission] = []  # the oldest first
        self.running: dict[Sequence, Submission] = {}  # likewise
        self.preemptions = 0
        self._max_sequences = max_sequences
        self._max_prefill_tokens = max_prefill_tokens
        self._lacks_memory = False

    def schedule(self) -> Plan:
        """The caches have room for what the plan names. A submission that rests runs only if nobody else can."""
        self._make_room()
        now = time.perf_counter()
        resting = {each for each in self.submissions if each.rests_until > now}
        while not (plan := self._plan(resting)) and resting:
            resting.remove(min(resting, key=lambda each: each.rests_until))
        return plan

    def reserve(self, sequence: Sequence, draft_tokens: int) -> bool:
        assert sequence.cache is not None
        return self.pool.reserve(sequence.cache, len(sequence.tokens) + draft_tokens, sequence.longest_cache)

    def release(self, sequence: Sequence, *, keep_cache: bool = True) -> None:
        """Free a running sequence's slot and memory."""
        if sequence.cache is not None:
            self.running.pop(sequence).running -= 1
            self.pool.release(sequence.cache, keep=keep_cache)
            sequence.cache = None

    def sequences(self) -> list[Sequence]:
        return [*self.running, *(sequence for each in self.submissions for sequence in each.waiting)]

    def drop_finished(self) -> None:
        """Remove the sequences of requests that were aborted or have failed, and the submissions that are empty."""
        abandoned = [each for each in self.sequences() if each.stream.is_aborted]
        if abandoned:
            gone = set(abandoned)
            for each in self.submissions:
                each.waiting = deque(sequence for sequence in each.waiting if sequence not in gone)
        for sequence in abandoned:
            self.release(sequence)
            if not sequence.is_over:
                sequence.abort()
        self.submissions = [each for each in self.submissions if each.running or each.waiting]

    def _plan(self, resting: Set[Submission]) -> Plan:
        plan: Plan = []
        prefill_left = self._max_prefill_tokens
        due = deque(sequence for sequence, submission in self.running.items() if submission not in resting)
        while sequence := (due.popleft() if due else self._admit(plan, prefill_left, resting)):
            while sequence.cache is not None and not self.reserve(sequence, 0):
                self._preempt(next(reversed(self.running)))
                prefill_left = 0  # and so nobody is admitted into the memory that was just freed
            if sequence.cache is not None:
                count = len(sequence.tokens) - sequence.cache.length
                if count > 1:
                    count = max(min(count, prefill_left), 1)
                    prefill_left -= count
                plan.append((sequence, count))
        return plan

    def _next_in_line(self, resting: Set[Submission]) -> Submission | None:
        best = None
        for each in self.submissions:
            if each.waiting and each not in resting and (best is None or each.running < best.running):
                best = each
                if not best.running:
                    break
        return best

    def _admit(self, plan: Plan, prefill_left: int, resting: Set[Submission]) -> Sequence | None:
        has_room = prefill_left > 0 and len(self.running) < self._max_sequences
        submission = self._next_in_line(resting) if has_room else None
        if submission is None:
            return None
        sequence = submission.waiting[0]
        tokens = np.array(sequence.tokens)
        reusable = self.pool.reusable_length(tokens)
        if prefill_left < len(tokens) - reusable <= self._max_prefill_tokens:
            return None  # it fits into the next step whole
        if self.pool.reuse_prefixes and _prefix_in_progress(tokens, plan) >= reusable + _PREFIX_WORTH_A_WAIT:
            return None
        sequence.cache = self.pool.acquire(tokens, sequence.longest_cache)
        self._lacks_memory = sequence.cache is None
        if sequence.cache is None:
            return None
        self.running[submission.waiting.popleft()] = submission
        submission.running += 1
        output = sequence.stream.output
        if output.metrics.queue_seconds is None:
            output.metrics.queue_seconds = time.perf_counter() - sequence.stream.submission_time
            output.num_cached_tokens = sequence.cache.length
        return sequence

    def _make_room(self) -> None:
        """A submission with more than a quarter of the running sequences gives one up to another that has none."""
        lacked_memory, self._lacks_memory = self._lacks_memory, False
        if self.running and (lacked_memory or len(self.running) >= self._max_sequences):
            first = self._next_in_line(frozenset())
            newest, largest = max(reversed(self.running.items()), key=lambda pair: pair[1].running)
            if first is not None and not first.running and largest.running > max(len(self.running) // 4, 1):
                self._preempt(newest)

    def _preempt(self, sequence: Sequence) -> None:
        self.running[sequence].waiting.appendleft(sequence)
        self.release(sequence)
        self.preemptions += 1


def _prefix_in_progress(tokens: Tokens, plan: Plan) -> int:
    """The longest prefix of `tokens` that this step is about to compute for another sequence."""
    prefills = (np.array(sequence.tokens) for sequence, count in plan if count > 1)
    return max((common_prefix_length(tokens, other) for other in prefills), default=0)
