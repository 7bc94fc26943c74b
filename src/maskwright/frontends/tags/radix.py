"""Many markers, each with what follows it, as a radix tree that grows only along the paths taken."""

from typing import Final

from maskwright.engine.arena import Arena
from maskwright.engine.grammar import NEVER, Expr, Lazy, either, sequence
from maskwright.frontends.grammars.markers import marker, special_texts

_MAX_BUDGETED: Final = 32  # a token budget looks for the shortest output among this many


class Entry:
    def __init__(self, text: str, following: Expr) -> None:
        self.text = text
        self.following = following
        self.specials: list[tuple[int, int, int]] | None = None


def marker_tree(arena: Arena, entries: list[Entry]) -> Expr:
    usable = [entry for entry in entries if entry.following is not NEVER and _can_write(arena, entry.text)]
    if len(usable) > 1:
        return _Branch(arena, usable, 0)
    return _rest(arena, usable[0], 0) if usable else NEVER


def _can_write(arena: Arena, text: str) -> bool:
    return arena.spells_everything or arena.can_spell(text.encode()) or marker(arena, text) is not NEVER


def _rest(arena: Arena, entry: Entry, offset: int) -> Expr:
    return sequence(marker(arena, entry.text[offset:]), entry.following)


class _Branch(Lazy):
    """Entries that agree on `offset` characters. No edge ends inside a special token's text."""

    def __init__(self, arena: Arena, entries: list[Entry], offset: int) -> None:
        super().__init__()
        self.arena = arena
        self.entries = entries
        self.offset = offset

    def build(self) -> Expr:
        self.arena.meter.spend(len(self.entries))
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries:
            groups.setdefault(entry.text[self.offset : self._first_stop(entry)], []).append(entry)
        options: list[Expr] = []
        for head, group in groups.items():
            if len(group) == 1 or not head:
                options.extend([_rest(self.arena, entry, self.offset) for entry in group])
            else:
                stop = self._shared_stop(group)
                edge = marker(self.arena, group[0].text[self.offset : stop])
                options.append(sequence(edge, _Branch(self.arena, group, stop)))
        return either(options)

    def shortest(self) -> Expr:
        ranks = sorted([(len(entry.text), index) for index, entry in enumerate(self.entries)])
        return either([_rest(self.arena, self.entries[index], self.offset) for _, index in ranks[:_MAX_BUDGETED]])

    def _specials(self, entry: Entry) -> list[tuple[int, int, int]]:
        if entry.specials is None:
            entry.specials = special_texts(self.arena).find_all(entry.text)
        return entry.specials

    def _first_stop(self, entry: Entry) -> int:
        """The first place after `offset` where an edge may end."""
        stop = self.offset + 1
        for start, special_stop, _ in self._specials(entry):
            if start < stop < special_stop:
                stop = special_stop
        return stop

    def _shared_stop(self, group: list[Entry]) -> int:
        """The last place where an edge of the whole group may end."""
        texts = [entry.text for entry in group]
        first = min(texts)
        last = max(texts)
        stop = self.offset
        while stop < len(first) and first[stop] == last[stop]:
            stop += 1
        spans = {(start, special_stop) for entry in group for start, special_stop, _ in self._specials(entry)}
        for start, special_stop in sorted(spans, reverse=True):
            if start < stop < special_stop:
                stop = start
        return stop
