"""The constraints that users write. Each is a plain value; a backend gives it meaning."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from maskwright.errors import ConstraintError
from maskwright.frontends.schema.snapshot import parse_json, snapshot
from maskwright.limits import MAX_CHOICES, MAX_TEXT_CHARACTERS

Whitespace = Literal["flexible", "compact", "spaced"] | int


class ConstraintSpec:
    @property
    def nbytes(self) -> int:
        """About the size of the constraint as it is written."""
        return _text_length(self.cache_key())

    def cache_key(self) -> Hashable:
        """Equal for two specs only if they mean the same."""
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstraintSpec) and self.cache_key() == other.cache_key()

    def __hash__(self) -> int:
        return hash(self.cache_key())


@dataclass(init=False, eq=False)
class JsonSchema(ConstraintSpec):
    """JSON that satisfies a schema: a dict, a bool, JSON text, a Pydantic model, a dataclass or a TypedDict.

    `whitespace` is "flexible", "compact", "spaced" (as `json.dumps` writes) or the width of an indent;
    `whitespace_pattern` is a regex for what stands between any two tokens instead. `close_objects` forbids
    undeclared keys where a schema declares properties and leaves `additionalProperties` unsaid: the default
    for classes only.
    """

    schema: dict[str, Any] | bool  # a private copy, since it is read lazily
    key_order: Literal["declared", "any"]
    whitespace: Whitespace
    whitespace_pattern: str | None
    close_objects: bool

    def __init__(
        self,
        schema: object,
        key_order: Literal["declared", "any"] = "declared",
        *,
        whitespace: Whitespace = "flexible",
        whitespace_pattern: str | None = None,
        close_objects: bool | None = None,
    ) -> None:
        if key_order not in ("declared", "any"):
            raise ConstraintError(f'key_order must be "declared" or "any", not {key_order!r}')
        if whitespace != "flexible":
            _check_whitespace(whitespace, whitespace_pattern)
        if whitespace_pattern is not None:
            whitespace_pattern = _checked_text(whitespace_pattern, "whitespace_pattern")
        if isinstance(schema, (str, bytes)):
            schema = parse_json(schema)
        elif not isinstance(schema, (dict, bool)):
            schema = _schema_of_class(schema)
            close_objects = True if close_objects is None else close_objects
        if not isinstance(schema, (dict, bool)):
            raise ConstraintError("a schema must be an object or a boolean", "#")
        self.schema, self._fingerprint = snapshot(schema)
        self.key_order = key_order
        self.whitespace = whitespace
        self.whitespace_pattern = whitespace_pattern
        self.close_objects = bool(close_objects)

    def cache_key(self) -> Hashable:
        options = (self.key_order, self.whitespace, self.whitespace_pattern, self.close_objects)
        return "json", self._fingerprint, options


class JsonObject(JsonSchema):
    """Any JSON object."""

    def __init__(self, *, whitespace: Whitespace = "flexible", whitespace_pattern: str | None = None) -> None:
        super().__init__({"type": "object"}, whitespace=whitespace, whitespace_pattern=whitespace_pattern)


@dataclass(eq=False)
class Regex(ConstraintSpec):
    """A pattern in Python's syntax, with `\\p{..}`, that the whole text matches."""

    pattern: str

    def __post_init__(self) -> None:
        self.pattern = _checked_text(self.pattern, "a regex")

    def cache_key(self) -> Hashable:
        return "regex", self.pattern


@dataclass(init=False, eq=False)
class Choice(ConstraintSpec):
    """One of some literal strings."""

    options: tuple[str, ...]

    def __init__(self, options: Iterable[str]) -> None:
        if isinstance(options, (str, bytes)) or not isinstance(options, Iterable):
            raise ConstraintError(f"a choice takes a list of strings, not {type(options).__name__}")
        self.options = tuple(options)
        if not 0 < len(self.options) <= MAX_CHOICES:
            raise ConstraintError(f"a choice takes 1 to {MAX_CHOICES:,} options, not {len(self.options):,}")
        if set(map(type, self.options)) != {str}:
            for index, option in enumerate(self.options):
                if not isinstance(option, str):
                    raise ConstraintError(f"an option must be a string, not {type(option).__name__}", f"#/{index}")
            self.options = tuple(map(str.__str__, self.options))  # the values of a StrEnum, say

    def cache_key(self) -> Hashable:
        return "choice", self.options


@dataclass(eq=False)
class Grammar(ConstraintSpec):
    """A grammar in either dialect: the result is a `Gbnf` or a `Lark`, whichever parses."""

    text: str

    def __new__(cls, text: str = "") -> "Grammar":
        if cls is not Grammar:
            return super().__new__(cls)
        from maskwright.frontends.grammars.dialect import is_lark

        _checked_text(text, "a grammar")
        return super().__new__(Lark if is_lark(text) else Gbnf)

    def __post_init__(self) -> None:
        self.text = _checked_text(self.text, "a grammar")

    def cache_key(self) -> Hashable:
        return type(self).__name__, self.text


class Gbnf(Grammar):
    """A grammar in llama.cpp's GBNF or xgrammar's EBNF."""


class Lark(Grammar):
    """A grammar in Lark's syntax, with llguidance's extensions."""


@dataclass(init=False, eq=False)
class StructuralTag(ConstraintSpec):
    """Free text with constrained parts, in xgrammar's JSON form, current or legacy: a dict or JSON text.

    The options hold for every schema format in it. `whitespace` is "flexible", "compact" or "spaced", and
    `close_objects` closes objects whatever the format says.
    """

    tag: dict[str, Any]
    whitespace: Literal["flexible", "compact", "spaced"]
    close_objects: bool

    def __init__(
        self,
        tag: object,
        *,
        whitespace: Literal["flexible", "compact", "spaced"] = "flexible",
        close_objects: bool = False,
    ) -> None:
        if whitespace not in ("flexible", "compact", "spaced"):
            raise ConstraintError(f'a tag\'s whitespace must be "flexible", "compact" or "spaced", not {whitespace!r}')
        if isinstance(tag, (str, bytes)):
            tag = parse_json(tag)
        if not isinstance(tag, dict):
            raise ConstraintError("a structural tag must be an object", "#")
        self.tag, self._fingerprint = snapshot(tag)
        self.whitespace = whitespace
        self.close_objects = bool(close_objects)

    def cache_key(self) -> Hashable:
        return "tag", self._fingerprint, self.whitespace, self.close_objects


@dataclass(eq=False)
class Reasoning(ConstraintSpec):
    """Free reasoning up to `end`, then `answer` (None: free text).

    The reasoning is optional and begins with `start`, unless the prompt has `opened` it.
    After `budget` tokens of it, only the end marker is allowed.
    """

    answer: ConstraintSpec | None
    start: str = "<think>"
    end: str = "</think>"
    opened: bool = False
    budget: int | None = None

    def __post_init__(self) -> None:
        if not self.end or not (self.start or self.opened):
            raise ConstraintError("the markers of reasoning must not be empty")
        if self.budget is not None and self.budget < 0:
            raise ConstraintError(f"the reasoning budget must not be negative, not {self.budget}")

    def cache_key(self) -> Hashable:
        answer = None if self.answer is None else self.answer.cache_key()
        return "reasoning", answer, self.start, self.end, self.opened, self.budget


def _text_length(key: object) -> int:
    if isinstance(key, tuple):
        return sum(map(_text_length, key))
    return len(key) if isinstance(key, (str, bytes)) else 0


def _checked_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise ConstraintError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ConstraintError(f"{what} exceeds the limit of {MAX_TEXT_CHARACTERS:,} characters")
    return str.__str__(text)  # without any subclass


def _check_whitespace(whitespace: object, pattern: str | None) -> None:
    if whitespace not in ("compact", "spaced") and not (type(whitespace) is int and 0 <= whitespace <= 16):
        expected = '"flexible", "compact", "spaced" or an indent of 0 to 16'
        raise ConstraintError(f"whitespace must be {expected}, not {whitespace!r}")
    if pattern is not None:
        raise ConstraintError("give whitespace or whitespace_pattern, not both")


def _schema_of_class(source: Any) -> dict[str, Any]:
    from maskwright.frontends.classes import schema_of_class

    return schema_of_class(source)
