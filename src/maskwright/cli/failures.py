"""Turns errors into one message and an exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, NoReturn

import typer

from maskwright.errors import ConstraintError
from maskwright.extras import missing_extra
from maskwright.runtime.errors import GenerationError, ModelError, RequestError

TEXT_REJECTED: Final = 1
BAD_INPUT: Final = 2


def fail(message: str, status: int = BAD_INPUT) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    raise typer.Exit(status)


@contextmanager
def reported_errors() -> Iterator[None]:
    """Errors that the user can mend end the command without a traceback. Any other is a bug, and keeps its own."""
    try:
        yield
    except (ConstraintError, ModelError, RequestError, GenerationError) as error:
        fail(str(error))
    except ModuleNotFoundError as error:
        if (advice := missing_extra("this command", error.name)) is None:
            raise
        fail(advice)
