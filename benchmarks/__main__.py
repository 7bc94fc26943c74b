"""The benchmark commands."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.cases import read_cases
from benchmarks.engines import EngineName
from benchmarks.processes import Settings, run_engine
from benchmarks.replay import Mode
from benchmarks.report import format_report, plot_distributions, write_records
from benchmarks.tables import publish
from benchmarks.tokenizers import VocabularyName

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

CaseFile = Annotated[
    Path, typer.Argument(exists=True, help="A .jsonl or .jsonl.xz file, or a JSONSchemaBench checkout.")
]
Every = Annotated[int, typer.Option(min=1, help="Take every Nth case.")]
Offset = Annotated[int, typer.Option(min=0, help="Skip this many cases first.")]
Engines = Annotated[list[EngineName] | None, typer.Option("--engine", "-e", help="Repeat to name several.")]
Results = Annotated[Path, typer.Option(help="The folder to write to.")]
RESULTS = Path("results")


@app.callback()
def describe() -> None:
    """Measure maskwright beside its peers. Only ratios within one run are meaningful."""


@app.command()
def masks(
    case_file: CaseFile,
    engines: Engines = None,
    vocabulary: VocabularyName = VocabularyName.LLAMA3,
    mode: Mode = Mode.COLD,
    every: Every = 1,
    offset: Offset = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many cases.")] = None,
    kinds: Annotated[list[str] | None, typer.Option("--kind", help="Only cases of this kind; may be repeated.")] = None,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds for one case.")] = 10,
    memory_limit: Annotated[float, typer.Option(min=1, help="Gigabytes for one engine.")] = 8,
    name: Annotated[str | None, typer.Option(help="The stem of the files written.")] = None,
    results: Results = RESULTS,
) -> None:
    """Replay texts through each engine: verdicts, and the times of steps, first masks and requests."""
    cases = read_cases(case_file, every, offset, limit, kinds)
    runs = []
    for engine in dict.fromkeys(engines or EngineName):
        print(f"{engine}: {len(cases)} cases", file=sys.stderr)
        runs.append(run_engine(engine, cases, Settings(vocabulary, mode, timeout, memory_limit)))
    source = case_file.resolve().name.partition(".")[0]
    title = f"{source}, {len(cases)} cases, {vocabulary}, {mode}"
    stem = name or f"{source}-{vocabulary}-{mode}"
    publish(format_report(title, runs), results / f"{stem}.md")
    write_records(cases, runs, results / f"{stem}.jsonl")
    plot_distributions(title, runs, results / f"{stem}.png")


if __name__ == "__main__":
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
