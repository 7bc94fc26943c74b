"""The grammar of an array or object that must differ from some used ones, for as long as it looks like one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from maskwright.engine.grammar import EMPTY, NEVER, Expr, Lazy, Reflection, Undecided, chain, either, sequence
from maskwright.frontends.schema.conditions import Key
from maskwright.frontends.schema.distinct.history import NOTHING_USED, Fold, History
from maskwright.frontends.schema.distinct.lookalikes import Lookalikes, Spot, Step, has_member
from maskwright.frontends.schema.distinct.outlines import start_of_member, start_of_value
from maskwright.frontends.schema.distinct.read_back import last_key, last_value, parse_value
from maskwright.frontends.schema.machine import NO_SLOT, Position
from maskwright.frontends.schema.objects import ObjectMachine

if TYPE_CHECKING:
    from maskwright.frontends.schema.grammar import Text


def unused_container(lookalikes: Lookalikes, text: Text, used: History) -> Expr:
    marks = text.marks
    spot = lookalikes.start(used)
    empty = marks.close_empty if lookalikes.can_be_empty(used) else NEVER
    members = _Members(lookalikes, text, spot) if lookalikes.can_go_on(spot) else NEVER
    return sequence(marks.open, either([chain([marks.first, text.lead(), members]), empty]))


def _key_and_colon(text: Text, key: Key) -> Expr:
    return EMPTY if isinstance(key, int) else sequence(text.spell_taken(key), text.marks.colon)


class _Members(Lazy):
    """One member or several, from after the lead, and the closing bracket."""

    def __init__(self, lookalikes: Lookalikes, text: Text, spot: Spot) -> None:
        super().__init__()
        self.lookalikes = lookalikes
        self.text = text
        self.spot = spot

    def build(self) -> Expr:
        return either([self._member(member) for member in self.lookalikes.members(self.spot.position)])

    def _member(self, member: Position) -> Expr:
        lookalikes, text, spot = self.lookalikes, self.text, self.spot
        lookalikes.meter.spend(1)
        taken = spot.taken if spot.taken.size != 0 else None
        if spot.alike.size == 0:
            return text.member(member, taken)
        if member.pool != NO_SLOT and not text.machine.has_unique_items:
            return self._undeclared(member)
        key = lookalikes.key(spot, member)
        if lookalikes.having(spot, key).size == 0:
            return text.member(member, taken)
        # Whether a value may come depends on whether the container goes on after it, so each case has its own.
        options: list[Expr] = []
        for outcome in lookalikes.outcomes(member):
            after = text.machine.after(outcome)
            if text.machine.can_end(after):
                options.append(self.last(outcome, key))
            if lookalikes.members(after):
                value = self.value(outcome, lookalikes.spent_values(spot, key, outcome))
                options.append(sequence(value, _GoOn(self, outcome, key)))
        return sequence(_key_and_colon(text, key), either(options))

    def _undeclared(self, member: Position) -> Expr:
        text = self.text
        options = [chain([text.marks.colon, text.plain_value(member), _GoOn(self, member, None)])]
        if text.machine.can_end(text.machine.after(member)):
            options.append(_LastUndeclared(self, member))
        assert isinstance(text.machine, ObjectMachine)
        key = self.lookalikes.unused.string_but(text.machine.pools()[member.pool].strings, self.spot.taken)
        return sequence(key, either(options))

    def last(self, outcome: Position, key: Key) -> Expr:
        """The value of a member that ends the container, and the bracket."""
        return sequence(self.value(outcome, self.lookalikes.last_values(self.spot, key)), self.text.marks.close)

    def value(self, outcome: Position, barred: History) -> Expr:
        assert outcome.value is not None
        return self.lookalikes.unused.value(outcome.value, self.text.inner_depth, barred)

    def shortest(self) -> Expr:
        text = self.text
        parts: list[Expr] = []
        for step in self.lookalikes.first_steps(self.spot):
            assert step.outcome.value is not None
            value = self.lookalikes.unused.spell(step.value, step.outcome.value, text.inner_depth)
            parts += [text.marks.comma, text.lead(), _key_and_colon(text, step.key), value]
        return chain([*parts[2:], text.marks.close]) if parts else NEVER


class _GoOn(Reflection):
    """After a value that is not spent, with another member to come. `key` is None if it was undeclared."""

    def __init__(self, members: _Members, outcome: Position, key: Key | None) -> None:
        super().__init__()
        self.members = members
        self.outcome = outcome
        self.key = key
        self._resolved: dict[tuple[object, History], Expr] = {}
        self._outline: Expr | None = None

    def resolve(self, text: bytearray) -> Expr:
        members = self.members
        key = str(parse_value(last_key(text))) if self.key is None else self.key
        spelling = last_value(text)
        spot = members.lookalikes.after(members.spot, Step(self.outcome, key, parse_value(spelling)))
        case = (spelling if members.text.machine.has_unique_items else key, spot.alike)
        found = self._resolved.get(case)
        if found is None:
            following = _Members(members.lookalikes, members.text, spot)
            found = self._resolved[case] = chain([members.text.marks.comma, members.text.lead(), following])
        return found

    def outline(self) -> Expr:
        if self._outline is None:
            text = self.members.text
            following = self.members.lookalikes.members(text.machine.after(self.outcome))
            self._outline = start_of_member(text, following, _AnyFollowing(self))
        return self._outline


class _AnyFollowing(Undecided):
    def __init__(self, go_on: _GoOn) -> None:
        super().__init__()
        self.go_on = go_on

    def costliest(self) -> Expr:
        """The worst of what can follow the members of each lookalike, and a member that none has."""
        members, outcome = self.go_on.members, self.go_on.outcome
        lookalikes, spot = members.lookalikes, members.spot
        place = (outcome, spot.count, members.text.inner_depth)
        fold = lookalikes.worst.get(place)
        if not isinstance(fold, _Worst):
            fold = lookalikes.worst[place] = _Worst(members.text, lookalikes, outcome)
        fold.spot = spot
        key = lookalikes.key(spot, outcome)
        unlike = Spot(spot.position, NOTHING_USED, spot.count, spot.taken)
        # A member from a pool takes the first of it away from the members after it, or leaves it to them.
        value: object = None
        if lookalikes.machine.has_unique_items and outcome.value is not None:
            value = lookalikes.unused.first(outcome.value, spot.taken)
        cases = [lookalikes.after(unlike, Step(outcome, key, value))]
        cases.append(Spot(cases[0].position, NOTHING_USED, spot.count + 1, spot.taken))
        alike = spot.alike if self.go_on.key is None else lookalikes.having(spot, key)
        return fold.worst_of(alike.fold(fold), cases)


class _Worst(Fold[Expr]):
    """`spot` is that of the history being folded: its lookalikes stand for one path through the trie."""

    def __init__(self, text: Text, lookalikes: Lookalikes, outcome: Position) -> None:
        super().__init__(EMPTY)
        self.text = text
        self.lookalikes = lookalikes
        self.outcome = outcome
        self.spot = lookalikes.start(NOTHING_USED)

    def step(self, state: Expr, history: History) -> Expr:
        lookalikes, spot, outcome = self.lookalikes, self.spot, self.outcome
        container: Any = history.last
        cases: list[Spot] = []
        if outcome.pool == NO_SLOT or lookalikes.machine.has_unique_items:
            key = lookalikes.key(spot, outcome)
            if has_member(container, key):
                alike = lookalikes.agreeing(history, key, container[key])
                taken = spot.taken if outcome.pool == NO_SLOT else spot.taken.add(container[key])
                cases.append(Spot(lookalikes.machine.after(outcome), alike, spot.count + 1, taken))
        else:
            then = Spot(spot.position, history, spot.count, spot.taken)
            undeclared = [key for key in container if not spot.taken.words.contains_text(key)]
            cases = [lookalikes.after(then, Step(outcome, key, container[key])) for key in undeclared]
        return self.worst_of(state, cases)

    def worst_of(self, worst: Expr, spots: list[Spot]) -> Expr:
        lookalikes = self.lookalikes
        for spot in spots:
            other = _Members(lookalikes, self.text, spot).shortest()
            if other is not NEVER and lookalikes.unused.cost(other) > lookalikes.unused.cost(worst):
                worst = other
        return worst


class _LastUndeclared(Reflection):
    """After an undeclared key, for the case that its member is the last. The other case is always open."""

    def __init__(self, members: _Members, member: Position) -> None:
        super().__init__()
        self.members = members
        self.member = member
        self._resolved: dict[History, Expr] = {}
        self._outline: Expr | None = None

    def resolve(self, text: bytearray) -> Expr:
        members = self.members
        key = str(parse_value(last_value(text)))
        barred = members.lookalikes.last_values(members.spot, key)
        found = self._resolved.get(barred)
        if found is None:
            found = self._resolved[barred] = sequence(members.text.marks.colon, members.last(self.member, key))
        return found

    def outline(self) -> Expr:
        if self._outline is None:
            text = self.members.text
            self._outline = sequence(text.marks.colon, start_of_value(text, [self.member], _Uncounted()))
        return self._outline


class _Uncounted(Undecided):
    def costliest(self) -> Expr:
        return NEVER
