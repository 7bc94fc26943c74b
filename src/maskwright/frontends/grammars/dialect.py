"""Tells the two dialects apart by reading the grammar as each."""

from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.gbnf import read_gbnf
from maskwright.frontends.grammars.lark_reader import read_lark
from maskwright.limits import MAX_NESTING


def is_lark(text: str) -> bool:
    """If neither dialect can read `text`, raises the error of the one that got further."""
    try:
        read_gbnf(text, MAX_NESTING)
    except ConstraintError as as_gbnf:
        try:
            read_lark(text, MAX_NESTING)
        except ConstraintError as as_lark:
            dialect, error = ("Lark", as_lark) if _reach(as_lark) > _reach(as_gbnf) else ("GBNF", as_gbnf)
            raise ConstraintError(f"read as {dialect}: {error.cause}", error.place, error.excerpt) from None
        return True
    return False


def _reach(error: ConstraintError) -> tuple[int, int]:
    line, column = error.place.removeprefix("line ").split(", column ")
    return int(line), int(column)
