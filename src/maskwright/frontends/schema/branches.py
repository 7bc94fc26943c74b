"""Which branches of a `oneOf` may share a value. Long lists are common, and nearly always told apart by a constant."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Final

from maskwright.frontends.schema.numbers import NO_NUMBERS
from maskwright.frontends.schema.shapes import ObjectShape
from maskwright.frontends.schema.values import Values

if TYPE_CHECKING:
    from maskwright.frontends.schema.algebra import Algebra

_FEW_BRANCHES: Final = 8  # their pairs are compared sooner than a tag is found
_KEYS_TRIED: Final = 8


def pairs_to_compare(algebra: Algebra, forms: list[Values]) -> list[tuple[int, int]]:
    """All pairs, but for those whose constants, or whose constants at one required key, differ."""
    key = _tag_key(algebra, forms) if len(forms) > _FEW_BRANCHES else None
    owners: dict[Hashable, int] = {}
    apart: list[int] = []
    others: list[int] = []
    for index, form in enumerate(forms):
        tags = _constants(algebra, form)
        if tags is None and key is not None:
            tags = _tags(algebra, form, key)
        is_apart = tags is not None and all(owners.setdefault(tag, index) == index for tag in tags)
        (apart if is_apart else others).append(index)
    algebra.meter.spend(len(others) * len(forms) >> 1)
    return [(first, second) for rank, first in enumerate(others) for second in others[rank + 1 :] + apart]


def _constants(algebra: Algebra, form: Values) -> list[Hashable] | None:
    """Its values, if they are just some strings and numbers."""
    numbers = form.numbers
    if form.atoms != 0 or form.has_containers() or form.strings.term is not algebra.terms.nothing:
        return None
    algebra.meter.spend(1 + (len(form.strings.words) + len(numbers.edges) >> 2))
    if any(numbers.rules) or (numbers.strict is not None and any(numbers.strict.rules)):
        return None
    return [*form.strings.words, *numbers.edges, *([] if numbers.strict is None else numbers.strict.edges)]


def _tag_key(algebra: Algebra, forms: list[Values]) -> str | None:
    """A required key at which the first two branches have different constants."""
    shape = _only_object(algebra, forms[0])
    for key in () if shape is None else shape.required[:_KEYS_TRIED]:
        first, second = _tags(algebra, forms[0], key), _tags(algebra, forms[1], key)
        if first is not None and second is not None and set(first).isdisjoint(second):
            return key
    return None


def _tags(algebra: Algebra, form: Values, key: str) -> list[Hashable] | None:
    shape = _only_object(algebra, form)
    bound = algebra.outer_bound(shape.member(algebra, key)) if shape is not None and key in shape.required else None
    constants = None if bound is None else _constants(algebra, bound)
    return None if constants is None else [(key, constant) for constant in constants]


def _only_object(algebra: Algebra, form: Values) -> ObjectShape | None:
    has_more = (
        form.atoms != 0 or form.arrays or form.numbers is not NO_NUMBERS or not form.strings.is_void(algebra.terms)
    )
    shape = form.objects[0] if len(form.objects) == 1 and not has_more else None
    return shape if isinstance(shape, ObjectShape) else None
