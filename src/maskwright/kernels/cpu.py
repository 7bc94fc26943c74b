"""The CPU kernel, which Numba compiles for this processor on first use.

Logits arrive as integers of their own width, so one kernel serves bfloat16, which NumPy lacks.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# Up to this many forbidden tokens a word, single stores beat rewriting the row, and touch less memory.
_SPARSE_PER_WORD = 2
# Less than this takes about as long as waking a thread.
_MIN_BYTES_PER_THREAD = 6 << 20
_MAX_THREADS = 8


def mask_rows(logits: Any, mask: Any, rows: Any, minus_infinity: int, threads: int) -> None:
    """Checks nothing: the rows must exist, and each must be contiguous."""
    kernel = _compile(8 * logits.itemsize)
    threads = min(threads, _MAX_THREADS, len(rows) * logits.shape[1] * logits.itemsize // _MIN_BYTES_PER_THREAD)
    if threads <= 1:
        kernel(logits, mask, rows, minus_infinity)
        return
    own, *shares = (rows[part * len(rows) // threads : (part + 1) * len(rows) // threads] for part in range(threads))
    futures = [_pool(os.getpid()).submit(kernel, logits, mask, share, minus_infinity) for share in shares]
    kernel(logits, mask, own, minus_infinity)
    for share, future in zip(shares, futures, strict=True):
        if future.cancel():  # no core was free for it
            kernel(logits, mask, share, minus_infinity)
        else:
            future.result()


@cache
def _pool(_process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_MAX_THREADS - 1, "maskwright-apply")


@cache
def _compile(logit_bits: int) -> Callable[[Any, Any, Any, int], None]:
    logit = types.Integer.from_bitwidth(logit_bits)
    words = types.Array(types.int32, 2, "A", readonly=True)
    signature = types.void(logit[:, :], words, types.int64[::1], logit)
    kernel: Callable[[Any, Any, Any, int], None] = numba.njit(signature, nogil=True)(_kernel)
    return kernel


def _kernel(logits: Any, mask: Any, rows: Any, minus_infinity: Any) -> None:
    width = logits.shape[1]
    whole_words = min(width >> 5, mask.shape[1])
    for row in rows:
        line, words = logits[row], mask[row]
        # Every eighth word is enough to tell a nearly full mask from the others.
        forbidden_in_sample = 0
        for word in range(0, whole_words, 8):
            forbidden_in_sample += _count_ones(np.uint32(~words[word]))
        if forbidden_in_sample * 8 <= whole_words * _SPARSE_PER_WORD:
            done = whole_words & ~1
            for word in range(0, done, 2):
                forbidden = ~(np.uint64(np.uint32(words[word])) | np.uint64(words[word + 1]) << np.uint64(32))
                while forbidden:
                    line[np.uint64(word << 5) + _count_trailing_zeros(forbidden)] = minus_infinity
                    forbidden &= forbidden - np.uint64(1)
        else:
            done = whole_words
            for word in range(done):
                _mask_word(line, word << 5, words[word], minus_infinity)
        for token in range(done << 5, width):
            if token >> 5 >= len(words) or not words[token >> 5] >> (token & 31) & 1:
                line[token] = minus_infinity


@intrinsic  # type: ignore[untyped-decorator]
def _count_ones(_context: Any, value: Any) -> Any:
    return value(value), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def _count_trailing_zeros(_context: Any, value: Any) -> Any:
    never_zero = ir.IntType(1)(1)
    return value(value), lambda _context, builder, _signature, arguments: builder.cttz(arguments[0], never_zero)


@intrinsic  # type: ignore[untyped-decorator]
def _mask_word(_context: Any, line: Any, start: Any, word: Any, filler: Any) -> Any:
    """Replace each of `line[start : start + 32]` whose bit in `word` is clear, as one vector operation."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        line_value, start_value, word_value, filler_value = arguments
        lanes = ir.VectorType(filler_value.type, 32)
        data = context.make_array(line)(context, builder, line_value).data
        address = builder.bitcast(builder.gep(data, [start_value]), lanes.as_pointer())
        first_lane = builder.insert_element(lanes(ir.Undefined), filler_value, ir.IntType(32)(0))
        fillers = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(ir.IntType(32), 32)(None))
        allowed = builder.bitcast(word_value, ir.VectorType(ir.IntType(1), 32))
        # The filler's sign bit gives all ones, which LLVM cannot know. If it saw that allowed lanes stay
        # as they are, it would use masked stores, and those take three times as long on AMD processors.
        ones = builder.ashr(fillers, lanes([filler.bitwidth - 1] * 32))
        kept = builder.and_(builder.load(address, align=1), ones)
        builder.store(builder.select(allowed, kept, fillers), address, align=1)

    return types.void(line, start, word, filler), generate
