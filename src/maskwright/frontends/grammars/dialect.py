"""Tells the two dialects apart, which their first statement does."""

from collections.abc import Callable
from typing import Final

from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.gbnf import read_gbnf, starts_as_gbnf
from maskwright.frontends.grammars.lark_reader import read_lark
from maskwright.limits import MAX_NESTING, Limits, Meter

# Enough to find the syntax errors of a typical grammar early. The compile reads the rest, within its own limits.
_LIMITS: Final = Limits(step_work=10_000, nesting=MAX_NESTING)


def is_lark(text: str) -> bool:
    """If neither dialect can read `text`, raises the error of the one that got further."""
    is_gbnf = starts_as_gbnf(text)
    own = _syntax_error(read_gbnf if is_gbnf else read_lark, text)
    other = None if own is None or is_gbnf else _syntax_error(read_gbnf, text)
    if own is None:
        return not is_gbnf
    error = other if other is not None and _reach(other) >= _reach(own) else own
    dialect = "GBNF" if is_gbnf or error is other else "Lark"
    raise ConstraintError(f"read as {dialect}: {error.cause}", error.place, error.excerpt)


def _syntax_error(read: Callable[[str, Meter], object], text: str) -> ConstraintError | None:
    meter = Meter()
    meter.limits = _LIMITS
    meter.start_step(_LIMITS.step_work)
    try:
        read(text, meter)
    except ConstraintError as error:
        return error if error.place else None
    return None


def _reach(error: ConstraintError) -> tuple[int, int]:
    line, column = error.place.removeprefix("line ").split(", column ")
    return int(line), int(column)
