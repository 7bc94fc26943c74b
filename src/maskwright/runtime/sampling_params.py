"""The settings of one request. This module loads without torch."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from maskwright.backends.params import GuidedDecodingParams
from maskwright.backends.protocol import Constraint
from maskwright.frontends.specs import ConstraintSpec
from maskwright.runtime.errors import RequestError

MOST_OUTPUTS = 1024
MOST_LOGPROBS = 100
MOST_STOP_STRINGS = 64
LONGEST_STOP_STRING = 1024


class ConstraintProcessor:
    """A logits processor that does nothing but enforce `constraint`. The runtime enforces that itself instead."""

    constraint: Constraint
    max_tokens: int | None


@dataclass(kw_only=True)
class SamplingParams:
    """vLLM's names and defaults, except that `max_tokens` defaults to the rest of the context."""

    n: int = 1
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0  # 0 and -1: no limit
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    max_tokens: int | None = None
    min_tokens: int = 0
    stop: str | Sequence[str] | None = None
    stop_token_ids: Sequence[int] | None = None
    include_stop_str_in_output: bool = False
    ignore_eos: bool = False
    skip_special_tokens: bool = True
    logprobs: int | None = None
    logit_bias: Mapping[int, float] | None = None
    logits_processors: Sequence[Callable[[list[int], Any], Any]] | None = None
    guided_decoding: GuidedDecodingParams | ConstraintSpec | None = None
    finish_within_budget: bool | None = None  # None: as the LLM was set up
    trace: bool = False

    def __post_init__(self) -> None:
        _check_number("n", self.n, 1, MOST_OUTPUTS, whole=True)
        _check_number("temperature", self.temperature, 0)
        _check_number("top_p", self.top_p, 0, 1)
        _check_number("top_k", self.top_k, -1, whole=True)
        _check_number("min_p", self.min_p, 0, 1)
        _check_number("presence_penalty", self.presence_penalty, -2, 2)
        _check_number("frequency_penalty", self.frequency_penalty, -2, 2)
        _check_number("repetition_penalty", self.repetition_penalty, 0.001, 1000)
        if self.seed is not None:
            _check_number("seed", self.seed, -(2**63), 2**64 - 1, whole=True)
        if self.max_tokens is not None:
            _check_number("max_tokens", self.max_tokens, 1, whole=True)
        _check_number("min_tokens", self.min_tokens, 0, self.max_tokens, whole=True)
        if self.logprobs is not None:
            _check_number("logprobs", self.logprobs, 0, MOST_LOGPROBS, whole=True)
        for token in self.stop_token_ids or ():
            _check_number("stop_token_ids", token, 0, whole=True)
        for token, bias in (self.logit_bias or {}).items():
            _check_number("logit_bias", token, 0, whole=True)
            _check_number("logit_bias", bias, -100, 100)
        self._check_stop_strings()
        if not all(callable(processor) for processor in self.logits_processors or ()):
            raise RequestError("logits_processors must be functions of (token_ids, logits)", "logits_processors")
        if self.trace and not all(isinstance(each, ConstraintProcessor) for each in self.logits_processors or ()):
            raise RequestError("trace cannot be combined with logits_processors: they would have to run twice", "trace")
        if not isinstance(self.guided_decoding, GuidedDecodingParams | ConstraintSpec | None):
            kind = type(self.guided_decoding).__name__
            message = f"guided_decoding must be a GuidedDecodingParams or a constraint such as JsonSchema, not {kind}"
            raise RequestError(message, "guided_decoding")

    @property
    def stop_strings(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else list(self.stop or ())

    def _check_stop_strings(self) -> None:
        if len(self.stop_strings) > MOST_STOP_STRINGS:
            raise RequestError(f"stop may hold at most {MOST_STOP_STRINGS} strings", "stop")
        for stop in self.stop_strings:
            if not isinstance(stop, str) or not 0 < len(stop) <= LONGEST_STOP_STRING:
                raise RequestError(f"each stop must be a string of 1 to {LONGEST_STOP_STRING} characters", "stop")
            check_unicode(stop, "stop")


def check_unicode(text: str, param: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise RequestError(f"{param} has a lone surrogate at character {error.start}", param) from None


def _check_number(name: str, value: Any, least: float, most: float | None = None, *, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not is_number or not least <= value < math.inf or (most is not None and value > most):
        bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise RequestError(f"{name} must be {'an integer' if whole else 'a number'} {bounds}, not {value!r}", name)
