"""The thread that owns the model: it takes requests in, runs steps, and confines each fault to those it concerns."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Mapping
from typing import Literal
from weakref import WeakSet

from maskwright.runtime.drafts import NO_DRAFT, Draft, DraftPlanner, StepCost
from maskwright.runtime.errors import GenerationError
from maskwright.runtime.model.batch import Chunk
from maskwright.runtime.model.loading import Model
from maskwright.runtime.outputs import RuntimeStats
from maskwright.runtime.sampler import Logits
from maskwright.runtime.scheduler import Plan, Scheduler, Submission
from maskwright.runtime.sequence import Sequence
from maskwright.runtime.stream import Stream

_logger = logging.getLogger(__name__)

# What a token adds to the time of a step, as a share of its fixed cost, until steps have been measured.
_FIRST_TOKEN_SHARE = {"cpu": 0.1, "cuda": 0.005}
_SECONDS_THAT_END_DRAFTING = 0.25  # such a draft costs more than it can save, and the next is likely to as well


class GenerationLoop:
    def __init__(self, model: Model, scheduler: Scheduler, special_spellings: Mapping[int, bytes]) -> None:
        self._model = model
        self._scheduler = scheduler
        self._special_spellings = special_spellings
        self._planner = DraftPlanner(StepCost(_FIRST_TOKEN_SHARE[model.device.type]))
        self._undrafted: WeakSet[Stream] = WeakSet()
        self._changed = threading.Condition()  # guards the next three
        self._arrivals: list[Submission] = []
        self._forget_prefixes = False
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="maskwright-generation", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive() and not self._is_closed

    def submit(self, streams: list[Stream]) -> None:
        submission = Submission(
            Sequence(stream, index, self._special_spellings)
            for stream in streams
            for index in range(stream.request.params.n)
        )
        with self._changed:
            if self._is_closed:
                raise GenerationError("the model has been shut down")
            self._arrivals.append(submission)
            self._changed.notify()

    def forget_prefixes(self) -> None:
        with self._changed:
            self._forget_prefixes = True
            self._changed.notify()

    def stats(self) -> RuntimeStats:
        scheduler, pool = self._scheduler, self._scheduler.pool
        with self._changed:
            waiting = sum(len(each.waiting) for each in scheduler.submissions + self._arrivals)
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
                self._run_one_step()
        finally:
            with self._changed:
                self._is_closed = True
                self._take_arrivals()
            for sequence in scheduler.sequences():
                sequence.stream.abort()
            scheduler.drop_finished()
            scheduler.pool.forget_prefixes()

    def _wait_for_work(self) -> bool:
        with self._changed:
            while not self._is_closed:
                if self._forget_prefixes:
                    self._forget_prefixes = False
                    self._scheduler.pool.forget_prefixes()
                self._take_arrivals()
                if self._scheduler.submissions:
                    return True
                self._changed.wait()
        return False

    def _take_arrivals(self) -> None:
        self._scheduler.submissions += self._arrivals
        self._arrivals = []

    def _run_one_step(self) -> None:
        scheduler, plan = self._scheduler, []
        try:
            scheduler.drop_finished()
            plan = scheduler.schedule()
            self._step(plan)
        except Exception as error:
            # Without a plan, memory ran out as a cache grew or, with nobody running, as the first in line was admitted.
            batch = [sequence for sequence, _ in plan] or list(scheduler.running) or scheduler.sequences()[:1]
            self._fail_batch(batch, error)

    def _step(self, plan: Plan) -> None:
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
        overdrawn: set[Submission] = set()
        for (sequence, count), chunk in zip(plan, chunks, strict=True):
            rows = logits[row : row + chunk.logit_rows]
            row += chunk.logit_rows
            submission = self._scheduler.running[sequence]
            # Nothing of a skipped sequence's step is committed, so it takes the same step again later.
            if not (sequence.is_over or (submission in overdrawn and self._is_contended())):
                with _Turn(sequence.stream) as turn:
                    self._advance(sequence, chunk, count, drafts.get(sequence, NO_DRAFT), rows)
                if submission.charge(turn.seconds):
                    overdrawn.add(submission)

    def _is_contended(self) -> bool:
        return len(self._scheduler.submissions) + len(self._arrivals) > 1

    def _propose_drafts(self, plan: Plan) -> dict[Sequence, Draft]:
        """A draft, perhaps an empty one, for each sequence that will sample in this step."""
        drafts = {}
        is_urgent = any(sequence.is_awaited for sequence, _ in plan)
        overdrawn: set[Submission] = set()
        for sequence, count in plan:
            assert sequence.cache is not None
            if sequence.cache.length + count == len(sequence.tokens):
                drafts[sequence] = NO_DRAFT
                submission = self._scheduler.running[sequence]
                is_barred = sequence.stream in self._undrafted or (submission in overdrawn and self._is_contended())
                if not (is_urgent or is_barred or sequence.is_over):
                    with _Turn(sequence.stream) as turn:
                        drafts[sequence] = sequence.propose_draft()
                    if submission.charge(turn.seconds):
                        overdrawn.add(submission)
                    if turn.seconds > _SECONDS_THAT_END_DRAFTING:
                        self._undrafted.add(sequence.stream)
        return {sequence: draft for sequence, draft in drafts.items() if not sequence.is_over}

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

    def _fail_batch(self, batch: list[Sequence], cause: Exception) -> None:
        _logger.debug("a model step failed", exc_info=cause)
        for sequence in batch:
            self._scheduler.release(sequence, keep_cache=False)
            _fail(sequence.stream, _caused_by(cause, "the model step failed"))
        self._scheduler.pool.forget_prefixes()  # the likeliest cause is a lack of memory


class _Turn:
    """Work for one request: a fault in it fails that request alone, and `seconds` is the processor time it took."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.seconds = 0.0

    def __enter__(self) -> _Turn:
        self._start = time.thread_time()  # the wall clock would count other threads' compiles
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> Literal[True]:
        self.seconds = time.thread_time() - self._start
        if error is not None:  # a panic in a backend's Rust code is no Exception
            _fail(self._stream, error if isinstance(error, Exception) else _caused_by(error, "the request failed"))
        return True


def _caused_by(cause: BaseException, summary: str) -> GenerationError:
    error = GenerationError(f"{summary}: {type(cause).__name__}: {cause}")
    error.__cause__ = cause
    return error


def _fail(stream: Stream, error: Exception) -> None:
    stream.abort()  # so the scheduler drops all of its sequences
    stream.fail(error)
