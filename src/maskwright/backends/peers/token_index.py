"""Finds the few tokens that can touch a reasoning marker, without a pass over the vocabulary in Python."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.bitmasks import Words, text_words, unpack, words_of

BLANK_BYTES: Final = b" \t\r\n"
_NO_BYTE: Final = -1


class TokenIndex:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.text_words = text_words(vocabulary)
        self.end_words = words_of(vocabulary.eos_token_ids, vocabulary)
        spellings = [spelled or b"" for spelled in vocabulary.tokens]
        self._all_bytes = np.frombuffer(b"".join(spellings), np.uint8)
        self._token_ends = np.cumsum([len(spelled) for spelled in spellings])
        self._first = _first_bytes(spellings)
        self._first_visible = _first_bytes([spelled.lstrip(BLANK_BYTES) for spelled in spellings])

    def containing(self, byte: int) -> list[int]:
        tokens = np.searchsorted(self._token_ends, np.flatnonzero(self._all_bytes == byte), "right")
        return sorted(set(tokens.tolist()))

    def starting_with(self, byte: int) -> list[int]:
        return _flagged(self._first == byte)

    def blank_then(self, next_bytes: set[int]) -> list[int]:
        """Tokens that start with blank space, and end there or could go on with one of these bytes."""
        matches = np.isin(self._first, list(BLANK_BYTES))
        if next_bytes.isdisjoint(BLANK_BYTES):
            matches &= np.isin(self._first_visible, [_NO_BYTE, *next_bytes])
        return _flagged(matches)

    def first_bytes(self, words: Words) -> set[int]:
        return set(np.unique(self._first[unpack(words, self.vocabulary.size)]).tolist()) - {_NO_BYTE}


def _flagged(flags: NDArray[np.bool_]) -> list[int]:
    return list(np.flatnonzero(flags).tolist())


def _first_bytes(spellings: list[bytes]) -> NDArray[np.int16]:
    return np.array([spelled[0] if spelled else _NO_BYTE for spelled in spellings], np.int16)
