"""POST /v1/completions: its body and its replies."""

import time
from collections.abc import Sequence
from typing import Any, Final

from pydantic import Field, StrictInt

from maskwright.runtime.llm import LLM
from maskwright.runtime.outputs import CompletionOutput, RequestOutput
from maskwright.runtime.request import Request
from maskwright.runtime.sampling_params import MOST_LOGPROBS, MOST_OUTPUTS, SamplingParams
from maskwright.server.api.constraint_fields import ConstraintFields, ResponseFormat
from maskwright.server.api.fields import Items
from maskwright.server.api.writer import ChoicesWriter, Json, finite, scored_tokens
from maskwright.server.errors import ApiError, blaming

_FREE_MAX_TOKENS: Final = 16  # OpenAI's default, which would cut off nearly every constrained answer
_MOST_SECONDS_TO_PREPARE: Final = 5


class CompletionBody(ConstraintFields):
    neutral = ConstraintFields.neutral | {"suffix": "", "add_special_tokens": True}

    prompt: str | Items[StrictInt] | Items[str] | Items[Items[StrictInt]]
    n: int = Field(1, ge=1, le=MOST_OUTPUTS)
    max_tokens: int | None = Field(None, ge=1)
    logprobs: int | None = Field(None, ge=0, le=MOST_LOGPROBS)
    echo: bool = False
    response_format: ResponseFormat | None = None
    return_token_ids: bool = False

    @property
    def prompts(self) -> Sequence[Any]:
        is_one = isinstance(self.prompt, str) or not self.prompt or isinstance(self.prompt[0], int)
        return [self.prompt] if is_one else self.prompt


class CompletionWriter(ChoicesWriter):
    chunk_object = "text_completion"

    def __init__(self, body: CompletionBody, llm: LLM, model: str) -> None:
        if body.echo and body.logprobs is not None:
            raise ApiError("echo cannot be combined with logprobs: a prompt's tokens are not scored", "echo")
        guidance = body.guidance(body.response_format)
        max_tokens = body.max_tokens or (None if guidance.spec else max(_FREE_MAX_TOKENS, body.min_tokens))
        params = guidance.applied_to(body.sampling_params(n=body.n, max_tokens=max_tokens, logprobs=body.logprobs))
        with blaming(guidance.param):
            requests = _prepare_all(llm, body.prompts, params)
        super().__init__(requests, "cmpl-", model, body.stream_options)
        self._body = body
        self._echoes = [
            (request.prompt or llm.tokenizer.decode(request.prompt_token_ids)) if body.echo else ""
            for request in requests
        ]
        self._offsets: dict[int, int] = {}  # by choice: where its next token starts, counted from the prompt's start
        self._latest: dict[int, Json] = {}

    def start(self) -> list[Json]:
        return []

    def choices_of(self, piece: CompletionOutput) -> list[Json]:
        number, is_first = piece.index // self._body.n, piece.index not in self._latest
        choice = self._latest[piece.index] = {
            "index": piece.index,
            "text": self._echoes[number] + piece.text if is_first else piece.text,
            "logprobs": None if self._body.logprobs is None else self._logprobs_of(piece, number),
            "finish_reason": piece.finish_reason,
            "stop_reason": piece.stop_reason,
        }
        if self._body.return_token_ids:
            prompt = self.requests[number].prompt_token_ids if is_first else None
            choice |= {"token_ids": piece.token_ids, "prompt_token_ids": prompt}
        return [choice]

    def whole(self, results: Sequence[RequestOutput]) -> Json:
        choices = [self._latest[index] for index in sorted(self._latest)]
        return self.envelope("text_completion", choices) | {"usage": self.usage(results)}

    def _logprobs_of(self, piece: CompletionOutput, number: int) -> Json:
        request = self.requests[number]
        scored = scored_tokens(piece, request)
        offsets = [self._offsets.get(piece.index, len(request.prompt or ""))]
        for chosen, _ in scored:
            offsets.append(offsets[-1] + len(chosen.decoded_token))
        self._offsets[piece.index] = offsets.pop()
        return {
            "tokens": [chosen.decoded_token for chosen, _ in scored],
            "token_logprobs": [finite(chosen) for chosen, _ in scored],
            "top_logprobs": [{each.decoded_token: finite(each) for each in (*top, chosen)} for chosen, top in scored],
            "text_offset": offsets,
        }


def _prepare_all(llm: LLM, prompts: Sequence[Any], params: SamplingParams) -> list[Request]:
    """A constraint that is too large for the cache is compiled for each prompt, with a new allowance of work."""
    deadline = time.thread_time() + _MOST_SECONDS_TO_PREPARE
    requests = []
    for prompt in prompts:
        if time.thread_time() > deadline:
            message = f"these prompts take more than {_MOST_SECONDS_TO_PREPARE} s to prepare: send fewer at a time"
            raise ApiError(message, "prompt")
        requests.append(llm.prepare(prompt, params))
    return requests
