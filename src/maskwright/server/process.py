"""The server as a process: its socket, its start and its end."""

import asyncio
import gc
import logging
import signal
import socket
from typing import Any, Final

import uvicorn

from maskwright.frontends.specs import JsonObject
from maskwright.runtime.llm import LLM
from maskwright.runtime.sampling_params import SamplingParams
from maskwright.server.app import create_app
from maskwright.server.errors import describe_fault
from maskwright.server.settings import ServerSettings

_logger = logging.getLogger(__name__)

_SECONDS_TO_SEND_ERRORS: Final = 5
_KEEP_ALIVE_SECONDS: Final = 75  # longer than clients and proxies keep a connection, so that they close it first


class _Server(uvicorn.Server):
    def __init__(self, llm: LLM, settings: ServerSettings, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._llm = llm
        self._grace_seconds = settings.shutdown_seconds

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Requests that outlast the grace period end with an error, which a dropped connection would not give."""
        _logger.info("shutting down")
        loop = asyncio.get_running_loop()
        loop.call_later(self._grace_seconds, loop.run_in_executor, None, self._llm.close)
        await super().shutdown(sockets)


class DiscreetFormatter(logging.Formatter):
    """Keeps the text of exceptions out of the log, whichever library reports them."""

    def formatException(self, info: Any) -> str:
        return describe_fault(info[1])


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(DiscreetFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("maskwright").setLevel(logging.INFO)


def run_server(llm: LLM, settings: ServerSettings, listener: socket.socket) -> None:
    """Serves until SIGTERM or SIGINT."""
    app = create_app(llm, settings)
    _warm_up(llm)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # it would show query strings
        lifespan="off",
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.shutdown_seconds + _SECONDS_TO_SEND_ERRORS,
    )
    server = _Server(llm, settings, config)
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again when it is done
        signal.signal(number, server.handle_exit)
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    tool_format = app.state.service.chat.template.tool_format_name
    _logger.info("serving %s on %s (tool format: %s)", llm.model_name, address, tool_format)
    gc.collect()
    gc.freeze()  # a full collection would walk all of torch and transformers, in the middle of a step
    server.run([listener])
    gc.unfreeze()  # at exit, native libraries report what was never collected


def _warm_up(llm: LLM) -> None:
    """Spares the first request the engine's tables and the model's first steps."""
    llm.generate([0], SamplingParams(max_tokens=2, guided_decoding=JsonObject(), finish_within_budget=False))
