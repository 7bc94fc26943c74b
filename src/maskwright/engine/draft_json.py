"""Follows the JSON in an output, wherever it stands, to know what comes next and how the model spaces it.

It sees only text, so it serves schemas, tool calls in tags and grammars alike. It is a guide, never a check.
"""

from __future__ import annotations

from typing import Final

from maskwright.engine.drafts import fold

# What the text so far calls for.
OUTSIDE: Final = 0  # of any JSON
KEY: Final = 1
IN_KEY: Final = 2
COLON: Final = 3
VALUE: Final = 4
IN_STRING: Final = 5
IN_SCALAR: Final = 6
SEPARATOR: Final = 7

# The choices of blank space that do not follow from the rest of the output.
_ROOT_GAP: Final = 0
_ARRAY_GAP: Final = 1  # inside an array in an indented text: a line break or none
_COLON_GAP: Final = 2
_COMMA_GAP: Final = 3  # within a line
_INDENT: Final = 4
_FIRST_HABITS: Final = [b"", b"", b" ", b" ", b"  "]

_QUOTE: Final = 0x22
_COMMA: Final = 0x2C
_COLON: Final = 0x3A
_BACKSLASH: Final = 0x5C
_OPEN_ARRAY: Final = 0x5B
_OPEN_OBJECT: Final = 0x7B
_BLANKS: Final = b" \t\r\n"
_SCALAR_BYTES: Final = b"0123456789+-.Eeatrufnls"
_MOST_CONFIDENCE: Final = 3
_MOST_PIECE_BYTES: Final = 128
_MOST_VALUES: Final = 32
_MOST_KEYS: Final = 256


class Habits:
    """The blank space that a model's outputs mostly had. It holds no other text, since requests share it."""

    def __init__(self) -> None:
        self.gaps = _FIRST_HABITS.copy()
        self._confidence = [0] * len(_FIRST_HABITS)

    def observe(self, choice: int, gap: bytes) -> None:
        if gap == self.gaps[choice]:
            self._confidence[choice] = min(self._confidence[choice] + 1, _MOST_CONFIDENCE)
        elif self._confidence[choice] > 0:
            self._confidence[choice] -= 1
        else:
            self.gaps[choice] = gap


class Container:
    """An open object or array. It never changes, so that a copy of a scan copies one pointer."""

    def __init__(
        self, parent: Container | None, is_object: bool, name: bytes, gap: bytes | None, fills_lines: bool = False
    ) -> None:
        self.parent = parent
        self.is_object = is_object
        self.name = name  # the key that it stands under
        self.gap = gap  # before its first member; None until that begins
        self.fills_lines = fills_lines  # its latest member stands on the line of the one before

    def line_start(self) -> bytes:
        """The line break and indent of the line that it opened on."""
        gap = None if self.parent is None else self.parent.gap
        return gap if gap is not None and b"\n" in gap else b"\n"


class JsonScan:
    def __init__(self, habits: Habits, gaps: dict[int, bytes], next_keys: dict[bytes, bytes], learns: bool) -> None:
        self.expects = OUTSIDE
        self.container: Container | None = None
        self.piece = b""  # the start of the string, scalar or blank space that is being written
        self.key = b""
        self.values: list[bytes] = []  # the latest, folded
        self.after_container = False  # the last value was one
        self.has_closed = False  # a whole JSON value has been written
        self._is_escaped = False
        self._habits = habits
        self._gaps = gaps  # the choices made in this output
        self._next_keys = next_keys  # what followed each key the last time; empty for the closing brace
        self._learns = learns

    def copy(self) -> JsonScan:
        """For a draft, whose guesses must not be learnt from."""
        twin = JsonScan(self._habits, self._gaps, self._next_keys, False)
        twin.expects = self.expects
        twin.container = self.container
        twin.piece = self.piece
        twin.key = self.key
        twin.values = self.values.copy()
        twin.after_container = self.after_container
        twin.has_closed = self.has_closed
        twin._is_escaped = self._is_escaped
        return twin

    def next_key(self) -> bytes | None:
        return self._next_keys.get(self.key)

    def gap_before_member(self, container: Container) -> bytes:
        """The likely blank space after an opening bracket or a comma."""
        if container.gap is not None:
            return container.gap if b"\n" in container.gap and not container.fills_lines else self._gap(_COMMA_GAP)
        parent = container.parent
        if parent is None:
            return self._gap(_ROOT_GAP)
        if b"\n" not in (parent.gap or b""):
            return parent.gap or b""
        return self.new_line(container) if container.is_object or self._gap(_ARRAY_GAP) else b""

    def new_line(self, container: Container) -> bytes:
        """A line break and the next indent that is deeper than what is written of it."""
        gap = container.line_start() + self._gap(_INDENT)
        while len(gap) <= len(self.piece) and gap.endswith(b" "):
            gap += self._gap(_INDENT)
        return gap

    def gap_after_colon(self) -> bytes:
        return self._gap(_COLON_GAP)

    def gap_before_close(self, container: Container) -> bytes:
        gap = container.gap or b""
        return container.line_start() if b"\n" in gap else gap

    def feed(self, data: bytes) -> None:
        start = 0  # of what belongs to `piece`
        for index in range(len(data)):
            byte = data[index]
            expects = self.expects
            if expects in (IN_KEY, IN_STRING):
                is_escaped = self._is_escaped
                self._is_escaped = byte == _BACKSLASH and not is_escaped
                if byte >= 0x20 and (byte != _QUOTE or is_escaped):
                    continue
            elif expects == OUTSIDE:
                if byte not in (_OPEN_OBJECT, _OPEN_ARRAY):
                    start = index + 1
                    continue
            elif byte in (_SCALAR_BYTES if expects == IN_SCALAR else _BLANKS):
                continue
            piece = self.piece + data[start:index]
            self.piece = b""
            self._end_piece(piece[:_MOST_PIECE_BYTES], byte)
            start = index if self.expects == IN_SCALAR or byte in _BLANKS else index + 1
        self.piece = b"" if self.expects == OUTSIDE else (self.piece + data[start:])[:_MOST_PIECE_BYTES]

    def _end_piece(self, piece: bytes, byte: int) -> None:
        expects = self.expects
        container = self.container
        if container is None:
            self._begin_value(byte)
        elif expects == IN_SCALAR:
            self._end_value(piece)
            if byte not in _BLANKS:
                self._end_piece(b"", byte)
        elif byte == (_OPEN_OBJECT if container.is_object else _OPEN_ARRAY) + 2:  # the closing bracket
            self._close(container)
        elif expects == IN_STRING and byte == _QUOTE:
            self._end_value(piece)
        elif expects == IN_KEY and byte == _QUOTE:
            self._learn_next_key(piece)
            self.key = piece
            self.expects = COLON
        elif expects == COLON and byte == _COLON:
            self.expects = VALUE
        elif expects == SEPARATOR and byte == _COMMA:
            self.expects = KEY if container.is_object else VALUE
        elif expects == KEY and byte == _QUOTE:
            self._begin_member(container, piece)
            self.expects = IN_KEY
        elif expects == VALUE:
            if container.is_object:
                self._learn(_COLON_GAP, piece)
            else:
                self._begin_member(container, piece)
            self._begin_value(byte)
        else:
            self._leave()

    def _begin_member(self, container: Container, gap: bytes) -> None:
        parent = container.parent
        if container.gap is not None:
            fills_lines = b"\n" not in gap
            if fills_lines:
                self._learn(_COMMA_GAP, gap)
            if fills_lines != container.fills_lines:
                self.container = Container(parent, container.is_object, container.name, container.gap, fills_lines)
            return
        self.container = Container(parent, container.is_object, container.name, gap)
        if parent is None:
            self._learn(_ROOT_GAP, gap)
            if b"\n" in gap:
                self._learn(_INDENT, gap[gap.rfind(b"\n") + 1 :])
        elif not container.is_object and b"\n" in (parent.gap or b""):
            self._learn(_ARRAY_GAP, b"\n" if b"\n" in gap else b"")

    def _begin_value(self, byte: int) -> None:
        if byte in (_OPEN_OBJECT, _OPEN_ARRAY):
            self.container = Container(self.container, byte == _OPEN_OBJECT, self.key, None)
            self.expects = KEY if byte == _OPEN_OBJECT else VALUE
            if byte == _OPEN_OBJECT:
                self.key += b'"'  # no key reads so, and it stands for the start of this key's object
        elif byte == _QUOTE:
            self.expects = IN_STRING
        elif byte in _SCALAR_BYTES:
            self.expects = IN_SCALAR
        else:
            self._leave()

    def _end_value(self, text: bytes) -> None:
        self.values.append(fold(text))
        if len(self.values) > _MOST_VALUES:
            del self.values[0]
        self.after_container = False
        self.expects = SEPARATOR

    def _close(self, container: Container) -> None:
        if container.is_object:
            self._learn_next_key(b"")
        self.key = container.name
        self.container = container.parent
        self.after_container = True
        self.has_closed = self.has_closed or container.parent is None
        self.expects = OUTSIDE if container.parent is None else SEPARATOR

    def _leave(self) -> None:
        """It was no JSON after all."""
        self.expects = OUTSIDE
        self.container = None
        self.key = b""

    def _gap(self, choice: int) -> bytes:
        return self._gaps.get(choice, self._habits.gaps[choice])

    def _learn(self, choice: int, gap: bytes) -> None:
        if self._learns:
            if choice not in self._gaps:
                self._habits.observe(choice, gap)
            self._gaps[choice] = gap

    def _learn_next_key(self, key: bytes) -> None:
        if self._learns and (len(self._next_keys) < _MOST_KEYS or self.key in self._next_keys):
            self._next_keys[self.key] = key
