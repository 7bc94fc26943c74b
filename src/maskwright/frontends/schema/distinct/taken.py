"""What follows an undeclared key or a unique item, which is read back from the output."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from maskwright.engine.grammar import NEVER, Expr, Lazy, Reflection, Undecided, either, sequence
from maskwright.frontends.schema.distinct.history import History
from maskwright.frontends.schema.distinct.outlines import start_of_member
from maskwright.frontends.schema.machine import Position
from maskwright.frontends.schema.objects import ObjectMachine

if TYPE_CHECKING:
    from maskwright.frontends.schema.grammar import Text

_LONG_VALUE: Final = 200


class Taken(Reflection):
    """Just after an undeclared key or a unique item, which may not come again."""

    def __init__(self, text: Text, member: Position, history: History) -> None:
        super().__init__()
        self.text = text
        self.member = member
        self.history = history
        self._resolved: dict[object, Expr] = {}
        self._outline: Expr | None = None

    def resolve(self, text: bytearray) -> Expr:
        value = self.text.taken(text)
        key = value if isinstance(value, str) else (repr(value),)
        found = self._resolved.get(key)
        if found is None:
            size = len(key if isinstance(key, str) else key[0])
            if size > _LONG_VALUE:  # it is tried again and again while it grows, and each try is kept
                self.text.grammar.arena.meter.nbytes += 3 * size
            found = self._resolved[key] = self.text.after_taking(self.member, _RestAfter(self, value))
        return found

    def outline(self) -> Expr:
        """Values of one pool are interchangeable, so which was taken matters only inside the next member."""
        if self._outline is None:
            self._outline = self.text.after_taking(self.member, RestOutline(self))
        return self._outline

    def position(self) -> Position:
        return self.text.machine.after(self.member)

    def next_members(self) -> list[Position]:
        machine = self.text.machine
        return [member for member in machine.members(self.position()) if machine.is_live(member)]

    def costliest(self, member: Position) -> Expr:
        """`member` and the rest, at their worst: as if the cheapest value were gone, and yet had to be written."""
        text = self.text
        cheapest = text.grammar.unused.first(text.machine.pool(self.member.pool), self.history)
        return sequence(
            text.spell_from(self.member.pool, cheapest), text.shortest_member(member, self.history.add(cheapest))
        )


class _RestAfter(Lazy):
    """Puts off extending the history, since most values that get this far are only being tried."""

    def __init__(self, taken: Taken, value: object) -> None:
        super().__init__()
        self.taken = taken
        self.value = value

    def build(self) -> Expr:
        return self.taken.text.rest(self.taken.position(), self.taken.history.add(self.value))


class RestOutline(Lazy):
    def __init__(self, taken: Taken) -> None:
        super().__init__()
        self.taken = taken

    def build(self) -> Expr:
        text = self.taken.text
        position = self.taken.position()
        members: list[Position] = []
        if isinstance(text.machine, ObjectMachine):  # all keys start alike, and there may be thousands of names
            members = [member for member in text.machine.undeclared(position) if text.machine.is_live(member)]
        members = members or self.taken.next_members()
        more = self.start_of_member(members) if members else NEVER
        return either([more, text.marks.close]) if text.machine.can_end(position) else more

    def start_of_member(self, members: list[Position]) -> Expr:
        return start_of_member(self.taken.text, members, NextMember(self.taken))

    def shortest(self) -> Expr:
        text = self.taken.text
        member = text.machine.next_of_witness(self.taken.position())
        if member is None:
            return text.marks.close
        return sequence(text.marks.comma, sequence(text.lead(), self.taken.costliest(member)))


class NextMember(Undecided):
    def __init__(self, taken: Taken) -> None:
        super().__init__()
        self.taken = taken

    def costliest(self) -> Expr:
        outcomes = [self.taken.text.machine.next_of_witness(member) for member in self.taken.next_members()]
        return either([self.taken.costliest(outcome) for outcome in outcomes if outcome is not None])
