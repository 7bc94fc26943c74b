"""Checks a request and compiles its constraint. All of this runs on the caller's thread, away from the model."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterable
from dataclasses import dataclass

from maskwright.backends.compiler import Compiler
from maskwright.backends.params import GuidedDecodingParams
from maskwright.backends.protocol import Constraint, Matcher
from maskwright.engine.drafts import PromptIndex
from maskwright.errors import ConstraintError
from maskwright.runtime.errors import RequestError
from maskwright.runtime.prompts import Prompt, PromptReader
from maskwright.runtime.sampling_params import ConstraintProcessor, SamplingParams
from maskwright.runtime.threads import GIL
from maskwright.vocabulary import Vocabulary


@dataclass(frozen=True, slots=True)
class Request:
    """Ready to run: every error that could be foreseen has been raised."""

    prompt: str | None
    prompt_token_ids: list[int]
    params: SamplingParams
    max_tokens: int  # within what the context leaves
    vocabulary: Vocabulary
    matcher: Matcher | None  # at the start; each output forks it
    prompt_index: PromptIndex | None  # None: no drafts
    arrival_time: float
    compile_seconds: float
    unbudgeted_matcher: Matcher | None = None  # for a trace, to tell the budget's doing from the constraint's


class RequestBuilder:
    def __init__(
        self,
        compiler: Compiler,
        prompts: PromptReader,
        max_model_len: int,
        *,
        jump_forward: bool,
        finish_within_budget: bool,
    ) -> None:
        self._compiler = compiler
        self._prompts = prompts
        self._max_model_len = max_model_len
        self._jump_forward = jump_forward
        self._finish_within_budget = finish_within_budget

    def build(self, prompt: Prompt, params: SamplingParams) -> Request:
        arrival_time = time.perf_counter()
        params = copy.copy(params)  # scripts change their params between calls
        params.__post_init__()
        text, tokens = self._prompts.read(prompt)
        room = self._max_model_len - len(tokens)
        max_tokens = min(params.max_tokens or room, room)
        self._check_against_model(params, max_tokens)
        compile_start = time.perf_counter()
        constraint, budget = self._compile(params, max_tokens)
        if constraint is None:
            return Request(text, tokens, params, max_tokens, self._compiler.vocabulary, None, None, arrival_time, 0.0)
        with GIL.shared_finely():
            matcher = constraint.matcher(max_tokens=budget)
            unbudgeted = constraint.matcher() if params.trace and budget is not None else None
        seconds = time.perf_counter() - compile_start
        vocabulary = constraint.vocabulary
        index = PromptIndex(vocabulary, tokens) if self._jump_forward else None
        return Request(text, tokens, params, max_tokens, vocabulary, matcher, index, arrival_time, seconds, unbudgeted)

    def _check_against_model(self, params: SamplingParams, max_tokens: int) -> None:
        if params.min_tokens > max_tokens:
            raise RequestError(f"min_tokens is {params.min_tokens}, but the context leaves {max_tokens}", "min_tokens")
        size = self._compiler.vocabulary.size
        for name, tokens in (("logit_bias", params.logit_bias), ("stop_token_ids", params.stop_token_ids)):
            if tokens and max(tokens) >= size:
                raise RequestError(f"{name} names token {max(tokens)}, but the model has {size} tokens", name)

    def _compile(self, params: SamplingParams, max_tokens: int) -> tuple[Constraint | None, int | None]:
        """The request's constraint, and the tokens within which it must close the output."""
        guided = params.guided_decoding
        given: Iterable[object] = params.logits_processors or ()
        processors = [each for each in given if isinstance(each, ConstraintProcessor)]
        if len(processors) + (guided is not None) > 1:
            raise ConstraintError("only one constraint may be given, in guided_decoding or in logits_processors")
        if guided is None and not processors:
            return None, None
        if params.ignore_eos:
            raise RequestError("ignore_eos cannot be combined with a constraint: nothing follows its end", "ignore_eos")
        closes = self._finish_within_budget if params.finish_within_budget is None else params.finish_within_budget
        budget = max_tokens if closes else None
        if guided is None:
            if processors[0].max_tokens is not None:
                budget = min(processors[0].max_tokens, max_tokens)
            return self._checked(processors[0].constraint), budget
        with GIL.shared_finely():
            if isinstance(guided, GuidedDecodingParams):
                return self._compiler.compile(guided.to_spec(), guided.backend), budget
            return self._compiler.compile(guided), budget

    def _checked(self, constraint: Constraint) -> Constraint:
        """Widths and end tokens may differ from the model's. The spellings may not."""
        ours, theirs = self._compiler.vocabulary, constraint.vocabulary
        if theirs is not ours and (
            max(theirs.eos_token_ids) >= ours.size
            or any(theirs.tokens[ours.size :])
            or any(one and other and one != other for one, other in zip(ours.tokens, theirs.tokens, strict=False))
        ):
            raise RequestError("the LogitsProcessor was compiled for another model's vocabulary", "logits_processors")
        return constraint
