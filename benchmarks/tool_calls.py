"""SGLang's jump-forward table for this runtime: each backend, with and without drafts, singly and in a batch."""

import sys
from dataclasses import dataclass
from statistics import fmean
from time import perf_counter

import maskwright as mw
from benchmarks.questions import WARM_UP, Question
from benchmarks.tables import format_table
from maskwright.runtime.llm import LLM
from maskwright.runtime.outputs import CompletionOutput
from maskwright.runtime.sampling_params import SamplingParams

_HEADER = ["backend", "mode", "jump-forward", "latency s", "output tokens", "forward passes", "valid", "right"]
_HEADER += ["refused", "same text", "times faster", "times fewer passes"]
_NOTE = (
    "Latency is the wall time over the questions that were answered, compiling and the prompt included. Tokens and"
    " passes are means. The last three columns compare a row with the one above it."
)


@dataclass(frozen=True)
class Setup:
    model: str
    dtype: str
    max_tokens: int


@dataclass(frozen=True)
class Run:
    outputs: dict[str, CompletionOutput]  # by question, but for those that the backend refused
    seconds: float

    @property
    def latency(self) -> float:
        return self.seconds / len(self.outputs)

    @property
    def passes(self) -> float:
        return fmean(output.forward_passes for output in self.outputs.values())


def measure_tool_calls(questions: list[Question], backends: list[str], modes: list[str], setup: Setup) -> str:
    table: list[list[str | int | float]] = []
    for backend in backends:
        for mode in modes:
            plain, drafted = (_run(questions, backend, mode, jump_forward, setup) for jump_forward in (False, True))
            same = sum(output.text == drafted.outputs[id].text for id, output in plain.outputs.items())
            gains = [plain.latency / drafted.latency, plain.passes / drafted.passes]
            table.append([backend, mode, "off", *_figures(questions, plain), "", "", ""])
            table.append([backend, mode, "on", *_figures(questions, drafted), same, *gains])
    title = f"# {len(questions)} tool calls, {setup.model}, {setup.dtype}, greedy, at most {setup.max_tokens} tokens"
    engine = f"The engine ran {'compiled' if mw.COMPILED else 'interpreted'}."
    return "\n\n".join([title, f"{_NOTE} {engine}", format_table(_HEADER, table)])


def _figures(questions: list[Question], run: Run) -> list[int | float]:
    texts = [(question, run.outputs[question.id].text) for question in questions if question.id in run.outputs]
    tokens = fmean(len(output.token_ids) for output in run.outputs.values())
    valid = sum(question.is_valid(text) for question, text in texts)
    right = sum(question.is_right(text) for question, text in texts)
    return [run.latency, tokens, run.passes, valid, right, len(questions) - len(texts)]


def _run(questions: list[Question], backend: str, mode: str, jump_forward: bool, setup: Setup) -> Run:
    """On a model of its own, so that no cache and no measured acceptance carries over from another run."""
    print(f"{backend}, {mode}, jump-forward {'on' if jump_forward else 'off'}", file=sys.stderr)
    with LLM(
        setup.model, dtype=setup.dtype, guided_decoding_backend=backend, jump_forward=jump_forward, disk_cache=False
    ) as llm:
        _ask(llm, [WARM_UP], setup.max_tokens)
        outputs: dict[str, CompletionOutput] = {}
        started = perf_counter()
        for group in [questions] if mode == "batch" else [[question] for question in questions]:
            outputs |= _ask(llm, group, setup.max_tokens)
        seconds = perf_counter() - started
    if not outputs:
        raise RuntimeError(f"{backend} refused every question")
    return Run(outputs, seconds)


def _ask(llm: LLM, questions: list[Question], max_tokens: int) -> dict[str, CompletionOutput]:
    requests = {}
    for question in questions:
        try:
            params = SamplingParams(
                temperature=0, max_tokens=max_tokens, guided_decoding=mw.JsonSchema(question.schema)
            )
            requests[question.id] = llm.prepare(llm.render_chat(question.messages), params)
        except mw.ConstraintError as error:
            print(f"{question.id} was refused: {error}", file=sys.stderr)
    streams = {id: llm.submit(request) for id, request in requests.items()}
    return {id: stream.result().outputs[0] for id, stream in streams.items()}
