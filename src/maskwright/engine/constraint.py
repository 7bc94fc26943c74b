"""A compiled constraint, and the arena that its vocabulary is using."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from maskwright.engine.arena import Arena, Lease, Tables
from maskwright.engine.budget import Budget, start_budget
from maskwright.engine.costs import Costs
from maskwright.engine.grammar import NEVER, Expr
from maskwright.engine.matcher import Matcher
from maskwright.engine.parser import Parser
from maskwright.engine.reachability import Reachability
from maskwright.engine.warming import Warming
from maskwright.errors import ConstraintError
from maskwright.limits import Limits
from maskwright.locks import ENGINE_LOCK, ForkSafeLock
from maskwright.vocabulary import Vocabulary

_QUICK_WORK: Final = 150_000
_SLOW_LANE: Final = ForkSafeLock()


def lease_arena(vocabulary: Vocabulary, limits: Limits) -> Lease:
    """The arena for new constraints: a fresh one if the last is full."""
    with ENGINE_LOCK:
        tables = vocabulary.tables
        if not isinstance(tables, Tables):
            tables = vocabulary.tables = Tables(vocabulary.tokens, vocabulary.eos_token_ids, vocabulary.special_tokens)
        if tables.lease is not None and tables.lease.arena.meter.nbytes > limits.shared_bytes:
            tables.lease.arena.is_retired = True
            tables.lease = None
        if tables.lease is None:
            tables.lease = Lease(Arena(tables))
        return tables.lease


class Constraint:
    """Shared by requests and threads. `lower` makes its grammar, again whenever the states kept grow too large."""

    def __init__(
        self, vocabulary: Vocabulary, limits: Limits, lower: Callable[[Arena], Expr], source_bytes: int
    ) -> None:
        self.vocabulary = vocabulary
        self._limits = limits
        self._step_work = limits.step_work
        self._lower = lower
        self._source_bytes = source_bytes
        self._lowered_bytes = 0
        self._has_moved = False
        self._costs: Costs | None = None
        self._parser = self._compile()

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that it holds beside the arena."""
        return self._source_bytes + self._lowered_bytes + self._parser.nbytes

    @property
    def is_stale(self) -> bool:
        """The arena that it began in was replaced. Until its next matcher, it keeps that arena alive."""
        return self._has_moved or self._parser.arena.is_retired

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        """A matcher at the start. With `max_tokens`, it ends the output within that many, the end token included."""
        parser = self._current_parser()
        budget: Budget | None = None
        if max_tokens is not None:
            with parser.arena.meter.lock:
                parser.arena.meter.start_step(self._step_work)
                if self._costs is None or self._costs.parser is not parser:
                    self._costs = Costs(parser)
                budget = start_budget(self._costs, max_tokens)
        return Matcher(self.vocabulary, parser, self._limits, budget)

    def warm(self, max_seconds: float = 0.2) -> None:
        """Work out masks ahead of time, those nearest to the start first."""
        parser = self._current_parser()
        meter = parser.arena.meter
        warming = Warming(self.vocabulary, parser, max_seconds)
        is_working = True
        while is_working and parser.warm_bytes < self._limits.constraint_bytes:
            with meter.lock:
                meter.start_step(self._step_work)
                is_working = warming.visit_one()
                parser.count_as_warm()

    def _current_parser(self) -> Parser:
        parser = self._parser
        arena = parser.arena
        limits = self._limits
        if arena.is_retired or arena.meter.nbytes > limits.shared_bytes or parser.grown_bytes > limits.constraint_bytes:
            parser = self._parser = self._compile()
            self._costs = None
            self._has_moved = self._has_moved or parser.arena is not arena
        return parser

    def _compile(self) -> Parser:
        """Quick compiles run side by side. A slow one starts again alone, so that many do not add up in memory."""
        parser = self._compile_within(min(self._limits.compile_work, _QUICK_WORK))
        if parser is None:
            with _SLOW_LANE:
                parser = self._compile_within(self._limits.compile_work)
        assert parser is not None
        return parser

    def _compile_within(self, allowance: int) -> Parser | None:
        """None if it takes more, and may."""
        lease = lease_arena(self.vocabulary, self._limits)
        arena = lease.arena
        with arena.meter.lock:
            arena.meter.start_compile(self._limits, allowance)
            try:
                grammar = self._lower(arena)
            except RecursionError:  # only when interpreted: compiled code counts its own depth
                raise ConstraintError("the constraint nests too deeply") from None
            except ConstraintError:
                if arena.meter.remaining < 0 and allowance < self._limits.compile_work:
                    return None
                raise
            self._lowered_bytes = 2000 + 100 * (allowance - arena.meter.remaining)
            arena.meter.start_step(self._step_work)  # the parser must not be interrupted
            parser = Parser(arena, grammar, lease)
            if grammar is NEVER or (arena.can_strand and not Reachability(parser).can_end(parser.start, [])):
                raise ConstraintError("no text that this vocabulary can write satisfies the constraint")
            return parser
