"""The mask of a state: the splits of its lexemes, and then of what follows them, over what is left of the tokens."""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i32, i64

from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import Lexeme, Reflection
from maskwright.engine.output import Output
from maskwright.engine.parser import Frame, Parser
from maskwright.engine.token_sets import MAX_LISTED_IDS, Bits

_VISITS_BEFORE_REMEMBERING: Final = 24  # only ambiguous grammars come back to the same place
_LARGE_FRONTIER: Final = 2000
_MAX_RECURSION: Final = 200
_MAX_PATCHED_IDS: Final = 16 * MAX_LISTED_IDS


class MaskPlan:
    """Collects the tokens allowed at one state."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.arena = parser.arena
        self.bits: Bits = parser.arena.sets.none
        self.ids = vec[i32]()
        self.undecided = vec[i32]()
        self._visits = 0
        self._seen: set[int] | None = None
        self._covered: dict[int, Frontier] | None = None
        self._postponed: list[tuple[Frontier, Frame]] | None = None

    def collect(self, state: Frame) -> None:
        self._visit(self.arena.frontiers.root, state, 0)
        while self._postponed:
            frontier, frame = self._postponed.pop()
            self._visit(frontier, frame, 0)
        if state.accepting:
            for token in self.arena.end_tokens:
                self.ids = append(self.ids, token)

    def split(self, lexeme: Lexeme, frontier: Frontier, parent: Frame) -> Split:
        return lexeme.split(self.arena, frontier)

    def _visit(self, frontier: Frontier, frame: Frame, depth: i64) -> None:
        if frame.expr.must_read:
            self._visit_thread(frontier, frame, depth)
        else:
            threads = self.parser.threads(frame)
            self.arena.meter.spend(len(threads) >> 3)
            for thread in threads:
                self._visit_thread(frontier, thread, depth)

    def _visit_thread(self, frontier: Frontier, thread: Frame, depth: i64) -> None:
        top = thread.expr
        if isinstance(top, Lexeme):
            split = self.split(top, frontier, thread.below())
            if split.bits is not None:
                self.bits = self.arena.sets.union(self.bits, split.bits)
            if len(split.ids) != 0:
                self.ids = extend(self.ids, split.ids)
            if split.exits is not None:
                self._go_on(split.exits, thread.below(), depth)
        elif isinstance(top, Reflection):
            self._go_on(frontier, self.parser.push(top.outline(), thread.below()), depth)
        else:
            for entry in frontier.all_entries():
                self.undecided = extend(self.undecided, self.arena.trie.tokens_under(i64(entry)))

    def _go_on(self, frontier: Frontier, frame: Frame, depth: i64) -> None:
        self._visits += 1
        if self._visits > _VISITS_BEFORE_REMEMBERING:
            self.arena.meter.spend(1)
            if self._seen is None:
                self._seen = set()
            key = frame.id << 26 | frontier.id
            if key in self._seen:
                return
            self._seen.add(key)
        if len(frontier.nodes) > _LARGE_FRONTIER:
            fresh = self._not_yet_covered(frontier, frame)
            if fresh is None:
                return
            frontier = fresh
        if depth < _MAX_RECURSION:
            self._visit(frontier, frame, depth + 1)
        elif self._postponed is None:
            self._postponed = [(frontier, frame)]
        else:
            self._postponed.append((frontier, frame))

    def _not_yet_covered(self, frontier: Frontier, frame: Frame) -> Frontier | None:
        """A wide lexeme in a loop comes back to one frame again and again, with mostly the same entries."""
        if self._covered is None:
            self._covered = {}
        covered = self._covered.get(frame.id)
        if covered is None:
            self._covered[frame.id] = frontier
            return frontier
        fresh, self._covered[frame.id] = self.arena.frontiers.beyond(frontier, covered)
        return fresh


def plan(parser: Parser, state: Frame) -> Bits:
    """Work out the mask of `state`, and keep it there."""
    top = state.expr
    if top.must_read and isinstance(top, Lexeme):
        # Each count, and each prefix of a used key, is a new state, but nearly always with the split of an earlier one.
        split = top.split(parser.arena, parser.arena.frontiers.root)
        twin = state.below().child
        while twin is not None:
            if twin.split is split and twin.bits is not None:
                state.bits, state.ids, state.undecided = twin.bits, twin.ids, twin.undecided
                return twin.bits
            twin = twin.sibling
        state.split = split
    found = MaskPlan(parser)
    found.collect(state)
    state.undecided = found.undecided
    if len(found.ids) > _MAX_PATCHED_IDS:
        state.bits = parser.arena.sets.changed(found.bits, vec[i32](), found.ids)
    else:
        state.ids = found.ids
        state.bits = found.bits
    return state.bits


def decide(parser: Parser, state: Frame, output: Output) -> vec[i32]:
    """The ids of a planned mask, with those undecided tokens that fit after `output`."""
    ids = state.ids[:]
    for token in state.undecided:
        parser.arena.meter.spend(1)
        if parser.read_token(state, token, output) is not None:
            ids = append(ids, token)
    return ids
