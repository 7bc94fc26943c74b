"""What an endpoint hands to the server: requests to run, and a way to write their outputs."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from maskwright.runtime.outputs import CompletionOutput, Logprob, RequestOutput
from maskwright.runtime.request import Request
from maskwright.server.api.fields import StreamOptions
from maskwright.server.errors import ApiError

Json = dict[str, Any]

_LEAST_LOGPROB = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks


class Writer(ABC):
    """A stream is `start`, `add` for each piece, then `finish` or `fail`; each returns events.

    A whole reply is the same calls, with each output as one piece, and then `whole`. So the two cannot disagree.
    """

    stream_end = b""
    may_block = False  # `add` runs a constraint, and so must stay off the event loop

    def __init__(self, requests: Sequence[Request], id_prefix: str, model: str) -> None:
        self.requests = requests
        self.id = id_prefix + secrets.token_hex(16)
        self.model = model
        self.created = int(time.time())

    @abstractmethod
    def start(self) -> list[Json]: ...

    @abstractmethod
    def add(self, piece: CompletionOutput) -> list[Json]:
        """The index of a piece counts through the outputs of all the requests."""

    @abstractmethod
    def finish(self, results: Sequence[RequestOutput]) -> list[Json]: ...

    @abstractmethod
    def fail(self, error: ApiError) -> list[Json]: ...

    @abstractmethod
    def whole(self, results: Sequence[RequestOutput]) -> Json: ...

    def frame(self, event: Json) -> bytes:
        return b"data: %s\n\n" % encode(event)


class ChoicesWriter(Writer):
    """The chunks and the usage that chat completions and text completions share."""

    stream_end = b"data: [DONE]\n\n"
    chunk_object: str

    def __init__(self, requests: Sequence[Request], id_prefix: str, model: str, options: StreamOptions) -> None:
        super().__init__(requests, id_prefix, model)
        self._options = options
        self._prompt_tokens = sum(len(request.prompt_token_ids) for request in requests)
        self._completion_tokens = 0

    def add(self, piece: CompletionOutput) -> list[Json]:
        self._completion_tokens += len(piece.token_ids)
        return [self.chunk([choice]) for choice in self.choices_of(piece)]

    def finish(self, results: Sequence[RequestOutput]) -> list[Json]:
        return [self.chunk([]) | {"usage": self.usage(results)}] if self._options.include_usage else []

    def fail(self, error: ApiError) -> list[Json]:
        return [error.body()]

    @abstractmethod
    def choices_of(self, piece: CompletionOutput) -> list[Json]:
        """One for each chunk."""

    def envelope(self, kind: str, choices: list[Json]) -> Json:
        return {"id": self.id, "object": kind, "created": self.created, "model": self.model, "choices": choices}

    def chunk(self, choices: list[Json]) -> Json:
        chunk = self.envelope(self.chunk_object, choices)
        if self._options.include_usage or self._options.continuous_usage_stats:
            chunk["usage"] = self._counts() if self._options.continuous_usage_stats else None
        return chunk

    def usage(self, results: Sequence[RequestOutput]) -> Json:
        cached = sum(result.num_cached_tokens for result in results)
        return self._counts() | {"prompt_tokens_details": {"cached_tokens": cached}}

    def _counts(self) -> Json:
        prompt, completion = self._prompt_tokens, self._completion_tokens
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def encode(value: Json) -> bytes:
    """In ASCII: clients split lines at U+2028 and its kin, and a request may hold a lone surrogate."""
    return json.dumps(value, separators=(",", ":")).encode()


def scored_tokens(piece: CompletionOutput, request: Request) -> list[tuple[Logprob, list[Logprob]]]:
    """Each token but the end token, with as many of the likeliest ones as were asked for."""
    scored = []
    for token, top in zip(piece.token_ids, piece.logprobs or (), strict=False):
        if request.params.ignore_eos or token not in request.vocabulary.eos_token_ids:
            ranked = sorted(top.values(), key=lambda each: each.rank)
            scored.append((top[token], ranked[: request.params.logprobs]))
    return scored


def finite(entry: Logprob) -> float:
    return max(entry.logprob, _LEAST_LOGPROB)


def token_logprobs(piece: CompletionOutput, request: Request) -> list[Json]:
    """The form of chat completions and of responses."""
    return [
        _entry(chosen) | {"top_logprobs": [_entry(each) for each in likeliest]}
        for chosen, likeliest in scored_tokens(piece, request)
    ]


def _entry(entry: Logprob) -> Json:
    return {"token": entry.decoded_token, "logprob": finite(entry), "bytes": list(entry.token_bytes)}
