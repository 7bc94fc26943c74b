"""Text that ends where a marker first occurs.

The text is a lexeme that holds no marker and may end anywhere, and the marker comes after it. So the marker can
be a special token, and all constraints with the same markers share the text's few states.
"""

from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr
from maskwright.engine.token_limit import limit_tokens


def text_without(terms: Terms, texts: list[str]) -> Term:
    if not texts:
        return terms.anything
    key = ("text without", frozenset(texts))
    found = terms.named.get(key)
    if found is None:
        found = terms.named[key] = terms.complement(terms.containing(_any_of(terms, texts)))
    return found


def free_text(arena: Arena, excluded: list[str], endings: list[str], max_chars: int = -1, max_tokens: int = -1) -> Expr:
    """Text that holds none of `excluded` and ends with none of `endings`. A limit of -1 is none."""
    terms = arena.text.terms
    term = text_without(terms, excluded)
    if endings:
        term = terms.without(term, terms.concat(terms.anything, _any_of(terms, endings)))
    if max_chars >= 0:
        term = terms.sized(term, 0, max_chars)
    text = arena.lexeme(arena.text, term)
    return text if max_tokens < 0 else limit_tokens(arena, text, max_tokens)


class Overlaps:
    """With the marker "aa", text that ends in "a" cannot come before it: the marker would have come sooner."""

    def __init__(self, arena: Arena, markers: list[str]) -> None:
        self._meter = arena.meter
        self._heads: dict[str, list[str]] = {}  # by the rest of the marker
        firsts = {text[0] for text in markers}
        for text in markers:
            for cut in range(1, len(text)):
                if text[cut] in firsts:
                    self._meter.spend(1 + (len(text) >> 4))
                    self._heads.setdefault(text[cut:], []).append(text[:cut])

    def endings_before(self, following: list[str]) -> list[str]:
        """The ends of a text that one of `following`, which are among the markers, would complete to a marker."""
        endings: set[str] = set()
        if self._heads:
            for text in following:
                self._meter.spend(len(text) * (1 + (len(text) >> 8)))
                for size in range(1, len(text) + 1):
                    endings.update(self._heads.get(text[:size], []))
        return sorted(endings)

    def groups(self, following: list[str]) -> list[list[str]]:
        """Those of `following` that can come after the same texts stand together."""
        by_endings: dict[tuple[str, ...], list[str]] = {}
        for text in following:
            by_endings.setdefault(tuple(self.endings_before([text])), []).append(text)
        return list(by_endings.values())


def _any_of(terms: Terms, texts: list[str]) -> Term:
    terms.meter.spend(sum([len(text) for text in texts]))
    return terms.union([terms.literal(text) for text in texts])
