"""On every backend, misuse of a matcher is an exception that writes nothing and leaves it where it was."""

import array

import numpy as np
import pytest
import torch
from backends.replay import after, allowed

import maskwright as mw

WORDS = 10  # of the small vocabulary
UNTOUCHED = 0x5A5A5A5A
B = ord("b")


def memory(*shape):
    return np.full(shape, UNTOUCHED, np.int32)


def read_only(words):
    view = words.view()
    view.flags.writeable = False
    return view


@pytest.fixture(params=["plain", "reasoning"])
def matcher(request, compiler):
    assert compiler.vocabulary.allocate_bitmask().shape == (1, WORDS)
    spec = mw.Regex("ab")
    matcher = after(compiler.compile(spec if request.param == "plain" else mw.Reasoning(spec)), "a")
    yield matcher
    assert allowed(matcher) == [B]


@pytest.fixture
def expected(matcher):
    mask = memory(WORDS)
    matcher.fill_bitmask(mask)
    return mask.tolist()


WRONG_MASKS = {
    "narrow": lambda words: words[:, : WORDS - 1],
    "narrow and contiguous": lambda words: words.reshape(-1, 2),
    "no words": lambda words: words[:, :0],
    "no dimension": lambda words: words[0, 0, ...],
    "three dimensions": lambda words: words[None],
    "every other word": lambda words: words[:, ::2],
    "reversed words": lambda words: words[:, ::-1],
    "transposed": lambda words: words.reshape(-1, 4).T,
    "overlapping rows": lambda words: np.lib.stride_tricks.as_strided(words, (2, WORDS), (4, 4)),
    "unaligned": lambda words: words.reshape(-1).view(np.uint8)[1:-3].view(np.int32),
    "read-only": read_only,
    "bytes": lambda words: words.tobytes(),
    "list": lambda words: words.tolist(),
    "none": lambda words: None,
    **{kind: lambda words, kind=kind: words.view(kind) for kind in ("i8", "i2", "u1", "f4", ">i4")},
    "narrow tensor": lambda words: torch.from_numpy(words)[:, : WORDS - 1],
    "strided tensor": lambda words: torch.from_numpy(words)[:, ::2],
    "expanded tensor": lambda words: torch.from_numpy(words)[0].expand(2, -1),
    "float tensor": lambda words: torch.from_numpy(words).view(torch.float32),
    "tensor on another device": lambda words: torch.empty(2, WORDS, dtype=torch.int32, device="meta"),
}


def test_a_wrong_mask(matcher):
    words = memory(4, 4 * WORDS)
    for name, make in WRONG_MASKS.items():
        with pytest.raises((TypeError, ValueError)):
            matcher.fill_bitmask(make(words))
            pytest.fail(name)
        with pytest.raises((TypeError, ValueError, IndexError)):
            mw.fill_bitmasks([matcher, None], make(words))
            pytest.fail(name)
        assert name.startswith("narrow") or (words == UNTOUCHED).all(), name
        words[:] = UNTOUCHED


def test_an_unconstrained_row_is_checked_too():
    words = memory(4, WORDS)
    for mask in (words.view(np.float32), words[:, ::2], words.tolist(), read_only(words)):
        with pytest.raises((TypeError, ValueError)):
            mw.fill_bitmasks([None], mask)
    assert (words == UNTOUCHED).all()


def test_a_wrong_row(matcher):
    words = memory(4, WORDS)
    for row in (-1, 2, 2**70):
        with pytest.raises(IndexError):
            matcher.fill_bitmask(words[1:3], row)
    for row in (0.0, "0", None, slice(0, 1)):
        with pytest.raises(TypeError):
            matcher.fill_bitmask(words[1:3], row)
    with pytest.raises(IndexError):
        matcher.fill_bitmask(words[:0])
    with pytest.raises(IndexError):
        mw.fill_bitmasks([matcher] * 3, words[1:3])
    assert (words == UNTOUCHED).all()


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy, memoryview, lambda words: words.view(np.uint32)])
def test_only_the_named_row_is_written(matcher, expected, wrap):
    for view in (np.s_[1:4, :], np.s_[1:4, 1:-1], np.s_[::2, :WORDS]):
        words = memory(5, WORDS + 2)
        wanted = words.copy()
        wanted[view][1] = expected + [0] * (wanted[view].shape[1] - WORDS)  # padding is cleared
        mask = wrap(words[view])
        for _ in range(2):
            words[:] = UNTOUCHED
            matcher.fill_bitmask(mask, np.int64(1))
            assert np.array_equal(words, wanted)


def test_any_buffer_of_words_will_do(matcher, expected):
    mask = array.array("i", [UNTOUCHED] * WORDS)
    matcher.fill_bitmask(mask)
    assert mask.tolist() == expected


def test_a_tensor_that_was_given_other_storage(matcher, expected):
    first = memory(1, WORDS)
    mask = torch.from_numpy(first)
    matcher.fill_bitmask(mask)
    first[:] = UNTOUCHED
    mask.set_(torch.from_numpy(memory(1, WORDS)))
    matcher.fill_bitmask(mask)
    assert mask[0].tolist() == expected and (first == UNTOUCHED).all()


def test_a_wrong_token(matcher):
    for token in (-1, matcher.vocabulary.size, 2**32 + B, 2**70):
        with pytest.raises(ValueError, match="outside the vocabulary"):
            matcher.accept(token)
        with pytest.raises(ValueError, match="outside the vocabulary"):
            matcher.validate([B, token])
    for token in (float(B), "b", None, [B]):
        with pytest.raises(TypeError):
            matcher.accept(token)
        with pytest.raises(TypeError):
            matcher.validate([B, token])
    assert not matcher.accept(matcher.vocabulary.size - 1)  # padding


def test_a_wrong_rollback(matcher):
    for count in (-1, 2, 2**70):
        with pytest.raises(ValueError, match="cannot roll back"):
            matcher.rollback(count)
    with pytest.raises(TypeError):
        matcher.rollback(1.0)


def test_use_after_the_end(matcher):
    end = matcher.vocabulary.eos_token_ids[0]
    assert matcher.accept(B) and matcher.accept(end)
    words = memory(1, WORDS + 1)
    for ended in (matcher, matcher.fork()):
        with pytest.raises(RuntimeError, match="ended"):
            ended.fill_bitmask(words)
        assert not ended.accept(end) and not ended.accept(B) and ended.validate([end]) == 0
        assert ended.draft(4) == [] and ended.forced_text() == b"" and ended.is_terminated
    assert (words == UNTOUCHED).all()
    matcher.rollback(2)
