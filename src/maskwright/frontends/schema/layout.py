"""The punctuation of JSON text, with the whitespace that goes with it."""

from typing import Final

from maskwright.automata import ranges
from maskwright.automata.term import Term
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import python_regex

MAX_INDENT: Final = 80  # in flexible whitespace; the bound keeps a model from looping on blanks


class Punctuation:
    """A container is `open`, then `close_empty`, or else `first`, members between commas, and `close`."""

    def __init__(self, open: Expr, close_empty: Expr, first: Expr, comma: Expr, close: Expr, colon: Expr) -> None:
        self.open = open
        self.close_empty = close_empty
        self.first = first
        self.comma = comma
        self.close = close
        self.colon = colon


class Layout:
    """`style` is "flexible", "compact", "spaced" or an indent, unless there is a `pattern`."""

    def __init__(self, arena: Arena, style: str | int, pattern: str | None) -> None:
        self.arena = arena
        self.indent = style if isinstance(style, int) else -1
        self._by_place: dict[int, Punctuation] = {}
        terms = arena.text.terms
        # Whitespace inside brackets, before a comma or colon, and after one.
        self._inner = self._before = self._after = terms.empty
        if pattern is not None:
            self._inner = self._before = self._after = _whitespace_term(arena, pattern)
        elif style == "flexible":
            line_break = terms.concat(terms.optional(terms.literal("\r")), terms.literal("\n"))
            new_line = terms.concat(line_break, terms.repeat(terms.chars(ranges.of(" \t")), 0, MAX_INDENT))
            self._inner = self._after = terms.union([terms.empty, terms.literal(" "), new_line])
        elif style != "compact":
            self._after = terms.literal(" ")
        is_spellable = not terms.is_empty(self._inner) and not terms.is_empty(self._after)
        if not is_spellable or (self.indent >= 0 and not terms.can_spell("\n")):
            raise ConstraintError("this vocabulary cannot write the whitespace that was asked for")

    def inside(self, depth: int) -> int:
        """The depth of a container's members, as far as it matters."""
        return depth + 1 if self.indent >= 0 else 0

    def punctuation(self, is_object: bool, depth: int) -> Punctuation:
        place = 2 * depth + is_object
        found = self._by_place.get(place)
        if found is None:
            found = self._by_place[place] = self._make("{}" if is_object else "[]", depth)
        return found

    def _make(self, brackets: str, depth: int) -> Punctuation:
        terms = self.arena.text.terms
        first = last = terms.empty
        after_comma = self._after
        if self.indent >= 0:
            first = after_comma = terms.literal("\n" + " " * (self.indent * (depth + 1)))
            last = terms.literal("\n" + " " * (self.indent * depth))
        return Punctuation(
            open=self._lexeme([terms.literal(brackets[0]), self._inner]),
            close_empty=self._lexeme([terms.literal(brackets[1])]),
            first=self._lexeme([first]),
            comma=self._lexeme([self._before, terms.literal(","), after_comma]),
            close=self._lexeme([last, self._inner, terms.literal(brackets[1])]),
            colon=self._lexeme([self._before, terms.literal(":"), self._after]),
        )

    def _lexeme(self, parts: list[Term]) -> Expr:
        return self.arena.lexeme(self.arena.text, self.arena.text.terms.sequence(parts))


def _whitespace_term(arena: Arena, pattern: str) -> Term:
    terms = arena.text.terms
    try:
        term = python_regex(terms, pattern)
    except ConstraintError as error:
        raise ConstraintError(f"whitespace_pattern: {error.cause}", error.place, error.excerpt) from None
    # `\s` is wider than JSON's whitespace, and people mean the part that fits.
    visible = terms.containing(terms.chars(ranges.from_pairs([(0x21, 0x7E)])))
    if not terms.is_empty(terms.intersection([term, visible])):
        raise ConstraintError("whitespace_pattern matches text that is not whitespace, which would break the JSON")
    return terms.without(term, terms.containing(terms.chars(ranges.complement(ranges.of(" \t\r\n")))))


def shared_layout(arena: Arena, style: str | int, pattern: str | None) -> Layout:
    key = ("layout", style, pattern)
    found = arena.shared.get(key)
    if not isinstance(found, Layout):
        found = arena.shared[key] = Layout(arena, style, pattern)
    return found
