"""The keys or items that a container has used, and what is worked out from them, one value at a time."""

from __future__ import annotations

from typing import Final, Generic, TypeVar, cast

from maskwright.engine.exclusion import WordSet
from maskwright.frontends.schema.constants import identity
from maskwright.frontends.schema.distinct.table import Table

State = TypeVar("State")


class Fold(Generic[State]):
    """Something that follows from a history. A state must never change: histories share them."""

    def __init__(self, initial: State) -> None:
        self.initial = initial

    def step(self, state: State, history: History) -> State:
        """The state of `history`, given that of the history before its last value."""
        raise NotImplementedError


class History:
    """An immutable list of JSON values. Adding costs nothing, since most values are only being tried."""

    def __init__(self, earlier: History | None, last: object, words: WordSet | None = None) -> None:
        self.earlier = earlier
        self.last = last
        self.size: int = 0 if earlier is None else earlier.size + 1
        self._words = words
        self._states: dict[object, object] | None = None

    def add(self, value: object) -> History:
        return History(self, value)

    def values(self) -> list[object]:
        found: list[object] = []
        history = self
        while history.earlier is not None:
            found.append(history.last)
            history = history.earlier
        return found[::-1]

    def fold(self, fold: Fold[State]) -> State:
        """Goes on from the latest history that has the state already."""
        missing: list[History] = []
        state = fold.initial
        history = self
        while history.earlier is not None:
            if history._states is not None and fold in history._states:
                state = cast(State, history._states[fold])
                break
            missing.append(history)
            history = history.earlier
        for history in reversed(missing):
            state = fold.step(state, history)
            if history._states is None:
                history._states = {}
            history._states[fold] = state
        return state

    def contains(self, value: object) -> bool:
        return self.size != 0 and self.fold(_MEMBERS).get(identity(value, True)) is not None

    @property
    def words(self) -> WordSet:
        """The strings, after those that the blank history was given. A second successor of a set must copy it."""
        missing: list[History] = []
        history = self
        while history._words is None and history.earlier is not None:
            missing.append(history)
            history = history.earlier
        words = history._words or WordSet.of([])
        for history in reversed(missing):
            words = history._words = words.add(history.last) if isinstance(history.last, str) else words
        return words


def blank_history(barred: WordSet | None = None) -> History:
    return History(None, None, barred)


class _Members(Fold[Table[bool]]):
    def step(self, state: Table[bool], history: History) -> Table[bool]:
        return state.put(identity(history.last, True), True)


_MEMBERS: Final = _Members(Table())
NOTHING_USED: Final = blank_history()
