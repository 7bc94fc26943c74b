"""A grammar for one vocabulary, simplified as it is built, with the facts that its lowering needs.

Build pieces only through the functions here. Every piece but NOTHING and BLANK then matches some text that is
not empty.
"""

from __future__ import annotations

from typing import Final

from maskwright.automata import search
from maskwright.automata.term import UNBOUNDED, Chars, Concat, Repeat, Term, Union, plus
from maskwright.automata.terms import Terms, factors
from maskwright.engine.grammar import Expr

_FEW_ROUNDS: Final = 4  # a repeat up to this count is no loop


class Piece:
    def __init__(self, nullable: bool) -> None:
        self.nullable = nullable
        self.size = 1  # without what it calls
        self.has_calls = False
        self.is_regular = True  # one term can stand for it
        self.is_literal = True  # holds no class and no loop
        self.is_wide = False  # holds a class that many tokens consist of
        self.has_wide_loop = False
        self.term: Term | None = None
        self.expr: Expr | None = None
        self.nonempty_expr: Expr | None = None

    def contain(self, part: Piece) -> None:
        self.size = plus(self.size, part.size)
        self.has_calls = self.has_calls or part.has_calls
        self.is_regular = self.is_regular and part.is_regular
        self.is_literal = self.is_literal and part.is_literal
        self.is_wide = self.is_wide or part.is_wide
        self.has_wide_loop = self.has_wide_loop or part.has_wide_loop


class Word(Piece):
    """A literal that holds no special token's text."""

    def __init__(self, text: str) -> None:
        super().__init__(False)
        self.text = text
        self.size += len(text) >> 3


class Atom(Piece):
    """A class, or a term that is not taken apart, such as an intersection."""

    def __init__(self, term: Term) -> None:
        super().__init__(term.nullable)
        self.term = term
        self.size += term.depth
        self.is_literal = False
        self.is_wide = not isinstance(term, Chars) or term.wide
        self.has_wide_loop = not isinstance(term, Chars)


class Foreign(Piece):
    """A finished expression that does not match the empty text. `term` is its spelling in plain text, if any."""

    def __init__(self, expr: Expr, term: Term | None = None) -> None:
        super().__init__(False)
        self.expr = expr
        self.term = term
        self.is_regular = self.is_literal = False


class Production:
    """A rule. While its cycle of rules is being worked out, `body` holds what is known to match so far."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.body: Piece = NOTHING
        self.use: Piece = NOTHING  # what a reference to it stands for
        self.is_recursive = False
        self.rank = 0  # above the rules that it can call first; equal among those that are left-recursive together
        self.left_cycle: list[Production] | None = None


class Call(Piece):
    def __init__(self, production: Production) -> None:
        super().__init__(production.body.nullable)
        self.production = production
        self.has_calls = True
        self.is_regular = self.is_literal = False


class Chain(Piece):
    def __init__(self, parts: list[Piece]) -> None:
        super().__init__(True)
        self.parts = parts
        for part in parts:
            self.contain(part)
            self.nullable = self.nullable and part.nullable


class Options(Piece):
    def __init__(self, parts: list[Piece]) -> None:
        super().__init__(False)
        self.parts = parts
        for part in parts:
            self.contain(part)
            self.nullable = self.nullable or part.nullable


class Times(Piece):
    """A nullable body has `least` 0."""

    def __init__(self, body: Piece, least: int, most: int) -> None:
        super().__init__(least == 0)
        self.body = body
        self.least = least
        self.most = most
        self.contain(body)
        self.is_literal = body.is_literal and most == 1
        self.has_wide_loop = body.has_wide_loop or (body.is_wide and most > _FEW_ROUNDS)


NOTHING: Final = Piece(False)  # matches no text
BLANK: Final = Piece(True)  # matches the empty text


def call(production: Production) -> Piece:
    body = production.body
    return body if body is NOTHING or body is BLANK else Call(production)


def in_order(parts: list[Piece]) -> Piece:
    joined: list[Piece] = []
    for part in parts:
        if part is NOTHING:
            return part
        if isinstance(part, Chain):
            for inner in part.parts:
                _append(joined, inner)
        elif part is not BLANK:
            _append(joined, part)
    if len(joined) > 1:
        return Chain(joined)
    return joined[0] if joined else BLANK


def _append(joined: list[Piece], part: Piece) -> None:
    last = joined[-1] if joined else BLANK
    if isinstance(last, Word) and isinstance(part, Word) and last.size < 32:
        joined[-1] = Word(last.text + part.text)
    elif isinstance(part, Times) and part.most == UNBOUNDED and _is_same(part.body, last):
        joined[-1] = times(last, part.least + 1, UNBOUNDED)
    elif isinstance(last, Times) and last.most == UNBOUNDED and _is_same(last.body, part):
        joined[-1] = times(part, last.least + 1, UNBOUNDED)
    else:
        joined.append(part)


def _is_same(left: Piece, right: Piece) -> bool:
    return left is right or (isinstance(left, Atom) and left.term is right.term and isinstance(right, Atom))


def any_of(terms: Terms, options: list[Piece]) -> Piece:
    """The classes among the options, and the single characters beside them, become one class."""
    kept: list[Piece] = []
    classes: list[Term] = []
    is_optional = False
    for option in options:
        if option is BLANK or (isinstance(option, Times) and option.most == 1):
            is_optional = True
            option = option.body if isinstance(option, Times) else NOTHING
        for part in option.parts if isinstance(option, Options) else [option]:
            if isinstance(part, Atom) and isinstance(part.term, Chars):
                classes.append(part.term)
            elif part is not NOTHING:
                kept.append(part)
    if classes:
        longer: list[Piece] = []
        for part in kept:
            if isinstance(part, Word) and len(part.text) == 1:
                classes.append(terms.literal(part.text))
            else:
                longer.append(part)
        kept = [Atom(terms.union(classes)), *longer]
    whole = Options(kept) if len(kept) > 1 else kept[0] if kept else NOTHING
    return times(whole, 0, 1) if is_optional else whole


def times(body: Piece, least: int, most: int) -> Piece:
    if body.nullable:
        least = 0
    if body is NOTHING and least > 0:
        return body
    if most == 0 or body is NOTHING or body is BLANK:
        return BLANK
    # A call may owe its empty text to this very option.
    if most == 1 and (least == 1 or (body.nullable and not body.has_calls)):
        return body
    if isinstance(body, Times) and body.least <= 1:
        return times(body.body, least * body.least, min(most * body.most, UNBOUNDED))
    return Times(body, least, most)


def of_term(terms: Terms, term: Term) -> Piece:
    """Takes a term apart, so that a regex is cut into lexemes like the same language written in rules."""
    terms.meter.spend(1)
    if isinstance(term, Chars):
        return Word(chr(term.chars.low)) if term.chars.high == term.chars.low + 1 else Atom(term)
    if isinstance(term, Repeat):
        return times(of_term(terms, term.body), term.least, term.most)
    if isinstance(term, (Concat, Union)):
        parts: list[Piece] = []
        for part in term.options if isinstance(term, Union) else factors(term):
            parts.append(of_term(terms, part))
        return any_of(terms, parts) if isinstance(term, Union) else in_order(parts)
    return atom(terms, term)


def atom(terms: Terms, term: Term) -> Piece:
    if search.first_length(terms, term, 1) == UNBOUNDED:
        return BLANK if term.nullable else NOTHING
    return Atom(term)


def term_of(terms: Terms, piece: Piece) -> Term | None:
    """None if `piece` is not regular, even through the rules that it calls."""
    if piece is NOTHING or piece is BLANK:
        return terms.empty if piece is BLANK else terms.nothing
    if piece.term is None:
        terms.meter.descend()
        piece.term = _new_term(terms, piece)
        terms.meter.ascend()
    return piece.term


def _new_term(terms: Terms, piece: Piece) -> Term | None:
    if isinstance(piece, Word):
        return terms.literal(piece.text)
    if isinstance(piece, Call):
        return None if piece.production.is_recursive else term_of(terms, piece.production.body)
    if isinstance(piece, Times):
        body = term_of(terms, piece.body)
        return None if body is None else terms.repeat(body, piece.least, piece.most)
    if not isinstance(piece, (Chain, Options)):
        return None
    parts: list[Term] = []
    for part in piece.parts:
        term = term_of(terms, part)
        if term is None:
            return None
        terms.meter.spend(len(factors(term)))
        parts.append(term)
    return terms.sequence(parts) if isinstance(piece, Chain) else terms.union(parts)
