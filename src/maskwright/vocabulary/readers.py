"""Recognises a tokenizer by its attributes, without importing its library, and reads it."""

from collections.abc import Mapping
from typing import Any, Final

from maskwright.vocabulary.hugging_face import read_tokenizers
from maskwright.vocabulary.sentence_piece import piece_bytes, read_sentencepiece
from maskwright.vocabulary.table import TokenTable

# Where transformers, mistral-common, the hosts and models' own code (Kimi, Llama) keep the tokenizer that they wrap.
_WRAPPED_ATTRIBUTES: Final = ("backend_tokenizer", "sp_model", "instruct_tokenizer", "tokenizer", "_model", "model")
_MAX_WRAPPERS: Final = 6


def read_tokenizer(tokenizer: Any) -> TokenTable:
    inner = tokenizer
    for _ in range(_MAX_WRAPPERS):
        table = _read_bare(inner)
        if table is not None:
            if hasattr(tokenizer, "all_special_ids"):
                _apply_transformers_settings(table, tokenizer)
            return table
        wrapped = (getattr(inner, name, None) for name in _WRAPPED_ATTRIBUTES)
        inner = next((candidate for candidate in wrapped if candidate is not None), None)
    raise TypeError(
        f"cannot read token bytes from a {type(tokenizer).__name__}: pass a tokenizer of transformers, tokenizers, "
        "tiktoken, sentencepiece or mistral-common, or give Vocabulary a list of each token's bytes"
    )


def _read_bare(tokenizer: Any) -> TokenTable | None:
    if hasattr(tokenizer, "get_added_tokens_decoder") and hasattr(tokenizer, "to_str"):
        return read_tokenizers(tokenizer)
    if hasattr(tokenizer, "_mergeable_ranks"):
        return _read_tiktoken(tokenizer)
    if hasattr(tokenizer, "id_to_byte_piece") and hasattr(tokenizer, "num_special_tokens"):
        return _read_tekken(tokenizer)
    if hasattr(tokenizer, "serialized_model_proto"):
        return read_sentencepiece(tokenizer)
    return None


def _tokens_by_rank(ranks: Mapping[bytes, int], first_id: int) -> list[bytes | None]:
    tokens: list[bytes | None] = [None] * (first_id + max(ranks.values()) + 1)
    for spelled, rank in ranks.items():
        tokens[first_id + rank] = spelled
    return tokens


def _read_tiktoken(encoding: Any) -> TokenTable:
    special_tokens = dict(encoding._special_tokens)
    tokens = _tokens_by_rank(encoding._mergeable_ranks, 0)
    has_all_bytes = all(bytes([byte]) in encoding._mergeable_ranks for byte in range(256))
    encode_text = encoding.encode_ordinary if has_all_bytes else None  # it panics at a byte that it lacks
    return TokenTable(tokens, special_tokens, encode_text, special_tokens.get("<|endoftext|>"))


def _read_tekken(tekken: Any) -> TokenTable:
    """Tekken is a tiktoken encoding whose ids start after the special tokens."""
    special_count: int = tekken.num_special_tokens
    encoding = tekken._model

    def encode_text(text: str) -> list[int]:
        return [special_count + rank for rank in encoding.encode_ordinary(text)]

    special_tokens = {tekken.id_to_piece(token): token for token in range(special_count)}
    tokens = _tokens_by_rank(encoding._mergeable_ranks, special_count)
    return TokenTable(tokens, special_tokens, encode_text, tekken.eos_id)


def _apply_transformers_settings(table: TokenTable, tokenizer: Any) -> None:
    """transformers knows the end token, and may add tokens to those of the tokenizer that it wraps."""
    if hasattr(tokenizer, "sp_model") and not hasattr(tokenizer, "backend_tokenizer"):
        pieces = tokenizer.sp_model.id_to_piece(list(range(table.trained_count)))
        added_tokens = tokenizer.added_tokens_decoder
        for token, piece in enumerate(tokenizer.convert_ids_to_tokens(list(range(table.trained_count)))):
            if piece != pieces[token] and token not in added_tokens:
                raise ValueError(
                    f"{type(tokenizer).__name__} renumbers its SentencePiece model: load it with the tokenizers backend"
                )
        for token, added in added_tokens.items():
            if added.special:
                table.add_special_token(added.content, token)
            elif token >= table.trained_count or added.content != pieces[token]:
                table.set_tokens([(token, piece_bytes(added.content))])
    known_ids = set(table.special_tokens.values())
    for token in tokenizer.all_special_ids:
        if token is not None and token not in known_ids:
            table.add_special_token(tokenizer.convert_ids_to_tokens([token])[0], token)
    if tokenizer.eos_token_id is not None:
        table.eos_token_id = tokenizer.eos_token_id
