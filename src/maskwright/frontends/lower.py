"""From a constraint of any kind to its grammar."""

from typing import Final

from maskwright.automata.term import UNBOUNDED, Repeat, Term, Union
from maskwright.automata.terms import factors
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr, chain
from maskwright.engine.regular import literal_set, lower_term
from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.escapes import counted_text
from maskwright.frontends.grammars.lower import lower_gbnf, lower_lark
from maskwright.frontends.reasoning import lower_reasoning
from maskwright.frontends.regex.lower import python_regex
from maskwright.frontends.schema.lower import lower_schema
from maskwright.frontends.specs import Choice, ConstraintSpec, Gbnf, JsonSchema, Lark, Reasoning, Regex, StructuralTag
from maskwright.frontends.tags.lower import lower_tag

_FEW: Final = 4  # so few counts are cheap inside an automaton


def lower(spec: ConstraintSpec, arena: Arena) -> Expr:
    if isinstance(spec, JsonSchema):
        return lower_schema(spec, arena)
    if isinstance(spec, Regex):
        return _lower_regex(spec, arena)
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


def _lower_regex(spec: Regex, arena: Arena) -> Expr:
    """A counted run of text with escapes, as in a quoted string, becomes a lexeme of its own."""
    terms = arena.text.terms
    parts: list[Expr] = []
    plain: list[Term] = []
    for factor in factors(python_regex(terms, spec.pattern)):
        counted: Expr | None = None
        if isinstance(factor, Repeat) and isinstance(factor.body, Union) and _FEW < factor.most < UNBOUNDED:
            counted = counted_text(arena, factor.body, factor.least, factor.most)
        if counted is None:
            plain.append(factor)
        else:
            parts += [lower_term(arena, arena.text, terms.sequence(plain)), counted]
            plain = []
    return chain([*parts, lower_term(arena, arena.text, terms.sequence(plain))])


def _lower_choice(spec: Choice, arena: Arena) -> Expr:
    try:
        texts = [option.encode() for option in spec.options]
    except UnicodeEncodeError as error:
        raise ConstraintError("an option holds a lone surrogate", f"#/{spec.options.index(error.object)}") from None
    return literal_set(arena, texts)
