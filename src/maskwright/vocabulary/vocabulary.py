"""What each token id stands for."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Final, NoReturn

import numpy as np
from numpy.typing import NDArray

from maskwright.vocabulary.readers import read_tokenizer

# The "surrogateescape" handler turns each byte that is no part of a whole character into one of these.
_STRAY_BYTES: Final = re.compile("([\udc80-\udcff]+)")


class Vocabulary:
    """The bytes of every token id, and which ids end a text.

    `tokens[id]` is None for a special token, an end token and padding up to `size`, the width of the logits.
    `special_tokens` maps the text of special tokens to their ids, so that a constraint can name them.
    `encode_text` is the tokenizer's own way to write text; without it the longest match is taken.
    """

    def __init__(
        self,
        tokens: Iterable[bytes | None],
        eos_token_ids: Iterable[int] | int,
        *,
        size: int | None = None,
        special_tokens: Mapping[str, int] | None = None,
        encode_text: Callable[[str], list[int]] | None = None,
    ) -> None:
        self.tokens: list[bytes | None] = _sized_tokens(tokens, size)
        self.size: int = len(self.tokens)
        end_ids = eos_token_ids if isinstance(eos_token_ids, Iterable) else [eos_token_ids]
        self.eos_token_ids: tuple[int, ...] = tuple(dict.fromkeys(map(operator.index, end_ids)))
        if not self.eos_token_ids:
            raise ValueError("a vocabulary needs at least one end token: pass eos_token_ids")
        self.special_tokens: dict[str, int] = {
            text: operator.index(token) for text, token in dict(special_tokens or {}).items()
        }
        if not all(isinstance(text, str) for text in self.special_tokens):
            raise TypeError("special_tokens maps the text of each token, as a str, to its id")
        for role, ids in (("end", self.eos_token_ids), ("special", tuple(self.special_tokens.values()))):
            for token in ids:
                if not 0 <= token < self.size:
                    raise ValueError(f"{role} token {token} is outside the vocabulary of {self.size} ids")
                self.tokens[token] = None
        self.tables: object | None = None  # the engine keeps what it derives from the tokens here
        self._encode_text = encode_text
        self._ids_by_bytes: dict[bytes | None, int] = {}
        self._longest_token_bytes = 0

    @staticmethod
    def from_tokenizer(
        tokenizer: object, eos_token_ids: Iterable[int] | int | None = None, size: int | None = None
    ) -> Vocabulary:
        """Reads a tokenizer of transformers, tokenizers, tiktoken, sentencepiece or mistral-common.

        `eos_token_ids` defaults to the tokenizer's own end token, and `size` to its number of ids.
        """
        table = read_tokenizer(tokenizer)
        if eos_token_ids is None:
            if table.eos_token_id is None:
                raise ValueError("this tokenizer does not name its end token: pass eos_token_ids")
            eos_token_ids = table.eos_token_id
        if size is not None:
            table.drop_added_tokens_from(size)
        return Vocabulary(
            table.tokens, eos_token_ids, size=size, special_tokens=table.special_tokens, encode_text=table.encode_text
        )

    def __repr__(self) -> str:
        return f"Vocabulary(size={self.size}, eos_token_ids={self.eos_token_ids})"

    def allocate_bitmask(self, rows: int = 1) -> NDArray[np.int32]:
        """An int32 array of `rows` masks, with every token allowed."""
        return np.full((rows, (self.size + 31) // 32), -1, dtype=np.int32)

    def encode(self, text: bytes) -> list[int]:
        """The tokens that the tokenizer would write for `text` in the middle of a document.

        Their bytes join to `text`, or to a prefix of it where the vocabulary cannot spell the rest.
        """
        if not isinstance(text, bytes):
            raise TypeError(f"encode takes bytes, not {type(text).__name__}")
        try:
            return self._encode_characters(text.decode(), text)
        except UnicodeDecodeError:
            pass
        ids: list[int] = []
        for index, run in enumerate(_STRAY_BYTES.split(text.decode(errors="surrogateescape"))):
            run_bytes = run.encode(errors="surrogateescape")
            run_ids = self.encode_longest(run_bytes) if index % 2 else self._encode_characters(run, run_bytes)
            ids += run_ids
            if self.decode(run_ids) != run_bytes:
                break
        return ids

    def decode(self, token_ids: Iterable[int]) -> bytes:
        """The bytes that these tokens spell. Special tokens spell nothing."""
        tokens = self.tokens
        return b"".join([(tokens[id] or b"") if 0 <= id < self.size else self._refuse(id) for id in token_ids])

    def _refuse(self, token: int) -> NoReturn:
        raise IndexError(f"token {token} is outside the vocabulary of {self.size} ids")

    def _encode_characters(self, text: str, text_bytes: bytes) -> list[int]:
        if self._encode_text is None or not text:
            return self.encode_longest(text_bytes)
        # A tokenizer may drop a character, or write it as an unknown or end token: keep what is exact.
        ids = self._encode_text(text)
        offset = 0
        for index, token in enumerate(ids):
            spelled = self.tokens[token] if 0 <= token < self.size else None
            if spelled is None or not text_bytes.startswith(spelled, offset):
                ids = ids[:index]
                break
            offset += len(spelled)
        return ids if offset == len(text_bytes) else ids + self.encode_longest(text_bytes[offset:])

    def encode_longest(self, text: bytes) -> list[int]:
        """Like `encode`, but takes the longest token each time, without asking the tokenizer."""
        if text and not self._ids_by_bytes:
            self._longest_token_bytes = max(map(len, filter(None, self.tokens)), default=0)
            # Of two ids with the same bytes the later wins: SentencePiece lists its byte fallbacks first.
            self._ids_by_bytes = dict(zip(self.tokens, range(self.size), strict=True))
        ids: list[int] = []
        start = 0
        while start < len(text):
            for end in range(min(len(text), start + self._longest_token_bytes), start, -1):
                token = self._ids_by_bytes.get(text[start:end])
                if token is not None:
                    ids.append(token)
                    start = end
                    break
            else:
                break
        return ids


def _sized_tokens(given: Iterable[bytes | None], size: int | None) -> list[bytes | None]:
    """A checked copy of the tokens, `size` long, with None in place of empty bytes."""
    if isinstance(given, Mapping | Set):
        raise TypeError(f"the tokens must be listed in the order of their ids, not given as a {type(given).__name__}")
    entries: list[object] = list(given)
    if not set(map(type, entries)) <= {bytes, type(None)}:
        index = next(i for i, entry in enumerate(entries) if entry is not None and type(entry) is not bytes)
        raise TypeError(f"token {index} is {type(entries[index]).__name__}: a token is bytes, or None if special")
    tokens: list[bytes | None] = [entry or None for entry in entries]  # type: ignore[misc]
    if size is None:
        return tokens
    if operator.index(size) < 1 or any(tokens[size:]):
        raise ValueError(f"size {size} is too small for these {len(tokens)} tokens: it is the width of the logits")
    del tokens[size:]
    tokens += [None] * (size - len(tokens))
    return tokens
