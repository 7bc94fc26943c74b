"""Regexes and substring sets inside a grammar, as terms."""

import re
from typing import Final

from maskwright.automata.term import Move, Term
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.grammars.tree import Node, Pattern
from maskwright.frontends.regex.lower import python_regex

_LOOKAROUND: Final = re.compile(r"\(\?<?[=!]|\\[bB]")
_REGEX_PARTS: Final = re.compile(r"\\.|\[\^?\]?(?:[^\]\\]|\\.)*+\]?|[()|]", re.DOTALL)
_NEEDS_WHOLE: Final = re.compile(r"\\[1-9]|\(\?P=|\(\?\(|\(\?#")
_NESTED_CLASS: Final = re.compile(r"\[:\^?[a-z]{4,6}:\]|&&\[")
_FIRST_LINE: Final = "line 1, column "


def pattern_term(terms: Terms, node: Pattern, source: str) -> Term:
    try:
        term = python_regex(terms, node.pattern, node.flags)
    except ConstraintError as error:
        raise located(error, node, source) from None
    if looks_around(node.pattern) and terms.is_empty(term):
        cause = "this regex matches no text by itself: lookaround cannot see outside its terminal"
        raise error_in_text(cause, source, node.offset)
    return term


def looks_around(pattern: str) -> bool:
    """May say yes for a pattern that only seems to."""
    return _LOOKAROUND.search(pattern) is not None


def alternatives_of(node: Pattern) -> list[Node]:
    """The pattern, cut at its outermost bars, unless back references or comments tie its parts together."""
    if "x" in node.flags or _NEEDS_WHOLE.search(node.pattern):
        return [node]
    options: list[Node] = []
    start = depth = 0
    for part in _REGEX_PARTS.finditer(node.pattern + "|"):
        depth += (part[0] == "(") - (part[0] == ")")
        if part[0] == "|" and depth == 0:
            options.append(Pattern(node.pattern[start : part.start()], node.flags, node.offset + start))
            start = part.end()
    return options


def nested_class_offset(pattern: str) -> int:
    """Of `[:alpha:]` or `&&[` inside a class, or -1. Rust's regexes have these; to Python they are loose characters."""
    if _NESTED_CLASS.search(pattern) is not None:
        for part in _REGEX_PARTS.finditer(pattern):
            found = _NESTED_CLASS.search(pattern, part.start() + 1, part.end())
            if found is not None:
                return found.start()
    return -1


def located(error: ConstraintError, node: Pattern, source: str) -> ConstraintError:
    """An error in a pattern, at its place in the grammar."""
    offset = node.offset
    if error.place.startswith(_FIRST_LINE) and source.startswith(node.pattern, offset):
        offset += int(error.place.removeprefix(_FIRST_LINE)) - 1
    return error_in_text(error.cause, source, offset)


def substring_term(terms: Terms, chunks: list[str]) -> Term:
    runs = [terms.empty]
    for chunk in reversed(chunks):
        terms.meter.spend(1)
        if chunk:
            runs.append(terms.register(_Run(terms.literal(chunk), runs[-1])))
    return terms.union(runs)


class _Run(Term):
    """Nothing, or `chunk` and then `rest`. Unlike nested optional terms, a long run is not deep."""

    def __init__(self, chunk: Term, rest: Term) -> None:
        super().__init__(True)
        self.chunk = chunk
        self.rest = rest

    def derive(self, terms: Terms) -> list[Move]:
        return terms.followed_by(self.chunk, self.rest)
