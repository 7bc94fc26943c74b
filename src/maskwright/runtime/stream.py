"""A submitted request, as its owner sees it from any thread or event loop."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Self

from maskwright.runtime.outputs import CompletionOutput, RequestMetrics, RequestOutput
from maskwright.runtime.request import Request


class Stream:
    """Yields what each step adds to an output, with `for` or `async for`. It has one reader.

    Each output's last piece has its `finish_reason`. If the request fails, its error is raised after the pieces that
    came before. Leaving a `with` block aborts whatever is still running.
    """

    def __init__(self, request: Request, owner: object, is_watched: bool = False) -> None:
        self.request = request
        self.is_watched = is_watched  # someone reads the pieces as they come
        self._owner = owner  # an LLM shuts down when it is collected, which must wait for its streams
        self.submission_time = time.perf_counter()
        self.is_aborted = False
        wants_logprobs = request.params.logprobs is not None
        self.output = RequestOutput(  # grows as the request runs
            request.prompt,
            request.prompt_token_ids,
            [CompletionOutput(index, logprobs=[] if wants_logprobs else None) for index in range(request.params.n)],
            RequestMetrics(request.compile_seconds),
        )
        self.future: Future[RequestOutput] = Future()
        self.future.set_running_or_notify_cancel()  # a waiter that is cancelled must not cancel it
        self._unfinished = request.params.n
        self._pieces: deque[CompletionOutput] = deque()
        self._changed = threading.Condition()
        self._wake_reader: Callable[[], object] | None = None

    def abort(self) -> None:
        """Free the request's slots before the next step. Unfinished outputs end with the reason "abort"."""
        self.is_aborted = True

    def result(self, timeout: float | None = None) -> RequestOutput:
        return self.future.result(timeout)

    async def result_async(self) -> RequestOutput:
        """Cancelling the caller aborts the request."""
        with self:
            return await asyncio.wrap_future(self.future)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.future.done():
            self.abort()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> CompletionOutput:
        with self._changed:
            self._changed.wait_for(self._is_readable)
        return self._read(StopIteration)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> CompletionOutput:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        self._wake_reader = lambda: loop.call_soon_threadsafe(readable.set)
        try:
            while not self._is_readable():
                await readable.wait()
                readable.clear()
        finally:
            self._wake_reader = None
        return self._read(StopAsyncIteration)

    def publish(self, piece: CompletionOutput) -> None:
        """For the generation loop: add a step's piece to its output."""
        metrics, whole = self.output.metrics, self.output.outputs[piece.index]
        elapsed = time.perf_counter() - self.request.arrival_time
        if metrics.first_token_seconds is None and piece.token_ids:
            metrics.first_token_seconds = elapsed
        whole.text += piece.text
        whole.token_ids += piece.token_ids
        whole.trace += piece.trace
        if whole.logprobs is not None:
            whole.logprobs += piece.logprobs or ()
        whole.finish_reason, whole.stop_reason = piece.finish_reason, piece.stop_reason
        whole.forward_passes += piece.forward_passes
        self._unfinished -= piece.finish_reason is not None
        if not self._unfinished:
            metrics.total_seconds = elapsed
        self._pieces.append(piece)
        if not self._unfinished:
            self.future.set_result(self.output)
        self._notify()

    def fail(self, error: BaseException) -> None:
        """For the generation loop: end the whole request."""
        if not self.future.done():
            self.future.set_exception(error)
            self._notify()

    def _is_readable(self) -> bool:
        return bool(self._pieces) or self.future.done()

    def _read(self, end: type[Exception]) -> CompletionOutput:
        if self._pieces:
            return self._pieces.popleft()
        raise self.future.exception() or end()

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()
        wake = self._wake_reader
        if wake is not None:
            with suppress(RuntimeError):  # the reader's event loop has closed
                wake()
