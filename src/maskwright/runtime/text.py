"""Turns token bytes into streamed text, holding back half characters and what may become a stop string."""

from __future__ import annotations

import codecs
from bisect import bisect_right
from collections.abc import Callable


class OutputText:
    def __init__(self, stop_strings: list[str], *, keep_stop_string: bool) -> None:
        self._stops = [stop.encode() for stop in stop_strings]
        self._keep_stop_string = keep_stop_string
        self._data = bytearray()
        self._token_ends = [0]
        self._taken = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def append(self, token_bytes: bytes) -> None:
        self._data += token_bytes
        self._token_ends.append(len(self._data))

    def cut_at_stop_string(self, may_end: Callable[[int, bytes], bool]) -> str | None:
        """Cut the text at the first stop string that the last token completed, and return that string.

        `may_end(n, rest)` says whether the text may end with its last `n` tokens replaced by the bytes `rest`.
        """
        found = []
        for stop in self._stops:
            start = self._data.find(stop, max(self._token_ends[-2] - len(stop) + 1, 0))
            while start >= 0:
                found.append((start + len(stop), start, stop))
                start = self._data.find(stop, start + 1)
        for end, start, stop in sorted(found):
            cut = end if self._keep_stop_string else start
            whole = bisect_right(self._token_ends, cut) - 1
            if may_end(len(self._token_ends) - 1 - whole, bytes(self._data[self._token_ends[whole] : cut])):
                del self._data[cut:]
                return stop.decode()
        return None

    def take(self, *, final: bool) -> str:
        """The text that has become certain since the last call. A character that the end cuts in two is dropped."""
        end = len(self._data) if final else self._start_of_possible_stop()
        piece = self._decoder.decode(self._data[self._taken : end])
        self._taken = end
        return piece

    def _start_of_possible_stop(self) -> int:
        earliest = len(self._data)
        for stop in self._stops:
            start = self._data.find(stop[0], max(self._taken, len(self._data) - len(stop) + 1))
            while start >= 0 and not stop.startswith(self._data[start:]):
                start = self._data.find(stop[0], start + 1)
            if start >= 0:
                earliest = min(earliest, start)
        return earliest
