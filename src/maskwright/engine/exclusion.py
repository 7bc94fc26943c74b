"""The rest of a JSON string that may be anything in a language but a few words, however they are spelt.

This is every undeclared key. As a term it would cost a walk of the trie at each character. But in a language
that never runs out, the words change nothing except where the quote may stand, so the plain split serves.
"""

from __future__ import annotations

import json
from bisect import bisect_left, insort
from typing import TYPE_CHECKING, Final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, mypyc_attr

from maskwright.automata.automaton import BETWEEN_CHARACTERS, DEAD, FINAL
from maskwright.automata.term import UNBOUNDED
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import EMPTY, Expr, Lexeme
from maskwright.engine.lexemes import Regular, only_byte_by_trial

if TYPE_CHECKING:
    from maskwright.engine.arena import Arena

_FEW_WORDS: Final = 64


def decode(spelling: bytes) -> bytes:
    """The UTF-8 of the whole characters between a JSON string's quotes."""
    return json.loads(b'"' + spelling + b'"').encode() if b"\\" in spelling else spelling


class Closers:
    """The trie nodes at which one split reaches the closing quote, by what they write before it."""

    def __init__(self, arena: Arena, split: Split, between_characters: bool) -> None:
        self.nodes: dict[bytes, list[int]] = {}  # decoded, unless they begin inside a character
        self.without: dict[tuple[int, ...], Split] = {}
        for index in range(0, len(split.finals), 2):
            node = split.finals[index]
            spelling = arena.trie.path(i64(node))[-int(split.finals[index + 1]) : -1]
            self.nodes.setdefault(decode(spelling) if between_characters else spelling, []).append(node)
        self.last_bytes = last_bytes_of(list(self.nodes))


def last_bytes_of(words: list[bytes]) -> int:
    """A filter, in which letters and digits share no bit with other bytes."""
    bits = 0
    for word in words:
        if word:
            byte = word[len(word) - 1]
            bits |= 1 << (byte % 30 + (30 if 0x30 <= byte <= 0x39 or 0x61 <= byte | 0x20 <= 0x7A else 0))
    return bits


@mypyc_attr(acyclic=True)
class WordSet:
    """An immutable set of UTF-8 words: the first `size` of a store that its successors extend in place."""

    def __init__(self, ranks: dict[bytes, int], ordered: list[bytes], size: int, longest: int, last_bytes: int) -> None:
        self.ranks = ranks
        self.ordered = ordered  # sorted, with the successors' words too
        self.size = size
        self.longest = longest
        self.last_bytes = last_bytes

    @staticmethod
    def of(texts: list[str]) -> WordSet:
        ranks: dict[bytes, int] = {}
        for text in texts:
            ranks.setdefault(_utf8(text), len(ranks))
        return WordSet(ranks, sorted(ranks), len(ranks), max([0, *map(len, ranks)]), last_bytes_of(list(ranks)))

    def add(self, text: str) -> WordSet:
        word = _utf8(text)
        if len(self.ranks) == self.size and word not in self.ranks:
            self.ranks[word] = self.size
            insort(self.ordered, word)
        if self.ranks.get(word) == self.size:
            longest = max(self.longest, len(word))
            return WordSet(self.ranks, self.ordered, self.size + 1, longest, self.last_bytes | last_bytes_of([word]))
        return WordSet.of([*self.texts(), text])

    def contains(self, word: bytes) -> bool:
        return self.ranks.get(word, self.size) < self.size

    def contains_text(self, text: str) -> bool:
        return self.contains(_utf8(text))

    def texts(self) -> list[str]:
        return [word.decode("utf-8", "surrogatepass") for word in list(self.ranks)[: self.size]]

    def may_start_with(self, prefix: bytes) -> bool:
        index = bisect_left(self.ordered, prefix)
        return index < len(self.ordered) and self.ordered[index].startswith(prefix)

    def starting_with(self, prefix: bytes) -> list[bytes]:
        """May also list words of successors."""
        if not prefix:
            return self.ordered
        return self.ordered[bisect_left(self.ordered, prefix) : bisect_left(self.ordered, prefix + b"\xff")]


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@mypyc_attr(acyclic=True)
class Excluding(Lexeme):
    """`written` is the UTF-8 of the characters so far, and `partial` spells an unfinished one."""

    def __init__(self, state: i64, words: WordSet, written: bytes, partial: bytes) -> None:
        super().__init__(False)
        self.state = state
        self.words = words
        self.written = written
        self.partial = partial
        self._following: dict[bytes, Expr] = {}  # so that the same key is the same state again

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        automaton = arena.automaton
        state = self.state
        whole: i64 = -1  # where the last whole character ends
        for position in range(start, len(data)):
            state = automaton.step(state, data[position])
            if state == DEAD:
                return None, 0
            flags = automaton.flags[state]
            if flags & FINAL != 0:
                if self._excludes(self.partial + data[start:position]):
                    return None, 0
                return (EMPTY, 0) if position + 1 == len(data) else (None, 1 << int(position + 1))
            if flags & BETWEEN_CHARACTERS != 0:
                whole = position + 1
        piece = data[start:]
        found = self._following.get(piece)
        if found is None:
            written = self.written if whole < 0 else self.written + decode(self.partial + data[start:whole])
            if not self.words.may_start_with(written):
                return arena.lexeme_at(state), 0
            partial = self.partial + piece if whole < 0 else data[whole:]
            found = self._following[piece] = Excluding(state, self.words, written, partial)
        return found, 0

    def _excludes(self, spelling: bytes) -> bool:
        return self.words.contains(self.written + decode(spelling))

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        return self._narrowed(arena, frontier, arena.split_by_state(frontier, self.state))

    def _narrowed(self, arena: Arena, frontier: Frontier, split: Split) -> Split:
        plain = arena.split_by_state(frontier, self.state)
        closers = arena.closers.get(plain)
        if closers is None:
            closers = arena.closers[plain] = Closers(arena, plain, not self.partial)
        barred: list[int] = []
        # Tokens write little but punctuation before a quote, and few words end in that.
        may_go_on = closers.last_bytes & self.words.last_bytes != 0
        candidates = self.words.starting_with(self.written) if may_go_on else [self.written]
        if self.partial or len(closers.nodes) < len(candidates):
            for text, nodes in closers.nodes.items():
                if self._excludes(self.partial + text) if self.partial else self.words.contains(self.written + text):
                    barred.extend(nodes)
        else:
            for word in candidates:
                found = closers.nodes.get(word[len(self.written) :])
                if found is not None and self.words.contains(word):
                    barred.extend(found)
        if not barred:
            return split
        if split is not plain:
            return _without(arena, split, plain.finals, barred)
        narrowed = closers.without.get(tuple(barred))
        if narrowed is None:
            narrowed = closers.without[tuple(barred)] = _without(arena, split, plain.finals, barred)
        return narrowed

    def only_byte(self, arena: Arena) -> int:
        return only_byte_by_trial(arena, self, self.state)

    def completion(self, arena: Arena) -> bytes | int:
        text = arena.automaton.completion(self.state, 0)
        if self._excludes(self.partial + text[:-1]):
            return arena.automaton.completion(self.state, self._outgrowing())
        return text

    def _outgrowing(self) -> int:
        """A count of characters, the quote included, that takes the string past every word; 0 if it is past them."""
        words = self.words
        longest = -1
        for word in words.starting_with(self.written):
            if words.contains(word):
                longest = max(longest, len(word))
                if words.size > _FEW_WORDS:  # a bound will do, and looking at all would be quadratic
                    longest = words.longest
                    break
        return 0 if longest < 0 else longest - len(self.written) + 2

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        # A token that leaves the string open may need to outgrow the words: at most this much more than usual.
        # Past them it costs what the plain lexeme does, since other sequences' words decide which of the two it is.
        outgrowing = self._outgrowing()
        extra = arena.completion_cost(self.state, outgrowing) if outgrowing != 0 else 0
        plain = arena.counted(self.state, 0, UNBOUNDED)
        assert isinstance(plain, Regular)
        split, needed = plain.split_within(arena, frontier, max(allowance - extra, 0))
        return self._narrowed(arena, frontier, split), needed + extra


def _without(arena: Arena, split: Split, finals: vec[i32], barred: list[int]) -> Split:
    removed = vec[i32]()
    kept_finals = vec[i32]()
    for index in range(0, len(finals), 2):
        node = finals[index]
        if node in barred:
            removed = arena.trie.add_tokens_at(removed, i64(node))
        elif arena.trie.has_children(i64(node)):
            kept_finals = append(kept_finals, node)
    bits = None if split.bits is None else arena.sets.changed(split.bits, removed, vec[i32]())
    return Split(bits, vec[i32]([id for id in split.ids if id not in removed]), arena.frontiers.below(kept_finals))
