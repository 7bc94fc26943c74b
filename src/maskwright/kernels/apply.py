"""Set the logits of forbidden tokens to minus infinity, in place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def apply_bitmask(logits: Any, mask: Any, indices: Sequence[int] | None = None) -> None:
    """Row i of `mask` applies to row i of `logits`; `indices` names the rows, and the default is all of them."""
    words = np.atleast_2d(np.asarray(mask))
    table = logits[None] if logits.ndim == 1 else logits
    if words.dtype != np.int32:
        raise TypeError(f"the mask must be int32, not {words.dtype}")
    if indices is None and len(words) != len(table):
        raise ValueError(f"the mask has {len(words)} rows and the logits have {len(table)}")
    for row in range(len(table)) if indices is None else indices:
        forbidden = np.unpackbits(words[row].view(np.uint8), count=table.shape[1], bitorder="little") == 0
        if isinstance(table, np.ndarray):
            table[row][forbidden] = -np.inf
        else:
            import torch

            table[row].masked_fill_(torch.from_numpy(forbidden).to(table.device), -np.inf)
