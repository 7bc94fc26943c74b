"""The Triton kernel. It never waits for the device, so a CUDA graph can capture it."""

from contextlib import nullcontext

import torch
import triton
import triton.language as tl

_BLOCK_TOKENS = 4096


def mask_rows(logits: torch.Tensor, mask: torch.Tensor, rows: torch.Tensor | None) -> None:
    """All three tensors are on one device; `logits` and `mask` are 2-D, and `rows` is contiguous."""
    grid = (len(logits if rows is None else rows), triton.cdiv(logits.shape[1], _BLOCK_TOKENS))
    row_limit = min(len(logits), len(mask))
    # Triton launches on the current device, whichever holds the tensors; its interpreter runs on the CPU.
    with torch.cuda.device(logits.device) if logits.is_cuda else nullcontext():
        _mask_block[grid](
            logits,
            mask,
            rows,
            row_limit,
            logits.shape[1],
            mask.shape[1],
            *logits.stride(),
            *mask.stride(),
            _BLOCK_TOKENS,
        )


@triton.jit  # type: ignore[untyped-decorator]
def _mask_block(
    logits: tl.tensor,
    mask: tl.tensor,
    rows: tl.tensor,
    row_limit: tl.tensor,
    width: tl.tensor,
    word_count: tl.tensor,
    logit_row_stride: tl.tensor,
    logit_stride: tl.tensor,
    mask_row_stride: tl.tensor,
    mask_stride: tl.tensor,
    block_tokens: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    if rows is not None:
        row = tl.load(rows + row).to(tl.int64)
    # Checking indices on the host would wait for the device, so a row that does not exist is skipped here.
    if row < 0 or row >= row_limit:
        return
    tokens = tl.program_id(1).to(tl.int64) * block_tokens + tl.arange(0, block_tokens)
    columns = tokens >> 5
    words = tl.load(mask + row * mask_row_stride + columns * mask_stride, columns < word_count, other=0)
    forbidden = ((words >> (tokens & 31).to(tl.int32)) & 1) == 0
    tl.store(logits + row * logit_row_stride + tokens * logit_stride, float("-inf"), forbidden & (tokens < width))
