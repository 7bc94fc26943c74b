import numpy as np
import pytest

from maskwright.vocabulary import Vocabulary


def test_special_end_empty_and_padding_ids_spell_nothing():
    given = [b"a", b"", b"<end>", b"<tool>", None, b"a"]
    vocabulary = Vocabulary(given, [2, np.int64(7), 2], size=9, special_tokens={"<tool>": 3})
    assert vocabulary.tokens == [b"a", None, None, None, None, b"a", None, None, None]
    assert (vocabulary.size, vocabulary.eos_token_ids) == (9, (2, 7))
    assert given[2] == b"<end>"


def test_a_single_end_token_needs_no_list():
    assert Vocabulary([b"a", None], 1).eos_token_ids == (1,)


@pytest.mark.parametrize(
    ("tokens", "options", "error", "message"),
    [
        ([b"a", "b"], {"eos_token_ids": [0]}, TypeError, "token 1 is str"),
        ([b"a", None], {"eos_token_ids": []}, ValueError, "at least one end token"),
        ([b"a", None], {"eos_token_ids": [2]}, ValueError, "end token 2 is outside"),
        ([b"a", None], {"eos_token_ids": [-1]}, ValueError, "end token -1 is outside"),
        ([b"a", None], {"eos_token_ids": [1], "special_tokens": {"x": 5}}, ValueError, "special token 5"),
        ([None, b"a", b"b"], {"eos_token_ids": [0], "size": 2}, ValueError, "too small"),
        ([b"a", None], {"eos_token_ids": [1], "size": -2}, ValueError, "too small"),
        ([b"a", None], {"eos_token_ids": [1], "size": 2.0}, TypeError, "integer"),
        ([b"a", None], {"eos_token_ids": "1"}, TypeError, "integer"),
        ([b"a", None], {"eos_token_ids": [1], "special_tokens": {b"x": 1}}, TypeError, "as a str"),
        ([b"a", None], {"eos_token_ids": [1], "special_tokens": {"x": 1.0}}, TypeError, "integer"),
        ({b"b": 1, b"a": 0}, {"eos_token_ids": [2], "size": 3}, TypeError, "order of their ids"),
    ],
)
def test_bad_input(tokens, options, error, message):
    with pytest.raises(error, match=message):
        Vocabulary(tokens, **options)


@pytest.mark.parametrize(("size", "words"), [(32, 1), (33, 2)])
def test_a_new_bitmask_allows_everything(size, words):
    mask = Vocabulary([b"a"], [1], size=size).allocate_bitmask(rows=3)
    assert mask.shape == (3, words) and mask.dtype == np.int32 and (mask == -1).all()


def test_a_plain_list_encodes_by_longest_match_as_far_as_it_can():
    vocabulary = Vocabulary([b"a", b"b", b"ab", b"\xc3", b"\xa9", None], [5])
    assert vocabulary.encode(b"") == []
    assert vocabulary.encode("aabé".encode()) == [0, 2, 3, 4]
    assert vocabulary.encode(b"\xa9ab\xc3") == [4, 2, 3]
    assert vocabulary.encode(b"abxa") == vocabulary.encode(b"ab\xffa") == [2]


def test_misuse_of_encode_and_decode():
    vocabulary = Vocabulary([None, b"a"], [0], encode_text=lambda text: [-1])
    assert vocabulary.encode(b"a") == [1]
    with pytest.raises(TypeError, match="takes bytes"):
        vocabulary.encode("a")
    for token in (-1, 2):
        with pytest.raises(IndexError, match="outside the vocabulary"):
            vocabulary.decode([token])


def test_a_tokenizer_that_miswrites_is_not_believed():
    vocabulary = Vocabulary([b"a", b"b", b"ab", None], [3], encode_text=lambda text: [0, 3, 99])
    assert vocabulary.encode(b"abab") == [0, 1, 2]
