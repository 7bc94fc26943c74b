"""How an outline ends. Tokens that read past it are checked one by one at every step, so it lets few through."""

from __future__ import annotations

from typing import TYPE_CHECKING

from librt.vecs import extend, vec
from mypy_extensions import i32, i64, mypyc_attr

from maskwright.engine.arena import Arena
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import NO_BYTE, Expr, Lexeme, Undecided, chain, sequence
from maskwright.frontends.schema.machine import Position
from maskwright.frontends.schema.numbers import NO_NUMBERS
from maskwright.frontends.schema.objects import ObjectMachine

if TYPE_CHECKING:
    from maskwright.frontends.schema.distinct.unused import Unused
    from maskwright.frontends.schema.grammar import Text


def start_of_member(text: Text, members: list[Position], end: Undecided) -> Expr:
    """The comma before one of some live members, and as much of it as is sure."""
    if isinstance(text.machine, ObjectMachine):
        return chain([text.marks.comma, text.lead(), end])
    return sequence(text.marks.comma, start_of_value(text, members, end))


def start_of_value(text: Text, members: list[Position], end: Undecided) -> Expr:
    grammar = text.grammar
    starts: set[int] = set()
    for member in members:
        assert member.value is not None
        values = grammar.algebra.values(member.value)
        starts.update([spelling[0] for spelling in grammar.solver.atoms(values)])
        starts.update(b"" if values.numbers is NO_NUMBERS else b"-0123456789")
        starts.update(b"" if values.strings.is_void(grammar.algebra.terms) else b'"')
        starts.update((b"[" if values.arrays else b"") + (b"{" if values.objects else b""))
    first_bytes = bytes(sorted(starts))
    if first_bytes == b'"':
        return sequence(_Quote(grammar.unused, end), end)
    key = ("first bytes", first_bytes)
    found = grammar.arena.shared.get(key)
    if not isinstance(found, _StartingWith):
        found = grammar.arena.shared[key] = _StartingWith(first_bytes)
    return sequence(found, end)


@mypyc_attr(acyclic=True)
class _StartingWith(Lexeme):
    """Reads nothing, and passes on the tokens whose next byte is one of `first_bytes`. Only masks ever meet it."""

    def __init__(self, first_bytes: bytes) -> None:
        super().__init__(False)
        self.first_bytes = first_bytes
        self._splits: dict[Frontier, Split] = {}

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        return None, 0

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        found = self._splits.get(frontier)
        if found is None:
            entries = vec[i32]()
            for byte in self.first_bytes:
                if frontier.slot(byte) >= 0:
                    entries = extend(entries, frontier.entries(frontier.slot(byte)))
            found = self._splits[frontier] = arena.frontiers.split(vec[i32](), arena.frontiers.of(entries))
        return found

    def only_byte(self, arena: Arena) -> int:
        return NO_BYTE

    def completion(self, arena: Arena) -> bytes | int:
        return b""

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        return self.split(arena, frontier), 0


class _Quote(_StartingWith):
    """Where every value is a string."""

    def __init__(self, unused: Unused, end: Undecided) -> None:
        super().__init__(b'"')
        self.unused = unused
        self.end = end
        self._margin = -1

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        return arena.short_literal(self.first_bytes).split(arena, frontier)

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        # Inside the value, the cost of what follows it is that of an outline again: at most as much once more.
        if self._margin < 0:
            self._margin = self.unused.cost(self.end)
        split = self.split(arena, frontier)
        return (split if allowance >= self._margin else Split(None, vec[i32](), split.exits)), self._margin
