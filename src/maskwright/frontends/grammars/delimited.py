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

MAX_DELIMITER_LENGTH: Final = 1000  # finding how delimiters overlap is quadratic


def shortest_match(node: Shortest) -> Node:
    """What `node` means, in terms of the other kinds."""
    body = node.parts[0]
    offset = node.offset
    last = body.parts[-1] if isinstance(body, Series) and body.parts else body
    if last is body or not isinstance(last, Text) or not 0 < len(last.text) <= MAX_DELIMITER_LENGTH:
        return Both([body, Without([Series([body, ANY_CHARACTER, ANY_TEXT], offset)], offset)], offset)
    lead = Series(body.parts[:-1], offset)
    return Series([text_before(lead, [last.text], last.text), last], offset)


def text_before(lead: Node, delimiters: list[str], following: str) -> Node:
    """The texts of `lead` such that no `lead` and delimiter end before all of `following` is written too."""
    offset = lead.offset
    whole: list[Node] = [Text(delimiter, offset) for delimiter in delimiters]
    endings: list[Node] = [Series([Either(whole, offset), ANY_TEXT], offset)]
    for delimiter in delimiters:
        for cut in range(max(len(delimiter) - len(following) + 1, 1), len(delimiter)):
            if delimiter[cut] == following[0] and following.startswith(delimiter[cut:]):
                endings.append(Text(delimiter[:cut], offset))
    return Both([lead, Without([Series([lead, Either(endings, offset)], offset)], offset)], offset)
