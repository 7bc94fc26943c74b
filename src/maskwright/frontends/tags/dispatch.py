"""Free text in which a trigger hands over to a format."""

from __future__ import annotations

from maskwright.automata.term import UNBOUNDED
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import EMPTY, Expr, Lazy, either, loop, sequence
from maskwright.frontends.grammars.delimited import Overlaps, holds_any
from maskwright.frontends.tags.free_text import free_text
from maskwright.frontends.tags.radix import Entry, marker_tree
from maskwright.frontends.tags.tokens import other_token


class Surroundings:
    """What a format knows of the tag that it stands in."""

    def __init__(self, ends: list[str], following: list[str], end_tokens: list[int], is_call: bool) -> None:
        self.ends = ends  # free text holds none of them
        self.following = following  # the ends that come right after the format
        self.end_tokens = end_tokens
        self.is_call = is_call  # any tag may be one: hosts send a forced tool call as a bare tag

    def before_more(self) -> Surroundings:
        return Surroundings(self.ends, [], self.end_tokens, self.is_call) if self.following else self

    def in_a_call(self, repeats: bool) -> Surroundings:
        return Surroundings(self.ends, [] if repeats else self.following, self.end_tokens, True)


def text_dispatch(
    arena: Arena, calls: dict[str, list[Entry]], excluded: list[str], repeats: bool, around: Surroundings
) -> Expr:
    """`calls` has, for each trigger, the markers that start with it and what follows them."""
    markers = [*calls, *around.ends]
    before_end = Overlaps(arena.meter, markers).endings_before(around.following)
    overlaps = Overlaps(arena.meter, markers + excluded)  # an excluded text may not run into a trigger either
    again = _Again()
    by_endings: dict[tuple[str, ...], list[Expr]] = {tuple(before_end): [EMPTY]}
    allowed = [trigger for trigger in calls if not holds_any(arena.meter, trigger, excluded)]
    for triggers in overlaps.groups(allowed):
        tree = marker_tree(arena, [entry for trigger in triggers for entry in calls[trigger]])
        ways = by_endings.setdefault(tuple(overlaps.endings_before(triggers)), [])
        ways.append(sequence(tree, again) if repeats else tree)
    options: list[Expr] = []
    for endings, ways in by_endings.items():
        options.append(sequence(free_text(arena, markers + excluded, list(endings)), either(ways)))
    again.built = either(options)
    return again.built


def token_dispatch(
    arena: Arena, triggers: list[int], call: Expr, excluded: list[int], repeats: bool, around: Surroundings
) -> Expr:
    """`call` starts with one of `triggers`."""
    other = other_token(arena, frozenset(triggers + excluded + around.end_tokens))
    if repeats:
        return loop(either([other, call]), 0, UNBOUNDED)
    return sequence(loop(other, 0, UNBOUNDED), either([call, EMPTY]))


class _Again(Lazy):
    """Leads back to the free text. A `Loop` would read that text twice: as its body, and as what follows it."""
