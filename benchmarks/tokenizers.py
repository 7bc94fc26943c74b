"""The benchmark's tokenizers, and the plain token tables that the peers are built from."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files
from typing import Any


class VocabularyName(StrEnum):
    LLAMA3 = "llama3"
    LLAMA4 = "llama4"
    TEKKEN = "tekken"


@dataclass(frozen=True)
class Tokenizer:
    original: Any  # the object that a user would hold
    encode: Callable[[str], list[int]]
    ordinary_ids: dict[bytes, int]
    special_ids: dict[str, int]
    split_pattern: str
    eos_token_id: int
    size: int

    @property
    def mask_words(self) -> int:
        return (self.size + 31) // 32


def load_tokenizer(name: VocabularyName) -> Tokenizer:
    if name == VocabularyName.TEKKEN:
        return _load_tekken()
    from llama_models.llama3.tokenizer import Tokenizer as Llama3
    from llama_models.llama4.tokenizer import Tokenizer as Llama4

    llama = (Llama3 if name == VocabularyName.LLAMA3 else Llama4).get_instance()
    encoding = llama.model
    return Tokenizer(
        original=encoding,
        encode=encoding.encode_ordinary,
        ordinary_ids=encoding._mergeable_ranks,
        special_ids=encoding._special_tokens,
        split_pattern=encoding._pat_str,
        eos_token_id=llama.eos_id,
        size=encoding.n_vocab,
    )


def _load_tekken() -> Tokenizer:
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    tekken = Tekkenizer.from_file(str(files("mistral_common") / "data" / "tekken_240911.json"))
    first_ordinary = tekken.num_special_tokens
    return Tokenizer(
        original=tekken,
        encode=lambda text: tekken.encode(text, bos=False, eos=False),
        ordinary_ids={token: first_ordinary + rank for token, rank in tekken._model._mergeable_ranks.items()},
        special_ids={tekken.id_to_piece(token_id): token_id for token_id in range(first_ordinary)},
        split_pattern=tekken._model._pat_str,
        eos_token_id=tekken.eos_id,
        size=tekken.n_words,
    )
