"""What a checked schema means. Each subschema is read when it is first needed."""

from __future__ import annotations

from maskwright.frontends.schema import assertions, keywords
from maskwright.frontends.schema.algebra import Algebra, Alias, Conditional, ExactlyOne, Leaf, Schema
from maskwright.frontends.schema.check import as_list, polarity_under
from maskwright.frontends.schema.constants import constant, constant_values
from maskwright.frontends.schema.document import POSITIVE, Document, Raw, Scope
from maskwright.frontends.schema.keywords import DEPENDENCY_FORMS, KEYWORDS, REFERENCES, SPARE_THE_EMPTY, hides_siblings
from maskwright.frontends.schema.numbers import ALL_NUMBERS
from maskwright.frontends.schema.shapes import ObjectShape
from maskwright.frontends.schema.unevaluated import Unevaluated
from maskwright.frontends.schema.values import ALL_ATOMS, Values


class Reader:
    def __init__(self, document: Document, algebra: Algebra) -> None:
        self.document = document
        self.algebra = algebra
        self.bare_types: dict[str, Schema] = {}
        self._nodes: dict[tuple[int, Scope], Schema] = {}

    def schema(self, raw: object, scope: Scope) -> Schema:
        if isinstance(raw, dict) and raw:
            return Node(self, raw, scope)
        return self.algebra.nothing if raw is False else self.algebra.anything

    def shared(self, raw: object, scope: Scope) -> Schema:
        """For a schema that is reached more than once, which must be one object for recursion to end."""
        key = (id(raw), scope)
        found = self._nodes.get(key)
        if found is None:
            found = self._nodes[key] = self.schema(raw, scope)
        return found


class Node(Alias):
    """One schema object of the document."""

    def __init__(self, reader: Reader, raw: Raw, outer: Scope) -> None:
        super().__init__()
        self.reader = reader
        self.raw = raw
        self.scope = reader.document.enter(raw, outer)

    def get(self, name: str) -> object:
        """The argument of a keyword that applies here, or None."""
        argument = self.raw.get(name)
        return argument if argument is not None and KEYWORDS[name].applies(self.scope) else None

    def evaluates(self, name: str) -> bool:
        """Whether a keyword can mark members as evaluated. One from another draft may only narrow."""
        return self.get(name) is not None and (self.scope.draft < 2019 or KEYWORDS[name].is_in_draft(self.scope))

    def child(self, name: str) -> Schema:
        """The subschema of a keyword; anything if it is absent."""
        return self.reader.shared(self.get(name), self._scope_under(name))

    def children(self, name: str) -> list[Schema]:
        scope = self._scope_under(name)
        listed = as_list(self.get(name))
        self.reader.algebra.meter.spend(len(listed))
        return [self.reader.shared(raw, scope) for raw in listed]

    def _scope_under(self, name: str) -> Scope:
        return self.reader.document.with_polarity(self.scope, polarity_under(self.raw, name, self.scope))

    def referenced(self, names: list[str] = REFERENCES) -> list[Schema]:
        targets: list[Schema] = []
        for name in names:
            if self.get(name) is not None:
                raw, scope = self.reader.document.follow(self.raw, name, self.scope)
                targets.append(self.reader.shared(raw, scope))
        return targets

    def dependencies(self, forms: list[str] = DEPENDENCY_FORMS) -> list[tuple[str, Schema]]:
        """What must hold if a key is present."""
        found: list[tuple[str, Schema]] = []
        for name in forms:
            entries = self.get(name)
            if isinstance(entries, dict):
                for key, raw in entries.items():
                    is_schema = isinstance(raw, (dict, bool))
                    names = [str(other) for other in as_list(raw)]
                    self.reader.algebra.meter.spend(3 + (len(names) >> 3))
                    found.append((key, self.reader.shared(raw, self.scope) if is_schema else self.requiring(names)))
        return found

    def requiring(self, names: list[str]) -> Schema:
        return self.reader.algebra.restricting(ObjectShape({}, names, []))

    def outer_bound(self, algebra: Algebra) -> Values | None:
        return self.values or algebra.outer_bound(self.meaning(algebra))

    def has_obvious_value(self) -> bool:
        """Most optional members are never written, and offering their keys should not cost their expansion."""
        node = self
        if "$ref" in self.raw and (hides_siblings(self.raw, self.scope) or self._asserting_keywords() == 1):
            target = self.referenced()[0]
            if not isinstance(target, Node):
                return False
            node = target
            self.reader.algebra.meter.spend(len(node.raw) >> 4)
        return bool(node.raw.get("type", True)) and all(
            name in SPARE_THE_EMPTY or name not in KEYWORDS for name in node.raw
        )

    def _asserting_keywords(self) -> int:
        return len([name for name in self.raw if name in KEYWORDS])

    def define(self, algebra: Algebra) -> Schema:
        if hides_siblings(self.raw, self.scope):
            return self.referenced()[0]
        algebra.meter.spend(2 + (len(self.raw) >> 4))
        groups = 0
        for name in self.raw:
            keyword = KEYWORDS.get(name)
            if keyword is not None:
                groups |= keyword.group
        own = assertions.own_schema(self, groups)
        return algebra.all_of([own, *self._combined(algebra)]) if groups & keywords.COMBINES else own

    def _combined(self, algebra: Algebra) -> list[Schema]:
        raw = self.raw
        parts = self.referenced()
        if "enum" in raw:
            parts.append(Leaf(constant_values(algebra, as_list(raw["enum"]))))
        if "const" in raw and KEYWORDS["const"].applies(self.scope):
            parts.append(constant(algebra, raw["const"]))
        if "allOf" in raw:
            parts += self.children("allOf")
        if "anyOf" in raw:
            parts.append(algebra.any_of(self._discriminated("anyOf")))
        if "oneOf" in raw:
            parts.append(ExactlyOne(self.children("oneOf"), self._discriminated("oneOf")))
        if "not" in raw:
            parts.append(algebra.negate(self.child("not")))
        if self.get("if") is not None and ("then" in raw or "else" in raw):
            test = self.child("if")
            branches = [algebra.both(test, self.child("then")), algebra.both(algebra.negate(test), self.child("else"))]
            parts.append(Conditional(algebra.any_of(branches)))
        if self.get("propertyNames") is not None:
            parts.append(_PropertyNames(self.child("propertyNames")))
        for key, consequence in self.dependencies():
            absent = algebra.restricting(ObjectShape({key: algebra.nothing}, [], []))
            parts.append(Conditional(algebra.any_of([absent, consequence])))
        for name in ("unevaluatedProperties", "unevaluatedItems"):
            if self.get(name) is not None:
                parts.append(Unevaluated(self, name))
        return parts

    def _discriminated(self, name: str) -> list[Schema]:
        """The branches, each held to the tags that an OpenAPI discriminator maps to it."""
        branches = self.children(name)
        discriminator = self.raw.get("discriminator")
        key = discriminator.get("propertyName") if isinstance(discriminator, dict) else None
        if not isinstance(discriminator, dict) or not isinstance(key, str) or self.scope.polarity != POSITIVE:
            return branches
        algebra = self.reader.algebra
        mapping = discriminator.get("mapping")
        mapped: dict[str, list[str]] = {}
        if isinstance(mapping, dict):
            algebra.meter.spend(len(mapping) >> 2)
            for tag, target in mapping.items():
                if isinstance(target, str):
                    mapped.setdefault(target, []).append(str(tag))
        narrowed: list[Schema] = []
        for branch in branches:
            shape = ObjectShape({}, [key], [])
            reference = branch.raw.get("$ref") if isinstance(branch, Node) else None
            if isinstance(reference, str):
                tags = mapped.get(reference, []) + mapped.get(reference.rpartition("/")[2], [])
                algebra.meter.spend(2 + (len(tags) >> 3))
                if tags:  # a tag that is a number or a boolean is mapped by its text, and its branch has a `const`
                    shape.named[key] = algebra.scalars(ALL_ATOMS, ALL_NUMBERS, algebra.words(tags))
            narrowed.append(algebra.both(branch, algebra.restricting(shape)))
        return narrowed


class _PropertyNames(Alias):
    def __init__(self, names: Schema) -> None:
        super().__init__()
        self.names = names

    def define(self, algebra: Algebra) -> Schema:
        allowed = algebra.values(self.names).strings.whole_term(algebra.terms)
        shape = ObjectShape({}, [], [(algebra.terms.complement(allowed), algebra.nothing)])
        shape.speaks_of_others = True
        return algebra.restricting(shape)
