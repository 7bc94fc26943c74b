"""Read a vLLM request's constraint and settings. Nothing here imports vLLM."""

import os
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from maskwright.backends.params import GuidedDecodingParams
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec, StructuralTag
from maskwright.integrations.tags import with_options

_BUDGET_VARIABLE = "MASKWRIGHT_FINISH_WITHIN_BUDGET"
_BOOLEAN = TypeAdapter(bool)


def spec_of(request_params: Any, server_config: Any) -> ConstraintSpec:
    """The constraint of a StructuredOutputsParams. The server's options apply to JSON, in tags too."""
    tag = request_params.structural_tag
    holds_json = request_params.json is not None or bool(request_params.json_object) or tag is not None
    whitespace_pattern = request_params.whitespace_pattern
    if request_params.disable_any_whitespace and whitespace_pattern is not None:
        raise ConstraintError("whitespace_pattern and disable_any_whitespace exclude each other")
    is_compact = request_params.disable_any_whitespace or (holds_json and server_config.disable_any_whitespace)
    if is_compact and whitespace_pattern is None:
        whitespace_pattern = ""  # vLLM's option means no whitespace at all
    closes_objects = request_params.disable_additional_properties or (
        holds_json and server_config.disable_additional_properties
    )
    params = GuidedDecodingParams(
        json=request_params.json,
        json_object=request_params.json_object,
        regex=request_params.regex,
        choice=request_params.choice,
        grammar=request_params.grammar,
        structural_tag=tag,
    )
    if tag is not None:
        return with_options(StructuralTag(tag).tag, whitespace_pattern, closes_objects)
    return replace(
        params, whitespace_pattern=whitespace_pattern, disable_additional_properties=closes_objects
    ).to_spec()


def finishes_within_budget(extra_args: dict[str, Any] | None) -> bool:
    """The request's `vllm_xargs` decide, or else the server's environment."""
    name = "finish_within_budget"
    value = (extra_args or {}).get(name)
    if value is None:
        name, value = _BUDGET_VARIABLE, os.environ.get(_BUDGET_VARIABLE) or False
    try:
        return _BOOLEAN.validate_python(value)
    except ValidationError:
        raise ConstraintError(f"{name} must be true or false, not {value!r}") from None
