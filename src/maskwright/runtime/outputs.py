"""What a request gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

FinishReason = Literal["stop", "length", "abort"]
Restriction = Literal["mask", "budget"]


@dataclass(frozen=True, slots=True)
class Logprob:
    """A token's log probability among those that the constraint allows, before temperature, bias and penalties."""

    logprob: float
    rank: int
    decoded_token: str
    token_bytes: bytes


TopLogprobs = dict[int, Logprob]
"""By token id: the sampled token, then the likeliest ones by rank."""


@dataclass(frozen=True, slots=True)
class Candidate:
    """A token at one position. Its probability and rank are the model's own: before the mask and sampling options."""

    token_id: int
    token_bytes: bytes
    probability: float
    rank: int
    forbidden_by: Restriction | None


@dataclass(frozen=True, slots=True)
class TokenTrace:
    """Why one token was written."""

    chosen: Candidate
    wanted: Candidate  # the pick of the same sampler, with the same random numbers and no mask
    steered_by: Restriction | None  # "budget" if the constraint alone would have led to another token
    was_drafted: bool
    allowed_count: int
    allowed_probability: float
    candidates: list[Candidate]  # by rank: the two above, the likeliest, and the likeliest of the allowed


@dataclass(slots=True)
class CompletionOutput:
    """One of a request's `n` outputs. In a stream: the part of it that one step added."""

    index: int
    text: str = ""
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[TopLogprobs] | None = None
    finish_reason: FinishReason | None = None
    stop_reason: str | int | None = None  # the stop string or the stop token, if one ended the output
    forward_passes: int = 0
    trace: list[TokenTrace] = field(default_factory=list)  # one for each token, if the params ask for it

    @property
    def cumulative_logprob(self) -> float | None:
        if self.logprobs is None:
            return None
        return sum(top[token].logprob for token, top in zip(self.token_ids, self.logprobs, strict=True))


@dataclass(slots=True)
class RequestMetrics:
    compile_seconds: float = 0.0
    queue_seconds: float | None = None  # from submission to the first step
    first_token_seconds: float | None = None  # this and the next count from the start of `prepare`
    total_seconds: float | None = None
    mask_seconds: float = 0.0  # filling and applying masks, and accepting tokens
    draft_seconds: float = 0.0
    drafted_tokens: int = 0
    accepted_draft_tokens: int = 0


@dataclass(slots=True)
class RequestOutput:
    prompt: str | None  # None if it was given as token ids
    prompt_token_ids: list[int]
    outputs: list[CompletionOutput]
    metrics: RequestMetrics
    num_cached_tokens: int = 0  # prompt tokens whose keys and values came from another request


@dataclass(frozen=True, slots=True)
class RuntimeStats:
    """The load at this moment, in sequences and in tokens of KV cache."""

    running: int
    waiting: int
    kv_active_tokens: int
    kv_budget_tokens: int
    preemptions: int
