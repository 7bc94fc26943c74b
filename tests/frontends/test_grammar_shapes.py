"""What holds for both dialects: detection, recursion, size, and the cost of common shapes, counted and not timed."""

import itertools
import json
import random
import re
import runpy

import pytest
from hostile.harness import replays
from reference import BYTES, ByteByByte, accepts, allowed, check_masks, compiled, random_text, tiny_vocabulary

import maskwright as mw
from maskwright.backends.native import NativeBackend
from maskwright.engine.constraint import lease_arena
from maskwright.engine.parser import Parser
from maskwright.frontends.grammars.lower import lower_gbnf
from maskwright.frontends.regex.lower import python_regex
from maskwright.limits import Limits

DIALECTS = {"gbnf": mw.Gbnf, "lark": mw.Lark}


def grammar_cases(folder, name):
    if name == "hostile":
        cases = runpy.run_path(str(folder / "hostile.py"))["cases"]()
    else:
        cases = map(json.loads, (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
    return [case for case in cases if case["kind"] in DIALECTS]


def vocabulary_for(texts):
    """All bytes, and runs of the texts that cross the ends of lexemes, as real tokens do."""
    runs = {run for text in texts for run in re.findall(rb" ?\w{1,5}\W?|\W{1,3}\w?", text.encode())}
    tokens = sorted(runs | {bytes([byte]) for byte in range(256)})
    return mw.Vocabulary([*tokens, None], eos_token_ids=[len(tokens)])


@pytest.mark.parametrize("name", ["workloads", "reports", "hostile"])
def test_case_files(cases_folder, name):
    cases = grammar_cases(cases_folder, name)
    assert cases
    for case in cases:
        spec = mw.Grammar(case["spec"])
        assert type(spec) is DIALECTS[case["kind"]]
        if case.get("expect") == "refuse":
            with pytest.raises(mw.ConstraintError):
                compiled(spec)
            continue
        constraint = compiled(spec, vocabulary_for(case["accept"] + case["reject"]))
        passed = [text for text in case["accept"] + case["reject"] if replays(constraint, text)]
        assert passed == case["accept"], case["id"]


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        ('start: "a ::= b"', mw.Lark),
        ('# start: x\nroot ::= "start: x"', mw.Gbnf),
        ('// root ::= x\nstart: "a"', mw.Lark),
    ],
)
def test_the_dialect_is_found_by_parsing(text, dialect):
    assert type(mw.Grammar(text)) is dialect


@pytest.mark.parametrize(("text", "dialect"), [('root ::= x\nx ::= "a" ]', "GBNF"), ('start: xy\nxy:   "a" ]', "Lark")])
def test_the_error_comes_from_the_dialect_that_got_further(text, dialect):
    with pytest.raises(mw.ConstraintError, match=f"read as {dialect}") as caught:
        mw.Grammar(text)
    assert caught.value.place == "line 2, column 11"
    assert caught.value.excerpt == f"  {text.splitlines()[1]}\n{' ' * 12}^"


@pytest.mark.parametrize(
    "text",
    ['# note\nroot ::= x # a\n  | "c"\n\nx ::= "a" (\n"b")\n', '// note\nstart: x // a\n  | "c"\n\nx: "a" \\\n"b"\n'],
)
def test_line_breaks_and_a_byte_order_mark_change_nothing(text):
    constraint = compiled(mw.Grammar("\ufeff" + text.replace("\n", "\r\n")))
    assert [sample for sample in ["ab", "c", "a", "a\nb"] if accepts(constraint, sample)] == ["ab", "c"]
    places = []
    for broken in (text + " ]", "\ufeff" + text.replace("\n", "\r\n") + " ]"):
        with pytest.raises(mw.ConstraintError) as caught:
            mw.Grammar(broken)
        places.append(str(caught.value))
    assert places[0] == places[1]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ('root ::= "a"? root "b" | "c"', None),
        ('root ::= x "a" | "c"\nx ::= y "b" | root\ny ::= x | ""', r"(c|b+a)(b*a)*"),
        ('root ::= root* "a" | "b"', r"b|[ab]*a"),
        ('root ::= root root | "a" | ""', r"a*"),
        ('root ::= (("a"?){2,3} ("b"*)*){2} "c"', r"(a{0,3}b*){2}c"),
        ('root ::= "a" x | "c"\nx ::= "b" root | "a" x', r"(a+b)*c"),
        ('root ::= "a" | "b" dead | "c" root\ndead ::= "a" dead', r"c*a"),
    ],
)
def test_recursion_and_empty_loops(text, pattern):
    constraint = compiled(mw.Gbnf(text))
    for size in range(7):
        for sample in map("".join, itertools.product("abc", repeat=size)):
            counted = re.fullmatch("(a*)c(b*)", sample)
            expected = re.fullmatch(pattern, sample) if pattern else counted and len(counted[1]) <= len(counted[2])
            assert accepts(constraint, sample) == bool(expected), sample


@pytest.mark.parametrize(
    ("text", "round"),
    [
        ('root ::= item "," root | item\nitem ::= "(" root ")" | "a"', "(a),"),
        ('root ::= "a" x | "(" root ")" x | ""\nx ::= "," root', "a,"),
        ('start: item ("," start)?\nitem: "(" start ")" | "a"\n%ignore " "', "a , "),
        ('root ::= sum "," | "(" root ")"\nsum ::= root "a"', None),
    ],
)
def test_recursion_at_an_edge_makes_no_new_states(text, round):
    constraint = compiled(mw.Grammar(text if round else text + ' | "a"'))
    matcher, sizes = constraint.matcher(), []
    for _ in range(2):
        for byte in (round or "a,").encode() * 200:
            assert byte in allowed(matcher) and matcher.accept(byte)
        sizes.append(constraint.nbytes)
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    "rules",
    [
        'text ::= ([^<] | "<" [^|])*',
        'text ::= [^<] text | "<" [^|] text | ""',
        'text ::= text [^<] | text "<" [^|] | ""',
        'text ::= [^<] text | "<" opened | ""\nopened ::= [^|] text',
    ],
)
def test_regular_rules_are_one_lexeme_however_they_are_written(rules):
    arena = lease_arena(BYTES, Limits()).arena
    with arena.meter.lock:
        arena.meter.start_compile(Limits(), Limits().compile_work)
        parser = Parser(arena, lower_gbnf(f'root ::= text "<|"\n{rules}', arena))
        tops = {thread.expr for thread in parser.threads(parser.start)}
        assert arena.lexeme(arena.text, python_regex(arena.text.terms, "([^<]|<[^|])*")) in tops


@pytest.mark.parametrize(
    "body",
    [
        '[^"x]|x["xa]',
        '[^"x]|x[^a]',
        '[^"x]|""|x(a|"[a"]x)',
        "[a-w]|x.",
        '[^"x]|x|xa',
        "[^é]|éa",
        "[^x]|xa{1,2}",
        "[a-w]a",
    ],
)
@pytest.mark.parametrize(("least", "most"), [(0, 5), (1, 6), (3, 5), (3, None)])
def test_escapes_count_as_one_round(body, least, most):
    rounds = {
        text
        for size in (1, 2, 3, 4)
        for text in map("".join, itertools.product('"xaé', repeat=size))
        if re.fullmatch(body, text)
    }
    pattern = f'({body}){{{least},{most or ""}}}"'
    letters = [letter.encode() for letter in "bcdefghijklmnop"]
    constraint = compiled(
        mw.Lark(f"start: /{pattern}/"), tiny_vocabulary('"xaé', 1, extra=letters, count=60, longest=7)
    )
    rng = random.Random(0)
    for _ in range(60):
        text = "".join(rng.choices([*sorted(rounds), "x", '"'], k=rng.randint(0, 7))) + '"'
        assert accepts(constraint, text) == bool(re.fullmatch(pattern, text)), text
    check_masks(constraint, ByteByByte(constraint), seed=0, walks=2, steps=6)
    assert re.fullmatch(pattern, random_text(constraint, rng, max_tokens=8))


def test_options_that_the_vocabulary_cannot_spell_are_never_begun():
    vocabulary = mw.Vocabulary([b"a", b"b", b"c", None], eos_token_ids=[3])
    constraint = compiled(mw.Gbnf('root ::= "a" root "é" | "b" [x-z]+ | "c" | "b\\ud800"'), vocabulary)
    assert allowed(constraint.matcher()) == {2}


def test_a_budget_closes_every_bracket():
    text = 'root ::= sum\nsum ::= pair "+" [a-z]+ | "(" sum ")" | [0-9]\npair ::= sum ("," sum)?'
    constraint = compiled(mw.Gbnf(text))
    for seed in range(20):
        assert accepts(constraint, random_text(constraint, random.Random(seed), max_tokens=12))


def chain_of(count, body, last):
    return "\n".join(
        ["root ::= r0", *[f"r{i} ::= {body.format(f'r{i + 1}')}" for i in range(count)], f"r{count} ::= {last}"]
    )


@pytest.mark.parametrize(
    ("text", "valid", "invalid"),
    [
        pytest.param(chain_of(3000, "{}", '"a"'), "a", "aa", id="aliases"),
        pytest.param(chain_of(3000, '"a" {} | "b"', '"c"'), "a" * 3000 + "c", "a" * 2999 + "c", id="right"),
        pytest.param(chain_of(3000, '{} "a"?', '"c"'), "c", "ac", id="left"),
        pytest.param(chain_of(2000, '{} "a"', 'root "b" | "c"'), "c" + "a" * 2000, "c" + "a" * 1999, id="left cycle"),
        pytest.param(chain_of(60, '{0} "a" | {0} "b"', '"c"'), "c" + "ab" * 30, "c" + "a" * 61, id="doubling options"),
        pytest.param(chain_of(60, "{0} {0}", '"a"') + ' "b"', None, "a", id="doubling length"),
        pytest.param("root ::= " + "|".join(f'"w{i}"' for i in range(20_000)), "w19999", "w20000", id="words"),
        pytest.param("root ::= " + "|".join(f'"w{i}" [a-z]' for i in range(3000)), "w2999a", "w3000a", id="options"),
        pytest.param("root ::= " + '"a"? ' * 3000 + '"b"', "aab", "aa", id="optional parts"),
        pytest.param("root ::= " + '("a" ' * 150 + ")?" * 150, "a" * 150, "a" * 151, id="nested"),
        pytest.param('root ::= ("a" | "(" root ")"){1,1000000}', "a(aa)", "a()", id="count"),
    ],
)
def test_large_grammars(text, valid, invalid):
    constraint = compiled(mw.Gbnf(text))
    assert allowed(constraint.matcher())
    assert valid is None or accepts(constraint, valid)
    assert not accepts(constraint, invalid)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("root ::= " + '("a" ' * 5000 + ")?" * 5000, "nests more than", id="groups"),
        pytest.param('root ::= "a"' + "?" * 5000, "nests more than", id="repeats"),
        pytest.param("start: A\nA: " + "~" * 5000 + '"a"', "nests more than", id="negations"),
        pytest.param("start: " + "t{" * 5000, "limit of 20 levels", id="arguments"),
        pytest.param("start: %lark {" * 5000, "limit of 20 levels", id="grammars"),
        pytest.param("start: %json " + "[" * 100_000, "nests more than", id="json"),
        pytest.param('start: t{"a"}\nt{x}: x | t{t{x}}', "too complex", id="endless template"),
        pytest.param(chain_of(60, "{0} {0}", "[ab]").replace("root", "root[lazy]"), "too complex", id="long lexeme"),
    ],
)
def test_grammars_past_a_limit_are_refused(text, cause):
    with pytest.raises(mw.ConstraintError, match=cause):
        NativeBackend(BYTES, Limits(compile_work=100_000)).compile(mw.Grammar(text))
