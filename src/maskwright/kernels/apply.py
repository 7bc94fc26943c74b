"""Set the logits of forbidden tokens to minus infinity, in place."""

import operator
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

_NUMPY_FLOATS = tuple(map(np.dtype, ("float16", "float32", "float64")))


def apply_bitmask(logits: Any, mask: Any, indices: Sequence[int] | Any | None = None) -> None:
    """Forbid in each row of `logits` the tokens whose bits are clear in the same row of `mask`.

    Both are NumPy arrays or torch tensors, with one row (1-D) or several (2-D). `indices` names the rows
    to mask; without it both must have the same number of rows. Logits beyond the mask's last bit are
    padding, and are forbidden. On CUDA, a mask and indices that are already on the device make the call
    safe to capture in a graph.
    """
    if isinstance(logits, np.ndarray):
        if logits.dtype not in _NUMPY_FLOATS:
            raise TypeError(f"the logits must be floating-point numbers, not {logits.dtype}")
        if not logits.flags.writeable:
            raise ValueError("the logits are read-only")
        _apply_on_cpu(logits.view(f"i{logits.itemsize}"), _numpy_minus_infinity(logits.dtype), mask, indices, threads=1)
    elif not _is_tensor(logits):
        raise TypeError(f"the logits must be a NumPy array or a torch tensor, not {type(logits).__name__}")
    else:
        integer, minus_infinity = _torch_minus_infinity(logits.dtype)
        if logits.is_cpu:
            threads = sys.modules["torch"].get_num_threads()
            _apply_on_cpu(logits.view(integer).numpy(), minus_infinity, mask, indices, threads)
        else:
            _apply_on_device(logits, mask, indices)


def _apply_on_cpu(logits: Any, minus_infinity: int, mask: Any, indices: Any, threads: int) -> None:
    if not isinstance(mask, np.ndarray) and _is_tensor(mask):
        mask = mask.numpy() if mask.is_cpu else mask.cpu().numpy()
    logits, mask = _as_tables(logits, mask, indices)
    rows = np.arange(len(logits), dtype=np.int64) if indices is None else _checked_rows(indices, logits, mask)
    mask_rows = _load_cpu_kernel()
    if logits.strides[1] == logits.itemsize:
        mask_rows(logits, mask, rows, minus_infinity, threads)
    else:
        contiguous = logits.copy()
        mask_rows(contiguous, mask, rows, minus_infinity, threads)
        logits[:] = contiguous


def _apply_on_device(logits: Any, mask: Any, indices: Any) -> None:
    import torch

    logits, mask = _as_tables(logits, mask, indices)
    if not logits.is_cuda:
        on_host = logits.cpu()
        apply_bitmask(on_host, mask, indices)
        logits.copy_(on_host)
        return
    from maskwright.kernels.cuda import mask_rows

    if _is_tensor(indices) and indices.is_cuda:
        if indices.ndim != 1 or indices.dtype not in (torch.int32, torch.int64):
            raise TypeError("the indices must be a 1-D tensor of int32 or int64")
    elif indices is not None:
        indices = torch.from_numpy(_checked_rows(indices, logits, mask))
    rows = None if indices is None else indices.to(logits.device, non_blocking=True).contiguous()
    mask_rows(logits, torch.as_tensor(mask).to(logits.device, non_blocking=True), rows)


def _as_tables(logits: Any, mask: Any, indices: Any) -> tuple[Any, Any]:
    """Both as 2-D views."""
    if isinstance(mask, np.ndarray):
        is_int32 = mask.dtype == np.int32
    elif _is_tensor(mask):
        is_int32 = mask.dtype == sys.modules["torch"].int32
    else:
        raise TypeError(f"the mask must be a NumPy array or a torch tensor, not {type(mask).__name__}")
    if not is_int32:
        raise TypeError(f"the mask must be int32, not {mask.dtype}")
    if logits.ndim == 1:
        logits = logits[None]
    if mask.ndim == 1:
        mask = mask[None]
    if logits.ndim != 2 or mask.ndim != 2:
        raise ValueError(
            f"the logits and the mask must be 1-D or 2-D, not {tuple(logits.shape)} and {tuple(mask.shape)}"
        )
    strides = logits.strides if isinstance(logits, np.ndarray) else logits.stride()
    if (
        0 in strides
        and 0 not in logits.shape
        and any(n > 1 and not step for n, step in zip(logits.shape, strides, strict=True))
    ):
        raise ValueError("the logits are an expanded view, whose entries share memory: mask a copy")
    if indices is None and len(logits) != len(mask):
        raise ValueError(f"the logits have {len(logits)} rows and the mask has {len(mask)}; slice one, or pass indices")
    return logits, mask


def _checked_rows(indices: Any, logits: Any, mask: Any) -> Any:
    limit = min(len(logits), len(mask))
    rows = []
    for row in indices.tolist() if hasattr(indices, "tolist") else indices:
        if isinstance(row, bool):
            raise TypeError("the indices must be row numbers, not booleans")
        rows.append(operator.index(row))
        if not 0 <= rows[-1] < limit:
            raise IndexError(f"there is no row {row}: the logits have {len(logits)} rows and the mask has {len(mask)}")
    return np.array(rows, dtype=np.int64)


def _is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    return torch is not None and isinstance(value, torch.Tensor)


@cache
def _load_cpu_kernel() -> Callable[[Any, Any, Any, int, int], None]:
    from maskwright.kernels.cpu import mask_rows

    return mask_rows


@cache
def _numpy_minus_infinity(dtype: np.dtype[Any]) -> int:
    return int(np.array(-np.inf, dtype).view(f"i{dtype.itemsize}"))


@cache
def _torch_minus_infinity(dtype: Any) -> tuple[Any, int]:
    """The integer type of the same width, and minus infinity read as such an integer."""
    import torch

    if dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        raise TypeError(f"the logits must be floating-point numbers of 16 bits or more, not {dtype}")
    integer = {2: torch.int16, 4: torch.int32, 8: torch.int64}[dtype.itemsize]
    return integer, int(torch.tensor(-torch.inf, dtype=dtype, device="cpu").view(integer))
