"""A schema inside a tag: checked now, and turned into grammar only if the output gets there."""

from __future__ import annotations

from typing import Final

from maskwright.automata.term import UNBOUNDED, Term
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr, Lazy, either
from maskwright.errors import ConstraintError
from maskwright.frontends.schema.algebra import Algebra, Leaf, Schema
from maskwright.frontends.schema.grammar import JsonGrammar
from maskwright.frontends.schema.layout import shared_layout
from maskwright.frontends.schema.lower import read_schema
from maskwright.frontends.schema.numbers import ALL_NUMBERS, NO_NUMBERS
from maskwright.frontends.schema.objects import ObjectMachine
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape
from maskwright.frontends.schema.strings import StringSet
from maskwright.frontends.schema.values import ALL_ATOMS, NO_SHAPES, Values
from maskwright.frontends.specs import JsonSchema, StructuralTag
from maskwright.frontends.tags import xml
from maskwright.frontends.tags.fields import Fields
from maskwright.frontends.tags.free_text import text_without
from maskwright.frontends.tags.styles import NESTING_STYLES, XML_STYLES

WHITESPACE_CONFLICT: Final = "max_whitespace_cnt contradicts fixed whitespace, such as disable-any-whitespace asks for"


def schema_format(arena: Arena, spec: StructuralTag, fields: Fields, name: str, style_name: str, is_call: bool) -> Expr:
    """The schema in the field `name`, with the options beside it and those of `spec`."""
    style = XML_STYLES.get(style_name)
    if style is None and style_name != "json":
        problem = "is not supported" if style_name in NESTING_STYLES else "is unknown"
        raise fields.error(f"the style {style_name[:60]!r} {problem}: use json, {', '.join(XML_STYLES)}", "style")
    raw = fields.required(name)
    if not isinstance(raw, (dict, bool, str)):
        raise fields.mistyped("a schema", raw, name)
    is_any_order = fields.flag("any_order", False)
    max_blanks = fields.limit("max_whitespace_cnt")
    if max_blanks > 0 and spec.whitespace != "flexible":
        raise fields.error(WHITESPACE_CONFLICT, "max_whitespace_cnt")
    close_objects = fields.flag("close_objects", is_call or style is not None) or spec.close_objects
    excluded = fields.markers("excludes", False)
    try:
        layout = shared_layout(arena, spec.whitespace, None if max_blanks < 0 else f"[ \t\r\n]{{0,{max_blanks}}}")
        schema = JsonSchema(raw).schema if isinstance(raw, str) else raw
        grammar, root = read_schema(schema, layout, is_any_order, close_objects)
    except ConstraintError as error:
        raise fields.relocated(error, name) from None
    algebra = grammar.algebra
    if style is None:
        if excluded:
            root = algebra.both(root, _with_strings(algebra, text_without(algebra.terms, excluded)))
            if not grammar.solver.is_satisfiable(root):
                raise fields.error("every value of this schema holds an excluded string", name)
        return _Json(grammar, root)
    markup = xml.shared_markup(arena, style, xml.MAX_BLANKS if max_blanks < 0 else max_blanks)
    if not markup.is_writable:
        raise fields.error(f"this vocabulary cannot write the markers of {style_name}")
    strings = algebra.terms.intersection(
        [xml.raw_strings(arena), text_without(algebra.terms, [style.close, *excluded])]
    )
    root = algebra.both(root, _parameters(algebra, strings))
    if not grammar.solver.is_satisfiable(root):
        raise fields.error(f"no value of this schema is an object that {style_name} can write as parameters", name)
    return _Xml(grammar, root, markup)


def _with_strings(algebra: Algebra, strings: Term) -> Schema:
    """All values whose strings and keys, at any depth, are in `strings`."""
    terms = algebra.terms
    values = Values(ALL_ATOMS, ALL_NUMBERS, StringSet(strings), [], [])
    schema = Leaf(values)
    values.arrays.append(ArrayShape([], schema, 0, UNBOUNDED, False))
    values.objects.append(ObjectShape({}, [], [(terms.anything, schema), (terms.complement(strings), algebra.nothing)]))
    return schema


def _parameters(algebra: Algebra, strings: Term) -> Schema:
    """The objects that an XML style can write."""
    terms = algebra.terms
    bad_names = terms.union([terms.complement(strings), xml.unwritable_names(terms)])
    shape = ObjectShape({}, [], [(terms.anything, _with_strings(algebra, strings)), (bad_names, algebra.nothing)])
    return Leaf(Values(0, NO_NUMBERS, algebra.no_strings, NO_SHAPES, [shape]))


class _Json(Lazy):
    def __init__(self, grammar: JsonGrammar, root: Schema) -> None:
        super().__init__()
        self.grammar = grammar
        self.root = root

    def build(self) -> Expr:
        return self.grammar.value(self.root, 0)


class _Xml(Lazy):
    def __init__(self, grammar: JsonGrammar, root: Schema, markup: xml.Markup) -> None:
        super().__init__()
        self.grammar = grammar
        self.root = root
        self.markup = markup

    def build(self) -> Expr:
        options: list[Expr] = []
        for shape in self.grammar.algebra.values(self.root).objects:
            machine = self.grammar.solver.live_machine(shape)
            if isinstance(machine, ObjectMachine):
                options.append(xml.Parameters(self.grammar, machine, self.markup).whole())
        return either(options)
