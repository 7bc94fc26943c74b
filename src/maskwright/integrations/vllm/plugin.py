"""Teach vLLM the backend name "maskwright".

vLLM has no registry of backends, so a few of its functions are wrapped. Each wrapper calls the
original unless this backend is selected.
"""

import inspect
import logging
import pkgutil
from functools import cache, partial, wraps
from importlib import import_module
from importlib.metadata import version
from typing import Any, Literal, get_args

NAME = "maskwright"
TESTED_VERSIONS = "0.32 and 0.33"

logger = logging.getLogger(__name__)

_PARAMS = "vllm.sampling_params:SamplingParams"
_MANAGER = "vllm.v1.structured_output:StructuredOutputManager"
_GRAMMAR = "vllm.v1.structured_output.backend_types:StructuredOutputGrammar"
# What the plugin wraps, replaces or implements, with the parameters that it expects there.
_SIGNATURES = {
    f"{_PARAMS}._validate_structured_outputs": "self model_config structured_outputs_config tokenizer",
    "vllm.v1.structured_output.backend_xgrammar:validate_xgrammar_grammar": "sampling_params",
    f"{_MANAGER}.__init__": "self vllm_config",
    f"{_MANAGER}._create_grammar": "self request",
    f"{_MANAGER}.validate_tokens": "self request spec_tokens",
    f"{_GRAMMAR}.accept_tokens": "self request_id tokens",
    f"{_GRAMMAR}.validate_tokens": "self tokens",
    f"{_GRAMMAR}.rollback": "self num_tokens",
    f"{_GRAMMAR}.fill_bitmask": "self bitmask batch_index",
}


def register() -> None:
    """The entry point, which vLLM calls in each of its processes. It must not fail for other backends."""
    try:
        _accept_name()
    except (AttributeError, ImportError, KeyError, TypeError, ValueError) as error:
        # vLLM now refuses the name by itself.
        logger.warning(_incompatibility(f"its configuration has changed: {error!r}"))
        return
    if not _moved_internals():
        _wrap_validation()
        _wrap_manager()


def _incompatibility(reason: str) -> str:
    return f"the {NAME} backend cannot run on vLLM {version('vllm')}, as {reason}. It is tested on {TESTED_VERSIONS}."


@cache
def _moved_internals() -> list[str]:
    moved = []
    for path, parameters in _SIGNATURES.items():
        try:
            is_intact = list(inspect.signature(pkgutil.resolve_name(path)).parameters) == parameters.split()
        except (AttributeError, ImportError):
            is_intact = False
        if not is_intact:
            moved.append(path)
    return moved


def _unmet_imports() -> list[str]:
    try:
        grammar = import_module("maskwright.integrations.vllm.backend").Grammar
    except ImportError as error:
        return [str(error)]
    return [f"{_GRAMMAR}.{name}" for name in sorted(grammar.__abstractmethods__)]


def _accept_name() -> None:
    from pydantic.dataclasses import rebuild_dataclass
    from vllm.config import StructuredOutputsConfig

    field = StructuredOutputsConfig.__dataclass_fields__["backend"]
    validator = StructuredOutputsConfig.__pydantic_decorators__.model_validators["_validate_structured_output_config"]
    check_own_backends = validator.func

    def check(config: Any) -> Any:
        if config.backend != NAME:
            return check_own_backends(config)
        _select()
        return config

    names = Literal[*get_args(field.type), NAME]  # type: ignore[valid-type]
    field.type = StructuredOutputsConfig.__annotations__["backend"] = names
    StructuredOutputsConfig.__pydantic_fields__["backend"].annotation = names
    validator.func = check
    rebuild_dataclass(StructuredOutputsConfig, force=True)


@cache
def _select() -> None:
    """Runs at start-up, once the configuration names this backend."""
    if moved := _moved_internals() or _unmet_imports():
        raise ValueError(_incompatibility(f"these have changed: {', '.join(moved)}"))
    from pydantic.dataclasses import rebuild_dataclass
    from vllm.config import VllmConfig
    from vllm.v1.structured_output import backend_xgrammar

    from maskwright.integrations.settings import host_limits
    from maskwright.integrations.vllm.constraints import finishes_within_budget

    # Bad settings show now.
    finishes_within_budget(None)
    host_limits()
    rebuild_dataclass(VllmConfig, force=True)  # it holds a copy of the old validator
    validate_with_xgrammar = backend_xgrammar.validate_xgrammar_grammar

    # The HTTP layer asks xgrammar about tags before a backend is assigned, and would refuse some that we enforce.
    def validate_if_assigned(sampling_params: Any) -> None:
        if sampling_params.structured_outputs._backend is not None:
            validate_with_xgrammar(sampling_params)

    backend_xgrammar.validate_xgrammar_grammar = wraps(validate_with_xgrammar)(validate_if_assigned)


def _wrap_validation() -> None:
    from vllm.sampling_params import SamplingParams

    original = SamplingParams._validate_structured_outputs

    @wraps(original)
    def validate(self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> None:
        if self.structured_outputs is None or getattr(structured_outputs_config, "backend", None) != NAME:
            original(self, model_config, structured_outputs_config, tokenizer)
            return
        from maskwright.integrations.vllm.backend import validate_request

        validate_request(self, model_config, structured_outputs_config, tokenizer)
        self.structured_outputs._backend = NAME

    SamplingParams._validate_structured_outputs = validate


def _wrap_manager() -> None:
    from vllm.v1.structured_output import StructuredOutputManager

    original = StructuredOutputManager.__init__

    @wraps(original)
    def initialize(self: Any, vllm_config: Any) -> None:
        original(self, vllm_config)
        if vllm_config.structured_outputs_config.backend == NAME and not vllm_config.model_config.skip_tokenizer_init:
            from maskwright.integrations.vllm.backend import Backend
            from maskwright.integrations.vllm.drafts import draft_for, uses_our_drafts

            self.backend = Backend(vllm_config, self.tokenizer)
            # vLLM's own method passes on neither the request's options nor its budget.
            self._create_grammar = self.backend.create_grammar
            if uses_our_drafts(vllm_config):
                self.validate_tokens = partial(draft_for, vllm_config.num_speculative_tokens)

    StructuredOutputManager.__init__ = initialize
