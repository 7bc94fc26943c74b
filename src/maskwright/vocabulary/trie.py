"""The tokens' bytes as a trie in flat arrays."""

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i32, i64, u8


class TokenTrie:
    """Nodes are numbered in preorder from the root, 0, so a subtree is a range and is skipped in one step."""

    def __init__(self, tokens: list[bytes | None]) -> None:
        self.tokens = tokens
        ids = [id for id, token in enumerate(tokens) if token]
        ids.sort(key=tokens.__getitem__)  # type: ignore[arg-type]
        self.sorted_ids = vec[i32](ids)
        self.longest: i64 = 0
        # Per node: its byte, its depth, the end of its subtree, where its tokens start in `sorted_ids`, its parent.
        labels = vec[u8]([0])
        depths = vec[i32]([0])
        ends = vec[i32]([0])
        firsts = vec[i32]([0])
        parents = vec[i32]([0])
        node: i64 = 0
        previous = b""
        for rank in range(len(ids)):
            token = tokens[ids[rank]] or b""
            shared: i64 = 0
            limit: i64 = min(len(token), len(previous))
            while shared < limit and token[shared] == previous[shared]:
                shared += 1
            while i64(depths[node]) > shared:
                ends[node] = i32(len(labels))
                node = i64(parents[node])
            for depth in range(shared, len(token)):
                parents = append(parents, i32(node))
                node = len(labels)
                labels = append(labels, token[depth])
                depths = append(depths, i32(depth + 1))
                ends = append(ends, 0)
                firsts = append(firsts, rank)
            self.longest = max(self.longest, len(token))
            previous = token
        while node > 0:
            ends[node] = i32(len(labels))
            node = i64(parents[node])
        ends[0] = i32(len(labels))
        self.labels = labels
        self.depths = depths
        self.ends = ends
        self.parents = parents
        self.firsts = append(firsts, len(ids))

        # The children of each node side by side, for following one literal without hopping through the preorder.
        parent_array = np.frombuffer(memoryview(parents), np.int32)[1:]
        children = np.argsort(parent_array, kind="stable").astype(np.int32) + 1
        child_counts = np.bincount(parent_array + 1, minlength=len(labels) + 1)
        self.children = vec[i32](children)
        self.child_starts = vec[i32](np.cumsum(child_counts).astype(np.int32))
        self.child_labels: bytes = np.frombuffer(memoryview(labels), np.uint8)[children].tobytes()

    def child(self, node: i64, byte: i64) -> i64:
        """The node below `node` by `byte`, or -1."""
        slot = find_byte(self.child_labels, i64(self.child_starts[node]), i64(self.child_starts[node + 1]), byte)
        return -1 if slot < 0 else i64(self.children[slot])

    def has_children(self, node: i64) -> bool:
        return i64(self.ends[node]) > node + 1

    def path(self, node: i64) -> bytes:
        token = self.tokens[self.sorted_ids[i64(self.firsts[node])]] or b""
        return token[: self.depths[node]]

    def add_tokens_at(self, ids: vec[i32], node: i64) -> vec[i32]:
        for rank in range(i64(self.firsts[node]), i64(self.firsts[node + 1])):
            ids = append(ids, self.sorted_ids[rank])
        return ids

    def tokens_under(self, node: i64) -> vec[i32]:
        """The tokens that end at `node` or below it."""
        return self.sorted_ids[i64(self.firsts[node]) : i64(self.firsts[i64(self.ends[node])])]

    def fewest_tokens(self, text: bytes) -> list[int] | None:
        """A shortest list of tokens that spells `text`, if there is one."""
        size: i64 = len(text)
        impossible = i32(size + 1)
        counts = vec[i32]([impossible] * size + [0])
        choices = vec[i32]([0] * size)
        for start in range(size - 1, -1, -1):
            node: i64 = 0
            for position in range(start, size):
                node = self.child(node, text[position])
                if node < 0:
                    break
                if self.firsts[node] < self.firsts[node + 1] and counts[position + 1] < counts[start]:
                    counts[start] = counts[position + 1] + 1
                    choices[start] = i32(node)
        if counts[0] >= impossible:
            return None
        tokens: list[int] = []
        offset: i64 = 0
        while offset < size:
            tokens.append(self.sorted_ids[i64(self.firsts[i64(choices[offset])])])
            offset += i64(self.depths[i64(choices[offset])])
        return tokens


def find_byte(labels: bytes, start: i64, stop: i64, byte: i64) -> i64:
    """The index of `byte` in the sorted `labels[start:stop]`, or -1."""
    while start < stop:
        middle = (start + stop) >> 1
        label: i64 = labels[middle]
        if label == byte:
            return middle
        if label < byte:
            start = middle + 1
        else:
            stop = middle
    return -1
