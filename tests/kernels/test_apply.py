import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from maskwright.kernels.apply import apply_bitmask

TORCH_TYPES = [torch.float32, torch.float16, torch.bfloat16]
# Around a word, around the pair of words that the sparse path reads, and narrower and wider than the mask.
WIDTHS_AND_WORDS = [(1, 1), (31, 1), (32, 1), (33, 2), (96, 3), (1000, 32), (1000, 20), (500, 32), (4200, 132), (9, 0)]
SHARES_ALLOWED = [0, 0.01, 0.5, 0.97, 1]


def random_mask(rows, words, share_allowed):
    bits = np.random.default_rng(words).random((rows, words * 32)) < share_allowed
    return np.packbits(bits, axis=1, bitorder="little").view(np.int32)


def expected(logits, mask, rows=None):
    result = torch.as_tensor(logits).clone()
    for row in range(len(result)) if rows is None else rows:
        words = [*mask[row].tolist(), *[0] * result.shape[1]]
        result[row, [t for t in range(result.shape[1]) if not words[t // 32] >> (t % 32) & 1]] = -torch.inf
    return result


def random_logits(rows, width, dtype=torch.float32):
    return torch.randn(rows, width, generator=torch.Generator().manual_seed(width)).to(dtype)


@pytest.mark.parametrize("dtype", [*TORCH_TYPES, np.float16, np.float32, np.float64], ids=str)
def test_forbids_exactly_the_clear_bits(dtype):
    for width, words in WIDTHS_AND_WORDS:
        for share in SHARES_ALLOWED:
            mask = random_mask(3, words, share)
            is_torch = dtype in TORCH_TYPES
            logits = random_logits(3, width, dtype) if is_torch else random_logits(3, width).numpy().astype(dtype)
            want = expected(logits, mask)
            apply_bitmask(logits, mask if width % 2 else torch.from_numpy(mask))
            assert torch.equal(torch.as_tensor(logits), want), (width, words, share)


@pytest.mark.parametrize("share", [0.5, 0.97])
def test_a_forbidden_nan_or_infinity_is_replaced(share):
    mask = random_mask(2, 40, share)
    logits = np.array([[np.nan] * 1280, [np.inf] * 1280], np.float32)
    want = expected(logits, mask).numpy()
    apply_bitmask(logits, mask)
    np.testing.assert_array_equal(logits, want)


def test_one_row_may_be_one_dimensional():
    mask = random_mask(1, 4, 0.5)
    for given in (mask, mask[0]):
        logits = random_logits(1, 100)
        want = expected(logits, mask)
        apply_bitmask(logits[0], given)
        assert torch.equal(logits, want)


@pytest.mark.parametrize(
    "indices", [[3, 0], (3, 0), np.array([3, 0]), torch.tensor([3, 0], dtype=torch.int32), [], {0, 3}]
)
def test_indices_leave_other_rows_alone(indices):
    logits, mask = random_logits(5, 100), random_mask(8, 4, 0.5)
    want = expected(logits, mask, list(indices))
    apply_bitmask(logits, mask, indices)
    assert torch.equal(logits, want)


@pytest.mark.parametrize("view", [np.s_[:, -1], np.s_[:, 0, :70], np.s_[:, 1, ::2], np.s_[::2, 0], np.s_[:, :, 5]])
@pytest.mark.parametrize("share", [0.5, 0.97])
def test_a_view_changes_in_place_and_nothing_around_it(view, share):
    whole = random_logits(8, 200).reshape(4, 2, 200)
    mask = random_mask(len(whole[view]), 14, share)[:, ::2]
    mask.flags.writeable = False
    want = whole.clone()
    want[view] = expected(whole[view], mask)
    apply_bitmask(whole[view], mask)
    assert torch.equal(whole, want)


@pytest.mark.parametrize("share", [0.5, 0.97])
def test_reversed_and_unaligned_arrays(share):
    mask = random_mask(2, 7, share)
    memory = np.zeros(2 * 200 * 4 + 2, np.uint8)
    for logits in (np.zeros((2, 200), np.float32)[::-1, ::-1], memory[1:-1].view(np.float32).reshape(2, 200)):
        apply_bitmask(logits, mask[::-1])
        assert np.array_equal(logits, expected(torch.zeros(2, 200), mask[::-1]))
    assert memory[0] == memory[-1] == 0


def test_a_large_batch_is_shared_between_threads(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    logits, mask = torch.zeros(41, 128_000), random_mask(41, 4000, 0.5)
    apply_bitmask(logits, mask)
    bits = np.unpackbits(mask.view(np.uint8), axis=1, bitorder="little")
    assert np.array_equal(logits.numpy(), np.where(bits, 0, -np.inf))


def test_works_on_logits_of_a_model_in_any_grad_mode():
    mask = random_mask(1, 2, 0.5)
    for mode in (torch.enable_grad, torch.inference_mode):
        with mode():
            logits = torch.nn.Linear(4, 64)(torch.ones(1, 4))
        want = expected(logits.detach(), mask)
        apply_bitmask(logits, mask)
        assert torch.equal(logits, want)


@pytest.mark.parametrize(
    ("logits", "mask", "indices", "error", "message"),
    [
        ([0.0], random_mask(1, 1, 0), None, TypeError, "not list"),
        (np.zeros(4, np.int32), random_mask(1, 1, 0), None, TypeError, "floating-point"),
        (torch.zeros(4, dtype=torch.int64), random_mask(1, 1, 0), None, TypeError, "floating-point"),
        (np.broadcast_to(0.0, 4), random_mask(1, 1, 0), None, ValueError, "read-only"),
        (np.zeros(4), [0], None, TypeError, "not list"),
        (np.zeros(4), np.zeros(4, bool), None, TypeError, "int32"),
        (torch.zeros(4), torch.zeros(1, dtype=torch.int64), None, TypeError, "int32"),
        (np.zeros((1, 1, 4)), random_mask(1, 1, 0), None, ValueError, "1-D or 2-D"),
        (np.zeros((2, 4)), random_mask(3, 1, 0), None, ValueError, "2 rows and the mask has 3"),
        (np.zeros((3, 4)), random_mask(2, 1, 0), [0, 2], IndexError, "no row 2"),
        (np.zeros((2, 4)), random_mask(2, 1, 0), [-1], IndexError, "no row -1"),
        (np.zeros((2, 4)), random_mask(2, 1, 0), [0.5], TypeError, "integer"),
        (np.zeros((2, 4)), random_mask(2, 1, 0), np.array([True, False]), TypeError, "booleans"),
        (np.zeros((2, 4)), random_mask(2, 1, 0), [0, 2**64], IndexError, "no row"),
        (np.zeros((2, 4)), random_mask(2, 1, 0), np.zeros((1, 1), int), TypeError, "integer"),
        (np.zeros(4, ">f4"), random_mask(1, 1, 0), None, TypeError, "floating-point"),
        (np.zeros(4), np.zeros(1, ">i4"), None, TypeError, "int32"),
        (np.zeros(()), random_mask(1, 1, 0), None, ValueError, "1-D or 2-D"),
        (np.zeros(4), np.zeros((1, 1, 1), np.int32), None, ValueError, "1-D or 2-D"),
        (torch.zeros(4).expand(2, 4), random_mask(2, 1, 0), [0], ValueError, "share memory"),
    ],
)
def test_misuse_raises_and_changes_nothing(logits, mask, indices, error, message):
    with pytest.raises(error, match=message):
        apply_bitmask(logits, mask, indices)
    assert not np.asarray(logits).any()


def test_numpy_input_does_not_load_torch():
    script = (
        "import sys, numpy; from maskwright.kernels.apply import apply_bitmask;"
        "assert 'numba' not in sys.modules;"
        "apply_bitmask(numpy.zeros(4), numpy.zeros(1, 'int32')); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def check_triton_kernel(device):
    from maskwright.kernels.cuda import mask_rows

    for dtype in TORCH_TYPES:
        for width, words in [(31, 1), (1000, 20), (500, 32), (4200, 132)]:
            for rows in (None, [2, 0], [1, 3, -1]):
                whole, mask = random_logits(6, width + 3, dtype).reshape(3, 2, -1), random_mask(3, words, 0.5)
                want = whole.clone()
                existing = rows and [row for row in rows if 0 <= row < 3]
                want[:, 1, :width] = expected(whole[:, 1, :width], mask, existing)
                whole = whole.to(device)
                indices = rows and torch.tensor(rows, dtype=torch.int32, device=device)
                mask_rows(whole[:, 1, :width], torch.from_numpy(mask).to(device), indices)
                assert torch.equal(whole.cpu(), want), (dtype, width, words, rows)


def test_triton_kernel_in_the_interpreter():
    pytest.importorskip("triton")
    # Triton reads the switch once, when it is imported.
    script = f"import runpy; runpy.run_path({str(Path(__file__))!r})['check_triton_kernel']('cpu')"
    subprocess.run([sys.executable, "-c", script], check=True, env={**os.environ, "TRITON_INTERPRET": "1"})


@pytest.mark.parametrize("logit_type", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("with_rows", [False, True])
def test_triton_kernel_compiles_for_a_gpu(logit_type, with_rows, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from maskwright.kernels.cuda import _mask_block

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = {"block_tokens": 4096} if with_rows else {"block_tokens": 4096, "rows": None}
    signature = dict.fromkeys(_mask_block.arg_names, "i32") | {"logits": f"*{logit_type}", "mask": "*i32"}
    signature |= {"rows": "*i64"} | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(_mask_block, signature, constants)
    assert "st.global" in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_triton_kernel_on_a_gpu_and_under_a_graph():
    check_triton_kernel("cuda")
    source, mask = random_logits(4, 1000), random_mask(4, 32, 0.5)
    logits, device_mask, rows = source.cuda(), torch.from_numpy(mask).cuda(), torch.tensor([1, 3]).cuda()
    apply_bitmask(logits, mask, [1, 3])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        apply_bitmask(logits, device_mask, rows)
    logits.copy_(source)
    graph.replay()
    assert torch.equal(logits.cpu(), expected(source, mask, [1, 3]))
