"""The options in brackets after a rule's name, which llguidance and xgrammar share."""

from typing import Final

from maskwright.automata.term import UNBOUNDED
from maskwright.frontends.grammars.reader import Reader
from maskwright.frontends.grammars.tree import Limited, Node, Series, Shortest

_REFUSED: Final = {
    "stop": "it hides text from the output; use suffix or lazy",
    "temperature": "a mask cannot change how tokens are sampled",
}


class Attributes:
    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.is_lazy = False
        self.suffix: Node | None = None
        self.max_characters = UNBOUNDED
        self.max_tokens = UNBOUNDED

    @property
    def is_limited(self) -> bool:
        return self.max_characters < UNBOUNDED or self.max_tokens < UNBOUNDED

    @property
    def makes_lexeme(self) -> bool:
        return self.is_lazy or self.is_limited

    def applied_to(self, body: Node) -> Node:
        if self.suffix is not None:
            body = Series([body, self.suffix], body.offset)
        if self.is_lazy:
            body = Shortest([body], self.offset)
        return Limited(body, self.max_characters, self.max_tokens, self.offset) if self.is_limited else body


def read_attributes(reader: Reader) -> Attributes | None:
    if not reader.take("["):
        return None
    attributes = Attributes(reader.position)
    while True:
        _read_attribute(reader, attributes)
        if not reader.take(","):
            reader.expect("]")
            return attributes


def _read_attribute(reader: Reader, attributes: Attributes) -> None:
    name = reader.name("an attribute")
    start = reader.position - len(name)
    if name == "lazy":
        attributes.is_lazy = True
    elif name == "suffix":
        reader.expect("=")
        attributes.suffix = reader.atom(reader.skip_blanks())
        attributes.is_lazy = True
    elif name == "max_tokens":
        reader.expect("=")
        attributes.max_tokens = reader.number()
    elif name == "max_chars":
        reader.expect("=")
        attributes.max_characters = reader.number()
    elif name in ("capture", "stop_capture"):  # they label a part of the output and leave it unchanged
        if reader.take("="):
            if reader.skip_blanks() != '"':
                raise reader.unexpected("a string")
            reader.quoted()
    elif name in _REFUSED:
        raise reader.error_at(f"the attribute {name} is not supported: {_REFUSED[name]}", start)
    else:
        raise reader.error_at(f"there is no attribute {name}", start)
