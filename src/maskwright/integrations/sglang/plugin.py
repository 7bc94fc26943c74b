"""Register the grammar backend "maskwright" with SGLang."""

from typing import Any

NAME = "maskwright"


def register() -> None:
    """The entry point, which SGLang calls in each of its processes."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    register_grammar_backend(NAME, _create_backend)
    add_grammar_backend_choices([NAME])


def _create_backend(_server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None) -> Any:
    from maskwright.integrations.sglang.backend import create_backend

    return create_backend(tokenizer, vocab_size, eos_token_ids)
