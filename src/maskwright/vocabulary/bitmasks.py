"""Sets of tokens as the words of a mask."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from maskwright.vocabulary.vocabulary import Vocabulary

Words: TypeAlias = NDArray[np.int32]


def pack(allowed: NDArray[np.bool_]) -> Words:
    """The mask words for one flag per token."""
    return np.packbits(np.pad(allowed, (0, -len(allowed) % 32)), bitorder="little").view(np.int32)


def unpack(words: Words, size: int) -> NDArray[np.bool_]:
    return np.unpackbits(words.view(np.uint8), count=size, bitorder="little").view(np.bool_)


def words_of(tokens: Iterable[int], vocabulary: Vocabulary) -> Words:
    allowed = np.zeros(vocabulary.size, np.bool_)
    allowed[list(tokens)] = True
    return pack(allowed)


def text_words(vocabulary: Vocabulary) -> Words:
    """Every token that spells text."""
    return pack(np.fromiter(map(bool, vocabulary.tokens), np.bool_, vocabulary.size))


def is_set(words: Words, token: int) -> bool:
    return bool(int(words[token >> 5]) >> (token & 31) & 1)


def allow(words: Words, token: int) -> None:
    words.view(np.uint32)[token >> 5] |= np.uint32(1 << (token & 31))
