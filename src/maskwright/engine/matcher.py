"""One sequence's position in a constraint."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsIndex

from librt.vecs import vec
from mypy_extensions import i32

from maskwright.engine import masks
from maskwright.engine.budget import Budget
from maskwright.engine.cursor import Cursor
from maskwright.engine.drafter import Drafter
from maskwright.engine.drafts import PromptIndex
from maskwright.engine.mask_rows import mask_array
from maskwright.engine.output import Output
from maskwright.engine.parser import Frame, Parser
from maskwright.engine.reachability import Reachability
from maskwright.errors import ConstraintError
from maskwright.limits import Account, Limits
from maskwright.vocabulary import Vocabulary


class Matcher:
    """Made by `Constraint.matcher`. Threads may share a constraint, but not a matcher."""

    def __init__(self, vocabulary: Vocabulary, parser: Parser, limits: Limits, budget: Budget | None) -> None:
        self.vocabulary = vocabulary
        self._parser = parser
        self._arena = parser.arena
        self._meter = parser.arena.meter
        self._limits = limits
        self._account = Account(limits)
        self._budget = budget
        self._reachability = Reachability(parser) if parser.arena.can_strand else None
        self._output = Output(parser.arena.tokens, [], budget is None)
        self._state = parser.start
        self._earlier_states: list[Frame] = []
        self._is_terminated = False
        self._drafter: Drafter | None = None

    @property
    def is_terminated(self) -> bool:
        """An end token was accepted."""
        return self._is_terminated

    @property
    def is_complete(self) -> bool:
        """The text may end here."""
        with self._meter.lock:
            self._start_step()
            return self._parser.is_accepting(self._state)

    @property
    def was_steered_by_budget(self) -> bool:
        """The token budget changed a mask on the way here."""
        return self._budget is not None and self._budget.marks[-1].was_steered

    def fill_bitmask(self, mask: Any, row: SupportsIndex = 0) -> None:
        """Overwrite one row of an int32 buffer with the tokens that are allowed next."""
        if self._is_terminated:
            raise RuntimeError("the sequence has ended: no token can follow its end token")
        index = row if isinstance(row, int) else operator.index(row)
        with self._meter.lock:
            arena = self._arena
            view = arena.rows.row(mask, index).view
            state = self._state
            bits = state.bits
            ids = state.ids
            if bits is None or len(state.undecided) != 0 or self._budget is not None:
                self._start_step()
                size = self._size()
                if bits is None:
                    bits = masks.plan(self._parser, state)
                ids = state.ids if len(state.undecided) == 0 else masks.decide(self._parser, state, self._output)
                narrowed = None if self._budget is None else self._budget.narrowed_mask(state, self._output)
                if narrowed is not None:
                    bits = narrowed
                    ids = vec[i32]()
                self._account.charge_bytes(self._size() - size)
            if self._reachability is not None:
                self._start_step()
                ids = self._reachability.usable(state, bits, ids, self._output)
                bits = arena.sets.none
            if len(ids) == 0 and bits is arena.sets.none:
                raise ConstraintError("no token of this vocabulary can continue the text")
            arena.sets.write(view, bits, ids)

    def accept(self, token: SupportsIndex) -> bool:
        """Advance by one token. False, with the state unchanged, if it is not allowed."""
        id = token if isinstance(token, int) else operator.index(token)
        arena = self._arena
        if not 0 <= id < len(arena.tokens):
            raise ValueError(f"token {id} is outside the vocabulary of {len(arena.tokens)} ids")
        if self._is_terminated:
            return False
        with self._meter.lock:
            self._start_step()
            state = self._state
            is_end = arena.tokens[id] is None and id in arena.end_tokens
            if is_end:
                following = state if self._parser.is_accepting(state) else None
            else:
                size = self._size()
                following = self._parser.read_token(state, id, self._output)
                self._account.charge_bytes(self._size() - size)
            if following is None:
                return False
            if self._reachability is not None and not self._reachability.can_end(following, [*self._output.tokens, id]):
                return False
            if self._budget is not None and not self._budget.advance(state, id, following, self._output):
                return False
        self._earlier_states.append(state)
        self._output.tokens.append(id)
        self._state = following
        self._is_terminated = is_end
        return True

    def validate(self, tokens: Iterable[SupportsIndex]) -> int:
        """How many of the tokens would be accepted. The state stays."""
        return count_accepted(self.accept, self.rollback, tokens)

    def rollback(self, count: SupportsIndex) -> None:
        """Take back the last `count` tokens."""
        accepted = len(self._earlier_states)
        kept = kept_by_rollback(accepted, count)
        if kept < accepted:
            self._state = self._earlier_states[kept]
            self._is_terminated = False
            del self._earlier_states[kept:]
            self._output.truncate(kept)
            if self._drafter is not None and kept < self._drafter.token_count:
                self._drafter = None
            if self._budget is not None:
                del self._budget.marks[kept + 1 :]

    def reset(self) -> None:
        """Return to the start."""
        self.rollback(len(self._earlier_states))
        self._account = Account(self._limits)

    def fork(self) -> Matcher:
        """An independent matcher with the same history."""
        budget = None if self._budget is None else self._budget.fork()
        twin = Matcher(self.vocabulary, self._parser, self._limits, budget)
        twin._output.tokens.extend(self._output.tokens)
        twin._earlier_states.extend(self._earlier_states)
        twin._state = self._state
        twin._is_terminated = self._is_terminated
        return twin

    def __copy__(self) -> Matcher:
        return self.fork()

    def __deepcopy__(self, memo: object) -> Matcher:
        return self.fork()

    def forced_text(self) -> bytes:
        """What every continuation starts with."""
        with self._meter.lock:
            cursor = self._cursor()
            cursor.write_forced()
            return cursor.text

    def draft(self, limit: int, prompt: PromptIndex | None = None) -> list[int]:
        """Up to `limit` likely next tokens, all allowed."""
        return self.draft_with_kinds(limit, prompt)[0]

    def draft_with_kinds(self, limit: int, prompt: PromptIndex | None = None) -> tuple[list[int], list[int]]:
        """`draft`, and a number for each token that tells how it was guessed, to keep acceptance rates by."""
        if limit <= 0 or self._is_terminated:
            return [], []
        with self._meter.lock:
            if self._drafter is None:
                self._drafter = Drafter(self.vocabulary, self._arena)
            draft = self._drafter.draft(self._cursor(), limit, prompt)
        tokens = draft.tokens(self.vocabulary)[:limit]
        tokens = tokens[: self.validate(tokens)]
        return tokens, draft.kinds(self.vocabulary, tokens)

    def _start_step(self) -> None:
        self._meter.start_step(self._account.step_work, self._account)

    def _size(self) -> int:
        return self._meter.nbytes + self._parser.nbytes

    def _cursor(self) -> Cursor:
        self._start_step()
        return Cursor(self._parser, self._state, self._output)


def count_accepted(
    accept: Callable[[SupportsIndex], bool], rollback: Callable[[int], None], tokens: Iterable[SupportsIndex]
) -> int:
    """`validate`, for the matcher of any backend."""
    count = 0
    try:
        for token in tokens:
            if not accept(token):
                break
            count += 1
    finally:
        rollback(count)
    return count


def kept_by_rollback(accepted: int, count: SupportsIndex) -> int:
    kept = accepted - operator.index(count)
    if not 0 <= kept <= accepted:
        raise ValueError(f"cannot roll back {count} tokens: {accepted} were accepted")
    return kept


def fill_bitmasks(matchers: Sequence[Any], mask: Any) -> None:
    """Fill row i of `mask` from `matchers[i]`, of any backend. For None, every token is allowed.

    A sequence that reaches a limit costs the others nothing: their rows are filled before its error is raised.
    """
    if len(matchers) > len(mask):
        raise IndexError(f"a mask of {len(mask)} rows cannot hold {len(matchers)} sequences")
    array: Any = None
    failures: dict[int, ConstraintError] = {}
    for row, matcher in enumerate(matchers):
        try:
            if isinstance(matcher, Matcher):
                matcher.fill_bitmask(mask, row)
            elif matcher is not None:
                matcher.fill_bitmask(mask, row)  # not a direct call, unlike the one above
            else:
                array = mask_array(mask) if array is None else array
                array[row] = -1
        except ConstraintError as error:
            failures[row] = error
    for failure in failures.values():
        failure.rows = tuple(failures)
        raise failure
