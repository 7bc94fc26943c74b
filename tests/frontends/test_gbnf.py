"""GBNF and xgrammar's EBNF: each piece of syntax, token references, and errors with their places."""

import itertools

import pytest
from reference import accepts, allowed, compiled

import maskwright as mw

LETTERS = [b"a", b"b", b"ab", b"<", b">", b"/", b"t", b"<b>"]
OPEN, CLOSE, END, PADDING = range(len(LETTERS), len(LETTERS) + 4)
SPECIAL = mw.Vocabulary(
    [*LETTERS, None, None, None, None], eos_token_ids=[END], special_tokens={"<t>": OPEN, "</t>": CLOSE, "<eos>": END}
)


@pytest.mark.parametrize(
    ("text", "valid", "invalid"),
    [
        (r'root ::= "\x41b\u00e9\U0001F600\n\t\"\\\e\0\/"', ['Abé😀\n\t"\\\x1b\0/'], ["A"]),
        (r'root ::= "\ud83d\ude00"', ["😀"], [""]),
        (r"root ::= [a\-c\]^-] [^\x00-\x60b-\U0010FFFF]", ["aa", "-a", "]a", "^a"], ["ba", "ab"]),
        (r"root ::= [\p{Greek}\d]+ [\P{L}]", ["αβ7!"], ["a!", "αβ"]),
        ("root ::= . [^] []?", ["\n😀"], ["a", "abc"]),
        (
            'root ::= "a"{2} "b"{ 1 , 2 } "c"{2,} "d"{,1} "e"{1,-1} "f"{0}',
            ["aabcce", "aabbcccdee"],
            ["aabce", "aabccef"],
        ),
        ('root ::= "a"{\n 1, # why\n 2\n}', ["a", "aa"], ["aaa"]),
        ('# why\rroot ::= x # and\rx ::= "a"\r', ["a"], [""]),
        ('root ::= "a"+? "b"', ["b", "aab"], ["a"]),
        ('root ::=\n  "a"\n  x # why\n  | "#"\n\n# more\nx\n  ::= "b" |\n "c" |', ["ab", "ac", "a", "#"], ["b"]),
        ('root ::= 1st a.b-c_d .\n1st ::= "1"\na.b-c_d ::= ( )', ["1x"], ["1"]),
        ('root ::= "a\nb"', ["a\nb"], ["ab"]),
        ('root ::= x "c"\nx ::= "a" (= "b" x)', ["ac"], ["abc"]),
        ('root ::= Regex("a+b", flags="i") Substring("xy", "z", "w")', ["AaB", "abxyz", "abzw"], ["abx", "abxyw"]),
        ('root ::= x "b"\nx[lazy, capture="x"] ::= [a-z]* "x"', ["axb", "xb"], ["axxb", "b"]),
        ('root ::= x "."\nx[max_chars=3] ::= y\ny ::= "a" | "b" y', ["a.", "bba."], ["bbba.", "."]),
        ('root ::= Token\nToken ::= "a"', ["a"], [""]),
    ],
)
def test_syntax(text, valid, invalid):
    constraint = compiled(mw.Gbnf(text))
    assert [sample for sample in valid + invalid if accepts(constraint, sample)] == valid


@pytest.mark.parametrize(("loops", "excluded"), [("true", "ca"), ("false", "ca"), ("true", "cbb")])
def test_tag_dispatch_agrees_with_xgrammar(loops, excluded):
    xgrammar = pytest.importorskip("xgrammar")
    from xgrammar.testing import _is_grammar_accept_string

    text = f'root ::= TagDispatch(("aba", x), ("bb", y),\n loop_after_dispatch={loops}, excludes=("{excluded}",))\n'
    text += 'x ::= "c"\ny ::= "a" "c"?'
    constraint, peer = compiled(mw.Gbnf(text)), xgrammar.Grammar.from_ebnf(text)
    for size in range(7):
        for sample in map("".join, itertools.product("abc", repeat=size)):
            assert accepts(constraint, sample) == _is_grammar_accept_string(peer, sample), sample


def test_reads_what_xgrammar_prints():
    xgrammar = pytest.importorskip("xgrammar")
    schema = '{"type": "object", "properties": {"a": {"type": "array"}}, "required": ["a"]}'
    constraint = compiled(mw.Gbnf(str(xgrammar.Grammar.from_json_schema(schema, strict_mode=False))))
    assert accepts(constraint, '{"a": [1.5, "x\\n", {"b": null}]}')
    assert not accepts(constraint, '{"a": 1}')


def after(text, tokens):
    matcher = compiled(mw.Gbnf(text), SPECIAL).matcher()
    assert all(map(matcher.accept, tokens))
    return allowed(matcher)


def test_token_references():
    text = 'root ::= <t> !</t>* <[9]> "a"'
    assert after(text, []) == {OPEN}
    assert after(text, [OPEN, 2, 3]) == {*range(len(LETTERS)), OPEN, CLOSE}
    assert after(text, [OPEN, 2, CLOSE]) == {0}
    assert after("root ::= <b>", []) == {LETTERS.index(b"<b>")}
    assert after("root ::= Token(2, 8) ExcludeToken(0, 1, 2, 3, 4, 5, 6, 9)", [2]) == {7, OPEN}


def test_token_tag_dispatch():
    text = 'root ::= TokenTagDispatch((8, x), excludes=(9, 7))\nx ::= "b" </t>'
    free = {*range(7), OPEN, END}
    assert after(text, [0, 2]) == after(text, [0, OPEN, 1, CLOSE]) == free
    assert after(text, [0, OPEN]) == {1}


def test_a_literal_names_a_special_token_and_a_class_does_not():
    text = 'root ::= ("a<t>" | [^a])*'
    assert after(text, [0]) == {OPEN, LETTERS.index(b"<")}
    assert after(text, [0, OPEN]) == after(text, [0, 3, 6, 4]) == after(text, [])
    assert OPEN not in after(text, [])
    assert after('root ::= "<" "t>"', []) == {LETTERS.index(b"<")}


def test_an_end_token_ends_the_text():
    assert after('root ::= "a" x\nx ::= "b" | <eos>', [0]) == {1, END}
    with pytest.raises(mw.ConstraintError, match=r"nothing can follow it \(at line 2, column 7\)"):
        compiled(mw.Gbnf('root ::= x "a"\nx ::= <eos>'), SPECIAL)


@pytest.mark.parametrize(
    ("text", "cause", "line", "column"),
    [
        ("", "expected a rule", 1, 1),
        ('root = "a"', "expected ::=", 1, 6),
        ('root ::= "a"\nunused ::= "b" missing', "missing is not defined", 2, 16),
        ('root ::= "a"\nroot ::= "b"', "defined twice", 2, 1),
        ('other ::= "a"', "no rule named root", 1, 1),
        ('root ::= "a', "never closed", 1, 10),
        ("root ::= [a", "never closed", 1, 10),
        ('root ::= "a" ("b"\nx ::= "c"', "never closed", 1, 14),
        ('root ::= "a" )', "not ')'", 1, 14),
        ('root ::= * "a"', "nothing to repeat", 1, 10),
        ('root ::= "a"{3,2}', "least count", 1, 13),
        ('root ::= "a"{99999999999}', "the limit", 1, 14),
        ("root ::= [z-a]", "backwards", 1, 11),
        (r'root ::= "\q"', "no escape", 1, 11),
        (r'root ::= "\u12"', "4 hex digits", 1, 11),
        (r"root ::= [\p{Nope}]", "no Unicode property", 1, 11),
        ("root ::= <nope>", "not a token", 1, 10),
        ("root ::= <[257]>", "outside the vocabulary", 1, 10),
        ('root ::= Token("a")', "takes token ids", 1, 10),
        ('root ::= Regex("a", json_string=true)', "json_string", 1, 10),
        ('root ::= Regex("a(")', "bad regex", 1, 10),
        ('root[temperature=0.5] ::= "a"', "temperature is not supported", 1, 6),
        ('root[lazy] ::= "(" root ")" | "a"', "need a regular rule", 1, 6),
    ],
)
def test_errors_point_at_their_place(text, cause, line, column):
    with pytest.raises(mw.ConstraintError) as caught:
        compiled(mw.Gbnf(text))
    assert cause in caught.value.cause
    assert caught.value.place == f"line {line}, column {column}"
    assert caught.value.excerpt.splitlines()[-1] == " " * (column + 1) + "^"
