"""Regexes in both dialects, through the whole engine, against `re` and Node.js."""

import json
import re
import subprocess
import unicodedata
import warnings
from functools import cache

from frontends.test_regex_random import ANCHORS, CLASSES, FLAG_GROUPS, GROUPS, QUANTIFIERS, SYNTAX, random_pattern
from fuzz.draws import compiled, is_limit, mutated_text, samples
from reference import accepts

import maskwright as mw

ALPHABET = "aaabbAk1_- \néKſ😀"
ATOMS = [*CLASSES, *ANCHORS, r"\1", r"\2", "([ab])", "(a|b-?)", r"\d", r"\S", "[a-z]", r"[^\W\d]", *"ék😀", r"\u212a"]
ATOMS += ["[^k-s]", r"[\w-]", r"\x41", "()", r"\r", "(?=.{2,6}$)", r"(?=\w{5,}-?$)", r"(?![a-z]{0,5}$)"]
COUNTS = [*QUANTIFIERS, "{0}", "{5}", "{0,6}", "{3,7}", "{1}"]
FRAGMENTS = [*SYNTAX, r"\u", r"\c", r"\k", "(?<n>", r"\k<n>", "(?P<n>", "(?P=n)", "(?(1)", "(?>", "(?a)", "(?s)"]
FRAGMENTS += ["(?m)", "(?-i:", r"\8", r"\07", r"\400", r"\b", r"\B", *"<>=!:&~0é\r\t"]
FRAGMENTS += [r"\ud83d", r"\ude00", "\ud800", r"\u{61}", r"\p{L}", r"\P{Ll}", r"\N{DIGIT ONE}"]
# What docs/regex.md lists as going beyond `re`, and beyond ECMA-262.
BEYOND_RE = re.compile(r"\\[pPz]|\(\?<|\{\d{10}|,\d{10}")
BEYOND_ECMA = re.compile(r"\\[AZzaN]|\\x\{")
NEEDS_UNICODE_MODE = re.compile(r"\\[pPk]|\\c(?![A-Za-z])|\\u\{|\\u[dD]|[^\0-\ud7ff]")
NODE_ORACLE = """
const judge = (pattern, flags, texts) => {
    try { const compiled = new RegExp(pattern, flags); return texts.map((text) => compiled.test(text)); }
    catch { return null; }
};
require("readline").createInterface({input: process.stdin})
    .on("line", (line) => console.log(JSON.stringify(judge(...JSON.parse(line)))));
"""


def python_regex(rng):
    pattern = _pattern(rng, [*GROUPS, *FLAG_GROUPS, "(", "(?a:", "(?>"], [*COUNTS, "*+", "?+"])
    try:
        with warnings.catch_warnings(action="ignore"):
            oracle = re.compile(pattern)
    except (re.error, OverflowError, ValueError):
        oracle = None
    try:
        constraint = _unless_empty(mw.Regex(pattern))
        texts = samples(constraint, rng, ALPHABET)
        verdicts = [constraint is not None and accepts(constraint, text) for text in texts]
    except mw.ConstraintError as error:
        assert oracle is None or "supported" in error.cause or is_limit(error), f"{pattern!r}: {error}"
        return
    assert oracle is not None or BEYOND_RE.search(pattern), f"re refuses {pattern!r}"
    for text, verdict in zip(texts, verdicts, strict=True):
        if oracle is not None and (text or r"\B" not in pattern):  # Python 3.14 changed \B in the empty text
            assert verdict == bool(oracle.fullmatch(text)), f"{pattern!r} on {text!r}: we say {verdict}"


def ecma_regex(rng):
    pattern = rng.choice(["{}", "^(?:{})$"]).format(_pattern(rng, [*GROUPS, "("], COUNTS))
    flags = "u" if _ask_node(pattern, "u", []) is not None else ""
    is_comparable = not BEYOND_ECMA.search(pattern) and (flags or not NEEDS_UNICODE_MODE.search(pattern))
    is_comparable = is_comparable and _ask_node(pattern, flags, []) is not None
    try:
        constraint = _unless_empty(mw.JsonSchema({"type": "string", "pattern": pattern}))
        texts = [text for text in map(_string_in, samples(constraint, rng, ALPHABET + '"')) if text is not None]
        # Without the flag Node counts code units; with it, it still tries assertions inside a surrogate pair.
        if not flags or re.search(r"\\B|\(\?<?!", pattern):
            texts = [text for text in texts if max(text, default="") <= "\uffff"]
        if re.search(r"\\[pP]", pattern):  # the two may know different versions of Unicode
            texts = [text for text in texts if "Cn" not in map(unicodedata.category, text)]
        verdicts = [constraint is not None and accepts(constraint, json.dumps(text)) for text in texts]
    except mw.ConstraintError as error:
        assert not is_comparable or "supported" in error.cause or is_limit(error), f"{pattern!r}: {error}"
        return
    if is_comparable:
        for text, verdict, expected in zip(texts, verdicts, _ask_node(pattern, flags, texts), strict=True):
            assert verdict == expected, f"{pattern!r} on {text!r}: we say {verdict}"


def _pattern(rng, groups, quantifiers):
    if rng.random() < 0.25:
        return "".join(rng.choices(FRAGMENTS, k=rng.randint(1, 8)))
    return mutated_text(rng, random_pattern(rng, rng.randint(0, 2), ATOMS, groups, quantifiers), FRAGMENTS)


def _unless_empty(spec):
    try:
        return compiled(spec)
    except mw.ConstraintError as error:
        if "no text" in error.cause or "no value" in error.cause:
            return None
        raise


def _string_in(text):
    try:
        value = json.loads(text) if text.startswith('"') else text
        value.encode()
    except ValueError:
        return None
    return value


@cache
def _node():
    return subprocess.Popen(["node", "-e", NODE_ORACLE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _ask_node(pattern, flags, texts):
    print(json.dumps([pattern, flags, texts]), file=_node().stdin, flush=True)
    return json.loads(_node().stdout.readline())
