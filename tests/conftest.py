"""Real tokenizers and the folder of public cases, shared by all tests."""

import os
from importlib.resources import files
from pathlib import Path

import pytest

from maskwright.vocabulary import Vocabulary

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session", autouse=True)
def private_disk_cache(tmp_path_factory):
    """Tests neither read nor fill the user's own disk cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASKWRIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("disk-cache")))
        yield


@pytest.fixture(scope="session")
def cases_folder():
    folder = os.environ.get("MASKWRIGHT_CASES")
    if not folder:
        pytest.skip("set MASKWRIGHT_CASES to the folder of case files")
    return Path(folder)


@pytest.fixture(scope="session")
def smollm_tokenizer():
    """Byte-level BPE through transformers. It lacks 21 of the 256 bytes."""
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(SMOLLM)


@pytest.fixture(scope="session")
def smollm_vocabulary(smollm_tokenizer):
    return Vocabulary.from_tokenizer(smollm_tokenizer)


@pytest.fixture(scope="session")
def llama3_tokenizer():
    """A tiktoken encoding."""
    from llama_models.llama3.tokenizer import Tokenizer

    return Tokenizer.get_instance().model


@pytest.fixture(scope="session")
def llama3_vocabulary(llama3_tokenizer):
    return Vocabulary.from_tokenizer(llama3_tokenizer, eos_token_ids=[128001, 128009])


@pytest.fixture(scope="session")
def tekken_tokenizer():
    """mistral-common's MistralTokenizer around Tekken."""
    return _mistral_tokenizer("tekken_240911.json")


@pytest.fixture(scope="session")
def tekken_vocabulary(tekken_tokenizer):
    return Vocabulary.from_tokenizer(tekken_tokenizer)


@pytest.fixture(scope="session")
def sentencepiece_tokenizer():
    """mistral-common's MistralTokenizer around SentencePiece with byte fallback."""
    return _mistral_tokenizer("mistral_instruct_tokenizer_240323.model.v3")


@pytest.fixture(scope="session")
def sentencepiece_vocabulary(sentencepiece_tokenizer):
    return Vocabulary.from_tokenizer(sentencepiece_tokenizer)


@pytest.fixture(scope="session", params=["smollm", "llama3", "tekken", "sentencepiece"])
def real_vocabulary(request):
    """Runs a test once with each real vocabulary."""
    return request.getfixturevalue(f"{request.param}_vocabulary")


def _mistral_tokenizer(file_name):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    return MistralTokenizer.from_file(str(files("mistral_common") / "data" / file_name))


@pytest.fixture(scope="session")
def tiny_model_folder(tmp_path_factory, smollm_tokenizer):
    """A two-layer Llama with random weights and SmolLM2's tokenizer. It loads and steps in no time."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(smollm_tokenizer) + 40,  # padded logits, as many models have
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=4096,
        initializer_range=0.5,
        eos_token_id=smollm_tokenizer.eos_token_id,
    )
    folder = tmp_path_factory.mktemp("tiny-model")
    LlamaForCausalLM(config).save_pretrained(folder)
    smollm_tokenizer.save_pretrained(folder)
    return str(folder)
