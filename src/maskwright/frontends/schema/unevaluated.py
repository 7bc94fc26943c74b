"""`unevaluatedProperties` and `unevaluatedItems`, as a choice between the ways that subschemas can succeed.

More successes only evaluate more members, so each way needs to demand its successes, and no failures.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from maskwright.automata.term import UNBOUNDED, Term
from maskwright.frontends.regex.lower import ecma_pattern
from maskwright.frontends.schema import reader
from maskwright.frontends.schema.algebra import Algebra, Alias, Conditional, Schema
from maskwright.frontends.schema.check import as_list
from maskwright.frontends.schema.keywords import DEPENDENCY_FORMS, REFERENCES, hides_siblings
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape

if TYPE_CHECKING:
    from maskwright.frontends.schema.reader import Node


class _Way:
    """If `guards` hold, these members are evaluated."""

    def __init__(self, guards: list[Schema]) -> None:
        self.guards = guards
        self.everything = False
        self.names: list[str] = []
        self.patterns: list[Term] = []
        self.first_items = 0
        self.contained: list[Schema] = []

    def is_idle(self) -> bool:
        return not (self.everything or self.names or self.patterns or self.first_items or self.contained)

    def plus(self, other: _Way) -> _Way:
        way = _Way(self.guards + other.guards)
        way.everything = self.everything or other.everything
        way.names = self.names + other.names
        way.patterns = self.patterns + other.patterns
        way.first_items = max(self.first_items, other.first_items)
        way.contained = self.contained + other.contained
        return way


def _size(ways: list[_Way]) -> int:
    return sum([len(way.guards) + len(way.names) + len(way.patterns) + len(way.contained) for way in ways])


class Unevaluated(Alias):
    def __init__(self, node: Node, keyword: str) -> None:
        super().__init__()
        self.node = node
        self.keyword = keyword
        self.algebra = node.reader.algebra

    def define(self, algebra: Algebra) -> Schema:
        ways = self._ways(self.node)
        return Conditional(algebra.any_of([algebra.all_of([*way.guards, self._rest(way)]) for way in ways]))

    def _rest(self, way: _Way) -> Schema:
        """The keyword's own demand on the members that `way` leaves."""
        algebra = self.algebra
        algebra.meter.spend(8 + (_size([way]) + way.first_items >> 2))
        others = algebra.anything if way.everything else self.node.child(self.keyword)
        if self.keyword == "unevaluatedItems":
            rest = algebra.any_of([others, *way.contained])
            return algebra.restricting(ArrayShape([algebra.anything] * way.first_items, rest, 0, UNBOUNDED, False))
        unmatched = algebra.terms.complement(algebra.terms.union(way.patterns))
        shape = ObjectShape(dict.fromkeys(way.names, algebra.anything), [], [(unmatched, others)])
        shape.speaks_of_others = True
        return algebra.restricting(shape)

    def _ways(self, node: Schema) -> list[_Way]:
        """Given that `node` holds."""
        if not isinstance(node, reader.Node):
            return [_Way([])]
        algebra = self.algebra
        algebra.meter.spend(4)
        algebra.meter.descend()
        targets = node.referenced([name for name in REFERENCES if node.evaluates(name)])
        choices = [self._ways(target) for target in targets]
        ways = [_Way([])]
        if not hides_siblings(node.raw, node.scope):
            ways = [self._own(node)]
            choices += [self._ways(part) for part in node.children("allOf")]
            choices += [self._optional([part]) for part in node.children("anyOf")]
            choices.append(self._optional(node.children("oneOf")))
            forms = [name for name in DEPENDENCY_FORMS if node.evaluates(name)]
            for key, consequence in node.dependencies(forms) if self.keyword == "unevaluatedProperties" else []:
                choices.append([_Way([]), *self._guarded([node.requiring([key])], consequence)])
            if node.get("if") is not None:
                test = node.child("if")
                choices.append(self._optional([test]))
                passed = self._guarded([test], node.child("then"))
                choices.append([_Way([]), *passed, *self._guarded([algebra.negate(test)], node.child("else"))])
        for choice in choices:
            algebra.meter.spend(10 * len(ways) * len(choice))
            algebra.meter.spend(_size(ways) * len(choice) + _size(choice) * len(ways) >> 4)
            ways = [way.plus(other) for way in ways for other in choice]
        algebra.meter.ascend()
        return ways

    def _guarded(self, guards: list[Schema], node: Schema) -> list[_Way]:
        return [_Way(guards).plus(way) for way in self._ways(node) if not way.is_idle()]

    def _optional(self, nodes: list[Schema]) -> list[_Way]:
        """None of `nodes` counts, or one does."""
        return [_Way([]), *[way for node in nodes for way in self._guarded([node], node)]]

    def _own(self, node: Node) -> _Way:
        way = _Way([])
        raw = node.raw
        if self.keyword == "unevaluatedItems":
            way.first_items = len(as_list(raw.get("items")))
            if node.evaluates("prefixItems"):
                way.first_items = max(way.first_items, len(as_list(raw["prefixItems"])))
            is_tuple = isinstance(raw.get("items"), list)
            way.everything = ("additionalItems" if is_tuple else "items") in raw
            if node.get("contains") is not None and node.scope.draft >= 2020:
                way.contained.append(node.child("contains"))
        else:
            way.everything = "additionalProperties" in raw
            properties, patterns = raw.get("properties"), raw.get("patternProperties")
            if isinstance(properties, dict):
                way.names = list(properties)
            if isinstance(patterns, dict):
                way.patterns = [ecma_pattern(self.algebra.terms, pattern) for pattern in patterns]
        way.everything = way.everything or (node is not self.node and node.get(self.keyword) is not None)
        return way
