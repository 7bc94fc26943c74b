"""A set of JSON values, type by type: the normal form of a schema. Members' schemas stay unexpanded."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from maskwright.engine.grammar import Expr
from maskwright.frontends.schema.numbers import ALL_NUMBERS, NO_NUMBERS, NumberSet
from maskwright.frontends.schema.shapes import Shape, complement_shapes, intersect_shapes, unite_shapes
from maskwright.frontends.schema.strings import StringSet

if TYPE_CHECKING:
    from maskwright.frontends.schema.algebra import Algebra

NULL: Final = 1
FALSE: Final = 2
TRUE: Final = 4
ALL_ATOMS: Final = 7
ATOM_SPELLINGS: Final = ((NULL, b"null"), (TRUE, b"true"), (FALSE, b"false"))
NO_SHAPES: Final[list[Shape]] = []
MAX_ONE_BY_ONE: Final = 32


class Values:
    """Immutable, lists included."""

    def __init__(
        self, atoms: int, numbers: NumberSet, strings: StringSet, arrays: list[Shape], objects: list[Shape]
    ) -> None:
        self.atoms = atoms
        self.numbers = numbers
        self.strings = strings
        self.arrays = arrays
        self.objects = objects
        self.has_scalars: bool | None = None  # set by the solver
        self.scalars: Expr | None = None  # set by the grammar

    def has_containers(self) -> bool:
        return len(self.arrays) > 0 or len(self.objects) > 0

    def is_void(self, algebra: Algebra) -> bool:
        """Empty at a glance."""
        return (
            not (self.atoms or self.has_containers())
            and self.numbers is NO_NUMBERS
            and self.strings.is_void(algebra.terms)
        )

    def intersect(self, algebra: Algebra, other: Values) -> Values:
        algebra.meter.spend(1)
        return Values(
            self.atoms & other.atoms,
            self.numbers.intersect(other.numbers, algebra.meter),
            self.strings.intersect(algebra.terms, other.strings),
            intersect_shapes(algebra, self.arrays, other.arrays),
            intersect_shapes(algebra, self.objects, other.objects),
        )

    def complement(self, algebra: Algebra) -> Values:
        return Values(
            ALL_ATOMS & ~self.atoms,
            self.numbers.complement(algebra.meter),
            self.strings.complement(algebra.terms),
            complement_shapes(algebra, self.arrays, algebra.all_arrays[0]),
            complement_shapes(algebra, self.objects, algebra.all_objects[0]),
        )

    def overlap(self, algebra: Algebra, other: Values) -> int:
        """A bit for each of the five parts in which the two may share a value; 0 only if they share none."""
        algebra.meter.spend(1)
        shared = 1 if self.atoms & other.atoms else 0
        if self.numbers.intersect(other.numbers, algebra.meter) is not NO_NUMBERS:
            shared |= 2
        strings = self.strings.intersect(algebra.terms, other.strings)
        if strings.words or not algebra.terms.is_empty(strings.term):
            shared |= 4
        if _may_share(algebra, self.arrays, other.arrays):
            shared |= 8
        if _may_share(algebra, self.objects, other.objects):
            shared |= 16
        return shared

    def only_in(self, algebra: Algebra, parts: int) -> Values:
        """These values in the parts that `overlap` named, and all values in the others."""
        return Values(
            self.atoms if parts & 1 else ALL_ATOMS,
            self.numbers if parts & 2 else ALL_NUMBERS,
            self.strings if parts & 4 else algebra.all_strings,
            self.arrays if parts & 8 else algebra.all_arrays,
            self.objects if parts & 16 else algebra.all_objects,
        )


def _may_share(algebra: Algebra, left: list[Shape], right: list[Shape]) -> bool:
    for one in left:
        algebra.meter.spend(len(right))
        for other in right:
            if not one.excludes(algebra, other):
                return True
    return False


def unite(algebra: Algebra, parts: list[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    algebra.meter.spend(len(parts) >> 1)
    atoms = 0
    words: list[str] = []
    arrays: list[Shape] = []
    objects: list[Shape] = []
    for part in parts:
        atoms |= part.atoms
        if part.strings.term is algebra.terms.nothing:  # many constants, one by one, would take quadratic time
            words.extend(part.strings.words)
            algebra.meter.spend(len(part.strings.words) >> 3)
        arrays.extend(part.arrays)
        objects.extend(part.objects)
    numbers, strings = _unite_scalars(algebra, parts)
    if words:
        strings = strings.union(algebra.terms, algebra.words(words))
    return Values(atoms, numbers, strings, unite_shapes(algebra, arrays), unite_shapes(algebra, objects))


def _unite_scalars(algebra: Algebra, parts: list[Values]) -> tuple[NumberSet, StringSet]:
    """But for the strings that are only constants. Many are united by halves, so that no large set is copied often."""
    numbers = NO_NUMBERS
    strings = algebra.no_strings
    if len(parts) > MAX_ONE_BY_ONE:
        numbers, strings = _unite_scalars(algebra, parts[: len(parts) // 2])
        more_numbers, more_strings = _unite_scalars(algebra, parts[len(parts) // 2 :])
        return numbers.union(more_numbers, algebra.meter), strings.union(algebra.terms, more_strings)
    for part in parts:
        numbers = numbers.union(part.numbers, algebra.meter)
        if part.strings.term is not algebra.terms.nothing:
            strings = strings.union(algebra.terms, part.strings)
    return numbers, strings
