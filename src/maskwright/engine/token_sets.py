"""Sets of tokens as bits, and writing them into a row of a mask."""

import sys
from typing import Any, Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i32, i64, mypyc_attr, u8

from maskwright.limits import Meter

MAX_LISTED_IDS: Final = 64  # larger sets are kept as bits
_BYTE_SWAP: Final = 0 if sys.byteorder == "little" else 3  # masks are native 32-bit words


@mypyc_attr(acyclic=True)
class Bits:
    """Laid out as one row of a mask."""

    def __init__(self, id: int, data: vec[u8]) -> None:
        self.id = id
        self.data = data
        self.view = memoryview(data)

    def contains(self, id: int) -> bool:
        return int(self.data[(id >> 3) ^ _BYTE_SWAP]) >> (id & 7) & 1 != 0


class TokenSets:
    def __init__(self, size: int, meter: Meter) -> None:
        self.meter = meter
        self.row_bytes = (size + 31) // 32 * 4
        self.none = Bits(0, vec[u8](bytes(self.row_bytes)))
        self._count = 0
        self._unions: dict[int, Bits] = {}
        self._undo = vec[u8](bytes(1024))

    def release(self) -> None:
        self._unions.clear()

    def changed(self, base: Bits, removed: vec[i32], added: vec[i32]) -> Bits:
        data = vec[u8](base.view)
        for id in removed:
            data[i64(id >> 3) ^ _BYTE_SWAP] &= 255 - (u8(1) << u8(id & 7))
        return self._register(_with_ids(data, added))

    def passing(self, base: Bits, added: vec[i32]) -> Bits:
        """A set for one step, which no table may keep."""
        return Bits(-1, _with_ids(vec[u8](base.view), added))

    def of(self, ids: vec[i32]) -> Bits:
        return self.changed(self.none, vec[i32](), ids)

    def of_flags(self, flags: Any) -> Bits:
        """From an array with a byte for each bit of a row."""
        return self._register(vec[u8](np.packbits(flags, bitorder="little").view("<u4").astype("=u4").tobytes()))

    def union(self, left: Bits, right: Bits) -> Bits:
        if left is self.none or left is right:
            return right
        key = left.id << 30 | right.id
        found = self._unions.get(key)
        if found is None:
            joined = np.bitwise_or(left.view, right.view).tobytes()
            if joined == left.view.tobytes():
                found = left
            elif joined == right.view.tobytes():
                found = right
            else:
                found = self._register(vec[u8](joined))
            self._unions[key] = found
        return found

    def write(self, row: memoryview, base: Bits, ids: vec[i32]) -> None:
        """Set `ids` in the shared bits for the time of one copy: far cheaper than writing each into `row`."""
        data = base.data
        count: i64 = len(ids)
        if count > len(self._undo):
            self._undo = vec[u8](bytes(2 * count))
        undo = self._undo
        done: i64 = 0
        try:
            while done < count:
                id = ids[done]
                place = i64(id >> 3) ^ _BYTE_SWAP
                undo[done] = data[place]
                done += 1
                data[place] |= u8(1) << u8(id & 7)
            row[:] = base.view
        finally:
            while done > 0:
                done -= 1
                data[i64(ids[done] >> 3) ^ _BYTE_SWAP] = undo[done]

    def _register(self, data: vec[u8]) -> Bits:
        self.meter.spend(2)
        self._count += 1
        self.meter.nbytes += self.row_bytes + 400
        return Bits(self._count, data)


def _with_ids(data: vec[u8], ids: vec[i32]) -> vec[u8]:
    for id in ids:
        data[i64(id >> 3) ^ _BYTE_SWAP] |= u8(1) << u8(id & 7)
    return data
