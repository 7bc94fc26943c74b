"""The one place where a request's fields become a constraint."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from maskwright.errors import ConstraintError
from maskwright.frontends.specs import (
    Choice,
    ConstraintSpec,
    Grammar,
    JsonObject,
    JsonSchema,
    Regex,
    StructuralTag,
    Whitespace,
)

_KINDS: Final = ("json", "json_object", "regex", "choice", "grammar", "structural_tag", "spec")


@dataclass(frozen=True)
class GuidedDecodingParams:
    """Exactly one constraint, in vLLM's fields, and the backend that should enforce it.

    `spec` is a constraint that is already built, such as `Reasoning(JsonSchema(...))`.
    """

    json: Any = None
    regex: str | None = None
    choice: Sequence[str] | None = None
    grammar: str | None = None
    json_object: bool | None = None
    structural_tag: str | dict[str, Any] | None = None
    spec: ConstraintSpec | None = None
    backend: str | None = None
    whitespace_pattern: str | None = None
    disable_any_whitespace: bool = False
    disable_additional_properties: bool = False

    def __post_init__(self) -> None:
        given = self._given_kinds()
        if len(given) > 1:
            raise ConstraintError(f"only one constraint may be given, but there are {len(given)}: {', '.join(given)}")
        if not given:
            raise ConstraintError(f"no constraint is given: set one of {', '.join(_KINDS[:-1])}")
        if self.whitespace_pattern is not None and self.disable_any_whitespace:
            raise ConstraintError("whitespace_pattern and disable_any_whitespace exclude each other")
        if self.kind not in ("json", "json_object"):
            for option in ("whitespace_pattern", "disable_any_whitespace", "disable_additional_properties"):
                if getattr(self, option) not in (None, False):
                    raise ConstraintError(f"{option} applies to json and json_object, not to {self.kind}")

    @property
    def kind(self) -> str:
        """The name of the field that holds the constraint."""
        return self._given_kinds()[0]

    def to_spec(self) -> ConstraintSpec:
        if self.regex is not None:
            return Regex(self.regex)
        if self.choice is not None:
            return Choice(self.choice)
        if self.grammar is not None:
            return Grammar(self.grammar)
        if self.structural_tag is not None:
            return StructuralTag(self.structural_tag)
        if self.spec is not None:
            return self.spec
        whitespace: Whitespace = "spaced" if self.disable_any_whitespace else "flexible"
        if self.json is None:
            return JsonObject(whitespace=whitespace, whitespace_pattern=self.whitespace_pattern)
        return JsonSchema(
            self.json,
            whitespace=whitespace,
            whitespace_pattern=self.whitespace_pattern,
            close_objects=self.disable_additional_properties or None,
        )

    def _given_kinds(self) -> list[str]:
        # `json=False` is a schema, which nothing satisfies; `json_object=False` asks for nothing.
        given = [kind for kind in _KINDS if getattr(self, kind) is not None]
        return [kind for kind in given if kind != "json_object" or self.json_object]
