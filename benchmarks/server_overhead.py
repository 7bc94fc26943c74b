"""What a constraint costs on maskwright's own server, with a new schema in every request."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import httpx
import numpy as np

from benchmarks.cases import Case
from benchmarks.hosts.servers import MODEL, serve_maskwright
from benchmarks.replay import WARM_UP
from benchmarks.serving import Reply, ask
from benchmarks.tables import format_table

_SERVERS = {"off": ["--disable-jump-forward"], "on": []}
_ENDINGS = ["valid", "invalid", "cut off", "refused"]
_FIGURES = ["tokens/s", "first token p50 ms", "first token mean ms"]
_NOTE = (
    "Each round sends one constrained request from every client at once, and then free requests with the same prompt"
    " for the same numbers of tokens. The prefix cache is off, so every request reads its prompt. A change is against"
    " the free requests of the same rounds."
)


@dataclass
class _Tally:
    replies: list[Reply] = field(default_factory=list)
    seconds: float = 0.0

    def figures(self) -> list[float]:
        first = [reply.first_token_ms for reply in self.replies]
        tokens = sum(reply.tokens for reply in self.replies)
        return [tokens / self.seconds, float(np.median(first)), float(np.mean(first))]


def measure_overhead(model: str, cases: list[Case], client_counts: list[int], max_tokens: int, logs: Path) -> str:
    cases = list({json.dumps(case.spec): case for case in cases}.values())  # a repeated schema would be a cache hit
    shares = [cases[index :: len(client_counts)] for index in range(len(client_counts))]
    if any(len(share) < clients for share, clients in zip(shares, client_counts, strict=True)):
        raise ValueError(f"{len(cases)} different schemas are too few for {max(client_counts)} clients")
    logs.mkdir(parents=True, exist_ok=True)
    options = [model, "--served-model-name", MODEL, "--disable-prefix-caching", "--disable-disk-cache"]
    options += ["--max-num-seqs", str(max(client_counts))]
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=60)
    table: list[list[str | int | float]] = []
    for jump_forward, flags in _SERVERS.items():
        with (
            serve_maskwright(logs / f"server-jump-forward-{jump_forward}.log", *options, *flags) as address,
            httpx.Client(base_url=address, timeout=900, limits=limits, trust_env=False) as client,
        ):
            for clients, share in zip(client_counts, shares, strict=True):
                print(f"jump-forward {jump_forward}, {clients} clients: {len(share)} schemas", file=sys.stderr)
                rows = _compare(client, share, clients, max_tokens)
                table += [[jump_forward, clients, *row] for row in rows]
    header = ["jump-forward", "clients", "requests", *_FIGURES, *_ENDINGS]
    title = f"# maskwright serve, {model}, a new schema in every request, at most {max_tokens} tokens each"
    return "\n\n".join([title, _NOTE, format_table(header, table)])


def _compare(client: httpx.Client, cases: list[Case], clients: int, max_tokens: int) -> list[list[str | int | float]]:
    """Short rounds take turns, so that a machine whose speed drifts slows both kinds alike."""
    constrained, free, endings = _Tally(), _Tally(), []
    with ThreadPoolExecutor(clients) as pool:

        def send(requests: list[tuple[Case | None, int]], tally: _Tally) -> list[Reply | None]:
            started = perf_counter()
            replies = list(pool.map(lambda request: ask(client, *request), requests))
            tally.seconds += perf_counter() - started
            tally.replies += filter(None, replies)
            return replies

        send([(WARM_UP, max_tokens)] * clients, _Tally())
        send([(None, max_tokens)] * clients, _Tally())
        for start in range(0, len(cases), clients):
            batch = cases[start : start + clients]
            replies = send([(case, max_tokens) for case in batch], constrained)
            send([(None, reply.tokens) for reply in replies if reply], free)
            endings += [reply.ending(case) if reply else "refused" for case, reply in zip(batch, replies, strict=True)]
    if not constrained.replies:
        raise RuntimeError("the server refused every schema")
    changes = [f"{ours / theirs - 1:+.1%}" for ours, theirs in zip(constrained.figures(), free.figures(), strict=True)]
    blanks = [""] * len(_ENDINGS)
    return [
        ["free", *free.figures(), *blanks],
        ["constrained", *constrained.figures(), *map(endings.count, _ENDINGS)],
        ["change", *changes, *blanks],
    ]
