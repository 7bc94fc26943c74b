"""Writes regular terms in the plain syntax that all peers read alike: explicit classes, groups, bars and repeats.

Each peer has its own idea of `\\w`, `.`, flags and anchors, and some skip what they do not know. So a pattern is
read by our own frontend, and the peer gets only its meaning.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Final

from maskwright.automata import ranges
from maskwright.automata.ranges import Ranges
from maskwright.automata.term import UNBOUNDED, Chars, Concat, Repeat, Term, Union, Words
from maskwright.automata.terms import Terms, factors
from maskwright.backends.peers.cursor import refusal
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import python_regex
from maskwright.limits import DEFAULT_LIMITS, Meter

UNESCAPED_IN_JSON: Final = ranges.difference(ranges.SCALAR_VALUES, ranges.union((0, 0x20), ranges.of('"\\')))
MAX_WHITESPACE_RUN: Final = 64  # so that a model cannot loop on whitespace
_VISIBLE: Final = (0x21, 0x7F)
_PLAIN_TERMS: Final = (Chars, Concat, Union, Repeat, Words)
_MAX_PATTERN_CHARACTERS: Final = 4 << 20


def new_terms(alphabet: Ranges = ranges.SCALAR_VALUES) -> Terms:
    """Keep the result for as long as its terms are used: freeing it cuts their links."""
    meter = Meter()
    meter.start_step(DEFAULT_LIMITS.compile_work)
    return Terms(alphabet, meter)


def plain_regex(pattern: str, backend: str, place: str = "") -> str:
    """For a pattern in Python's dialect that the whole text must match."""
    with errors_at(place):
        return _rewritten(pattern, ranges.SCALAR_VALUES, backend)


def plain_whitespace(pattern: str, backend: str) -> str:
    """For `whitespace_pattern`. Of a class such as `\\s`, only JSON's whitespace is kept."""
    with errors_at("whitespace_pattern"):
        terms = new_terms()
        term = python_regex(terms, pattern)
        if not terms.is_empty(terms.intersection([term, terms.containing(terms.chars(_VISIBLE))])):
            raise ConstraintError("the pattern matches text that is not whitespace, which would break the JSON")
        if not term.nullable:  # no peer puts it between every two tokens
            raise refusal(backend, "whitespace that cannot be left out")
        return _rewritten(pattern, ranges.of(" \t\r\n"), backend)


def _rewritten(pattern: str, alphabet: Ranges, backend: str) -> str:
    terms = new_terms(alphabet)
    return write_term(python_regex(terms, pattern), backend)


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Gives errors in a pattern the place of the pattern, if it is part of a larger document."""
    try:
        yield
    except ConstraintError as error:
        raise ConstraintError(error.cause, place or error.place, error.excerpt) from None


def write_term(root: Term, backend: str, may_narrow: bool = False) -> str:
    """With `may_narrow`, alternatives that have no plain form, such as a leap second, are left out."""

    def write(term: Term) -> str:
        if isinstance(term, Chars):
            return character_class(term.chars.bounds)
        if isinstance(term, Concat):
            return bounded("".join(map(write, factors(term))))
        if isinstance(term, Union):
            options = [option for option in term.options if isinstance(option, _PLAIN_TERMS) or option.longest == 0]
            return bounded(alternation([write(option) for option in (may_narrow and options) or term.options]))
        if isinstance(term, Repeat):
            return f"({write(term.body)}){{{term.least},{'' if term.most == UNBOUNDED else term.most}}}"
        if isinstance(term, Words):
            return any_of(word[term.offset :] for word in term.words[term.start : term.stop])
        if term.longest == 0 and term.nullable:
            return ""
        if term.shortest == UNBOUNDED:
            raise refusal(backend, "a pattern that matches nothing that it can write")
        raise refusal(backend, "this format" if may_narrow else "lookaround, word boundaries or inner anchors")

    def bounded(written: str) -> str:  # terms share their parts, and text cannot
        if len(written) > _MAX_PATTERN_CHARACTERS:
            raise refusal(backend, f"a pattern of more than {_MAX_PATTERN_CHARACTERS:,} characters when spelled out")
        return written

    return write(root)


def literal(text: str) -> str:
    return "".join(map(_character, map(ord, text)))


def any_of(texts: Iterable[str]) -> str:
    return alternation([literal(text) for text in texts])


def alternation(branches: Sequence[str]) -> str:
    written = "|".join(filter(None, branches))
    return f"({written})" + "?" * ("" in branches) if written else ""


def character_class(bounds: Ranges) -> str:
    if ranges.count(bounds) == 1:
        return _character(bounds[0])
    spans = zip(bounds[::2], bounds[1::2], strict=True)
    return f"[{''.join(_character(first) + f'-{_character(stop - 1)}' * (stop > first + 1) for first, stop in spans)}]"


def any_string_but(excluded: Iterable[str]) -> str:
    """The contents of every JSON string that needs no escape, except these."""
    rests = {first: [text[1:] for text in texts] for first, texts in groupby(sorted(excluded), lambda text: text[:1])}
    others = ranges.difference(UNESCAPED_IN_JSON, ranges.of("".join(rests)))
    branches = [f"{character_class(others)}{character_class(UNESCAPED_IN_JSON)}*"]
    for first, texts in rests.items():
        if first and ranges.contains(UNESCAPED_IN_JSON, ord(first)):
            branches.append(literal(first) + any_string_but(texts))
    return alternation(branches if "" in rests else [*branches, ""])


def _character(code: int) -> str:
    return chr(code) if code > 0xA0 or (code < 0x80 and chr(code).isalnum()) else f"\\u{code:04x}"
