"""Reading one JSON object of a structural tag. Every error has its pointer."""

from __future__ import annotations

from maskwright.errors import ConstraintError
from maskwright.limits import MAX_COUNT, too_deep


class Fields:
    """A null counts as left out. `finish` refuses the fields that nobody asked for."""

    def __init__(
        self, raw: object, parent: Fields | None, name: str, index: int = -1, suffix: str = "", nesting: int = 0
    ) -> None:
        self._parent = parent
        self._name = name
        self._index = index
        self._suffix = suffix
        self._asked: list[str] = []
        self._levels_left: int = nesting if parent is None else parent._levels_left - 1
        self._nesting: int = nesting if parent is None else parent._nesting
        if not isinstance(raw, dict):
            raise ConstraintError(f"expected an object, not {_shown(raw)}", self.pointer())
        if self._levels_left < 0:
            raise ConstraintError(too_deep("the structural tag", self._nesting))
        self.raw: dict[object, object] = raw

    def pointer(self, name: str = "", index: int = -1) -> str:
        own = "#" if self._parent is None else self._parent.pointer(self._name, self._index) + self._suffix
        step = "/" + name.replace("~", "~0").replace("/", "~1") if name else ""
        return own + step + (f"/{index}" if index >= 0 else "")

    def error(self, cause: str, name: str = "", index: int = -1) -> ConstraintError:
        return ConstraintError(cause, self.pointer(name, index))

    def relocated(self, error: ConstraintError, name: str) -> ConstraintError:
        """An error inside the schema, regex or grammar that the field holds."""
        place = self.pointer(name)
        if error.place:
            place += error.place[1:] if error.place.startswith("#") else f", {error.place}"
        return ConstraintError(error.cause, place, error.excerpt)

    def mistyped(self, expected: str, value: object, name: str, index: int = -1) -> ConstraintError:
        return self.error(f"expected {expected}, not {_shown(value)}", name, index)

    def optional(self, name: str) -> object:
        self._asked.append(name)
        return self.raw.get(name)

    def required(self, name: str) -> object:
        value = self.optional(name)
        if value is None:
            raise self.error(f'"{name}" is missing')
        return value

    def text(self, name: str, default: str | None = None) -> str:
        value = self.required(name) if default is None else self.optional(name)
        return self.as_text(default if value is None else value, name)

    def as_text(self, value: object, name: str, index: int = -1) -> str:
        if not isinstance(value, str):
            raise self.mistyped("a string", value, name, index)
        try:
            value.encode()
        except UnicodeEncodeError:
            raise self.error("the string holds a lone surrogate", name, index) from None
        return value

    def as_marker(self, value: object, name: str, index: int) -> str:
        text = self.as_text(value, name, index)
        if not text:
            raise self.error("this string must not be empty", name, index)
        return text

    def markers(self, name: str, is_required: bool) -> list[str]:
        return [self.as_marker(item, name, index) for index, item in enumerate(self.items(name, is_required))]

    def flag(self, name: str, default: bool) -> bool:
        value = self.optional(name)
        if value is None:
            return default
        if not isinstance(value, bool):
            raise self.mistyped("true or false", value, name)
        return value

    def limit(self, name: str) -> int:
        """A count, or -1 if there is none."""
        value = self.optional(name)
        return -1 if value is None else self.as_count(value, name, 0)

    def as_count(self, value: object, name: str, least: int) -> int:
        if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= MAX_COUNT:
            raise self.mistyped(f"an integer from {least} to the limit of {MAX_COUNT:,}", value, name)
        return value

    def items(self, name: str, is_required: bool) -> list[object]:
        """A required list may not be empty."""
        value = self.required(name) if is_required else self.optional(name)
        if value is None:
            return []
        if not isinstance(value, (list, tuple)):
            raise self.mistyped("a list", value, name)
        if is_required and len(value) == 0:
            raise self.error(f'"{name}" must not be empty', name)
        return list(value)

    def child(self, name: str) -> Fields:
        return Fields(self.required(name), self, name)

    def children(self, name: str) -> list[Fields]:
        return [Fields(item, self, name, index) for index, item in enumerate(self.items(name, True))]

    def expect_type(self, kind: str) -> None:
        """Where only one type can stand, it may be left out."""
        found = self.optional("type")
        if found is not None and found != kind:
            raise self.mistyped(f'"{kind}"', found, "type")

    def finish(self) -> None:
        for name, value in self.raw.items():
            if value is not None and name not in self._asked:
                known = ", ".join(dict.fromkeys(self._asked))
                raise self.error(f"unknown field {_shown(name)}: the fields here are {known}", str(name))


def _shown(value: object) -> str:
    if isinstance(value, (dict, list, tuple)):
        return "an object" if isinstance(value, dict) else "a list"
    return "null" if value is None else repr(value)[:60]
