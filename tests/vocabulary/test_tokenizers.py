"""Each reader against the tokenizer's own decoder and encoder."""

import random
from importlib.resources import files
from types import SimpleNamespace

import pytest
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers

from maskwright.vocabulary import Vocabulary

TEXT = '{"name": "Zoë",\n    "id": 12345}  漢字 😀 the end'
MISTRAL_DATA = files("mistral_common") / "data"


def shown(spelled):
    return spelled.decode(errors="replace")


def byte_fallback_tokenizer(decoder):
    pieces = ["<unk>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "▁a", "ab"]
    vocab = {piece: token for token, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocab, [("▁", "a"), ("a", "b")], unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(["<unk>", "</s>"])
    tokenizer.decoder = decoder
    return tokenizer


def llama2_decoder():
    return decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )


def test_byte_level_tokens_match_the_decoder(smollm_tokenizer, smollm_vocabulary):
    decoded = smollm_tokenizer.backend_tokenizer.decode_batch([[token] for token in range(smollm_vocabulary.size)])
    assert [shown(spelled or b"") for spelled in smollm_vocabulary.tokens] == decoded
    assert smollm_vocabulary.eos_token_ids == (smollm_vocabulary.special_tokens["<|im_end|>"],)
    assert smollm_vocabulary.encode(TEXT.encode()) == smollm_tokenizer.encode(TEXT, add_special_tokens=False)


def test_tiktoken(llama3_tokenizer, llama3_vocabulary):
    assert llama3_vocabulary.tokens == [*llama3_tokenizer.decode_tokens_bytes(range(128000)), *[None] * 256]
    assert llama3_vocabulary.special_tokens["<|eot_id|>"] == 128009
    assert llama3_vocabulary.encode(TEXT.encode()) == llama3_tokenizer.encode(TEXT)
    with pytest.raises(ValueError, match="pass eos_token_ids"):
        Vocabulary.from_tokenizer(llama3_tokenizer)


def test_tiktoken_with_gaps_and_its_own_end_token():
    import tiktoken

    encoding = tiktoken.Encoding(
        "", pat_str=".", mergeable_ranks={b"b": 2, b"a": 0}, special_tokens={"<|endoftext|>": 4}
    )
    vocabulary = Vocabulary.from_tokenizer(encoding)
    assert vocabulary.tokens == [b"a", None, b"b", None, None] and vocabulary.eos_token_ids == (4,)
    assert vocabulary.encode(b"abca") == [0, 2]


def test_tekken(tekken_tokenizer, tekken_vocabulary):
    tekken = tekken_tokenizer.instruct_tokenizer.tokenizer
    assert tekken_vocabulary.tokens == [tekken.id_to_byte_piece(token) or None for token in range(tekken.n_words)]
    assert tekken_vocabulary.special_tokens["[TOOL_CALLS]"] == tekken.get_special_token("[TOOL_CALLS]")
    assert tekken_vocabulary.eos_token_ids == (tekken.eos_id,)
    assert tekken_vocabulary.encode(TEXT.encode()) == tekken.encode(TEXT, bos=False, eos=False)


def test_sentencepiece(sentencepiece_tokenizer, sentencepiece_vocabulary):
    pieces = sentencepiece_tokenizer.instruct_tokenizer.tokenizer
    [before] = sentencepiece_vocabulary.encode(b"a")  # the decoder drops a space at the very start only
    for token, spelled in enumerate(sentencepiece_vocabulary.tokens):
        assert (spelled is None) == (pieces.is_special(token) or token == pieces.unk_id)
        assert spelled is None or pieces.decode([before, token]) == "a" + shown(spelled)
    assert "[TOOL_CALLS]" in sentencepiece_vocabulary.special_tokens
    assert sentencepiece_vocabulary.encode(f" {TEXT}".encode()) == pieces.encode(TEXT, bos=False, eos=False)
    assert len(sentencepiece_vocabulary.encode(b"name")) == 1


@pytest.mark.parametrize(
    ("name", "file_name"),
    [("tekken", "tekken_240911.json"), ("sentencepiece", "mistral_instruct_tokenizer_240323.model.v3")],
)
def test_wrappers_of_mistral_common(request, name, file_name):
    from transformers import MistralCommonBackend

    expected = request.getfixturevalue(f"{name}_vocabulary")
    wrapper = MistralCommonBackend(str(MISTRAL_DATA / file_name))
    like_vllm = SimpleNamespace(tokenizer=wrapper.tokenizer.instruct_tokenizer.tokenizer)
    for tokenizer in (wrapper, like_vllm):
        vocabulary = Vocabulary.from_tokenizer(tokenizer)
        assert (vocabulary.tokens, vocabulary.special_tokens) == (expected.tokens, expected.special_tokens)
        assert vocabulary.eos_token_ids == expected.eos_token_ids


def test_the_sentencepiece_backend_of_transformers():
    from transformers.tokenization_utils_sentencepiece import SentencePieceBackend

    tokenizer = SentencePieceBackend(vocab_file=str(MISTRAL_DATA / "tokenizer.model.v1"), eos_token="</s>")
    tokenizer.add_tokens(["<plain>"])
    tokenizer.add_tokens(["<marker>"], special_tokens=True)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert vocabulary.tokens[32000:] == [b"<plain>", None] and vocabulary.special_tokens["<marker>"] == 32001
    assert vocabulary.tokens[tokenizer.convert_tokens_to_ids("▁the")] == b" the"


@pytest.mark.parametrize("has_metaspace", [False, True])
def test_byte_fallback_in_tokenizers(has_metaspace):
    tokenizer = byte_fallback_tokenizer(llama2_decoder())
    if has_metaspace:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.enable_truncation(2)
    vocabulary = Vocabulary.from_tokenizer(tokenizer, [1])
    assert vocabulary.tokens == [None, None, *(bytes([byte]) for byte in range(256)), b" ", b"a", b"b", b" a", b"ab"]
    # The merges put " a" before "ab", and no space is added at the start.
    assert [vocabulary.tokens[token] for token in vocabulary.encode(b"ab ab\n")] == [b"ab", b" a", b"b", b"\n"]


def test_sentencepiece_without_byte_fallback():
    tokenizer = Tokenizer(models.Unigram([("<unk>", 0), ("▁a", -1), ("b", -1), ("<0x41>", -1), ("</s>", 0)], 0))
    tokenizer.add_special_tokens(["<unk>", "</s>"])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.decoder = decoders.Metaspace()
    vocabulary = Vocabulary.from_tokenizer(tokenizer, [4])
    assert vocabulary.tokens == [None, b" a", b"b", b"<0x41>", None]
    assert vocabulary.encode(b"b aAb") == [2, 1]


def test_added_tokens(smollm_tokenizer):
    tokenizer = Tokenizer.from_str(smollm_tokenizer.backend_tokenizer.to_str())
    first = tokenizer.get_vocab_size()
    tokenizer.add_tokens(["<think>", "a 漢", "Ġxq", AddedToken("<call>", special=True)])
    vocabulary = Vocabulary.from_tokenizer(tokenizer, [2], size=first + 6)
    assert vocabulary.tokens[first:] == [b"<think>", "a 漢".encode(), b" xq", None, None, None]
    assert vocabulary.decode(range(first, first + 3)).decode() == tokenizer.decode(list(range(first, first + 3)))
    assert vocabulary.encode(b"so<think>no") == tokenizer.encode("so<think>no").ids
    narrow = Vocabulary.from_tokenizer(tokenizer, [2], size=first)
    assert "<call>" not in narrow.special_tokens and narrow.decode(narrow.encode(b"<think>")) == b"<think>"
    with pytest.raises(ValueError, match="too small"):
        Vocabulary.from_tokenizer(tokenizer, [2], size=first - 1)


@pytest.mark.parametrize("is_normalized", [False, True])
def test_each_token_spells_what_the_decoder_writes(is_normalized):
    tokenizer = Tokenizer(models.BPE({"</s>": 0, "a": 1, "<0x0a>": 2, "<0x0G>": 3}, [], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Lowercase()])
    tokenizer.decoder = llama2_decoder()
    tokenizer.add_tokens([AddedToken("Added", normalized=is_normalized)])
    vocabulary = Vocabulary.from_tokenizer(tokenizer, [0])
    for token in range(1, 5):
        assert vocabulary.decode([1, token]).decode() == tokenizer.decode([1, token])
    assert vocabulary.encode(vocabulary.tokens[4]) == [4]


def test_an_encoding_kept_as_model(llama3_tokenizer, llama3_vocabulary):
    """As in the code that Kimi's and Llama's tokenizers come with."""
    wrapper = SimpleNamespace(tokenizer=None, model=llama3_tokenizer)
    assert Vocabulary.from_tokenizer(wrapper, llama3_vocabulary.eos_token_ids).tokens == llama3_vocabulary.tokens


def test_ids_with_gaps():
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 3}, []))
    tokenizer.decoder = decoders.ByteLevel()
    assert Vocabulary.from_tokenizer(tokenizer, [1]).tokens == [b"a", None, None, b"b"]


@pytest.mark.parametrize("decoder", [None, decoders.WordPiece(), decoders.BPEDecoder(), decoders.Strip(" ", 1)])
def test_tokenizers_without_exact_bytes_are_refused(decoder):
    with pytest.raises(ValueError, match="cannot know this tokenizer's token bytes"):
        Vocabulary.from_tokenizer(byte_fallback_tokenizer(decoder), [1])


def test_what_is_no_tokenizer_is_refused():
    with pytest.raises(TypeError, match="cannot read token bytes from a str"):
        Vocabulary.from_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")


def test_any_slice_of_a_text_is_encoded_exactly(real_vocabulary):
    names = "".join(list(real_vocabulary.special_tokens)[:6])
    text = f"{TEXT}\r\n\t e\u0301 ﬁ ▁ {names}".encode()
    generator = random.Random(0)
    for _ in range(200):
        start, stop = sorted(generator.sample(range(len(text) + 1), 2))
        tokens = real_vocabulary.encode(text[start:stop])
        assert b"".join(real_vocabulary.tokens[token] for token in tokens) == text[start:stop]
