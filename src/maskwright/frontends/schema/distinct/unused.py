"""The values that a container has not used yet: their grammar, and the first of them."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING, Final

from mypy_extensions import mypyc_attr

from maskwright.automata import search
from maskwright.automata.term import Term
from maskwright.engine.costs import Costs
from maskwright.engine.exclusion import Excluding, WordSet, last_bytes_of
from maskwright.engine.grammar import EMPTY, NEVER, Expr, Lazy, either, sequence
from maskwright.engine.parser import Parser
from maskwright.engine.regular import literal_set
from maskwright.errors import ConstraintError
from maskwright.frontends.schema.algebra import Leaf, Schema
from maskwright.frontends.schema.constants import all_but, constant
from maskwright.frontends.schema.distinct.capacity import capacity, count_texts
from maskwright.frontends.schema.distinct.difference import narrowed
from maskwright.frontends.schema.distinct.history import NOTHING_USED, Fold, History
from maskwright.frontends.schema.distinct.leftovers import FEW_WORDS, NONE_LEFT, Remainder
from maskwright.frontends.schema.distinct.lookalikes import Lookalikes, can_follow
from maskwright.frontends.schema.distinct.unused_members import unused_container
from maskwright.frontends.schema.machine import Machine
from maskwright.frontends.schema.numbers import NO_NUMBERS, SAFE_INTEGER
from maskwright.frontends.schema.shapes import ArrayShape, Shape
from maskwright.frontends.schema.strings import StringSet, spell_string
from maskwright.frontends.schema.values import NO_SHAPES, Values

if TYPE_CHECKING:
    from maskwright.frontends.schema.grammar import JsonGrammar, Text

_KEPT_EXAMPLES: Final = 3  # trying these first spares most histories a term of their own


class Unused:
    """One for each grammar."""

    def __init__(self, grammar: JsonGrammar) -> None:
        self.grammar = grammar
        self.solver = grammar.solver
        self.algebra = grammar.algebra
        self.arena = grammar.arena
        self.leftovers = grammar.solver.leftovers
        self._lookalikes: dict[Machine, Lookalikes | None] = {}
        self._texts: dict[tuple[Machine, int], Text] = {}
        self._alone: dict[Shape, Schema] = {}
        self._counts: dict[Term, int] = {}
        self._costs: Costs | None = None

    def value(self, schema: Schema, depth: int, history: History) -> Expr:
        """A value of a satisfiable schema; NEVER if `history` has them all."""
        if history.size == 0:
            return self.grammar.value(schema, depth)
        return either([self._string(schema, history), self.all_but_strings(schema, depth, history)])

    def all_but_strings(self, schema: Schema, depth: int, history: History) -> Expr:
        self.algebra.meter.spend(4)
        values = self.algebra.values(schema)
        options = [self.arena.short_literal(text) for text in self.leftovers.atoms(values, history)]
        containers = [self._container(shape, depth, history) for shape in values.arrays + values.objects]
        return either([self._number(values, history), *options, *containers])

    def count_strings(self, strings: StringSet) -> int:
        """A lower bound on the texts of their term."""
        found = self._counts.get(strings.term)
        if found is None:
            is_writable = self.solver.can_write(b'"')
            found = self._counts[strings.term] = (
                count_texts(self.algebra.terms, strings.term, False) if is_writable else 0
            )
        return found

    def string_but(self, strings: StringSet, history: History) -> Expr:
        """What follows the opening quote, without the constants. `history.words` must hold the barred strings."""
        if history.size == 0 and not strings.barred:
            return self.grammar.closed(strings.term)
        if search.is_endless(self.algebra.terms, strings.term):
            return self._excluding(strings.term, history.words)
        return self._narrowed(self.leftovers.strings(strings), history)

    def first(self, schema: Schema, history: History) -> object:
        """Of a satisfiable schema, or NONE_LEFT. Adding any other value to the history does not change it."""
        values = self.algebra.values(schema)
        if self.solver.has_scalars(values):
            for rank in range(min(_KEPT_EXAMPLES, capacity(self.solver, schema))):
                value = self.solver.nth_example(schema, rank)
                if not isinstance(value, (list, dict)) and not history.contains(value):
                    return value
            value = self.leftovers.first(values, history)
            if value is not NONE_LEFT:
                return value
        self.algebra.meter.descend()
        value = self._first_container(schema, history)
        self.algebra.meter.ascend()
        return value

    def spell(self, value: object, schema: Schema, depth: int) -> Expr:
        """One value, as the grammar of `schema` writes it."""
        alone = constant(self.algebra, value)
        spelt = alone if isinstance(value, str) else self.algebra.both(schema, alone)
        if not self.solver.is_satisfiable(spelt):
            raise ConstraintError("this vocabulary's tokens cannot spell the shortest completion of the text")
        return self.grammar.value(spelt, depth)

    def cost(self, expr: Expr) -> int:
        if self._costs is None:
            self._costs = Costs(Parser(self.arena, EMPTY))
        return self._costs.of_expr(expr)

    def _number(self, values: Values, history: History) -> Expr:
        if values.numbers is NO_NUMBERS:
            return NEVER
        return self.arena.lexeme(self.arena.text, history.fold(self.leftovers.numbers(values.numbers)))

    def _string(self, schema: Schema, history: History) -> Expr:
        values = self.algebra.values(schema)
        if values.strings.is_void(self.algebra.terms) or not self.solver.can_write(b'"'):
            return NEVER
        rest = RestOfString(self, values.strings, history)
        is_some_left = history.size + len(values.strings.barred) < self.count_strings(values.strings)
        return sequence(self.grammar.quote, rest if is_some_left else rest.expand())

    def rest_of_string(self, strings: StringSet, history: History) -> Expr:
        if len(strings.words) > FEW_WORDS:
            constants = self._narrowed(self.leftovers.words(strings.words), history)
        else:
            unused = [spell_string(word) for word in strings.words if not history.contains(word)]
            constants = literal_set(self.arena, unused)
        if strings.term is self.algebra.terms.nothing:
            return constants
        if strings.barred or not search.is_endless(self.algebra.terms, strings.term):
            return either([constants, self._narrowed(self.leftovers.strings(strings), history)])
        words = (history.earlier or history).words
        last = history.last
        return either(
            [constants, self._excluding(strings.term, _OneMore(words, last) if isinstance(last, str) else words)]
        )

    def _excluding(self, term: Term, words: WordSet) -> Expr:
        arena = self.arena
        state = arena.automaton.state_of(arena.json, arena.json.terms.concat(term, arena.closing_quote))
        return Excluding(state, words, b"", b"")

    def _narrowed(self, remainder: Remainder, history: History) -> Expr:
        return narrowed(self.arena, remainder.script, history.fold(remainder), remainder.plain)

    def _container(self, shape: Shape, depth: int, history: History) -> Expr:
        machine = self.solver.live_machine(shape)
        if machine is None:
            return NEVER
        used = _of_kind(shape, history)
        if used.size == 0:
            return self.grammar.value(self._only(shape), depth)
        lookalikes = self._follower(machine, used)
        if lookalikes is None:
            rest = self.algebra.values(all_but(self.algebra, self._only(shape), used.values()))
            return either([self.grammar.container(each, depth) for each in rest.arrays + rest.objects])
        text = self._texts.get((machine, depth))
        if text is None:
            text = self._texts[machine, depth] = self.grammar.text(machine, depth)
        return unused_container(lookalikes, text, used)

    def _first_container(self, schema: Schema, history: History) -> object:
        values = self.algebra.values(schema)
        if not self.solver.has_scalars(values):  # a witness that is sure to be finite
            value = self.solver.nth_example(schema, 0)
            if not history.contains(value):
                return value
        for shape in values.arrays + values.objects:
            machine = self.solver.live_machine(shape)
            if machine is not None:
                used = _of_kind(shape, history)
                lookalikes = self._follower(machine, used)
                value = self._first_by_trial(self._only(shape), used) if lookalikes is None else lookalikes.first(used)
                if value is not NONE_LEFT:
                    return value
        return NONE_LEFT

    def _first_by_trial(self, schema: Schema, history: History) -> object:
        rank = 0
        while self.solver.has_distinct(schema, rank + 1):
            self.algebra.meter.spend(4)
            value = self.solver.nth_example(schema, rank)
            if not history.contains(value):
                return value
            rank += 1
        return NONE_LEFT

    def _follower(self, machine: Machine, used: History) -> Lookalikes | None:
        """None where the used values must be subtracted from the shape, at a cost in proportion to their number."""
        if machine not in self._lookalikes:
            self._lookalikes[machine] = Lookalikes(self, machine) if can_follow(machine) else None
        return None if used.fold(_HAS_HUGE_NUMBER) else self._lookalikes[machine]

    def _only(self, shape: Shape) -> Schema:
        found = self._alone.get(shape)
        if found is None:
            alone = [shape]
            arrays, objects = (alone, NO_SHAPES) if isinstance(shape, ArrayShape) else (NO_SHAPES, alone)
            found = self._alone[shape] = Leaf(Values(0, NO_NUMBERS, self.algebra.no_strings, arrays, objects))
        return found


class RestOfString(Lazy):
    """Many tokens that are only tried end at the opening quote."""

    def __init__(self, unused: Unused, strings: StringSet, history: History) -> None:
        super().__init__()
        self.unused = unused
        self.strings = strings
        self.history = history

    def build(self) -> Expr:
        return self.unused.rest_of_string(self.strings, self.history)

    def shortest(self) -> Expr:
        """The string that an outline counts on. The lexeme's own completion may outgrow every used one."""
        unused = self.unused
        first = str(unused.leftovers.first_string(self.strings, self.history))
        return unused.arena.literal(spell_string(first)) if unused.solver.can_write_string(first) else self.expand()


@mypyc_attr(acyclic=True)
class _OneMore(WordSet):
    """Keeps the last item out of the shared store: it may only be tried, and the real one would have to copy that."""

    def __init__(self, words: WordSet, text: str) -> None:
        word = text.encode("utf-8", "surrogatepass")
        last_bytes = words.last_bytes | last_bytes_of([word])
        super().__init__(words.ranks, words.ordered, words.size, max(words.longest, len(word)), last_bytes)
        self.word = word

    def contains(self, word: bytes) -> bool:
        return word == self.word or super().contains(word)

    def may_start_with(self, prefix: bytes) -> bool:
        return self.word.startswith(prefix) or super().may_start_with(prefix)

    def starting_with(self, prefix: bytes) -> list[bytes]:
        found = super().starting_with(prefix)
        return [*found, self.word] if self.word.startswith(prefix) else found


class _OfKind(Fold[History]):
    def __init__(self, is_array: bool) -> None:
        super().__init__(NOTHING_USED)
        self.is_array = is_array

    def step(self, state: History, history: History) -> History:
        if not (isinstance(history.last, list) if self.is_array else isinstance(history.last, dict)):
            return state
        return history if state is history.earlier else state.add(history.last)


class _HasHugeNumber(Fold[bool]):
    """Among numbers past 2**53, equality depends on the spelling and on the parser, so there is no key to look up."""

    def step(self, state: bool, history: History) -> bool:
        pending = [history.last]
        while pending and not state:
            value = pending.pop()
            if isinstance(value, (list, dict)):
                pending.extend(value if isinstance(value, list) else value.values())
            elif isinstance(value, (int, Decimal)):
                state = not 1 - SAFE_INTEGER < value < SAFE_INTEGER - 1
        return state


_ARRAYS: Final = _OfKind(True)
_OBJECTS: Final = _OfKind(False)
_HAS_HUGE_NUMBER: Final = _HasHugeNumber(False)


def _of_kind(shape: Shape, history: History) -> History:
    return history.fold(_ARRAYS if isinstance(shape, ArrayShape) else _OBJECTS)
