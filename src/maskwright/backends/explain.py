"""Whether a text obeys a constraint; and if not, where it leaves it and what could have followed."""

from __future__ import annotations

import codecs
import re
import string
from collections import deque
from dataclasses import dataclass
from functools import cache
from typing import Final

from maskwright.backends.native import NativeBackend
from maskwright.engine.matcher import Matcher
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.specs import ConstraintSpec, JsonSchema
from maskwright.vocabulary import Vocabulary

END_OF_TEXT: Final = "the end of the text"
_MAX_EXAMPLES: Final = 12
_MAX_EXAMPLE_BYTES: Final = 60
_PRINTABLE: Final = frozenset(range(0x20, 0x7F))
_CLASSES: Final = {
    "a letter": string.ascii_letters,
    "a lower-case letter": string.ascii_lowercase,
    "an upper-case letter": string.ascii_uppercase,
    "a digit": string.digits,
    "whitespace": " \n\r",
}
_NAMES: Final = {" ": "a space", "\t": "a tab", "\n": "a line break", "\r": "a carriage return"}
_CONTROLS: Final = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a terminal would obey them


@dataclass(frozen=True)
class Rejection:
    offset: int  # in characters
    place: str  # the line and the column
    excerpt: str  # that line, with a caret under it
    found: str | None  # in words; None if the text stops too early
    expected: list[str]  # in words

    @property
    def cause(self) -> str:
        return "the text stops too early" if self.found is None else f"{self.found} is not allowed here"

    def __str__(self) -> str:
        *others, last = self.expected
        choices = f"{', '.join(others)} or {last}" if others else last
        return f"{self.place}: {self.cause}\n{self.excerpt}\nexpected {choices}"


class Checker:
    """Compiles a constraint without a tokenizer: each byte is a token."""

    def __init__(self, spec: ConstraintSpec) -> None:
        self._constraint = _byte_backend().compile(spec)

    def check(self, text: str | bytes, spare_newlines: int = 0) -> Rejection | None:
        """None if the text is complete, or would be after at most `spare_newlines` line breaks."""
        data = _encoded(text)
        matcher = self._constraint.matcher()
        size = next((index for index, byte in enumerate(data) if not matcher.accept(byte)), len(data))
        if size == len(data) and _can_end(matcher.fork(), spare_newlines):
            return None
        before, whole = codecs.utf_8_decode(data[:size], "strict", False)
        matcher.rollback(size - whole)
        after = data[whole:].decode("utf-8", "replace")
        located = error_in_text("", _CONTROLS.sub("?", before + after[:100]), len(before))
        return Rejection(len(before), located.place, located.excerpt, _first_character(data[whole:]), expected(matcher))


def is_only_layout(spec: ConstraintSpec, text: str | bytes) -> bool:
    """Whether a rejected text would pass with its keys in any order, and any whitespace."""
    if not isinstance(spec, JsonSchema):
        return False
    loose = JsonSchema(spec.schema, "any", whitespace_pattern=r"\s*", close_objects=spec.close_objects)
    try:
        return Checker(loose).check(_encoded(text).strip(b" \t\r\n")) is None
    except ConstraintError:  # any order can exceed a limit that the declared order does not
        return False


def _encoded(text: str | bytes) -> bytes:
    return text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text


@cache
def _byte_backend() -> NativeBackend:
    return NativeBackend(Vocabulary([*(bytes([byte]) for byte in range(256)), None], eos_token_ids=[256]))


def _can_end(matcher: Matcher, spare_newlines: int) -> bool:
    while not matcher.is_complete:
        if spare_newlines == 0 or not matcher.accept(ord("\n")):
            return False
        spare_newlines -= 1
    return True


def _first_character(data: bytes) -> str | None:
    if not data:
        return None
    character = data[:4].decode("utf-8", "surrogateescape")[0]
    return f"the byte {data[0]:#04x}, which is not UTF-8," if "\udc80" <= character <= "\udcff" else _shown(character)


def expected(matcher: Matcher) -> list[str]:
    """What can come next, in words. The matcher's tokens are bytes."""
    left = set(_next_bytes(matcher, b""))
    beyond_ascii = sorted(byte for byte in left if byte >= 0x80)
    left.difference_update(beyond_ascii)
    classes = _take_classes(left)
    examples = _examples(matcher, sorted(left))
    if beyond_ascii:
        others = _examples(matcher, beyond_ascii)
        if all(_is_whole(example) for example in others):
            examples += others
        else:
            classes.append("some characters beyond ASCII")
    words = [_shown(example.decode("utf-8", "ignore")) for example in examples]
    return words + classes + ([END_OF_TEXT] if matcher.is_complete else [])


def _take_classes(left: set[int]) -> list[str]:
    """Names for the larger groups among `left`, which loses their members."""
    missing = sorted(_PRINTABLE - left)
    if len(missing) <= _MAX_EXAMPLES:
        exceptions = f" other than {' '.join(_shown(chr(byte)) for byte in missing)}" if missing else ""
        classes = [f"any printable ASCII character{exceptions}", *(["a line break"] if ord("\n") in left else [])]
        left.clear()
        return classes
    classes = []
    for name, members in _CLASSES.items():
        if left.issuperset(members.encode()):
            left.difference_update(members.encode(), b"\t" if name == "whitespace" else b"")
            classes.append(name)
    alphabets = [string.digits] if len(left) <= _MAX_EXAMPLES else [string.digits, *list(_CLASSES.values())[1:3]]
    for alphabet in alphabets:
        for run in "".join(each if ord(each) in left else " " for each in alphabet).split():
            if len(run) > 3:
                left.difference_update(run.encode())
                classes.append(f"{_shown(run[0])} to {_shown(run[-1])}")
    return classes


def _examples(matcher: Matcher, first_bytes: list[int]) -> list[bytes]:
    """Each first byte with what it forces. While there is room, a word that can go on in a few ways does."""
    start = [_next_bytes(matcher, b"")]
    pending = deque((_with_forced(matcher, bytes([byte])), start) for byte in first_bytes)
    examples: list[bytes] = []
    while pending:
        text, forks = pending.popleft()
        is_open = text[-1] >= 0x80 or text[-1:].isalpha() or text[-1:] in b"_-" or text == b'"'
        following = _next_bytes(matcher, text) if is_open and len(text) < _MAX_EXAMPLE_BYTES else []
        is_same_word = all(byte >= 0x80 or bytes([byte]).isalnum() or byte in b'_-"' for byte in following)
        is_new = following not in forks  # or else the word is in a loop, and would fill the list with repetitions
        if following and is_same_word and is_new and len(examples) + len(pending) + len(following) <= _MAX_EXAMPLES:
            pending.extend((_with_forced(matcher, text + bytes([byte])), [*forks, following]) for byte in following)
            if not _after(matcher, text).is_complete:
                continue
        examples.append(text)
    return sorted(examples)


def _after(matcher: Matcher, text: bytes) -> Matcher:
    twin = matcher.fork()
    for byte in text:
        twin.accept(byte)
    return twin


def _with_forced(matcher: Matcher, text: bytes) -> bytes:
    return (text + _after(matcher, text).forced_text())[:_MAX_EXAMPLE_BYTES]


def _next_bytes(matcher: Matcher, text: bytes) -> list[int]:
    twin = _after(matcher, text)
    return [byte for byte in range(256) if twin.validate([byte])]


def _is_whole(example: bytes) -> bool:
    return bool(example.decode("utf-8", "ignore"))


def _shown(text: str) -> str:
    if text in _NAMES:
        return _NAMES[text]
    return "`" + "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text) + "`"
