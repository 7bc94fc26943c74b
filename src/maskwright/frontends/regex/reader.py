"""The characters of a pattern: its cursor, its flags, its escapes and its classes. A dialect is a subclass."""

import unicodedata
from typing import Final

from maskwright.automata import ranges
from maskwright.automata.expressions import Expression, Expressions, Plain, Remainder
from maskwright.automata.ranges import CODE_POINTS, Ranges
from maskwright.automata.term import Chars, Term
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.regex import unicode
from maskwright.frontends.regex.groups import Groups

ASCII: Final = 1
IGNORE_CASE: Final = 2
MULTILINE: Final = 4
DOT_ALL: Final = 8
VERBOSE: Final = 16
UNICODE: Final = 32
FLAGS: Final = {"a": ASCII, "i": IGNORE_CASE, "m": MULTILINE, "s": DOT_ALL, "x": VERBOSE, "u": UNICODE}

DIGITS: Final = "0123456789"
OCTAL_DIGITS: Final = "01234567"
HEX_DIGITS: Final = "0123456789abcdefABCDEF"
ASCII_CLASSES: Final[dict[str, Ranges]] = {
    "d": ranges.of(DIGITS),
    "s": ranges.of(" \t\n\r\f\v"),
    "w": (0x30, 0x3A, 0x41, 0x5B, 0x5F, 0x60, 0x61, 0x7B),
}
_CONTROL_ESCAPES: Final = {"a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_NOT_ONE_CHARACTER: Final = -1


class Reader:
    def __init__(self, terms: Terms, pattern: str, flags: int, groups: Groups) -> None:
        self.terms = terms
        self.build = Expressions(terms)
        self.pattern = pattern
        self.flags = flags
        self.groups = groups
        self.position = 0
        self.is_strict = True  # refuses what Python's `re` refuses, where other dialects have a reading

    # What a dialect defines.

    def shorthand_members(self, letter: str) -> Ranges:
        """The members of `\\d`, `\\s` or `\\w` under the current flags."""
        raise NotImplementedError

    def with_cases(self, members: Ranges) -> Ranges:
        raise NotImplementedError

    def line_breaks(self) -> Ranges:
        raise NotImplementedError

    def end_anchor(self) -> Expression:
        """`$` without the multiline flag."""
        raise NotImplementedError

    def inside_word_or_gap(self, word: Term) -> Expression:
        """`\\B`."""
        raise NotImplementedError

    def reference_escape(self, start: int) -> Expression | None:
        """Reads a backreference if one follows the backslash at `start`."""
        raise NotImplementedError

    def dialect_escape(self, letter: str, start: int) -> int:
        """Reads the rest of an escape of one character, whose first letter or digit was just taken."""
        raise NotImplementedError

    # The cursor.

    def peek(self) -> str:
        return self.pattern[self.position] if self.position < len(self.pattern) else ""

    def take(self) -> str:
        character = self.peek()
        self.position += len(character)
        return character

    def skip(self, character: str) -> bool:
        if self.peek() != character:
            return False
        self.position += 1
        return True

    def take_run(self, members: str, most: int) -> str:
        start = self.position
        stop = min(start + most, len(self.pattern))
        while self.position < stop and self.pattern[self.position] in members:
            self.position += 1
        return self.pattern[start : self.position]

    def take_until(self, closer: str, what: str, start: int) -> str:
        stop = self.pattern.find(closer, self.position)
        if stop < 0:
            raise self.error(f"this {what} lacks its closing {closer}", start)
        text = self.pattern[self.position : stop]
        self.position = stop + 1
        return text

    def error(self, cause: str, offset: int) -> ConstraintError:
        return error_in_text(f"bad regex: {cause}", self.pattern, offset)

    # Atoms.

    def literal(self, code: int) -> Term:
        return self._cased((code, code + 1))

    def dot(self) -> Term:
        return self.terms.any_char if self.flags & DOT_ALL else self.other_than(self.terms.chars(self.line_breaks()))

    def other_than(self, term: Term) -> Term:
        """The characters outside a class."""
        terms = self.terms
        if not isinstance(term, Chars):
            return terms.any_char
        return terms.one_of(terms.sets.difference(terms.alphabet, term.chars))

    def caret(self) -> Expression:
        if not self.flags & MULTILINE:
            return self.build.start()
        return self.build.lookbehind(Plain(self.other_than(self.terms.chars(self.line_breaks()))), True)

    def dollar(self) -> Expression:
        if not self.flags & MULTILINE:
            return self.end_anchor()
        terms = self.terms
        return Remainder(terms.optional(terms.concat(terms.chars(self.line_breaks()), terms.anything)))

    def between(self, before: Term, not_before: bool, after: Term, not_after: bool) -> Expression:
        build = self.build
        return build.sequence([build.lookbehind(Plain(before), not_before), build.lookahead(Plain(after), not_after)])

    def escape(self, start: int) -> Expression:
        """Reads what follows a backslash outside a class."""
        if self.skip("A"):
            return self.build.start()
        if self.skip("Z") or self.skip("z"):
            return Remainder(self.terms.empty)
        if self.skip("b"):
            word = self._shorthand("w")
            edges = [self.between(word, False, word, True), self.between(word, True, word, False)]
            return self.build.alternatives(edges)
        if self.skip("B"):
            return self.inside_word_or_gap(self._shorthand("w"))
        members = self._class_escape(start)
        if members is not None:
            return Plain(members)
        reference = self.reference_escape(start)
        return Plain(self.literal(self._character_escape(start))) if reference is None else reference

    def character_class(self, start: int) -> Term:
        """Reads what follows an opening bracket."""
        negated = self.skip("^")
        pairs: list[tuple[int, int]] = []
        classes: list[Term] = []
        # To Python a bracket in first place is a member; to ECMA-262 it closes an empty class.
        while (self.is_strict and not pairs and not classes) or not self.skip("]"):
            self.terms.meter.spend(1)
            member_start = self.position
            first = self._class_member(classes, start)
            codes = [first]
            if self.peek() == "-" and not self.pattern.startswith("-]", self.position):
                self.position += 1
                last = self._class_member(classes, start)
                if _NOT_ONE_CHARACTER < first <= last:
                    pairs.append((first, last))
                    continue
                if self.is_strict or min(first, last) != _NOT_ONE_CHARACTER:
                    raise self.error(f"{self.pattern[member_start : self.position]} is not a range", member_start)
                codes = [first, ord("-"), last]
            pairs.extend([(code, code) for code in codes if code != _NOT_ONE_CHARACTER])
        classes.append(self._cased(ranges.from_pairs(pairs)))
        members = self.terms.union(classes)
        return self.other_than(members) if negated else members

    def _class_member(self, classes: list[Term], class_start: int) -> int:
        """Gives one character, or adds a whole class to `classes`."""
        start = self.position
        character = self.take()
        if not character:
            raise self.error("this character class lacks its closing ]", class_start)
        if character != "\\":
            return ord(character)
        members = self._class_escape(start)
        if members is None:
            return self._character_escape(start)
        classes.append(members)
        return _NOT_ONE_CHARACTER

    def _cased(self, members: Ranges) -> Term:
        if self.flags & IGNORE_CASE:
            self.terms.meter.spend(min(ranges.count(members), 3000))  # about as many characters have a case
            members = self.with_cases(members)
        return self.terms.chars(members)

    def _class_escape(self, start: int) -> Term | None:
        letter = self.peek()
        if not letter or letter not in "dDsSwWpP":
            return None
        self.position += 1
        members = self._property(start) if letter in "pP" else self._shorthand(letter.lower())
        return self.other_than(members) if letter < "a" else members

    def _shorthand(self, letter: str) -> Term:
        key = ("regex shorthand", letter, self.is_strict, self.flags & (ASCII | IGNORE_CASE))
        found = self.terms.named.get(key)
        if found is None:
            found = self.terms.named[key] = self.terms.chars(self.shorthand_members(letter))
        return found

    def _property(self, start: int) -> Term:
        name = self.take_until("}", "property", start) if self.skip("{") else self.take()
        ignore_case = self.flags & IGNORE_CASE != 0
        key = ("regex property", name, ignore_case)
        found = self.terms.named.get(key)
        if found is None:
            self.terms.meter.spend(unicode.PROPERTY_WORK)
            members = unicode.property_class(name, ignore_case)
            if members is None:
                raise self.error(f"there is no Unicode property {name[:40]!r}", start)
            found = self.terms.named[key] = self.terms.chars(members)
        return found

    # Escapes of one character.

    def _character_escape(self, start: int) -> int:
        letter = self.take()
        if not letter:
            raise self.error("the pattern ends in a backslash", start)
        if not (letter.isascii() and letter.isalnum()):
            return ord(letter)
        if letter in _CONTROL_ESCAPES:
            return _CONTROL_ESCAPES[letter]
        if letter == "N" and self.skip("{"):
            return self._named_character(start)
        return self.dialect_escape(letter, start)

    def _named_character(self, start: int) -> int:
        name = self.take_until("}", "character name", start)
        try:
            return ord(unicodedata.lookup(name))
        except (KeyError, TypeError, UnicodeError):  # the last two: the name of a sequence, a lone surrogate
            raise self.error(f"no character is named {name[:40]!r}", start) from None

    def code_point(self, hex_digits: str, start: int) -> int:
        code = int(hex_digits, 16)
        if code >= CODE_POINTS:
            raise self.error("this escape lies beyond the last code point", start)
        return code
