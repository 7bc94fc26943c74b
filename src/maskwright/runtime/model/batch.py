"""One step's input: the new tokens of several sequences laid end to end, and attention over them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.functional import scaled_dot_product_attention

from maskwright.runtime.kv_cache import KVCache

_BLOCK_TOKENS = 64  # on a CPU, a prompt's attention takes a fifth to a third less time in blocks of this size


@dataclass(frozen=True, slots=True)
class Chunk:
    """Tokens that follow what `cache` holds. Logits are wanted after each of the last `logit_rows` of them."""

    cache: KVCache
    tokens: list[int]
    logit_rows: int


class PackedBatch:
    def __init__(self, chunks: list[Chunk], device: torch.device) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        logit_positions: list[int] = []
        for chunk in chunks:
            tokens += chunk.tokens
            positions += range(chunk.cache.length, chunk.cache.length + len(chunk.tokens))
            logit_positions += range(len(tokens) - chunk.logit_rows, len(tokens))
        self.tokens = torch.tensor(tokens, device=device)
        self.positions = torch.tensor(positions, device=device)
        self.logit_positions = torch.tensor(logit_positions, dtype=torch.int64, device=device)
        self.layers_run = 0
        self._caches = [chunk.cache for chunk in chunks]
        self._sizes = [len(chunk.tokens) for chunk in chunks]
        self._masks: dict[tuple[int, int, int | None, int], torch.Tensor] = {}

    def attend(
        self,
        queries: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        scale: float | None,
        window: int | None = None,
        softcap: float | None = None,
        sinks: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Causal attention for the next layer: [1, heads, tokens, head size] in, [1, tokens, heads, head size] out."""
        layer = self.layers_run
        self.layers_run += 1
        heads, key_heads = queries.shape[1], keys.shape[1]
        outputs = []
        parts = (tensor.split_with_sizes(self._sizes, 2) for tensor in (queries, keys, values))
        for cache, count, query, key, value in zip(self._caches, self._sizes, *parts, strict=True):
            key, value = cache.write(layer, key, value)
            length = cache.length + count
            if window is not None and cache.length >= window:
                length = window + count - 1
                key, value = key[:, :, -length:], value[:, :, -length:]
            if softcap is not None or sinks is not None:
                mask = self._mask(count, length, window, heads // key_heads, query)
                output = _attend_by_hand(query, key, value, mask, scale, softcap, sinks)
            elif count <= _BLOCK_TOKENS:
                rows = self._mask(count, length, window, heads // key_heads, query) if count > 1 else None
                output = _attend_folded(query, key, value, rows, scale)
            elif query.is_cpu:
                output = self._attend_in_blocks(query, key, value, scale, window)
            elif count == length and (window is None or length <= window):
                output = scaled_dot_product_attention(query, key, value, is_causal=True, scale=scale, enable_gqa=True)
            else:
                mask = self._mask(count, length, window, 1, query)
                output = scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=True)
            outputs.append(output.transpose(1, 2))
        return outputs[0].contiguous() if len(outputs) == 1 else torch.cat(outputs, 1)

    def _attend_in_blocks(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None, window: int | None
    ) -> torch.Tensor:
        """Each block of queries leaves out the keys after it, which torch's CPU kernel would score and then mask."""
        repeats, length = query.shape[1] // key.shape[1], key.shape[2]
        seen = length - query.shape[2]
        outputs = []
        for block in torch.split(query, _BLOCK_TOKENS, 2):
            seen += block.shape[2]
            rows = self._mask(block.shape[2], length, window, repeats, query)[:, -seen:]
            outputs.append(_attend_folded(block, key[:, :, :seen], value[:, :, :seen], rows, scale))
        return torch.cat(outputs, 2)

    def _mask(self, count: int, length: int, window: int | None, repeats: int, like: torch.Tensor) -> torch.Tensor:
        """The additive mask of the last `count` of `length` positions, stacked `repeats` times. Layers share it."""
        key = (count, length, window, repeats)
        if key not in self._masks:
            hidden = like.new_full((count, length), -torch.inf)
            mask = hidden.triu(length - count + 1)
            if window is not None:
                mask += hidden.tril(length - count - window)
            self._masks[key] = mask.repeat(repeats, 1)
        return self._masks[key]


Forward = Callable[[PackedBatch], torch.Tensor]
"""Runs a batch and returns the logits at its `logit_positions`, as [rows, vocabulary]."""


def _attend_folded(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, scale: float | None
) -> torch.Tensor:
    """The heads that share a key head become rows of one query, so that the cache is read once."""
    _, heads, count, head_size = query.shape
    folded = query.reshape(1, key.shape[1], -1, head_size)
    return scaled_dot_product_attention(folded, key, value, mask, scale=scale).reshape(1, heads, count, -1)


def _attend_by_hand(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor,
    scale: float | None,
    softcap: float | None,
    sinks: torch.Tensor | None,
) -> torch.Tensor:
    """Attention with capped scores (Gemma 2) or sinks (gpt-oss), which torch's fused kernel lacks."""
    _, heads, count, head_size = query.shape
    scores = query.reshape(1, key.shape[1], -1, head_size) @ key.mT * (head_size**-0.5 if scale is None else scale)
    if softcap is not None:
        scores = torch.tanh(scores / softcap) * softcap
    scores = (scores + mask).float()
    total = scores.logsumexp(-1, keepdim=True)
    if sinks is not None:
        total = torch.logaddexp(total, sinks.float().repeat_interleave(count).view(total.shape))
    return ((scores - total).exp().to(value.dtype) @ value).reshape(1, heads, count, -1)
