"""Bitmask buffers, in the forms that the peers write to."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from maskwright.vocabulary import Vocabulary

Words: TypeAlias = NDArray[np.int32]


class MaskRows:
    """A checked view of a caller's mask. Peers write through raw pointers, so nothing unchecked may reach them."""

    __slots__ = ("address", "array", "count", "is_padded", "padding", "source", "stride", "words")

    def __init__(self, source: Any, words: int) -> None:
        # A buffer or a tensor gives a view. Anything else is refused, because a copy would lose the mask.
        array = source.numpy() if hasattr(source, "numpy") else np.asarray(memoryview(source))
        if array.ndim == 1:
            array = array[np.newaxis]
        if array.ndim != 2 or array.dtype.kind not in "iu" or array.itemsize != 4 or array.shape[1] < words:
            raise ValueError(f"a mask is int32 of shape [rows, {words}], got {array.dtype} of shape {array.shape}")
        if not (array.flags.writeable and array.flags.aligned and array[:1].flags.c_contiguous):
            raise ValueError("a mask must be writable, with contiguous rows")
        self.source = source
        self.array: Words = array.view(np.int32)[:, :words]
        self.padding: Words = array[:, words:]
        self.is_padded = array.shape[1] > words
        self.words = words
        self.count: int = array.shape[0]
        self.address: int = array.ctypes.data
        self.stride: int = array.strides[0]


def scratch_rows(vocabulary: Vocabulary) -> MaskRows:
    mask = vocabulary.allocate_bitmask()
    return MaskRows(mask, mask.shape[1])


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
