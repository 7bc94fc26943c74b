"""An object as a row of XML-like parameters: strings raw, and all other values as JSON."""

from __future__ import annotations

from typing import Final

from maskwright.automata import ranges
from maskwright.automata.automaton import Script
from maskwright.automata.search import characters_of
from maskwright.automata.term import UNBOUNDED, Chars, Intersection, Repeat, Sized, Term, Union
from maskwright.automata.terms import Terms
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import EMPTY, NEVER, Expr, chain, either, sequence
from maskwright.engine.output import SPECIAL_TOKEN_TEXT
from maskwright.engine.regular import literal_set, lower_term
from maskwright.frontends.grammars.markers import marker
from maskwright.frontends.schema.algebra import Leaf
from maskwright.frontends.schema.distinct.history import History
from maskwright.frontends.schema.grammar import JsonGrammar, ObjectText
from maskwright.frontends.schema.layout import Punctuation
from maskwright.frontends.schema.machine import Position
from maskwright.frontends.schema.numbers import NO_NUMBERS
from maskwright.frontends.schema.objects import ObjectMachine
from maskwright.frontends.schema.strings import StringSet
from maskwright.frontends.schema.values import FALSE, NO_SHAPES, NULL, TRUE, Values
from maskwright.frontends.tags.free_text import text_without
from maskwright.frontends.tags.styles import Style

MAX_BLANKS: Final = 16  # around parameters and JSON values; the bound keeps a model from looping on them
_NOT_IN_NAMES: Final = '<>"\r\n'
_BEFORE_A_NAME: Final = _NOT_IN_NAMES.encode() + SPECIAL_TOKEN_TEXT
_NAME_BYTES: Final = 60
_SCRIPT_KEY: Final = "raw strings"


def unwritable_names(terms: Terms) -> Term:
    return terms.union([terms.empty, terms.containing(terms.chars(ranges.of(_NOT_IN_NAMES)))])


def raw_strings(arena: Arena) -> Term:
    """The strings that the vocabulary can write without escapes."""
    terms = arena.json.terms
    return terms.repeat(terms.chars(arena.text.terms.alphabet.bounds), 0, UNBOUNDED)


def _raw_script(arena: Arena) -> Script:
    """Writes a schema's terms as plain UTF-8."""
    found = arena.shared.get(_SCRIPT_KEY)
    if not isinstance(found, Script):
        found = arena.shared[_SCRIPT_KEY] = Script(arena.text.root, arena.meter)
        found.terms = arena.json.terms
    return found


class Markup:
    """A style's markers, as grammar."""

    def __init__(self, arena: Arena, style: Style, max_blanks: int) -> None:
        terms = arena.text.terms
        self.style = style
        self.blank = arena.lexeme(arena.text, terms.repeat(terms.chars(ranges.of(" \t\r\n")), 0, max_blanks))
        self.marks = Punctuation(EMPTY, self.blank, self.blank, self.blank, self.blank, EMPTY)
        self.open = marker(arena, style.open)
        self.name_end = marker(arena, style.name_end)
        self.gap = self.blank if style.spaced else EMPTY
        self.starts = {text: marker(arena, text) for text in [style.string_start, *style.json_starts]}
        self.close = marker(arena, style.close)
        markers = [self.open, self.name_end, self.close, *self.starts.values()]
        self.is_writable = NEVER not in markers


def shared_markup(arena: Arena, style: Style, max_blanks: int) -> Markup:
    key = ("markup", style, max_blanks)
    found = arena.shared.get(key)
    if not isinstance(found, Markup):
        found = arena.shared[key] = Markup(arena, style, max_blanks)
    return found


class Parameters(ObjectText):
    """The shape must already rule out the names and strings that the style cannot write."""

    def __init__(self, grammar: JsonGrammar, machine: ObjectMachine, markup: Markup) -> None:
        super().__init__(grammar, machine, 0)
        self.markup = markup
        self.marks = markup.marks
        self.arena = grammar.arena
        self.script = _raw_script(grammar.arena)
        self._written: dict[Values, Expr] = {}

    def lead(self) -> Expr:
        return self.markup.open

    def spell_taken(self, value: object) -> Expr:
        return sequence(self.arena.literal(str(value).encode()), self.markup.name_end)

    def spell_escaped(self, value: str) -> Expr:
        return self.spell_taken(value)  # a name has no escapes

    def undeclared_key(self, pool: int, history: History) -> Expr:
        terms = self.script.terms
        unused = StringSet(self.object.pools()[pool].term, frozenset(history.words.texts()))
        key = ("unused names", unused.term.id, unused.barred)
        term = terms.named.get(key)
        if term is None:
            term = terms.named[key] = unused.open_term(terms)
            terms.meter.nbytes += _NAME_BYTES * len(unused.barred)
        return sequence(lower_term(self.arena, self.script, term), self.markup.name_end)

    def can_read_keys_back(self) -> bool:
        return False

    def taken(self, text: bytearray) -> object:
        style = self.markup.style
        stop = len(text) - len(SPECIAL_TOKEN_TEXT if text.endswith(SPECIAL_TOKEN_TEXT) else style.name_end.encode())
        start = stop
        while text[start - 1] not in _BEFORE_A_NAME:
            start -= 1
        if text[start - 1] == ord("<"):  # the opening marker ends without a delimiter
            start += len(style.open) - 1
        return text[start:stop].decode()

    def after_taking(self, member: Position, following: Expr) -> Expr:
        assert member.value is not None
        values = self.grammar.algebra.values(member.value)
        written = self._written.get(values)
        if written is None:
            written = self._written[values] = chain([self.markup.gap, self._value(values), self.markup.close])
        return sequence(written, following)

    def _value(self, values: Values) -> Expr:
        markup = self.markup
        options = [sequence(markup.starts[markup.style.string_start], self._string(values.strings))]
        for start, kinds in markup.style.json_starts.items():
            value = self.grammar.value(Leaf(self._of_kinds(values, kinds)), 0)
            options.append(chain([markup.starts[start], markup.blank, value, markup.blank]))
        return either(options)

    def _of_kinds(self, values: Values, kinds: list[str]) -> Values:
        return Values(
            values.atoms & ((NULL if "null" in kinds else 0) | (TRUE | FALSE if "boolean" in kinds else 0)),
            values.numbers if "number" in kinds else NO_NUMBERS,
            self.grammar.algebra.no_strings,
            values.arrays if "array" in kinds else NO_SHAPES,
            values.objects if "object" in kinds else NO_SHAPES,
        )

    def _string(self, strings: StringSet) -> Expr:
        terms = self.script.terms
        style = self.markup.style
        term = strings.open_term(terms)
        words = list(strings.words)
        if not style.framed or term is terms.intersection(
            [raw_strings(self.arena), text_without(terms, [style.close])]
        ):
            return self._raw(term, words)
        # Between line breaks any string reads back as itself. Without them, only one that has none at its ends.
        line_break = terms.literal("\n")
        at_an_end = terms.union([terms.concat(line_break, terms.anything), terms.concat(terms.anything, line_break)])
        bare = self._raw(terms.without(term, at_an_end), [word for word in words if word == word.strip("\n")])
        frame = marker(self.arena, "\n")
        if frame is NEVER:
            return bare
        return either([chain([frame, self._raw(term, words), frame]), bare])

    def _raw(self, term: Term, words: list[str]) -> Expr:
        constants = literal_set(self.arena, [word.encode() for word in words])
        return either([constants, lower_term(self.arena, self.script, _counts_outside(self.script.terms, term))])


def _counts_outside(terms: Terms, term: Term) -> Term:
    """The same strings. A count inside an intersection would cost a walk of the trie at every token."""
    if isinstance(term, Union):
        return terms.union([_counts_outside(terms, option) for option in term.options])
    if isinstance(term, Sized):
        return terms.sized(_counts_outside(terms, term.body), term.least, term.most)
    if not isinstance(term, Intersection):
        return term
    counted = [part for part in term.parts if part.has_wide_counter]
    others = [part for part in term.parts if not part.has_wide_counter]
    if len(counted) != 1:
        return term
    pattern = counted[0]
    runs = terms.repeat(characters_of(terms, pattern), 0, UNBOUNDED)
    others = [part for part in others if not terms.is_empty(terms.without(runs, part))]
    if others and isinstance(pattern, Repeat) and isinstance(pattern.body, Chars):
        pattern = terms.sized(runs, pattern.least, pattern.most)
    return terms.intersection([pattern, *others])
