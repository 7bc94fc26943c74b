"""Reads a SentencePiece model."""

from typing import Any, Final

from maskwright.vocabulary.table import TokenTable

SPACE_MARK: Final = "▁"

# Protobuf merges a message that is appended to another. This one sets, in ModelProto.normalizer_spec (field 3),
# precompiled_charsmap (2) to nothing, and add_dummy_prefix (3) and remove_extra_whitespaces (4) to false.
_NO_NORMALIZATION: Final = b"\x1a\x06\x12\x00\x18\x00\x20\x00"


def piece_bytes(piece: str) -> bytes:
    return piece.replace(SPACE_MARK, " ").encode()


def read_sentencepiece(model: Any) -> TokenTable:
    ids = list(range(model.get_piece_size()))
    pieces: list[str] = model.id_to_piece(ids)
    tokens: list[bytes | None] = [piece_bytes(piece) for piece in pieces]
    special_tokens = {pieces[model.unk_id()]: model.unk_id()}
    for token, is_control, is_byte in zip(ids, model.is_control(ids), model.is_byte(ids), strict=True):
        if is_control:
            special_tokens[pieces[token]] = token
        elif is_byte:
            tokens[token] = bytes.fromhex(pieces[token][3:5])  # "<0x0A>"
    verbatim_model = type(model)(model_proto=model.serialized_model_proto() + _NO_NORMALIZATION)
    return TokenTable(tokens, special_tokens, verbatim_model.encode, model.eos_id() if model.eos_id() >= 0 else None)
