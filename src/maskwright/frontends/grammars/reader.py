"""The syntax that the dialects share: groups, alternatives, repeats, numbers, escapes and token references."""

import re
from typing import Final

from maskwright.automata import ranges
from maskwright.automata.ranges import CODE_POINTS
from maskwright.automata.term import UNBOUNDED
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.grammars.tree import Both, Either, Node, Repeated, Series, Tokens, Without
from maskwright.limits import MAX_COUNT, Meter, too_deep

_HEX_WIDTHS: Final = {"x": 2, "u": 4, "U": 8}
_HEX_DIGITS: Final = "0123456789abcdefABCDEF"
_LOW_SURROGATE: Final = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_LINE_BREAK: Final = re.compile(r"[\r\n]")
_TOKEN_NAME: Final = re.compile(r"<[^<>\n]+>")


class Group:
    """What has been read between a pair of brackets, or of a rule's body."""

    def __init__(self, closer: str, offset: int) -> None:
        self.closer = closer
        self.offset = offset
        self.is_optional = False
        self.is_dropped = False
        self.options: list[Node] = []
        self.operands: list[Node] = []  # of `&`, in the current option
        self.parts: list[Node] = []
        self.negations: list[int] = []  # the places of each `~` that waits for its operand

    def add(self, node: Node) -> None:
        while self.negations:
            node = Without([node], self.negations.pop())
        self.parts.append(node)

    def end_operand(self) -> None:
        parts = self.parts
        self.operands.append(parts[0] if len(parts) == 1 else Series(parts, parts[0].offset if parts else self.offset))
        self.parts = []

    def end_option(self) -> None:
        self.end_operand()
        operands = self.operands
        self.options.append(operands[0] if len(operands) == 1 else Both(operands, operands[0].offset))
        self.operands = []

    def whole(self) -> Node:
        if self.is_dropped:
            return Series([], self.offset)
        node = self.options[0] if len(self.options) == 1 else Either(self.options, self.offset)
        return Repeated(node, 0, 1) if self.is_optional else node


class Reader:
    """A cursor in the source. A dialect is a subclass."""

    def __init__(self, source: str, position: int, meter: Meter) -> None:
        self.source = source
        self.meter = meter
        self.position = position

    # What a dialect defines.

    def next_in_body(self, is_nested: bool) -> str:
        """Skips blanks and comments. Returns the next character, or "" where the rule's body ends."""
        raise NotImplementedError

    def opening(self, character: str) -> Group | None:
        """Reads the bracket that begins a group, if this is one."""
        raise NotImplementedError

    def operator(self, character: str, group: Group) -> bool:
        """Reads an operator of the dialect's own, if this is one."""
        return False

    def atom(self, character: str) -> Node:
        raise NotImplementedError

    # What they share.

    def body(self) -> Node:
        """Reads the right side of a rule, without recursion."""
        outer: list[Group] = []
        group = Group("", self.position)
        while True:
            character = self.next_in_body(len(outer) > 0)
            self.meter.spend(1)
            if character == group.closer:
                self._end_option(group)
                node = self._within_depth(group.whole())
                if not outer:
                    return node
                self.position += 1
                group = outer.pop()
                group.add(node)
            elif character == "":
                raise self.error_at(f"this {self.source[group.offset]} is never closed", group.offset)
            elif character == "|":
                self._end_option(group)
                self.position += 1
            elif character in "*+?{":
                self._read_repeat(character, group)
            elif not self.operator(character, group):
                opened = self.opening(character)
                if opened is None:
                    group.add(self.atom(character))
                else:
                    outer.append(group)
                    group = opened

    def _end_option(self, group: Group) -> None:
        if group.negations or (group.operands and not group.parts):
            raise self.unexpected("an operand")
        group.end_option()

    def _within_depth(self, node: Node) -> Node:
        nesting = self.meter.limits.nesting
        if node.depth > 2 * nesting:
            raise self.error(too_deep("the grammar", nesting))
        return node

    def _read_repeat(self, character: str, group: Group) -> None:
        start = self.position
        self.position += 1
        if character != "{":
            self.repeat_last(group, 1 if character == "+" else 0, 1 if character == "?" else UNBOUNDED, start)
            return
        least = most = 0 if self.next_in_body(True) == "," else self.number()
        if self.next_in_body(True) == ",":
            self.position += 1
            is_open = self.next_in_body(True) == "}" or self.take("-1")  # xgrammar prints -1 for no bound
            most = UNBOUNDED if is_open else self.number()
            self.next_in_body(True)
        self.expect("}")
        self.repeat_last(group, least, most, start)

    def repeat_last(self, group: Group, least: int, most: int, start: int) -> None:
        if not group.parts or group.negations:
            raise self.error_at(f"this {self.source[start]} has nothing to repeat", start)
        if least > most:
            raise self.error_at(f"the least count, {least}, is above the greatest, {most}", start)
        group.parts[-1] = self._within_depth(Repeated(group.parts[-1], least, most))

    def peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self.source[position] if position < len(self.source) else ""

    def skip_blanks(self) -> str:
        """Stays on the line. Returns the next character."""
        character = self.peek()
        while character == " " or character == "\t":
            self.position += 1
            character = self.peek()
        return character

    def skip_line(self) -> None:
        """A lone carriage return ends a comment too, as in llama.cpp."""
        self.meter.spend(1)
        found = _LINE_BREAK.search(self.source, self.position)
        self.position = len(self.source) if found is None else found.start()

    def is_at(self, text: str) -> bool:
        return self.peek() == text[0] and self.source[self.position : self.position + len(text)] == text

    def take(self, text: str) -> bool:
        self.skip_blanks()
        if not self.is_at(text):
            return False
        self.position += len(text)
        return True

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise self.unexpected(text)

    def number(self) -> int:
        if not is_digit(self.skip_blanks()):
            raise self.unexpected("a number")
        start = self.position
        value = 0
        while is_digit(self.peek()):
            value = 10 * value + ord(self.peek()) - ord("0")
            self.position += 1
            if value > MAX_COUNT:
                raise self.error_at(f"this number exceeds the limit of {MAX_COUNT:,}", start)
        return value

    def name(self, what: str) -> str:
        """Letters, digits and underscores, and what `joins_name` adds."""
        self.meter.spend(1)
        self.skip_blanks()
        start = self.position
        while is_name_character(self.peek()) or self.joins_name():
            self.position += 1
        if self.position == start:
            raise self.unexpected(what)
        return self.source[start : self.position]

    def joins_name(self) -> bool:
        raise NotImplementedError

    def quoted(self) -> str:
        """The text of a string literal. It may hold raw line breaks, as in llama.cpp."""
        start = self.position
        self.position += 1
        chunks: list[str] = []
        run_start = self.position
        while True:
            character = self.peek()
            if character == "":
                raise self.error_at("this string is never closed", start)
            if character == '"' or character == "\\":
                chunks.append(self.source[run_start : self.position])
                if character == '"':
                    self.position += 1
                    return "".join(chunks)
                chunks.append(self.escape())
                run_start = self.position
            else:
                self.position += 1

    def escape(self) -> str:
        """Reads a backslash and what follows it."""
        self.meter.spend(1)
        start = self.position
        letter = self.peek(1)
        self.position += 2
        width = _HEX_WIDTHS.get(letter)
        if width is None:
            return self.escaped(letter, start)
        digits = self.source[self.position : self.position + width]
        if len(digits) < width or digits.strip(_HEX_DIGITS) or int(digits, 16) >= CODE_POINTS:
            raise self.error_at(f"\\{letter} needs a code point in {width} hex digits", start)
        self.position += width
        code = int(digits, 16)
        low = _LOW_SURROGATE.match(self.source, self.position) if 0xD800 <= code < 0xDC00 else None
        if low is not None:  # as `json.dumps` writes a character beyond U+FFFF
            self.position = low.end()
            code = 0x10000 + ((code - 0xD800) << 10) + int(low[1], 16) - 0xDC00
        return chr(code)

    def escaped(self, letter: str, start: int) -> str:
        """What a backslash and `letter` stand for."""
        raise NotImplementedError

    def token_reference(self, negated: bool, start: int) -> Tokens:
        """`<name>`, `<[7]>`, `<[7-9,12]>`, `<[^7]>` or `<[*]>`."""
        if not self.take("<["):
            name = _TOKEN_NAME.match(self.source, self.position)
            if name is None:
                raise self.unexpected("a token such as <name> or <[7]>")
            self.position = name.end()
            return Tokens(name[0], (), negated, start)
        pairs: list[tuple[int, int]] = []
        is_wildcard = self.take("*")
        is_inverted = is_wildcard or self.take("^")
        while not is_wildcard and (not pairs or self.take(",")):
            self.meter.spend(1)
            first = self.number()
            last = self.number() if self.take("-") else first
            if last < first:
                raise self.error_at(f"the range {first}-{last} runs backwards", start)
            pairs.append((first, last))
        self.expect("]>")
        return Tokens("", ranges.from_pairs(pairs), negated != is_inverted, start)

    def error(self, cause: str) -> ConstraintError:
        return self.error_at(cause, self.position)

    def error_at(self, cause: str, offset: int) -> ConstraintError:
        return error_in_text(cause, self.source, offset)

    def unexpected(self, expected: str) -> ConstraintError:
        found = {"": "the end of the grammar", "\n": "the end of the line"}.get(self.peek(), repr(self.peek()))
        return self.error(f"expected {expected}, not {found}")


def clean_source(text: str, meter: Meter) -> str:
    """Without a byte order mark, and with one kind of line break."""
    meter.spend(len(text) >> 3)  # for the readers' loops over single characters
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def is_digit(character: str) -> bool:
    return character != "" and ord("0") <= ord(character) <= ord("9")


def is_name_character(character: str) -> bool:
    code = ord(character) if character != "" else 0
    return ord("a") <= code | 32 <= ord("z") or ord("0") <= code <= ord("9") or code == ord("_")
