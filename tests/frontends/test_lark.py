"""Lark's syntax against `lark` itself, llguidance's extensions, and errors with their places."""

import itertools
from importlib.resources import files

import lark
import pytest
from reference import accepts, allowed, compiled

import maskwright as mw
from maskwright.frontends.grammars.lark_library import LIBRARIES

LETTERS = [b"a", b"b", b"ab", b"<", b">", b"/", b"t", b" "]
OPEN, CLOSE, END = range(len(LETTERS), len(LETTERS) + 3)
SPECIAL = mw.Vocabulary(
    [*LETTERS, None, None, None], eos_token_ids=[END], special_tokens={"<t>": OPEN, "</t>": CLOSE, "<eos>": END}
)


def check_against_lark(text, samples):
    parser, constraint = lark.Lark(text, lexer="dynamic_complete", ambiguity="forest"), compiled(mw.Lark(text))
    verdicts = set()
    for sample in samples:
        try:
            is_valid = parser.parse(sample) is not None
        except lark.UnexpectedInput:
            is_valid = False
        assert accepts(constraint, sample) == is_valid, sample
        verdicts.add(is_valid)
    assert verdicts == {True, False}


def texts_over(alphabet, longest):
    return ["".join(letters) for size in range(longest + 1) for letters in itertools.product(alphabet, repeat=size)]


@pytest.mark.parametrize(
    ("text", "alphabet"),
    [
        ('?start: x -> one\n  // note\n\n  | "b" _y # note\n!x.2: "a"~2..3\n_y.-1: ["a" "b"] \\\n "b"~2', "ab"),
        ('start: "a"i /b/i "c".."d"', "aABd"),
        ("start: /a . \n b # why\n /xs", "ab\n"),
        (r'start: "\x61\"" | "\\\n" | "\d" | /\/\\/', 'a"\\\nd/'),
        ('start: list{pair{"a", B}, ","}\nlist{x, sep}: x (sep x)*\npair{x, y}: x | y x\nB: "b"', "ab,"),
        ('start: apply{twice, "a"} | nest{"b"}\napply{f, x}: f{x}\ntwice{x}: x x\nnest{x}: x | "a" nest{x} x', "ab"),
        ('start: A\nA: "a"\n%extend A: "b"\n%override start: A A\n%extend start: "c"', "abc"),
        ('start: A B\nA.2: "a"+\nB: A | "b"\n%ignore " "\n%ignore "c"', "ab c"),
        ('start: S+\nS: "\'" /.*?/ "\'"', "'a\n"),
        ('start: S\nS: "\'" INNER "\'"\nINNER: /.*?/ /(?<!\\\\)(\\\\\\\\)*?/', "'a\\"),
        ("start: C\nC: /<.*?>/ | /#.*/", "<>#"),
        ("start: /<.*?>|#.*/", "<>#"),
        ("start: C\nC: /<.*?>/+", "<>a"),
        ('start: C\nC: TAG "a"?\nTAG: /<.*?>/', "<>a"),
        ("start: X D\n%import common.INT -> X\n%import common.DIGIT -> D\n%import common (WS)\n%ignore WS", "1 a"),
    ],
)
def test_syntax_means_what_it_does_in_lark(text, alphabet):
    check_against_lark(text + "\n", texts_over(alphabet, 5 if len(alphabet) < 4 else 3))


@pytest.mark.parametrize(("library", "name"), [(library, name) for library in LIBRARIES for name in LIBRARIES[library]])
def test_imported_terminals_match_those_of_lark(library, name):
    samples = [*texts_over("1.e-", 3), "-1.e+1", *texts_over('"\\\n', 4), *texts_over(" \r\n\t\xa0\f", 2), *"aFgZ_"]
    samples += ["a_1", "aZ", "# a", "#\n", "// a", "-- a", *["/*" + rest for rest in texts_over("*/\n", 4)]]
    if name.startswith("_STRING"):  # they mean something only inside another terminal
        check_against_lark(f'start: S\nS: "\\"" {name} "\\""\n%import {library}.{name}\n', samples)
    else:
        check_against_lark(f"start: {name}\n%import {library}.{name}\n", samples)


def test_reads_the_grammar_of_lark_itself():
    text = (files("lark") / "grammars" / "lark.lark").read_text()
    constraint = compiled(mw.Grammar(text))
    assert accepts(constraint, '?start: x{"a"}+ -> y // z\n  | [/b/]~1..2\n%import common.WS\n')
    assert not accepts(constraint, 'start: ("a"')


@pytest.mark.parametrize(
    ("text", "valid", "invalid"),
    [
        ("start: /a|ab/", ["a", "ab"], ["b"]),
        ('start: my-rule{2} "b"{,1} "c"{1,}\nmy-rule: (\n "a"\n)', ["aac", "aabcc"], ["ac", "aabbc"]),
        ('start: A\nA: /[a-z]+/ & ~/.*bb.*/ | "bb" & /b+/', ["abab", "bb"], ["abb", "", "A"]),
        ('start: A "."\nA: /[ab]{2}/ & ~"a"+', ["ab.", "aa."], ["a."]),
        ('start: x "b"\nx[lazy]: /.*?/ "aa"', ["aab", "baab", "abaab"], ["aaab", "ab"]),
        ("start: x /.*/\nx[lazy, capture]: /[0-9]+/", ["1", "12"], ["", "a"]),
        ('start: x "!"\nx[suffix=/e+nd/, stop_capture="s"]: /[a-z]*/', ["aend!", "end!"], ["endend!", "a!"]),
        ('start: x x\nx[max_chars=2]: "a"+ "b"\n%ignore " "', ["ab ab"], ["aabab", "a bab"]),
        ('start: A\nA: %regex {"substring_chunks": ["ab", "c", "de"]}', ["", "abc", "cde"], ["a", "abde"]),
        ('start: %regex {"substring_words": "to be, or"}', ["be, or", "to "], ["o be", "toor"]),
        ('start: %regex {"substring_chars": "abcab"}', ["bca", "ab"], ["ac", "abcabc"]),
        ('%llguidance {"ignore_once": true}\nstart: "a" "b"\n%ignore / {1,2}/', ["a  b", " ab"], ["a   b"]),
        ('start: a--b-->c\na--b-: "a"', ["a"], [""]),
        ("start: /[^\n]+\n/", ["a\n"], ["\n"]),
        (r"start: /\[:alpha:]&&[a]/", ["[:alpha:]&&a"], ["a"]),
        ('start: "b" "a"\n%ignore /[=a]+/', ["b=a"], ["b="]),
        ('%llguidance {"allow_initial_skip": false}\nstart: "a"\n%ignore " "', ["a "], [" a"]),
        (
            'start: A %lark {\n start: A A\n A: B\n B: "b"\n %ignore "-"\n} A\nA: "a"',
            ["ab-ba", "abba"],
            ["abba-", "aaaa"],
        ),
    ],
)
def test_extensions(text, valid, invalid):
    constraint = compiled(mw.Lark(text))
    assert [sample for sample in valid + invalid if accepts(constraint, sample)] == valid


def test_json_schemas_stand_in_rules():
    schema = '{\n"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]%s}'
    constraint = compiled(mw.Lark(f'start: (call ";")+\ncall: "f" %json {schema % ""}\n%ignore "_"'))
    assert accepts(constraint, 'f_{"a": 1}_;f{"a":2,"b":3};')
    assert not any(accepts(constraint, text) for text in ['f{"a": "1"};', 'f{_"a": 1};', "f{};"])
    compact = compiled(mw.Lark("start: %json " + schema % ', "x-guidance": {"whitespace_flexible": false}'))
    assert accepts(compact, '{"a":1}') and not accepts(compact, '{"a": 1}')


def after(text, tokens):
    matcher = compiled(mw.Lark(text), SPECIAL).matcher()
    assert all(map(matcher.accept, tokens))
    return allowed(matcher)


def test_special_tokens():
    text = 'start: <t> /(.|\\n)*/ </t> "a" <eos>\n%ignore " "'
    assert after(text, []) == {OPEN, 7}
    assert after(text, [OPEN, 2]) == {*range(len(LETTERS)), CLOSE}
    assert after(text, [OPEN, CLOSE, 0]) == {7, END}
    assert after("start: <[0-1,8]>", []) == {0, 1, OPEN}
    assert after("start: <[^0-6,8]>", []) == {7, CLOSE}
    assert after("start: <[*]>", []) == set(range(END))


def test_lazy_text_ends_at_either_spelling_of_its_marker():
    text = 'start: head "a"\nhead[lazy]: /.*/ "<t>"'
    assert after(text, [2]) == {*range(len(LETTERS)), OPEN}
    assert after(text, [2, OPEN]) == after(text, [2, 3, 6, 4]) == {0}


def test_max_tokens_ends_a_rule():
    text = 'start: x "<"\nx[max_tokens=2]: /[ab]*/'
    assert after(text, []) == after(text, [2]) == {0, 1, 2, 3}
    assert after(text, [2, 2]) == {3}
    assert after("start: x\nx[max_tokens=1]: /[ab]*t/", [2]) == {6}


@pytest.mark.parametrize(
    ("text", "cause", "line", "column"),
    [
        ('other: "a"', "no rule named start", 1, 1),
        ('start: "a"\nunused: B', "B is not defined", 2, 9),
        ('start: "a"\nUNUSED: B', "B is not defined", 2, 9),
        ('start: "a"\nstart: "b"', "defined twice", 2, 1),
        ('start: A\nA: "a" B\nB: A?', "refers to itself", 2, 4),
        ('start: A\nA: x\nx: "a"', "only strings, regexes and terminals", 2, 4),
        ("start: A\nA: <[1]>", "only strings, regexes and terminals", 2, 4),
        ('start: "a" & "b"', "only in terminals", 1, 8),
        ("start: A\nA: ~", "an operand", 2, 5),
        ('start: "a\nx: "b"', "not closed", 1, 8),
        ("start: /a\nx: /b/", "not closed", 1, 8),
        ("start: /ab[c/", "bad regex", 1, 11),
        ("start: /a*?b[c/", "bad regex", 1, 13),
        ('start: /a(?=b)/ "b"', "lookaround cannot see outside", 1, 9),
        ('start: "ab".."z"', "one character", 1, 8),
        ('start: "a"~3..2', "least count", 1, 11),
        ('start: t{"a"}\nt{x, y}: x y', "no template t with 1", 1, 8),
        ("start: t\nt{x}: x", "needs arguments", 1, 8),
        ("start: A\n%import python.NAME", "no file is read", 2, 9),
        ("start: A\n%import .local.A", "no file is read", 2, 9),
        ("start: A\n%import common.A", "no terminal A", 2, 16),
        ("start: A\n%declare A", "%declare is not supported", 2, 1),
        ('start: "a"\n%extend x: "b"', "no x to extend", 2, 9),
        ('start[stop="x"]: /.*/', "stop is not supported", 1, 7),
        ("start: @other", "@name is not supported", 1, 8),
        ("start: perm::0x0", "parametric", 1, 12),
        ('start: %int_ranges {"min": 1, "max": 9}', "%int_ranges is not supported", 1, 8),
        ("start: /[[:alpha:]]+/", "class inside a class", 1, 10),
        ("start: /[a-z&&[^b]]/", "class inside a class", 1, 13),
        ('%llguidance {"allow_invalid_utf8": true}\nstart: "a"', "allow_invalid_utf8", 1, 1),
        ('start: %json {"type": }', "invalid JSON", 1, 23),
        ('start: "a" %json {"$ref": "#/nowhere"}', "in this %json", 1, 12),
        ('start: %json {"x-guidance": {"json_allowed_escapes": "n"}}', "json_allowed_escapes", 1, 8),
    ],
)
def test_errors_point_at_their_place(text, cause, line, column):
    with pytest.raises(mw.ConstraintError) as caught:
        compiled(mw.Lark(text))
    assert cause in caught.value.cause
    assert caught.value.place == f"line {line}, column {column}"
    assert caught.value.excerpt.splitlines()[-1] == " " * (column + 1) + "^"
