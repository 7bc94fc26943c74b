"""Matrix products with weights packed once for the fastest kernel that the device has."""

from __future__ import annotations

from collections.abc import Callable

import torch

Linear = Callable[[torch.Tensor], torch.Tensor]

_SMALLEST_FLOAT16 = 2.0**-24


def has_native_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name, False) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def pack_linear(weight: torch.Tensor, bias: torch.Tensor | None = None) -> Linear:
    """`x @ weight.T + bias` for a matrix `x`."""
    if weight.is_cpu and _fits_fbgemm(weight):
        # A decode step is bound by reading the weights. FBGEMM stores them in 16 bits and computes in 32.
        packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        multiply = torch.ops.quantized.linear_dynamic_fp16
        return lambda rows: multiply(rows, packed)
    if weight.is_cpu and _fits_onednn(weight):
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 8)  # 8: a hint of the usual number of rows
        multiply = torch.ops.mkldnn._linear_pointwise
        return lambda rows: multiply(rows, packed, bias, "none", [], "")
    if weight.is_cpu and weight.itemsize == 2 and _fits_fbgemm(weight.float()):
        # Without instructions for a 16-bit format, torch multiplies in it at a tenth of the speed of float32.
        wide = pack_linear(weight.float(), None if bias is None else bias.float())
        return lambda rows: wide(rows.float()).to(rows.dtype)
    return lambda rows: torch.nn.functional.linear(rows, weight, bias)


def _fits_fbgemm(weight: torch.Tensor) -> bool:
    """True for a float32 copy of a 16-bit checkpoint: float16 holds each weight, or is within 3e-8 of a tiny one."""
    if weight.dtype != torch.float32 or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return False
    return all(bool((part - part.half()).abs_().max() <= _SMALLEST_FLOAT16 / 2) for part in torch.split(weight, 256))


def _fits_onednn(weight: torch.Tensor) -> bool:
    if not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return False
    if weight.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype == torch.float32
