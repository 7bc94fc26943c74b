"""The options that several commands share, and the reading of the files that they name."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from maskwright.backends.params import GuidedDecodingParams
from maskwright.cli.failures import fail

JsonOption = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="A JSON Schema: a file, or the schema itself.")
]
JsonObjectOption = Annotated[bool, typer.Option("--json-object", help="Any JSON object.")]
RegexOption = Annotated[str | None, typer.Option("--regex", metavar="PATTERN", help="A regex for the whole text.")]
ChoiceOption = Annotated[list[str] | None, typer.Option("--choice", metavar="TEXT", help="An option; repeat it.")]
GrammarOption = Annotated[str | None, typer.Option("--grammar", metavar="FILE", help="A GBNF or Lark grammar.")]
StructuralTagOption = Annotated[
    str | None, typer.Option("--structural-tag", metavar="FILE", help="A structural tag: a file, or its JSON.")
]
BackendOption = Annotated[
    str, typer.Option("--backend", "--grammar-backend", help="native, xgrammar, llguidance or outlines.")
]
ModelOption = Annotated[str, typer.Option("--model", help="A name on the Hugging Face Hub, or a folder.")]
DtypeOption = Annotated[str, typer.Option("--dtype", help="auto, float32, bfloat16 or float16.")]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cpu, cuda or cuda:N.")]
MaxModelLenOption = Annotated[int | None, typer.Option("--max-model-len", help="The context length, in tokens.")]
DisableJumpForwardOption = Annotated[bool, typer.Option("--disable-jump-forward", help="Draft no tokens.")]
FinishWithinBudgetOption = Annotated[
    bool, typer.Option("--finish-within-budget", help="Close the output before its tokens run out.")
]


def read_constraint(
    *,
    json: str | None = None,
    json_object: bool = False,
    regex: str | None = None,
    choice: list[str] | None = None,
    grammar: str | None = None,
    structural_tag: str | None = None,
) -> GuidedDecodingParams | None:
    """The one constraint that the options give, if any."""
    options = {
        "--json": json,
        "--json-object": json_object or None,
        "--regex": regex,
        "--choice": choice or None,
        "--grammar": grammar,
        "--structural-tag": structural_tag,
    }
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        fail(f"only one constraint may be given, but there are {len(given)}: {', '.join(given)}")
    if not given:
        return None
    return GuidedDecodingParams(
        json=_read_json(json),
        json_object=json_object,
        regex=regex,
        choice=choice or None,
        grammar=None if grammar is None else read_text(grammar),
        structural_tag=_read_json(structural_tag),
    )


def read_text(path: str) -> str:
    """A UTF-8 file, or standard input for "-", without a byte order mark and with plain line ends."""
    try:
        with open(sys.stdin.fileno() if path == "-" else Path(path), encoding="utf-8-sig", closefd=path != "-") as file:
            return file.read()
    except OSError as error:
        fail(f"cannot read {path}: {error.strerror}")
    except UnicodeDecodeError as error:
        fail(f"{path} is not UTF-8: byte {error.start} is invalid")


def _read_json(value: str | None) -> str | None:
    return value if value is None or value.lstrip().startswith("{") else read_text(value)
