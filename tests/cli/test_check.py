import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import maskwright as mw
from maskwright.backends.explain import Checker
from maskwright.cli import app

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}, "unit": {"enum": ["celsius", "°F"]}},
    "required": ["city"],
    "additionalProperties": False,
}
GRAMMAR = 'root ::= line line\nline ::= [a-z]+ "\\n"\n'


@pytest.fixture
def run(tmp_path):
    def run(*arguments):
        """An argument of bytes becomes a file."""
        for index, argument in enumerate(arguments):
            if isinstance(argument, bytes):
                (tmp_path / str(index)).write_bytes(argument)
        given = [
            str(tmp_path / str(index)) if isinstance(each, bytes) else each for index, each in enumerate(arguments)
        ]
        return CliRunner().invoke(app, ["check", *given])

    return run


def variants(text):
    clean = text.encode()
    return [clean, clean + b"\n", clean + b"\n\n", b"\xef\xbb\xbf" + (clean + b"\n").replace(b"\n", b"\r\n")]


def test_compiles_without_a_text(run):
    result = run("--json", json.dumps(SCHEMA))
    assert (result.exit_code, result.stdout) == (0, "the constraint compiles\n")


def test_files_give_the_same_result_however_they_were_saved(run):
    rejection = 'the text is rejected at line 3, column 12: `k` is not allowed here\n    "unit": "kelvin"\n'
    rejection += '             ^\nexpected `celsius"` or `°F"`\n'
    for unit, expected in [("celsius", (0, "the text is accepted\n")), ("kelvin", (1, rejection))]:
        text = json.dumps({"city": "Łódź", "unit": unit}, indent=2, ensure_ascii=False)
        for schema_file, text_file in zip(variants(json.dumps(SCHEMA, indent=1)), variants(text), strict=True):
            result = run("--json", schema_file, text_file)
            assert (result.exit_code, result.stdout) == expected


def test_a_final_newline_may_belong_to_the_text(run):
    for grammar in variants(GRAMMAR):
        assert [run("--grammar", grammar, text).exit_code for text in variants("a\nb")] == [1, 0, 0, 0]


def test_last_lines_of_spaces_count_only_if_the_constraint_needs_them(run):
    assert [run("--regex", regex, b"a\n \t\n").exit_code for regex in ("a", r"a\n", r"a\n \t", "a ")] == [0, 0, 0, 1]
    assert run("--regex", "a", b"a \n").exit_code == 1


def test_output_is_utf8_in_any_locale():
    command = [sys.executable, "-m", "maskwright.cli", "check", "--regex", "a", "-"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "`漢`" in subprocess.run(command, input="漢".encode(), capture_output=True, env=environment).stdout.decode()


def test_says_when_only_the_layout_is_wrong(run):
    for text, is_valid in [(b'{"days": 1, "city": ""}', True), (b' {"city" : ""}  ', True), (b'{"days": 1}', False)]:
        result = run("--json", json.dumps(SCHEMA), text)
        assert (result.exit_code, "satisfies the schema" in result.stdout) == (1, is_valid)


def test_exact_takes_the_bytes_as_they_are(run):
    assert "--exact" in run("--regex", r"a\r\nb", b"a\r\nb").stdout
    assert run("--regex", r"a\r\nb", b"a\r\nb", "--exact").exit_code == 0
    assert run("--regex", "a", b"a\n", "--exact").exit_code == 1
    assert "the byte 0xff" in run("--regex", ".", b"\xff", "--exact").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a constraint"),
        (["--regex", "a(", b"a"], "column 2"),
        (["--json", b'{"type": "text"}'], "#/type"),
        (["--structural-tag", '{"format": {"type": "x"}}'], "#/format/type"),
        (["--regex", "a", "no-such-file"], "cannot read"),
        (["--regex", "a", "no-such-file", "--exact"], "cannot read"),
        (["--regex", "a", b"\xff"], "not UTF-8"),
        (["--grammar", "-", "-"], "not both"),
    ],
)
def test_bad_input(run, arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("spec", "text", "offset", "found", "expected"),
    [
        (mw.JsonSchema(SCHEMA), '{"city": "é",', 13, None, ['`"days":`', '`"unit":`', "whitespace"]),
        (mw.JsonSchema(SCHEMA), '{"city": ""}x', 12, "`x`", ["the end of the text"]),
        (
            mw.JsonSchema(SCHEMA),
            '{"city": "\n',
            10,
            "a line break",
            ["any printable ASCII character", "some characters beyond ASCII"],
        ),
        (mw.Choice(["é", "put", "putt"]), "è", 0, "`è`", ["`put`", "`putt`", "`é`"]),
        (
            mw.Regex("[a-z0-7_]?"),
            "\x1b",
            0,
            "`\\x1b`",
            ["`_`", "a lower-case letter", "`0` to `7`", "the end of the text"],
        ),
    ],
)
def test_explanations(spec, text, offset, found, expected):
    rejection = Checker(spec).check(text)
    assert (rejection.offset, rejection.found, rejection.expected) == (offset, found, expected)
    assert "\x1b" not in str(rejection)
