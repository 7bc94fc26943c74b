"""Closing the output within a number of tokens."""

from __future__ import annotations

from librt.vecs import append, vec
from mypy_extensions import i32

from maskwright.engine import masks
from maskwright.engine.costs import Costs
from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import Lexeme
from maskwright.engine.output import Output
from maskwright.engine.parser import Frame
from maskwright.engine.token_sets import Bits
from maskwright.errors import ConstraintError


class _PlanWithin(masks.MaskPlan):
    """Collects only the tokens after which `allowance` more are surely enough."""

    def __init__(self, costs: Costs, allowance: int) -> None:
        super().__init__(costs.parser)
        self.costs = costs
        self.allowance = allowance
        self.needed = 0

    def split(self, lexeme: Lexeme, frontier: Frontier, parent: Frame) -> Split:
        split = lexeme.split(self.arena, frontier)
        if split.bits is None and len(split.ids) == 0:
            return split
        later = self.costs.of_frame(parent)
        kept, needed = lexeme.split_within(self.arena, frontier, max(self.allowance - later, 0))
        self.needed = max(self.needed, needed + later)
        return kept if later <= self.allowance else Split(None, vec[i32](), split.exits)


class Mark:
    """The budget at one position of the output."""

    def __init__(self, escape: list[int] | None, was_steered: bool) -> None:
        # Where the state's cost does not fit: a completion that does, last token first.
        self.escape = escape
        self.was_steered = was_steered


class Budget:
    """A token is allowed if the cost after it fits what is left, or if it starts a completion known to fit."""

    def __init__(self, costs: Costs, max_tokens: int, marks: list[Mark]) -> None:
        self.costs = costs
        self.max_tokens = max_tokens
        self.marks = marks  # one more than there are tokens
        self._narrowed_at: Mark | None = None
        self._narrowed: Bits | None = None

    def fork(self) -> Budget:
        return Budget(self.costs, self.max_tokens, self.marks.copy())

    def narrowed_mask(self, state: Frame, output: Output) -> Bits | None:
        """The mask at `state`, if the budget changes it."""
        mark = self.marks[-1]
        if mark is not self._narrowed_at:
            self._narrowed = self._narrow(state, output)
            self._narrowed_at = mark
        return self._narrowed

    def _narrow(self, state: Frame, output: Output) -> Bits | None:
        costs = self.costs
        parser = costs.parser
        allowance = self.max_tokens - len(output.tokens) - 2  # after this token, and before the end token
        needed = costs.allowances.get(state.id)
        if needed is not None and needed <= allowance and len(state.undecided) == 0:
            return None
        usual = masks.plan(parser, state) if state.bits is None else state.bits
        within = _PlanWithin(costs, allowance)
        within.collect(state)
        costs.allowances[state.id] = within.needed
        ids = within.ids
        for token in state.undecided:
            following = parser.read_token(state, token, output)
            if following is not None:
                cost = costs.of_frame(following)
                within.needed = max(within.needed, cost)
                ids = append(ids, token) if cost <= allowance else ids
        if within.needed <= allowance:
            return None
        escape = self._escape(state, output)
        if escape:
            ids = append(ids, escape[-1])
        sets = parser.arena.sets
        narrowed = sets.passing(within.bits, ids)
        return None if narrowed.view == sets.passing(usual, masks.decide(parser, state, output)).view else narrowed

    def _escape(self, state: Frame, output: Output) -> list[int]:
        escape = self.marks[-1].escape
        return self.costs.completion(state, output)[::-1] if escape is None else escape

    def _escape_after(self, token: int, following: Frame, output: Output) -> list[int]:
        """After a unique item the mask went by an outline, whose cost the real state can exceed."""
        escape = self.costs.completion(following, Output(self.costs.arena.tokens, [*output.tokens, token]))[::-1]
        if len(escape) > self.max_tokens - len(output.tokens) - 2:
            raise ConstraintError(f"the output can no longer be closed within the limit of {self.max_tokens} tokens")
        return escape

    def advance(self, state: Frame, token: int, following: Frame, output: Output) -> bool:
        """Record `token`, which the grammar allows, unless the budget does not. `output` does not hold it yet."""
        narrowed = self.narrowed_mask(state, output)
        if narrowed is not None and not narrowed.contains(token):
            return False
        escape: list[int] | None = None
        is_end = token in self.costs.arena.end_tokens
        if not is_end and self.costs.of_frame(following) > self.max_tokens - len(output.tokens) - 2:
            escape = self._escape(state, output)
            escape = escape[:-1] if escape[-1] == token else self._escape_after(token, following, output)
        self.marks.append(Mark(escape, self.marks[-1].was_steered or narrowed is not None))
        return True


def start_budget(costs: Costs, max_tokens: int) -> Budget:
    start = costs.parser.start
    escape: list[int] | None = None
    if costs.of_frame(start) >= max_tokens:
        escape = costs.completion(start, Output(costs.arena.tokens, []))[::-1]
        if len(escape) >= max_tokens:
            raise ConstraintError(
                f"the shortest output needs {len(escape) + 1} tokens, the end token included, "
                f"but the budget is {max_tokens}"
            )
    return Budget(costs, max_tokens, [Mark(escape, False)])
