"""Working out masks before any sequence needs them."""

import time

from maskwright.engine import masks
from maskwright.engine.grammar import Expr, Reflection
from maskwright.engine.lexemes import Literal, Regular
from maskwright.engine.parser import Frame, Output, Parser


class _AnyOutput(Output):
    def resolve(self, reflection: Reflection, following: bytes) -> Expr:
        return reflection.outline()


class Warming:
    """Visits the states nearest to the start first."""

    def __init__(self, parser: Parser, seconds: float) -> None:
        self.parser = parser
        self._deadline = time.monotonic() + seconds
        self._output = _AnyOutput(parser.arena.tokens, [])
        self._states = [parser.start]
        self._seen = {parser.start.id}
        self._visited = 0

    def visit_one(self, max_states: int) -> bool:
        """False once there is no state, or no budget, left."""
        if self._visited == min(len(self._states), max_states) or time.monotonic() > self._deadline:
            return False
        state = self._states[self._visited]
        self._visited += 1
        if state.bits is None:
            masks.plan(self.parser, state)
        for byte in self._distinct_bytes(state):
            self._add(self.parser.read(state, -1, bytes([byte]), self._output))
        return True

    def _distinct_bytes(self, state: Frame) -> set[int]:
        """One printable byte for each way on. Escapes, split characters and counts would use up the budget."""
        found: set[int] = set()
        automaton = self.parser.arena.automaton
        for thread in self.parser.threads(state):
            top = thread.expr
            if isinstance(top, Literal):
                found.add(top.first)
                continue
            self._add(thread.below())
            if isinstance(top, Regular) and not top.is_counted:
                found.update(
                    {automaton.step(top.state, byte): byte for byte in range(126, 31, -1) if byte != 92}.values()
                )
        return found

    def _add(self, state: Frame | None) -> None:
        if state is not None and state.id not in self._seen:
            self._seen.add(state.id)
            self._states.append(state)
