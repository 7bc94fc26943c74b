"""One lazy automaton over bytes for all terms. Every state can reach an end."""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i32, i64, mypyc_attr, u8

from maskwright.automata import ranges, search
from maskwright.automata.charset import CharSet
from maskwright.automata.encoding import Edge, Step
from maskwright.automata.ranges import CODE_POINTS
from maskwright.automata.term import UNBOUNDED, Move, Term
from maskwright.automata.terms import Terms
from maskwright.limits import Meter

DEAD: Final = 0
UNKNOWN: Final = -1

ACCEPTING: Final = 1
FINAL: Final = 2  # accepting, and nothing can follow
BETWEEN_CHARACTERS: Final = 4

_STATE_BYTES: Final = 1400
_MAX_SHORTEST: Final = 1 << 30


class Script:
    """A way of writing text: its encoding, and the terms over the characters that it can spell."""

    def __init__(self, root: Step, meter: Meter) -> None:
        self.root = root
        self.terms = Terms(ranges.window(root.reachable, 0, CODE_POINTS, 0), meter)
        self.states: dict[int, int] = {}  # by term
        self.partial_states: dict[tuple[int, ...], int] = {}
        self.windows: dict[tuple[int, int], CharSet] = {}

    def release(self) -> None:
        self.states.clear()
        self.partial_states.clear()
        self.windows.clear()
        self.terms.release()


Moves = tuple[Move, ...]  # here, only those whose target has some text in it


@mypyc_attr(acyclic=True)
class StateInfo:
    """Between characters a state is a term. Inside one, it is the moves that the bytes so far leave open."""

    def __init__(self, script: Script, step: Step, term: Term | None, moves: Moves | None) -> None:
        self.script = script
        self.step = step
        self.term = term
        self.moves = moves
        self.has_row = False


class Automaton:
    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.table = vec[i32]([DEAD] * 256)  # 256 targets a state; it moves when it grows
        self.flags = vec[u8]([0])
        self.shortest = vec[i32]([0])  # characters still to begin
        self._infos: list[StateInfo] = []
        self._unknown_row = vec[i32]([UNKNOWN] * 256)

    def release(self) -> None:
        self._infos.clear()
        self.table = vec[i32]()

    def info(self, state: i64) -> StateInfo:
        return self._infos[state - 1]

    def state_of(self, script: Script, term: Term) -> i64:
        found = script.states.get(term.id)
        if found is not None:
            return found
        shortest = search.shortest_length(script.terms, term)
        if shortest == UNBOUNDED:
            return DEAD
        flags = BETWEEN_CHARACTERS | (ACCEPTING if term.nullable else 0) | (FINAL if term.longest == 0 else 0)
        return script.states.setdefault(term.id, self._add(StateInfo(script, script.root, term, None), flags, shortest))

    def step(self, state: i64, byte: i64) -> i64:
        target = i64(self.table[(state << 8) + byte])
        return self.fill(state, byte) if target == UNKNOWN else target

    def fill(self, state: i64, byte: i64) -> i64:
        """Work out a transition that is UNKNOWN in the table."""
        info = self.info(state)
        moves = self.moves(info)
        if not info.has_row:
            self._fill_row(state, info, moves)
        slot = (state << 8) + byte
        if self.table[slot] == UNKNOWN:
            target = self._follow(info.script, moves, info.step.edges[byte])
            self.table[slot] = i32(target)
        return i64(self.table[slot])

    def moves(self, info: StateInfo) -> Moves:
        if info.moves is None:
            assert info.term is not None
            info.moves = tuple(info.script.terms.live_moves(info.term))
        return info.moves

    def first_length(self, state: i64, least: int) -> int:
        """The fewest characters still to begin, given that at least `least` must."""
        shortest = int(self.shortest[state])
        if least <= shortest < _MAX_SHORTEST:
            return shortest
        info = self.info(state)
        if info.term is not None:
            return search.first_length(info.script.terms, info.term, least)
        return min([search.first_length(info.script.terms, move.target, least) for move in self.moves(info)])

    def completion(self, state: i64, least: int) -> bytes:
        """A short way to the end, in `first_length(state, least)` characters."""
        info = self.info(state)
        terms = info.script.terms
        term = info.term
        pieces: list[bytes] = []
        if term is None:
            length = self.first_length(state, least)
            for move in self.moves(info):
                if term is None and search.first_length(terms, move.target, least) == length:
                    term = move.target
                    pieces.append(info.step.spell(move.chars.low))
        assert term is not None
        pieces.extend([info.script.root.spell(code) for code in search.example_codes(terms, term, least)])
        return b"".join(pieces)

    def _add(self, info: StateInfo, flags: int, shortest: int) -> i64:
        self._infos.append(info)
        self.table = extend(self.table, self._unknown_row)
        self.flags = append(self.flags, flags)
        self.shortest = append(self.shortest, min(shortest, _MAX_SHORTEST))
        self.meter.nbytes += _STATE_BYTES
        return len(self._infos)

    def _fill_row(self, state: i64, info: StateInfo, moves: Moves) -> None:
        """Settle the bytes that stand for themselves, and those that no move can use, all at once."""
        self.meter.spend(3)
        verbatim = info.step.verbatim
        targets = [self.state_of(info.script, move.target) if move.chars.low < 128 else DEAD for move in moves]
        table = self.table
        row = state << 8
        for byte in range(256):
            table[row + byte] = DEAD
        for index in range(len(moves)):
            bounds = moves[index].chars.bounds
            target = i32(targets[index])
            position = 0
            while position < len(bounds) and bounds[position] < 128:
                for code in range(i64(bounds[position]), i64(min(bounds[position + 1], 128))):
                    if verbatim[code]:
                        table[row + code] = target
                position += 2
        beyond_ascii = any(move.chars.high > 128 and move.chars.low < CODE_POINTS for move in moves)
        for other in info.step.other_bytes:
            if other < 128 or beyond_ascii or info.term is None:
                table[row + other] = UNKNOWN
        info.has_row = True

    def _follow(self, script: Script, moves: Moves, edge: Edge) -> i64:
        if edge.step is None:
            for move in moves:
                if move.chars.contains(edge.start):
                    return self.state_of(script, move.target)
            return DEAD
        remaining: list[Move] = []
        key = [id(edge.step)]
        for move in moves:
            if move.chars.low < edge.stop and edge.start < move.chars.high:
                chars = _window(script, move.chars, edge)
                if chars.bounds:
                    remaining.append(Move(chars, move.target))
                    key.append(chars.id << 30 | move.target.id)
        if not remaining:
            return DEAD
        found = script.partial_states.get(tuple(key))
        if found is None:
            shortest = min([move.target.shortest for move in remaining])
            found = self._add(StateInfo(script, edge.step, None, tuple(remaining)), 0, shortest)
            script.partial_states[tuple(key)] = found
        return found


def _window(script: Script, chars: CharSet, edge: Edge) -> CharSet:
    key = (id(edge), chars.id)
    found = script.windows.get(key)
    if found is None:
        inside = ranges.window(chars.bounds, edge.start, edge.stop, 0)
        bounds = tuple([bound - edge.origin for bound in ranges.intersection(inside, edge.reachable)])
        found = script.windows[key] = script.terms.sets.of(bounds)
    return found
