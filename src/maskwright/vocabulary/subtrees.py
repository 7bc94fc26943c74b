"""Which classes of characters each subtree of the token trie holds, so that a walk can take it whole."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i32, i64

from maskwright.automata import ranges
from maskwright.automata.ranges import Ranges
from maskwright.vocabulary.trie import TokenTrie

BITS_PER_WORD: Final = 62  # a set of classes is two words, each small enough never to be boxed

# Beyond ASCII, the classes follow what patterns tell apart: odd spaces, and the letters of each large script.
_ODD_SPACES: Final = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_SCRIPTS: Final = (
    ((0xC0, 0xD6), (0xD8, 0xF6), (0xF8, 0xFF)),
    ((0x100, 0x24F), (0x1E00, 0x1EFF)),
    ((0x386, 0x386), (0x388, 0x38A), (0x38C, 0x38C), (0x38E, 0x3A1), (0x3A3, 0x3CE)),
    ((0x410, 0x42F),),
    ((0x430, 0x44F),),
    ((0x400, 0x40F), (0x450, 0x481)),
    ((0x5D0, 0x5EA), (0x620, 0x64A), (0x671, 0x6D3)),
    ((0x900, 0xDFF),),
    ((0xE00, 0xE7F),),
    ((0x3041, 0x3096), (0x30A1, 0x30FA), (0x30FC, 0x30FC)),
    ((0x4E00, 0x9FFF),),
    ((0xAC00, 0xD7A3),),
    ((0x10000, 0x1FFFF),),
    ((0x20000, 0x10FFFF),),
)


def _make_classes() -> list[Ranges]:
    classes = [(code, code + 1) for code in (9, 10, 13, *range(0x20, 0x7F))]
    wide = [ranges.of(_ODD_SPACES), *[ranges.from_pairs(pairs) for pairs in _SCRIPTS]]
    rest = ranges.SCALAR_VALUES
    for members in [*classes, *wide]:
        rest = ranges.difference(rest, members)
    return [*classes, *wide, ranges.window(rest, 0, 0x80, 0), ranges.window(rest, 0x80, ranges.CODE_POINTS, 0)]


_CLASSES: Final = _make_classes()
_MALFORMED: Final = len(_CLASSES)  # in no set
# The least value that needs each number of continuation bytes.
_LEAST_CODES: Final = (0, 0x80, 0x800, 0x10000)


def classes_within(members: Ranges) -> tuple[int, int]:
    """The two words that hold a bit for each class that lies wholly in `members`."""
    bits = 0
    for index, wanted in enumerate(_CLASSES):
        if ranges.window(members, wanted[0], wanted[-1], 0) == wanted or (
            len(wanted) > 2 and not ranges.difference(wanted, members)
        ):
            bits |= 1 << index
    return bits & ((1 << BITS_PER_WORD) - 1), bits >> BITS_PER_WORD


class Subtrees:
    """All that a walk reads of a node, side by side, since it hops from sibling to sibling: four words a node.

    They are its depth, the most bytes down to a leaf, and its byte; the end of its subtree, and the rank of its
    first token; and the two words for the classes of all characters below it. One more record closes the last node.
    """

    def __init__(self, trie: TokenTrie) -> None:
        count = len(trie.labels)
        records = vec[i64]([0] * (4 * count + 4))
        heights = vec[i32]([0] * count)
        own = _own_classes(trie)
        records[4 * count + 1] = len(trie.sorted_ids)
        for node in range(i64(count) - 1, 0, -1):
            records[4 * node] = i64(trie.depths[node]) << 36 | i64(heights[node]) << 8 | i64(trie.labels[node])
            records[4 * node + 1] = i64(trie.ends[node]) << 32 | i64(trie.firsts[node])
            parent = i64(trie.parents[node])
            records[4 * parent + 2] |= records[4 * node + 2]
            records[4 * parent + 3] |= records[4 * node + 3]
            index = i64(own[node])
            if index >= BITS_PER_WORD:
                records[4 * parent + 3] |= 1 << (index - BITS_PER_WORD)
            elif index >= 0:
                records[4 * parent + 2] |= 1 << index
            if heights[node] >= heights[parent]:
                heights[parent] = heights[node] + 1
        self.records = records


def _own_classes(trie: TokenTrie) -> vec[i32]:
    """The class of the character that each node ends; -1 inside a character that goes on below."""
    class_of = vec[i32]([0] * 0x20001)  # the last entry stands for all higher planes
    for index, members in enumerate(_CLASSES):
        for bound in range(0, len(members), 2):
            for member in range(members[bound], min(members[bound + 1], len(class_of))):
                class_of[member] = index
    count = len(trie.labels)
    own = vec[i32]([-1] * count)
    # The character so far: its bits, its continuation bytes in all, and those that are still missing.
    codes = vec[i32]([0] * count)
    lengths = vec[i32]([0] * count)
    missing = vec[i32]([0] * count)
    for node in range(1, count):
        parent = i64(trie.parents[node])
        byte = i32(trie.labels[node])
        if byte < 0x80 and missing[parent] == 0:
            own[node] = class_of[i64(byte)]
            continue
        if (byte & 0xC0 == 0x80) != (missing[parent] > 0) or byte >= 0xF8:
            own[node] = _MALFORMED
            continue
        if missing[parent] > 0:
            codes[node] = codes[parent] << 6 | byte & 0x3F
            lengths[node] = lengths[parent]
            missing[node] = missing[parent] - 1
        else:
            lengths[node] = missing[node] = 1 if byte < 0xE0 else 2 if byte < 0xF0 else 3
            codes[node] = byte & (0x3F >> lengths[node])
        if missing[node] == 0 or not trie.has_children(node):  # a leaf stands for the first character it could be
            shift = 6 * int(missing[node])
            code = max(int(codes[node]) << shift, _LEAST_CODES[int(lengths[node])])
            is_valid = code >> shift == int(codes[node]) and ranges.contains(ranges.SCALAR_VALUES, code)
            own[node] = class_of[min(code, len(class_of) - 1)] if is_valid else _MALFORMED
    return own
