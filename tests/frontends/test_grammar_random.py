"""Seeded random grammars, against their listed languages, `lark`'s Earley parser and a naive prefix test."""

import itertools
import random
import re

import lark
import pytest
from reference import ByteByByte, FiniteLanguage, accepts, check_masks, compiled, tiny_vocabulary

import maskwright as mw

ALPHABET = "ab"
LONGEST = 7
RULES = ["root", "x", "y", "z"]
# Large classes take other paths through the lowering than small ones, though only a and b are ever written.
CLASSES = ["[ab]", "[^a]", "[a-z]", "[b-z]"]
COUNTS = [(0, 1), (0, None), (1, None), (2, 3), (0, 2), (2, None), (0, 6)]


def random_node(rng, depth, names):
    kind = rng.choice(["text", "text", "class", "name", "name"] + ["series", "series", "either", "repeat"] * 2 * depth)
    if kind == "text":
        return kind, rng.choice(["a", "b", "ab", "ba", "aa", ""])
    if kind in ("class", "name"):
        return kind, rng.choice(CLASSES if kind == "class" else names)
    if kind == "repeat":
        return kind, (random_node(rng, depth - 1, names), *rng.choice(COUNTS))
    return kind, [random_node(rng, depth - 1, names) for _ in range(rng.randint(2, 3))]


def random_rules(rng):
    names = RULES[: rng.randint(1, len(RULES))]
    bodies = [[random_node(rng, rng.randint(0, 2), names) for _ in range(rng.randint(1, 3))] for _ in names]
    return {name: ("either", body) for name, body in zip(names, bodies, strict=True)}


def written(node, is_lark):
    kind, value = node
    if kind == "text":
        return f'"{value}"' if value else "()"
    if kind == "class":
        return f"/{value}/" if is_lark else value
    if kind == "name":
        return value
    if kind != "repeat":
        return "(" + (" " if kind == "series" else " | ").join(written(part, is_lark) for part in value) + ")"
    body, least, most = f"({written(value[0], is_lark)})", value[1], value[2]
    if is_lark:
        return f"({body}~{least} {body}*)" if most is None else f"{body}~{least}..{most}"
    return f"{body}{{{least},{'' if most is None else most}}}"


def as_gbnf(rules):
    return "\n".join(f"{name} ::= {written(body, False)}" for name, body in rules.items())


def as_lark(rules):
    return "start: root\n" + "".join(f"{name}: {written(body, True)}\n" for name, body in rules.items())


def joined(left, right):
    """Each language is listed as its texts cut off after LONGEST + 1 characters, which keeps every short prefix."""
    by_room = [{text[:room] for text in right} for room in range(LONGEST + 2)]
    return {head + tail for head in left for tail in by_room[LONGEST + 1 - len(head)]}


def texts_of(node, known):
    kind, value = node
    if kind == "text":
        return {value}
    if kind == "class":
        return set(re.findall(value, ALPHABET))
    if kind == "name":
        return known[value]
    if kind == "either":
        return set().union(*[texts_of(part, known) for part in value])
    if kind == "series":
        texts = {""}
        for part in value:
            texts = joined(texts, texts_of(part, known))
        return texts
    body, least, most = texts_of(value[0], known), value[1], value[2]
    texts = {""}
    for _ in range(least):
        texts = joined(texts, body)
    for _ in range(LONGEST + 1 if most is None else most - least):
        texts = texts | joined(texts, body)
    return texts


def language(rules):
    known = {name: set() for name in rules}
    while (grown := {name: texts_of(body, known) for name, body in rules.items()}) != known:
        known = grown
    return known["root"]


class CutLanguage(FiniteLanguage):
    def is_prefix(self, text):
        return super().is_prefix(text[: LONGEST + 1])  # forced text can run past the cut


def short_texts(alphabet, longest):
    return ["".join(letters) for size in range(longest + 1) for letters in itertools.product(alphabet, repeat=size)]


def check_grammar(rng):
    rules, seed = random_rules(rng), rng.randrange(256)
    spec = mw.Lark(as_lark(rules)) if seed % 4 == 0 else mw.Gbnf(as_gbnf(rules))
    listed = CutLanguage(language(rules))
    narrow = tiny_vocabulary(ALPHABET, seed, count=8, longest=2)
    if not listed.texts:
        with pytest.raises(mw.ConstraintError, match="no text"):
            compiled(spec, narrow)
        return
    check_masks(compiled(spec, narrow), listed, seed, walks=3, steps=LONGEST // 2)

    # A class is large only if the vocabulary can spell it.
    letters = [letter.encode() for letter in "cdefghijklmnop"]
    constraint = compiled(spec, tiny_vocabulary(ALPHABET, seed, extra=letters))
    by_bytes = ByteByByte(constraint)
    for text in map(str.encode, short_texts(ALPHABET, LONGEST)):
        assert by_bytes.is_prefix(text) == listed.is_prefix(text), (spec.text, text)
        assert not listed.is_prefix(text) or by_bytes.is_complete(text) == listed.is_complete(text), (spec.text, text)
    check_masks(constraint, by_bytes, seed, walks=1, steps=4)


@pytest.mark.parametrize("block", range(8))
def test_masks_and_verdicts_match_the_listed_language(block):
    for seed in range(40 * block, 40 * block + 40):
        check_grammar(random.Random(seed))


TERMINALS = ['"a"', '"b"', '"ab"', "/a+/", "/[ab]b?/", "/b*a/", '"a".."b"', '"A"i', "/a.*?b/", "T", "U"]


def random_lark(rng):
    def option(names):
        parts = [rng.choice(TERMINALS + names * 3) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))]
        return " ".join(rng.choice(["{}", "{}", "{}", "{}?", "{}*", "{}+", "[{}]"]).format(part) for part in parts)

    names = ["start", "x", "y"][: rng.randint(1, 3)]
    lines = [f"{name}: {' | '.join({option(names): None for _ in range(rng.randint(1, 3))})}" for name in names]
    lines += ['T: "b" ("a" | "b")~1..2', 'U: T? "a"+', rng.choice(["", '%ignore " "', "%ignore / +/"])]
    return "\n".join(lines) + "\n"


def earley_accepts(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


@pytest.mark.parametrize("block", range(4))
def test_verdicts_match_the_earley_parser_of_lark(block):
    compared = 0
    for seed in range(12 * block, 12 * block + 12):
        text = random_lark(random.Random(seed))
        try:
            parser = lark.Lark(text, lexer="dynamic_complete", ambiguity="forest")
        except lark.GrammarError:  # it refuses options that expand to the same sequence
            continue
        samples = short_texts("ab " if "%ignore" in text else "ab", 4)
        expected = [sample for sample in samples if earley_accepts(parser, sample)]
        try:
            constraint = compiled(mw.Lark(text))
        except mw.ConstraintError as error:
            assert "no text" in str(error) and not expected, text
            continue
        assert [sample for sample in samples if accepts(constraint, sample)] == expected, text
        compared += 1
    assert compared > 5
