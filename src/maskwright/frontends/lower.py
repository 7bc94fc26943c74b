"""From a constraint of any kind to its grammar."""

from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr
from maskwright.engine.regular import literal_set, lower_term
from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.lower import lower_gbnf, lower_lark
from maskwright.frontends.reasoning import lower_reasoning
from maskwright.frontends.regex.lower import python_regex
from maskwright.frontends.schema.lower import lower_schema
from maskwright.frontends.specs import Choice, ConstraintSpec, Gbnf, JsonSchema, Lark, Reasoning, Regex, StructuralTag
from maskwright.frontends.tags.lower import lower_tag


def lower(spec: ConstraintSpec, arena: Arena) -> Expr:
    if isinstance(spec, JsonSchema):
        return lower_schema(spec, arena)
    if isinstance(spec, Regex):
        return lower_term(arena, arena.text, python_regex(arena.text.terms, spec.pattern))
    if isinstance(spec, Gbnf):
        return lower_gbnf(spec.text, arena)
    if isinstance(spec, Lark):
        return lower_lark(spec.text, arena)
    if isinstance(spec, Choice):
        return _lower_choice(spec, arena)
    if isinstance(spec, StructuralTag):
        return lower_tag(spec, arena)
    if isinstance(spec, Reasoning):
        return lower_reasoning(spec, arena, None if spec.answer is None else lower(spec.answer, arena))
    raise ConstraintError(f"the native backend does not take {type(spec).__name__}")


def _lower_choice(spec: Choice, arena: Arena) -> Expr:
    try:
        texts = [option.encode() for option in spec.options]
    except UnicodeEncodeError as error:
        raise ConstraintError("an option holds a lone surrogate", f"#/{spec.options.index(error.object)}") from None
    return literal_set(arena, texts)
