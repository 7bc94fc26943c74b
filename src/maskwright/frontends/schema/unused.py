"""The grammar of the values that a container has not used yet."""

from __future__ import annotations

from typing import TYPE_CHECKING

from maskwright.automata import search
from maskwright.automata.term import Term
from maskwright.engine.exclusion import Excluding, WordSet
from maskwright.engine.grammar import Expr, either
from maskwright.frontends.schema.algebra import Schema
from maskwright.frontends.schema.constants import all_but
from maskwright.frontends.schema.history import History
from maskwright.frontends.schema.strings import StringSet

if TYPE_CHECKING:
    from maskwright.frontends.schema.grammar import JsonGrammar


def unused_value(grammar: JsonGrammar, schema: Schema, depth: int, history: History) -> Expr:
    values = grammar.algebra.values(all_but(grammar.algebra, schema, [*history.others, *history.words.texts()]))
    containers = [grammar.container(shape, depth) for shape in values.arrays + values.objects]
    return either([grammar.scalars(values), *containers])


def string_but(grammar: JsonGrammar, term: Term, used: WordSet) -> Expr:
    """What follows the opening quote."""
    arena = grammar.arena
    terms = arena.json.terms
    if used.size == 0:
        return grammar.closed(term)
    if search.is_endless(terms, term):
        return Excluding(arena.automaton.state_of(arena.json, terms.concat(term, arena.closing_quote)), used, b"", b"")
    return grammar.closed(StringSet(term, frozenset(used.texts())).open_term(terms))
