"""Run each engine in a process of its own, which is replaced when a case hangs or kills it."""

import multiprocessing
import os
import pickle
import resource
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import IO, Any, TypeVar

from benchmarks.cases import Case
from benchmarks.engines import EngineName, load_engine
from benchmarks.replay import WARM_UP, Mode, Outcome, Verdict, replay_case
from benchmarks.tokenizers import VocabularyName, load_tokenizer

Result = TypeVar("Result")
_SPAWN = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Settings:
    vocabulary: VocabularyName
    mode: Mode
    timeout_seconds: float
    memory_limit_gb: float


@dataclass(frozen=True)
class Startup:
    description: str
    load_seconds: float  # import the engine and build its vocabulary
    warm_up_seconds: float


@dataclass
class EngineRun:
    name: EngineName
    startup: Startup
    outcomes: list[Outcome] = field(default_factory=list)
    peak_bytes: int = 0


def in_own_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, _SPAWN) as pool:
        return pool.submit(function, *arguments).result()


def run_engine(name: EngineName, cases: list[Case], settings: Settings) -> EngineRun:
    """Results go through a file, so that this process sleeps, and stays off the cores, while cases are timed."""
    work = cases * 2 if settings.mode == Mode.SECOND_PASS else cases
    run = None
    with tempfile.TemporaryDirectory() as folder:
        work_path, results_path = Path(folder, "work"), Path(folder, "results")
        while run is None or len(run.outcomes) < len(work):
            with work_path.open("wb") as file:
                for case in work[len(run.outcomes) if run else 0 :]:
                    pickle.dump(case, file)
            results_path.write_bytes(b"")
            process = _SPAWN.Process(target=_work, args=(name, settings, work_path, results_path), daemon=True)
            process.start()
            process.join()
            with results_path.open("rb") as file:
                records = _read_records(file)
                startup = next(records, None)
                if startup is None:
                    raise RuntimeError(f"{name} did not start")
                run = run or EngineRun(name, startup)
                for outcome, peak_bytes in records:
                    run.outcomes.append(outcome)
                    run.peak_bytes = max(run.peak_bytes, peak_bytes)
            if len(run.outcomes) < len(work):
                verdict = Verdict.TIMEOUT if process.exitcode == -signal.SIGALRM else Verdict.CRASH
                run.outcomes.append(Outcome(verdict, f"the process ended with status {process.exitcode}"))
    del run.outcomes[: -len(cases)]
    return run


def _read_records(file: IO[bytes]) -> Iterator[Any]:
    """The files are private to one run of the benchmark. The last record may be cut short."""
    while True:
        try:
            yield pickle.load(file)
        except (EOFError, pickle.UnpicklingError):
            return


def _work(name: EngineName, settings: Settings, work_path: Path, results_path: Path) -> None:
    os.environ.update(OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1", GLRMASK_COMPILE_THREADS="1")
    limit_bytes = int(settings.memory_limit_gb * 2**30)
    resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes))
    tokenizer = load_tokenizer(settings.vocabulary)
    started = perf_counter()
    engine = load_engine(name, tokenizer)
    loaded = perf_counter()
    warm_up = replay_case(engine, WARM_UP, Mode.COLD)
    if warm_up.verdict != Verdict.PASS:
        sys.exit(f"{name} failed the warm-up case: {warm_up.verdict}: {warm_up.error}")
    startup = Startup(engine.description, loaded - started, perf_counter() - loaded)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # some peers warn about every ignored keyword
    with work_path.open("rb") as work, results_path.open("wb", buffering=0) as results:
        results.write(pickle.dumps(startup))
        for case in _read_records(work):
            # The signal's default action ends the process, even inside native code.
            signal.setitimer(signal.ITIMER_REAL, settings.timeout_seconds)
            outcome = replay_case(engine, case, settings.mode)
            signal.setitimer(signal.ITIMER_REAL, 0)
            results.write(pickle.dumps((outcome, _peak_bytes())))


def _peak_bytes() -> int:
    # Not getrusage: on Linux its peak starts from that of the parent process.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
