"""The grammar of a schema's values, built member by member as the output gets there."""

from __future__ import annotations

from typing import Final

from maskwright.automata.term import Term, Union
from maskwright.engine.exclusion import WordSet
from maskwright.engine.grammar import NEVER, Expr, Lazy, either, sequence
from maskwright.engine.regular import literal_set, lower_term
from maskwright.frontends.schema.algebra import Schema
from maskwright.frontends.schema.constants import constant
from maskwright.frontends.schema.distinct.history import NOTHING_USED, History, blank_history
from maskwright.frontends.schema.distinct.read_back import last_value, parse_value
from maskwright.frontends.schema.distinct.recalled_keys import FirstKey, can_forget_keys, later_key
from maskwright.frontends.schema.distinct.taken import Taken
from maskwright.frontends.schema.distinct.unique_items import unique_item
from maskwright.frontends.schema.distinct.unused import Unused
from maskwright.frontends.schema.layout import Layout
from maskwright.frontends.schema.machine import NO_SLOT, Machine, Position
from maskwright.frontends.schema.number_terms import number_term
from maskwright.frontends.schema.numbers import NO_NUMBERS
from maskwright.frontends.schema.objects import MANY_NAMES, ObjectMachine
from maskwright.frontends.schema.shapes import Shape
from maskwright.frontends.schema.solver import Solver
from maskwright.frontends.schema.strings import StringSet, spell_string
from maskwright.frontends.schema.values import Values
from maskwright.frontends.schema.wide_objects import WideObject

_EXPLORED_DEPTH: Final = 16  # down to here, a budget compares all the ways to write a value


class JsonGrammar:
    def __init__(self, solver: Solver, layout: Layout) -> None:
        self.solver = solver
        self.algebra = solver.algebra
        self.arena = solver.arena
        self.layout = layout
        self.quote: Expr = self.arena.short_literal(b'"')
        self._values: dict[tuple[Values, int], Expr] = {}
        self._deep_values: dict[tuple[Schema, int], Expr] = {}
        self._unused: Unused | None = None

    @property
    def unused(self) -> Unused:
        if self._unused is None:
            self._unused = Unused(self)
        return self._unused

    def value(self, schema: Schema, depth: int) -> Expr:
        """The schema must be satisfiable, except at depth 0, where the result is then NEVER."""
        if depth <= _EXPLORED_DEPTH:
            return self.any_value(schema, depth)
        found = self._deep_values.get((schema, depth))
        if found is None:
            found = self._deep_values[schema, depth] = _DeepValue(self, schema, depth)
        return found

    def any_value(self, schema: Schema, depth: int) -> Expr:
        values = self.algebra.values(schema)
        if values.scalars is None:
            values.scalars = self.scalars(values)
        if not values.has_containers():
            return values.scalars
        found = self._values.get((values, depth))
        if found is None:
            found = self._values[values, depth] = either([values.scalars, *self._containers(values, depth)])
        return found

    def scalars(self, values: Values) -> Expr:
        arena = self.arena
        options: list[Expr] = []
        if not values.strings.is_void(self.algebra.terms) and self.solver.can_write(b'"'):
            options.append(sequence(self.quote, self.rest_of_string(values.strings)))
        if values.numbers is not NO_NUMBERS:
            options.append(arena.lexeme(arena.text, number_term(arena.text.terms, values.numbers)))
        if values.atoms != 0:
            options.extend([arena.short_literal(text) for text in self.solver.atoms(values)])
        return either(options)

    def rest_of_string(self, strings: StringSet) -> Expr:
        """What follows the opening quote."""
        constants = NEVER
        if strings.words:
            constants = literal_set(self.arena, [spell_string(word) for word in strings.words])
        if strings.term is self.algebra.terms.nothing:
            return constants
        if strings.barred:
            history = blank_history(WordSet.of(list(strings.barred)))
            return either([constants, self.unused.string_but(strings, history)])
        return either([constants, self.closed(strings.term)])

    def closed(self, term: Term) -> Expr:
        arena = self.arena
        options = term.options if isinstance(term, Union) and term.has_wide_counter else (term,)
        closed = [self.algebra.terms.concat(option, arena.closing_quote) for option in options]
        return either([lower_term(arena, arena.json, option) for option in closed])

    def _containers(self, values: Values, depth: int) -> list[Expr]:
        return [self.container(shape, depth) for shape in values.arrays + values.objects]

    def container(self, shape: Shape, depth: int) -> Expr:
        machine = self.solver.live_machine(shape)
        return NEVER if machine is None else self.written(machine, depth)

    def written(self, machine: Machine, depth: int) -> Expr:
        return self.text(machine, depth).whole()

    def text(self, machine: Machine, depth: int) -> Text:
        return ObjectText(self, machine, depth) if isinstance(machine, ObjectMachine) else Text(self, machine, depth)


class Text:
    """How one array shape is written at one depth."""

    def __init__(self, grammar: JsonGrammar, machine: Machine, depth: int) -> None:
        self.grammar = grammar
        self.machine = machine
        self.depth = depth
        self.marks = grammar.layout.punctuation(isinstance(machine, ObjectMachine), depth)
        self.inner_depth = grammar.layout.inside(depth)
        self._rests: dict[Position, Expr] = {}

    def whole(self) -> Expr:
        return sequence(self.marks.open, _Rest(self, self.machine.start, None, True))

    def rest(self, position: Position, history: History | None) -> Expr:
        """What follows a member. Without a history, nothing has been taken from a pool."""
        if history is not None:
            return _Rest(self, position, history, False)
        found = self._rests.get(position)
        if found is None:
            found = self._rests[position] = _Rest(self, position, None, False)
        return found

    def blank_history(self) -> History:
        return NOTHING_USED

    def lead(self) -> Expr:
        """What every member starts with."""
        return self.grammar.arena.literal(b"")

    def members(self, position: Position, history: History | None) -> Expr:
        machine = self.machine
        return either([self.member(each, history) for each in machine.members(position) if machine.is_live(each)])

    def member(self, member: Position, history: History | None) -> Expr:
        """A member after its lead, and all that follows it."""
        return _Value(self, member, history)

    def value(self, member: Position, history: History | None) -> Expr:
        """The value of a member whose tests are decided, and all that follows it."""
        assert member.value is not None
        if member.pool == NO_SLOT:
            return sequence(self.plain_value(member), self.rest(self.machine.after(member), history))
        return unique_item(self, member, history or self.blank_history())

    def plain_value(self, member: Position) -> Expr:
        assert member.value is not None
        return self.grammar.value(member.value, self.inner_depth)

    def taken(self, text: bytearray) -> object:
        """The value that `text` has just taken from a pool."""
        return parse_value(last_value(text))

    def after_taking(self, member: Position, following: Expr) -> Expr:
        """What stands between a value from a pool and `following`, the rest of the container."""
        return following

    def spell_taken(self, value: object) -> Expr:
        """A value from a pool, after the lead."""
        return self.grammar.value(constant(self.grammar.algebra, value), self.inner_depth)

    def spell_from(self, pool: int, value: object) -> Expr:
        """The same, in a spelling that the pool allows."""
        if isinstance(value, str):
            return self.spell_taken(value) if self.grammar.solver.can_write_string(value) else self.spell_escaped(value)
        return self.grammar.unused.spell(value, self.machine.pool(pool), self.inner_depth)

    def spell_escaped(self, value: str) -> Expr:
        """A string from a pool, after the lead, that this vocabulary can write only with escapes."""
        return sequence(self.grammar.quote, self.grammar.closed(self.grammar.algebra.terms.literal(value)))

    def shortest_member(self, member: Position, history: History | None) -> Expr:
        """One way to write a decided member after its lead, and the rest."""
        if member.pool == NO_SLOT:
            return self.member(member, history)
        history = history or self.blank_history()
        value = self.grammar.unused.first(self.machine.pool(member.pool), history)
        following = self.rest(self.machine.after(member), history.add(value))
        return sequence(self.spell_from(member.pool, value), self.after_taking(member, following))


class ObjectText(Text):
    """How one object shape is written at one depth."""

    def __init__(self, grammar: JsonGrammar, machine: ObjectMachine, depth: int) -> None:
        super().__init__(grammar, machine, depth)
        self.object = machine
        self._members: dict[Position, Expr] = {}
        self._forgetting: ObjectText | None = None
        self._wide: WideObject | None = None

    def blank_history(self) -> History:
        return self.object.no_keys()

    def lead(self) -> Expr:
        return self.grammar.quote

    def members(self, position: Position, history: History | None) -> Expr:
        if len(self.object.names) <= MANY_NAMES or history is not None or not self.can_read_keys_back():
            return super().members(position, history)
        if self._wide is None:
            self._wide = WideObject(self)
        return self._wide.members(position) or super().members(position, history)

    def member(self, member: Position, history: History | None) -> Expr:
        if history is not None:
            return self._member(member, history)
        found = self._members.get(member)
        if found is None:
            found = self._members[member] = self._member(member, None)
        return found

    def _member(self, member: Position, history: History | None) -> Expr:
        if member.pool == NO_SLOT:
            return sequence(self.spell_taken(self.object.names[member.name]), _Value(self, member, history))
        return _Value(self, member, history)

    def value(self, member: Position, history: History | None) -> Expr:
        if member.pool == NO_SLOT:
            return self.after_taking(member, self.rest(self.machine.after(member), history))
        return self.undeclared_member(member, history or self.blank_history())

    def undeclared_member(self, member: Position, history: History) -> Expr:
        may_forget = history.size == 0 and self.can_read_keys_back() and can_forget_keys(self)
        taken = FirstKey(self, member) if may_forget else Taken(self, member, history)
        return sequence(self.undeclared_key(member.pool, history), taken)

    def can_read_keys_back(self) -> bool:
        return True

    def forgetting(self) -> ObjectText:
        if self._forgetting is None:
            self._forgetting = _ForgettingText(self)
        return self._forgetting

    def undeclared_key(self, pool: int, history: History) -> Expr:
        return self.grammar.unused.string_but(self.object.pools()[pool].strings, history)

    def after_taking(self, member: Position, following: Expr) -> Expr:
        return sequence(self.marks.colon, sequence(self.plain_value(member), following))

    def spell_taken(self, value: object) -> Expr:
        return self.grammar.arena.literal(spell_string(str(value)))

    def spell_escaped(self, value: str) -> Expr:
        return self.grammar.closed(self.grammar.algebra.terms.literal(value))


class _ForgettingText(ObjectText):
    """The rest of an object after an undeclared key that its states do not hold."""

    def __init__(self, remembering: ObjectText) -> None:
        super().__init__(remembering.grammar, remembering.object, remembering.depth)
        self.remembering = remembering

    def undeclared_member(self, member: Position, history: History) -> Expr:
        return later_key(self.remembering, member)


class _DeepValue(Lazy):
    """Indented text has new expressions at each depth, so a budget would explore a recursive schema for ever."""

    def __init__(self, grammar: JsonGrammar, schema: Schema, depth: int) -> None:
        super().__init__()
        self.grammar = grammar
        self.schema = schema
        self.depth = depth

    def build(self) -> Expr:
        return self.grammar.any_value(self.schema, self.depth)

    def shortest(self) -> Expr:
        grammar = self.grammar
        scalars = grammar.scalars(grammar.algebra.values(self.schema))
        return grammar.written(grammar.solver.proof(self.schema), self.depth) if scalars is NEVER else scalars


class _Rest(Lazy):
    """The members after a position, and the closing bracket."""

    def __init__(self, text: Text, position: Position, history: History | None, is_first: bool) -> None:
        super().__init__()
        self.text = text
        self.position = position
        self.history = history
        self.separator = text.marks.first if is_first else text.marks.comma
        self.close = text.marks.close_empty if is_first else text.marks.close

    def build(self) -> Expr:
        text = self.text
        machine = text.machine
        more = sequence(self.separator, sequence(text.lead(), text.members(self.position, self.history)))
        return either([more, self.close]) if machine.can_end(self.position) else more

    def shortest(self) -> Expr:
        member = self.text.machine.next_of_witness(self.position)
        if member is None:
            return self.close
        return sequence(self.separator, sequence(self.text.lead(), self.text.shortest_member(member, self.history)))


class _Value(Lazy):
    """A member from where its value matters, in each way that leaves the condition satisfiable."""

    def __init__(self, text: Text, member: Position, history: History | None) -> None:
        super().__init__()
        self.text = text
        self.member = member
        self.history = history

    def build(self) -> Expr:
        return either([self.text.value(outcome, self.history) for outcome in self.text.machine.outcomes(self.member)])

    def shortest(self) -> Expr:
        outcome = self.text.machine.next_of_witness(self.member)
        assert outcome is not None
        if outcome.pool == NO_SLOT:
            return self.text.value(outcome, self.history)
        return self.text.shortest_member(outcome, self.history)
