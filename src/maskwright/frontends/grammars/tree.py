"""What both dialects are read into. It knows no vocabulary and never changes, so it can be kept and shared."""

from typing import Final

from maskwright.automata.ranges import CODE_POINTS, Ranges
from maskwright.automata.term import UNBOUNDED
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.specs import JsonSchema

IGNORED: Final = "%ignore"  # names the rule for what may stand between Lark's terminals

_NO_PARTS: Final[list["Node"]] = []


class Node:
    """`offset` is its place in the source, for errors."""

    def __init__(self, parts: list["Node"], offset: int) -> None:
        self.parts = parts
        self.offset = offset
        self.depth = 0
        for part in parts:
            if part.depth >= self.depth:
                self.depth = part.depth + 1

    def with_parts(self, parts: list["Node"]) -> "Node":
        """The same kind of node over other parts."""
        return self


class Text(Node):
    def __init__(self, text: str, offset: int) -> None:
        super().__init__(_NO_PARTS, offset)
        self.text = text


class Characters(Node):
    def __init__(self, members: Ranges, offset: int) -> None:
        super().__init__(_NO_PARTS, offset)
        self.members = members


class Pattern(Node):
    """A regex in Python's syntax."""

    def __init__(self, pattern: str, flags: str, offset: int) -> None:
        super().__init__(_NO_PARTS, offset)
        self.pattern = pattern
        self.flags = flags


class Substring(Node):
    """Any run of neighbouring chunks."""

    def __init__(self, chunks: list[str], offset: int) -> None:
        super().__init__(_NO_PARTS, offset)
        self.chunks = chunks


class Tokens(Node):
    """One whole token: the one written `name`, or one with an id in `ids`, or if `negated` any other."""

    def __init__(self, name: str, ids: Ranges, negated: bool, offset: int) -> None:
        super().__init__(_NO_PARTS, offset)
        self.name = name
        self.ids = ids
        self.negated = negated


class Json(Node):
    def __init__(self, spec: JsonSchema, offset: int) -> None:
        super().__init__(_NO_PARTS, offset)
        self.spec = spec


class Name(Node):
    def __init__(self, name: str, offset: int) -> None:
        super().__init__(_NO_PARTS, offset)
        self.name = name


class Series(Node):
    """Its parts, one after another."""

    def with_parts(self, parts: list[Node]) -> Node:
        return Series(parts, self.offset)


class Either(Node):
    """Any one of its parts."""

    def with_parts(self, parts: list[Node]) -> Node:
        return Either(parts, self.offset)


class Repeated(Node):
    def __init__(self, body: Node, least: int, most: int) -> None:
        super().__init__([body], body.offset)
        self.least = least
        self.most = most

    def with_parts(self, parts: list[Node]) -> Node:
        return Repeated(parts[0], self.least, self.most)


class Both(Node):
    """What all its parts match. They must be regular, like those of the nodes below."""

    def with_parts(self, parts: list[Node]) -> Node:
        return Both(parts, self.offset)


class Without(Node):
    """Any text that its one part does not match."""

    def with_parts(self, parts: list[Node]) -> Node:
        return Without(parts, self.offset)


class Shortest(Node):
    """The texts of its one part that do not begin with a shorter one."""

    def with_parts(self, parts: list[Node]) -> Node:
        return Shortest(parts, self.offset)


class Limited(Node):
    """Its one part, in at most so many characters and tokens."""

    def __init__(self, body: Node, characters: int, tokens: int, offset: int) -> None:
        super().__init__([body], offset)
        self.characters = characters
        self.tokens = tokens

    def with_parts(self, parts: list[Node]) -> Node:
        return Limited(parts[0], self.characters, self.tokens, self.offset)


ANY_CHARACTER: Final = Characters((0, CODE_POINTS), 0)
ANY_TEXT: Final = Repeated(ANY_CHARACTER, 0, UNBOUNDED)


class Rules:
    """A whole grammar."""

    def __init__(self, source: str, bodies: dict[str, Node], start: str) -> None:
        self.source = source
        self.bodies = bodies
        self.start = start

    def error(self, cause: str, node: Node) -> ConstraintError:
        return error_in_text(cause, self.source, node.offset)


def names_in(node: Node) -> list[Name]:
    """The references under `node`, in the order written."""
    found: list[Name] = []
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, Name):
            found.append(node)
        for index in range(len(node.parts) - 1, -1, -1):
            pending.append(node.parts[index])
    return found
