"""From text, token ids or a conversation to a checked list of tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from maskwright.runtime.errors import PromptTooLongError, RequestError
from maskwright.runtime.sampling_params import check_unicode
from maskwright.vocabulary import Vocabulary

Prompt = str | Sequence[int] | Mapping[str, Any]
"""Text, token ids, or vLLM's dictionary of "prompt", "prompt_token_ids" or both."""

Conversation = Sequence[Mapping[str, Any]]


class PromptReader:
    def __init__(self, tokenizer: Any, vocabulary: Vocabulary, input_size: int, max_model_len: int) -> None:
        self._tokenizer = tokenizer
        self._input_size = input_size
        self._max_model_len = max_model_len
        spellings = (*filter(None, vocabulary.tokens), *vocabulary.special_tokens)
        self._most_characters = max_model_len * max(map(len, spellings))

    def read(self, prompt: Prompt) -> tuple[str | None, list[int]]:
        """The prompt's text, if it has one, and its tokens."""
        text: object = prompt if isinstance(prompt, str) else None
        given: object = None if isinstance(prompt, str) else prompt
        if isinstance(prompt, Mapping):
            for key in prompt.keys() - {"prompt", "prompt_token_ids"}:
                raise RequestError(f"a prompt's {key!r} is not supported", "prompt")
            text, given = prompt.get("prompt"), prompt.get("prompt_token_ids")
        if given is None and isinstance(text, str):
            given = self._encode(text, "prompt", add_special_tokens=True)
        if not isinstance(given, Sequence) or not isinstance(text, str | None):
            raise RequestError("a prompt must be text or a list of token ids", "prompt")
        self._check_length(len(given), "prompt")
        for token in given:
            if not isinstance(token, int | Integral) or not 0 <= int(token) < self._input_size:
                raise RequestError(f"{token!r} in the prompt is no token id below {self._input_size}", "prompt")
        return text, [int(token) for token in given]

    def render_chat(self, messages: Conversation, options: dict[str, Any]) -> dict[str, Any]:
        if not messages or not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise RequestError("a conversation must be a list of messages, each with a role", "messages")
        if not (options.get("chat_template") or self._tokenizer.chat_template):
            raise RequestError("this model has no chat template: send a plain prompt, or give a template", "messages")
        try:
            text = self._tokenizer.apply_chat_template(list(messages), tokenize=False, **options)
        except Exception as error:  # a template is a program, and may raise anything on a message that it dislikes
            raise RequestError(f"the chat template refuses these messages: {error}", "messages") from error
        tokens = self._encode(text, "messages", add_special_tokens=False)  # the template has written them
        self._check_length(len(tokens), "messages")
        return {"prompt": text, "prompt_token_ids": tokens}

    def _encode(self, text: str, param: str, *, add_special_tokens: bool) -> list[int]:
        if len(text) > self._most_characters:
            raise self._too_long(f"{len(text)} characters", param)
        check_unicode(text, param)
        return list(self._tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False))

    def _check_length(self, count: int, param: str) -> None:
        if not count:
            raise RequestError("the prompt is empty", param)
        if count >= self._max_model_len:
            raise self._too_long(f"{count} tokens", param)

    def _too_long(self, size: str, param: str) -> RequestError:
        limit = f"the model's maximum context length is {self._max_model_len} tokens, the output included"
        return PromptTooLongError(f"the prompt is too long: it has {size}, and {limit}", param)
