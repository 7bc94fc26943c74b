"""Finds where the end of one text occurred in another, in a time that does not depend on their lengths."""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, u8

GRAM_BYTES: Final = 4
_CANDIDATES: Final = 16
_MOST_SLOTS: Final = 1 << 16


class Ngrams:
    """A growing text with a hash chain through the places that end in the same four bytes, as in LZ77."""

    def __init__(self, expected_bytes: int) -> None:
        slots = 256
        while slots < min(expected_bytes, _MOST_SLOTS):
            slots *= 2
        self._text = vec[u8]()
        self._latest = vec[i32]([0] * slots)  # by hash: the last place, as the length of the text up to it
        self._earlier = vec[i32]([0])  # by place: the one before it with the same hash
        self._gram: i64 = 0

    def extend(self, data: bytes) -> None:
        for index in range(len(data)):
            self._text = append(self._text, data[index])
            self._gram = (self._gram & 0xFFFFFF) << 8 | i64(data[index])
            slot = self._slot(self._gram)
            self._earlier = append(self._earlier, self._latest[slot])
            self._latest[slot] = i32(len(self._text))

    def after(self, context: bytes, count: int) -> tuple[int, bytes]:
        """The length of the longest end of `context` that was found, and up to `count` bytes that followed it."""
        size: i64 = len(context)
        if size < GRAM_BYTES:
            return 0, b""
        text = self._text
        gram: i64 = int.from_bytes(context[size - GRAM_BYTES :], "big")
        place = i64(self._latest[self._slot(gram)])
        best_place: i64 = 0
        longest: i64 = GRAM_BYTES - 1
        for _ in range(_CANDIDATES):
            length: i64 = 0
            while length < size and length < place and i64(text[place - length - 1]) == context[size - length - 1]:
                length += 1
            if length > longest and place < len(text):
                longest = length
                best_place = place
            place = i64(self._earlier[place])
        if best_place == 0:
            return 0, b""
        return longest, bytes(memoryview(text[best_place : best_place + count]))

    def _slot(self, gram: i64) -> i64:
        return (gram * 0x2F0B4C47 >> 24) & (len(self._latest) - 1)
