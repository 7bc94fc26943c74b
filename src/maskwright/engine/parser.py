"""Parser states and how a token moves them on.

A state is an immutable, interned stack of what is left to match, so fork and rollback copy a pointer.
Stacks share their lower parts, and several stacks join into one graph, which keeps ambiguity polynomial.
"""

from __future__ import annotations

from typing import Final

from librt.vecs import vec
from mypy_extensions import i32, i64, mypyc_attr

from maskwright.engine.arena import Arena, Lease
from maskwright.engine.frontiers import Split
from maskwright.engine.grammar import EMPTY, Alternatives, Expr, Lazy, Lexeme, Reflection, Rule, Sequence
from maskwright.engine.lexemes import WholeToken
from maskwright.engine.output import Output
from maskwright.engine.token_sets import Bits

_BYTES_PER_FRAME: Final = 450  # with its share of the grammar that was expanded for it
_BYTES_PER_WARM_FRAME: Final = 250  # warming makes more of them for each piece of grammar
_LINKED_CHILDREN: Final = 5  # most frames have no more, and links are quicker than a table
_NO_IDS: Final = vec[i32]()


@mypyc_attr(acyclic=True)  # they do form cycles, which `Parser.__del__` cuts: the collector doubled the mean step
class Frame:
    """`expr` and then `parent`; or any of `members`; or, with neither, the end of the text."""

    def __init__(
        self, id: int, expr: Expr, parent: Frame | None, members: tuple[Frame, ...], older: Frame | None
    ) -> None:
        self.id = id
        self.expr = expr
        self.parent = parent
        self.members = members
        self.older = older  # the frame made before it
        self.child: Frame | None = None  # the first few frames on top of it, linked by `sibling`
        self.sibling: Frame | None = None
        self.stamp: i64 = 0
        # Set by `Parser.threads`: the stacks that can read next, and whether the text can end.
        self.threads: tuple[Frame, ...] | None = None
        self.accepting = False
        # Set by `masks.plan`: the mask is `bits`, `ids`, and those of `undecided` that prove to fit.
        self.bits: Bits | None = None
        self.ids = _NO_IDS
        self.undecided = _NO_IDS
        self.split: Split | None = None  # of all tokens, by its one lexeme

    def below(self) -> Frame:
        assert self.parent is not None
        return self.parent


_NO_FRAMES: Final[tuple[Frame, ...]] = ()


class Parser:
    """The states of one grammar. Hold the arena's lock while you use it."""

    def __init__(self, arena: Arena, grammar: Expr, lease: Lease | None = None) -> None:
        self.arena = arena
        self.lease = lease  # None for a parser inside the grammar of another
        self._frames: dict[int, Frame] = {}
        self._unions: dict[tuple[int, ...], Frame] = {}
        self._count = 1
        self._warm_count = 0
        self.end = self._newest = Frame(0, EMPTY, None, (), None)
        self.start = self.push(grammar, self.end)

    def __del__(self) -> None:
        frame: Frame | None = self._newest
        while frame is not None:
            older = frame.older
            frame.parent = frame.older = frame.child = frame.sibling = None
            frame.members = ()
            frame.threads = None
            frame = older

    @property
    def nbytes(self) -> int:
        return self.grown_bytes + self.warm_bytes

    @property
    def grown_bytes(self) -> int:
        return (self._count - self._warm_count) * _BYTES_PER_FRAME

    @property
    def warm_bytes(self) -> int:
        return self._warm_count * _BYTES_PER_WARM_FRAME

    def count_as_warm(self) -> None:
        self._warm_count = self._count

    def push(self, expr: Expr, parent: Frame) -> Frame:
        if expr is EMPTY:
            return parent
        found = parent.child
        count: i64 = 0
        while found is not None:
            if found.expr is expr:
                return found
            found = found.sibling
            count += 1
        if count < _LINKED_CHILDREN:
            found = self._new_frame(expr, parent, ())
            found.sibling = parent.child
            parent.child = found
            return found
        key = expr.id << 28 | parent.id
        found = self._frames.get(key)
        if found is None:
            found = self._frames[key] = self._new_frame(expr, parent, ())
        return found

    def _new_frame(self, expr: Expr, parent: Frame | None, members: tuple[Frame, ...]) -> Frame:
        self._newest = Frame(self._count, expr, parent, members, self._newest)
        self._count += 1
        self.arena.meter.charge(1)
        return self._newest

    def merge(self, frames: list[Frame]) -> Frame:
        """One state for all of `frames`. Those with the same top become one, over the union of the rest."""
        if len(frames) == 1:
            return frames[0]
        by_top: dict[int, list[Frame]] = {}
        flat = _flatten(frames)
        self.arena.meter.spend(1 + (len(flat) >> 1))
        for frame in flat:
            by_top.setdefault(frame.expr.id, []).append(frame)
        merged: list[Frame] = []
        for group in by_top.values():
            if len(group) == 1:
                merged.append(group[0])
            else:
                merged.append(self.push(group[0].expr, self._union(_flatten([frame.below() for frame in group]))))
        return self._union(merged)

    def _union(self, members: list[Frame]) -> Frame:
        if len(members) == 1:
            return members[0]
        self.arena.meter.spend(len(members) >> 1)
        key = tuple(sorted([member.id for member in members]))
        found = self._unions.get(key)
        if found is None:
            found = self._unions[key] = self._new_frame(EMPTY, None, tuple(members))
            self._count += len(members) >> 4
        return found

    def threads(self, frame: Frame) -> tuple[Frame, ...]:
        """The stacks that `frame` stands for, each with a `Lexeme`, a `Reflection` or an `Undecided` on top."""
        threads = frame.threads
        if threads is None:
            threads = frame.threads = (frame,) if frame.expr.must_read else _Closure(self).of(frame)
        return threads

    def resolved_threads(self, state: Frame, output: Output, before: bytes) -> list[Frame]:
        """`threads`, with those that each `Reflection` stands for after `output` and then `before`."""
        threads = list(self.threads(state))
        for thread in threads:
            top = thread.expr
            if isinstance(top, Reflection):
                threads.extend(self.threads(self.push(output.resolve(top, before), thread.below())))
        return threads

    def is_accepting(self, frame: Frame) -> bool:
        if not frame.expr.must_read:
            self.threads(frame)
        return frame.accepting

    def read_token(self, state: Frame, token: int, output: Output) -> Frame | None:
        """The state after a token that is in range and not an end token, or None if it does not fit."""
        data = self.arena.tokens[token]
        if data is not None:
            return self.read(state, token, data, output)
        results: list[Frame] = []
        for thread in self.resolved_threads(state, output, b""):
            top = thread.expr
            if isinstance(top, WholeToken) and token in top.ids:
                results.append(thread.below())
        return self.merge(results) if results else None

    def read(self, state: Frame, token: int, data: bytes, output: Output, before: bytes = b"") -> Frame | None:
        """Read the bytes of `token`, or plain text if that is -1. `before` stands between `output` and `data`."""
        arena = self.arena
        result: Frame | None = None
        results: list[Frame] | None = None
        waiting: dict[int, list[Frame]] | None = None  # by the position where they go on
        position: i64 = 0
        while True:
            # Most often one stack goes on at one place, which needs no table.
            next_state: Frame | None = None
            next_position: i64 = 0
            is_alone = state.expr.must_read  # then it is its own one thread, which needs no tuple
            threads = _NO_FRAMES if is_alone else self.threads(state)
            index = -1 if is_alone else 0
            if len(threads) >= 16:
                arena.meter.spend(len(threads) >> 4)
            while index < len(threads):
                thread = state if index < 0 else threads[index]
                index += 1
                top = thread.expr
                if not isinstance(top, Lexeme):
                    if isinstance(top, Reflection):
                        resolved = output.resolve(top, before + data[:position])
                        threads += self.threads(self.push(resolved, thread.below()))
                    continue
                rest, ends = top.read(arena, token, data, position)
                if rest is not None:
                    reached = thread if rest is top else self.push(rest, thread.below())
                    if result is None:
                        result = reached
                    elif results is None:
                        results = [result, reached]
                    else:
                        results.append(reached)
                end = position
                ends >>= int(position)
                while ends != 0:
                    if ends & 1 != 0 and next_state is None and waiting is None:
                        next_state = thread.below()
                        next_position = end
                    elif ends & 1 != 0:
                        waiting = {} if waiting is None else waiting
                        waiting.setdefault(end, []).append(thread.below())
                    ends >>= 1
                    end += 1
            if waiting:
                if next_state is not None:
                    waiting.setdefault(next_position, []).append(next_state)
                position = min(waiting)
                state = self.merge(waiting.pop(position))
            elif next_state is not None:
                position = next_position
                state = next_state
            else:
                return result if results is None else self.merge(results)


def _flatten(frames: list[Frame]) -> list[Frame]:
    distinct: dict[int, Frame] = {}
    for frame in frames:
        if frame.members:
            for member in frame.members:
                distinct[member.id] = member
        else:
            distinct[frame.id] = frame
    return list(distinct.values())


class _Closure:
    """Expands one frame until every stack has something to read on top."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        parser.arena.stamp += 1
        self.stamp = parser.arena.stamp
        self.accepting = False
        self.pending: list[Frame] = []
        self.threads: list[Frame] = []
        self.shared: dict[int, list[Frame]] | None = None  # by thread: the stacks under a lexeme met more than once
        self.calls: _Calls | None = None

    def of(self, start: Frame) -> tuple[Frame, ...]:
        self._visit(start)
        meter = self.parser.arena.meter
        while True:
            if self.pending:
                meter.spend(1)
                self._resume(self.pending.pop())
            elif self.calls is not None and self.calls.by_rank:
                meter.spend(1 + (len(self.calls.by_rank) >> 13))
                rule = self.calls.by_rank.pop()
                self._enter(rule.expand(), self.parser.merge(self.calls.callers.pop(rule)))
            else:
                break
        if self.shared is not None:
            for slot, parents in self.shared.items():
                self.threads[slot] = self.parser.push(self.threads[slot].expr, self.parser.merge(parents))
        start.accepting = self.accepting
        return tuple(self.threads)

    def _visit(self, frame: Frame) -> None:
        if frame.stamp != self.stamp:
            frame.stamp = self.stamp
            self.pending.append(frame)

    def _resume(self, frame: Frame) -> None:
        top = frame.expr
        parent = frame.parent
        if parent is None:
            self.accepting = self.accepting or not frame.members
            for member in frame.members:
                self._visit(member)
        elif isinstance(top, Rule):
            if self.calls is None:
                self.calls = _Calls()
            self.calls.add(top, parent)
        else:
            self._enter(top, parent)

    def _enter(self, expr: Expr, parent: Frame) -> None:
        while True:
            if isinstance(expr, Sequence):
                parent = self.parser.push(expr.tail, parent)
                expr = expr.head
            elif isinstance(expr, Lexeme):
                self._add_thread(expr, parent)
                return
            elif isinstance(expr, Alternatives):
                self.parser.arena.meter.spend(len(expr.options) >> 1)
                self.parser.arena.meter.descend()
                for option in expr.options:
                    self._enter(option, parent)
                self.parser.arena.meter.ascend()
                return
            elif expr is EMPTY or isinstance(expr, Rule):
                self._visit(self.parser.push(expr, parent))
                return
            elif isinstance(expr, Lazy):
                expr = expr.expand()
            else:
                self.threads.append(self.parser.push(expr, parent))
                return

    def _add_thread(self, lexeme: Lexeme, parent: Frame) -> None:
        if lexeme.stamp != self.stamp:
            lexeme.stamp = self.stamp
            lexeme.slot = len(self.threads)
            self.threads.append(self.parser.push(lexeme, parent))
        else:
            if self.shared is None:
                self.shared = {}
            self.shared.setdefault(lexeme.slot, [self.threads[lexeme.slot].below()]).append(parent)
        if lexeme.accepting:
            self._visit(parent)


class _Calls:
    """The rules that wait to be entered, each with the stacks of its callers."""

    def __init__(self) -> None:
        self.callers: dict[Rule, list[Frame]] = {}
        self.by_rank: list[Rule] = []

    def add(self, rule: Rule, caller: Frame) -> None:
        callers = self.callers.get(rule)
        if callers is not None:
            callers.append(caller)
            return
        self.callers[rule] = [caller]
        low: i64 = 0
        high: i64 = len(self.by_rank)
        while low < high:
            middle = (low + high) >> 1
            if self.by_rank[middle].rank <= rule.rank:
                low = middle + 1
            else:
                high = middle
        self.by_rank.insert(low, rule)
