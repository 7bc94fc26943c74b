"""The structure of a pattern, which the dialects share: alternatives, quantifiers, groups and flags."""

from typing import Final

from maskwright.automata.expressions import Expression, Plain
from maskwright.automata.term import UNBOUNDED
from maskwright.automata.terms import Terms
from maskwright.frontends.regex.groups import Capture, Groups, Reference
from maskwright.frontends.regex.reader import ASCII, DIGITS, FLAGS, UNICODE, VERBOSE, Reader
from maskwright.limits import MAX_COUNT, too_deep

_FLAG_LETTERS: Final = "".join(FLAGS)


class Parser(Reader):
    def __init__(self, terms: Terms, pattern: str, flags: int, groups: Groups) -> None:
        super().__init__(terms, pattern, flags, groups)
        self.has_lazy_quantifier = False
        self._depth = 0
        self._lookbehind_depth = 0
        self._opened = 0
        self._closed: set[int] = set()
        self._is_past_global_flags = False
        # The latest greedy quantifier, as its result and its operands, for an atomic group around it.
        self._greedy: tuple[Expression, Expression, int, int] | None = None

    def parse(self) -> Expression:
        self.terms.meter.spend(len(self.pattern) >> 3)  # for comments, names and numbers
        expression = self.build.alternatives(self._options())
        if self.position < len(self.pattern):
            raise self.error("this ) closes no group", self.position)
        return expression

    def _options(self) -> list[Expression]:
        """Reads up to the end or an unmatched closing parenthesis."""
        options: list[Expression] = []
        parts: list[Expression] = []
        can_repeat = False
        while self.position < len(self.pattern):
            self.terms.meter.spend(2)
            start = self.position
            character = self.pattern[start]
            if character == ")":
                break
            self.position += 1
            if self.flags & VERBOSE and self._skip_layout(character):
                continue
            if character == "(":
                group = self._group(start)
                if group is None:
                    continue
                parts.append(group)
                can_repeat = True
            elif character == "|":
                options.append(self.build.sequence(parts))
                parts = []
                can_repeat = False
            else:
                least, most = self._counts(character, start)
                if least < 0:
                    atom = self._atom(character, start)
                    parts.append(atom)
                    can_repeat = atom.longest > 0 or not self.is_strict
                elif can_repeat:
                    parts[-1] = self._quantified(parts[-1], least, most, start)
                    can_repeat = False
                else:
                    raise self.error("this quantifier has nothing to repeat", start)
            self._is_past_global_flags = True
        options.append(self.build.sequence(parts))
        return options

    def _skip_layout(self, character: str) -> bool:
        if character != "#":
            return character in " \t\n\r\v\f"
        self._skip_comment("\n")
        return True

    def _skip_comment(self, closer: str) -> bool:
        while self.position < len(self.pattern):
            character = self.take()
            if character == closer:
                return True
            if character == "\\":
                self.take()
        return False

    def _atom(self, character: str, start: int) -> Expression:
        if character == "\\":
            return self.escape(start)
        if character == "[":
            return Plain(self.character_class(start))
        if character == "^":
            return self.caret()
        if character == "$":
            return self.dollar()
        return Plain(self.dot() if character == "." else self.literal(ord(character)))

    # Quantifiers.

    def _counts(self, character: str, start: int) -> tuple[int, int]:
        """The bounds of the quantifier that starts with this character, or -1 twice if none does."""
        if character == "*":
            return 0, UNBOUNDED
        if character == "+":
            return 1, UNBOUNDED
        if character == "?":
            return 0, 1
        if character != "{":
            return -1, -1
        low = self.take_run(DIGITS, UNBOUNDED)
        has_comma = self.skip(",")
        high = self.take_run(DIGITS, UNBOUNDED) if has_comma else low
        if not ((low or (has_comma and self.is_strict)) and self.skip("}")):
            self.position = start + 1
            return -1, -1
        least = _count(low)
        most = _count(high) if high else UNBOUNDED
        if least > MAX_COUNT:
            raise self.error(f"this quantifier exceeds the limit of {MAX_COUNT:,} repeats", start)
        if least > most:
            raise self.error("this quantifier's minimum exceeds its maximum", start)
        return least, most

    def _quantified(self, body: Expression, least: int, most: int, start: int) -> Expression:
        if self.skip("+"):
            return self._possessive(body, least, most, start)
        result = self.build.loop(body, least, most)
        if self.skip("?"):
            self.has_lazy_quantifier = True
        else:
            self._greedy = (result, body, least, most)
        return result

    def _possessive(self, body: Expression, least: int, most: int, start: int) -> Expression:
        """With a body of one length, the repeat ends only at its maximum or where the body cannot match."""
        if not _has_one_length(body) or self._lookbehind_depth:
            raise self.error(
                "a possessive quantifier is supported only on a part of fixed length, outside lookbehinds", start
            )
        build = self.build
        if least == most or body.longest == 0:
            return build.loop(body, least, most)
        stops_early = build.sequence([build.loop(body, least, most), build.lookahead(body, True)])
        return stops_early if most == UNBOUNDED else build.alternatives([build.loop(body, most, most), stops_early])

    def _atomic(self, options: list[Expression], start: int) -> Expression:
        """The first option that matches is the only one."""
        build = self.build
        greedy = self._greedy
        if len(options) == 1 and greedy is not None and greedy[0] is options[0] and _has_one_length(greedy[1]):
            return self._possessive(greedy[1], greedy[2], greedy[3], start)
        earlier = build.nothing
        guarded: list[Expression] = []
        for option in options:
            if not _has_one_length(option) or self._lookbehind_depth:
                raise self.error(
                    "an atomic group is supported only around one greedy repeat or alternatives of fixed length, "
                    "outside lookbehinds",
                    start,
                )
            guarded.append(build.sequence([build.lookahead(earlier, True), option]))
            earlier = build.alternatives([earlier, option])
        return build.alternatives(guarded)

    # Groups.

    def _group(self, start: int) -> Expression | None:
        """Reads what follows an opening parenthesis. Comments and flag settings give None."""
        build = self.build
        if not self.skip("?"):
            return self._capture("", start)
        if self.skip(":"):
            return build.alternatives(self._body(start))
        if self.peek() == "=" or self.peek() == "!":
            negated = self.take() == "!"
            return build.lookahead(build.alternatives(self._body(start)), negated)
        if self.skip("<"):
            if self.peek() != "=" and self.peek() != "!":
                return self._capture(self._group_name(start), start)
            negated = self.take() == "!"
            self._lookbehind_depth += 1
            body = build.alternatives(self._body(start))
            self._lookbehind_depth -= 1
            return build.lookbehind(body, negated)
        if self.skip("P"):
            if self.skip("<"):
                return self._capture(self._group_name(start), start)
            if self.skip("="):
                return self.reference(self.take_until(")", "backreference", start), start)
            raise self.error("this kind of group is not supported", start)
        if self.skip(">"):
            return self._atomic(self._body(start), start)
        if self.skip("("):
            return self._conditional(start)
        if not self.skip("#"):
            return self._flag_group(start)
        if not self._skip_comment(")"):
            raise self.error("this comment lacks its closing )", start)
        return None

    def _body(self, start: int) -> list[Expression]:
        if self._depth >= self.terms.meter.limits.nesting:
            raise self.error(too_deep("the pattern", self._depth), start)
        flags = self.flags
        self._is_past_global_flags = True
        self._depth += 1
        options = self._options()
        self._depth -= 1
        self.flags = flags
        if not self.skip(")"):
            raise self.error("this group lacks its closing )", start)
        return options

    def _flag_group(self, start: int) -> Expression | None:
        added = flag_bits(self.take_run(_FLAG_LETTERS, UNBOUNDED))
        removed = flag_bits(self.take_run(_FLAG_LETTERS, UNBOUNDED)) if self.skip("-") else 0
        closer = self.take()
        if not added | removed or (closer != ":" and closer != ")"):
            raise self.error("this kind of group is not supported", start)
        if added & removed or removed & (ASCII | UNICODE) or (added & ASCII and added & UNICODE):
            raise self.error("these flags contradict each other", start)
        outer = self.flags
        self.flags = (outer | added) & ~removed & ~(ASCII if added & UNICODE else 0)
        if closer == ")":
            if self.is_strict and (self._is_past_global_flags or removed):
                raise self.error("flags for the whole pattern stand at its start; elsewhere write (?flags:...)", start)
            return None
        options = self._body(start)
        self.flags = outer
        return self.build.alternatives(options)

    def _group_name(self, start: int) -> str:
        name = self.take_until(">", "group name", start)
        if not (name if self.is_strict else name.replace("$", "_")).isidentifier():
            raise self.error(f"{name[:40]!r} cannot name a group", start)
        return name

    def _capture(self, name: str, start: int) -> Expression:
        groups = self.groups
        self._opened += 1
        number = self._opened
        if not groups.is_complete:
            groups.count = number
            if name in groups.names and self.is_strict:
                raise self.error(f"two groups are named {name[:40]!r}", start)
            if name:
                groups.names[name] = 0 if name in groups.names else number
        body = self.build.alternatives(self._body(start))
        if number not in groups.referenced:
            return body
        if self._lookbehind_depth:
            raise self.error("a reference to a group inside a lookbehind is not supported", start)
        self._closed.add(number)
        return Capture(number, body)

    def reference(self, name: str, start: int) -> Expression:
        number = self._referenced_group(name, start)
        if number in self._closed or not self.groups.is_complete:
            return Reference(number, start, self.flags, [])
        if self.is_strict:
            raise self.error("a backreference must come after its group", start)
        return self.build.empty

    def _conditional(self, start: int) -> Expression:
        number = self._referenced_group(self.take_until(")", "condition", start), start)
        if self.groups.is_complete and number not in self._closed:
            raise self.error("a conditional is supported only after its group", start)
        options = self._body(start)
        if len(options) > 2:
            raise self.error("a conditional has at most two alternatives", start)
        return Reference(number, start, self.flags, [*options, self.build.empty][:2])

    def _referenced_group(self, name: str, start: int) -> int:
        self.groups.mentioned.add(name)
        number = self.groups.number_of(name)
        if number == 0 and self.groups.is_complete:
            raise self.error(f"{name[:40]!r} is not the name or number of one group", start)
        return number


def flag_bits(letters: str) -> int:
    bits = 0
    for letter in letters:
        bits |= FLAGS[letter]
    return bits


def _count(digits: str) -> int:
    digits = digits.lstrip("0") or "0"
    return UNBOUNDED if len(digits) > 12 else int(digits)


def _has_one_length(expression: Expression) -> bool:
    return expression.is_algebraic and expression.shortest >= expression.longest
