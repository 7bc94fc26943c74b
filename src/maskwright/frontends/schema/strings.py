"""Sets of strings by value, closed under intersection, union and complement."""

from __future__ import annotations

from json.encoder import encode_basestring
from typing import Final

from maskwright.automata.term import Term
from maskwright.automata.terms import Terms

NO_WORDS: Final[frozenset[str]] = frozenset()


def spell_string(text: str) -> bytes:
    """The one spelling of a constant string or a declared key, without its opening quote."""
    return encode_basestring(text).encode("utf-8", "backslashreplace")[1:]


class StringSet:
    """The texts of `term` that are not `barred`, and the constants `words`.

    Constants stay out of the term: they have one spelling, and there can be very many.
    """

    def __init__(self, term: Term, barred: frozenset[str] = NO_WORDS, words: frozenset[str] = NO_WORDS) -> None:
        self.term = term
        self.barred = barred
        self.words = words

    def is_void(self, terms: Terms) -> bool:
        """Empty at a glance."""
        return self.term is terms.nothing and not self.words

    def is_everything(self, terms: Terms) -> bool:
        return self.term is terms.anything and not self.barred

    def contains(self, terms: Terms, text: str) -> bool:
        if text in self.words or text in self.barred or self.term is terms.nothing:
            return text in self.words
        terms.meter.spend(0 if self.term is terms.anything else 1 + (len(text) >> 4))
        return terms.matches(self.term, text)

    def open_term(self, terms: Terms) -> Term:
        """Without the constants."""
        terms.meter.spend(sum([1 + (len(word) >> 4) for word in self.barred]))
        barred = [word for word in self.barred if terms.matches(self.term, word)]
        return terms.without(self.term, terms.words(barred)) if barred else self.term

    def whole_term(self, terms: Terms) -> Term:
        terms.meter.spend(len(self.words))
        return terms.union([self.open_term(terms), terms.words(list(self.words))])

    def intersect(self, terms: Terms, other: StringSet) -> StringSet:
        if self.is_void(terms) or other.is_everything(terms):
            return self
        if other.is_void(terms) or self.is_everything(terms):
            return other
        self._pay_for_copying(terms, other)
        words = [word for word in self.words if other.contains(terms, word)]
        words += [word for word in other.words if self.contains(terms, word)]
        return StringSet(terms.intersection([self.term, other.term]), self.barred | other.barred, frozenset(words))

    def union(self, terms: Terms, other: StringSet) -> StringSet:
        if other.is_void(terms) or self.is_everything(terms):
            return self
        if self.is_void(terms) or other.is_everything(terms):
            return other
        self._pay_for_copying(terms, other)
        barred = [word for word in self.barred if not other.contains(terms, word)]
        barred += [word for word in other.barred if not self.contains(terms, word)]
        return StringSet(terms.union([self.term, other.term]), frozenset(barred), self.words | other.words)

    def _pay_for_copying(self, terms: Terms, other: StringSet) -> None:
        terms.meter.spend(len(self.words) + len(self.barred) + len(other.words) + len(other.barred) >> 3)

    def complement(self, terms: Terms) -> StringSet:
        return StringSet(terms.complement(self.term), self.words, self.barred - self.words)
