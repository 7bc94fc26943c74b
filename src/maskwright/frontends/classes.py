"""JSON Schemas of Python types, as Pydantic writes them."""

import dataclasses
import typing
from typing import Any

from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from typing_extensions import is_typeddict

from maskwright.errors import ConstraintError


def schema_of_class(source: object) -> dict[str, Any]:
    if not (
        isinstance(source, TypeAdapter)
        or typing.get_origin(source) is not None
        or is_typeddict(source)
        or (isinstance(source, type) and (issubclass(source, BaseModel) or dataclasses.is_dataclass(source)))
    ):
        raise ConstraintError(
            "a schema must be a dict, a bool, JSON text, a Pydantic model, a dataclass or a TypedDict"
        )
    try:
        return (source if isinstance(source, TypeAdapter) else TypeAdapter(source)).json_schema()
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise ConstraintError(f"{source!r} has no JSON Schema: {error.message}") from None
