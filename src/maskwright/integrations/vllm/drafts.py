"""The constraint's drafts, for vLLM's `custom_class` speculative method.

vLLM runs a proposer in the worker and shows it only tokens. So the proposer reserves the speculation,
and the drafts are written in the scheduler, at the point where it checks proposals against the grammar.
"""

from typing import Any

from maskwright.integrations.vllm.plugin import NAME


class DraftProposer:
    def __init__(self, vllm_config: Any) -> None:
        if vllm_config.structured_outputs_config.backend != NAME:
            raise ValueError(f"these drafts need --structured-outputs-config.backend {NAME}")

    def load_model(self, _target_model: object) -> None:
        """vLLM's CPU runner calls this on every proposer. There is nothing to load."""

    def propose(self, sampled_token_ids: list[list[int]], *_arguments: object, **_keywords: object) -> list[list[int]]:
        return [[] for _ in sampled_token_ids]


def uses_our_drafts(vllm_config: Any) -> bool:
    speculation = vllm_config.speculative_config
    return speculation is not None and speculation.model == f"{__name__}.{DraftProposer.__name__}"


def draft_for(limit: int, request: Any, _proposed: list[int]) -> list[int]:
    """Takes the place of the manager's `validate_tokens`. Free text and reasoning get no drafts."""
    structured = request.structured_output_request
    if structured is None or structured.reasoning_ended is False:
        return []
    drafts: list[int] = structured.grammar.hosted.draft(limit, request.prompt_token_ids or [])
    return drafts
