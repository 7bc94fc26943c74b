"""Where Python's `re` and ECMA-262 read the same characters differently."""

from typing import Final

from maskwright.automata import ranges
from maskwright.automata.expressions import Expression, Remainder
from maskwright.automata.ranges import Ranges
from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.frontends.regex import unicode
from maskwright.frontends.regex.groups import Groups
from maskwright.frontends.regex.parser import Parser
from maskwright.frontends.regex.reader import ASCII, ASCII_CLASSES, DIGITS, HEX_DIGITS, IGNORE_CASE, OCTAL_DIGITS

_NEWLINE: Final[Ranges] = ranges.of("\n")
_PYTHON_HEX_LENGTHS: Final = {"x": 2, "u": 4, "U": 8}
_ECMA_LINE_BREAKS: Final[Ranges] = ranges.of("\n\r\u2028\u2029")
_ECMA_SPACES: Final[Ranges] = ranges.union(
    ranges.of("\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"), (0x2000, 0x200B)
)
_TURKISH_I: Final[Ranges] = ranges.of("\u0130\u0131")  # Python folds these with i; Unicode's simple folding does not


class PythonParser(Parser):
    def shorthand_members(self, letter: str) -> Ranges:
        return ASCII_CLASSES[letter] if self.flags & ASCII else unicode.shorthand_class(letter)

    def with_cases(self, members: Ranges) -> Ranges:
        return unicode.with_ascii_cases(members) if self.flags & ASCII else unicode.with_all_cases(members)

    def line_breaks(self) -> Ranges:
        return _NEWLINE

    def end_anchor(self) -> Expression:
        return Remainder(self.terms.optional(self.terms.chars(_NEWLINE)))

    def inside_word_or_gap(self, word: Term) -> Expression:
        # Before Python 3.14 it fails in the empty text, so that reading is right on every version.
        gap = self.other_than(word)
        in_gap = [self.between(gap, False, word, True), self.between(word, True, gap, False)]
        return self.build.alternatives([self.between(word, False, word, False), *in_gap])

    def reference_escape(self, start: int) -> Expression | None:
        is_octal = self.peek() == "0" or len(self.take_run(OCTAL_DIGITS, 3)) == 3
        self.position = start + 1
        digits = "" if is_octal else self.take_run(DIGITS, 2)
        return self.reference(digits, start) if digits else None

    def dialect_escape(self, letter: str, start: int) -> int:
        if letter in _PYTHON_HEX_LENGTHS:
            length = _PYTHON_HEX_LENGTHS[letter]
            digits = self.take_run(HEX_DIGITS, length)
            if len(digits) < length:
                raise self.error(f"\\{letter} needs {length} hexadecimal digits", start)
            return self.code_point(digits, start)
        if letter not in OCTAL_DIGITS:
            raise self.error(f"\\{letter} is not an escape", start)
        code = int(letter + self.take_run(OCTAL_DIGITS, 2), 8)
        if code > 0o377:
            raise self.error("an octal escape cannot exceed \\377", start)
        return code


class EcmaParser(Parser):
    """Reads code points, as the `u` flag does, with the leniency that Annex B has without that flag."""

    def __init__(self, terms: Terms, pattern: str, flags: int, groups: Groups) -> None:
        super().__init__(terms, pattern, flags, groups)
        self.is_strict = False

    def shorthand_members(self, letter: str) -> Ranges:
        members = _ECMA_SPACES if letter == "s" else ASCII_CLASSES[letter]
        return self.with_cases(members) if self.flags & IGNORE_CASE else members

    def with_cases(self, members: Ranges) -> Ranges:
        folded = unicode.with_all_cases(ranges.difference(members, _TURKISH_I))
        return ranges.union(members, ranges.difference(folded, _TURKISH_I))

    def line_breaks(self) -> Ranges:
        return _ECMA_LINE_BREAKS

    def end_anchor(self) -> Expression:
        return Remainder(self.terms.empty)

    def inside_word_or_gap(self, word: Term) -> Expression:
        return self.build.alternatives([self.between(word, False, word, False), self.between(word, True, word, True)])

    def reference_escape(self, start: int) -> Expression | None:
        if self.skip("k") and self.skip("<"):
            return self.reference(self.take_until(">", "group name", start), start)
        self.position = start + 1
        digits = "" if self.peek() == "0" else self.take_run(DIGITS, 9)
        if digits and self.groups.may_exist(int(digits)):
            return self.reference(digits, start)
        self.position = start + 1
        return None

    def dialect_escape(self, letter: str, start: int) -> int:
        if letter in OCTAL_DIGITS:
            return int(letter + self.take_run(OCTAL_DIGITS, 2 if letter < "4" else 1), 8)
        if letter == "c":
            if not (self.peek().isascii() and self.peek().isalpha()):
                raise self.error("\\c needs a letter", start)
            return ord(self.take()) % 32
        if letter != "u" and letter != "x":
            return ord(letter)
        if self.skip("{"):
            digits = self.take_run(HEX_DIGITS, 16)
            if not digits or not self.skip("}"):
                raise self.error(f"\\{letter}{{...}} needs hexadecimal digits", start)
            return self.code_point(digits, start)
        code = self._hex(2 if letter == "x" else 4)
        if code < 0:
            return ord(letter)
        return self._joined_with_low_surrogate(code) if 0xD800 <= code < 0xDC00 else code

    def _hex(self, length: int) -> int:
        """Takes exactly `length` digits, or takes nothing and gives -1."""
        digits = self.take_run(HEX_DIGITS, length)
        if len(digits) == length:
            return int(digits, 16)
        self.position -= len(digits)
        return -1

    def _joined_with_low_surrogate(self, high: int) -> int:
        after_high = self.position
        low = self._hex(4) if self.skip("\\") and self.skip("u") else -1
        if 0xDC00 <= low < 0xE000:
            return 0x10000 + ((high - 0xD800) << 10) + low - 0xDC00
        self.position = after_high
        return high
