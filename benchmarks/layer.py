"""What the backend layer adds to a step: each engine through `Compiler`, and called directly."""

from statistics import median

from benchmarks.cases import Case
from benchmarks.engines import EngineName, load_engine
from benchmarks.engines.base import Engine
from benchmarks.engines.maskwright import MaskwrightEngine
from benchmarks.replay import Mode, Verdict, replay_case
from benchmarks.tables import format_table
from benchmarks.tokenizers import VocabularyName, load_tokenizer
from maskwright.backends.native import NativeBackend

# The engines' own steps are shortest on a trivial constraint, so the difference stands out from their noise.
_CASE = Case("digits", "regex", "[01]+", ["011010001" * 100], [])
_TURNS = 30


def measure_layer(name: VocabularyName) -> str:
    tokenizer = load_tokenizer(name)
    native = MaskwrightEngine(tokenizer)
    native.compiler = NativeBackend(native.vocabulary)
    direct_engines = {"native": native} | {
        peer.value: load_engine(peer, tokenizer)
        for peer in (EngineName.XGRAMMAR, EngineName.LLGUIDANCE, EngineName.OUTLINES)
    }
    table: list[list[str | float]] = []
    for backend, direct in direct_engines.items():
        layered = MaskwrightEngine(tokenizer, backend)
        turns = [(_median_step_us(direct), _median_step_us(layered)) for _ in range(_TURNS)]
        direct_us, layered_us = map(min, zip(*turns, strict=True))
        table.append([backend, direct_us, layered_us, f"{layered_us - direct_us:+.2f}"])
    header = ["backend", "called directly", "through Compiler", "added"]
    return f"# The backend layer, {name}\n\nMedian microseconds a step:\n\n{format_table(header, table)}"


def _median_step_us(engine: Engine) -> float:
    outcome = replay_case(engine, _CASE, Mode.COLD)
    if outcome.verdict != Verdict.PASS:
        raise RuntimeError(f"{outcome.verdict}: {outcome.error}")
    return median(outcome.steps_ns) / 1000
