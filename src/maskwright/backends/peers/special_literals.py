"""Lets a special token stand for its text where a grammar or a tag spells that text out.

Peers know such a literal only as text, but a model writes a marker such as [TOOL_CALLS] as one special token.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from maskwright.backends.peers.cursor import Compiled, Cursor, advance_all, scratch_row
from maskwright.engine.mask_rows import MaskRow
from maskwright.frontends.specs import ConstraintSpec, Gbnf, Lark, StructuralTag
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.bitmasks import allow


class _Spelling(NamedTuple):
    tokens: list[int]
    near_miss: list[int]  # the same text with one character changed


def allow_special_literals(spec: ConstraintSpec, compiled: Compiled, vocabulary: Vocabulary) -> Compiled:
    if isinstance(spec, StructuralTag):
        source = json.dumps(spec.tag, ensure_ascii=False)
    elif isinstance(spec, Gbnf | Lark):
        source = spec.text
    else:
        return compiled
    spellings: dict[int, _Spelling] = {}
    for text, token in vocabulary.special_tokens.items():
        if text and text in source and token not in vocabulary.eos_token_ids:
            tokens = vocabulary.encode(text.encode())
            if vocabulary.decode(tokens) == text.encode():
                spellings[token] = _Spelling(tokens, vocabulary.encode(_near_miss(text).encode()))
    if not spellings:
        return compiled
    return compiled._replace(start=lambda: _LiteralCursor(compiled.start(), spellings, vocabulary, []))


def _near_miss(text: str) -> str:
    letter = re.search(r"[A-Za-z]", text)
    index = letter.start() if letter else 0
    changed = chr(ord(text[index]) + (-1 if text[index] in "zZ" else 1))
    return text[:index] + changed + text[index + 1 :]


class _LiteralCursor:
    def __init__(
        self, inner: Cursor, spellings: dict[int, _Spelling], vocabulary: Vocabulary, inner_steps: list[int]
    ) -> None:
        self._inner = inner
        self._spellings = spellings
        self._vocabulary = vocabulary
        self._inner_steps = inner_steps  # for each token, how many the inner cursor took
        self._scratch = scratch_row(vocabulary)

    def fill(self, row: MaskRow) -> None:
        self._inner.fill(row)
        for token, spelling in self._spellings.items():
            if self._is_named_here(spelling):
                allow(row.words, token)

    def advance(self, token: int) -> bool:
        spelling = self._spellings.get(token)
        tokens = spelling.tokens if spelling and self._is_named_here(spelling) else [token]
        if not advance_all(self._inner, tokens):
            return False
        self._inner_steps.append(len(tokens))
        return True

    def retreat(self, count: int) -> None:
        self._inner.retreat(sum(self._inner_steps[-count:]))
        del self._inner_steps[-count:]

    def copy(self) -> Cursor:
        return _LiteralCursor(self._inner.copy(), self._spellings, self._vocabulary, self._inner_steps.copy())

    def is_complete(self) -> bool:
        return self._inner.is_complete()

    def _is_named_here(self, spelling: _Spelling) -> bool:
        """A string or free text also takes the spelling, but cannot tell it from a near miss. A literal can."""
        after = self._mask_after(spelling.tokens)
        return after is not None and after != self._mask_after(spelling.near_miss)

    def _mask_after(self, tokens: list[int]) -> bytes | None:
        if not tokens or not advance_all(self._inner, tokens):
            return None
        self._inner.fill(self._scratch)
        self._inner.retreat(len(tokens))
        return bytes(self._scratch.view)
