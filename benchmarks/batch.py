"""What a batch of sequences, each with a schema of its own, costs a scheduler at every step."""

import sys
from time import perf_counter_ns

import numpy as np
from numpy.typing import NDArray

from benchmarks.cases import Case
from benchmarks.engines import EngineName, load_engine
from benchmarks.processes import Settings, in_own_process, run_engine
from benchmarks.replay import WARM_UP, Mode, Verdict, replay_case
from benchmarks.tables import format_table
from benchmarks.tokenizers import VocabularyName, load_tokenizer

BATCH_ENGINES = [EngineName.MASKWRIGHT, EngineName.LLGUIDANCE, EngineName.XGRAMMAR_LAZY, EngineName.XGRAMMAR]
_FIGURES = ["first fill", "fill p50", "fill mean", "fill max", "accept mean", "second pass fill mean"]


def measure_batches(
    cases: list[Case], engines: list[EngineName], settings: Settings, rows: int, steps: int, threads: int
) -> str:
    chosen = _choose_cases(cases, engines, settings, rows, steps)
    figures = {}
    for engine in engines:
        print(f"{engine}: timing the batch", file=sys.stderr)
        figures[engine] = in_own_process(_time_batch, engine, settings.vocabulary, chosen, steps, threads)
    table = [[engine, *values] for engine, values in figures.items()]
    ours = figures.pop(EngineName.MASKWRIGHT, None)
    if ours is not None and figures:
        table.append(["maskwright over the best peer", *ours / np.min(list(figures.values()), axis=0)])
    title = f"# A batch of {rows} sequences, {steps} steps, {settings.vocabulary}, peers on {threads} threads"
    return f"{title}\n\nMicroseconds for the whole batch:\n\n{format_table(['engine', *_FIGURES], table)}"


def _choose_cases(
    cases: list[Case], engines: list[EngineName], settings: Settings, rows: int, steps: int
) -> list[Case]:
    """The first cases that every engine passes, and whose first text keeps its row busy for all the steps."""
    encode = load_tokenizer(settings.vocabulary).encode
    waiting = [case for case in cases if case.accept and len(encode(case.accept[0])) >= steps]
    chosen: list[Case] = []
    while len(chosen) < rows:
        if not waiting:
            raise ValueError(
                f"only {len(chosen)} cases have {steps} tokens and pass on every engine; {rows} are needed"
            )
        count = (rows - len(chosen)) * 3 // 2 + 4
        trial = [Case(c.id, c.kind, c.spec, c.accept[:1], [], c.options) for c in waiting[:count]]
        del waiting[:count]
        for engine in engines:
            if trial:
                print(f"{engine}: checking {len(trial)} cases", file=sys.stderr)
                outcomes = run_engine(engine, trial, settings).outcomes
                trial = [case for case, outcome in zip(trial, outcomes, strict=True) if outcome.verdict == Verdict.PASS]
        chosen += trial
    return chosen[:rows]


def _time_batch(
    name: EngineName, vocabulary: VocabularyName, cases: list[Case], steps: int, threads: int
) -> NDArray[np.float64]:
    tokenizer = load_tokenizer(vocabulary)
    engine = load_engine(name, tokenizer)
    replay_case(engine, WARM_UP, Mode.COLD)
    compiled = [engine.compile(case, engine.prepare(case)) for case in cases]
    tokens_by_step = np.array([tokenizer.encode(case.accept[0])[:steps] for case in cases]).T
    mask = np.full((len(cases), tokenizer.mask_words), -1, np.int32)
    fill_ns, accept_ns = np.zeros((2, 2, steps))
    for repeat in range(2):
        matchers = [engine.start(constraint) for constraint in compiled]
        fill = engine.bind_batch(matchers, mask, threads)
        accepts = [engine.bind(matcher)[1] for matcher in matchers]
        for step, tokens in enumerate(tokens_by_step):
            calls = list(zip(accepts, tokens.tolist(), strict=True))
            started = perf_counter_ns()
            fill()
            filled = perf_counter_ns()
            for accept, token in calls:
                accept(token)
            fill_ns[repeat, step], accept_ns[repeat, step] = filled - started, perf_counter_ns() - filled
            if not (mask[np.arange(len(cases)), tokens >> 5] >> (tokens & 31) & 1).all():
                raise RuntimeError(f"{name}'s batch call forbids a valid token at step {step}")
    later = fill_ns[0, 1:]
    return (
        np.array([fill_ns[0, 0], np.median(later), later.mean(), later.max(), accept_ns[0].mean(), fill_ns[1].mean()])
        / 1000
    )
