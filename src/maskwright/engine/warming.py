"""Working out masks before any sequence needs them."""

import time
from collections import deque
from typing import Final

from maskwright.engine import masks
from maskwright.engine.grammar import Expr, Lexeme, Reflection, Undecided
from maskwright.engine.lexemes import Literal, Regular
from maskwright.engine.output import Output
from maskwright.engine.parser import Frame, Parser
from maskwright.vocabulary import Vocabulary

_CONTEXTS: Final = 8  # of one piece of grammar; in further ones its states are cheap, and recursion has no end
_PLAIN_BYTES: Final = [bytes([byte]) for byte in range(0x20, 0x7F) if byte != 0x5C]  # escapes are rare, and many


class _AnyOutput(Output):
    def resolve(self, reflection: Reflection, following: bytes) -> Expr:
        return reflection.usual()


class Warming:
    """Visits the states between lexemes, which expand the grammar, and then those inside them, which walk the trie."""

    def __init__(self, vocabulary: Vocabulary, parser: Parser, seconds: float) -> None:
        self.vocabulary = vocabulary
        self._output = _AnyOutput(vocabulary.tokens, [])
        self._spellings: dict[Literal, list[int]] = {}
        self.parser = parser
        self._deadline = time.monotonic() + seconds
        self._between = deque([parser.start])
        self._inside: deque[Frame] = deque()
        self._seen = {parser.start.id}
        self._contexts: dict[tuple[int, int], int] = {}
        self._followed: set[Lexeme] = set()

    def visit_one(self) -> bool:
        """False once there is no state, or no time, left."""
        queue = self._between or self._inside
        if not queue or time.monotonic() > self._deadline:
            return False
        parser = self.parser
        state = queue.popleft()
        if any(isinstance(thread.expr, Undecided) for thread in parser.threads(state)):
            return True  # the end of an outline, where no sequence ever stands
        if state.bits is None:
            masks.plan(parser, state)
        for thread in parser.threads(state):
            top = thread.expr
            parent = thread.below()
            if isinstance(top, Reflection):
                self._add(parser.push(top.usual(), parent), self._between)
            elif isinstance(top, Lexeme):
                self._add(parent, self._between)
                if isinstance(top, Regular) and top not in self._followed:
                    self._follow(top, parent)
                elif isinstance(top, Literal) and queue is self._between:
                    self._spell(state, top)
        return True

    def _spell(self, state: Frame, literal: Literal) -> None:
        """The states after each token of a literal, as the tokenizer writes it."""
        if literal not in self._spellings:
            self._spellings[literal] = self.vocabulary.encode(literal.text)[:-1] if len(literal.text) > 1 else []
        for token in self._spellings[literal]:
            state = self.parser.read_token(state, token, self._output) or state
            if state.id not in self._seen:
                self._seen.add(state.id)
                self._inside.appendleft(state)

    def _follow(self, lexeme: Regular, parent: Frame) -> None:
        self._followed.add(lexeme)
        if not lexeme.is_counted or lexeme.most <= self.parser.arena.trie.longest:  # far counts change no mask
            for data in _PLAIN_BYTES:
                rest = lexeme.read(self.parser.arena, -1, data, 0)[0]
                if isinstance(rest, Lexeme):
                    self._add(self.parser.push(rest, parent), self._inside)

    def _add(self, state: Frame, queue: deque[Frame]) -> None:
        if state.id not in self._seen:
            self._seen.add(state.id)
            piece = (state.expr.id, (state.parent or state).expr.id)
            self._contexts[piece] = self._contexts.get(piece, 0) + 1
            if self._contexts[piece] <= _CONTEXTS:
                queue.append(state)
