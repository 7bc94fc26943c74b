"""Reads llama.cpp's GBNF and xgrammar's EBNF."""

import re
from typing import Final

from maskwright.automata import ranges
from maskwright.automata.ranges import Ranges
from maskwright.frontends.grammars.attributes import read_attributes
from maskwright.frontends.grammars.macros import MACROS, read_macro
from maskwright.frontends.grammars.reader import Group, Reader, clean_source, is_name_character
from maskwright.frontends.grammars.tree import ANY_CHARACTER, Characters, Name, Node, Rules, Text
from maskwright.frontends.regex import unicode
from maskwright.limits import Meter

_CONTROLS: Final = {"0": "\0", "a": "\a", "b": "\b", "t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "e": "\x1b"}
_NAME_AND_ATTRIBUTES: Final = r'[\w.-]++[ \t]*+(?:\[(?:[^\]"\n]|"[^"\n]*+")*+\])?'
_RULE_HEAD: Final = re.compile(rf"{_NAME_AND_ATTRIBUTES}\s*+::=", re.ASCII)
_LAYOUT: Final = r"(?:\s++|#[^\r\n]*+)*+"
_FIRST_RULE: Final = re.compile(f"\ufeff?{_LAYOUT}{_NAME_AND_ATTRIBUTES}{_LAYOUT}::=", re.ASCII)
_NAMED_CLASS: Final = re.compile(r"\\(?:([dswDSW])|([pP])(?:\{([^}\n]*)\}|(\w)))")


def read_gbnf(text: str, meter: Meter) -> Rules:
    return GbnfReader(clean_source(text, meter), meter).grammar()


def starts_as_gbnf(text: str) -> bool:
    return _FIRST_RULE.match(text) is not None


class GbnfReader(Reader):
    def __init__(self, source: str, meter: Meter) -> None:
        super().__init__(source, 0, meter)
        self._properties: set[str] = set()  # those already paid for

    def grammar(self) -> Rules:
        bodies: dict[str, Node] = {}
        while self.skip_layout() != "" or not bodies:
            start = self.position
            name = self.name("a rule")
            attributes = read_attributes(self)
            self.skip_layout()
            self.expect("::=")
            if name in bodies:
                raise self.error_at(f"the rule {name} is defined twice", start)
            body = self.body()
            bodies[name] = body if attributes is None else attributes.applied_to(body)
        return Rules(self.source, bodies, "root")

    def skip_layout(self) -> str:
        """Skips blanks, line breaks and comments. Returns the next character."""
        while True:
            character = self.skip_blanks()
            if character == "#":
                self.skip_line()
            elif character == "\n" or character == "\r":
                self.position += 1
            else:
                return character

    def next_in_body(self, is_nested: bool) -> str:
        if self.skip_blanks() not in "#\n\r":
            return self.peek()
        character = self.skip_layout()
        return "" if _RULE_HEAD.match(self.source, self.position) else character

    def joins_name(self) -> bool:
        return self.peek() == "-" or (self.peek() == "." and is_name_character(self.peek(1)))

    def opening(self, character: str) -> Group | None:
        if character != "(":
            return None
        group = Group(")", self.position)
        self.position += 1
        if self.peek() == "=":  # a hint to xgrammar's compiler about what follows the rule: it restricts nothing
            self.position += 1
            group.is_dropped = True
        return group

    def atom(self, character: str) -> Node:
        start = self.position
        if character == '"':
            return Text(self.quoted(), start)
        if character == "[":
            return Characters(self._class_members(), start)
        if character == "<" or character == "!":
            return self.token_reference(self.take("!"), start)
        if character == ".":
            self.position += 1
            return ANY_CHARACTER
        name = self.name("a string, a class, a rule or a group")
        return read_macro(self, name, start) if self.peek() == "(" and name in MACROS else Name(name, start)

    def escaped(self, letter: str, start: int) -> str:
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if letter == "" or letter.isalnum():
            raise self.error_at(f"there is no escape \\{letter}", start)
        return letter

    def _class_members(self) -> Ranges:
        start = self.position
        is_negated = self.peek(1) == "^"
        self.position += 2 if is_negated else 1
        pairs: list[tuple[int, int]] = []
        named: dict[str, Ranges] = {}
        while self.peek() != "]":
            self.meter.spend(1)
            item = self.position
            found = _NAMED_CLASS.match(self.source, item) if self.peek() == "\\" else None
            if found is not None:
                if found[0] not in named:
                    named[found[0]] = self._named_class(found)
                self.position = found.end()
                continue
            first = last = self._class_character(start)
            if self.peek() == "-" and self.peek(1) != "]":
                self.position += 1
                last = self._class_character(start)
                if last < first:
                    raise self.error_at(f"the range {self.source[item : self.position]} runs backwards", item)
            pairs.append((first, last))
        self.position += 1
        members = ranges.from_pairs(pairs)
        for others in named.values():
            self.meter.spend(len(members) + len(others) >> 4)
            members = ranges.union(members, others)
        return ranges.complement(members) if is_negated else members

    def _class_character(self, start: int) -> int:
        character = self.peek()
        if character == "":
            raise self.error_at("this [ is never closed", start)
        if character == "\\":
            return ord(self.escape())
        self.position += 1
        return ord(character)

    def _named_class(self, found: re.Match[str]) -> Ranges:
        letter: str = found[1] or found[2]
        name: str = found[3] or found[4] or ""
        if letter in "pP" and name not in self._properties:
            self._properties.add(name)
            self.meter.spend(unicode.PROPERTY_WORK)
        members = unicode.property_class(name, False) if letter in "pP" else unicode.shorthand_class(letter.lower())
        if members is None:
            raise self.error(f"there is no Unicode property {name[:40]!r}")
        return ranges.complement(members) if letter.isupper() else members
