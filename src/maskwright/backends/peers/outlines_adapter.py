"""outlines-core as a backend. Every constraint becomes a regex, and then an index of tokens by state."""

from __future__ import annotations

import hashlib
import json
import marshal
import re
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Final

import outlines_core

from maskwright.automata import ranges
from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.backends.disk_cache import DiskCache
from maskwright.backends.peers.cursor import Compiled, Cursor, refusal
from maskwright.backends.peers.forced import MAX_FORCED_BYTES
from maskwright.backends.peers.plain_regex import any_of, literal, new_terms, plain_regex, plain_whitespace
from maskwright.backends.peers.plain_schemas import PLAIN_KEYWORDS, PlainSchemaRewriter
from maskwright.backends.peers.schemas import BOUNDS, Schema
from maskwright.engine.mask_rows import MaskRow
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import python_regex
from maskwright.frontends.specs import Choice, ConstraintSpec, JsonSchema, Regex, StructuralTag
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.bitmasks import allow

_NAME: Final = "outlines"
_ROLLBACK_WINDOW: Final = MAX_FORCED_BYTES  # a guide remembers this many tokens; a deeper rollback replays the history
_GAP: Final = "(?:\0)"  # marks where whitespace may stand. In a schema's own text a NUL is always escaped
# The index has a row for each state, and a row for a wide class lists most of the vocabulary.
_WIDE_CLASS_CHARACTERS: Final = 26
_WIDE_CLASS_COST: Final = 50
_MAX_COST: Final = 50_000
_MAX_PATTERN_CHARACTERS: Final = 500_000
_SCALARS: Final = [{"type": name} for name in ("string", "number", "boolean", "null")]
_SCALAR: Final[Schema] = {"anyOf": _SCALARS}
# A regex cannot nest without end. Its own regex for any value takes a minute to index, so this one nests less.
_ANY_VALUE: Final[Schema] = {
    "anyOf": [*_SCALARS, {"type": "array", "items": _SCALAR}, {"type": "object", "additionalProperties": _SCALAR}]
}


class _Rewriter(PlainSchemaRewriter):
    backend = _NAME
    keywords = PLAIN_KEYWORDS - {*BOUNDS, "multipleOf", "minProperties", "maxProperties"}
    keeps_references = False

    def misspells(self, text: str, is_key: bool) -> bool:
        return is_key and json.dumps(text, ensure_ascii=False) != f'"{text}"'

    def finish(self, node: Schema, place: str) -> Schema:
        return super().finish(node, place) or _ANY_VALUE

    def finish_type(self, node: Schema, place: str) -> Schema:
        if "properties" in node:
            if node.get("additionalProperties", True) not in (True, False, _ANY_VALUE):
                raise self.refuse('"additionalProperties" beside "properties"', f"{place}/additionalProperties")
            return node
        if node.get("additionalProperties") is False:
            return node | {"const": {}}
        if "prefixItems" in node:
            if not node.get("minItems") == node.get("maxItems") == len(node["prefixItems"]):
                raise self.refuse('"prefixItems" unless "minItems" and "maxItems" fix its length', place)
            return node
        if node["type"] == "object" and node.get("additionalProperties", True) is True:
            return node | {"additionalProperties": _ANY_VALUE}
        return {"items": _ANY_VALUE} | node if node["type"] == "array" else node


class PeerAdapter:
    def __init__(self, vocabulary: Vocabulary, disk_cache: DiskCache) -> None:
        ids_by_bytes: dict[bytes, list[int]] = {}
        for token, spelled in enumerate(vocabulary.tokens):
            if spelled is not None:
                ids_by_bytes.setdefault(spelled, []).append(token)
        self.vocabulary = vocabulary
        self._opener_text, self.opener = _opener(vocabulary)
        self._peer_vocabulary = outlines_core.Vocabulary(vocabulary.eos_token_ids[0], ids_by_bytes)
        self._disk_cache = disk_cache
        identity = (version("outlines-core"), sys.byteorder, vocabulary.eos_token_ids, vocabulary.tokens)
        self._identity = hashlib.sha256(marshal.dumps(identity, 2)).digest()

    def compile(self, spec: ConstraintSpec) -> Compiled:
        try:
            index, index_bytes = self._index(_anchored(_pattern(spec), self._opener_text))
        except ConstraintError:
            raise
        except (ValueError, TypeError) as error:
            raise ConstraintError(f"outlines: {error}") from None
        return Compiled(lambda: _Cursor(self, index, []), lambda: index_bytes)

    def _index(self, pattern: str) -> tuple[Any, int]:
        key = self._identity + pattern.encode()
        stored = self._disk_cache.read(key)
        if stored is not None:
            index = outlines_core.Index.from_binary(stored)
        else:
            index = outlines_core.Index(pattern, self._peer_vocabulary)
            _, (stored,) = index.__reduce__()  # its own binary format, which holds only numbers: no pickle is made
            self._disk_cache.write(key, stored)
        return index, 3 * len(stored)  # hash tables of two 32-bit numbers, against about five bytes on disk


def _pattern(spec: ConstraintSpec) -> str:
    if isinstance(spec, Regex):
        return plain_regex(spec.pattern, _NAME)
    if isinstance(spec, Choice):
        return any_of(spec.options)
    if not isinstance(spec, JsonSchema):
        raise refusal(_NAME, "a structural tag" if isinstance(spec, StructuralTag) else "a grammar")
    if spec.key_order == "any":
        raise refusal(_NAME, 'key_order="any"')
    if isinstance(spec.whitespace, int):
        raise refusal(_NAME, "a fixed indent")
    schema = json.dumps(_Rewriter(spec.close_objects).rewrite(spec.schema))
    pattern: str = outlines_core.json_schema.build_regex_from_schema(schema, _GAP)
    if spec.whitespace_pattern is not None:
        return pattern.replace(_GAP, f"({plain_whitespace(spec.whitespace_pattern, _NAME)})")
    if spec.whitespace == "spaced":
        gap = re.escape(_GAP)
        pattern = re.sub(f"{gap},|,{gap}", ", ", pattern).replace(f":{_GAP}", ": ")
    return pattern.replace(_GAP, " ?" if spec.whitespace == "flexible" else "")


def _anchored(pattern: str, opener: str) -> str:
    """The pattern for the index. A cursor feeds it the opener twice before the text.

    Without `$`, "no|not" loses "not", since a match ends the search. With it, nothing ends the search for later
    starts, which the automaton also holds, and "[A-Z][a-zA-Z]{0,30}" gets 2**30 states. The empty last branch ends that
    search at once. Its match shows one byte late, and the index then keeps only a token that is a whole match itself:
    hence the first branch.
    """
    terms = new_terms()
    if len(pattern) > _MAX_PATTERN_CHARACTERS or _is_too_large(terms, python_regex(terms, pattern)):
        raise refusal(_NAME, "a constraint this large: its index would take too much time and memory")
    return f"{literal(opener)}$|{literal(2 * opener)}({pattern})$|"


def _opener(vocabulary: Vocabulary) -> tuple[str, int]:
    """The text and id of a shortest token of whole characters, in ASCII if there is one."""
    for spelled in sorted(filter(None, vocabulary.tokens), key=lambda spelled: (not spelled.isascii(), len(spelled))):
        with suppress(UnicodeDecodeError):
            return spelled.decode(), vocabulary.tokens.index(spelled)
    raise refusal(_NAME, "anything with a vocabulary in which no token is a whole character")


def _is_too_large(terms: Terms, start: Term) -> bool:
    """Counts the automaton's states first, because nothing can interrupt the building of an index."""
    states, seen = [start], {start.id}
    cost = 0
    for state in states:
        moves = terms.moves(state)
        is_wide = sum(ranges.count(move.chars.bounds) for move in moves) >= _WIDE_CLASS_CHARACTERS
        cost += _WIDE_CLASS_COST if is_wide else 1
        if cost > _MAX_COST:
            return True
        states += [move.target for move in moves if move.target.id not in seen]
        seen.update(move.target.id for move in moves)
    return False


class _Cursor:
    def __init__(self, adapter: PeerAdapter, index: Any, tokens: list[int]) -> None:
        self._adapter = adapter
        self._index = index
        self._has_more_end_tokens = len(adapter.vocabulary.eos_token_ids) > 1
        self._tokens = tokens
        self._guide = self._replayed()

    def fill(self, row: MaskRow) -> None:
        self._guide.write_mask_into(row.address, len(row.words), 4)
        if self._has_more_end_tokens and self.is_complete():  # it knows only the first
            for token in self._adapter.vocabulary.eos_token_ids:
                allow(row.words, token)

    def advance(self, token: int) -> bool:
        try:
            self._guide.advance(token, False)
        except ValueError:  # the guide stays as it was
            return False
        self._tokens.append(token)
        return True

    def retreat(self, count: int) -> None:
        del self._tokens[-count:]
        if count <= self._guide.get_allowed_rollback():
            self._guide.rollback_state(count)
        else:
            self._guide = self._replayed()

    def copy(self) -> Cursor:
        # Copying the guide would copy its whole index.
        return _Cursor(self._adapter, self._index, self._tokens.copy())

    def is_complete(self) -> bool:
        return bool(self._guide.is_finished())

    def _replayed(self) -> outlines_core.Guide:
        guide = outlines_core.Guide(self._index, _ROLLBACK_WINDOW)
        for token in (self._adapter.opener, self._adapter.opener, *self._tokens):
            guide.advance(token, False)
        return guide
