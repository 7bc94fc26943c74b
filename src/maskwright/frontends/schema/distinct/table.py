"""A map that never changes, so that every fork and every token that is only tried can have its own."""

from __future__ import annotations

from typing import Final, Generic, TypeVar

Value = TypeVar("Value")

_BITS: Final = 3
_FANOUT: Final = 1 << _BITS
_MAX_LEAF: Final = 5
_HASH_BITS: Final = 60


class Table(Generic[Value]):
    """A hash trie: `put` copies one path, and shares the rest. A node has `entries` or `slots`."""

    def __init__(self, entries: dict[str, Value] | None = None, slots: list[Table[Value] | None] | None = None) -> None:
        self._entries = entries
        self._slots = slots

    def get(self, key: str) -> Value | None:
        code = hash(key)
        node: Table[Value] | None = self
        while node is not None and node._slots is not None:
            node = node._slots[code & _FANOUT - 1]
            code >>= _BITS
        return None if node is None or node._entries is None else node._entries.get(key)

    def put(self, key: str, value: Value, shift: int = 0) -> Table[Value]:
        if self._slots is not None:
            slots = self._slots.copy()
            index = hash(key) >> shift & _FANOUT - 1
            below = slots[index]
            slots[index] = Table({key: value}) if below is None else below.put(key, value, shift + _BITS)
            return Table(None, slots)
        entries = {} if self._entries is None else self._entries.copy()
        entries[key] = value
        if len(entries) <= _MAX_LEAF or shift >= _HASH_BITS:
            return Table(entries)
        node: Table[Value] = Table(None, [None] * _FANOUT)
        for name, entry in entries.items():
            node = node.put(name, entry, shift)
        return node
