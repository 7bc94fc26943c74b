"""JSON values as schemas: `const`, `enum`, and the items that an array has already used."""

from maskwright.frontends.schema import values
from maskwright.frontends.schema.algebra import Algebra, Leaf, Schema
from maskwright.frontends.schema.numbers import NO_NUMBERS, SAFE_INTEGER, Number, exactly, to_number
from maskwright.frontends.schema.shapes import ArrayShape, ObjectShape, Shape
from maskwright.frontends.schema.values import Values


def identity(value: object, as_doubles: bool = False) -> str:
    """Equal exactly for equal JSON values, or for those that parse to equal doubles below 2**53.

    Flat text, since nested keys would be hashed and compared anew at each level.
    """
    if isinstance(value, str):
        return f'"{len(value)}:{value}'
    if value is None or isinstance(value, bool):
        return str(value)
    if isinstance(value, list):
        return "[" + ",".join([identity(item, as_doubles) for item in value]) + "]"
    if isinstance(value, dict):
        members = sorted([identity(key) + identity(item, as_doubles) for key, item in value.items()])
        return "{" + ",".join(members) + "}"
    number = to_number(value)
    if as_doubles and not isinstance(number, int) and -SAFE_INTEGER < number < SAFE_INTEGER:
        double = float(number)
        return str(int(double)) if double.is_integer() else repr(double)
    return str(number)


def constant(algebra: Algebra, value: object) -> Schema:
    key = identity(value)
    algebra.meter.spend(1 + (len(key) >> 4))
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
    algebra.meter.spend(len(constants) >> 2)
    for value in constants:
        if isinstance(value, str):
            words.append(value)
        elif value is None or isinstance(value, bool):
            atoms |= values.NULL if value is None else values.TRUE if value else values.FALSE
        elif isinstance(value, list):
            algebra.meter.spend(2)
            items = [constant(algebra, item) for item in value]
            arrays.append(ArrayShape(items, algebra.nothing, len(items), len(items), False))
        elif isinstance(value, dict):
            algebra.meter.spend(3)
            named: dict[str, Schema] = {key: constant(algebra, item) for key, item in value.items()}
            shape = ObjectShape(named, list(named), [(algebra.terms.anything, algebra.nothing)])
            shape.orders = (shape.required,)
            shape.speaks_of_others = True
            objects.append(shape)
        else:
            algebra.meter.spend(0 if isinstance(value, int) else 8)
            numbers.append(to_number(value))
    strings = algebra.words(words) if words else algebra.no_strings
    return Values(atoms, exactly(numbers) if numbers else NO_NUMBERS, strings, arrays, objects)
