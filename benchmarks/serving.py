"""A live vLLM on maskwright and on its own two backends, with a new schema in every request."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import httpx
import jsonschema
import numpy as np
import referencing

from benchmarks.cases import Case
from benchmarks.hosts.servers import MODEL, serve_vllm
from benchmarks.replay import WARM_UP
from benchmarks.tables import format_table

BACKENDS = ["maskwright", "xgrammar", "guidance"]
_FIGURES = ["first token p50 ms", "first token mean ms", "first token max ms", "later token mean ms", "request mean ms"]


@dataclass(frozen=True)
class Reply:
    first_token_ms: float
    total_ms: float
    tokens: int
    text: str
    finish_reason: str

    def ending(self, case: Case) -> str:
        return "cut off" if self.finish_reason == "length" else "valid" if _satisfies(self.text, case) else "invalid"


def measure_vllm(python: Path, cases: list[Case], max_tokens: int, concurrency: int, dtype: str, logs: Path) -> str:
    logs.mkdir(parents=True, exist_ok=True)
    replies: dict[str, list[Reply | None]] = {}
    for backend in BACKENDS:
        print(f"{backend}: {len(cases)} requests", file=sys.stderr)
        arguments = ["--structured-outputs-config.backend", backend, "--dtype", dtype]
        server = serve_vllm(python, logs / f"vllm-{backend}.log", *arguments)
        with server as address, httpx.Client(base_url=address, timeout=300, trust_env=False) as client:
            ask(client, WARM_UP, max_tokens)
            with ThreadPoolExecutor(concurrency) as pool:
                replies[backend] = list(pool.map(lambda case: ask(client, case, max_tokens), cases))
    common = [index for index in range(len(cases)) if all(answers[index] for answers in replies.values())]
    if not common:
        raise RuntimeError("no schema was served by every backend")
    table: list[list[str | int | float]] = []
    for backend, answers in replies.items():
        endings = [reply.ending(case) if reply else "refused" for case, reply in zip(cases, answers, strict=True)]
        timed = [reply for index in common if (reply := answers[index])]
        first, total, tokens = np.array([(reply.first_token_ms, reply.total_ms, reply.tokens) for reply in timed]).T
        times = [np.median(first), first.mean(), first.max(), (total - first).sum() / (tokens - 1).sum(), total.mean()]
        times.append(tokens.mean())
        table.append([backend, *map(endings.count, ("valid", "invalid", "cut off", "refused")), *map(float, times)])
    header = ["backend", "valid", "invalid", "cut off", "refused", *_FIGURES, "tokens mean"]
    title = f"# vLLM, {dtype}, {len(cases)} schemas, {concurrency} at a time, at most {max_tokens} tokens each"
    note = f"Times are for the {len(common)} schemas that every backend served."
    return "\n\n".join([title, note, format_table(header, table)])


def ask(client: httpx.Client, case: Case | None, max_tokens: int) -> Reply | None:
    """None if the server refuses the schema, or fails on it. Without a case: exactly `max_tokens` of free text."""
    request = {
        "model": MODEL,
        "messages": [{"role": "user", "content": "Write a short example in JSON."}],
        **({"ignore_eos": True} if case is None else {"structured_outputs": {"json": case.spec}}),
        "temperature": 0,
        "max_tokens": max_tokens,
        "stream": True,
        "return_token_ids": True,
    }
    text, tokens, first_token_at, finish_reason = "", 0, 0.0, None
    started = perf_counter()
    with client.stream("POST", "/v1/chat/completions", json=request) as response:
        for line in response.iter_lines():
            if line.startswith("data: {"):
                for choice in json.loads(line.removeprefix("data: ")).get("choices", []):
                    text += choice["delta"].get("content") or ""
                    tokens += len(choice.get("token_ids") or [])
                    finish_reason = choice.get("finish_reason")
                if tokens and not first_token_at:
                    first_token_at = perf_counter()
    ended = perf_counter()
    if finish_reason not in ("stop", "length"):
        return None
    return Reply((first_token_at - started) * 1000, (ended - started) * 1000, tokens, text, finish_reason)


def _satisfies(text: str, case: Case) -> bool:
    # An empty registry keeps the validator from fetching the addresses that a schema names.
    validator = jsonschema.validators.validator_for(case.spec)(case.spec, registry=referencing.Registry())
    try:
        return bool(validator.is_valid(json.loads(text)))
    except (json.JSONDecodeError, referencing.exceptions.Unresolvable):
        return False
