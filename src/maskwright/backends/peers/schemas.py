"""Rewrites a JSON Schema so that it holds only what a peer enforces, and refuses the rest with its place.

The result is in draft 2020-12, has no annotations, and keeps the targets of its references in `$defs`.
"""

from __future__ import annotations

from itertools import combinations
from typing import Any, ClassVar, Final

import referencing
import referencing.exceptions
import referencing.jsonschema as drafts

from maskwright.automata.ranges import Ranges
from maskwright.backends.peers.cursor import refusal
from maskwright.backends.peers.depth import check_schema
from maskwright.backends.peers.plain_regex import errors_at, new_terms, write_term
from maskwright.backends.peers.schema_types import TYPES, allowed_types, are_disjoint
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import ecma_pattern
from maskwright.frontends.schema.formats import format_term

Schema = dict[str, Any]

BOUNDS: Final = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_MAX_EXACT_INTEGER: Final = 2**53 - 1
_NUMBER: Final = (int, float)
_SCHEMA: Final = (dict, bool)
# Every keyword of any draft that can make an instance invalid, and the types that its value may have.
_ASSERTIONS: Final[dict[str, tuple[type, ...]]] = {
    "type": (str, list),
    "const": (object,),
    "items": (dict, bool, list),
    "uniqueItems": (bool,),
    **dict.fromkeys(("$ref", "$dynamicRef", "$recursiveRef", "pattern", "format"), (str,)),
    **dict.fromkeys(("enum", "allOf", "anyOf", "oneOf", "prefixItems", "required"), (list,)),
    **dict.fromkeys((*BOUNDS, "multipleOf"), _NUMBER),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), _NUMBER),
    **dict.fromkeys(("properties", "patternProperties"), (dict,)),
    **dict.fromkeys(("dependencies", "dependentRequired", "dependentSchemas"), (dict,)),
    **dict.fromkeys(("not", "if", "contains", "propertyNames", "additionalProperties"), _SCHEMA),
    **dict.fromkeys(("unevaluatedProperties", "unevaluatedItems"), _SCHEMA),
    **dict.fromkeys(("extends", "disallow", "divisibleBy"), (object,)),
}
_COUNTS: Final = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_MAX_ONE_OF_BRANCHES: Final = 500
_MAX_SUBSCHEMAS: Final = 100_000


class SchemaRewriter:
    """A subclass says what its peer enforces, and may reshape each subschema in `finish`."""

    backend: ClassVar[str]
    keywords: ClassVar[frozenset[str]]
    alphabet: ClassVar[Ranges]  # the characters that it writes correctly in a string with a pattern
    keeps_references: ClassVar[bool] = True  # else they are inlined, and recursion is refused

    def __init__(self, close_objects: bool = False) -> None:
        self.definitions: dict[str, Schema | bool] = {}
        self._close_objects = close_objects
        self._names: dict[int, str] = {}  # by the identity of a reference's target
        self._draft = drafts.DRAFT202012
        self._visited = 0
        self._terms = new_terms(self.alphabet)

    def rewrite(self, schema: Schema | bool, place: str = "#") -> Schema:
        if isinstance(schema, dict) and isinstance(schema.get("$schema"), str):
            self._draft = drafts.specification_with(schema["$schema"], default=self._draft)
        resolver = referencing.Registry().with_resource("", self._draft.create_resource(schema)).resolver()
        result = self._subschema({} if schema is True else schema, place, resolver)
        if isinstance(result, bool):
            raise ConstraintError("no value satisfies the schema", place)
        definitions = {"$defs": self.definitions} if self.definitions else {}
        check_schema(result | definitions, self.backend, place)
        return result | definitions

    def finish(self, node: Schema, place: str) -> Schema:
        """Called with each subschema after those inside it."""
        return node

    def misspells(self, text: str, is_key: bool) -> bool:
        """Whether the peer would write this constant string wrongly."""
        return False

    def refuse(self, what: str, place: str) -> ConstraintError:
        return refusal(self.backend, what, place)

    def _subschema(self, source: Any, place: str, resolver: Any, is_entered: bool = False) -> Schema | bool:
        if isinstance(source, bool):
            return source
        if not isinstance(source, dict):
            raise ConstraintError("a schema must be an object or a boolean", place)
        self._visited += 1
        if self._visited > _MAX_SUBSCHEMAS:
            raise self.refuse(f"more than {_MAX_SUBSCHEMAS:,} subschemas", place)
        if not is_entered and all(isinstance(source.get(key, ""), str) for key in ("$id", "id")):
            resolver = resolver.in_subresource(self._draft.create_resource(source))
        node = self._assertions(source, place)
        for keyword, value in node.items():
            here = f"{place}/{keyword}"
            if keyword in ("items", "additionalProperties"):
                node[keyword] = self._subschema(value, here, resolver)
            elif keyword in ("allOf", "anyOf", "oneOf", "prefixItems"):
                node[keyword] = [self._subschema(item, f"{here}/{i}", resolver) for i, item in enumerate(value)]
            elif keyword in ("properties", "patternProperties"):
                node[keyword] = {key: self._subschema(value[key], child(here, key), resolver) for key in value}
        self._write_patterns(node, place)
        if "$ref" in node:
            self._follow(node, f"{place}/$ref", resolver)
        # Where a peer knows "oneOf" at all, it reads it as "anyOf".
        if "oneOf" in node:
            self._one_of(node, f"{place}/oneOf")
        # Peers let a key repeat, and count it each time.
        if node.get("minProperties", 0) > max(1, len(set(node.get("required", ())))) and self._is_open(node):
            raise self.refuse('"minProperties" on an open object', f"{place}/minProperties")
        if self._close_objects:
            self._close(node, place)
        return self.finish(node, place)

    def _assertions(self, source: Schema, place: str) -> Schema:
        """The keywords that have an effect, as draft 2020-12 writes them."""
        if "$ref" in source and self._draft not in (drafts.DRAFT201909, drafts.DRAFT202012):
            source = {"$ref": source["$ref"]}
        node = {keyword: value for keyword, value in source.items() if keyword in _ASSERTIONS}
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
                node[exclusive] = node.pop(bound)
        for keyword, value in node.items():
            if not _is_well_formed(keyword, value):
                raise ConstraintError(f'invalid value of "{keyword}"', f"{place}/{keyword}")
        node.update({keyword: int(node[keyword]) for keyword in _COUNTS if keyword in node})
        if isinstance(node.get("items"), list):
            node["prefixItems"], node["items"] = node["items"], source.get("additionalItems", True)
        if "const" in node and "enum" not in node:
            node["enum"] = [node.pop("const")]
        if node.get("uniqueItems") is False:
            del node["uniqueItems"]
        for keyword in node:
            if keyword not in self.keywords:
                raise self.refuse(f'"{keyword}"', f"{place}/{keyword}")
        self._check_numbers(node, place)
        self._check_constant(node.get("enum"), f"{place}/{'enum' if 'enum' in source else 'const'}")
        self._check_constant(dict.fromkeys([*node.get("properties", ()), *node.get("required", ())]), place)
        return node

    def _check_numbers(self, node: Schema, place: str) -> None:
        """Peers hold bounds as doubles, and write them with six decimals."""
        for keyword in node.keys() & BOUNDS:
            outwards = 1 if keyword.lower().endswith("maximum") else -1
            if node[keyword] * outwards > _MAX_EXACT_INTEGER:
                node[keyword] = _MAX_EXACT_INTEGER * outwards
            elif abs(node[keyword]) > _MAX_EXACT_INTEGER or round(node[keyword], 6) != node[keyword]:
                raise self.refuse("a bound beyond 2**53 or with more than six decimals", f"{place}/{keyword}")

    def _check_constant(self, value: object, place: str, is_key: bool = False) -> None:
        if isinstance(value, list | dict):
            for item in value:
                self._check_constant(item, place, isinstance(value, dict))
            if isinstance(value, dict):
                self._check_constant(list(value.values()), place)
        elif isinstance(value, str):
            if self.misspells(value, is_key):
                raise self.refuse(f"the {'key' if is_key else 'string'} {value!r}", place)
        elif value is not None and not (isinstance(value, int | float) and abs(value) <= _MAX_EXACT_INTEGER):
            raise self.refuse(f"the constant {value!r}", place)

    def _write_patterns(self, node: Schema, place: str) -> None:
        """Afterwards "format" also holds a pattern: the peers' own formats admit dates such as February 30."""
        name = node.pop("format", None)
        if "string" in allowed_types(node):
            if "pattern" in node:
                node["pattern"] = self._pattern(node["pattern"], f"{place}/pattern")
            with errors_at(f"{place}/format"):
                term = None if name is None else format_term(self._terms, name)
                if term is not None:
                    node["format"] = f"^{write_term(term, self.backend, may_narrow=True)}$"
        if "patternProperties" in node:
            here = f"{place}/patternProperties"
            written = {self._pattern(key, child(here, key)): value for key, value in node["patternProperties"].items()}
            if len(written) < len(node["patternProperties"]):
                raise self.refuse("two patterns for the same keys", here)
            node["patternProperties"] = written

    def _pattern(self, pattern: str, place: str) -> str:
        with errors_at(place):
            return f"^{write_term(ecma_pattern(self._terms, pattern), self.backend)}$"

    def _follow(self, node: Schema, place: str, resolver: Any) -> None:
        reference = node.pop("$ref")
        try:
            target = resolver.lookup(reference)
        except (referencing.exceptions.Unresolvable, ValueError, TypeError, AttributeError):
            raise ConstraintError(f"the reference {reference!r} leads nowhere in this schema", place) from None
        identity = id(target.contents)
        is_new = identity not in self._names
        name = self._names.setdefault(identity, f"d{len(self._names)}")
        if self.keeps_references:
            if is_new:
                self.definitions[name] = self._subschema(target.contents, reference, target.resolver, True)
            node["$ref"] = f"#/$defs/{name}"
        elif is_new:
            node["allOf"] = [*node.get("allOf", []), self._subschema(target.contents, reference, target.resolver, True)]
            del self._names[identity]
        else:
            raise self.refuse("a recursive reference", place)

    def _one_of(self, node: Schema, place: str) -> None:
        branches = node.pop("oneOf")
        if "anyOf" in node or len(branches) > _MAX_ONE_OF_BRANCHES:
            raise self.refuse(f'"oneOf" beside "anyOf", or with more than {_MAX_ONE_OF_BRANCHES} branches', place)
        if not all(are_disjoint(*pair, self.definitions) for pair in combinations(branches, 2)):
            raise self.refuse('"oneOf" whose branches may overlap', place)
        node["anyOf"] = branches

    @staticmethod
    def _is_open(node: Schema) -> bool:
        return node.get("additionalProperties") is not False or "patternProperties" in node

    def _close(self, node: Schema, place: str) -> None:
        """Closing one part of a combination would forbid the keys that its other parts declare."""
        parts = len(node.get("allOf", ())) + sum(key in node for key in ("$ref", "anyOf", "properties"))
        if parts > 1:
            raise self.refuse("closed objects whose keys are declared in several subschemas", place)
        if node.get("properties") and "additionalProperties" not in node:
            node["properties"] |= {key: True for key in node.get("required", ()) if key not in node["properties"]}
            node["additionalProperties"] = False


def child(place: str, key: object) -> str:
    return f"{place}/{str(key).replace('~', '~0').replace('/', '~1')}"


def _is_well_formed(keyword: str, value: Any) -> bool:
    types = _ASSERTIONS[keyword]
    has_type = isinstance(value, types) and not (types is _NUMBER and isinstance(value, bool))
    if not has_type:
        return False
    if keyword == "type":
        return value in TYPES or (bool(value) and all(name in TYPES for name in value))
    if keyword in ("required", "properties", "patternProperties"):
        return all(isinstance(name, str) for name in value)
    if keyword in ("allOf", "anyOf", "oneOf"):
        return bool(value)
    return keyword not in _COUNTS or (value >= 0 and value % 1 == 0)
