"""How characters are written as bytes, in plain UTF-8 and inside a JSON string, as small decoding graphs."""

from __future__ import annotations

from typing import Final

from maskwright.automata import ranges
from maskwright.automata.ranges import CODE_POINTS, Ranges

CLOSING_QUOTE: Final = CODE_POINTS  # the end of a JSON string, as one more character
_HEX_DIGITS: Final = b"0123456789abcdefABCDEF"
_SHORT_ESCAPES: Final = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Edge:
    """A byte narrows the value to [start, stop). `step` reads the rest of it, counted from `origin`."""

    def __init__(self, start: int, stop: int, origin: int, step: Step | None) -> None:
        self.start = start
        self.stop = stop
        self.origin = origin
        self.step = step
        self.reachable: Ranges = (start, stop)  # the values that the remaining bytes can spell
        if step is not None:
            self.reachable = ranges.window(step.reachable, start - origin, stop - origin, -origin)


class Step:
    """A point inside or between characters. Bytes that no token has are left out."""

    def __init__(self, edges: dict[int, Edge], usable_bytes: bytes) -> None:
        self.edges = {byte: edge for byte, edge in edges.items() if byte in usable_bytes and edge.reachable}
        self.verbatim = bytes([byte in self.edges and _is_verbatim(byte, edges[byte]) for byte in range(128)])
        self.other_bytes = bytes([byte for byte in self.edges if byte >= 128 or not self.verbatim[byte]])
        self.reachable = ranges.from_pairs(
            [
                (edge.reachable[index], edge.reachable[index + 1] - 1)
                for edge in self.edges.values()
                for index in range(0, len(edge.reachable), 2)
            ]
        )

    def spell(self, value: int) -> bytes:
        """The fewest bytes that write a reachable value."""
        if value < 128 and self.verbatim[value]:
            return bytes([value])
        spellings = [
            bytes([byte]) + (b"" if edge.step is None else edge.step.spell(value - edge.origin))
            for byte, edge in self.edges.items()
            if ranges.contains(edge.reachable, value)
        ]
        return min(spellings, key=len)


def _is_verbatim(byte: int, edge: Edge) -> bool:
    return edge.step is None and edge.start == byte


def utf8(usable_bytes: bytes, characters: Ranges) -> Step:
    """`characters` are those that tokens can spell."""
    return Step(_utf8_edges(usable_bytes, characters), usable_bytes)


def json_string(usable_bytes: bytes, characters: Ranges) -> Step:
    """The inside of a JSON string and its closing quote. An escaped surrogate comes only as half of a pair."""
    edges = {byte: edge for byte, edge in _utf8_edges(usable_bytes, characters).items() if byte >= 0x20}
    edges[ord('"')] = _single(CLOSING_QUOTE)
    escapes = {ord(letter): _single(ord(character)) for letter, character in _SHORT_ESCAPES.items()}
    escapes[ord("u")] = _passing(_unicode_escape(usable_bytes))
    edges[ord("\\")] = _passing(Step(escapes, usable_bytes))
    return Step(edges, usable_bytes)


def _single(value: int) -> Edge:
    return Edge(value, value + 1, value, None)


def _passing(step: Step) -> Edge:
    return Edge(0, CODE_POINTS, 0, step)


def _block(start: int, bits: int, step: Step | None) -> Edge:
    return Edge(start, start + (1 << bits), start, step)


def _utf8_edges(usable_bytes: bytes, characters: Ranges) -> dict[int, Edge]:
    edges = {byte: _single(byte) for byte in range(0x80)}
    tail: Step | None = None
    # Per length: the first lead byte, and the values that need that many bytes.
    for bits, lead, least, limit in ((6, 0xC0, 0x80, 0x800), (12, 0xE0, 0x800, 0x10000), (18, 0xF0, 0x10000, 0x110000)):
        tail = Step({0x80 + digit: _block(digit << (bits - 6), bits - 6, tail) for digit in range(64)}, usable_bytes)
        for origin in range(least >> bits << bits, limit, 1 << bits):
            edge = Edge(max(origin, least), min(origin + (1 << bits), limit), origin, tail)
            edge.reachable = ranges.intersection(edge.reachable, characters)
            edges[lead + (origin >> bits)] = edge
    return edges


def _hex_edges(first: int, last: int, start: int, bits: int, step: Step | None) -> dict[int, Edge]:
    """Digit `first` begins at `start`, and each digit covers 2**bits values."""
    digits = {byte: int(chr(byte), 16) for byte in _HEX_DIGITS}
    return {
        byte: _block(start + ((digit - first) << bits), bits, step)
        for byte, digit in digits.items()
        if first <= digit <= last
    }


def _unicode_escape(usable_bytes: bytes) -> Step:
    """What follows `\\u`."""
    one_digit = Step(_hex_edges(0, 15, 0, 0, None), usable_bytes)
    two_digits = Step(_hex_edges(0, 15, 0, 4, one_digit), usable_bytes)
    three_digits = Step(_hex_edges(0, 15, 0, 8, two_digits), usable_bytes)
    pair = Step(_hex_edges(0xC, 0xF, 0, 8, two_digits), usable_bytes)
    for spellings in (b"dD", b"u", b"\\"):
        pair = Step(dict.fromkeys(spellings, _passing(pair)), usable_bytes)
    for bits in (10, 14):
        pair = Step(_hex_edges(0, 15, 0, bits, pair), usable_bytes)
    after_d = Step(_hex_edges(0, 7, 0xD000, 8, two_digits) | _hex_edges(8, 0xB, 0x10000, 18, pair), usable_bytes)
    return Step(_hex_edges(0, 15, 0, 12, three_digits) | dict.fromkeys(b"dD", _passing(after_d)), usable_bytes)
