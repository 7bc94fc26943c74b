"""Free reasoning before an answer, around any peer's cursor.

Text can be read in several ways for a while: "<" may open the reasoning or the answer, and a space after the end
marker may be blank space or the answer's first character. Each reading of the answer gets its own cursor.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from maskwright.backends.peers.cursor import Compiled, Cursor, advance_all, scratch_row
from maskwright.backends.peers.markers import Markers, Move, Phase, Position
from maskwright.backends.peers.token_index import TokenIndex
from maskwright.engine.mask_rows import MaskRow
from maskwright.frontends.reasoning import MAX_BLANK_TOKENS
from maskwright.frontends.specs import Reasoning
from maskwright.vocabulary.bitmasks import Words, is_set, pack, unpack


def compile_reasoning(spec: Reasoning, answer: Compiled | None, index: TokenIndex) -> Compiled:
    tables = _Tables(spec, answer or Compiled(lambda: _FreeText(index), int), index)
    first = tables.settled(tables.markers.first, 0, ())
    return Compiled(lambda: _ReasoningCursor(tables, [first]), tables.measure_bytes)


class _Reading(NamedTuple):
    cursor: Cursor
    steps: int  # how many tokens the cursor has taken


class _State(NamedTuple):
    position: Position | None  # None once only the answer is left
    spent: int  # tokens in this phase
    readings: tuple[_Reading, ...]


class _Tables:
    """What the matchers of one constraint share."""

    def __init__(self, spec: Reasoning, answer: Compiled, index: TokenIndex) -> None:
        self.markers = Markers(spec, index)
        self.vocabulary = index.vocabulary
        self.answer = answer
        self._budget = spec.budget
        self._index = index
        self._masks: dict[Position, Words] = {}

    def measure_bytes(self) -> int:
        return self.answer.measure_bytes() + (len(self._masks) + 1) * self._index.text_words.nbytes

    @cached_property
    def answer_words(self) -> Words:
        row = scratch_row(self.vocabulary)
        self.answer.start().fill(row)
        return row.words  # type: ignore[no-any-return]

    def settled(self, position: Position | None, spent: int, readings: tuple[_Reading, ...]) -> _State:
        """The state, with the limits on reasoning and on blank space applied."""
        if position is not None:
            if position.phase is Phase.THINKING and self._budget is not None and spent >= self._budget:
                position = Position(Phase.CLOSING, position.matched)
            elif position.phase is Phase.BLANK and spent >= MAX_BLANK_TOKENS:
                return _State(None, 0, (*readings, _Reading(self.answer.start(), 0)))
        return _State(position, spent, readings)

    def mask(self, position: Position) -> Words:
        """The tokens that stay within the markers or start the answer."""
        if position not in self._masks:
            size = self.vocabulary.size
            allowed = unpack(self._index.text_words, size) & (position.phase is Phase.THINKING)
            first_bytes = self._index.first_bytes(self.answer_words)
            for token in self.markers.notable_tokens(position, first_bytes):
                following, offsets = self.markers.move(position, token)
                allowed[token] = following is not None or any(self._starts_answer(token, at) for at in offsets)
            if self.markers.may_start_answer(position):
                allowed |= unpack(self.answer_words, size)
            self._masks[position] = pack(allowed)
        return self._masks[position]

    def read_answer(self, token: int, offset: int) -> _Reading | None:
        """The answer, started at this offset of the token."""
        tokens = self._tokens_from(token, offset)
        cursor = self.answer.start()
        return _Reading(cursor, len(tokens)) if tokens and advance_all(cursor, tokens) else None

    def _starts_answer(self, token: int, offset: int) -> bool:
        tokens = self._tokens_from(token, offset)
        if not tokens or not is_set(self.answer_words, tokens[0]):
            return False
        return len(tokens) == 1 or advance_all(self.answer.start(), tokens)

    def _tokens_from(self, token: int, offset: int) -> list[int]:
        if offset == 0:
            return [token]
        rest = self.vocabulary.decode([token])[offset:]
        tokens = self.vocabulary.encode_longest(rest)
        return tokens if self.vocabulary.decode(tokens) == rest else []


class _ReasoningCursor:
    def __init__(self, tables: _Tables, history: list[_State]) -> None:
        self._tables = tables
        self._history = history

    def fill(self, row: MaskRow) -> None:
        position, _, readings = self._history[-1]
        if position is None:
            readings[0].cursor.fill(row)
            readings = readings[1:]
        else:
            row.words[:] = self._tables.mask(position)
        for reading in readings:
            scratch = scratch_row(self._tables.vocabulary)
            reading.cursor.fill(scratch)
            row.words[:] |= scratch.words

    def advance(self, token: int) -> bool:
        before, spent, old_readings = self._history[-1]
        tables = self._tables
        position, offsets = Move(None, ())
        if before is not None and is_set(tables.mask(before), token):
            position, offsets = tables.markers.move(before, token)
        if position is not None and position.phase is Phase.THINKING:
            # A whole start marker opens the reasoning, whatever else it could be.
            old_readings, offsets = (), ()
        readings = [_Reading(cursor, steps + 1) for cursor, steps in old_readings if cursor.advance(token)]
        readings += filter(None, (tables.read_answer(token, offset) for offset in offsets))
        if position is None and not readings:
            return False
        is_same_phase = before is not None and position is not None and position.phase is before.phase
        self._history.append(tables.settled(position, spent + 1 if is_same_phase else 0, tuple(readings)))
        return True

    def retreat(self, count: int) -> None:
        steps_taken = {id(cursor): steps for state in self._history[-count:] for cursor, steps in state.readings}
        del self._history[-count:]
        for cursor, steps in self._history[-1].readings:
            if steps_taken.get(id(cursor), steps) > steps:
                cursor.retreat(steps_taken[id(cursor)] - steps)

    def copy(self) -> Cursor:
        cursors = {id(cursor): cursor for state in self._history for cursor, _ in state.readings}
        copies = {identity: cursor.copy() for identity, cursor in cursors.items()}
        history = [
            _State(position, spent, tuple(_Reading(copies[id(cursor)], steps) for cursor, steps in readings))
            for position, spent, readings in self._history
        ]
        return _ReasoningCursor(self._tables, history)

    def is_complete(self) -> bool:
        position, _, readings = self._history[-1]
        if position is not None and is_set(self._tables.mask(position), self._tables.vocabulary.eos_token_ids[0]):
            return True
        return any(reading.cursor.is_complete() for reading in readings)


class _FreeText:
    """Any text at all. It has no state."""

    def __init__(self, index: TokenIndex) -> None:
        self._index = index

    def fill(self, row: MaskRow) -> None:
        row.words[:] = self._index.text_words | self._index.end_words

    def advance(self, token: int) -> bool:
        return self._index.vocabulary.tokens[token] is not None

    def retreat(self, count: int) -> None:
        pass

    def copy(self) -> Cursor:
        return self

    def is_complete(self) -> bool:
        return True
