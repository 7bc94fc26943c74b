"""The thread that owns the model: it takes requests in, runs steps, and confines each fault to those it concerns."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from maskwright.runtime.drafts import NO_DRAFT, Draft, DraftPlanner, StepCost
from maskwright.runtime.errors import GenerationError
from maskwright.runtime.model.batch import Chunk
from maskwright.runtime.model.loading import Model
from maskwright.runtime.outputs import RuntimeStats
from maskwright.runtime.sampler import Logits
from maskwright.runtime.scheduler import Scheduler
from maskwright.runtime.sequence import Sequence
from maskwright.runtime.stream import Stream

_logger = logging.getLogger(__name__)

# What a token adds to the time of a step, as a share of its fixed cost, until steps have been measured.
_FIRST_TOKEN_SHARE = {"cpu": 0.1, "cuda": 0.005}


class GenerationLoop:
    def __init__(self, model: Model, scheduler: Scheduler, special_spellings: Mapping[int, bytes]) -> None:
        self._model = model
        self._scheduler = scheduler
        self._special_spellings = special_spellings
        self._planner = DraftPlanner(StepCost(_FIRST_TOKEN_SHARE[model.device.type]))
        self._changed = threading.Condition()  # guards the next three
        self._arrivals: list[Sequence] = []
        self._forget_prefixes = False
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="maskwright-generation", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive() and not self._is_closed

    def submit(self, streams: list[Stream]) -> None:
        sequences = [
            Sequence(stream, index, self._special_spellings)
            for stream in streams
            for index in range(stream.request.params.n)
        ]
        with self._changed:
            if self._is_closed:
                raise GenerationError("the model has been shut down")
            self._arrivals += sequences
            self._changed.notify()

    def forget_prefixes(self) -> None:
        with self._changed:
            self._forget_prefixes = True
            self._changed.notify()

    def stats(self) -> RuntimeStats:
        scheduler, pool = self._scheduler, self._scheduler.pool
        with self._changed:
            waiting = len(scheduler.waiting) + len(self._arrivals)
        running = len(scheduler.running)
        return RuntimeStats(running, waiting, pool.active_tokens, pool.budget_tokens, scheduler.preemptions)

    def close(self) -> None:
        """Abort every request, and wait for the step in progress."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        scheduler = self._scheduler
        try:
            while self._wait_for_work():
                try:
                    scheduler.drop_abandoned()
                    self._step(scheduler.schedule())
                except Exception as error:
                    self._fail_batch(error)
        finally:
            with self._changed:
                self._is_closed = True
                scheduler.waiting += self._arrivals
                self._arrivals = []
            for sequence in (*scheduler.running, *scheduler.waiting):
                sequence.stream.abort()
            scheduler.drop_abandoned()
            scheduler.pool.forget_prefixes()

    def _wait_for_work(self) -> bool:
        scheduler = self._scheduler
        with self._changed:
            while not self._is_closed:
                if self._forget_prefixes:
                    self._forget_prefixes = False
                    scheduler.pool.forget_prefixes()
                scheduler.waiting += self._arrivals
                self._arrivals = []
                if scheduler.running or scheduler.waiting:
                    return True
                self._changed.wait()
        return False

    def _step(self, plan: list[tuple[Sequence, int]]) -> None:
        drafts = self._propose_drafts(plan)
        plan = [(sequence, count) for sequence, count in plan if not sequence.is_over]
        if not plan:
            return
        sizes = dict(zip(drafts, self._planner.choose_sizes(list(drafts.values())), strict=True))
        chunks = [
            self._chunk(sequence, count, drafts.get(sequence), sizes.get(sequence, 0)) for sequence, count in plan
        ]
        start = time.perf_counter()
        logits = self._model.run(chunks)
        self._planner.cost.observe(len(chunks), sum(len(chunk.tokens) for chunk in chunks), time.perf_counter() - start)
        row = 0
        for (sequence, count), chunk in zip(plan, chunks, strict=True):
            rows = logits[row : row + chunk.logit_rows]
            row += chunk.logit_rows
            if not sequence.is_over:
                with self._confined_to(sequence):
                    self._advance(sequence, chunk, count, drafts.get(sequence, NO_DRAFT), rows)

    def _propose_drafts(self, plan: list[tuple[Sequence, int]]) -> dict[Sequence, Draft]:
        """A draft, perhaps an empty one, for each sequence that will sample in this step."""
        drafts = {}
        is_urgent = any(sequence.is_awaited for sequence, _ in plan)
        for sequence, count in plan:
            assert sequence.cache is not None
            if sequence.cache.length + count == len(sequence.tokens):
                with self._confined_to(sequence):
                    drafts[sequence] = NO_DRAFT if is_urgent else sequence.propose_draft()
        return drafts

    def _chunk(self, sequence: Sequence, count: int, draft: Draft | None, draft_size: int) -> Chunk:
        cache = sequence.cache
        assert cache is not None
        tokens = sequence.tokens[cache.length : cache.length + count]
        if draft is None:
            return Chunk(cache, tokens, 0)
        if not self._scheduler.reserve(sequence, draft_size):
            draft_size = 0
        return Chunk(cache, tokens + draft.tokens[:draft_size], draft_size + 1)

    def _advance(self, sequence: Sequence, chunk: Chunk, count: int, draft: Draft, rows: Logits) -> None:
        picks = sequence.advance(rows, chunk.tokens[count:])
        chunk.cache.commit(chunk.tokens[:count] + picks[:-1])
        self._planner.observe(draft, picks)
        if sequence.is_over:
            self._scheduler.release(sequence)  # first, so that whoever sees the end also sees the free slot
        sequence.publish()

    @contextmanager
    def _confined_to(self, sequence: Sequence) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            _fail(sequence.stream, error)

    def _fail_batch(self, cause: Exception) -> None:
        _logger.debug("a model step failed", exc_info=cause)
        scheduler = self._scheduler
        # With nobody running, it was the admission of the next in line that failed.
        for sequence in list(scheduler.running) or [scheduler.waiting[0]]:
            scheduler.release(sequence, keep_cache=False)
            error = GenerationError(f"the model step failed: {type(cause).__name__}: {cause}")
            error.__cause__ = cause
            _fail(sequence.stream, error)
        scheduler.pool.forget_prefixes()  # the likeliest cause is a lack of memory


def _fail(stream: Stream, error: Exception) -> None:
    stream.abort()  # so the scheduler drops all of its sequences
    stream.fail(error)
