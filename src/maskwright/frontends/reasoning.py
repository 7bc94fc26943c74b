"""Free reasoning before an answer."""

from typing import Final

from maskwright.automata import ranges
from maskwright.automata.term import UNBOUNDED
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import NEVER, Expr, chain, either, sequence
from maskwright.engine.token_limit import limit_tokens
from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.delimited import Overlaps
from maskwright.frontends.grammars.markers import marker
from maskwright.frontends.specs import Reasoning
from maskwright.frontends.tags.free_text import free_text
from maskwright.frontends.tags.prefix import not_starting_with
from maskwright.limits import MAX_MARKER_BYTES

MAX_BLANK_TOKENS: Final = 8  # between the end marker and the answer


def lower_reasoning(spec: Reasoning, arena: Arena, answer: Expr | None) -> Expr:
    """`answer` is the grammar of `spec.answer`."""
    if answer is None:
        answer = free_text(arena, [], [])
    end = _marker(arena, spec.end, "end")
    endings = Overlaps(arena.meter, [spec.end]).endings_before([spec.end])
    thoughts = free_text(arena, [spec.end], endings, max_tokens=-1 if spec.budget is None else spec.budget)
    terms = arena.text.terms
    blank = arena.lexeme(arena.text, terms.repeat(terms.chars(ranges.of(" \t\r\n")), 0, UNBOUNDED))
    rest = chain([thoughts, end, limit_tokens(arena, blank, MAX_BLANK_TOKENS), answer])
    if spec.opened:
        return rest
    return either([sequence(_marker(arena, spec.start, "start"), rest), not_starting_with(arena, answer, spec.start)])


def _marker(arena: Arena, text: str, role: str) -> Expr:
    if len(text.encode("utf-8", "replace")) > MAX_MARKER_BYTES:
        raise ConstraintError(f"the {role} marker of reasoning may have at most {MAX_MARKER_BYTES} bytes")
    written = marker(arena, text)
    if written is NEVER:
        raise ConstraintError(f"this vocabulary cannot write {text!r}, the {role} marker of reasoning")
    return written
