"""xgrammar's macros, such as `Token(7)` and `TagDispatch(("<a>", rule))`, in terms of the common tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from maskwright.automata import ranges
from maskwright.automata.term import UNBOUNDED
from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.delimited import MAX_DELIMITER_LENGTH, text_before
from maskwright.frontends.grammars.reader import is_digit
from maskwright.frontends.grammars.tree import (
    ANY_TEXT,
    Either,
    Name,
    Node,
    Pattern,
    Repeated,
    Series,
    Substring,
    Text,
    Tokens,
)

if TYPE_CHECKING:
    from maskwright.frontends.grammars.gbnf import GbnfReader

MACROS: Final = {
    "Token": "token ids",
    "ExcludeToken": "token ids",
    "Regex": 'a string, and flags="..."',
    "Substring": "strings",
    "TagDispatch": '("tag", rule) pairs, loop_after_dispatch=true or false, and excludes=("text", ...)',
    "TokenTagDispatch": "(id, rule) pairs, loop_after_dispatch=true or false, and excludes=(id, ...)",
}


def read_macro(reader: GbnfReader, name: str, start: int) -> Node:
    macro = _Macro(reader, name, start)
    node = macro.meaning()
    for option in macro.options:
        raise reader.error_at(f"the argument {option} of {name} is not supported", start)
    return node


class _Macro:
    def __init__(self, reader: GbnfReader, name: str, start: int) -> None:
        self.reader = reader
        self.name = name
        self.start = start
        self.options: dict[str, object] = {}
        self.values = self._arguments(is_nested=False)

    def meaning(self) -> Node:
        if self.name in ("Token", "ExcludeToken") and self.values:
            return self._tokens(self.values, self.name == "ExcludeToken")
        if self.name == "Regex" and len(self.values) == 1:
            pattern, flags = self._strings([self.values[0], self.options.pop("flags", "")])
            return Pattern(pattern, flags, self.start)
        if self.name == "Substring":
            return Substring(self._strings(self.values), self.start)
        if self.name in ("TagDispatch", "TokenTagDispatch"):
            return self._dispatch()
        raise self._misuse()

    def _dispatch(self) -> Node:
        triggers: list[object] = []
        rules: list[Node] = []
        for pair in self.values:
            if not isinstance(pair, list) or len(pair) != 2 or not isinstance(pair[1], Name):
                raise self._misuse()
            triggers.append(pair[0])
            rules.append(pair[1])
        loops = self.options.pop("loop_after_dispatch", True)
        excludes = self.options.pop("excludes", [])
        if not isinstance(loops, bool) or not isinstance(excludes, list):
            raise self._misuse()
        if self.name == "TagDispatch":
            free, leads = self._free_text(self._strings(triggers), self._strings(excludes))
        else:
            free = Repeated(self._tokens(triggers + excludes, True), 0, UNBOUNDED)
            leads = [Series([free, self._tokens([trigger], False)], self.start) for trigger in triggers]
        call = Either([Series([lead, rule], self.start) for lead, rule in zip(leads, rules, strict=True)], self.start)
        return Series([Repeated(call, 0, UNBOUNDED), free], self.start) if loops else Either([call, free], self.start)

    def _free_text(self, tags: list[str], excludes: list[str]) -> tuple[Node, list[Node]]:
        """Text without any of them, and for each tag the text up to and with its first occurrence."""
        delimiters = tags + excludes
        if not all(0 < len(text) <= MAX_DELIMITER_LENGTH for text in delimiters):
            raise self.reader.error_at(f"{self.name} takes texts of 1 to {MAX_DELIMITER_LENGTH} characters", self.start)
        self.reader.count(len(tags) * sum([1 + (len(text) >> 4) for text in delimiters]))
        leads: list[Node] = []
        for tag in tags:
            if any(other in tag[:-1] for other in delimiters):
                raise self.reader.error_at(f"the tag {tag!r} holds another tag or an excluded text", self.start)
            leads.append(Series([text_before(ANY_TEXT, delimiters, tag), Text(tag, self.start)], self.start))
        return text_before(ANY_TEXT, delimiters, ""), leads

    def _tokens(self, values: list[object], negated: bool) -> Node:
        pairs = [(value, value) for value in values if isinstance(value, int) and not isinstance(value, bool)]
        if len(pairs) != len(values):
            raise self._misuse()
        return Tokens("", ranges.from_pairs(pairs), negated, self.start)

    def _strings(self, values: list[object]) -> list[str]:
        strings = [value for value in values if isinstance(value, str)]
        if len(strings) != len(values):
            raise self._misuse()
        return strings

    def _misuse(self) -> ConstraintError:
        return self.reader.error_at(f"{self.name} takes {MACROS[self.name]}", self.start)

    def _arguments(self, is_nested: bool) -> list[object]:
        reader = self.reader
        reader.expect("(")
        values: list[object] = []
        while reader.skip_layout() != ")":
            reader.count(1)
            value = self._value(is_nested)
            if isinstance(value, Name) and not is_nested and reader.take("="):
                self.options[value.name] = self._value(is_nested)
            else:
                values.append(value)
            if reader.skip_layout() != ")":
                reader.expect(",")
        reader.position += 1
        return values

    def _value(self, is_nested: bool) -> object:
        reader = self.reader
        character = reader.skip_layout()
        start = reader.position
        if character == "(" and not is_nested:
            return self._arguments(is_nested=True)
        if character == '"':
            return reader.quoted()
        if is_digit(character):
            return reader.number()
        name = reader.name("an argument")
        return name == "true" if name in ("true", "false") else Name(name, start)
