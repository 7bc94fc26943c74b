"""What every backend provides."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from maskwright.engine.drafts import PromptIndex
    from maskwright.frontends.specs import ConstraintSpec
    from maskwright.vocabulary import Vocabulary


class Matcher(Protocol):
    """One sequence's position in a constraint."""

    @property
    def is_complete(self) -> bool:
        """The text may end here."""

    @property
    def is_terminated(self) -> bool:
        """An end token was accepted."""

    @property
    def was_steered_by_budget(self) -> bool:
        """The token budget changed a mask on the way here."""

    def fill_bitmask(self, mask: Any, row: int = 0) -> None:
        """Overwrites one row of an int32 buffer with the allowed tokens."""

    def accept(self, token: int) -> bool:
        """Advances by one token. False, with the state unchanged, if it is not allowed."""

    def validate(self, tokens: Iterable[int]) -> int:
        """How many of the tokens would be accepted. The state stays."""

    def rollback(self, count: int, /) -> None:
        """Takes back the last `count` tokens."""

    def fork(self) -> Matcher:
        """An independent matcher with the same history."""

    def reset(self) -> None:
        """Returns to the start."""

    def forced_text(self) -> bytes:
        """What every continuation starts with."""

    def draft(self, limit: int, prompt: PromptIndex | None = None) -> list[int]:
        """Up to `limit` likely next tokens, all allowed."""


class Constraint(Protocol):
    """A compiled constraint, shared by requests and threads."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def nbytes(self) -> int:
        """The memory that it holds now."""

    @property
    def is_stale(self) -> bool:
        """It still works, but keeps tables alive that its backend has replaced."""

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        """A matcher at the start. With `max_tokens` it closes the output within that many tokens."""

    def warm(self) -> None:
        """Precomputes masks, within a budget."""


class Backend(Protocol):
    """Compiles constraints for one vocabulary."""

    def compile(self, spec: ConstraintSpec) -> Constraint:
        """Raises ConstraintError for whatever it cannot enforce."""
