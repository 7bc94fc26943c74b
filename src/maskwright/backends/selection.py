"""Backend names with their options, as in "xgrammar:disable-any-whitespace"."""

from typing import Final, NamedTuple

from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec, JsonSchema, Reasoning, StructuralTag

BACKEND_NAMES: Final = ("native", "xgrammar", "llguidance", "outlines")
_ALIASES: Final = {"auto": "native", "guidance": "llguidance"}
_OPTIONS: Final = ("disable-any-whitespace", "disable-additional-properties", "no-fallback")


class BackendChoice(NamedTuple):
    name: str
    fixes_whitespace: bool = False
    closes_objects: bool = False

    def apply(self, spec: ConstraintSpec) -> ConstraintSpec:
        """The constraint that these options make of `spec`. They mean the same on every backend."""
        if not (self.fixes_whitespace or self.closes_objects):
            return spec
        if isinstance(spec, Reasoning) and spec.answer is not None:
            answer = self.apply(spec.answer)
            return Reasoning(answer, start=spec.start, end=spec.end, opened=spec.opened, budget=spec.budget)
        if isinstance(spec, StructuralTag):
            return StructuralTag(
                spec.tag,
                whitespace="spaced" if self.fixes_whitespace and spec.whitespace == "flexible" else spec.whitespace,
                close_objects=spec.close_objects or self.closes_objects,
            )
        if not isinstance(spec, JsonSchema):
            return spec
        if self.fixes_whitespace and spec.whitespace_pattern is not None:
            raise ConstraintError("whitespace_pattern contradicts the backend option disable-any-whitespace")
        return JsonSchema(
            spec.schema,
            key_order=spec.key_order,
            whitespace="spaced" if self.fixes_whitespace and spec.whitespace == "flexible" else spec.whitespace,
            whitespace_pattern=spec.whitespace_pattern,
            close_objects=spec.close_objects or self.closes_objects,
        )


def parse_backend(text: str) -> BackendChoice:
    """Reads "name" or "name:option,option"."""
    name, _, listed = (part.strip() for part in text.partition(":"))
    if name not in BACKEND_NAMES and name not in _ALIASES:
        raise ConstraintError(f"unknown backend {name!r}: choose from {', '.join([*BACKEND_NAMES, *_ALIASES])}")
    options = [option.strip() for option in listed.split(",")] if listed else []
    for option in options:
        if option not in _OPTIONS:
            raise ConstraintError(f"unknown backend option {option!r}: choose from {', '.join(_OPTIONS)}")
    return BackendChoice(
        _ALIASES.get(name, name), "disable-any-whitespace" in options, "disable-additional-properties" in options
    )
