"""`apply_bitmask` beside the CPU kernels of xgrammar and llguidance."""

from collections.abc import Callable
from statistics import median
from time import perf_counter_ns

import llguidance.torch
import numpy as np
import torch
import xgrammar

import maskwright as mw
from benchmarks.tables import format_table
from benchmarks.tokenizers import VocabularyName, load_tokenizer

Kernel = Callable[[torch.Tensor, torch.Tensor], object]

# llguidance's NumPy kernel is left out: it is many times slower than its torch one, and lacks bfloat16.
_KERNELS: dict[str, Kernel] = {
    "maskwright": mw.apply_bitmask,
    "xgrammar": xgrammar.apply_token_bitmask_inplace,
    "llguidance": llguidance.torch.apply_token_bitmask_inplace,
}
_SECONDS_PER_KERNEL = 0.1
_TURNS = 3


def measure_kernels(name: VocabularyName, row_counts: list[int], threads: int) -> str:
    torch.set_num_threads(threads)
    tokenizer = load_tokenizer(name)
    vocabulary = mw.Vocabulary.from_tokenizer(tokenizer.original, eos_token_ids=[tokenizer.eos_token_id])
    situations = {
        "between values": (mw.JsonSchema({"type": "array", "items": {"type": "integer"}}), b"[1"),
        "in lower-case words": (mw.Regex("[a-z ]+"), b""),
        "in a string": (mw.JsonSchema({"type": "string"}), b'"a'),
    }
    table: list[list[str | int | float]] = []
    for situation, (spec, text) in situations.items():
        matcher = mw.Compiler(vocabulary).compile(spec).matcher()
        for token in vocabulary.encode(text):
            matcher.accept(token)
        row = vocabulary.allocate_bitmask()
        matcher.fill_bitmask(row)
        label = f"{situation}, {np.unpackbits(row.view(np.uint8)).sum() / vocabulary.size:.0%} allowed"
        for dtype in (torch.float32, torch.bfloat16):
            for rows in row_counts:
                logits = torch.randn(rows, vocabulary.size).to(dtype)
                ours, *peers = _time_kernels(logits, torch.from_numpy(row.repeat(rows, axis=0)))
                table.append([label, str(dtype).removeprefix("torch."), rows, ours, *peers, ours / min(peers)])
    header = ["mask", "logits", "rows", *_KERNELS, "maskwright over the best peer"]
    title = f"# Applying masks on the CPU, {name}, torch on {threads} threads"
    return f"{title}\n\nMedian microseconds a call:\n\n{format_table(header, table)}"


def _time_kernels(logits: torch.Tensor, mask: torch.Tensor) -> list[float]:
    results = [logits.clone() for _ in _KERNELS]
    for kernel, result in zip(_KERNELS.values(), results, strict=True):
        kernel(result, mask)  # also compiles it
        if not torch.equal(result, results[0]):
            raise RuntimeError("the kernels disagree")
    samples: list[list[int]] = [[] for _ in _KERNELS]
    for _ in range(_TURNS):
        for kernel, times in zip(_KERNELS.values(), samples, strict=True):
            deadline = perf_counter_ns() + _SECONDS_PER_KERNEL * 1e9 / _TURNS
            while (started := perf_counter_ns()) < deadline:
                kernel(logits, mask)
                times.append(perf_counter_ns() - started)
    return [median(times) / 1000 for times in samples]
