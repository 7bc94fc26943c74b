"""One output of a request: how logits become its tokens and text, and when it ends."""

from __future__ import annotations

import time
from collections.abc import Mapping

import numpy as np

from maskwright.errors import ConstraintError
from maskwright.kernels.apply import apply_bitmask
from maskwright.runtime.drafts import LONGEST_DRAFT, NO_DRAFT, Draft, read_draft
from maskwright.runtime.errors import GenerationError
from maskwright.runtime.kv_cache import KVCache
from maskwright.runtime.outputs import CompletionOutput, FinishReason, Logprob, TopLogprobs
from maskwright.runtime.sampler import Logits, Sampler, ranked_logprobs
from maskwright.runtime.stream import Stream
from maskwright.runtime.text import OutputText
from maskwright.runtime.trace import Tracer, allowed_tokens


class Sequence:
    def __init__(self, stream: Stream, index: int, special_spellings: Mapping[int, bytes]) -> None:
        request = stream.request
        self.stream = stream
        self.index = index
        self.tokens = list(request.prompt_token_ids)  # the prompt, then the output
        self.longest_cache = len(self.tokens) + request.max_tokens - 1  # the last token never runs
        self.cache: KVCache | None = None  # the scheduler sets it while the sequence runs
        self.finish_reason: FinishReason | None = None
        self._request = request
        self._params = request.params
        self._metrics = stream.output.metrics
        self._vocabulary = request.vocabulary
        self._special_spellings = special_spellings
        self._matcher = None if request.matcher is None else request.matcher.fork()
        self._mask = request.vocabulary.allocate_bitmask(0 if self._matcher is None else 1)
        self._sampler = Sampler(request.params, request.prompt_token_ids, index)
        self._text = OutputText(self._params.stop_strings, keep_stop_string=self._params.include_stop_str_in_output)
        self._end_tokens = [] if self._params.ignore_eos else list(request.vocabulary.eos_token_ids)
        self._stop_tokens = list(self._params.stop_token_ids or ())
        self._tracer = Tracer(request, special_spellings) if request.params.trace else None
        self._output: list[int] = []
        self._piece = self._new_piece()

    @property
    def is_over(self) -> bool:
        """It has finished, or its request has failed."""
        return self.finish_reason is not None or self.stream.future.done()

    @property
    def is_awaited(self) -> bool:
        """Someone is waiting to see its first token."""
        return self.stream.is_watched and not self._output

    def propose_draft(self) -> Draft:
        limit = min(LONGEST_DRAFT, self._request.max_tokens - len(self._output) - 1)
        if self._matcher is None or self._request.prompt_index is None or not limit:
            return NO_DRAFT
        start = time.perf_counter()
        try:
            return read_draft(self._matcher, limit, self._request.prompt_index, self._end_tokens)
        except ConstraintError:  # a limit, reached on a path that the model may never take
            return NO_DRAFT
        finally:
            self._metrics.draft_seconds += time.perf_counter() - start

    def advance(self, rows: Logits, draft: list[int]) -> list[int]:
        """Sample from each row in turn while the draft foresaw the pick, and return the picks.

        Row i follows the first i drafted tokens. It is treated exactly as it would be in a step of its own.
        """
        self._piece.forward_passes += 1
        picks: list[int] = []
        for logits, drafted in zip(rows, [*draft, None], strict=False):
            picks.append(self._sample(logits, drafted))
            if picks[-1] != drafted:
                break
            self._metrics.accepted_draft_tokens += 1
            if self.finish_reason is not None:
                break
        self._metrics.drafted_tokens += len(draft)
        if picks and self.finish_reason is None and self._request.prompt_index is not None:
            self._end_if_nothing_else_can_follow()
        return picks

    def abort(self) -> None:
        self.finish_reason = "abort"
        self.publish()

    def publish(self) -> None:
        piece = self._piece
        if piece.token_ids or self.finish_reason is not None:
            piece.text = self._text.take(final=self.finish_reason is not None)
            piece.finish_reason = self.finish_reason
            self._piece = self._new_piece()
            self.stream.publish(piece)

    def _new_piece(self) -> CompletionOutput:
        return CompletionOutput(self.index, logprobs=None if self._params.logprobs is None else [])

    def _sample(self, logits: Logits, drafted: int | None = None) -> int:
        may_end = self._matcher is None or self._matcher.is_complete
        if self._matcher is not None:
            logits = logits[: self._vocabulary.size]
        unmasked = logits if self._tracer is None else logits.copy()
        if self._matcher is not None:
            self._fill_mask(may_end)
            self._apply_mask(logits)
        unadjusted = None if self._params.logprobs is None else logits.copy()
        token = self._pick(logits, may_end)
        if unadjusted is not None:
            self._record_logprobs(ranked_logprobs(unadjusted, token, self._params.logprobs or 0))
        if self._tracer is not None:
            self._piece.trace.append(self._tracer.explain(unmasked, self._mask, token, self._pick, may_end, drafted))
        self._append(token, may_end)
        return token

    def _pick(self, logits: Logits, may_end: bool) -> int:
        self._sampler.adjust(logits, self._output)
        if self._matcher is not None and self._sampler.processors:
            self._apply_mask(logits)  # a processor may have raised a forbidden token again
        if may_end and len(self._output) < self._params.min_tokens:
            self._forbid_ending(logits)
        return self._sampler.pick(logits, len(self._output))

    def _fill_mask(self, may_end: bool) -> None:
        assert self._matcher is not None
        start = time.perf_counter()
        self._matcher.fill_bitmask(self._mask, 0)
        for token in self._stop_tokens if may_end else ():  # they count as further end tokens
            if token < self._vocabulary.size:
                self._mask.view(np.uint32)[0, token // 32] |= np.uint32(1 << token % 32)
        self._metrics.mask_seconds += time.perf_counter() - start

    def _apply_mask(self, logits: Logits) -> None:
        start = time.perf_counter()
        apply_bitmask(logits[None], self._mask)
        self._metrics.mask_seconds += time.perf_counter() - start

    def _forbid_ending(self, logits: Logits) -> None:
        endings = [token for token in self._end_tokens + self._stop_tokens if token < len(logits)]
        scores = logits[endings]
        logits[endings] = -np.inf
        if logits.max() == -np.inf:  # the constraint leaves nothing else, and outranks min_tokens
            logits[endings] = scores

    def _record_logprobs(self, ranked: list[tuple[int, float, int]]) -> None:
        top: TopLogprobs = {}
        for token, logprob, rank in ranked:
            spelling = self._spelling(token)
            top[token] = Logprob(logprob, rank, spelling.decode(errors="replace"), spelling)
        assert self._piece.logprobs is not None
        self._piece.logprobs.append(top)

    def _append(self, token: int, may_end: bool) -> None:
        self.tokens.append(token)
        self._output.append(token)
        self._piece.token_ids.append(token)
        if token in self._end_tokens:
            self._accept(token)
            self._stop(None)
        elif may_end and token in self._stop_tokens:
            if self._matcher is None and self._params.include_stop_str_in_output:
                self._text.append(self._visible_spelling(token))
            self._stop(token)
        else:
            self._accept(token)
            self._text.append(self._visible_spelling(token))
            may_stop = self._params.stop and len(self._output) > self._params.min_tokens
            stop_string = self._text.cut_at_stop_string(self._may_end_at) if may_stop else None
            if stop_string is not None:
                self._stop(stop_string)
            elif len(self._output) == self._request.max_tokens:
                self.finish_reason = "length"

    def _accept(self, token: int) -> None:
        if self._matcher is not None:
            start = time.perf_counter()
            if not self._matcher.accept(token):
                raise GenerationError(f"the backend refused token {token}, which its own mask had allowed")
            self._metrics.mask_seconds += time.perf_counter() - start

    def _stop(self, reason: str | int | None) -> None:
        was_steered = self._matcher is not None and self._matcher.was_steered_by_budget
        self.finish_reason = "length" if was_steered else "stop"
        self._piece.stop_reason = reason

    def _may_end_at(self, dropped_tokens: int, rest: bytes) -> bool:
        """A stop string counts only where the text that it leaves satisfies the constraint."""
        if self._matcher is None:
            return True
        trial = self._matcher.fork()
        trial.rollback(dropped_tokens)
        tokens = self._vocabulary.encode(rest)
        return self._vocabulary.decode(tokens) == rest and all(map(trial.accept, tokens)) and trial.is_complete

    def _end_if_nothing_else_can_follow(self) -> None:
        """When the mask holds one end token alone, no logits can change the pick: save the forward pass."""
        needs_logits = self._sampler.processors or self._tracer is not None
        if self._matcher is None or needs_logits or not self._matcher.is_complete:
            return
        self._fill_mask(True)
        if np.count_nonzero(allowed_tokens(self._mask, self._vocabulary.size)) == 1:
            self._sample(np.zeros(self._vocabulary.size, np.float32))

    def _spelling(self, token: int) -> bytes:
        return self._vocabulary.tokens[token] or self._special_spellings.get(token, b"")

    def _visible_spelling(self, token: int) -> bytes:
        # Under a constraint a special token appears only where the constraint names it, so it is part of the answer.
        if self._params.skip_special_tokens and self._matcher is None:
            return self._vocabulary.tokens[token] or b""
        return self._spelling(token)
