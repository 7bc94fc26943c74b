"""Check requests in vLLM's front end, and compile them in its engine."""

from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import torch
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import check_json_nesting

from maskwright.backends.compiler import Compiler
from maskwright.errors import ConstraintError
from maskwright.integrations.settings import host_limits
from maskwright.integrations.vllm.constraints import finishes_within_budget, spec_of
from maskwright.integrations.vllm.grammar import BudgetedGrammar, Grammar
from maskwright.vocabulary import Vocabulary

_compilers: WeakKeyDictionary[Any, Compiler] = WeakKeyDictionary()
_compilers_lock = Lock()


def validate_request(sampling_params: Any, model_config: Any, server_config: Any, tokenizer: Any) -> None:
    """Compiling is cheap, and only an error raised here reaches the client as a 400 on every version."""
    if model_config.is_diffusion:
        raise VLLMValidationError("structured outputs need a model that writes from left to right")
    if tokenizer is None:
        raise VLLMValidationError("structured outputs need a tokenizer, and skip_tokenizer_init is set")
    check_json_nesting(sampling_params.structured_outputs.json)  # vLLM has to send it to another process
    try:
        spec = spec_of(sampling_params.structured_outputs, server_config)
        constraint = _compiler_for(model_config, tokenizer).compile(spec)
        if finishes_within_budget(sampling_params.extra_args):
            constraint.matcher(sampling_params.max_tokens)
    except ConstraintError as error:
        raise VLLMValidationError(str(error), parameter="structured_outputs") from None


class Backend:
    """Takes the place of a StructuredOutputBackend in vLLM's manager."""

    def __init__(self, vllm_config: Any, tokenizer: Any) -> None:
        self._config = vllm_config
        self._compiler = _compiler_for(vllm_config.model_config, tokenizer)

    def create_grammar(self, request: Any) -> Grammar:
        params = request.sampling_params
        constraint = self._compiler.compile(spec_of(params.structured_outputs, self._config.structured_outputs_config))
        if finishes_within_budget(params.extra_args):
            budget = min(request.max_tokens, self._config.model_config.max_model_len - request.num_prompt_tokens)
            return BudgetedGrammar(constraint, request, budget, self._config.num_speculative_tokens)
        return Grammar(constraint, params.all_stop_token_ids)

    def allocate_token_bitmask(self, max_num_seqs: int) -> torch.Tensor:
        return torch.from_numpy(self._compiler.vocabulary.allocate_bitmask(max_num_seqs))

    def destroy(self) -> None:
        del self._compiler


def _compiler_for(model_config: Any, tokenizer: Any) -> Compiler:
    with _compilers_lock:
        if tokenizer not in _compilers:
            listed = model_config.try_get_generation_config().get("eos_token_id")
            candidates = [tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
            end_ids = [token for token in candidates if token is not None]
            vocabulary = Vocabulary.from_tokenizer(tokenizer, end_ids, model_config.get_vocab_size())
            _compilers[tokenizer] = Compiler(vocabulary, limits=host_limits())
        return _compilers[tokenizer]
