"""Regular expressions with assertions, which unlike terms depend on the text around them.

Build them only through `Expressions`, which folds every part without an assertion into one term.
"""

from typing import Final

from maskwright.automata.search import characters_of
from maskwright.automata.term import UNBOUNDED, Chars, Concat, Repeat, Term, minus, plus
from maskwright.automata.terms import Terms, too_many_levels
from maskwright.limits import MAX_TERM_DEPTH

_NO_PARTS: Final[list["Expression"]] = []


class Expression:
    def __init__(self, parts: list["Expression"], shortest: int, longest: int) -> None:
        self.parts = parts
        self.shortest = shortest  # a lower bound on the characters consumed
        self.longest = longest  # an upper bound
        self.depth = 0
        self.looks_behind = False
        self.has_start_anchor = False
        self.is_algebraic = True  # given all that follows it, the operations on terms can express it
        for part in parts:
            self.depth = max(self.depth, part.depth + 1)
            self.looks_behind = self.looks_behind or part.looks_behind
            self.has_start_anchor = self.has_start_anchor or part.has_start_anchor
            self.is_algebraic = self.is_algebraic and part.is_algebraic
        if self.depth > MAX_TERM_DEPTH:
            raise too_many_levels()


class Plain(Expression):
    def __init__(self, term: Term) -> None:
        super().__init__(_NO_PARTS, term.shortest, term.longest)
        self.term = term


class Remainder(Expression):
    """Asserts that the whole rest of the text matches `term`."""

    def __init__(self, term: Term) -> None:
        super().__init__(_NO_PARTS, 0, 0)
        self.term = term


class Sequence(Expression):
    def __init__(self, parts: list[Expression]) -> None:
        super().__init__(parts, 0, 0)
        for part in parts:
            self.shortest = plus(self.shortest, part.shortest)
            self.longest = plus(self.longest, part.longest)


class Alternatives(Expression):
    def __init__(self, parts: list[Expression]) -> None:
        super().__init__(parts, min([part.shortest for part in parts]), max([part.longest for part in parts]))


class Loop(Expression):
    def __init__(self, body: Expression, least: int, most: int) -> None:
        super().__init__([body], min(least * body.shortest, UNBOUNDED), min(most * body.longest, UNBOUNDED))
        self.body = body
        self.least = least
        self.most = most
        self.is_algebraic = False


class Lookahead(Expression):
    def __init__(self, body: Expression, negated: bool) -> None:
        super().__init__([body], 0, 0)
        self.body = body
        self.negated = negated


class Lookbehind(Expression):
    def __init__(self, body: Expression, negated: bool, is_start_anchor: bool) -> None:
        super().__init__([body], 0, 0)
        self.body = body
        self.negated = negated
        self.looks_behind = True
        self.has_start_anchor = is_start_anchor  # one in the body speaks of another position
        self.is_algebraic = False


class Expressions:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.empty: Expression = Plain(terms.empty)
        self.nothing: Expression = Plain(terms.nothing)

    def start(self) -> Expression:
        return Lookbehind(Plain(self.terms.any_char), True, True)

    def sequence(self, parts: list[Expression]) -> Expression:
        if len(parts) == 1:
            return parts[0]
        joined: list[Expression] = []
        run: list[Term] = []
        for part in parts:
            if not isinstance(part, Plain):
                if run:
                    joined.append(Plain(self.terms.sequence(run)))
                    run = []
                joined.append(part)
            elif part.term is self.terms.nothing:
                return part
            elif part.term is not self.terms.empty:
                run.append(part.term)
        if run or not joined:
            joined.append(Plain(self.terms.sequence(run)))
        return joined[0] if len(joined) == 1 else Sequence(joined)

    def alternatives(self, options: list[Expression]) -> Expression:
        if len(options) == 1:
            return options[0]
        joined: list[Expression] = []
        plain: list[Term] = []
        for option in options:
            if isinstance(option, Plain):
                plain.append(option.term)
            else:
                joined.append(option)
        term = self.terms.union(plain)
        if term is not self.terms.nothing or not joined:
            joined.append(Plain(term))
        return joined[0] if len(joined) == 1 else Alternatives(joined)

    def loop(self, body: Expression, least: int, most: int) -> Expression:
        if isinstance(body, Plain):
            return Plain(self.terms.repeat(body.term, least, most))
        if most == 0:
            return self.empty
        if most == 1 or body.longest == 0:
            return body if least > 0 else self.alternatives([body, self.empty])
        return Loop(body, least, most)

    def lookahead(self, body: Expression, negated: bool) -> Expression:
        if not body.is_algebraic:
            return Lookahead(body, negated)
        term = self.followed_by(body, self.terms.anything)
        return Remainder(self.terms.complement(term) if negated else term)

    def lookbehind(self, body: Expression, negated: bool) -> Expression:
        return Lookbehind(body, negated, False)

    def with_parts(self, expression: Expression, parts: list[Expression]) -> Expression:
        """The same operation over other parts."""
        if isinstance(expression, Sequence):
            return self.sequence(parts)
        if isinstance(expression, Alternatives):
            return self.alternatives(parts)
        if isinstance(expression, Loop):
            return self.loop(parts[0], expression.least, expression.most)
        if isinstance(expression, Lookahead):
            return self.lookahead(parts[0], expression.negated)
        assert isinstance(expression, Lookbehind)
        return Lookbehind(parts[0], expression.negated, expression.has_start_anchor)

    def followed_by(self, expression: Expression, rest: Term) -> Term:
        """The term for an algebraic expression, when `rest` matches all the text after it."""
        terms = self.terms
        terms.meter.spend(1)
        if isinstance(expression, Plain):
            return terms.concat(expression.term, rest)
        if isinstance(expression, Remainder):
            return terms.intersection([self._as_length_bound(expression.term, rest), rest])
        if isinstance(expression, Alternatives):
            return terms.union([self.followed_by(option, rest) for option in expression.parts])
        for part in reversed(expression.parts):
            rest = self.followed_by(part, rest)
        return rest

    def _as_length_bound(self, demand: Term, rest: Term) -> Term:
        """`(?=.{1,255}$)` as a bound on the length, which stays outside the automaton of `rest`."""
        terms = self.terms
        run, last = (demand.head, demand.tail) if isinstance(demand, Concat) else (demand, terms.empty)
        if not (isinstance(run, Repeat) and isinstance(run.body, Chars) and run.has_wide_counter) or last.longest > 1:
            return demand
        uncounted = terms.repeat(run.body, 0, UNBOUNDED)
        alone = terms.sized(uncounted, run.least, run.most) if last.nullable else terms.nothing
        # Python's $ allows one more character. To rule that out by search would take every state of `rest`.
        extra = terms.nothing if last is terms.empty else terms.intersection([last, characters_of(terms, rest)])
        if terms.is_empty(extra):
            return alone
        return terms.union([alone, terms.sized(terms.concat(uncounted, extra), run.least + 1, plus(run.most, 1))])

    def at_start(self, expression: Expression) -> Expression:
        """The expression as it reads at the start of the text, without the lookbehinds that this decides."""
        if not expression.looks_behind:
            return expression
        self.terms.meter.spend(len(expression.parts))
        if isinstance(expression, Lookbehind):
            body = expression.body
            if not isinstance(body, Plain):
                return expression
            return self.nothing if body.term.nullable == expression.negated else self.empty
        if isinstance(expression, Loop):
            return self._loop_at_start(expression)
        if not isinstance(expression, Sequence):
            return self.with_parts(expression, [self.at_start(part) for part in expression.parts])
        parts: list[Expression] = []
        may_have_moved = False
        has_moved = False
        for part in expression.parts:
            parts.append(self.past_start(part) if has_moved else part if may_have_moved else self.at_start(part))
            may_have_moved = may_have_moved or part.longest > 0
            has_moved = has_moved or part.shortest > 0
        return self.sequence(parts)

    def _loop_at_start(self, loop: Loop) -> Expression:
        if not loop.has_start_anchor or loop.body.shortest == 0:
            return loop
        others = self.loop(self.past_start(loop.body), minus(loop.least, 1), minus(loop.most, 1))
        return self.loop(self.sequence([self.at_start(loop.body), others]), min(loop.least, 1), 1)

    def past_start(self, expression: Expression) -> Expression:
        """The expression as it reads after at least one character."""
        if not expression.has_start_anchor:
            return expression
        if isinstance(expression, Lookbehind):
            return self.nothing
        self.terms.meter.spend(len(expression.parts))
        return self.with_parts(expression, [self.past_start(part) for part in expression.parts])

    def after_any_text(self, expression: Expression) -> Expression:
        """From the start of the text to the end of a match that begins anywhere."""
        terms = self.terms
        if not expression.has_start_anchor:
            return self.sequence([Plain(terms.anything), expression])
        if isinstance(expression, Alternatives):
            return self.alternatives([self.after_any_text(option) for option in expression.parts])
        later = self.sequence([Plain(terms.repeat(terms.any_char, 1, UNBOUNDED)), self.past_start(expression)])
        return self.alternatives([self.at_start(expression), later])
