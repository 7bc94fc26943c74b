"""The automaton of everything before an answer: start marker, reasoning, end marker, blank space."""

from enum import Enum, auto
from typing import NamedTuple

from maskwright.backends.peers.token_index import BLANK_BYTES, TokenIndex
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import Reasoning
from maskwright.limits import MAX_MARKER_BYTES


class Phase(Enum):
    OPENING = auto()  # in the start marker
    THINKING = auto()
    CLOSING = auto()  # in the end marker, because the budget is spent
    BLANK = auto()


class Position(NamedTuple):
    phase: Phase
    matched: int = 0  # bytes of the marker


class Move(NamedTuple):
    position: Position | None  # None: the token left the markers
    answer_offsets: tuple[int, ...]  # where in the token the answer may start


class Markers:
    def __init__(self, spec: Reasoning, index: TokenIndex) -> None:
        vocabulary = index.vocabulary
        self._tokens = vocabulary.tokens
        self._index = index
        self._start = spec.start.encode()
        self._end = spec.end.encode()
        if max(len(self._start), len(self._end)) > MAX_MARKER_BYTES:
            raise ConstraintError(f"a marker of reasoning may have at most {MAX_MARKER_BYTES} bytes")
        self._start_token = vocabulary.special_tokens.get(spec.start)
        self._end_token = vocabulary.special_tokens.get(spec.end)
        self.first = Position(Phase.THINKING if spec.opened or not spec.start else Phase.OPENING)

    @staticmethod
    def may_start_answer(position: Position) -> bool:
        return position == (Phase.OPENING, 0) or position.phase is Phase.BLANK

    def move(self, position: Position, token: int) -> Move:
        spelled = self._tokens[token]
        if spelled is None:
            if token == self._start_token and position == (Phase.OPENING, 0):
                return Move(Position(Phase.THINKING), ())
            if token == self._end_token and (position.phase is Phase.THINKING or position == (Phase.CLOSING, 0)):
                return Move(Position(Phase.BLANK), ())
            return Move(None, (0,) if self.may_start_answer(position) else ())
        offsets: list[int] = []
        for offset, byte in enumerate(spelled):
            if self.may_start_answer(position):
                offsets.append(offset)
            following = self._after_byte(position, byte)
            if following is None:
                return Move(None, tuple(offsets))
            position = following
        return Move(position, tuple(offsets))

    def notable_tokens(self, position: Position, answer_first_bytes: set[int]) -> list[int]:
        """The tokens that may move on from here. While thinking, any other text token is just more reasoning."""
        if position.phase is Phase.THINKING:
            text_tokens = self._index.containing(self._end[-1])
        elif position.phase is Phase.BLANK:
            text_tokens = self._index.blank_then(answer_first_bytes)
        else:
            marker = self._start if position.phase is Phase.OPENING else self._end
            text_tokens = self._index.starting_with(marker[position.matched])
        return text_tokens + [token for token in (self._start_token, self._end_token) if token is not None]

    def _after_byte(self, position: Position, byte: int) -> Position | None:
        phase, matched = position
        if phase is Phase.BLANK:
            return position if byte in BLANK_BYTES else None
        marker = self._start if phase is Phase.OPENING else self._end
        if byte == marker[matched]:
            if matched + 1 < len(marker):
                return Position(phase, matched + 1)
            return Position(Phase.THINKING if phase is Phase.OPENING else Phase.BLANK)
        if phase is not Phase.THINKING:
            return None
        seen = marker[:matched] + bytes([byte])
        return Position(phase, next(n for n in range(matched, -1, -1) if seen.endswith(marker[:n])))
