"""The caller's mask, checked. Backends write to it through raw views and pointers, so nothing else may reach them."""

from typing import Any

import numpy as np


class MaskRow:
    """The part of one row that stands for tokens: as bytes, and on demand as an int32 array or an address."""

    def __init__(self, view: memoryview, padding: memoryview | None = None) -> None:
        self.view = view
        self.padding = padding
        self._words: Any = None
        self._address = 0

    @property
    def words(self) -> Any:
        if self._words is None:
            self._words = np.frombuffer(self.view, np.int32)
        return self._words

    @property
    def address(self) -> int:
        if self._address == 0:
            self._address = self.words.ctypes.data
        return self._address


class _OpenMask:
    def __init__(self, source: Any, row_bytes: int) -> None:
        array = mask_array(source)
        self.source = source
        # A tensor can be given other storage in place.
        self.tensor_address: int = source.data_ptr() if hasattr(source, "data_ptr") else 0
        self.rows: list[MaskRow | None] = [None] * len(array)
        self._row_bytes = row_bytes
        self._width: int = array.shape[1] * 4
        if self._width < row_bytes:
            raise ValueError(f"a mask for this vocabulary has the shape [rows, {row_bytes // 4}], not {array.shape}")
        self.zeros = bytes(self._width - row_bytes)
        self._array: Any = array
        # Slicing bytes is several times quicker than indexing the array, and some hosts make a mask for each step.
        self._flat = memoryview(array).cast("B") if array.size and array.flags.c_contiguous else None

    def cut(self, index: int) -> MaskRow:
        if self._flat is None:
            whole = memoryview(self._array[index]).cast("B")
        else:
            whole = self._flat[index * self._width : (index + 1) * self._width]
        if self._width == self._row_bytes:
            return MaskRow(whole)
        return MaskRow(whole[: self._row_bytes], whole[self._row_bytes :])


class MaskRows:
    """Remembers the mask last used, since hosts pass the same one at every step. Threads may share it."""

    def __init__(self, row_bytes: int) -> None:
        self._row_bytes = row_bytes
        self._last = _OpenMask(np.empty((0, row_bytes // 4), np.int32), row_bytes)

    def row(self, mask: Any, index: int) -> MaskRow:
        """A row to fill. Where the mask is wider than the vocabulary, the rest of the row is cleared."""
        opened = self._last
        if mask is not opened.source or (opened.tensor_address != 0 and mask.data_ptr() != opened.tensor_address):
            opened = self._last = _OpenMask(mask, self._row_bytes)
        if not 0 <= index < len(opened.rows):
            raise IndexError(f"row {index} is outside a mask of {len(opened.rows)} rows")
        row = opened.rows[index]
        if row is None:
            row = opened.rows[index] = opened.cut(index)
        if row.padding is not None:
            row.padding[:] = opened.zeros
        return row


def mask_array(mask: Any) -> Any:
    """A writable int32 view of shape [rows, words]. Only a buffer or a tensor will do: a copy would lose the mask."""
    array = mask.numpy() if hasattr(mask, "data_ptr") else np.asarray(memoryview(mask))
    dtype = array.dtype
    if dtype.kind not in "iu" or dtype.itemsize != 4 or not dtype.isnative:
        raise TypeError(f"a mask holds 32-bit integers, not {dtype}")
    if array.ndim == 1:
        array = array[np.newaxis]
    if array.ndim != 2:
        raise ValueError(f"a mask has the shape [rows, words], not {array.shape}")
    flags = array.flags
    has_whole_rows = flags.c_contiguous or (array[0].flags.c_contiguous and abs(array.strides[0]) >= array[0].nbytes)
    if not (flags.writeable and flags.aligned and has_whole_rows):
        raise ValueError("a mask must be writable and aligned, with contiguous rows that do not overlap")
    return array if dtype.kind == "i" else array.view(np.int32)
