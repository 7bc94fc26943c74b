"""The `maskwright` command. Commands import torch and the server only when they run."""

import io
import sys
from typing import Annotated, cast

import typer

import maskwright
from maskwright.cli.check import check
from maskwright.cli.generate import generate
from maskwright.cli.serve import serve

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(generate)
app.command()(check)
app.command()(serve)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"maskwright {maskwright.__version__} ({'compiled' if maskwright.COMPILED else 'interpreted'})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and the build."),
    ] = False,
) -> None:
    """Guided decoding: a language model's output always obeys a schema, a regex or a grammar."""


def main() -> None:
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # as files are read, whatever the locale
    app(prog_name="maskwright")
