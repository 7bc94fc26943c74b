"""JSON values as schemas: `const`, `enum`, and the items that an array has already used."""

from collections.abc import Hashable

from maskwright.frontends.schema import values
from maskwright.frontends.schema.algebra import Algebra, Leaf, Schema
from maskwright.frontends.schema.numbers import NO_NUMBERS, Number, exactly, to_number
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape, Shape
from maskwright.frontends.schema.values import Values
from maskwright.limits import MAX_NESTING


def identity(value: object, depth: int = 0) -> Hashable:
    """Equal exactly for equal JSON values. Raises ValueError for anything else."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return ("boolean", value)
    if depth > MAX_NESTING:
        raise ValueError(f"a value nests more than {MAX_NESTING} levels deep")
    if isinstance(value, (list, tuple)):
        return ("array", tuple([identity(item, depth + 1) for item in value]))
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise ValueError("the keys of an object must be strings")
        return frozenset([(key, identity(item, depth + 1)) for key, item in value.items()])
    return to_number(value)


def constant(algebra: Algebra, value: object) -> Schema:
    key = identity(value)
    found = algebra.constants.get(key)
    if found is None:
        found = algebra.constants[key] = Leaf(constant_values(algebra, [value]))
        found.is_constant = True
    return found


def all_but(algebra: Algebra, schema: Schema, excluded: list[object]) -> Schema:
    return algebra.both(schema, algebra.negate(Leaf(constant_values(algebra, excluded)))) if excluded else schema


def constant_values(algebra: Algebra, constants: list[object]) -> Values:
    atoms = 0
    numbers: list[Number] = []
    words: list[str] = []
    arrays: list[Shape] = []
    objects: list[Shape] = []
    algebra.meter.spend(len(constants) >> 3)
    for value in constants:
        if isinstance(value, str):
            words.append(value)
        elif value is None or isinstance(value, bool):
            atoms |= values.NULL if value is None else values.TRUE if value else values.FALSE
        elif isinstance(value, (list, tuple)):
            items = [constant(algebra, item) for item in value]
            arrays.append(ArrayShape(items, algebra.nothing, len(items), len(items), False))
        elif isinstance(value, dict):
            named: dict[str, Schema] = {key: constant(algebra, item) for key, item in value.items()}
            shape = ObjectShape(named, list(named), [(algebra.terms.anything, algebra.nothing)])
            shape.orders = (shape.required,)
            shape.speaks_of_others = True
            objects.append(shape)
        else:
            numbers.append(to_number(value))
    strings = algebra.words(words) if words else algebra.no_strings
    return Values(atoms, exactly(numbers) if numbers else NO_NUMBERS, strings, arrays, objects)
