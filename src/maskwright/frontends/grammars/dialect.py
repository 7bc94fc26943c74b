"""Tells the two dialects apart by reading the grammar as each."""

from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.gbnf import read_gbnf
from maskwright.frontends.grammars.lark_reader import read_lark
from maskwright.frontends.grammars.reader import GrammarSyntaxError


def is_lark(text: str) -> bool:
    """If neither dialect can read `text`, raises the error of the one that got further."""
    try:
        read_gbnf(text)
    except GrammarSyntaxError as as_gbnf:
        try:
            read_lark(text)
        except GrammarSyntaxError as as_lark:
            dialect, error = ("Lark", as_lark) if as_lark.offset > as_gbnf.offset else ("GBNF", as_gbnf)
            raise ConstraintError(f"read as {dialect}: {error.cause}", error.place, error.excerpt) from None
        return True
    return False
