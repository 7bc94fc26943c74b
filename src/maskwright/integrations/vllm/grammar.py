"""One request's matcher, behind vLLM's interface."""

import weakref
from collections.abc import Collection
from typing import Any

from vllm.v1.request import RequestStatus
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

from maskwright.backends.protocol import Constraint
from maskwright.integrations.hosted import HostedMatcher


class Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    def __init__(self, constraint: Constraint, stop_token_ids: Collection[int], max_tokens: int | None = None) -> None:
        self.hosted = HostedMatcher(constraint, stop_token_ids, max_tokens)

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        return all(map(self.hosted.accept, tokens))

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self.hosted.validate(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self.hosted.rollback(num_tokens)

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        self.hosted.fill_bitmask(bitmask, batch_index)

    def is_terminated(self) -> bool:
        return self.hosted.matcher.is_terminated

    def reset(self) -> None:
        self.hosted.reset()


class BudgetedGrammar(Grammar):
    """Closes the output within `budget` tokens, of which reasoning, unseen by the grammar, may use some."""

    def __init__(self, constraint: Constraint, request: Any, budget: int, draft_limit: int) -> None:
        super().__init__(constraint, request.sampling_params.all_stop_token_ids, budget)
        self._request: Any = weakref.proxy(request)  # the request owns this grammar
        self._budget = budget
        self._draft_limit = draft_limit
        self._tokens: list[int] = []
        self._has_filled = False

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        self._tokens += tokens
        if not super().accept_tokens(request_id, tokens):
            del self._tokens[-1:]  # vLLM goes on after a refusal only if it was of a single draft token
            return False
        request = self._request
        # With this status vLLM decodes the end token too, so it may be set only where special tokens are hidden.
        can_report = request.status == RequestStatus.FINISHED_STOPPED and request.sampling_params.skip_special_tokens
        if can_report and self.hosted.matcher.was_steered_by_budget:
            request.status = RequestStatus.FINISHED_LENGTH_CAPPED
        return True

    def rollback(self, num_tokens: int) -> None:
        del self._tokens[len(self._tokens) - num_tokens :]
        super().rollback(num_tokens)

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        if not (self._has_filled and self._tokens):
            self._has_filled = True
            self._deduct_reasoning()
        super().fill_bitmask(bitmask, batch_index)

    def reset(self) -> None:
        self._tokens.clear()
        super().reset()

    def _deduct_reasoning(self) -> None:
        request = self._request
        spent = request.num_output_tokens
        if request.structured_output_request.reasoning_ended is False:
            spent += self._draft_limit  # the reasoning ends somewhere in this step's drafts
        if spent:  # if the answer no longer fits, the limit cuts it off, and the finish reason says so
            self.hosted.change_budget(max(1, self._budget - spent), self._tokens)
