"""Looking ahead of a sequence, byte by byte, without changing it."""

from __future__ import annotations

from typing import Final

from maskwright.automata.term import UNBOUNDED
from maskwright.engine.grammar import MANY_BYTES, NO_BYTE, Lexeme
from maskwright.engine.lexemes import Literal
from maskwright.engine.output import Output
from maskwright.engine.parser import Frame, Parser

_MAX_MOVES: Final = 50_000  # a count can force gigabytes


class Cursor:
    """The state after `output` and then `text`. Hold the arena's lock while you use it."""

    def __init__(self, parser: Parser, state: Frame, output: Output) -> None:
        self.parser = parser
        self.state = state
        self.output = output
        self.text = b""

    def fork(self) -> Cursor:
        twin = Cursor(self.parser, self.state, self.output)
        twin.text = self.text
        return twin

    def allows(self, data: bytes) -> bool:
        return self.parser.read(self.state, -1, data, self.output, self.text) is not None

    def write(self, data: bytes) -> bool:
        """Move over `data`, unless the constraint does not allow all of it."""
        following = self.parser.read(self.state, -1, data, self.output, self.text) if data else self.state
        if following is None:
            return False
        self.state = following
        self.text += data
        return True

    def lexemes(self) -> list[Lexeme]:
        """Those that can read the next byte."""
        lexemes: list[Lexeme] = []
        for thread in self.parser.resolved_threads(self.state, self.output, self.text):
            top = thread.expr
            if isinstance(top, Lexeme):
                lexemes.append(top)
        return lexemes

    def write_forced(self, max_bytes: int = UNBOUNDED) -> None:
        """Move over what every continuation starts with, until `text` has about `max_bytes`."""
        arena = self.parser.arena
        for _ in range(_MAX_MOVES):
            if len(self.text) >= max_bytes or self.parser.is_accepting(self.state):
                return
            arena.meter.spend(1)
            lexemes = self.lexemes()
            first = lexemes[0]
            if len(lexemes) == 1 and isinstance(first, Literal):
                self.write(first.text)
                continue
            forced = NO_BYTE
            for lexeme in lexemes:
                byte = lexeme.only_byte(arena)
                if byte == MANY_BYTES or (byte != NO_BYTE and forced not in (NO_BYTE, byte)):
                    return
                forced = max(forced, byte)
            self.write(bytes([forced]))
