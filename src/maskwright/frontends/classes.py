"""JSON Schemas of Python types, as Pydantic writes them."""

import copy
import dataclasses
import reprlib
import types
import typing
from typing import Annotated, Any, Generic, Literal

import typing_extensions
from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic.dataclasses import is_pydantic_dataclass
from pydantic.json_schema import GenerateJsonSchema

from maskwright.errors import ConstraintError

_TAKEN = (
    "a dict, a bool, JSON text, a Pydantic model or TypeAdapter, a dataclass, a TypedDict, "
    "or a generic type such as list[Model]"
)


def schema_of_class(source: object) -> dict[str, Any]:
    """The schema of the JSON that validates as `source`."""
    if not _is_taken(source):
        raise ConstraintError(f"a schema must be {_TAKEN}, not {reprlib.repr(source)}")
    try:
        return _adapter(source).json_schema(schema_generator=_KeysAsText)
    except (PydanticUserError, PydanticUndefinedAnnotation, NameError) as error:
        cause = str(error).partition("\n")[0]
        raise ConstraintError(f"{source!r} has no JSON Schema: {cause}") from error


class _KeysAsText(GenerateJsonSchema):
    """For `dict[IntEnum, X]` Pydantic demands keys that are numbers, which no key is; it reads them from their text."""

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        result = super().dict_schema(schema)
        names = self.resolve_ref_schema(result.get("propertyNames", {}))
        if names.get("type") == "integer" and "enum" in names:
            result["propertyNames"] = {"enum": [str(value) for value in names["enum"]]}
        return result


def _is_taken(source: object) -> bool:
    if isinstance(source, TypeAdapter) or typing.get_origin(source) is not None:
        return True
    return isinstance(source, type) and (
        issubclass(source, BaseModel) or dataclasses.is_dataclass(source) or typing_extensions.is_typeddict(source)
    )


def _adapter(source: Any) -> TypeAdapter[Any]:
    if isinstance(source, TypeAdapter):
        return source
    try:
        return TypeAdapter(source)
    except PydanticUserError as error:
        if error.code != "typed-dict-version":
            raise
    return TypeAdapter(_Twins().of(source))


def _is_standard_dataclass(source: type) -> bool:
    return dataclasses.is_dataclass(source) and not is_pydantic_dataclass(source)


class _Twins:
    """On Python 3.11 Pydantic takes TypedDicts only from typing_extensions: restate a type with those.

    The user's classes stay as they are.
    """

    def __init__(self) -> None:
        self._twins: dict[type, Any] = {}

    def of(self, hint: Any) -> Any:
        origin: Any = typing.get_origin(hint)
        arguments = typing.get_args(hint)
        if origin is None:
            return self._of_class(hint) if isinstance(hint, type) else hint
        if origin is Literal or not arguments:
            return hint
        if origin is Annotated:
            return origin[self.of(arguments[0]), *arguments[1:]]
        twins = tuple(self.of(argument) for argument in arguments)
        origin = typing.Union if origin is types.UnionType else self.of(origin)
        return origin[twins[0] if len(twins) == 1 else twins]

    def _of_class(self, original: Any) -> Any:
        if original in self._twins:
            return self._twins[original]
        if typing_extensions.is_typeddict(original):
            twin = self._declare(original, typing_extensions.TypedDict)
            twin.__annotations__ = self._hints(original)
            twin.__required_keys__ = original.__required_keys__
            twin.__optional_keys__ = original.__optional_keys__
            for name in ("__pydantic_config__", "__closed__", "__extra_items__"):
                if hasattr(original, name):
                    setattr(twin, name, self.of(getattr(original, name)))
            return twin
        if _is_standard_dataclass(original):
            twin = self._declare(original, original)
            hints = twin.__annotations__ = self._hints(original)
            twin.__dataclass_fields__ = {name: copy.copy(field) for name, field in twin.__dataclass_fields__.items()}
            for name, field in twin.__dataclass_fields__.items():
                field.type = hints[name]
            return twin
        return original

    def _declare(self, original: Any, base: Any) -> Any:
        """The twin comes before its fields, which may refer to it."""
        parameters = getattr(original, "__parameters__", ())
        generic: Any = Generic
        bases = (base, generic[parameters]) if parameters else (base,)
        twin = self._twins[original] = types.new_class(original.__name__, bases)
        for name in ("__module__", "__qualname__", "__doc__"):
            setattr(twin, name, getattr(original, name))
        return twin

    def _hints(self, original: type) -> dict[str, Any]:
        hints = typing.get_type_hints(original, localns={original.__name__: original}, include_extras=True)
        return {name: self.of(hint) for name, hint in hints.items()}
