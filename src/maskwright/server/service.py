"""The life of a request: admission, preparation, generation, and the release of all that it held."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from maskwright.backends.selection import parse_backend
from maskwright.runtime.errors import GenerationError
from maskwright.runtime.llm import LLM
from maskwright.runtime.outputs import CompletionOutput, RequestOutput
from maskwright.runtime.stream import Stream
from maskwright.runtime.threads import run_in_thread
from maskwright.server.api.constraint_fields import ConstraintFields
from maskwright.server.api.writer import Writer
from maskwright.server.chat.turn import ChatModel
from maskwright.server.errors import ApiError, blaming
from maskwright.server.metrics import Metrics
from maskwright.server.settings import ServerSettings


@dataclass(frozen=True)
class Job:
    """A request whose body has been read."""

    body: ConstraintFields
    is_streamed: bool
    sequences: int
    prepare: Callable[[], Writer]  # blocks: it renders, tokenizes and compiles


class Run:
    """The streams of one job: several, if it has several prompts."""

    def __init__(self, writer: Writer, streams: Sequence[Stream]) -> None:
        self.writer = writer
        self.streams = streams

    @property
    def results(self) -> list[RequestOutput]:
        return [stream.output for stream in self.streams]

    async def outputs(self) -> list[CompletionOutput]:
        """Waits without waking the event loop at each step."""
        await asyncio.gather(*(stream.result_async() for stream in self.streams))
        return [
            _numbered(output, number, stream)
            for number, stream in enumerate(self.streams)
            for output in stream.output.outputs
        ]

    async def pieces(self) -> AsyncGenerator[CompletionOutput, None]:
        arrivals: asyncio.Queue[CompletionOutput | Exception | None] = asyncio.Queue()

        async def forward(number: int, stream: Stream) -> None:
            try:
                async for piece in stream:
                    arrivals.put_nowait(_numbered(piece, number, stream))
                arrivals.put_nowait(None)
            except Exception as error:
                arrivals.put_nowait(error)

        tasks = [asyncio.create_task(forward(number, stream)) for number, stream in enumerate(self.streams)]
        try:
            for _ in tasks:
                while (arrival := await arrivals.get()) is not None:
                    if isinstance(arrival, Exception):
                        raise arrival
                    yield arrival
        finally:
            for task in tasks:
                task.cancel()


class Service:
    def __init__(self, llm: LLM, settings: ServerSettings) -> None:
        self.llm = llm
        self.chat = ChatModel(llm, settings)
        self.model_names = settings.model_names or (llm.model_name,)
        self.metrics = Metrics(llm, lambda: self._admitted)
        self.send_seconds = settings.send_seconds
        self._is_backend_locked = settings.is_backend_locked
        self._max_num_seqs = settings.max_num_seqs
        self._capacity = settings.max_num_seqs + settings.max_queue_size
        self._admitted = 0
        self._admitting = threading.Lock()

    def check_model(self, name: str | None) -> None:
        if name and name not in self.model_names:
            message = f"the model {name!r} does not exist: this server has {self.model_names[0]!r}"
            raise ApiError(message, "model", status=404, code="model_not_found")

    @asynccontextmanager
    async def run(self, job: Job) -> AsyncIterator[Run]:
        """Leaving the block aborts whatever still runs."""
        arrival_time = time.perf_counter()
        self.check_model(job.body.model)
        self._check_backend(job.body.guided_decoding_backend)
        places = self._admit(job.sequences)

        def end(started: Future[Run]) -> None:
            for stream in () if started.exception() else started.result().streams:
                stream.abort()
                self.metrics.observe(stream, arrival_time)
            with self._admitting:
                self._admitted -= places

        # A thread of its own, so that a slow compile holds up nobody.
        starting = run_in_thread(lambda: self._start(job))
        try:
            yield await asyncio.wrap_future(starting)
        finally:
            # A compile cannot be stopped, so it keeps its place when its client leaves: that bounds the threads.
            starting.add_done_callback(end)

    def _check_backend(self, asked: str | None) -> None:
        param, own = "guided_decoding_backend", self.llm.compiler.backend
        with blaming(param):
            name = parse_backend(own if asked is None else asked).name
        if self._is_backend_locked and name not in ("native", parse_backend(own).name):
            raise ApiError(f"{name} cannot be chosen: this server was started with --lock-backend", param)

    def _admit(self, sequences: int) -> int:
        if sequences > self._capacity:
            raise ApiError(f"this request has {sequences} outputs, and the server takes {self._capacity} at most", "n")
        places = min(sequences, self._max_num_seqs)  # or one request could fill the queue
        with self._admitting:
            if self._admitted + places > self._capacity:
                raise ApiError("the queue is full: try again shortly", status=429, code="rate_limit_exceeded")
            self._admitted += places
        return places

    def _start(self, job: Job) -> Run:
        """Submitting is kept off the event loop too: it may wait for the engine's lock."""
        writer = job.prepare()
        try:
            return Run(writer, self.llm.submit_together(writer.requests, job.is_streamed))
        except GenerationError:
            raise shutting_down() from None


def shutting_down() -> ApiError:
    return ApiError("the server is shutting down", status=503, code="server_shutting_down")


def _numbered(piece: CompletionOutput, number: int, stream: Stream) -> CompletionOutput:
    if piece.finish_reason == "abort":  # while its client is listening, only the end of the model aborts a request
        raise shutting_down()
    return replace(piece, index=number * stream.request.params.n + piece.index) if number else piece
