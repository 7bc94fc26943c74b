"""SGLang's grammar backend and grammar object, on the native engine."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving
from sglang.srt.speculative import spec_utils
from sglang.srt.utils.common import is_pin_memory_available

from maskwright.backends.compiler import Compiler
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec, Grammar, Regex
from maskwright.integrations.hosted import HostedMatcher
from maskwright.integrations.settings import host_limits
from maskwright.integrations.sglang.constraints import ANY_JSON, read_schema, read_tag
from maskwright.kernels.apply import apply_bitmask
from maskwright.vocabulary import Vocabulary

_is_speculating = ContextVar("is_speculating", default=False)


def create_backend(tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None) -> Any:
    settings = get_serving()
    end_ids = sorted({*(eos_token_ids or ()), tokenizer.eos_token_id} - {None})
    backend = Backend(Vocabulary.from_tokenizer(tokenizer, end_ids, vocab_size), settings)
    _mark_speculation()
    if settings.reasoning_parser:
        # SGLang adds this wrapper to its own backends only.
        parser = ReasoningParser(model_type=settings.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
        if parser.detector.get_think_end_token_ids(tokenizer):
            return _ReasoningBackend(backend, parser, tokenizer, settings.enable_strict_thinking)
    return backend


@cache
def _mark_speculation() -> None:
    """SGLang ends a request whose sampled token raises, but does not survive an exception for a draft token."""
    traverse_tree = spec_utils.traverse_tree

    @wraps(traverse_tree)
    def traverse(*arguments: Any, **keywords: Any) -> Any:
        before = _is_speculating.set(True)
        try:
            return traverse_tree(*arguments, **keywords)
        finally:
            _is_speculating.reset(before)

    spec_utils.traverse_tree = traverse


class _Masks:
    """SGLang looks for these on a backend as well as on its grammars."""

    @staticmethod
    def allocate_vocab_mask(vocab_size: int, batch_size: int, device: object) -> torch.Tensor:
        shape = (batch_size, (vocab_size + 31) // 32)
        return torch.full(shape, -1, dtype=torch.int32, device="cpu", pin_memory=is_pin_memory_available())

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: str | torch.device) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        apply_bitmask(logits, vocab_mask)


class _Uncached:
    def set_cache(self, key: object, value: object) -> None:
        """SGLang's cache has no bound; the compiler's has."""


class GrammarObject(_Masks, BaseGrammarObject):  # type: ignore[misc]
    def __init__(self, hosted: HostedMatcher, kind: str) -> None:
        super().__init__()
        self._hosted = hosted
        self.grammar_stats = GrammarStats(dispatch_type=kind)

    def accept_token(self, token: int) -> None:
        self.current_token = token
        if self._hosted.accept(token):
            return
        if not _is_speculating.get():
            raise ValueError(self._hosted.failure or f"the constraint does not allow token {token} here")
        self._hosted.pass_over()

    def rollback(self, k: int) -> None:
        self._hosted.rollback(k)

    def is_terminated(self) -> bool:
        return self._hosted.matcher.is_terminated

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self._hosted.fill_bitmask(vocab_mask, idx)

    def copy(self) -> "GrammarObject":
        """A grammar at the start, for another request."""
        return GrammarObject(self._hosted.restarted(), self.grammar_stats.dispatch_type)


class Backend(_Masks, _Uncached, BaseGrammarBackend):  # type: ignore[misc]
    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)

    def __init__(self, vocabulary: Vocabulary, settings: Any) -> None:
        super().__init__()
        self._compiler = Compiler(vocabulary, limits=host_limits())
        self._settings = settings
        self._compiler.compile(read_schema(ANY_JSON, settings))  # a bad whitespace setting shows at start-up

    def dispatch_json(self, key_string: str) -> Any:
        return self._dispatch("json", partial(read_schema, settings=self._settings), key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._dispatch("regex", Regex, key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._dispatch("ebnf", Grammar, key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._dispatch("structural_tag", partial(read_tag, settings=self._settings), key_string)

    def _dispatch(self, kind: str, read: Callable[[str], ConstraintSpec], text: str) -> Any:
        try:
            return GrammarObject(HostedMatcher(self._compiler.compile(read(text))), kind)
        except ConstraintError as error:
            return InvalidGrammarObject(str(error))


class _ReasoningBackend(_Uncached, ReasonerGrammarBackend):  # type: ignore[misc]
    pass
