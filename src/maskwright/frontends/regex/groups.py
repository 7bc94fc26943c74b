"""The capturing groups of a pattern, and the expressions that refer to them."""

from maskwright.automata.expressions import Expression
from maskwright.automata.term import UNBOUNDED


class Groups:
    """Only a group that is referred to matters. A first reading finds those, and a second one keeps them."""

    def __init__(self) -> None:
        self.count = 0
        self.names: dict[str, int] = {}  # 0 where several groups share the name
        self.is_complete = False  # the first reading is over
        self.mentioned: set[str] = set()  # names and numbers, as references spell them
        self.referenced: set[int] = set()

    def may_exist(self, number: int) -> bool:
        return not self.is_complete or number <= self.count

    def number_of(self, name: str) -> int:
        """0 unless exactly one group has this name or number."""
        if name.isascii() and name.isdigit() and len(name) < 10:
            return int(name) if int(name) <= self.count else 0
        return self.names.get(name, 0)

    def complete(self) -> None:
        self.is_complete = True
        self.referenced = {self.number_of(name) for name in self.mentioned}


class Capture(Expression):
    def __init__(self, group: int, body: Expression) -> None:
        super().__init__([body], body.shortest, body.longest)
        self.group = group
        self.is_algebraic = False


class Reference(Expression):
    """Without parts, a backreference. With two, a conditional: one for when the group is set, one for when not."""

    def __init__(self, group: int, offset: int, flags: int, parts: list[Expression]) -> None:
        super().__init__(parts, 0, UNBOUNDED)
        self.group = group
        self.offset = offset
        self.flags = flags
        self.is_algebraic = False
