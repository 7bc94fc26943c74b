"""Runs a job for as long as its client listens, and sends the result."""

import asyncio
import logging
import time
from contextlib import aclosing
from functools import partial
from typing import Final

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from maskwright.runtime.outputs import CompletionOutput
from maskwright.runtime.threads import run_in_thread
from maskwright.server.api.writer import Json, Writer, encode
from maskwright.server.errors import ApiError, as_api_error
from maskwright.server.service import Job, Run, Service

_logger = logging.getLogger(__name__)

_CLIENT_LEFT: Final = 499  # nginx's status for it
_ERROR_HEADERS: Final = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_STREAM_HEADERS: Final = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def json_response(content: Json) -> Response:
    return Response(encode(content), media_type="application/json")


def error_response(error: ApiError) -> Response:
    return Response(encode(error.body()), error.status, _ERROR_HEADERS.get(error.status), "application/json")


class Reply(Response):
    """Unlike a StreamingResponse it holds the status back until the first token, and always notices a disconnect."""

    def __init__(self, service: Service, job: Job) -> None:
        super().__init__()
        self._service = service
        self._job = job
        self._run: Run | None = None
        self._is_streaming = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        self.status_code = _CLIENT_LEFT

        async def send_or_give_up(message: Message) -> None:
            """A client that has stopped reading would hold its place in the queue for ever."""
            alarm = asyncio.get_running_loop().call_later(self._service.send_seconds, answering.cancel)
            try:
                await send(message)
            finally:
                alarm.cancel()

        async with asyncio.TaskGroup() as group:
            answering = group.create_task(self._answer(scope, receive, send_or_give_up))
            listening = group.create_task(_wait_for_disconnect(receive))
            answering.add_done_callback(lambda _: listening.cancel())
            listening.add_done_callback(lambda _: answering.cancel())
        results = [] if self._run is None else self._run.results
        prompt_tokens = sum(len(result.prompt_token_ids) for result in results)
        output_tokens = sum(len(output.token_ids) for result in results for output in result.outputs)
        self._service.metrics.requests.labels(scope["path"], self.status_code).inc()
        line = "%s %d: %d prompt tokens, %d output tokens, %.3f s"
        _logger.info(line, scope["path"], self.status_code, prompt_tokens, output_tokens, time.perf_counter() - started)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The job ends before the last bytes leave, so that a client's next request finds its place free."""
        try:
            async with self._service.run(self._job) as run:
                self._run = run
                if self._job.is_streamed:
                    last_events = await self._stream(run, send)
                else:
                    outputs = await run.outputs()
                    # With many outputs and their logprobs, this is too long for the event loop.
                    response = await asyncio.wrap_future(run_in_thread(lambda: _whole(run, outputs)))
            self.status_code = 200
        except Exception as cause:
            error = as_api_error(cause)
            self.status_code = error.status
            response = error_response(error)
            last_events = [] if self._run is None else self._run.writer.fail(error)
        if self._run is not None and self._is_streaming:
            writer = self._run.writer
            await send({"type": "http.response.body", "body": _frames(writer, last_events) + writer.stream_end})
        else:
            await response(scope, receive, send)

    async def _stream(self, run: Run, send: Send) -> list[Json]:
        writer = run.writer
        events = writer.start()
        async with aclosing(run.pieces()) as pieces:
            async for piece in pieces:
                if writer.may_block:
                    events += await asyncio.wrap_future(run_in_thread(partial(writer.add, piece)))
                else:
                    events += writer.add(piece)
                if not self._is_streaming:
                    self._is_streaming = True
                    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
                if events:
                    await send({"type": "http.response.body", "body": _frames(writer, events), "more_body": True})
                    events = []
        return writer.finish(run.results)


def _whole(run: Run, outputs: list[CompletionOutput]) -> Response:
    for output in outputs:
        run.writer.add(output)
    run.writer.finish(run.results)
    return json_response(run.writer.whole(run.results))


def _frames(writer: Writer, events: list[Json]) -> bytes:
    return b"".join(map(writer.frame, events))


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
