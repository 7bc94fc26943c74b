"""Removes backreferences and conditionals, by splitting an expression into one case per value of their groups."""

from maskwright.automata import ranges
from maskwright.automata.expressions import Alternatives, Expression, Loop, Plain, Sequence
from maskwright.automata.term import Term
from maskwright.errors import ConstraintError
from maskwright.frontends.regex import unicode
from maskwright.frontends.regex.groups import Capture, Reference
from maskwright.frontends.regex.parser import Parser
from maskwright.frontends.regex.reader import IGNORE_CASE
from maskwright.limits import MAX_GROUP_LENGTH, MAX_GROUP_TEXTS

# The text of each group that is set and will still be needed, in the order in which they were set.
_Values = tuple[tuple[int, str], ...]
# An expression by the values that hold after it.
_Cases = dict[_Values, Expression]


def without_references(parser: Parser, expression: Expression) -> Expression:
    return _Splitter(parser, expression).split(expression, ()).get((), parser.build.nothing)


class _Splitter:
    def __init__(self, parser: Parser, root: Expression) -> None:
        self._parser = parser
        self._build = parser.build
        self._terms = parser.terms
        self._last_use: dict[int, int] = {}  # by group, as an offset in the pattern
        self._text_use: dict[int, int] = {}  # by group: a backreference, which unlike a conditional needs the text
        self._reach: dict[Expression, int] = {}  # the offset of the last reference inside, where there is one
        self._captures: dict[Expression, set[int]] = {}  # has every expression with a capture or a reference inside
        self._repeated: set[int] = set()  # the groups inside the loops around the current place
        self._survey(root)

    def _survey(self, expression: Expression) -> None:
        captures = {expression.group} if isinstance(expression, Capture) else set()
        reach = -1
        for part in expression.parts:
            if not part.is_algebraic:
                self._survey(part)
                captures.update(self._captures.get(part, ()))
                reach = max(reach, self._reach.get(part, -1))
        if isinstance(expression, Reference):
            reach = max(reach, expression.offset)
            self._last_use[expression.group] = max(self._last_use.get(expression.group, -1), expression.offset)
            if not expression.parts:
                self._text_use[expression.group] = expression.offset
        self._terms.meter.spend(1 + len(captures))
        if captures or reach >= 0:
            self._captures[expression] = captures
            self._reach[expression] = reach

    def split(self, expression: Expression, values: _Values) -> _Cases:
        """The cases of an expression that is entered with `values`."""
        if expression not in self._captures:
            return {values: expression}
        self._terms.meter.spend(5 + len(values))
        cases: list[tuple[_Values, Expression]] = []
        if isinstance(expression, Sequence):
            cases.extend(self._split_sequence(expression, values).items())
        elif isinstance(expression, Alternatives):
            for option in expression.parts:
                cases.extend(self.split(option, values).items())
        elif isinstance(expression, Capture):
            cases = self._split_capture(expression, values)
        elif isinstance(expression, Reference):
            cases = self._split_reference(expression, values)
        else:
            cases.append((values, self._resolve_enclosure(expression, values)))
        reach = self._reach[expression]
        return self._joined([(self._still_needed(after, reach), case) for after, case in cases])

    def _still_needed(self, values: _Values, reach: int) -> _Values:
        return tuple([value for value in values if self._last_use.get(value[0], -1) > reach])

    def _joined(self, cases: list[tuple[_Values, Expression]]) -> _Cases:
        grouped: dict[_Values, list[Expression]] = {}
        for values, case in cases:
            if not (isinstance(case, Plain) and case.term is self._terms.nothing):
                grouped.setdefault(values, []).append(case)
        return {values: self._build.alternatives(options) for values, options in grouped.items()}

    def _split_sequence(self, sequence: Expression, values: _Values) -> _Cases:
        build = self._build
        shared: list[Expression] = []  # the beginning that all cases have in common
        cases: _Cases = {values: build.empty}
        for part in sequence.parts:
            extended: list[tuple[_Values, Expression]] = []
            for before, beginning in cases.items():
                for after, case in self.split(part, before).items():
                    self._terms.meter.spend(5 + min(beginning.shortest, len(self._parser.pattern)))
                    extended.append((after, build.sequence([beginning, case])))
            cases = self._joined(extended)
            if len(cases) == 1:
                only, beginning = cases.popitem()
                shared.append(beginning)
                cases[only] = build.empty
        return {after: build.sequence([*shared, case]) for after, case in cases.items()}

    def _split_capture(self, capture: Capture, values: _Values) -> list[tuple[_Values, Expression]]:
        group = capture.group
        cases: list[tuple[_Values, Expression]] = []
        for after, body in self.split(capture.parts[0], values).items():
            if group not in self._text_use:
                cases.append(((*after, (group, "")), body))
            elif isinstance(body, Plain):
                for text in self._texts(body.term, group):
                    cases.append(((*after, (group, text)), Plain(self._terms.literal(text))))
            else:
                raise self._refusal("a backreference to a group that holds an assertion", self._text_use[group])
        return cases

    def _texts(self, start: Term, group: int) -> list[str]:
        texts: list[str] = []
        pending = [("", start)]
        while pending:
            text, term = pending.pop()
            self._terms.meter.spend(1)
            if term.nullable:
                texts.append(text)
            for move in self._terms.moves(term):
                bounds = move.chars.bounds
                if len(texts) + len(pending) + ranges.count(bounds) > MAX_GROUP_TEXTS or len(text) == MAX_GROUP_LENGTH:
                    raise self._refusal(
                        f"a backreference to a group that exceeds the limit of {MAX_GROUP_TEXTS} texts, "
                        f"or of {MAX_GROUP_LENGTH} characters,",
                        self._text_use[group],
                    )
                pending.extend([(text + chr(code), move.target) for code in _codes(bounds)])
        return texts

    def _split_reference(self, reference: Reference, values: _Values) -> list[tuple[_Values, Expression]]:
        text = dict(values).get(reference.group)
        # In Python a group keeps its text from an earlier turn of a loop; in ECMA-262 each turn clears it.
        if text is None and self._parser.is_strict and reference.group in self._repeated:
            raise self._refusal("a reference to a group that an earlier repeat may have set", reference.offset)
        if reference.parts:
            return list(self.split(reference.parts[1 if text is None else 0], values).items())
        if text is None:
            return [] if self._parser.is_strict else [(values, self._build.empty)]
        if not reference.flags & IGNORE_CASE:
            return [(values, Plain(self._terms.literal(text)))]
        self._parser.flags = reference.flags
        return [(values, Plain(self._terms.sequence([self._any_case(ord(character)) for character in text])))]

    def _any_case(self, code: int) -> Term:
        codes = _codes(self._parser.with_cases((code, code + 1)))
        self._terms.meter.spend(3)
        if self._parser.is_strict:  # Python compares lower cases here, which is narrower than for a literal
            codes = [other for other in codes if unicode.lower_case(other) == unicode.lower_case(code)]
        return self._terms.chars(ranges.from_pairs([(other, other) for other in codes]))

    def _resolve_enclosure(self, enclosure: Expression, values: _Values) -> Expression:
        """A loop or a lookaround. What its groups hold afterwards depends on the order of backtracking."""
        for group in self._captures[enclosure]:
            if self._last_use.get(group, -1) > self._reach[enclosure]:
                what = "repeat" if isinstance(enclosure, Loop) else "lookahead"
                raise self._refusal(f"a reference from outside a {what} to a group inside it", self._last_use[group])
        outer = self._repeated
        if isinstance(enclosure, Loop):
            self._repeated = outer | self._captures[enclosure]
        body = self._build.alternatives(list(self.split(enclosure.parts[0], values).values()))
        self._repeated = outer
        return self._build.with_parts(enclosure, [body])

    def _refusal(self, what: str, offset: int) -> ConstraintError:
        return self._parser.error(f"{what} is not supported", offset)


def _codes(bounds: ranges.Ranges) -> list[int]:
    return [code for index in range(0, len(bounds), 2) for code in range(bounds[index], bounds[index + 1])]
