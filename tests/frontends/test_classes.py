"""Schemas of Pydantic models, dataclasses and TypedDicts."""

import dataclasses
import typing
from collections.abc import Callable
from typing import Annotated, ClassVar, Generic, Literal, NotRequired, Required, TypeVar

import jsonschema
import pydantic
import pytest
import typing_extensions

from maskwright.errors import ConstraintError
from maskwright.frontends.classes import schema_of_class
from maskwright.frontends.specs import JsonSchema

T = TypeVar("T")


class Pet(pydantic.BaseModel):
    name: str = pydantic.Field(alias="petName", max_length=8)
    age: int = 0


@dataclasses.dataclass
class Point:
    x: float
    label: str = ""


def shapes(typed_dict):
    """The same types on either TypedDict."""

    class Leaf(typed_dict):
        """A leaf."""

        size: Annotated[int, pydantic.Field(ge=1)]
        kind: NotRequired[Literal["a", "b"]]

    class Extended(Leaf, total=False):
        note: str
        pet: Required[Pet]

    class Tree(typed_dict):
        leaves: dict[str, tuple[Leaf, ...]]
        best: Leaf | None
        children: list["Tree"]

    class Page(typed_dict, Generic[T]):
        items: list[T]

    @pydantic.with_config(pydantic.ConfigDict(extra="allow"))
    class Open(typed_dict):
        leaf: Annotated[Leaf, pydantic.Field(description="The leaf")]

    @dataclasses.dataclass(frozen=True, slots=True)
    class Holder:
        count: ClassVar[int] = 0
        leaf: Leaf
        point: Point
        others: list[Extended] = dataclasses.field(default_factory=list)
        name: str = "x"

    @dataclasses.dataclass
    class Box(Generic[T]):
        content: T
        leaf: Leaf

    class Outer(typing_extensions.TypedDict):
        holder: Holder

    return [Leaf, Extended, Tree, Page[Leaf], Open, Holder, Box[int], Outer, list[Leaf], Leaf | Pet]


@pytest.mark.parametrize("index", range(10))
def test_a_typed_dict_from_typing_gives_the_schema_of_its_backport(index):
    source = shapes(typing.TypedDict)[index]
    expected = pydantic.TypeAdapter(shapes(typing_extensions.TypedDict)[index]).json_schema()
    assert schema_of_class(source) == expected
    assert schema_of_class(source) == expected  # the first call left the classes as they were


@pytest.mark.parametrize(
    ("source", "valid", "invalid"),
    [
        (Pet, {"petName": "Rex"}, {"name": "Rex"}),
        (Point, {"x": 1.5}, {"label": "a"}),
        (list[Pet], [{"petName": "Rex"}], [{"petName": "far too long"}]),
        (Pet | None, None, 1),
        (pydantic.TypeAdapter(dict[str, Point]), {"a": {"x": 1}}, {"a": 1}),
    ],
)
def test_the_schema_describes_the_input(source, valid, invalid):
    validator = jsonschema.Draft202012Validator(JsonSchema(source).schema)
    assert validator.is_valid(valid)
    assert not validator.is_valid(invalid)


def test_a_model_that_allows_extra_keys_says_so():
    class Loose(pydantic.BaseModel, extra="allow"):
        name: str

    @pydantic.dataclasses.dataclass(config=pydantic.ConfigDict(extra="allow"))
    class LooseData:
        name: str

    assert schema_of_class(Loose)["additionalProperties"] is True
    assert schema_of_class(LooseData)["additionalProperties"] is True
    assert "additionalProperties" not in schema_of_class(Pet)


@pytest.mark.parametrize("source", [None, [1], 3, 1.5, int, object, len, Pet(petName="Rex"), Point(1.0)])
def test_anything_else_is_refused(source):
    with pytest.raises(ConstraintError, match="a Pydantic model or TypeAdapter, a dataclass, a TypedDict"):
        JsonSchema(source)


class Opaque:
    pass


@dataclasses.dataclass
class Dangling:
    other: "Missing"  # noqa: F821


class DanglingDict(typing.TypedDict):
    other: "Missing"  # noqa: F821


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (list[Opaque], "Opaque"),
        (list[Callable[[], int]], "Callable"),
        (Dangling, "not fully defined"),
        (DanglingDict, "Missing|not fully defined"),
    ],
)
def test_a_type_without_a_schema_is_refused(source, cause):
    with pytest.raises(ConstraintError, match=f"has no JSON Schema: .*({cause})"):
        schema_of_class(source)
