"""What is left of the tokens at some point of the grammar, and how one lexeme divides it."""

from typing import Any, Final

import numpy as np
from librt.vecs import append, extend, vec
from mypy_extensions import i32, i64, mypyc_attr

from maskwright.engine.token_sets import MAX_LISTED_IDS, Bits, TokenSets
from maskwright.limits import Meter
from maskwright.vocabulary.subtrees import Subtrees
from maskwright.vocabulary.trie import TokenTrie, find_byte

_FRONTIER_BYTES: Final = 400
_SPLIT_BYTES: Final = 250


@mypyc_attr(acyclic=True)
class Frontier:
    """Trie nodes whose byte is the next to be read, grouped by that byte. The root's children are all tokens."""

    def __init__(self, id: int, labels: bytes, starts: vec[i32], nodes: vec[i32]) -> None:
        self.id = id
        self.labels = labels
        self.starts = starts
        self.nodes = nodes
        self._label_filter: i64 = 0  # a bit for each label, modulo 64
        for index in range(len(labels)):
            self._label_filter |= i64(1) << (i64(labels[index]) & 63)
        # After a counted lexeme: characters read before each node, and the counts that may leave it.
        self.counts = vec[i32]()
        self.least: i32 = 0
        self.most: i32 = 0

    def has_label(self, byte: i64) -> bool:
        return len(self.labels) == 256 or (self._label_filter >> (byte & 63) & 1 != 0 and self.slot(byte) >= 0)

    def slot(self, byte: i64) -> i64:
        return find_byte(self.labels, 0, len(self.labels), byte)

    def entries(self, slot: i64) -> vec[i32]:
        start = i64(self.starts[slot])
        stop = i64(self.starts[slot + 1])
        if len(self.counts) == 0:
            return self.nodes[start:stop]
        nodes = vec[i32]()
        for index in range(start, stop):
            if self.least <= self.counts[index] <= self.most:
                nodes = append(nodes, self.nodes[index])
        return _distinct(nodes)

    def all_entries(self) -> vec[i32]:
        nodes = vec[i32]()
        for slot in range(len(self.labels)):
            nodes = extend(nodes, self.entries(slot))
        return nodes


def _as_array(nodes: vec[i32]) -> Any:
    return np.frombuffer(bytes(memoryview(nodes)), np.int32)


def _distinct(nodes: vec[i32]) -> vec[i32]:
    """Sorted. Entries on one path reach the same nodes, and the copies would multiply in an ambiguous loop."""
    for index in range(1, len(nodes)):
        if nodes[index - 1] >= nodes[index]:
            ordered = np.sort(_as_array(nodes))
            return vec[i32](ordered[np.append(True, ordered[1:] != ordered[:-1])])
    return nodes


@mypyc_attr(acyclic=True)
class Split:
    """The tokens of a frontier that end inside a lexeme (`bits` and `ids`), and those that go on after it."""

    def __init__(self, bits: Bits | None, ids: vec[i32], exits: Frontier | None) -> None:
        self.bits = bits
        self.ids = ids
        self.exits = exits
        self.reach = 0  # no token, with its shortest completion, has more characters
        self.finals = vec[i32]()  # pairs: a node where the lexeme must end, and the bytes read up to it


class Frontiers:
    """Makes frontiers and splits. Equal frontiers are one object, so that their splits are found again."""

    def __init__(self, trie: TokenTrie, subtrees: Subtrees, sets: TokenSets, meter: Meter) -> None:
        self.trie = trie
        self.subtrees = subtrees
        self.sets = sets
        self.meter = meter
        self.nothing = Split(None, vec[i32](), None)
        self._count = 0
        self._one_each = vec[i32](range(257))
        self._below: dict[int, Frontier] = {}
        self._interned: dict[bytes, Frontier] = {}
        self._differences: dict[tuple[Frontier, Frontier], tuple[Frontier | None, Frontier]] = {}
        self._bits_of_spans: dict[bytes, Bits] = {}
        self.all_text = sets.of(trie.sorted_ids)
        self.root = self._new_below(0)

    def release(self) -> None:
        self._below.clear()
        self._interned.clear()
        self._differences.clear()
        self._bits_of_spans.clear()

    def split(self, ids: vec[i32], exits: Frontier | None) -> Split:
        self.meter.nbytes += _SPLIT_BYTES
        if len(ids) > MAX_LISTED_IDS:
            return Split(self.sets.of(ids), vec[i32](), exits)
        return Split(None, ids, exits)

    def split_of_spans(self, spans: vec[i32], exits: Frontier | None) -> Split:
        """`spans` are pairs of a start and a stop in the trie's order of tokens."""
        count: i64 = 0
        is_ascending = True
        for index in range(0, len(spans), 2):
            count += i64(spans[index + 1] - spans[index])
            is_ascending = is_ascending and (index == 0 or spans[index - 1] <= spans[index])
        if count <= MAX_LISTED_IDS:
            return self.split(self._ids_in(spans, count), exits)
        key = bytes(memoryview(spans))
        bits = self._bits_of_spans.get(key)
        if bits is None:
            total = len(self.trie.sorted_ids)
            if is_ascending and 2 * count > total:
                gaps = append(extend(vec[i32]([0]), spans), i32(total))
                bits = self.sets.changed(self.all_text, self._ids_in(gaps, total - count), vec[i32]())
            else:
                bits = self.sets.of(self._ids_in(spans, count))
            if len(key) <= self.sets.row_bytes:
                self._bits_of_spans[key] = bits
                self.meter.nbytes += len(key)
        self.meter.nbytes += _SPLIT_BYTES
        return Split(bits, vec[i32](), exits)

    def _ids_in(self, spans: vec[i32], count: i64) -> vec[i32]:
        sorted_ids = self.trie.sorted_ids
        ids = vec[i32]([0] * count)
        filled: i64 = 0
        for index in range(0, len(spans), 2):
            for rank in range(i64(spans[index]), i64(spans[index + 1])):
                ids[filled] = sorted_ids[rank]
                filled += 1
        return ids

    def below(self, nodes: vec[i32]) -> Frontier | None:
        """The children of `nodes`."""
        if len(nodes) == 1:
            found = self._below.get(nodes[0])
            if found is None:
                found = self._below[nodes[0]] = self._new_below(i64(nodes[0]))
            return found
        children = vec[i32]()
        for node in nodes:
            for index in range(i64(self.trie.child_starts[i64(node)]), i64(self.trie.child_starts[i64(node) + 1])):
                children = append(children, self.trie.children[index])
        return self.of(children)

    def of(self, nodes: vec[i32]) -> Frontier | None:
        if len(nodes) == 0:
            return None
        nodes = _distinct(nodes)
        self.meter.spend(len(nodes) >> 6)
        key = bytes(memoryview(nodes))
        found = self._interned.get(key)
        if found is None:
            found = self._interned[key] = self.grouped(nodes, vec[i32]())
        return found

    def beyond(self, frontier: Frontier, covered: Frontier) -> tuple[Frontier | None, Frontier]:
        """The entries of `frontier` that `covered` lacks, and the two together."""
        found = self._differences.get((frontier, covered))
        if found is None:
            known = covered.all_entries()
            fresh = np.setdiff1d(_as_array(frontier.all_entries()), _as_array(known), assume_unique=True)
            self.meter.spend(len(known) >> 5)
            found = (self.of(vec[i32](fresh)), self.of(extend(known, vec[i32](fresh))) or covered)
            self._differences[frontier, covered] = found
        return found

    def grouped(self, nodes: vec[i32], counts: vec[i32]) -> Frontier:
        """A new frontier, by a counting sort on the nodes' bytes."""
        node_labels = self.trie.labels
        places = vec[i32]([0] * 256)
        for node in nodes:
            places[i64(node_labels[i64(node)])] += 1
        labels: list[int] = []
        starts = vec[i32]([0])
        for byte in range(256):
            size = places[byte]
            if size != 0:
                labels.append(byte)
                places[byte] = starts[len(starts) - 1]
                starts = append(starts, places[byte] + size)
        frontier = self._new(bytes(labels), starts, nodes[:])
        frontier.counts = counts[:]
        for index in range(len(nodes)):
            label = i64(node_labels[i64(nodes[index])])
            frontier.nodes[i64(places[label])] = nodes[index]
            if len(counts) != 0:
                frontier.counts[i64(places[label])] = counts[index]
            places[label] += 1
        self.meter.nbytes += 12 * len(nodes)
        return frontier

    def counted(self, frontier: Frontier, least: int, most: int) -> Frontier:
        """The entries of `frontier` whose count lies in a range; they are picked only when asked for."""
        window = self._new(frontier.labels, frontier.starts, frontier.nodes)
        window.counts = frontier.counts
        window.least = least
        window.most = most
        return window

    def _new_below(self, node: i64) -> Frontier:
        start = i64(self.trie.child_starts[node])
        stop = i64(self.trie.child_starts[node + 1])
        return self._new(self.trie.child_labels[start:stop], self._one_each, self.trie.children[start:stop])

    def _new(self, labels: bytes, starts: vec[i32], nodes: vec[i32]) -> Frontier:
        self._count += 1
        self.meter.nbytes += _FRONTIER_BYTES
        return Frontier(self._count, labels, starts, nodes)
