"""xgrammar as a backend."""

from __future__ import annotations

import json
import math
import re
from typing import Any, Final

import numpy as np
import xgrammar

from maskwright.backends.disk_cache import DiskCache
from maskwright.backends.peers.cursor import Compiled, Cursor, refusal
from maskwright.backends.peers.depth import check_grammar
from maskwright.backends.peers.plain_regex import MAX_WHITESPACE_RUN, any_of, any_string_but, plain_regex
from maskwright.backends.peers.plain_schemas import PLAIN_KEYWORDS, PlainSchemaRewriter
from maskwright.backends.peers.schemas import Schema
from maskwright.backends.peers.tags import Format, checked_format, is_xml
from maskwright.engine.mask_rows import MaskRow
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import Choice, ConstraintSpec, Gbnf, Grammar, JsonSchema, Lark, Regex, StructuralTag
from maskwright.vocabulary import Vocabulary

_NAME: Final = "xgrammar"
_SOURCE_LOCATION: Final = re.compile(r"^\[[\d:]+\] \S+: (Check failed: .*? is false: )?")
# It compiles a pattern in ASCII to an automaton that accepts too much where repeats nest, and any
# other to a correct grammar. This suffix matches the empty text only.
_NOTHING_BEYOND_ASCII: Final = "é{0}"
_FIXED_LAYOUTS: Final[dict[str, dict[str, Any]]] = {
    "compact": {"any_whitespace": False, "separators": (",", ":")},
    "spaced": {"any_whitespace": False, "separators": (", ", ": ")},
}
_QUOTED: Final = r'"(?:\\.|[^"\\])*"'
# Matches what cannot hold a token reference, or else a token reference, as group 1.
_EBNF_TOKENS: Final = re.compile(rf"{_QUOTED}|\[(?:\\.|[^\]\\])*\]|#.*|\b((?:Exclude)?Token(?:TagDispatch)?\s*\()")
_LARK_TOKENS: Final = re.compile(rf"{_QUOTED}|//.*|/(?:\\.|[^/\\])*/|#.*|(<[^\s<>]+>)")


class _Rewriter(PlainSchemaRewriter):
    backend = _NAME
    keywords = PLAIN_KEYWORDS - {"multipleOf"}

    def finish_type(self, node: Schema, place: str) -> Schema:
        if "pattern" in node:
            return node | {"pattern": node["pattern"].removesuffix("$") + _NOTHING_BEYOND_ASCII + "$"}
        low = max(node.get("minimum", -math.inf), node.get("exclusiveMinimum", -math.inf))
        high = min(node.get("maximum", math.inf), node.get("exclusiveMaximum", math.inf))
        if 0 < high - low < 1.5e-6:  # it may find no number there, and then writes nothing at all
            raise self.refuse("a range this narrow", place)
        others = node.get("additionalProperties", True)
        if "properties" in node and others is not False:
            # Left alone, it lets a declared key come back, escaped, as another key with any value.
            pattern = f"^{any_string_but(node['properties'])}$"
            return node | {"patternProperties": {pattern: others}, "additionalProperties": False}
        # In a structural tag it forbids the items and keys that a schema leaves unsaid.
        if node.get("type") == "array":
            return {"items": True} | node
        return node | {"additionalProperties": others} if node.get("type") == "object" else node


class PeerAdapter:
    def __init__(self, vocabulary: Vocabulary, disk_cache: DiskCache) -> None:
        # To xgrammar an empty token is special. With its text, it would be allowed inside any string.
        tokens = [spelled or b"" for spelled in vocabulary.tokens]
        info = xgrammar.TokenizerInfo(tokens, stop_token_ids=list(vocabulary.eos_token_ids))
        self._compiler = xgrammar.GrammarCompiler(
            info, max_threads=1, cache_enabled=False, enable_dynamic_compilation=True
        )
        self._vocabulary = vocabulary

    def compile(self, spec: ConstraintSpec) -> Compiled:
        try:
            grammar = self._compile(spec)
        except RuntimeError as error:
            raise _translated(error) from None
        return Compiled(
            lambda: _Cursor(xgrammar.GrammarMatcher(grammar), self._vocabulary),
            lambda: int(grammar.memory_size_bytes),
        )

    def _compile(self, spec: ConstraintSpec) -> xgrammar.CompiledGrammar:
        if isinstance(spec, JsonSchema):
            schema = json.dumps(_Rewriter(spec.close_objects).rewrite(spec.schema), ensure_ascii=False)
            return self._compiler.compile_json_schema(schema, strict_mode=False, **_layout(spec))
        if isinstance(spec, Regex):
            return self._compiler.compile_regex(plain_regex(spec.pattern, _NAME))
        if isinstance(spec, Choice):
            return self._compiler.compile_regex(any_of(spec.options))
        if isinstance(spec, Grammar):
            check_grammar(spec.text, isinstance(spec, Lark), _NAME)
        if isinstance(spec, Gbnf):
            return self._compiler.compile_grammar(_without_token_references(spec.text, _EBNF_TOKENS))
        if isinstance(spec, Lark):
            return self._compiler.compile_lark(_without_token_references(spec.text, _LARK_TOKENS))
        assert isinstance(spec, StructuralTag)
        return self._compiler.compile_structural_tag(_tag_text(checked_format(spec, _Rewriter, _finish_format)))


def _translated(error: RuntimeError) -> ConstraintError:
    return ConstraintError(f"xgrammar: {_SOURCE_LOCATION.sub('', str(error)).strip()}")


def _layout(spec: JsonSchema) -> dict[str, Any]:
    if spec.key_order == "any":  # its any_order forgets which keys are required
        raise refusal(_NAME, 'key_order="any"')
    if spec.whitespace_pattern is not None:
        raise refusal(_NAME, "whitespace_pattern")
    if spec.whitespace == "flexible":
        return {"max_whitespace_cnt": MAX_WHITESPACE_RUN}
    if isinstance(spec.whitespace, int):
        return {"any_whitespace": False, "indent": spec.whitespace}
    return _FIXED_LAYOUTS[spec.whitespace]


def _finish_format(node: Format) -> Format:
    if node["type"] == "tag" and not any(node["end"]) and node["content"]["type"] == "tags_with_separator":
        # It demands an end marker after such a list, which needs none, but it does not look inside a grammar.
        return node | {"content": _grammar_format(xgrammar.Grammar.from_structural_tag(_tag_text(node["content"])))}
    return _with_fixed_whitespace(node) if "whitespace" in node else node


def _with_fixed_whitespace(node: Format) -> Format:
    """Its schema format has no such option, so the schema goes in as a grammar."""
    if is_xml(node) or "excludes" in node:
        what = 'fixed whitespace (disable-any-whitespace, or a max_whitespace_cnt of 0) with an XML style or "excludes"'
        raise refusal(_NAME, what, node["place"])
    schema = json.dumps(node["json_schema"], ensure_ascii=False)
    layout = _FIXED_LAYOUTS[node["whitespace"]]
    return _grammar_format(xgrammar.Grammar.from_json_schema(schema, strict_mode=False, **layout))


def _grammar_format(grammar: xgrammar.Grammar) -> Format:
    return {"type": "grammar", "grammar": str(grammar)}


def _tag_text(root: Format) -> str:
    return json.dumps({"type": "structural_tag", "format": root}, ensure_ascii=False)


def _without_token_references(text: str, scanner: re.Pattern[str]) -> str:
    for match in scanner.finditer(text):
        if match.group(1):
            raise refusal(_NAME, "a token reference", f"line {text.count(chr(10), 0, match.start()) + 1}")
    return text


class _Cursor:
    def __init__(self, matcher: xgrammar.GrammarMatcher, vocabulary: Vocabulary) -> None:
        self._matcher = matcher
        self._vocabulary = vocabulary
        self._last_word = np.int32((1 << vocabulary.size % 32) - 1)  # zero where the last word is full

    def fill(self, row: MaskRow) -> None:
        words = row.words
        try:
            self._matcher.fill_next_token_bitmask(words)
        except RuntimeError as error:
            raise _translated(error) from None
        if self._last_word:  # it may set bits past the vocabulary
            words[-1] &= self._last_word

    def advance(self, token: int) -> bool:
        try:
            return self._vocabulary.tokens[token] is not None and self._matcher.accept_token(token)
        except RuntimeError as error:
            raise _translated(error) from None

    def retreat(self, count: int) -> None:
        self._matcher.rollback(count)

    def copy(self) -> Cursor:
        return _Cursor(self._matcher.fork(), self._vocabulary)

    def is_complete(self) -> bool:
        return self._matcher.is_completed()
