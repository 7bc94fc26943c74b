"""`maskwright serve`: the OpenAI-compatible server."""

import socket
from collections.abc import Collection
from dataclasses import fields
from typing import Annotated, Final

import typer

from maskwright.cli import options
from maskwright.cli.failures import fail, reported_errors
from maskwright.limits import Limits
from maskwright.runtime.defaults import DEFAULT_MODEL
from maskwright.server.chat.reasoning_formats import REASONING_FORMATS
from maskwright.server.chat.tool_formats import TOOL_FORMAT_ALIASES, TOOL_FORMATS
from maskwright.server.settings import ServerSettings

_DEFAULTS: Final = ServerSettings()
_LIMIT_NAMES: Final = [field.name for field in fields(Limits)]
_LIMIT_HELP: Final = f"Sets a limit on constraints; repeat it. The names: {', '.join(_LIMIT_NAMES)}."
_TOOL_FORMAT_HELP: Final = f"auto (from the chat template), {', '.join(TOOL_FORMATS)}."


def serve(
    model: Annotated[str, typer.Argument(help="A name on the Hugging Face Hub, or a folder.")] = DEFAULT_MODEL,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    api_key: Annotated[
        str | None, typer.Option(envvar="MASKWRIGHT_API_KEY", help="Demand this key of every request but /health.")
    ] = None,
    served_model_name: Annotated[
        list[str] | None, typer.Option(help="The name that requests use; repeat it. Default: MODEL.")
    ] = None,
    backend: options.BackendOption = "native",
    lock_backend: Annotated[
        bool, typer.Option("--lock-backend", help="Let no request choose another peer, which no limit would bound.")
    ] = False,
    tool_format: Annotated[str, typer.Option("--tool-format", "--tool-call-parser", help=_TOOL_FORMAT_HELP)] = "auto",
    reasoning_parser: Annotated[str | None, typer.Option(help=f"{', '.join(REASONING_FORMATS)}.")] = None,
    chat_template: Annotated[str | None, typer.Option(metavar="FILE", help="Replaces the model's own.")] = None,
    disable_jump_forward: options.DisableJumpForwardOption = False,
    finish_within_budget: options.FinishWithinBudgetOption = False,
    disable_disk_cache: Annotated[bool, typer.Option("--disable-disk-cache", help="Write no cache files.")] = False,
    disable_prefix_caching: Annotated[
        bool, typer.Option("--disable-prefix-caching", help="Share no KV cache between requests.")
    ] = False,
    max_model_len: options.MaxModelLenOption = None,
    dtype: options.DtypeOption = "auto",
    device: options.DeviceOption = "auto",
    trust_remote_code: Annotated[bool, typer.Option("--trust-remote-code", help="Run the model's own code.")] = False,
    kv_cache_memory_bytes: Annotated[int | None, typer.Option(min=1, help="Default: 4 GiB on a CPU.")] = None,
    max_num_seqs: Annotated[int, typer.Option(min=1, help="Sequences in a step.")] = _DEFAULTS.max_num_seqs,
    max_queue_size: Annotated[
        int, typer.Option(min=0, help="Sequences that may wait; more get status 429.")
    ] = _DEFAULTS.max_queue_size,
    max_body_bytes: Annotated[
        int, typer.Option(min=1, help="A larger body gets status 413.")
    ] = _DEFAULTS.max_body_bytes,
    limit: Annotated[list[str] | None, typer.Option(metavar="NAME=NUMBER", help=_LIMIT_HELP)] = None,
    send_timeout: Annotated[
        int, typer.Option(min=1, help="Seconds after which a client that has stopped reading is dropped.")
    ] = _DEFAULTS.send_seconds,
    shutdown_timeout: Annotated[
        int, typer.Option(min=0, help="Seconds that requests get to finish after SIGTERM.")
    ] = _DEFAULTS.shutdown_seconds,
) -> None:
    """Serve OpenAI's API, and never ignore a constraint."""
    _check_choice("--tool-format", tool_format, ["auto", *TOOL_FORMATS, *TOOL_FORMAT_ALIASES])
    _check_choice("--reasoning-parser", reasoning_parser, REASONING_FORMATS)
    if api_key is not None and not (api_key and api_key.isascii() and api_key == api_key.strip()):
        fail("--api-key must be ASCII text, not empty, and without spaces around it")
    limits = _read_limits(limit or [])
    settings = ServerSettings(
        model_names=tuple(served_model_name or ()),
        api_key=api_key,
        chat_template=None if chat_template is None else options.read_text(chat_template),
        tool_format=tool_format,
        reasoning_parser=reasoning_parser,
        is_backend_locked=lock_backend,
        max_body_bytes=max_body_bytes,
        max_num_seqs=max_num_seqs,
        max_queue_size=max_queue_size,
        send_seconds=send_timeout,
        shutdown_seconds=shutdown_timeout,
    )
    with _listen(host, port) as listener, reported_errors():  # a port that is taken should not wait for a download
        from maskwright.runtime.llm import LLM
        from maskwright.server.process import run_server, start_log

        start_log()
        with LLM(
            model,
            trust_remote_code=trust_remote_code,
            dtype=dtype,
            device=device,
            max_model_len=max_model_len,
            max_num_seqs=max_num_seqs,
            kv_cache_memory_bytes=kv_cache_memory_bytes,
            enable_prefix_caching=not disable_prefix_caching,
            guided_decoding_backend=backend,
            jump_forward=not disable_jump_forward,
            finish_within_budget=finish_within_budget,
            disk_cache=not disable_disk_cache,
            limits=limits,
        ) as llm:
            run_server(llm, settings, listener)


def _check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        fail(f"unknown {option} {value!r}: choose from {', '.join(choices)}")


def _read_limits(settings: list[str]) -> Limits:
    values = {}
    for setting in settings:
        name, _, number = setting.partition("=")
        name = name.replace("-", "_")
        _check_choice("--limit", name, _LIMIT_NAMES)
        try:
            values[name] = int(number)
        except ValueError:
            fail(f"--limit {name} needs a whole number, as in {name}={getattr(Limits(), name)}")
    try:
        return Limits(**values)
    except ValueError as error:
        fail(str(error))


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        fail(f"cannot listen on {host}, port {port}: {error.strerror}")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it; a chunk must not wait
    return listener
