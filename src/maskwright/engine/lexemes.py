"""The basic kinds of lexeme: a literal, an automaton state, the same with a counter, and whole tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i32, i64, mypyc_attr

from maskwright.automata.automaton import ACCEPTING, BETWEEN_CHARACTERS, DEAD
from maskwright.automata.term import UNBOUNDED, minus
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import EMPTY, MANY_BYTES, NO_BYTE, Expr, Lexeme
from maskwright.engine.walks import split_by_literal

if TYPE_CHECKING:
    from maskwright.engine.arena import Arena

_ROOMY_COUNT: Final = 20  # few tokens are longer, so with this much room only those few need a look


@mypyc_attr(acyclic=True)
class _Remembering(Lexeme):
    """A lexeme that keeps its splits."""

    def __init__(self, accepting: bool) -> None:
        super().__init__(accepting)
        self._from_root: Split | None = None
        self._splits: dict[Frontier, Split] | None = None

    def new_split(self, arena: Arena, frontier: Frontier) -> Split:
        raise NotImplementedError

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        if frontier is arena.frontiers.root:
            if self._from_root is None:
                self._from_root = self.new_split(arena, frontier)
            return self._from_root
        if self._splits is None:
            self._splits = {}
        found = self._splits.get(frontier)
        if found is None:
            found = self._splits[frontier] = self.new_split(arena, frontier)
            arena.meter.nbytes += 80
        return found


@mypyc_attr(acyclic=True)
class Literal(_Remembering):
    def __init__(self, text: bytes) -> None:
        super().__init__(False)
        self.text = text
        self.first: i64 = text[0]

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        if data[start] != self.first:
            return None, 0
        text = self.text
        size: i64 = len(text)
        available: i64 = len(data) - start
        for index in range(1, size if size < available else available):
            if text[index] != data[start + index]:
                return None, 0
        if available > size:
            return None, 1 << int(start + size)
        return (EMPTY if available == size else arena.short_literal(text[available:])), 0

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        return super().split(arena, frontier) if frontier.has_label(self.first) else arena.frontiers.nothing

    def new_split(self, arena: Arena, frontier: Frontier) -> Split:
        return split_by_literal(arena.frontiers, frontier, self.text)

    def only_byte(self, arena: Arena) -> int:
        return self.first

    def completion(self, arena: Arena) -> bytes | int:
        return self.text

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        # A cut through the literal can cost more than all of it, but never more than a token a byte.
        split = self.split(arena, frontier)
        if allowance >= len(self.text) - 1 or not frontier.has_label(self.first):
            return split, len(self.text) - 1
        ids = vec[i32]()
        needed = 0
        for entry in frontier.entries(frontier.slot(self.first)):
            node = i64(entry)
            for read in range(1, len(self.text) + 1):
                cost = arena.token_count(self.text[read:])
                if arena.trie.firsts[node] < arena.trie.firsts[node + 1]:
                    needed = max(needed, cost)
                    ids = arena.trie.add_tokens_at(ids, node) if cost <= allowance else ids
                node = arena.trie.child(node, self.text[read]) if read < len(self.text) else -1
                if node < 0:
                    break
        return Split(None, ids, split.exits), needed


@mypyc_attr(acyclic=True)
class Regular(_Remembering):
    """An automaton state that must still begin `least` to `most` characters. Most have no such bounds."""

    def __init__(self, state: i64, accepting: bool, least: int, most: int) -> None:
        super().__init__(accepting and least == 0)
        self.state = state
        self.least = least
        self.most = most
        self.is_counted = least > 0 or most < UNBOUNDED
        self.known_only_byte: int | None = None

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        automaton = arena.automaton
        state = self.state
        ends = 0
        count = 0
        for position in range(start, len(data)):
            flags = automaton.flags[state]
            if flags & ACCEPTING != 0 and position > start and self.least <= count <= self.most:
                ends |= 1 << int(position)
            if flags & BETWEEN_CHARACTERS != 0:
                count += 1
            state = automaton.step(state, data[position])
            if state == DEAD:
                return None, ends
        if not self.is_counted:
            return (self if state == self.state else arena.lexeme_at(state)), ends
        if not self.fits(arena, state, count):
            return None, ends
        return arena.counted(state, minus(self.least, count), minus(self.most, count)), ends

    def fits(self, arena: Arena, state: i64, count: int) -> bool:
        """Whether the bounds can still be met, having reached `state` with `count` characters."""
        length = arena.automaton.first_length(state, self.least - count)
        return length < UNBOUNDED and count + length <= self.most

    def new_split(self, arena: Arena, frontier: Frontier) -> Split:
        if self.least == 0:
            uncounted = arena.split_by_state(frontier, self.state)
            if uncounted.reach <= self.most:
                return uncounted
        # At the root, one full profile serves all small counts. Elsewhere a lexeme always starts with the same.
        is_shared = frontier is arena.frontiers.root and self.most < _ROOMY_COUNT
        profile = arena.profile(frontier, self.state, 0 if is_shared else min(self.most, _ROOMY_COUNT))
        kept = BytesWriter()
        kept.append(1)
        for group in range(1, len(profile.states)):
            kept.append(self.fits(arena, i64(profile.states[group]), profile.counts[group]))
        return profile.select(kept.getvalue(), self.least, self.most)

    def only_byte(self, arena: Arena) -> int:
        if self.known_only_byte is None:
            self.known_only_byte = only_byte_by_trial(arena, self, self.state)
        return self.known_only_byte

    def completion(self, arena: Arena) -> bytes | int:
        return arena.automaton.completion(self.state, self.least)

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        key = self.id << 26 | frontier.id
        needed = arena.allowances.get(key)
        if needed is not None and needed <= allowance:
            return self.split(arena, frontier), needed
        profile = arena.profile(frontier, self.state, 0)
        kept = BytesWriter()
        kept.append(1)
        needed = 0
        for group in range(1, len(profile.states)):
            state = i64(profile.states[group])
            count: int = profile.counts[group]
            cost = UNBOUNDED
            if self.fits(arena, state, count):
                cost = arena.completion_cost(state, minus(self.least, count))
                needed = max(needed, cost)
            kept.append(cost <= allowance and cost < UNBOUNDED)
        arena.allowances[key] = needed
        if needed <= allowance:
            return self.split(arena, frontier), needed
        return profile.select(kept.getvalue(), self.least, self.most), needed


@mypyc_attr(acyclic=True)
class WholeToken(Lexeme):
    """One token out of a set, by id: the only way to a special token."""

    def __init__(self, ids: frozenset[int], split: Split) -> None:
        super().__init__(False)
        self.ids = ids
        self.from_root = split

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        return (EMPTY if start == 0 and token in self.ids else None), 0

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        return self.from_root if frontier is arena.frontiers.root else arena.frontiers.nothing

    def only_byte(self, arena: Arena) -> int:
        return MANY_BYTES

    def completion(self, arena: Arena) -> bytes | int:
        return min(self.ids)

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        return self.split(arena, frontier), 0


def only_byte_by_trial(arena: Arena, lexeme: Lexeme, state: i64) -> int:
    """For a lexeme that allows some of what `state` does."""
    found = NO_BYTE
    for byte in range(256):
        if arena.automaton.step(state, byte) != DEAD and lexeme.read(arena, -1, bytes([byte]), 0)[0] is not None:
            if found != NO_BYTE:
                return MANY_BYTES
            found = byte
    return found
