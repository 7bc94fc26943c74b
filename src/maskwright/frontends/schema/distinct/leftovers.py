"""The scalars of a set that a history has left."""

from __future__ import annotations

from collections.abc import Hashable
from decimal import Decimal
from typing import TYPE_CHECKING, Final

from maskwright.automata import search
from maskwright.automata.automaton import Script
from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.frontends.schema.distinct.difference import difference
from maskwright.frontends.schema.distinct.history import Fold, History
from maskwright.frontends.schema.distinct.read_back import parse_value
from maskwright.frontends.schema.number_terms import equal_numbers, number_term
from maskwright.frontends.schema.numbers import NO_NUMBERS, NumberSet, to_number
from maskwright.frontends.schema.strings import StringSet, spell_string
from maskwright.frontends.schema.values import Values

if TYPE_CHECKING:
    from maskwright.frontends.schema.solver import Solver

NONE_LEFT: Final = object()
FEW_WORDS: Final = 64  # up to here, constant strings are filtered anew for each history


class Remainder(Fold[Term]):
    """The texts of `plain` that spell no value of a history."""

    def __init__(self, script: Script, plain: Term, initial: Term) -> None:
        super().__init__(initial)
        self.script = script
        self.plain = plain

    def step(self, state: Term, history: History) -> Term:
        terms = self.script.terms
        terms.meter.spend(2)
        return difference(terms, state, self.spellings(terms, history.last))

    def spellings(self, terms: Terms, value: object) -> Term:
        raise NotImplementedError


class _Numbers(Remainder):
    def spellings(self, terms: Terms, value: object) -> Term:
        if isinstance(value, bool) or not isinstance(value, (int, Decimal)):
            return terms.nothing
        return equal_numbers(terms, to_number(value), self.plain.longest)


class _Strings(Remainder):
    """In any spelling, with the closing quote."""

    def __init__(self, script: Script, strings: StringSet, quote: Term) -> None:
        terms = script.terms
        plain = terms.concat(strings.term, quote)
        super().__init__(
            script, plain, difference(terms, plain, terms.concat(terms.words(list(strings.barred)), quote))
        )
        self.quote = quote

    def spellings(self, terms: Terms, value: object) -> Term:
        return terms.concat(terms.words([value]), self.quote) if isinstance(value, str) else terms.nothing


class _Words(Remainder):
    """In their one spelling, with the closing quote."""

    def spellings(self, terms: Terms, value: object) -> Term:
        return terms.words([spell_string(value).decode()]) if isinstance(value, str) else terms.nothing


class Leftovers:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.arena = solver.arena
        self._remainders: dict[Hashable, Remainder] = {}

    def numbers(self, numbers: NumberSet) -> Remainder:
        found = self._remainders.get(numbers)
        if found is None:
            plain = number_term(self.arena.text.terms, numbers)
            found = self._remainders[numbers] = _Numbers(self.arena.text, plain, plain)
        return found

    def strings(self, strings: StringSet) -> Remainder:
        """Without the constants."""
        found = self._remainders.get(strings)
        if found is None:
            found = self._remainders[strings] = _Strings(self.arena.json, strings, self.arena.closing_quote)
        return found

    def words(self, words: frozenset[str]) -> Remainder:
        found = self._remainders.get(words)
        if found is None:
            self.arena.meter.spend(2 * len(words))
            plain = self.arena.text.terms.words([spell_string(word).decode() for word in words])
            found = self._remainders[words] = _Words(self.arena.text, plain, plain)
        return found

    def atoms(self, values: Values, history: History) -> list[bytes]:
        return [text for text in self.solver.atoms(values) if not history.contains(parse_value(text))]

    def first(self, values: Values, history: History) -> object:
        """The first in an order that puts short ones first, and that no history changes. Or NONE_LEFT."""
        text_terms = self.arena.text.terms
        if values.numbers is not NO_NUMBERS:
            term = history.fold(self.numbers(values.numbers))
            if not text_terms.is_empty(term):
                return parse_value(search.example(text_terms, term))
        string = self.first_string(values.strings, history) if self.solver.can_write(b'"') else None
        if string is not None:
            return string
        atoms = self.atoms(values, history)
        return parse_value(atoms[0]) if atoms else NONE_LEFT

    def first_string(self, strings: StringSet, history: History) -> object:
        if len(strings.words) > FEW_WORDS:
            terms = self.arena.text.terms
            term = history.fold(self.words(strings.words))
            if not terms.is_empty(term):
                return parse_value('"' + search.example(terms, term))
        else:
            usable = [word for word in strings.words if self.solver.can_write_string(word)]
            unused = [(len(word), word) for word in usable if not history.contains(word)]
            if unused:
                return min(unused)[1]
        terms = self.arena.json.terms
        term = terms.nothing if strings.term is terms.nothing else history.fold(self.strings(strings))
        if terms.is_empty(term):
            return None
        terms.meter.spend(term.shortest)
        return "".join([chr(code) for code in search.example_codes(terms, term, 0)[:-1]])
