"""Narrowing how any grammar starts: not with a marker, however it is spelt; or not with the end of the text."""

from __future__ import annotations

from librt.vecs import vec
from mypy_extensions import i32, i64

from maskwright.engine.arena import Arena
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import (
    EMPTY,
    MANY_BYTES,
    NEVER,
    NO_BYTE,
    Expr,
    Lazy,
    Lexeme,
    Reflection,
    either,
    sequence,
)
from maskwright.engine.lexemes import WholeToken
from maskwright.engine.output import Output
from maskwright.engine.parser import Frame, Parser
from maskwright.frontends.grammars.markers import special_texts
from maskwright.frontends.tags.tokens import OtherToken, other_token


def not_starting_with(arena: Arena, grammar: Expr, text: str) -> Expr:
    """`text` must be short: this recurses once for each of its bytes."""
    subtraction = _Subtraction(arena, grammar, text)
    return subtraction.narrowed(subtraction.parser.start, 0) or grammar


def not_empty(arena: Arena, grammar: Expr) -> Expr:
    """The other texts of a grammar that matches the empty one. Any other grammar comes back as it is."""
    stacks = _Stacks(arena, grammar)
    if not stacks.parser.is_accepting(stacks.parser.start):
        return grammar
    options: list[Expr] = []
    for thread in stacks.parser.threads(stacks.parser.start):
        top = thread.expr
        first = _leaving(arena, top, NO_BYTE) if isinstance(top, Lexeme) and top.accepting else top
        options.append(sequence(first, stacks.of(thread.below())))
    return either(options)


class _Stacks:
    """The states of a parser as grammar again. They keep that parser alive, whose frames end with it."""

    def __init__(self, arena: Arena, grammar: Expr) -> None:
        self.parser = Parser(arena, grammar)
        self._known: dict[int, Expr] = {self.parser.end.id: EMPTY}

    def of(self, frame: Frame) -> Expr:
        found = self._known.get(frame.id)
        if found is None:
            found = self._known[frame.id] = _Stack(self, frame)
        return found


class _Subtraction:
    """Parses the marker with the grammar, and keeps at each point the ways that leave the marker there."""

    def __init__(self, arena: Arena, grammar: Expr, text: str) -> None:
        self.arena = arena
        self.stacks = _Stacks(arena, grammar)
        self.parser = self.stacks.parser
        self.data = text.encode()
        self.output = Output(arena.tokens, [])
        self.specials: dict[int, dict[int, int]] = {}  # by offset and token: the offset after it
        for start, stop, token in special_texts(arena).find_all(text):
            self.specials.setdefault(len(text[:start].encode()), {})[token] = len(text[:stop].encode())
        self._narrowed: dict[tuple[int, int], Expr | None] = {}

    def narrowed(self, frame: Frame, offset: int) -> Expr | None:
        """What may follow `offset` bytes of the marker, or None if the grammar cannot finish the marker anyway."""
        if offset >= len(self.data):
            return NEVER
        key = (frame.id, offset)
        if key not in self._narrowed:
            self._narrowed[key] = self._narrow(frame, offset)
        return self._narrowed[key]

    def _narrow(self, frame: Frame, offset: int) -> Expr | None:
        arena = self.arena
        threads = self._threads(frame, offset)
        has_token_lexemes = any(isinstance(thread.expr, (WholeToken, OtherToken)) for thread in threads)
        tokens = self._tokens_at(offset) if has_token_lexemes else {}
        byte = self.data[offset : offset + 1]
        steps = [(arena.literal(byte), self.parser.read(frame, -1, byte, self.output, self.data[:offset]), offset + 1)]
        for token, stop in tokens.items():
            stacks = [thread.below() for thread in threads if _takes_whole(arena, thread.expr, token)]
            if stacks:
                steps.append((arena.whole_token(frozenset([token])), self.parser.merge(stacks), stop))
        options: list[Expr] = []
        is_narrowed = False
        for step, following, stop in steps:
            if following is not None:
                rest = self.narrowed(following, stop)
                is_narrowed = is_narrowed or rest is not None
                options.append(sequence(step, rest or self.stacks.of(following)))
        if not is_narrowed:
            return None
        for thread in threads:
            options.append(sequence(self._leaving(thread.expr, byte[0], tokens), self.stacks.of(thread.below())))
        return either([*options, EMPTY if self.parser.is_accepting(frame) else NEVER])

    def _threads(self, frame: Frame, offset: int) -> list[Frame]:
        threads = list(self.parser.threads(frame))
        for thread in threads:
            top = thread.expr
            if isinstance(top, Reflection):
                resolved = self.output.resolve(top, self.data[:offset])
                threads.extend(self.parser.threads(self.parser.push(resolved, thread.below())))
        return [thread for thread in threads if isinstance(thread.expr, Lexeme)]

    def _tokens_at(self, offset: int) -> dict[int, int]:
        """The tokens that go on with the marker, each with the offset after it."""
        trie = self.arena.trie
        tokens = dict(self.specials.get(offset, {}))
        node: i64 = 0
        for stop in range(offset + 1, len(self.data) + 1):
            node = trie.child(node, self.data[stop - 1])
            if node < 0:
                break
            for token in trie.tokens_under(node) if stop == len(self.data) else trie.add_tokens_at(vec[i32](), node):
                tokens[token] = stop
        return tokens

    def _leaving(self, lexeme: Expr, byte: int, tokens: dict[int, int]) -> Expr:
        if isinstance(lexeme, WholeToken):
            return self.arena.whole_token(lexeme.ids.difference(tokens))
        if isinstance(lexeme, OtherToken):
            return other_token(self.arena, lexeme.excluded.union(tokens))
        assert isinstance(lexeme, Lexeme)
        return _leaving(self.arena, lexeme, byte)


def _leaving(arena: Arena, lexeme: Lexeme, byte: int) -> Expr:
    return NEVER if lexeme.only_byte(arena) in (byte, NO_BYTE) else _Leaving(lexeme, byte)


def _takes_whole(arena: Arena, lexeme: Expr, token: int) -> bool:
    if isinstance(lexeme, OtherToken):
        return arena.tokens[token] is not None and token not in lexeme.excluded
    return isinstance(lexeme, WholeToken) and token in lexeme.ids


class _Stack(Lazy):
    def __init__(self, stacks: _Stacks, frame: Frame) -> None:
        super().__init__()
        self.stacks = stacks
        self.frame = frame

    def build(self) -> Expr:
        if self.frame.members:
            return either([self.stacks.of(member) for member in self.frame.members])
        return sequence(self.frame.expr, self.stacks.of(self.frame.below()))


class _Leaving(Lexeme):
    """At least one byte of `inner`, the first of which is not `byte`, which may be NO_BYTE."""

    def __init__(self, inner: Lexeme, byte: int) -> None:
        super().__init__(False)
        self.inner = inner
        self.byte = byte

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        if data[start] == self.byte:
            return None, 0
        return self.inner.read(arena, token, data, start)

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        others = self._others(arena, frontier)
        return arena.frontiers.nothing if others is None else self.inner.split(arena, others)

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        others = self._others(arena, frontier)
        if others is None:
            return arena.frontiers.nothing, 0
        return self.inner.split_within(arena, others, allowance)

    def _others(self, arena: Arena, frontier: Frontier) -> Frontier | None:
        if frontier.slot(self.byte) < 0:
            return frontier
        nodes = [node for node in frontier.all_entries() if arena.trie.labels[i64(node)] != self.byte]
        return arena.frontiers.of(vec[i32](nodes))

    def only_byte(self, arena: Arena) -> int:
        firsts = self._first_bytes(arena)
        return firsts[0][0] if len(firsts) == 1 else MANY_BYTES

    def completion(self, arena: Arena) -> bytes | int:
        usual = self.inner.completion(arena)
        if isinstance(usual, bytes) and usual and usual[0] != self.byte:
            return usual
        ways: list[tuple[int, bool, bytes]] = []
        for first in self._first_bytes(arena):
            rest = self.inner.read(arena, -1, first, 0)[0]
            ending = rest.completion(arena) if isinstance(rest, Lexeme) else b""
            assert isinstance(ending, bytes)
            ways.append((len(ending), not first.isalpha(), first + ending))
        return min(ways)[2]

    def _first_bytes(self, arena: Arena) -> list[bytes]:
        candidates = [bytes([byte]) for byte in range(256)]
        return [first for first in candidates if self.read(arena, -1, first, 0)[0] is not None]
