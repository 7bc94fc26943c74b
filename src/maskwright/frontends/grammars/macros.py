"""xgrammar's macros, such as `Token(7)` and `TagDispatch(("<a>", rule))`, in terms of the common tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from maskwright.automata import ranges
from maskwright.automata.term import UNBOUNDED
from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.delimited import Overlaps, holds_any, text_before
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
            free, call = self._text_dispatch(self._strings(triggers), rules, self._strings(excludes))
        else:
            free = Repeated(self._tokens(triggers + excludes, True), 0, UNBOUNDED)
            call = self._after(free, [self._tokens([trigger], False) for trigger in triggers], rules)
        return Series([Repeated(call, 0, UNBOUNDED), free], self.start) if loops else Either([call, free], self.start)

    def _text_dispatch(self, tags: list[str], rules: list[Node], excludes: list[str]) -> tuple[Node, Node]:
        """Text without any of them, and the text up to the first tag with that tag and its rule."""
        meter = self.reader.meter
        delimiters = tags + excludes
        if "" in delimiters:
            raise self.reader.error_at(f"{self.name} takes no empty text", self.start)
        overlaps = Overlaps(meter, delimiters)
        by_endings: dict[tuple[str, ...], list[int]] = {}
        for index, tag in enumerate(tags):
            if holds_any(meter, tag[:-1], tags) or holds_any(meter, tag, excludes):
                cause = f"the tag {tag[:60]!r} holds another tag or an excluded text, which is not supported"
                raise self.reader.error_at(cause, self.start)
            by_endings.setdefault(tuple(overlaps.endings_before([tag])), []).append(index)
        calls: list[Node] = []
        for endings, indices in by_endings.items():
            meter.spend(len(delimiters))
            texts: list[Node] = [Text(tags[index], self.start) for index in indices]
            free = text_before(ANY_TEXT, delimiters, list(endings))
            calls.append(self._after(free, texts, [rules[index] for index in indices]))
        return text_before(ANY_TEXT, delimiters, []), Either(calls, self.start)

    def _after(self, free: Node, triggers: list[Node], rules: list[Node]) -> Node:
        calls: list[Node] = [Series([trigger, rule], self.start) for trigger, rule in zip(triggers, rules, strict=True)]
        return Series([free, Either(calls, self.start)], self.start)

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
            reader.meter.spend(1)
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
