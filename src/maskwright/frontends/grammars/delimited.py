"""Text that runs up to the first delimiter.

The delimiter stays a literal of its own, so that it can name a special token and the text before it is one
lexeme, whatever follows.
"""

from typing import Final

from maskwright.frontends.grammars.tree import (
    ANY_CHARACTER,
    ANY_TEXT,
    Both,
    Either,
    Node,
    Series,
    Shortest,
    Text,
    Without,
)
from maskwright.limits import Meter

_LONGEST_DELIMITER: Final = 1000  # finding overlaps is quadratic, so a longer one stays inside the lexeme


class Overlaps:
    """With the marker "aa", text that ends in "a" cannot come before it: the marker would have come sooner."""

    def __init__(self, meter: Meter, markers: list[str]) -> None:
        self._meter = meter
        self._heads: dict[str, list[str]] = {}  # by the rest of the marker
        firsts = {text[0] for text in markers}
        for text in markers:
            meter.spend(1 + (len(text) >> 4))
            for cut in range(1, len(text)):
                if text[cut] in firsts:
                    meter.spend(1 + (len(text) >> 4))
                    self._heads.setdefault(text[cut:], []).append(text[:cut])

    def endings_before(self, following: list[str]) -> list[str]:
        """The ends of a text that one of `following`, which are among the markers, would complete to a marker."""
        endings: set[str] = set()
        if self._heads:
            for text in following:
                self._meter.spend(len(text) * (1 + (len(text) >> 8)))
                for size in range(1, len(text) + 1):
                    heads = self._heads.get(text[:size], [])
                    self._meter.spend(len(heads))
                    endings.update(heads)
        return sorted(endings)

    def groups(self, following: list[str]) -> list[list[str]]:
        """Those of `following` that can come after the same texts stand together."""
        by_endings: dict[tuple[str, ...], list[str]] = {}
        for text in following:
            by_endings.setdefault(tuple(self.endings_before([text])), []).append(text)
        return list(by_endings.values())


def holds_any(meter: Meter, text: str, others: list[str]) -> bool:
    meter.spend(len(others) * (64 + len(text)) >> 10)
    return any(other in text for other in others)


def shortest_match(meter: Meter, node: Shortest) -> Node:
    """What `node` means, in terms of the other kinds."""
    body = node.parts[0]
    offset = node.offset
    last = body.parts[-1] if isinstance(body, Series) and body.parts else body
    if last is body or not isinstance(last, Text) or not 0 < len(last.text) <= _LONGEST_DELIMITER:
        return Both([body, Without([Series([body, ANY_CHARACTER, ANY_TEXT], offset)], offset)], offset)
    endings = Overlaps(meter, [last.text]).endings_before([last.text])
    return Series([text_before(Series(body.parts[:-1], offset), [last.text], endings), last], offset)


def text_before(lead: Node, delimiters: list[str], endings: list[str]) -> Node:
    """The texts of `lead` that do not begin with a `lead` and a delimiter, nor are a `lead` and one of `endings`."""
    offset = lead.offset
    whole: list[Node] = [Text(delimiter, offset) for delimiter in delimiters]
    rests: list[Node] = [Series([Either(whole, offset), ANY_TEXT], offset), *[Text(text, offset) for text in endings]]
    return Both([lead, Without([Series([lead, Either(rests, offset)], offset)], offset)], offset)
