"""The little that each peer must provide. Everything else is built on it, once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from maskwright.engine.mask_rows import MaskRow
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec
from maskwright.vocabulary import Vocabulary


class Cursor(Protocol):
    """A position in a peer's compiled constraint. It is never given an end token or an id outside the vocabulary."""

    def fill(self, row: MaskRow) -> None:
        """Writes the allowed tokens, the end tokens included."""

    def advance(self, token: int) -> bool:
        """False, with the position unchanged, if the token is not allowed."""

    def retreat(self, count: int) -> None:
        """Takes back `count` calls of `advance`, at least one."""

    def copy(self) -> Cursor: ...

    def is_complete(self) -> bool: ...


class Compiled(NamedTuple):
    start: Callable[[], Cursor]
    measure_bytes: Callable[[], int]


class Adapter(Protocol):
    def compile(self, spec: ConstraintSpec) -> Compiled:
        """Never given a Reasoning."""


def scratch_row(vocabulary: Vocabulary) -> MaskRow:
    return MaskRow(vocabulary.allocate_bitmask().data.cast("B"))


def advance_all(cursor: Cursor, tokens: Sequence[int]) -> bool:
    """Advances by all of the tokens, or by none."""
    for index, token in enumerate(tokens):
        if not cursor.advance(token):
            if index:
                cursor.retreat(index)
            return False
    return True


def refusal(backend: str, what: str, place: str = "") -> ConstraintError:
    return ConstraintError(f"the {backend} backend cannot enforce {what}; try the native backend", place)
