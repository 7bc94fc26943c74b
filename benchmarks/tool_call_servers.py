"""The same tool calls through maskwright's server and through vLLM with xgrammar, one server at a time."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from time import perf_counter

import httpx

from benchmarks.hosts.servers import MODEL, serve_maskwright, serve_vllm
from benchmarks.questions import WARM_UP, Question
from benchmarks.tables import format_table

_HEADER = ["server", "mode", "requests", "latency s", "output tokens", "valid", "right", "refused", "times faster"]
_NOTE = (
    "Latency is the wall time over the requests. The single requests and the batch have questions of their own, so"
    " that neither finds the other's prompts or schemas in a cache. The rows with a token limit repeat the batch"
    " from those caches, and are not timed."
)


@dataclass(frozen=True)
class Load:
    singles: list[Question]
    batch: list[Question]
    max_tokens: int
    tight_tokens: int  # a limit that cuts many outputs off


@dataclass(frozen=True)
class Run:
    questions: list[Question]
    replies: list[tuple[str, int] | None]  # the text and its tokens; None if the request was refused
    latency: float

    def figures(self) -> list[int | float]:
        served = [(question, *reply) for question, reply in zip(self.questions, self.replies, strict=True) if reply]
        tokens = fmean([count for _, _, count in served] or [0])
        valid = sum(question.is_valid(text) for question, text, _ in served)
        right = sum(question.is_right(text) for question, text, _ in served)
        return [tokens, valid, right, len(self.questions) - len(served)]


def measure_servers(python: Path, load: Load, dtype: str, vllm_dtype: str, logs: Path) -> str:
    logs.mkdir(parents=True, exist_ok=True)
    slots = ["--max-num-seqs", str(len(load.batch))]
    vllm = ["--structured-outputs-config.backend", "xgrammar", "--dtype", vllm_dtype, *slots]
    with serve_vllm(python, logs / "tool-calls-vllm.log", *vllm) as address:
        theirs = _measure("vLLM", address, load)
    options = [MODEL, "--dtype", dtype, "--disable-disk-cache", *slots]
    with serve_maskwright(logs / "tool-calls-maskwright.log", *options) as address:
        ours = _measure("maskwright", address, load)
        closed = _ask_all(address, load.batch, len(load.batch), load.tight_tokens, finish_within_budget=True)
    table: list[list[str | int | float]] = []
    for mode in ("single", "batch"):
        for server, run in (("vLLM", theirs[mode]), ("maskwright", ours[mode])):
            gain = theirs[mode].latency / run.latency
            table.append([server, mode, len(run.questions), run.latency, *run.figures(), gain])
    tight = f"{load.tight_tokens} tokens"
    untimed = [("vLLM", tight, theirs["tight"]), ("maskwright", tight, ours["tight"])]
    for server, mode, run in [*untimed, ("maskwright", f"{tight}, finish_within_budget", closed)]:
        table.append([server, mode, len(run.questions), "", *run.figures(), ""])
    title = f"# Tool calls through maskwright ({dtype}) and vLLM with xgrammar ({vllm_dtype}), {MODEL}, greedy"
    return "\n\n".join([title, _NOTE, format_table(_HEADER, table)])


def _measure(server: str, address: str, load: Load) -> dict[str, Run]:
    print(f"{server}: {len(load.singles)} single requests and a batch of {len(load.batch)}", file=sys.stderr)
    _ask_all(address, [WARM_UP], 1, load.max_tokens)
    return {
        "single": _ask_all(address, load.singles, 1, load.max_tokens),
        "batch": _ask_all(address, load.batch, len(load.batch), load.max_tokens),
        "tight": _ask_all(address, load.batch, len(load.batch), load.tight_tokens),
    }


def _ask_all(address: str, questions: list[Question], concurrency: int, max_tokens: int, **fields: object) -> Run:
    def ask(question: Question) -> tuple[str, int] | None:
        schema = {"type": "json_schema", "json_schema": {"name": "call", "schema": question.schema}}
        request = {"model": MODEL, "messages": question.messages, "response_format": schema, "temperature": 0}
        response = client.post("/v1/chat/completions", json={**request, "max_tokens": max_tokens, **fields})
        if response.status_code == httpx.codes.BAD_REQUEST:
            print(f"{question.id} was refused: {response.text}", file=sys.stderr)
            return None
        reply = response.raise_for_status().json()
        return reply["choices"][0]["message"]["content"] or "", reply["usage"]["completion_tokens"]

    with (
        httpx.Client(base_url=address, timeout=900, trust_env=False) as client,
        ThreadPoolExecutor(concurrency) as pool,
    ):
        started = perf_counter()
        replies = list(pool.map(ask, questions))
        return Run(questions, replies, (perf_counter() - started) / len(questions))
