"""Start a host on loopback, wait until it answers, and stop it."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_START_SECONDS = 400


def serve_maskwright(log: Path, *arguments: str) -> AbstractContextManager[str]:
    return _serve([sys.executable, "-m", "maskwright.cli", "serve", *arguments], {}, log)


def serve_vllm(python: Path, log: Path, *arguments: str, **environment: str) -> AbstractContextManager[str]:
    command = [str(python), "-m", "vllm.entrypoints.cli.main", "serve", MODEL, "--max-model-len", "1024"]
    command += ["--max-num-seqs", "8", "--dtype", "bfloat16", "--enforce-eager", *arguments]
    settings = {"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1", "VLLM_CPU_KVCACHE_SPACE": "1"}
    return _serve(command, settings | environment, log)


def serve_sglang(python: Path, log: Path, *arguments: str) -> AbstractContextManager[str]:
    command = [str(python), "-m", "sglang.launch_server", "--model-path", MODEL, "--device", "cpu"]
    command += ["--attention-backend", "torch_native", "--disable-overlap-schedule", "--max-total-tokens", "4096"]
    settings = {"SGLANG_HOST_IP": "127.0.0.1", "SGLANG_USE_CPU_ENGINE": "1", "OMP_NUM_THREADS": "1"}
    return _serve([*command, *arguments], settings, log)


@contextmanager
def _serve(command: list[str], environment: dict[str, str], log: Path) -> Iterator[str]:
    """Yields the server's address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "DO_NOT_TRACK": "1", **environment},
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _is_healthy(address):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start; the end of {log}:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield address
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # its workers, which share its new session
        server.wait()


def _is_healthy(address: str) -> bool:
    try:
        return httpx.get(f"{address}/health", timeout=30, trust_env=False).is_success
    except httpx.TransportError:
        return False
