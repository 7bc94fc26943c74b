"""Turn the runs of the mask benchmark into tables, a plot and per-case records."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.cases import Case
from benchmarks.engines import EngineName
from benchmarks.processes import EngineRun
from benchmarks.replay import Outcome, Verdict
from benchmarks.tables import format_table

Microseconds = NDArray[np.float64]

# A percentile, or None for the mean.
FIGURES: list[tuple[str, float | None]] = [
    ("step", 50),
    ("step", None),
    ("step", 99),
    ("step", 99.9),
    ("first mask", 50),
    ("first mask", 99),
    ("request", 50),
    ("request", None),
    ("compile", None),
]
FIGURE_NAMES = [f"{name} {'mean' if percentile is None else f'p{percentile:g}'}" for name, percentile in FIGURES]


@dataclass(frozen=True)
class Comparison:
    """Engines' times on the cases that all of them pass."""

    case_count: int
    samples: dict[EngineName, dict[str, Microseconds]]

    def figures(self, engine: EngineName) -> Microseconds:
        return np.array([_figure(self.samples[engine][name], percentile) for name, percentile in FIGURES])


def compare(runs: list[EngineRun]) -> Comparison:
    by_case = zip(*(run.outcomes for run in runs), strict=True)
    passed = [outcomes for outcomes in by_case if all(outcome.verdict == Verdict.PASS for outcome in outcomes)]
    samples = {run.name: _samples([outcomes[column] for outcomes in passed]) for column, run in enumerate(runs)}
    return Comparison(len(passed), samples)


def _samples(outcomes: list[Outcome]) -> dict[str, Microseconds]:
    nanoseconds = {
        "step": np.frombuffer(b"".join(outcome.steps_ns for outcome in outcomes), np.int64),
        "first mask": np.array([outcome.first_mask_ns for outcome in outcomes]),
        "request": np.array([outcome.request_ns for outcome in outcomes if outcome.request_ns is not None]),
        "compile": np.array([outcome.compile_ns for outcome in outcomes]),
    }
    return {name: values / 1000 for name, values in nanoseconds.items()}


def _figure(values: Microseconds, percentile: float | None) -> float:
    if not values.size:
        return np.nan
    return float(values.mean() if percentile is None else np.percentile(values, percentile))


def format_report(title: str, runs: list[EngineRun]) -> str:
    common = compare(runs)
    times = [[run.name, *common.figures(run.name)] for run in runs]
    sections = [
        f"# {title}",
        _format_verdicts(runs),
        f"Microseconds, on the {common.case_count} cases that all of these engines pass:",
        format_table(["engine", *FIGURE_NAMES], times),
    ]
    ours = next((run for run in runs if run.name == EngineName.MASKWRIGHT), None)
    peers = [run for run in runs if run is not ours]
    if ours and peers:
        best = np.min([common.figures(peer.name) for peer in peers], axis=0)
        rows: list[list[str | float]] = [["the best of all", common.case_count, *common.figures(ours.name) / best]]
        for peer in peers:
            pair = compare([ours, peer])
            rows.append([peer.name, pair.case_count, *pair.figures(ours.name) / pair.figures(peer.name)])
        sections += [
            "maskwright's time over the peer's, on the cases that both pass:",
            format_table(["peer", "cases", *FIGURE_NAMES], rows),
        ]
    return "\n\n".join(sections)


def _format_verdicts(runs: list[EngineRun]) -> str:
    rows: list[list[str | int | float]] = []
    for run in runs:
        counts = Counter(outcome.verdict for outcome in run.outcomes)
        startup = run.startup
        costs = [run.peak_bytes / 1e6, startup.load_seconds * 1e3, startup.warm_up_seconds * 1e3]
        rows.append([f"{run.name} ({startup.description})", *(counts[verdict] for verdict in Verdict), *costs])
    return format_table(["engine", *Verdict, "peak MB", "import and vocabulary ms", "warm-up ms"], rows)


def write_records(cases: list[Case], runs: list[EngineRun], path: Path) -> None:
    """One line for each engine and case, with times in microseconds."""
    with path.open("w", encoding="utf-8") as file:
        for run in runs:
            for case, outcome in zip(cases, run.outcomes, strict=True):
                nanoseconds = {
                    "compile_us": outcome.compile_ns,
                    "first_mask_us": outcome.first_mask_ns,
                    "request_us": outcome.request_ns,
                    "steps_total_us": sum(outcome.steps_ns),
                    "slowest_step_us": max(outcome.steps_ns, default=None),
                }
                record = {"engine": run.name, "id": case.id, "kind": case.kind, "verdict": outcome.verdict}
                times = {name: None if value is None else value / 1000 for name, value in nanoseconds.items()}
                print(
                    json.dumps({**record, "error": outcome.error, "steps": len(outcome.steps_ns), **times}), file=file
                )


def plot_distributions(title: str, runs: list[EngineRun], path: Path) -> None:
    """For each measure, the share of samples that took longer than a given time: the tail is at the bottom."""
    from matplotlib.figure import Figure

    common = compare(runs)
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    figure.suptitle(f"{title}; {common.case_count} pass on all engines")
    for axes, measure in zip(figure.subplots(1, 3), ("step", "first mask", "request"), strict=True):
        for engine, samples in common.samples.items():
            if count := samples[measure].size:
                shares = np.geomspace(1, 1 / count, 1000)
                color = f"C{list(EngineName).index(engine)}"
                axes.loglog(np.quantile(samples[measure], 1 - shares), shares, label=engine, color=color)
        axes.set(title=measure, xlabel="microseconds", ylabel="share that took longer")
        axes.grid(alpha=0.3)
    if figure.axes[0].lines:
        figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=len(runs))
    figure.savefig(path, dpi=110)
