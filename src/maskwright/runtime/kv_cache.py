"""The keys and values of one sequence, and the bounded pool that all such caches come from."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray

Tokens = NDArray[np.int64]

_SPARE_TOKENS = 64
_MOST_IDLE_CACHES = 128  # each admission compares the prompt with all of them


def common_prefix_length(first: Tokens, second: Tokens) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length


class KVCache:
    """Contiguous buffers of [1, heads, capacity, head size] per layer. Only the first `length` positions count."""

    def __init__(self, capacity: int) -> None:
        self.length = 0
        self._tokens: Tokens = np.empty(capacity, np.int64)
        self._layers: list[tuple[torch.Tensor, torch.Tensor]] = []

    @property
    def capacity(self) -> int:
        return len(self._tokens)

    @property
    def tokens(self) -> Tokens:
        return self._tokens[: self.length]

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self._layers)

    def write(self, layer: int, keys: torch.Tensor, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Store a layer's new positions after `length`, and return the old and the new ones together."""
        if layer == len(self._layers):
            self._layers.append((self._buffer(keys, 0), self._buffer(values, 0)))
        all_keys, all_values = self._layers[layer]
        start, count = self.length, keys.shape[2]
        all_keys.narrow(2, start, count).copy_(keys)
        all_values.narrow(2, start, count).copy_(values)
        return all_keys.narrow(2, 0, start + count), all_values.narrow(2, 0, start + count)

    def commit(self, tokens: list[int]) -> None:
        """Keep the first written positions, those of `tokens`. The rest, a rejected draft, is rolled back."""
        self._tokens[self.length : self.length + len(tokens)] = tokens
        self.length += len(tokens)

    def copy_prefix(self, source: KVCache, length: int) -> None:
        self._layers = [(self._buffer(keys, length), self._buffer(values, length)) for keys, values in source._layers]
        self._tokens[:length] = source.tokens[:length]
        self.length = length

    def grow(self, capacity: int) -> None:
        self._tokens = np.resize(self._tokens, capacity)
        for layer, (keys, values) in enumerate(self._layers):  # one at a time, so that the peak stays low
            self._layers[layer] = self._buffer(keys, self.length), self._buffer(values, self.length)

    def _buffer(self, source: torch.Tensor, length: int) -> torch.Tensor:
        buffer = source.new_empty(1, source.shape[1], self.capacity, source.shape[3])
        buffer[:, :, :length] = source[:, :, :length]
        return buffer


class CachePool:
    """Hands out caches within a budget of tokens, and keeps released ones, while there is room, for their prefixes."""

    def __init__(self, budget_tokens: int, *, reuse_prefixes: bool) -> None:
        self.budget_tokens = budget_tokens
        self.reuse_prefixes = reuse_prefixes
        self.active_tokens = 0
        self._active: list[KVCache] = []
        self._idle: list[KVCache] = []  # the least recently used first

    @property
    def held_tokens(self) -> int:
        return self.active_tokens + sum(cache.capacity for cache in self._idle)

    def reusable_length(self, tokens: Tokens) -> int:
        return _best_source(tokens, self._active + self._idle)[1] if self.reuse_prefixes else 0

    def acquire(self, tokens: Tokens, longest: int) -> KVCache | None:
        """A cache with room for `tokens` that already holds their longest known prefix, or None if memory is short."""
        capacity = min(len(tokens) + _SPARE_TOKENS, longest)
        if self.active_tokens + capacity > self.budget_tokens:
            return None
        wanted = tokens[:-1]  # the last token must run, for its logits
        source, _ = _best_source(wanted, self._idle)
        if source is not None:
            self._idle.remove(source)
            self._idle.append(source)
        self._evict_for(capacity)
        cache = KVCache(capacity)
        source, length = _best_source(wanted, self._active + self._idle if self.reuse_prefixes else [])
        if source is not None:
            cache.copy_prefix(source, length)
        self._active.append(cache)
        self.active_tokens += capacity
        return cache

    def reserve(self, cache: KVCache, length: int, longest: int) -> bool:
        """Make room in `cache` for `length` positions, if the budget permits."""
        if length <= cache.capacity:
            return True
        most = min(longest, self.budget_tokens - self.active_tokens + cache.capacity)
        if length > most:
            return False
        extra = min(length + length // 4 + _SPARE_TOKENS, most) - cache.capacity
        self._evict_for(extra)
        self.active_tokens += extra
        cache.grow(cache.capacity + extra)
        return True

    def release(self, cache: KVCache, *, keep: bool) -> None:
        self._active.remove(cache)
        self.active_tokens -= cache.capacity
        if keep and self.reuse_prefixes and cache.length:
            others = [idle for idle in self._idle if common_prefix_length(idle.tokens, cache.tokens) < idle.length]
            self._idle = [*others, cache][-_MOST_IDLE_CACHES:]

    def forget_prefixes(self) -> None:
        self._idle = []

    def _evict_for(self, tokens: int) -> None:
        excess = self.held_tokens + tokens - self.budget_tokens
        while excess > 0:
            excess -= self._idle.pop(0).capacity


def _best_source(tokens: Tokens, caches: Iterable[KVCache]) -> tuple[KVCache | None, int]:
    best, longest = None, 0
    for cache in caches:
        length = common_prefix_length(tokens, cache.tokens)
        if length > longest:
            best, longest = cache, length
    return best, longest
