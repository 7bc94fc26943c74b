"""The benchmark commands."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.batch import BATCH_ENGINES, measure_batches
from benchmarks.cases import read_cases
from benchmarks.engines import EngineName
from benchmarks.hosts.install import python_of
from benchmarks.hosts.servers import MODEL
from benchmarks.processes import Settings, run_engine
from benchmarks.questions import read_questions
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
Timeout = Annotated[float, typer.Option(min=0.001, help="Seconds for one case.")]
MemoryLimit = Annotated[float, typer.Option(min=1, help="Gigabytes for one engine.")]
RESULTS = Path("results")
VLLM_PYTHON = python_of("vllm-0.33")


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
    timeout: Timeout = 10,
    memory_limit: MemoryLimit = 8,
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


@app.command()
def batch(
    case_file: CaseFile,
    engines: Engines = None,
    vocabulary: VocabularyName = VocabularyName.LLAMA3,
    rows: Annotated[int, typer.Option(min=1, help="Sequences in the batch.")] = 256,
    steps: Annotated[int, typer.Option(min=2, help="Tokens for each sequence.")] = 48,
    threads: Annotated[int, typer.Option(min=1, help="For the peers' batch calls.")] = os.cpu_count() or 1,
    every: Every = 1,
    offset: Offset = 0,
    timeout: Timeout = 10,
    memory_limit: MemoryLimit = 8,
    results: Results = RESULTS,
) -> None:
    """Fill the masks of a batch in which every sequence has a schema of its own."""
    chosen = list(dict.fromkeys(engines or BATCH_ENGINES))
    if not set(chosen) <= set(BATCH_ENGINES):
        raise ValueError(f"only these engines have a batch call: {', '.join(BATCH_ENGINES)}")
    settings = Settings(vocabulary, Mode.COLD, timeout, memory_limit)
    report = measure_batches(read_cases(case_file, every, offset), chosen, settings, rows, steps, threads)
    publish(report, results / f"batch-{vocabulary}.md")


@app.command()
def apply(
    vocabulary: VocabularyName = VocabularyName.LLAMA3,
    rows: Annotated[list[int] | None, typer.Option(min=1, help="Repeat for several; by default 1, 32 and 256.")] = None,
    threads: Annotated[int, typer.Option(min=1, help="For torch; xgrammar's kernel always uses one.")] = 1,
    results: Results = RESULTS,
) -> None:
    """Apply masks to logits on the CPU."""
    from benchmarks.apply import measure_kernels

    publish(measure_kernels(vocabulary, rows or [1, 32, 256], threads), results / f"apply-{vocabulary}.md")


@app.command()
def layer(vocabulary: VocabularyName = VocabularyName.LLAMA3, results: Results = RESULTS) -> None:
    """Time what the backend layer adds to each engine's step."""
    from benchmarks.layer import measure_layer

    publish(measure_layer(vocabulary), results / f"layer-{vocabulary}.md")


@app.command()
def wide(vocabulary: VocabularyName = VocabularyName.LLAMA3, results: Results = RESULTS) -> None:
    """Time long outputs, non-Latin text, any key order, tools, speculation and budgets."""
    from benchmarks.wide import measure_wide

    publish(measure_wide(vocabulary), results / f"wide-{vocabulary}.md")


@app.command()
def server(
    case_file: CaseFile,
    clients: Annotated[list[int] | None, typer.Option(min=1, help="Repeat for several; by default 1 and 32.")] = None,
    requests: Annotated[int, typer.Option(min=1, help="For each number of clients.")] = 128,
    max_tokens: Annotated[int, typer.Option(min=2)] = 32,
    model: Annotated[str, typer.Option(help="A name on the Hugging Face Hub, or a folder.")] = MODEL,
    every: Every = 1,
    offset: Offset = 0,
    results: Results = RESULTS,
) -> None:
    """Compare constrained with free requests on maskwright's server, with a new schema in every request."""
    from benchmarks.server_overhead import measure_overhead

    counts = clients or [1, 32]
    cases = read_cases(case_file, every, offset, requests * len(counts), ["json"])
    publish(measure_overhead(model, cases, counts, max_tokens, results), results / "server.md")


@app.command()
def soak(
    model: Annotated[str, typer.Option(help="A name on the Hugging Face Hub, or a folder.")] = MODEL,
    requests: Annotated[int, typer.Option(min=10)] = 2000,
    clients: Annotated[int, typer.Option(min=1)] = 32,
    seed: int = 0,
    results: Results = RESULTS,
) -> None:
    """Load maskwright's server with good, hostile and vanishing clients. The status is 1 if it does not hold up."""
    from benchmarks.soak.run import run_soak

    done = run_soak(model, requests, clients, seed, results / "soak.log")
    publish(done.report, results / "soak.md")
    if failures := done.faults + done.excesses:
        sys.exit("\n".join(f"failed: {failure}" for failure in failures))


@app.command()
def vllm(
    case_file: CaseFile,
    python: Annotated[Path, typer.Option(help="Of an environment with vLLM and maskwright.")] = VLLM_PYTHON,
    requests: Annotated[int, typer.Option(min=1)] = 40,
    max_tokens: Annotated[int, typer.Option(min=2)] = 48,
    concurrency: Annotated[int, typer.Option(min=1)] = 1,
    dtype: Annotated[str, typer.Option(help="bfloat16 is slow on a CPU without instructions for it.")] = "float32",
    every: Every = 1,
    offset: Offset = 0,
    results: Results = RESULTS,
) -> None:
    """Serve with vLLM on each backend in turn, with a new schema in every request."""
    from benchmarks.serving import measure_vllm

    if not python.exists():
        raise ValueError(f"{python} does not exist: run `python -m benchmarks.hosts.install vllm-0.33`")
    cases = read_cases(case_file, every, offset, requests, ["json"])
    publish(measure_vllm(python, cases, max_tokens, concurrency, dtype, results), results / "vllm.md")


@app.command()
def tool_calls(
    question_file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="BFCL's simple questions.")],
    backends: Annotated[list[str] | None, typer.Option("--backend", "-b", help="Repeat to name several.")] = None,
    single: Annotated[bool, typer.Option(help="Ask one question at a time.")] = True,
    batch: Annotated[bool, typer.Option(help="Ask all questions at once.")] = True,
    every: Every = 1,
    offset: Offset = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many questions.")] = None,
    model: str = MODEL,
    dtype: str = "float32",
    max_tokens: Annotated[int, typer.Option(min=1)] = 128,
    name: Annotated[str, typer.Option(help="The stem of the file written.")] = "tool-calls",
    results: Results = RESULTS,
) -> None:
    """Generate tool calls on each backend, with and without jump-forward."""
    from benchmarks.tool_calls import Setup, measure_tool_calls

    modes = ["single"] * single + ["batch"] * batch
    if not modes:
        raise ValueError("--no-single and --no-batch leave nothing to measure")
    questions = read_questions(question_file, every, offset, limit)
    chosen = backends or ["xgrammar", "outlines", "native"]
    publish(measure_tool_calls(questions, chosen, modes, Setup(model, dtype, max_tokens)), results / f"{name}.md")


@app.command()
def served_tool_calls(
    question_file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="BFCL's simple questions.")],
    python: Annotated[Path, typer.Option(help="Of an environment with vLLM.")] = VLLM_PYTHON,
    singles: Annotated[int, typer.Option(min=1, help="Requests sent one at a time.")] = 20,
    batch: Annotated[int, typer.Option(min=1, help="Requests sent at once.")] = 40,
    every: Every = 1,
    offset: Offset = 0,
    dtype: str = "float32",
    vllm_dtype: str = "float32",
    max_tokens: Annotated[int, typer.Option(min=1)] = 128,
    tight_tokens: Annotated[int, typer.Option(min=1, help="The limit for finish_within_budget.")] = 56,
    results: Results = RESULTS,
) -> None:
    """Send tool calls to maskwright's server and to vLLM with xgrammar."""
    from benchmarks.tool_call_servers import Load, measure_servers

    if not python.exists():
        raise ValueError(f"{python} does not exist: run `python -m benchmarks.hosts.install vllm-0.33`")
    questions = read_questions(question_file, every, offset, singles + batch)
    if len(questions) < singles + batch:
        raise ValueError(f"{singles + batch} questions are needed, but {len(questions)} were selected")
    load = Load(questions[:singles], questions[singles:], max_tokens, tight_tokens)
    publish(measure_servers(python, load, dtype, vllm_dtype, results), results / "served-tool-calls.md")


if __name__ == "__main__":
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
