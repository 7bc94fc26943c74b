"""Reads a `tokenizers.Tokenizer`. Its decoder says what a token's bytes are."""

import codecs
import json
import re
from collections.abc import Callable
from typing import Any, Final

from maskwright.vocabulary.table import TokenTable

Step = dict[str, Any]  # one stage of a normalizer, pre-tokenizer or decoder, as in tokenizer.json


def _byte_level_alphabet() -> dict[int, int]:
    """Character to byte. GPT-2 writes a visible Latin-1 byte as itself, and numbers the others from U+0100."""
    visible = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    hidden = [byte for byte in range(256) if byte not in visible]
    return {byte: byte for byte in visible} | {0x100 + index: byte for index, byte in enumerate(hidden)}


_BYTE_LEVEL_ALPHABET: Final = _byte_level_alphabet()
_BYTE_PIECE: Final = re.compile("<0x[0-9A-Fa-f]{2}>")


def read_tokenizers(tokenizer: Any) -> TokenTable:
    model = tokenizer.model
    spell = _speller(model, _steps(tokenizer.decoder, "decoders"))
    pieces: list[str | None] = list(map(model.id_to_token, range(tokenizer.get_vocab_size(with_added_tokens=False))))
    if None in pieces:  # the ids have gaps, so they reach past the count
        last_id = max(tokenizer.get_vocab(with_added_tokens=False).values())
        pieces += map(model.id_to_token, range(len(pieces), last_id + 1))
    added_tokens = tokenizer.get_added_tokens_decoder()
    special_tokens = {added.content: token for token, added in added_tokens.items() if added.special}
    # The decoder is given an added token as the normalizer left it, so Llama's get a space in front.
    added_bytes = {
        token: spell(tokenizer.id_to_token(token)) for token, added in added_tokens.items() if not added.special
    }
    added_ids = {spelled.decode(errors="replace"): token for token, spelled in added_bytes.items() if spelled}
    encoder = _VerbatimEncoder(tokenizer, added_ids)
    table = TokenTable([spell(piece) if piece else None for piece in pieces], special_tokens, encoder.encode)
    table.set_tokens(added_bytes.items())
    return table


def _steps(component: Any, list_key: str) -> list[Step]:
    def flatten(step: Step) -> list[Step]:
        return [inner for part in step[list_key] for inner in flatten(part)] if step["type"] == "Sequence" else [step]

    return [] if component is None else flatten(json.loads(component.__getstate__()))


def _speller(model: Any, decoder: list[Step]) -> Callable[[str], bytes]:
    """The function from a piece to its bytes, for decoders that treat each piece on its own."""
    kinds = [step["type"] for step in decoder]
    if not decoder:
        raise _inexact(f"its {type(model).__name__} model has no decoder")
    if kinds[0] == "ByteLevel" and set(kinds[1:]) <= {"Fuse"}:
        return _spell_byte_level
    replacements: list[tuple[str, str]] = []
    for index, step in enumerate(decoder):
        if step["type"] == "Metaspace":
            replacements.append((step["replacement"], " "))
        elif step["type"] == "Replace" and len(step["pattern"].get("String", "")) == 1:
            replacements.append((step["pattern"]["String"], step["content"]))
        elif step["type"] == "Strip" and step["content"] == " " and "Fuse" in kinds[:index]:
            continue  # removes the dummy prefix from a whole text, which a continuation does not have
        elif step["type"] not in ("ByteFallback", "Fuse"):
            raise _inexact(f"what its {step['type']} decoder writes for a token depends on the tokens around it")
    has_byte_fallback = "ByteFallback" in kinds

    def spell(piece: str) -> bytes:
        if has_byte_fallback and _BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(piece[3:5])
        for old, new in replacements:
            piece = piece.replace(old, new)
        return piece.encode()

    return spell


def _spell_byte_level(piece: str) -> bytes:
    try:
        return codecs.charmap_encode(piece, "strict", _BYTE_LEVEL_ALPHABET)[0]
    except UnicodeEncodeError:  # the decoder leaves such a piece, typically an added token, as it is
        return piece.encode()


def _inexact(reason: str) -> ValueError:
    return ValueError(
        f"cannot know this tokenizer's token bytes: {reason}. Byte-level BPE and SentencePiece tokenizers are supported"
    )


class _VerbatimEncoder:
    """The tokenizer's model and splitting rules, without prefix spaces, normalization, special tokens or padding."""

    def __init__(self, tokenizer: Any, added_ids: dict[str, int]) -> None:
        normalizer = [
            step
            for step in _steps(tokenizer.normalizer, "normalizers")
            if step["type"] == "Replace" and step["pattern"] == {"String": " "}
        ]
        pre_tokenizer = [
            step | {"add_prefix_space": False, "prepend_scheme": "never"}
            for step in _steps(tokenizer.pre_tokenizer, "pretokenizers")
            if step["type"] != "WhitespaceSplit"
        ]
        settings = {
            "normalizer": {"type": "Sequence", "normalizers": normalizer},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizer},
            "model": {"type": "BPE", "vocab": {}, "merges": []},
        }
        self._tokenizer = tokenizer.from_str(json.dumps(settings))
        self._tokenizer.model = tokenizer.model  # shared, not copied
        self._added_ids = added_ids
        longest_first = sorted(added_ids, key=len, reverse=True)
        self._added_source = f"({'|'.join(map(re.escape, longest_first))})" if added_ids else "((?!))"
        self._added_pattern: re.Pattern[str] | None = None  # slow to compile where there are thousands

    def encode(self, text: str) -> list[int]:
        if self._added_pattern is None:
            self._added_pattern = re.compile(self._added_source)
        ids: list[int] = []
        for index, part in enumerate(self._added_pattern.split(text)):
            ids += [self._added_ids[part]] if index % 2 else self._tokenizer.encode(part).ids
        return ids
