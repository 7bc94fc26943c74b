"""Terms for the assertions that the algebra cannot express: lookbehinds, and any assertion inside a loop.

A state is a union of threads. A thread is a place in the expression, a guard (what its open lookaheads demand of
the rest of the text) and a history (one tracker per lookbehind). Guards never enclose unions of threads of their own
level, which keeps the number of states finite.
"""

from __future__ import annotations

from typing import Final

from maskwright.automata.charset import CharSet
from maskwright.automata.expressions import (
    Alternatives,
    Expression,
    Expressions,
    Lookahead,
    Lookbehind,
    Loop,
    Plain,
    Remainder,
    Sequence,
)
from maskwright.automata.term import UNBOUNDED, Move, Term, Union, minus, plus
from maskwright.automata.terms import Terms

_ENTRY_BYTES: Final = 250


def to_term(build: Expressions, expression: Expression, rest: Term) -> Term:
    """The texts that start with a match of `expression` and go on with one of `rest`."""
    expression = build.at_start(expression)
    if expression.is_algebraic:
        return build.followed_by(expression, rest)
    machine = _Machine(build)
    return machine.start(expression, machine.closed(rest))


class _Continuation:
    """What is left to match: `term` if that is a plain term, else `first` and then `rest`.

    With none of the three, it is the end of a lookbehind's body.
    """

    def __init__(self, term: Term | None, first: Expression | None, rest: _Continuation | None) -> None:
        self.term = term
        self.first = first
        self.rest = rest
        self.shortest = 0 if term is None else term.shortest
        self.longest = UNBOUNDED if term is None else term.longest
        self.looks_behind = False
        if first is not None and rest is not None:
            self.shortest = plus(first.shortest, rest.shortest)
            self.longest = plus(first.longest, rest.longest)
            self.looks_behind = first.looks_behind or rest.looks_behind


class _History:
    """What the lookbehinds know of the text so far."""

    def __init__(self, trackers: list[Term]) -> None:
        self.trackers = trackers
        self.moves: list[tuple[CharSet, _History]] | None = None


class _Thread(Term):
    """At least one character of `head`, then `rest`; and all of it matches `guard`."""

    def __init__(self, machine: _Machine, head: Term, rest: _Continuation, guard: Term, history: _History) -> None:
        super().__init__(False)
        self.machine_index = machine.index
        self.head = head
        self.rest = rest
        self.guard = guard
        self.history = history
        self.shortest = max(plus(max(head.shortest, 1), rest.shortest), guard.shortest)
        self.longest = min(plus(head.longest, rest.longest), guard.longest)
        self.depth = max(head.depth, guard.depth) + 1

    def derive(self, terms: Terms) -> list[Move]:
        moves: list[Move] = []
        machine = terms.helpers[self.machine_index]
        assert isinstance(machine, _Machine)
        history_moves = machine.history_moves(self.history)
        for head_move in terms.moves(self.head):
            rest = machine.push_term(head_move.target, self.rest)
            for guard_move in terms.moves(self.guard):
                terms.meter.spend(1 + (len(history_moves) >> 2))
                allowed = terms.sets.intersection(head_move.chars, guard_move.chars)
                for history_chars, history in history_moves:
                    chars = terms.sets.intersection(allowed, history_chars)
                    if chars is not terms.sets.empty:
                        moves.append(Move(chars, machine.threads(rest, guard_move.target, history)))
        return moves


class _Arrival(Term):
    """In a tracker: the lookbehind's body ends here, provided that the rest of the text matches `guard`."""

    def __init__(self, guard: Term) -> None:
        super().__init__(False)
        self.guard = guard


class _Machine:
    """Interns the states of one expression."""

    def __init__(self, build: Expressions) -> None:
        self.build = build
        self.terms = build.terms
        self.index = len(build.terms.helpers)
        build.terms.helpers.append(self)
        self._slots: dict[Expression, int] = {}  # each lookbehind's place among the trackers
        self._closed: dict[int, _Continuation] = {}
        self._pushed: dict[tuple[Expression, _Continuation], _Continuation] = {}
        self._plain: dict[int, Expression] = {}
        self._loops: dict[tuple[Expression, int, int], Expression] = {}
        self._histories: dict[tuple[int, ...], _History] = {}
        self._threads: dict[tuple[int, _Continuation, int, _History], Term] = {}
        self._arrivals: dict[int, Term] = {}
        self._no_history = _History([])
        self._histories[()] = self._no_history

    def start(self, expression: Expression, rest: _Continuation) -> Term:
        trackers: list[Term] = []
        slot_by_tracker: dict[int, int] = {}
        pending = [expression]
        while pending:
            self.terms.meter.spend(1)
            part = pending.pop()
            if isinstance(part, Lookbehind):
                tracker = self._tracker(part.body)
                self._slots[part] = slot_by_tracker.setdefault(tracker.id, len(trackers))
                if len(slot_by_tracker) > len(trackers):
                    trackers.append(tracker)
            elif part.looks_behind:
                pending.extend(part.parts)
        return self.threads(self._push(expression, rest), self.terms.anything, self._history(trackers))

    def _tracker(self, body: Expression) -> Term:
        if isinstance(body, Plain):
            return self.terms.concat(self.terms.anything, body.term)
        return _Machine(self.build).start(self.build.after_any_text(body), _Continuation(None, None, None))

    def threads(self, start: _Continuation, start_guard: Term, history: _History) -> Term:
        """The union of all threads that `start` reaches without consuming a character."""
        terms = self.terms
        found: list[Term] = []
        # The third member is the end of an optional turn of a loop: a turn that consumes nothing adds nothing.
        pending: list[tuple[_Continuation, Term, _Continuation | None]] = [(start, start_guard, None)]
        seen: set[tuple[_Continuation, int, _Continuation | None]] = set()
        while pending:
            here, guard, turn_end = pending.pop()
            if guard is terms.nothing or (here, guard.id, turn_end) in seen:
                continue
            seen.add((here, guard.id, turn_end))
            terms.meter.spend(2)
            first = here.first
            rest = here.rest
            if here.term is not None:
                found.append(terms.intersection([guard, here.term]))
            elif first is None or rest is None:
                found.append(self._arrival(guard))
            elif here is turn_end:
                continue
            elif isinstance(first, Plain):
                found.append(self._thread(first.term, rest, guard, history))
                if first.term.nullable:
                    pending.append((rest, guard, turn_end))
            elif isinstance(first, Alternatives):
                for option in first.parts:
                    pending.append((self._push(option, rest), guard, turn_end))
            elif isinstance(first, Loop):
                after = self._push(self._after_one_turn(first), rest)
                pending.append((self._push(first.body, after), guard, turn_end if first.least > 0 else after))
                if first.least == 0:
                    pending.append((rest, guard, turn_end))
            else:
                pending.append((rest, terms.intersection([guard, self._demand(first, history)]), turn_end))
        return terms.union(found)

    def _demand(self, assertion: Expression, history: _History) -> Term:
        """What the rest of the text must match for an assertion to hold here."""
        terms = self.terms
        if isinstance(assertion, Remainder):
            return assertion.term
        if isinstance(assertion, Lookahead):
            holds = self.threads(self._push(assertion.body, self.closed(terms.anything)), terms.anything, history)
            return terms.complement(holds) if assertion.negated else holds
        assert isinstance(assertion, Lookbehind)
        tracker = history.trackers[self._slots[assertion]]
        options = tracker.options if isinstance(tracker, Union) else (tracker,)
        terms.meter.spend(len(options) >> 4)
        guards = [option.guard for option in options if isinstance(option, _Arrival)]
        holds = terms.anything if tracker.nullable else terms.union(guards)
        return terms.complement(holds) if assertion.negated else holds

    def _thread(self, head: Term, rest: _Continuation, guard: Term, history: _History) -> Term:
        if head is self.terms.nothing or guard is self.terms.empty:
            return self.terms.nothing
        if not rest.looks_behind:
            history = self._no_history
        key = (head.id, rest, guard.id, history)
        found = self._threads.get(key)
        if found is None:
            found = self._threads[key] = self.terms.register(_Thread(self, head, rest, guard, history))
        return found

    def _arrival(self, guard: Term) -> Term:
        found = self._arrivals.get(guard.id)
        if found is None:
            found = self._arrivals[guard.id] = self.terms.register(_Arrival(guard))
        return found

    def _after_one_turn(self, loop: Loop) -> Expression:
        least = minus(loop.least, 1)
        most = minus(loop.most, 1)
        if least == loop.least and most == loop.most:
            return loop
        return self._loops.setdefault((loop.body, least, most), self.build.loop(loop.body, least, most))

    def closed(self, term: Term) -> _Continuation:
        return self._closed.setdefault(term.id, _Continuation(term, None, None))

    def push_term(self, term: Term, rest: _Continuation) -> _Continuation:
        return self._push(Plain(term), rest)

    def _push(self, first: Expression, rest: _Continuation) -> _Continuation:
        if isinstance(first, Plain):
            if first.term is self.terms.empty:
                return rest
            first = self._plain.setdefault(first.term.id, first)
        found = self._pushed.get((first, rest))
        if found is not None:
            return found
        if first.is_algebraic and rest.term is not None:
            found = self.closed(self.build.followed_by(first, rest.term))
        elif isinstance(first, Sequence):
            found = rest
            for part in reversed(first.parts):
                found = self._push(part, found)
        else:
            found = _Continuation(None, first, rest)
        self.terms.meter.nbytes += _ENTRY_BYTES
        self.terms.meter.charge(1)
        return self._pushed.setdefault((first, rest), found)

    def _history(self, trackers: list[Term]) -> _History:
        return self._histories.setdefault(tuple([tracker.id for tracker in trackers]), _History(trackers))

    def history_moves(self, history: _History) -> list[tuple[CharSet, _History]]:
        """They cover the whole alphabet: a tracker without a move becomes `nothing`."""
        if history.moves is not None:
            return history.moves
        terms = self.terms
        cells: list[tuple[CharSet, list[Term]]] = [(terms.alphabet, [])]
        for tracker in history.trackers:
            moves = terms.moves(tracker)
            terms.meter.spend(len(cells) * (len(moves) + 1) * (64 + len(history.trackers)) >> 6)
            split: list[tuple[CharSet, list[Term]]] = []
            for chars, targets in cells:
                for move in moves:
                    common = terms.sets.intersection(chars, move.chars)
                    if common is not terms.sets.empty:
                        split.append((common, [*targets, move.target]))
                        chars = terms.sets.difference(chars, common)
                if chars is not terms.sets.empty:
                    split.append((chars, [*targets, terms.nothing]))
            cells = split
        terms.meter.nbytes += _ENTRY_BYTES * len(cells)
        history.moves = [(chars, self._history(targets)) for chars, targets in cells]
        return history.moves
