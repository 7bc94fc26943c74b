"""`maskwright check`: does a constraint compile, and does a text obey it?"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from maskwright.cli import options
from maskwright.cli.failures import TEXT_REJECTED, fail, reported_errors


def check(
    text_file: Annotated[str | None, typer.Argument(help='A text to check; "-" reads it from standard input.')] = None,
    json: options.JsonOption = None,
    json_object: options.JsonObjectOption = False,
    regex: options.RegexOption = None,
    choice: options.ChoiceOption = None,
    grammar: options.GrammarOption = None,
    structural_tag: options.StructuralTagOption = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Take the text byte for byte: its BOM, CRLF and final newline count.")
    ] = False,
) -> None:
    """Compile a constraint, and show where a text leaves it and what could have followed. Needs no model."""
    from maskwright.backends.explain import Checker, is_only_layout

    if text_file == "-" and "-" in (json, grammar, structural_tag):
        fail("standard input can hold the constraint or the text, not both")
    with reported_errors():
        guided = options.read_constraint(
            json=json,
            json_object=json_object,
            regex=regex,
            choice=choice,
            grammar=grammar,
            structural_tag=structural_tag,
        )
        if guided is None:
            fail("give a constraint: --json, --json-object, --regex, --choice, --grammar or --structural-tag")
        spec = guided.to_spec()
        checker = Checker(spec)
        if text_file is None:
            print("the constraint compiles")
            return
        text = _read_bytes(text_file) if exact else options.read_text(text_file).encode()
        body = text if exact else _without_blank_end(text)  # those lines may be the editor's or the text's own
        rejection = checker.check(body, text.count(b"\n", len(body)))
        plain = text.rstrip(b"\n")
        if rejection is not None and len(plain) > len(body) and checker.check(plain, len(text) - len(plain)) is None:
            rejection = None  # the constraint asks for those spaces
    if rejection is None:
        print("the text is accepted")
        return
    print(f"the text is rejected at {rejection}")
    if is_only_layout(spec, text):
        print("note: the value satisfies the schema; only its key order or its whitespace cannot be generated")
    if not exact and any(words.startswith(("`\\r", "a carriage return")) for words in rejection.expected):
        print("note: CRLF in the file was read as a plain line break; --exact keeps it")
    raise typer.Exit(TEXT_REJECTED)


def _without_blank_end(text: bytes) -> bytes:
    end = text.find(b"\n", len(text.rstrip(b" \t\n")))
    return text if end < 0 else text[:end]


def _read_bytes(path: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        fail(f"cannot read {path}: {error.strerror}")
