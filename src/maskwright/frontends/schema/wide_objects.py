"""The names of a wide object as a radix tree. A thread for each would cost their number at every key."""

from __future__ import annotations

from bisect import bisect_left
from typing import TYPE_CHECKING

from maskwright.engine.grammar import NEVER, Expr, Lazy, either, sequence
from maskwright.frontends.schema.conditions import TRUE
from maskwright.frontends.schema.machine import Position
from maskwright.frontends.schema.objects import MANY_NAMES
from maskwright.frontends.schema.strings import spell_string

if TYPE_CHECKING:
    from maskwright.frontends.schema.grammar import ObjectText


class WideObject:
    """Sets of names are the bits of their slots."""

    def __init__(self, text: ObjectText) -> None:
        self.text = text
        self.machine = text.object
        self.arena = text.grammar.arena
        self.meter = text.grammar.arena.meter
        self.meter.spend(len(self.machine.names))
        ordered = sorted([(spell_string(name), slot) for slot, name in enumerate(self.machine.names)])
        self.spellings = [spelling for spelling, _ in ordered]
        self.slots = [slot for _, slot in ordered]
        self._root = _Prefix(self, 0, len(ordered), 0)
        self._checked = 0
        self._usable = 0

    def members(self, position: Position) -> Expr | None:
        """The members after the lead, where no undeclared key has come. None if only few names can."""
        machine = self.machine
        offered = machine.open_names(position) if position.condition is TRUE else 0
        if offered.bit_count() <= MANY_NAMES:
            return None
        unchecked = offered & ~self._checked
        if unchecked != 0:
            slots = [slot for slot, bit in enumerate(reversed(bin(unchecked))) if bit == "1"]
            self._usable |= self.bits([slot for slot in slots if machine.can_hold(slot)])
            self._checked |= unchecked
        undeclared = [self.text.member(each, None) for each in machine.undeclared(position) if machine.is_live(each)]
        return either([self._root.among(offered & self._usable, position), *undeclared])

    def bits(self, slots: list[int]) -> int:
        self.meter.spend(1 + (len(slots) >> 3) + (len(self.slots) >> 11))
        flags = bytearray((len(self.slots) + 7) >> 3)
        for slot in slots:
            flags[slot >> 3] |= 1 << (slot & 7)
        return int.from_bytes(flags, "little")


class _Prefix:
    """The sorted names from `start` to `stop`, which agree up to `end`; `offset` bytes of that are written."""

    def __init__(self, wide: WideObject, start: int, stop: int, offset: int) -> None:
        self.wide = wide
        self.start = start
        self.stop = stop
        self.offset = offset
        first, last = wide.spellings[start], wide.spellings[stop - 1]
        end = offset
        while end < len(first) and first[end] == last[end]:  # a spelling ends with its quote, so none starts another
            end += 1
        self.end = end
        self.names = wide.bits(wide.slots[start:stop]) if stop > start + 1 else 0
        self._children: list[_Prefix] | None = None
        self._last_names = 0
        self._last = NEVER

    def among(self, offered: int, position: Position) -> Expr:
        wide = self.wide
        wide.meter.spend(1 + (len(wide.slots) >> 13))
        is_leaf = self.stop == self.start + 1
        names = offered >> wide.slots[self.start] & 1 if is_leaf else offered & self.names
        if names == 0:
            return NEVER
        # In one run, a name leads to the same place from everywhere, so most of the tree is the same at the next key.
        if names != self._last_names or not wide.machine.is_one_run:
            following = _Member(wide, position, wide.slots[self.start]) if is_leaf else _Branches(self, names, position)
            self._last = sequence(wide.arena.literal(wide.spellings[self.start][self.offset : self.end]), following)
            self._last_names = names
        return self._last

    def children(self) -> list[_Prefix]:
        if self._children is None:
            spellings = self.wide.spellings
            children: list[_Prefix] = []
            start = self.start
            while start < self.stop:
                # No UTF-8 text holds the byte FF, so this sorts after all that share the next byte.
                stop = bisect_left(spellings, spellings[start][: self.end + 1] + b"\xff", start, self.stop)
                children.append(_Prefix(self.wide, start, stop, self.end))
                start = stop
            self._children = children
        return self._children


class _Branches(Lazy):
    def __init__(self, prefix: _Prefix, names: int, position: Position) -> None:
        super().__init__()
        self.prefix = prefix
        self.names = names
        self.position = position

    def build(self) -> Expr:
        return either([child.among(self.names, self.position) for child in self.prefix.children()])

    def shortest(self) -> Expr:
        wide = self.prefix.wide
        slot = (self.names & wide.machine.required or self.names).bit_length() - 1
        rest = wide.arena.literal(spell_string(wide.machine.names[slot])[self.prefix.end :])
        return sequence(rest, _Member(wide, self.position, slot))


class _Member(Lazy):
    """From the colon on."""

    def __init__(self, wide: WideObject, position: Position, slot: int) -> None:
        super().__init__()
        self.wide = wide
        self.position = position
        self.slot = slot

    def build(self) -> Expr:
        return self.wide.text.value(self.wide.machine.plain_member(self.position, self.slot), None)
