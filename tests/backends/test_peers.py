"""What the peers refuse, and that they accept nothing invalid."""

import itertools
import json
import os
import random
import re
import subprocess
import sys

import pytest
from backends.replay import accepts, after, allowed

import maskwright as mw

ALL = ("xgrammar", "llguidance", "outlines")
PLAIN = ("xgrammar", "outlines")
STRING = {"type": "string"}
# In a map every peer lets a key repeat. The result is still valid JSON that satisfies the schema.
REPEATED_KEYS = "map-duplicate-keys"


@pytest.mark.parametrize(
    ("backend", "schema", "place"),
    [
        (backend, schema, place)
        for backends, schema, place in [
            (ALL, {"type": "array", "uniqueItems": True}, "#/uniqueItems"),
            (ALL, {"properties": {"a/b": {"not": STRING}}}, "#/properties/a~1b/not"),
            (ALL, {"$ref": "#/x", "x": {"contains": STRING}}, "#/x/contains"),
            (ALL, {"oneOf": [{"type": "integer"}, {"type": "number"}]}, "#/oneOf"),
            (ALL, {"type": "object", "minProperties": 2}, "#/minProperties"),
            (ALL, {"const": 2**53 + 1}, "#/const"),
            (ALL, {"type": "number", "maximum": 1e-7}, "#/maximum"),
            (ALL, STRING | {"pattern": "^a\\x01b$"}, "#/pattern"),
            (ALL, STRING | {"pattern": "^(?!ab)[a-z]+$"}, "#/pattern"),
            (ALL, STRING | {"minLength": "2"}, "#/minLength"),
            (ALL, {"$ref": "https://example.com/schema.json"}, "#/$ref"),
            (PLAIN, STRING | {"pattern": "^a+$", "maxLength": 3}, "#/maxLength"),
            (PLAIN, {"type": "number", "multipleOf": 5}, "#/multipleOf"),
            (PLAIN, {"allOf": [STRING, {"maxLength": 3}]}, "#/allOf"),
            (PLAIN, {"anyOf": [STRING], "maxLength": 3}, "#/maxLength"),
            (PLAIN, {"enum": ["a", "long"], "maxLength": 3}, "#/maxLength"),
            (["llguidance"], {"const": "a\x01b"}, "#/const"),
            (["outlines"], {"type": "integer", "minimum": 3}, "#/minimum"),
            (["outlines"], {"properties": {'a"': STRING}}, "#"),
            (["outlines"], {"type": "array", "items": {"$ref": "#"}}, "#/items/$ref"),
        ]
        for backend in backends
    ],
)
def test_a_keyword_that_would_be_ignored_is_refused(small_vocabulary, backend, schema, place):
    with pytest.raises(mw.ConstraintError) as caught:
        mw.Compiler(small_vocabulary, backend).compile(mw.JsonSchema(schema))
    assert caught.value.place == place


@pytest.mark.parametrize(
    ("backend", "spec", "message"),
    [
        *[(backend, mw.JsonSchema({}, key_order="any"), "key_order") for backend in ALL],
        *[(backend, mw.Regex(r"[a-z ]*\bcat"), "word boundaries") for backend in ALL],
        *[(backend, mw.Choice(["\ud800"]), "surrogate") for backend in ALL],
        ("outlines", mw.Gbnf('root ::= "a"'), "a grammar"),
        ("outlines", mw.StructuralTag({"format": {"type": "any_text"}}), "a structural tag"),
        ("outlines", mw.Regex("[a-z]*a[a-z]{30}"), "this large"),
        ("outlines", mw.Regex(".{5000}"), "this large"),
        ("outlines", mw.JsonSchema({}, whitespace=2), "indent"),
        ("llguidance", mw.JsonSchema({}, whitespace=2), "indent"),
        ("llguidance", mw.Lark("start: missing"), "missing"),
        ("llguidance", mw.Gbnf("root ::= ("), "llguidance"),
        ("llguidance", mw.StructuralTag({"format": {"type": "any_text", "max_chars": 3}}), "max_chars"),
        ("xgrammar", mw.Gbnf("root ::= missing"), "missing"),
        ("xgrammar", mw.JsonSchema({}, whitespace_pattern=" ?"), "whitespace_pattern"),
        ("xgrammar", mw.Lark("start: <[3]>"), "token reference"),
        ("xgrammar", mw.StructuralTag({"format": {"type": "token", "token": 3}}), '"token"'),
        ("xgrammar", mw.StructuralTag({"format": {"type": "any_text", "exclude": ["a"]}}), '"exclude"'),
        (
            "xgrammar",
            mw.StructuralTag({"format": {"type": "json_schema", "json_schema": {"not": {}}}}),
            "json_schema/not",
        ),
        ("xgrammar", mw.StructuralTag({"structures": [{}]}), "triggers"),
    ],
)
def test_what_a_peer_lacks_is_refused(small_vocabulary, backend, spec, message):
    with pytest.raises(mw.ConstraintError, match=message):
        mw.Compiler(small_vocabulary, backend).compile(spec)


def test_a_token_budget_is_refused_by_name(peer):
    with pytest.raises(mw.ConstraintError, match=f"{peer.backend} backend cannot finish within a token budget"):
        peer.compile(mw.Regex("a+")).matcher(max_tokens=5)


@pytest.mark.parametrize("backend", ["llguidance", "outlines"])
def test_whitespace_pattern(small_vocabulary, backend):
    spec = mw.JsonSchema({"type": "array", "items": {"type": "null"}}, whitespace_pattern="\n?")
    constraint = mw.Compiler(small_vocabulary, backend).compile(spec)
    assert accepts(constraint, "[\nnull,\nnull]") and not accepts(constraint, "[null, null]")
    assert not accepts(constraint, "[\n", "\nnull]")
    for pattern, message in [("x?", "not whitespace"), (" ", "cannot be left out")]:
        with pytest.raises(mw.ConstraintError, match=message):
            mw.Compiler(small_vocabulary, backend).compile(mw.JsonObject(whitespace_pattern=pattern))


def test_llguidance_keeps_zero_out_of_an_exclusive_range(small_vocabulary):
    spec = mw.JsonSchema({"type": "number", "minimum": -0.5, "exclusiveMaximum": 0})
    constraint = mw.Compiler(small_vocabulary, "llguidance").compile(spec)
    assert accepts(constraint, "-0.25") and not accepts(constraint, "-0")


def test_a_dead_end_in_llguidance_is_an_error_not_an_end(small_vocabulary):
    spec = mw.Lark("start: DIGITS ZERO\nDIGITS: /[0-9]{1,2}/\nZERO: /0/ & /1/")
    with pytest.raises(mw.ConstraintError, match="llguidance"):
        allowed(after(mw.Compiler(small_vocabulary, "llguidance").compile(spec), "12"))


def test_random_patterns_mean_what_they_mean_to_re(peer):
    generator = random.Random(0)

    def pattern(depth):
        kind = generator.random()
        if depth == 0 or kind < 0.15:
            return generator.choice(["a", "b", "c", "[ab]", "[bc]"])
        if kind < 0.65:
            return generator.choice(["{}{}", "({}|{})"]).format(pattern(depth - 1), pattern(depth - 1))
        return f"({pattern(depth - 1)}){generator.choice(['*', '+', '?', '{2}', '{1,2}', '{2,}'])}"

    end = peer.vocabulary.eos_token_ids[0]
    texts = ["".join(letters) for length in range(5) for letters in itertools.product("abc", repeat=length)]
    for source in ["(b{2}c{1,2}|a){2,}", *(pattern(4) for _ in range(30))]:
        for spec, quote in [(mw.Regex(source), ""), (mw.JsonSchema(STRING | {"pattern": f"^({source})$"}), '"')]:
            matcher = peer.compile(spec).matcher()
            for text in texts:
                tokens = [*f"{quote}{text}{quote}".encode(), end]
                assert (matcher.validate(tokens) == len(tokens)) == bool(re.fullmatch(source, text)), (spec, text)


@pytest.mark.parametrize("file_name", ["schema-suite.jsonl", "reports.jsonl"])
def test_no_invalid_instance_is_accepted(peer, cases_folder, file_name):
    kinds = {"json": mw.JsonSchema, "regex": mw.Regex, "choice": mw.Choice, "gbnf": mw.Gbnf, "lark": mw.Lark}
    cases = [json.loads(line) for line in (cases_folder / file_name).read_text("utf-8").split("\n") if line]
    compiled = 0
    for case in cases:
        if case["reject"] and case["id"] != REPEATED_KEYS:
            try:
                matcher = peer.compile(kinds.get(case["kind"], mw.StructuralTag)(case["spec"])).matcher()
            except mw.ConstraintError:
                continue
            compiled += 1
            for text in case["reject"]:
                tokens = [*text.encode(errors="surrogatepass"), peer.vocabulary.eos_token_ids[0]]
                assert matcher.validate(tokens) < len(tokens), (case["id"], text)
    assert compiled > len(cases) // 5


def test_peers_are_imported_only_when_chosen_and_a_missing_one_names_its_extra():
    script = """
import sys
import maskwright as mw
compiler = mw.Compiler(mw.Vocabulary([b"a", None], [1]))
compiler.compile(mw.Regex("a"))
assert not {"xgrammar", "llguidance", "outlines_core", "torch"} & set(sys.modules)
sys.modules["outlines_core"] = None
compiler.compile(mw.Regex("a"), "outlines")
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert 'pip install ".[outlines]"' in result.stderr.splitlines()[-1]
