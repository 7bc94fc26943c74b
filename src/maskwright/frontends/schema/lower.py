"""From a `JsonSchema` to its grammar."""

from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr
from maskwright.errors import ConstraintError
from maskwright.frontends.schema.algebra import Algebra, Combination, Schema
from maskwright.frontends.schema.check import checked_document
from maskwright.frontends.schema.document import Raw
from maskwright.frontends.schema.grammar import JsonGrammar
from maskwright.frontends.schema.layout import Layout, shared_layout
from maskwright.frontends.schema.reader import Node, Reader
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape
from maskwright.frontends.schema.solver import Solver
from maskwright.frontends.specs import JsonSchema


def lower_schema(spec: JsonSchema, arena: Arena) -> Expr:
    layout = shared_layout(arena, spec.whitespace, spec.whitespace_pattern)
    grammar, root = read_schema(spec.schema, layout, spec.key_order == "any", spec.close_objects)
    return grammar.value(root, 0)


def read_schema(raw: Raw | bool, layout: Layout, any_key_order: bool, closes: bool) -> tuple[JsonGrammar, Schema]:
    """Check the schema, and expand no more of it than proves that it has a value."""
    arena = layout.arena
    if raw is False:
        raise ConstraintError("the schema is false: no value satisfies it", "#")
    document = checked_document(raw if isinstance(raw, dict) else {}, arena.json.terms)
    algebra = Algebra(arena.json.terms)
    root = Reader(document, algebra).shared(document.root, document.root_scope)
    solver = Solver(arena, algebra, any_key_order, closes)
    if not solver.is_satisfiable(root):
        cause = "no value satisfies this schema"
        if not arena.spells_printable_ascii:
            cause = "no value that this vocabulary can write satisfies this schema"
        raise document.error(cause, _culprit(solver, root))
    return JsonGrammar(solver, layout), root


def _culprit(solver: Solver, schema: Schema) -> object:
    """The innermost schema object that makes `schema` unsatisfiable."""
    culprit: object = None
    seen: set[Schema] = set()
    causes = [schema]
    while causes:
        schema = causes[0]
        seen.add(schema)
        if isinstance(schema, Node):
            culprit = schema.raw
        causes = [part for part in _needed(solver, schema) if part not in seen and not solver.is_satisfiable(part)]
    return culprit


def _needed(solver: Solver, schema: Schema) -> list[Schema]:
    """Schemas that must have a value if `schema` is to have one."""
    algebra = solver.algebra
    if isinstance(schema, Node):
        return [schema.meaning(algebra)]
    parts = schema.parts if isinstance(schema, Combination) and schema.needs_all else []
    values = algebra.values(schema)
    shapes = values.arrays + values.objects
    shape = shapes[0] if len(shapes) == 1 else None
    if isinstance(shape, ObjectShape):
        return parts + [shape.member(algebra, name) for name in shape.required]
    if isinstance(shape, ArrayShape):
        return parts + [shape.item(index) for index in range(min(shape.least, len(shape.prefix) + 1))]
    return parts
