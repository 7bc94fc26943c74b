import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import maskwright
from maskwright.cli import app

SCHEMA = (
    '{"type": "object",\n "properties": {"ok": {"type": "boolean"}}, "required": ["ok"], "additionalProperties": false}'
)


@pytest.fixture
def generate(tiny_model_folder):
    return lambda *arguments: CliRunner().invoke(app, ["generate", "--model", tiny_model_folder, *arguments])


def test_the_result_alone_goes_to_standard_output(generate):
    result = generate("--choice", "yes", "--choice", "no", "Well?")
    assert (result.exit_code, result.stdout in ("yes\n", "no\n")) == (0, True)


def test_a_schema_file_may_have_a_bom_and_crlf(generate, tmp_path):
    path = tmp_path / "schema.json"
    path.write_bytes(b"\xef\xbb\xbf" + SCHEMA.replace("\n", "\r\n").encode())
    from_file = generate("--json", str(path), "Well?").stdout
    assert json.loads(from_file).keys() == {"ok"}
    assert from_file == generate("--json", SCHEMA, "Well?").stdout


def test_a_grammar_file(generate, tmp_path):
    path = tmp_path / "pair.gbnf"
    path.write_text('root ::= "(" [0-9] ")"\n')
    assert re.fullmatch(r"\(\d\)\n", generate("--grammar", str(path), "--raw", "Well?").stdout)


def test_a_cut_output_fails_and_a_closed_one_does_not(generate):
    arguments = ["--regex", "[a-z ]+!{3}", "--max-tokens", "12", "Well?"]
    cut = generate(*arguments)
    assert (cut.exit_code, "cut off" in cut.stderr) == (1, True)
    closed = generate("--finish-within-budget", *arguments)
    assert (closed.exit_code, closed.stdout[-4:]) == (0, "!!!\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--regex", "a", "--choice", "b"], "--regex, --choice"),
        (["--regex", "a(b"], "column"),
        (["--json", '{"type": }'], "line 1"),
        (["--json", '{"properties": {"a": {"type": "text"}}}'], "/properties/a"),
        (["--json", "missing.json"], "cannot read missing.json"),
        (["--backend", "other"], "unknown backend"),
        (["--temperature", "-1"], "temperature"),
        (["--max-model-len", "8"], "too long"),
        (["--model", "/no/such/folder"], "cannot load the model"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(generate, arguments, message):
    result = generate(*arguments, "Well?")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.partition("error: ")[2]


def test_version_tells_the_build():
    result = CliRunner().invoke(app, ["--version"])
    assert result.stdout.endswith("(compiled)\n" if maskwright.COMPILED else "(interpreted)\n")


def test_start_up_loads_no_slow_library():
    slow = {"fastapi", "numba", "referencing", "starlette", "torch", "transformers"}
    code = f"import sys, maskwright.cli; print({slow} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
