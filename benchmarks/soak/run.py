"""Runs the soak against a server process of its own, and judges it."""

import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Final, Literal

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from tqdm import tqdm

from benchmarks.hosts.servers import serve_maskwright
from benchmarks.soak.good import SECRET, good_order
from benchmarks.soak.hostile import hostile_orders
from benchmarks.soak.wire import WAYS_TO_LEAVE, Answer, Leaving, Order, send, send_and_leave
from benchmarks.tables import format_table

MOST_HEALTH_SECONDS: Final = 1.0
MOST_GROWTH: Final = 0.10  # of memory, from the second quarter of the run to the last
_OUTCOMES: Final = ["valid", "refused", "ended at a limit", "left", "failed"]
_GAUGES: Final = ["sequences_admitted", "sequences_waiting", "sequences_running", "kv_cache_usage_ratio"]
_SECONDS_TO_DRAIN: Final = 60


@dataclass(frozen=True)
class Client:
    role: Literal["good", "hostile", "leaving"]
    order: Order
    leaving: Leaving | None = None


@dataclass
class Soak:
    """`faults` do not depend on the machine's speed or the run's length. `excesses` do."""

    report: str = ""
    faults: list[str] = field(default_factory=list)
    excesses: list[str] = field(default_factory=list)


@dataclass
class _Samples:
    health_seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)


def run_soak(model: str, requests: int, clients: int, seed: int, log: Path, options: Sequence[str] = ()) -> Soak:
    plan = _plan(Random(seed), requests)
    log.parent.mkdir(parents=True, exist_ok=True)
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    with (
        serve_maskwright(log, model, "--disable-disk-cache", *options) as address,
        httpx.Client(base_url=address, timeout=600, limits=limits, trust_env=False) as http,
    ):

        def act(client: Client) -> Answer:
            return send_and_leave(http, client.order, client.leaving) if client.leaving else send(http, client.order)

        started = time.perf_counter()
        with _sampling(http) as samples, ThreadPoolExecutor(clients) as pool:
            answers = list(tqdm(pool.map(act, plan), total=requests, unit="request", disable=None))
        seconds = time.perf_counter() - started
        soak = Soak(faults=_what_is_still_held(http))
    soak.faults += [
        f"the log has: {line[:200]}" for line in re.findall(f".*(?:ERROR|Traceback|{SECRET}).*", log.read_text())
    ]
    title = f"# Soak: {model}, {requests:,} requests from {clients} clients, {seconds:.0f} s"
    soak.report = "\n\n".join([title, _judge_answers(plan, answers, soak), _judge_samples(samples, soak)])
    return soak


def _plan(random: Random, requests: int) -> list[Client]:
    tenth = requests // 10
    plan = [Client("hostile", order) for order in hostile_orders(random, tenth)]
    plan += [Client("leaving", good_order(random), WAYS_TO_LEAVE[x % len(WAYS_TO_LEAVE)]) for x in range(tenth)]
    plan += [Client("good", good_order(random)) for _ in range(requests - 2 * tenth)]
    random.shuffle(plan)
    return plan


@contextmanager
def _sampling(http: httpx.Client) -> Iterator[_Samples]:
    samples, is_over = _Samples(), threading.Event()

    def probe_health() -> None:
        started = time.perf_counter()
        http.get("/health").raise_for_status()
        samples.health_seconds.append(time.perf_counter() - started)

    def probe_memory() -> None:
        samples.megabytes.append(_metrics(http)["process_resident_memory_bytes"] / 1e6)

    def repeat(probe: Callable[[], None], pause_seconds: float) -> None:
        probe()
        while not is_over.wait(pause_seconds):
            probe()

    with ThreadPoolExecutor(2) as pool:
        probing = [pool.submit(repeat, probe_health, 0.05), pool.submit(repeat, probe_memory, 0.5)]
        try:
            yield samples
        finally:
            is_over.set()
    for each in probing:
        each.result()


def _metrics(http: httpx.Client) -> dict[str, float]:
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {sample.name.removeprefix("maskwright_"): sample.value for each in families for sample in each.samples}


def _what_is_still_held(http: httpx.Client) -> list[str]:
    deadline = time.monotonic() + _SECONDS_TO_DRAIN
    while True:
        metrics = _metrics(http)
        held = [f"{name} is {metrics[name]} at the end" for name in _GAUGES if metrics[name]]
        if not held or time.monotonic() > deadline:
            return held
        time.sleep(0.1)


def outcome_of(client: Client, answer: Answer) -> str:
    if client.role == "leaving":
        return "left"
    if answer.error is None:
        try:
            return "valid" if answer.status == 200 and answer.ending and client.order.check(answer) else "failed"
        except Exception:  # each oracle has its own
            return "failed"
    if client.role == "good" or answer.status not in (200, 400, 413) or answer.error.startswith("server_error"):
        return "failed"
    return "ended at a limit" if re.search("limit (step|sequence)_", answer.error) else "refused"


def _judge_answers(plan: list[Client], answers: list[Answer], soak: Soak) -> str:
    outcomes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    seconds: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for client, answer in zip(plan, answers, strict=True):
        key, outcome = (client.role, client.leaving or client.order.kind), outcome_of(client, answer)
        outcomes[key][outcome] += 1
        seconds[key].append(answer.seconds)
        if outcome == "failed":
            soak.faults.append(f"{client.order.endpoint} {client.order.body[:600]!r} got {answer}")
    rows: list[list[str | int | float]] = [
        [*key, *(outcomes[key][name] for name in _OUTCOMES), float(np.median(seconds[key])), max(seconds[key])]
        for key in sorted(outcomes)
    ]
    return format_table(["client", "request", *_OUTCOMES, "median s", "max s"], rows)


def _judge_samples(samples: _Samples, soak: Soak) -> str:
    quarters = [float(np.median(part)) for part in np.array_split(np.repeat(samples.megabytes, 4), 4)]
    growth, slowest = quarters[3] / quarters[1] - 1, max(samples.health_seconds)
    if slowest > MOST_HEALTH_SECONDS:
        soak.excesses.append(f"/health took {slowest:.2f} s")
    if growth > MOST_GROWTH:
        soak.excesses.append(f"memory grew by {growth:.0%}")
    median, p99 = np.percentile(samples.health_seconds, [50, 99]) * 1000
    return (
        f"/health, {len(samples.health_seconds):,} probes: median {median:.1f} ms, p99 {p99:.0f} ms,"
        f" max {slowest * 1000:.0f} ms.\n"
        f"Resident memory, the median of each quarter: {', '.join(f'{each:,.0f}' for each in quarters)} MB"
        f" ({growth:+.1%} from the second to the last); peak {max(samples.megabytes):,.0f} MB."
    )
