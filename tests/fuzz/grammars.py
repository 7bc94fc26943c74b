"""GBNF against xgrammar, and Lark against `lark` and llguidance, on grammars with mutated syntax."""

import re
from contextlib import suppress

import lark as lark_library
from frontends.test_grammar_random import as_gbnf, check_grammar, earley_accepts, random_lark, random_rules
from fuzz.draws import compiled, is_limit, mutated_text, samples
from fuzz.xgrammar_oracle import xgrammar_verdicts
from reference import accepts

import maskwright as mw

SHARED_SYNTAX = [*'()[]{}|*+?"\\\n\t #,.-^<>!~a1é', "\r\n", "{2}", "{1,3}", r"\x61", r"\u0062", r"\n", r"\"", "\ud800"]
GBNF_SYNTAX = [*SHARED_SYNTAX, "::=", " x ", '\nw ::= "a"', "(=", "[^", "[a-]", r"[\d]", "<[97]>", "[lazy]", "Token("]
GBNF_SYNTAX += ['Regex("a|b+")', 'Substring("a", "b")', 'TagDispatch(("ab", x))', "[max_chars=2]", "[max_tokens=2]"]
LARK_SYNTAX = [
    *SHARED_SYNTAX,
    *":/&i_?%",
    "..",
    "~2",
    "~1..2",
    " -> c",
    ".2",
    "//",
    "\n |",
    " T ",
    " x ",
    "{x}",
    '"a"i',
]
LARK_SYNTAX += [
    "\n%import common.INT\n",
    " INT ",
    '\n%extend T: "a"\n',
    '\n%override x: "b"\n',
    "\nt{p}: p p\n",
    " t{T} ",
]
LARK_SYNTAX += ["[lazy]", '[suffix="b"]', "[max_tokens=2]", '%json {"type": "null"}', '%lark { start: "a" }', "<[97]>"]
LARK_SYNTAX += ['%regex {"substring_chars": "aba"}', '\n%llguidance {"ignore_once": true}\n', "\\\n", "\n%ignore T\n"]
# The differences that docs/grammars.md lists.
UNLIKE_XGRAMMAR = re.compile(r"\(=|\\x|Token|max_tokens|\ud800")
UNLIKE_LARK = re.compile(
    r"/[^/\n]*(?:\||[*+?}][?+]|\(\?|\\[bB]|[$^])[^/\n]*/|^[A-Z].*[|?\[~]|%ignore.*(?:[A-Zab]|\n.*\|)", re.MULTILINE
)
PLAIN_TERMINALS = ["/a.*?b/", 'T: "b" ("a" | "b")~1..2\n', 'U: T? "a"+\n']


def grammar_language(rng):
    """Whole masks against the listed language of a grammar in either dialect."""
    check_grammar(rng)


def gbnf(rng):
    _check_gbnf(rng, mutated_text(rng, as_gbnf(random_rules(rng)), GBNF_SYNTAX))


def _check_gbnf(rng, text):
    verdicts, refusal = _verdicts(rng, mw.Gbnf, text, "aabbc")
    is_comparable = not UNLIKE_XGRAMMAR.search(text)
    expected = xgrammar_verdicts("from_ebnf", text, list(verdicts)) if is_comparable else None
    if expected is not None:
        assert refusal is None or _is_deliberate(refusal), f"xgrammar reads {text!r}: {refusal}"
        for sample, verdict in expected.items():
            assert verdicts[sample] == verdict, f"{text!r} on {sample!r}: xgrammar says {verdict}"


def tag_dispatch(rng):
    def words(most):
        return dict.fromkeys("".join(rng.choices("abc", k=rng.randint(1, 3))) for _ in range(rng.randint(1, most)))

    tags = words(3)
    pairs = "".join(f'("{tag}", {rng.choice("xy")}), ' for tag in tags)
    # xgrammar misses a tag that stands inside an excluded text.
    usable = [text for text in words(2) if not any(tag in text[:-1] for tag in tags)]
    excludes = "".join(f'"{text}", ' for text in usable if rng.random() < 0.6)
    options = f"loop_after_dispatch={rng.choice(['true', 'false'])}, excludes=({excludes})"
    _check_gbnf(rng, f'root ::= TagDispatch({pairs}{options})\nx ::= "c"\ny ::= "a"*')


def lark(rng):
    from llguidance import LLMatcher

    text = mutated_text(rng, random_lark(rng), LARK_SYNTAX)
    verdicts, refusal = _verdicts(rng, mw.Lark, text, "aabb A")
    if "\ud800" in text:
        return
    # It looks only at the syntax of unused rules, takes a missing operand for the empty text, and !a for a name.
    if refusal is not None and re.match("expected (?!an operand|.*'[&!]')|this", refusal.cause):
        assert LLMatcher.validate_grammar(LLMatcher.grammar_from_lark(text)), f"llguidance reads {text!r}: {refusal}"
    try:
        oracle = lark_library.Lark(text, lexer="dynamic_complete", ambiguity="forest")
    except Exception:  # it fails in many ways on what it cannot read
        return
    if refusal is not None and "bad regex" in refusal.cause:  # it never compiles those of unused rules
        return
    assert refusal is None or _is_deliberate(refusal), f"lark reads {text!r}: {refusal}"
    unusual = text
    for terminal in PLAIN_TERMINALS:
        unusual = unusual.replace(terminal, "")
    for sample, verdict in verdicts.items() if not UNLIKE_LARK.search(unusual) else ():
        with suppress(RuntimeError):  # lark's "please report this bug"
            assert verdict == earley_accepts(oracle, sample), f"{text!r} on {sample!r}: we say {verdict}"


def _verdicts(rng, dialect, text, alphabet):
    """By sample, and the error if the grammar is refused."""
    try:
        constraint = compiled(dialect(text))
        return {sample: accepts(constraint, sample) for sample in samples(constraint, rng, alphabet, 7)}, None
    except mw.ConstraintError as error:
        return (dict.fromkeys(samples(None, rng, alphabet), False), None) if "no text" in error.cause else ({}, error)


def _is_deliberate(error):
    return "not supported" in error.cause or "need a regular rule" in error.cause or is_limit(error)
