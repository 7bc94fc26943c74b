"""The Prometheus metrics of one server."""

from collections.abc import Callable, Iterator
from typing import Final

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from maskwright.runtime.llm import LLM
from maskwright.runtime.stream import Stream

_PREFIX: Final = "maskwright_"
_BUCKETS: Final = [round(step * 10.0**power, 6) for power in range(-4, 3) for step in (1, 2.5, 5)]


class Metrics:
    def __init__(self, llm: LLM, count_admitted: Callable[[], int]) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_LoadCollector(llm, count_admitted))
        ProcessCollector(registry=self.registry)
        self.requests = self._counter("requests", "Requests, by endpoint and final status.", "endpoint", "status")
        self._outputs = self._counter("outputs", "Finished outputs.", "finish_reason")
        self._prompt_tokens = self._counter("prompt_tokens", "Prompt tokens.")
        self._cached_tokens = self._counter("cached_prompt_tokens", "Prompt tokens found in the prefix cache.")
        self._output_tokens = self._counter("generation_tokens", "Generated tokens.")
        self._forward_passes = self._counter("forward_passes", "Model calls, counted once for each sequence.")
        self._drafted = self._counter("draft_tokens", "Drafted tokens.")
        self._accepted = self._counter("accepted_draft_tokens", "Drafted tokens that the model kept.")
        self._queue = self._histogram("queue", "From submission to a request's first step.")
        self._first_token = self._histogram("time_to_first_token", "From a request's arrival to its first token.")
        self._total = self._histogram("request", "From a request's arrival to its last token.")
        self._compile = self._histogram("compile", "Compiling a request's constraint, or finding it in the cache.")
        self._mask = self._histogram("mask", "Filling and applying all the masks of a request.")

    def observe(self, stream: Stream, arrival_time: float) -> None:
        """Records a request that has ended, in whatever way."""
        result, times = stream.output, stream.output.metrics
        self._prompt_tokens.inc(len(result.prompt_token_ids))
        self._cached_tokens.inc(result.num_cached_tokens)
        self._drafted.inc(times.drafted_tokens)
        self._accepted.inc(times.accepted_draft_tokens)
        for output in result.outputs:
            self._outputs.labels(output.finish_reason or "abort").inc()
            self._output_tokens.inc(len(output.token_ids))
            self._forward_passes.inc(output.forward_passes)
        if stream.request.matcher is not None:
            self._compile.observe(times.compile_seconds)
            self._mask.observe(times.mask_seconds)
        if times.queue_seconds is not None:
            self._queue.observe(times.queue_seconds)
        for histogram, seconds in ((self._first_token, times.first_token_seconds), (self._total, times.total_seconds)):
            if seconds is not None:
                histogram.observe(stream.request.arrival_time - arrival_time + seconds)

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(_PREFIX + name, description, labels, registry=self.registry)

    def _histogram(self, name: str, description: str) -> Histogram:
        return Histogram(f"{_PREFIX}{name}_seconds", description, buckets=_BUCKETS, registry=self.registry)


class _LoadCollector(Collector):
    """What the runtime and the compiler count themselves, read at each scrape."""

    def __init__(self, llm: LLM, count_admitted: Callable[[], int]) -> None:
        self._llm = llm
        self._count_admitted = count_admitted

    def collect(self) -> Iterator[Metric]:
        stats, compiler = self._llm.stats(), self._llm.compiler
        for name, description, value in (
            ("sequences_admitted", "Sequences being prepared, waiting or running.", self._count_admitted()),
            ("sequences_waiting", "Sequences in the queue.", stats.waiting),
            ("sequences_running", "Sequences in the batch.", stats.running),
            (
                "kv_cache_usage_ratio",
                "The share of the KV cache in use.",
                stats.kv_active_tokens / stats.kv_budget_tokens,
            ),
            ("compile_cache_bytes", "The size of the cached constraints.", compiler.cached_bytes),
        ):
            yield GaugeMetricFamily(_PREFIX + name, description, value)
        for name, description, value in (
            ("compile_cache_hits", "Constraints that were found in the cache.", compiler.hits),
            ("compile_cache_misses", "Constraints that were compiled.", compiler.misses),
            ("preemptions", "Sequences that gave up their KV cache for a while.", stats.preemptions),
        ):
            yield CounterMetricFamily(_PREFIX + name, description, value)
