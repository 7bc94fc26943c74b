"""POST /playground/generate: a streamed chat completion whose chunks also carry the trace."""

import codecs
from collections import defaultdict
from dataclasses import replace
from typing import Any, Literal

from maskwright.runtime.outputs import Candidate, CompletionOutput, TokenTrace
from maskwright.runtime.sampling_params import SamplingParams
from maskwright.server.api.chat import ChatWriter
from maskwright.server.api.chat_fields import ChatBody
from maskwright.server.api.writer import Json
from maskwright.server.chat.turn import ChatModel


class TracedBody(ChatBody):
    stream: Literal[True] = True

    def sampling_params(self, **fields: Any) -> SamplingParams:
        return replace(super().sampling_params(**fields), trace=True)


class TraceWriter(ChatWriter):
    def __init__(self, body: TracedBody, chat: ChatModel, model: str) -> None:
        super().__init__(body, chat, model)
        self._decoders: defaultdict[int, codecs.IncrementalDecoder] = defaultdict(
            lambda: codecs.getincrementaldecoder("utf-8")("replace")
        )

    def choices_of(self, piece: CompletionOutput) -> list[Json]:
        trace = [self._step(step, self._decoders[piece.index]) for step in piece.trace]
        details = {"trace": trace, "forward_passes": piece.forward_passes}
        return [{"index": piece.index, "delta": {}, "finish_reason": None} | details, *super().choices_of(piece)]

    def _step(self, step: TokenTrace, decoder: codecs.IncrementalDecoder) -> Json:
        return {
            "text": decoder.decode(step.chosen.token_bytes),  # the characters that this token completes
            "chosen": self._candidate(step.chosen),
            "wanted": self._candidate(step.wanted),
            "steered_by": step.steered_by,
            "was_drafted": step.was_drafted,
            "allowed_count": step.allowed_count,
            "vocabulary_size": self.requests[0].vocabulary.size,
            "allowed_probability": step.allowed_probability,
            "candidates": [self._candidate(each) for each in step.candidates],
        }

    def _candidate(self, candidate: Candidate) -> Json:
        return {
            "id": candidate.token_id,
            "spelling": candidate.token_bytes.decode(errors="backslashreplace"),
            "is_end": candidate.token_id in self.requests[0].vocabulary.eos_token_ids,
            "probability": candidate.probability,
            "rank": candidate.rank,
            "forbidden_by": candidate.forbidden_by,
        }
