"""From a constraint of any kind to its grammar."""

from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr
from maskwright.engine.regular import literal_set, lower_term
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import python_regex
from maskwright.frontends.schema.lower import lower_schema
from maskwright.frontends.specs import Choice, ConstraintSpec, JsonSchema, Regex


def lower(spec: ConstraintSpec, arena: Arena) -> Expr:
    if isinstance(spec, JsonSchema):
        return lower_schema(spec, arena)
    if isinstance(spec, Regex):
        return lower_term(arena, arena.text, python_regex(arena.text.terms, spec.pattern))
    if isinstance(spec, Choice):
        return _lower_choice(spec, arena)
    raise ConstraintError(f"the native backend does not take {type(spec).__name__}")


def _lower_choice(spec: Choice, arena: Arena) -> Expr:
    try:
        texts = [option.encode() for option in spec.options]
    except UnicodeEncodeError as error:
        raise ConstraintError("an option holds a lone surrogate", f"#/{spec.options.index(error.object)}") from None
    return literal_set(arena, texts)
