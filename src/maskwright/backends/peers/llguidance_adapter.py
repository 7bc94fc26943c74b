"""llguidance as a backend. Every constraint becomes a grammar in its Lark dialect."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, Final

import llguidance
from llguidance.gbnf_to_lark import gbnf_to_lark

from maskwright.automata import ranges
from maskwright.backends.disk_cache import DiskCache
from maskwright.backends.peers.cursor import Compiled, Cursor, refusal
from maskwright.backends.peers.depth import check_grammar
from maskwright.backends.peers.lark_tags import LAYOUTS, json_grammar, lark_of_format, regex_terminal
from maskwright.backends.peers.plain_regex import any_of, plain_regex, plain_whitespace
from maskwright.backends.peers.plain_schemas import PLAIN_KEYWORDS
from maskwright.backends.peers.schemas import Schema, SchemaRewriter
from maskwright.backends.peers.tags import checked_format
from maskwright.engine.mask_rows import MaskRow
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import Choice, ConstraintSpec, Gbnf, Grammar, JsonSchema, Lark, Regex, StructuralTag
from maskwright.vocabulary import Vocabulary

_NAME: Final = "llguidance"
# By default its mask holds only the tokenizer's own spelling of forced text.
_ANY_TOKENIZATION: Final = '\n%llguidance {"no_forcing": true}\n'
# `json_grammar` turns these escapes off, and it then skips the characters.
_NEED_UNICODE_ESCAPES: Final = frozenset(map(chr, [*range(0x20), 0x7F])) - set("\b\f\n\r\t")
_SMALLEST_STEP: Final = 1e-6
_LIMITS: Final = llguidance.LLParserLimits(verbose_errors=False)
# It does not report its memory, so this is an estimate.
_BASE_BYTES: Final = 64 << 10
_BYTES_PER_GRAMMAR_BYTE: Final = 64


class _Rewriter(SchemaRewriter):
    backend = _NAME
    keywords = PLAIN_KEYWORDS | {"patternProperties"}
    alphabet = ranges.difference(ranges.SCALAR_VALUES, ranges.of("".join(_NEED_UNICODE_ESCAPES)))

    def misspells(self, text: str, is_key: bool) -> bool:
        return not _NEED_UNICODE_ESCAPES.isdisjoint(text)

    def finish(self, node: Schema, place: str) -> Schema:
        if "format" in node:
            node["allOf"] = [*node.get("allOf", ()), {"pattern": node.pop("format")}]
        # It lets 0 or -0 through an exclusive bound of zero when the other bound is near.
        if node.get("exclusiveMinimum") == 0:
            node["minimum"] = max(node.get("minimum", 0), _SMALLEST_STEP)
        if node.get("exclusiveMaximum") == 0:
            node["maximum"] = min(node.get("maximum", 0), -_SMALLEST_STEP)
        return node


class PeerAdapter:
    def __init__(self, vocabulary: Vocabulary, disk_cache: DiskCache) -> None:
        names = {token: text.encode() for text, token in vocabulary.special_tokens.items()}
        tokenizer = _Tokenizer(
            tokens=[spelled or names.get(token, b"<[%d]>" % token) for token, spelled in enumerate(vocabulary.tokens)],
            special_token_ids=[token for token, spelled in enumerate(vocabulary.tokens) if spelled is None],
            eos_token_id=vocabulary.eos_token_ids[0],
            bos_token_id=None,
            encode=vocabulary.encode,
        )
        wrapper = llguidance.TokenizerWrapper(tokenizer)
        self._tokenizer = llguidance.LLTokenizer(wrapper, eos_token=list(vocabulary.eos_token_ids))

    def compile(self, spec: ConstraintSpec) -> Compiled:
        grammar = _grammar(spec) + _ANY_TOKENIZATION
        grammar_bytes = len(grammar.encode())
        first = llguidance.LLMatcher(self._tokenizer, grammar, log_level=0, limits=_LIMITS)
        _check(first)
        for warning in first.get_grammar_warnings():  # each is about something that it skipped
            raise ConstraintError(f"llguidance: {warning}")
        return Compiled(
            lambda: _Cursor(first.deep_copy()), lambda: _BASE_BYTES + _BYTES_PER_GRAMMAR_BYTE * grammar_bytes
        )


class _Tokenizer(SimpleNamespace):
    def __call__(self, text: bytes) -> Any:
        return self.encode(text)


def _grammar(spec: ConstraintSpec) -> str:
    if isinstance(spec, JsonSchema):
        schema = _Rewriter(spec.close_objects).rewrite(spec.schema)
        return f"start: {json_grammar(schema, _layout(spec))}"
    if isinstance(spec, Regex):
        return f"start: {regex_terminal(plain_regex(spec.pattern, _NAME))}"
    if isinstance(spec, Choice):
        return f"start: {regex_terminal(any_of(spec.options))}"
    if isinstance(spec, Grammar):
        check_grammar(spec.text, isinstance(spec, Lark), _NAME)
    if isinstance(spec, Gbnf):
        try:
            return gbnf_to_lark(spec.text)
        except Exception as error:  # the converter raises plain Exception
            raise ConstraintError(f"llguidance: {error}") from None
    if isinstance(spec, Lark):
        return spec.text
    assert isinstance(spec, StructuralTag)
    return lark_of_format(checked_format(spec, _Rewriter))


def _layout(spec: JsonSchema) -> dict[str, Any]:
    if spec.key_order == "any":
        raise refusal(_NAME, 'key_order="any"')
    if isinstance(spec.whitespace, int):
        raise refusal(_NAME, "a fixed indent")
    if spec.whitespace_pattern is not None:
        pattern = plain_whitespace(spec.whitespace_pattern, _NAME)
        return {"whitespace_pattern": pattern} if pattern else LAYOUTS["compact"]
    return LAYOUTS[spec.whitespace]


def _check(matcher: llguidance.LLMatcher) -> None:
    """It never raises: a matcher that hit an error or a limit allows the end token, as if the text were complete."""
    if matcher.is_error():
        raise ConstraintError(f"llguidance: {matcher.get_error().strip()}")


class _Cursor:
    def __init__(self, matcher: llguidance.LLMatcher) -> None:
        self._matcher = matcher

    def fill(self, row: MaskRow) -> None:
        self._matcher.unsafe_compute_mask_ptr(row.address, len(row.view))
        _check(self._matcher)

    def advance(self, token: int) -> bool:
        # consume_token would be quicker, but a refusal there is final.
        if self._matcher.try_consume_tokens([token]):
            return True
        _check(self._matcher)
        return False

    def retreat(self, count: int) -> None:
        self._matcher.rollback(count)
        _check(self._matcher)

    def copy(self) -> Cursor:
        return _Cursor(self._matcher.deep_copy())

    def is_complete(self) -> bool:
        return self._matcher.is_accepting()
