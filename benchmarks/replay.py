"""Replay one case's texts through one engine, and time every step."""

from array import array
from dataclasses import dataclass, field
from enum import StrEnum
from time import perf_counter_ns
from typing import Any

from benchmarks.cases import Case
from benchmarks.engines.base import Engine

WARM_UP = Case("warm-up", "json", {"type": "object", "properties": {"a": {"type": "string"}}}, ['{"a": "b"}'], [])


class Verdict(StrEnum):
    PASS = "pass"
    REFUSED = "refused"
    VALID_REJECTED = "valid rejected"
    INVALID_ACCEPTED = "invalid accepted"
    TIMEOUT = "timeout"
    CRASH = "crash"


class Mode(StrEnum):
    COLD = "cold"
    WARM = "warm"  # `constraint.warm()` follows each compile
    SECOND_PASS = "second-pass"  # the whole file ran once before


@dataclass
class Outcome:
    """Times are in nanoseconds. `compile_ns` includes warming; `request_ns` is None without a valid text."""

    verdict: Verdict
    error: str = ""
    compile_ns: int | None = None
    first_mask_ns: int | None = None
    request_ns: int | None = None
    steps_ns: "array[int]" = field(default_factory=lambda: array("q"))


def replay_case(engine: Engine, case: Case, mode: Mode) -> Outcome:
    """The first fill counts toward the first mask; every later fill, with its accept, is a step."""
    texts = [(text, True) for text in case.accept] + [(text, False) for text in case.reject]
    token_lists = [engine.tokenizer.encode(text) for text, _ in texts]
    try:
        source = engine.prepare(case)
        started = perf_counter_ns()
        compiled = engine.compile(case, source)
        if mode == Mode.WARM:
            engine.warm(compiled)
        compiled_at = perf_counter_ns()
        matcher = engine.start(compiled)
        engine.bind(matcher)[0]()
        first_mask_ns = perf_counter_ns() - started
    except Exception as error:
        return Outcome(Verdict.REFUSED, _describe(error))

    outcome = Outcome(Verdict.PASS, compile_ns=compiled_at - started, first_mask_ns=first_mask_ns)
    for number, ((text, is_valid), tokens) in enumerate(zip(texts, token_lists, strict=True)):
        try:
            if number:
                matcher = engine.start(compiled)
                engine.bind(matcher)[0]()
            stop = _replay_text(engine, matcher, tokens, outcome.steps_ns)
        except Exception as error:
            return Outcome(Verdict.CRASH, _describe(error))
        if is_valid and number == 0:
            outcome.request_ns = first_mask_ns + sum(outcome.steps_ns)
        if stop is None and not is_valid:
            # The graver fault wins over an earlier rejection of a valid text.
            return Outcome(Verdict.INVALID_ACCEPTED, f"reject[{number - len(case.accept)}]: {text[:300]}")
        if stop is not None and is_valid and outcome.verdict == Verdict.PASS:
            outcome.verdict = Verdict.VALID_REJECTED
            outcome.error = f"accept[{number}], token {stop} of {len(tokens)}: {text[:300]}"
    return outcome


def _replay_text(engine: Engine, matcher: Any, tokens: list[int], steps_ns: "array[int]") -> int | None:
    """From a filled first mask: the position of the first token that is not allowed, the end included, or None."""
    fill, accept = engine.bind(matcher)
    words = engine.mask[0].data
    clock, record = perf_counter_ns, steps_ns.append
    # A step accepts one token and fills the next mask, so that one clock interval covers both calls
    # and the bit is checked outside it.
    for position, token in enumerate(tokens):
        if not words[token >> 5] >> (token & 31) & 1:
            return position
        started = clock()
        accept(token)
        fill()
        record(clock() - started)
    return None if engine.allows_end(matcher) else len(tokens)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:500]
