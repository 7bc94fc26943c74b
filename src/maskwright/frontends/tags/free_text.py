"""Text that ends where a marker first occurs.

The text is a lexeme that holds no marker and may end anywhere, and the marker comes after it. So the marker can
be a special token, and all constraints with the same markers share the text's few states.
"""

from typing import Final

from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr
from maskwright.engine.token_limit import limit_tokens

_FEW_TEXTS: Final = 100


def text_without(terms: Terms, texts: list[str]) -> Term:
    if not texts:
        return terms.anything
    terms.meter.spend(len(texts) >> 2)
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


def _any_of(terms: Terms, texts: list[str]) -> Term:
    """Few literals are terms that other constraints share. Many are a tree that grows only where the output goes."""
    return terms.words(texts) if len(texts) > _FEW_TEXTS else terms.union([terms.literal(text) for text in texts])
