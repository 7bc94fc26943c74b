"""The whole backend protocol, on top of any peer's cursor."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

from maskwright.backends.peers.cursor import Adapter, Compiled, Cursor, scratch_row
from maskwright.backends.peers.forced import ForcedText
from maskwright.backends.peers.reasoning import compile_reasoning
from maskwright.backends.peers.special_literals import allow_special_literals
from maskwright.backends.peers.token_index import TokenIndex
from maskwright.engine.mask_rows import MaskRows
from maskwright.engine.matcher import count_accepted, kept_by_rollback
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec, Reasoning
from maskwright.vocabulary import Vocabulary

if TYPE_CHECKING:
    from maskwright.engine.drafts import PromptIndex


class PeerBackend:
    def __init__(self, name: str, adapter: Adapter, vocabulary: Vocabulary) -> None:
        self.name = name
        self.vocabulary = vocabulary
        self.empty_row = bytes(vocabulary.allocate_bitmask().nbytes)
        self.rows = MaskRows(len(self.empty_row))
        self._adapter = adapter

    @cached_property
    def _token_index(self) -> TokenIndex:
        return TokenIndex(self.vocabulary)

    @cached_property
    def forced_text(self) -> ForcedText:
        return ForcedText(self.vocabulary)

    def compile(self, spec: ConstraintSpec) -> PeerConstraint:
        return PeerConstraint(self, self._compile(spec), spec.nbytes)

    def _compile(self, spec: ConstraintSpec) -> Compiled:
        try:
            if isinstance(spec, Reasoning):
                answer = None if spec.answer is None else self._compile(spec.answer)
                return compile_reasoning(spec, answer, self._token_index)
            return allow_special_literals(spec, self._adapter.compile(spec), self.vocabulary)
        except RecursionError:
            raise ConstraintError(f"the constraint is nested too deeply for the {self.name} backend") from None
        except UnicodeEncodeError:
            raise ConstraintError("the constraint holds a lone surrogate, which UTF-8 cannot write") from None


class PeerConstraint:
    is_stale = False

    def __init__(self, backend: PeerBackend, compiled: Compiled, key_bytes: int) -> None:
        self.vocabulary = backend.vocabulary
        self._backend = backend
        self._compiled = compiled
        self._key_bytes = key_bytes

    @property
    def nbytes(self) -> int:
        return self._key_bytes + self._compiled.measure_bytes()

    def matcher(self, max_tokens: int | None = None) -> PeerMatcher:
        if max_tokens is not None:
            raise ConstraintError(
                f"the {self._backend.name} backend cannot finish within a token budget "
                "(max_tokens, finish_within_budget); use the native backend"
            )
        return PeerMatcher(self._backend, self._compiled.start())

    def warm(self) -> None:
        """Computes the first mask. What else a peer precomputes, it did while compiling."""
        self._compiled.start().fill(scratch_row(self.vocabulary))


class PeerMatcher:
    """End tokens, history and argument checks live here, so that the peers agree with the native engine on them."""

    __slots__ = ("_backend", "_cursor", "_end_tokens", "_size", "_text_count", "is_terminated", "vocabulary")
    was_steered_by_budget = False

    def __init__(self, backend: PeerBackend, cursor: Cursor) -> None:
        self.vocabulary = backend.vocabulary
        self.is_terminated = False
        self._backend = backend
        self._cursor = cursor
        self._size = backend.vocabulary.size
        self._end_tokens = backend.vocabulary.eos_token_ids
        self._text_count = 0  # tokens that the cursor took

    @property
    def is_complete(self) -> bool:
        return self._cursor.is_complete()

    def fill_bitmask(self, mask: Any, row: int = 0) -> None:
        if self.is_terminated:
            raise RuntimeError("the sequence has ended: no token can follow its end token")
        filled = self._backend.rows.row(mask, operator.index(row))
        self._cursor.fill(filled)
        if self._backend.empty_row.startswith(filled.view):  # peers find a dead end only when they are in it
            raise ConstraintError("no token of this vocabulary can continue the text")

    def accept(self, token: SupportsIndex) -> bool:
        token = operator.index(token)
        if not 0 <= token < self._size:
            raise ValueError(f"token {token} is outside the vocabulary of {self._size} ids")
        if self.is_terminated:
            return False
        if token in self._end_tokens:
            self.is_terminated = self._cursor.is_complete()
            return self.is_terminated
        if not self._cursor.advance(token):
            return False
        self._text_count += 1
        return True

    def validate(self, tokens: Iterable[int]) -> int:
        return count_accepted(self.accept, self.rollback, tokens)

    def rollback(self, count: int) -> None:
        accepted = self._text_count + self.is_terminated
        kept = kept_by_rollback(accepted, count)
        if kept < accepted:
            self.is_terminated = False
        if kept < self._text_count:
            self._cursor.retreat(self._text_count - kept)
            self._text_count = kept

    def reset(self) -> None:
        self.rollback(self._text_count + self.is_terminated)

    def fork(self) -> PeerMatcher:
        twin = PeerMatcher(self._backend, self._cursor.copy())
        twin._text_count = self._text_count
        twin.is_terminated = self.is_terminated
        return twin

    def __copy__(self) -> PeerMatcher:
        return self.fork()

    def __deepcopy__(self, memo: object) -> PeerMatcher:
        return self.fork()

    def forced_text(self) -> bytes:
        return self._backend.forced_text.at(self._cursor)

    def draft(self, limit: int, prompt: PromptIndex | None = None) -> list[int]:
        """The forced text, as the tokenizer would write it. Peers take no guesses from the prompt."""
        if limit <= 0:
            return []
        tokens = self._backend.vocabulary.encode(self.forced_text())[:limit]
        return tokens[: self.validate(tokens)]
