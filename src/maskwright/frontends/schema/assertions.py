"""The keywords of one schema object that restrict a single type."""

from __future__ import annotations

from typing import TYPE_CHECKING

from maskwright.automata.term import UNBOUNDED, Term
from maskwright.frontends.regex.lower import ecma_pattern
from maskwright.frontends.schema import keywords, values
from maskwright.frontends.schema.algebra import Leaf, Schema
from maskwright.frontends.schema.check import as_list
from maskwright.frontends.schema.document import NEGATED, POSITIVE
from maskwright.frontends.schema.formats import format_term
from maskwright.frontends.schema.keywords import TYPE_NAMES
from maskwright.frontends.schema.numbers import (
    ALL_NUMBERS,
    INTEGERS,
    NO_NUMBERS,
    PLAIN_INTEGERS,
    NumberSet,
    at_least,
    at_most,
    multiples_of,
    to_number,
)
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape, Shape
from maskwright.frontends.schema.strings import StringSet
from maskwright.frontends.schema.values import NO_SHAPES, Values

if TYPE_CHECKING:
    from maskwright.frontends.schema.reader import Node


def own_schema(node: Node, groups: int) -> Schema:
    """`groups` says which kinds of keyword the node has."""
    groups &= ~keywords.COMBINES
    if groups == 0:
        return node.reader.algebra.anything
    stated = node.raw.get("type")
    if groups != keywords.ON_TYPE or not isinstance(stated, str) or "nullable" in node.raw:
        return Leaf(_own_values(node, groups))
    key = "plain integer" if node.scope.draft == 4 and stated == "integer" else stated
    found = node.reader.bare_types.get(key)
    if found is None:
        found = node.reader.bare_types[key] = Leaf(_own_values(node, groups))
    return found


def _own_values(node: Node, groups: int) -> Values:
    algebra = node.reader.algebra
    stated = node.raw.get("type")
    atoms = values.NULL if node.get("nullable") is True else 0
    numbers = NO_NUMBERS
    strings = algebra.no_strings
    arrays = objects = NO_SHAPES
    for name in [stated] if isinstance(stated, str) else list(TYPE_NAMES) if stated is None else as_list(stated):
        if name == "string":
            strings = StringSet(_string_term(node)) if groups & keywords.ON_STRINGS else algebra.all_strings
        elif name == "object":
            objects = [_object_shape(node)] if groups & keywords.ON_OBJECTS else algebra.all_objects
        elif name == "array":
            arrays = [_array_shape(node)] if groups & keywords.ON_ARRAYS else algebra.all_arrays
        elif name == "number":
            numbers = ALL_NUMBERS
        elif name == "integer":
            numbers = numbers.union(PLAIN_INTEGERS if node.scope.draft == 4 else INTEGERS, algebra.meter)
        else:
            atoms |= values.NULL if name == "null" else values.TRUE | values.FALSE
    if groups & keywords.ON_NUMBERS and numbers is not NO_NUMBERS:
        numbers = _bounded(node, numbers)
    return Values(atoms, numbers, strings, arrays, objects)


def _count(node: Node, name: str, default: int) -> int:
    argument = node.get(name)
    return default if argument is None else min(int(to_number(argument)), UNBOUNDED)


def _bounded(node: Node, numbers: NumberSet) -> NumberSet:
    raw = node.raw
    meter = node.reader.algebra.meter
    for name, exclusive_name in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        exclusive = raw.get(exclusive_name)  # a flag in draft 4, and a bound of its own later
        for bound, is_exclusive in ((raw.get(name), exclusive is True), (exclusive, True)):
            if bound is not None and not isinstance(bound, bool):
                number = to_number(bound)
                half = at_least(number, is_exclusive) if name == "minimum" else at_most(number, is_exclusive)
                numbers = numbers.intersect(half, meter)
    return numbers.intersect(multiples_of(to_number(raw["multipleOf"])), meter) if "multipleOf" in raw else numbers


def _string_term(node: Node) -> Term:
    terms = node.reader.algebra.terms
    pattern = node.raw.get("pattern")
    name = node.raw.get("format")
    term = ecma_pattern(terms, pattern) if isinstance(pattern, str) else terms.anything
    formatted = format_term(terms, name, node.scope.polarity != POSITIVE) if isinstance(name, str) else None
    if formatted is not None:
        term = formatted if term is terms.anything else terms.intersection([term, formatted])
    return terms.sized(term, _count(node, "minLength", 0), _count(node, "maxLength", UNBOUNDED))


def _tuple_and_rest(node: Node) -> tuple[list[Schema], Schema]:
    """The schemas of an array's first items, and that of all later ones."""
    is_tuple = isinstance(node.raw.get("items"), list)
    prefix = node.children("items") if is_tuple else []
    rest = node.child("additionalItems" if is_tuple else "items")
    if node.get("prefixItems") is None:
        return prefix, rest
    stated = node.children("prefixItems")
    if node.scope.draft >= 2020 and not is_tuple:
        return stated, rest
    # Under an older draft `items` still covers these places.
    algebra = node.reader.algebra
    prefix += [rest] * (len(stated) - len(prefix))
    stated += [algebra.anything] * (len(prefix) - len(stated))
    return [algebra.both(prefix[index], stated[index]) for index in range(len(prefix))], rest


def _array_shape(node: Node) -> Shape:
    algebra = node.reader.algebra
    prefix, rest = _tuple_and_rest(node)
    least, most = _count(node, "minItems", 0), _count(node, "maxItems", UNBOUNDED)
    shape = ArrayShape(prefix, rest, least, most, node.raw.get("uniqueItems") is True)
    if node.get("contains") is not None:
        conditions = algebra.conditions
        wanted = node.child("contains")
        least = max(_count(node, "minContains", 1), 0 if node.scope.draft >= 2019 else 1)
        most = _count(node, "maxContains", UNBOUNDED)
        bounds = [conditions.count(algebra.every_key, wanted, True, True, least)]
        if most < UNBOUNDED:
            bounds.append(conditions.count(algebra.every_key, wanted, True, False, most))
        shape.condition = conditions.join(True, bounds)
    return shape


def _object_shape(node: Node) -> Shape:
    reader = node.reader
    algebra = reader.algebra
    terms = algebra.terms
    raw = node.raw
    shape = ObjectShape({}, [str(name) for name in as_list(raw.get("required"))], [])
    algebra.meter.spend(len(shape.required) >> 3)
    patterns = raw.get("patternProperties")
    if isinstance(patterns, dict):
        algebra.meter.spend(len(patterns))
        shape.rules = [(ecma_pattern(terms, key), reader.schema(item, node.scope)) for key, item in patterns.items()]
        shape.patterns = tuple([term for term, _ in shape.rules])
    properties = raw.get("properties")
    if isinstance(properties, dict):
        algebra.meter.spend(len(properties) >> 1)
        for name, subschema in properties.items():
            schema = reader.schema(subschema, node.scope)
            shape.named[name] = algebra.both(schema, shape.member(algebra, name)) if shape.rules else schema
        shape.orders = (tuple(properties),)
        shape.declares = node.scope.polarity < NEGATED  # a test names only the keys that it looks at
    if "additionalProperties" in raw:
        shape.speaks_of_others = True
        others = reader.schema(raw["additionalProperties"], node.scope)
        if others is not algebra.anything:
            unmatched = terms.complement(terms.union(list(shape.patterns))) if shape.patterns else terms.anything
            shape.rules.append((unmatched, others))
    if "minProperties" in raw or "maxProperties" in raw:
        shape.condition = algebra.size_between(
            _count(node, "minProperties", 0), _count(node, "maxProperties", UNBOUNDED)
        )
    return shape
