"""One cheap pass over all that a schema can reach. It finds every error, so that reading can be lazy and trusting."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, Final

from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import ecma_pattern
from maskwright.frontends.schema import keywords
from maskwright.frontends.schema.document import EXCLUSIVE, FOREIGN_NEGATED, NEGATED, POSITIVE, Document, Raw, Scope
from maskwright.frontends.schema.keywords import IN_PLACE, KEYWORDS, TYPE_NAMES, hides_siblings
from maskwright.frontends.schema.numbers import check_number, to_number
from maskwright.limits import too_deep

_EXPECTED: Final = {
    keywords.TYPES: f"one of {', '.join(sorted(TYPE_NAMES))}, or a list of them",
    keywords.SCHEMA_LIST: "a list of schemas",
    keywords.SCHEMA_MAP: "an object of schemas",
    keywords.PATTERN_MAP: "an object of schemas",
    keywords.DEPENDENCIES: "an object of schemas or lists of names",
    keywords.NAMES: "a list of names",
    keywords.COUNT: "an integer that is not negative",
    keywords.NUMBER: "a number",
    keywords.EXCLUSIVE_BOUND: "a number",
    keywords.FLAG: "true or false",
    keywords.PATTERN: "a string",
    keywords.FORMAT: "a string",
    keywords.VALUE_LIST: "a list",
    keywords.REFERENCE: "a string",
}


def checked_document(root: Raw, terms: Terms) -> Document:
    check = _Check(Document(root, False, terms.meter), terms)
    check.run()
    if check.met_dynamic_reference:
        check = _Check(Document(root, True, terms.meter), terms)
        check.run()
    return check.document


class _Target:
    """The root or a schema that a reference names, with the targets that it reaches without reading a value."""

    def __init__(self, raw: Raw, scope: Scope) -> None:
        self.raw = raw
        self.scope = scope
        self.in_place: list[_Target] = []
        self.is_on_path = False
        self.is_cleared = False


class _Check:
    def __init__(self, document: Document, terms: Terms) -> None:
        self.document = document
        self.terms = terms
        self.met_dynamic_reference = False
        self._nesting = terms.meter.limits.nesting
        self._order = [_Target(document.root, document.root_scope)]
        self._targets = {(id(document.root), document.root_scope): self._order[0]}

    def run(self) -> None:
        for target in self._order:  # grows on the way
            self._schema(target.raw, target.scope, target, 0)
        for target in self._order:
            if target.in_place:
                self._clear_of_cycles(target)

    def _clear_of_cycles(self, target: _Target) -> None:
        if target.is_on_path:
            raise self.document.error("the references form a cycle that never reaches a value", target.raw)
        if not target.is_cleared:
            target.is_on_path = True
            self.terms.meter.descend()
            for reached in target.in_place:
                self._clear_of_cycles(reached)
            self.terms.meter.ascend()
            target.is_on_path = False
            target.is_cleared = True

    def _schema(self, raw: Raw, scope: Scope, owner: _Target | None, depth: int) -> None:
        """`owner` is the target that applies to the same value as `raw`."""
        if depth > self._nesting:
            raise ConstraintError(too_deep("the schema", self._nesting))
        self.terms.meter.spend(1 + (len(raw) >> 2))
        scope = self.document.enter(raw, scope)
        if scope.draft == 3:
            raise self.document.error("draft 3 is not supported: use draft 4 or later", raw, "$schema")
        is_only_reference = hides_siblings(raw, scope)
        unchecked: dict[Any, object] = raw
        for name, argument in unchecked.items():
            if not isinstance(name, str):
                raise self.document.error(f"a keyword must be a string, not {_shown(name)}", raw)
            keyword = KEYWORDS.get(name)
            if keyword is None or not keyword.applies(scope) or (is_only_reference and name != "$ref"):
                continue
            try:
                is_valid = self._argument(raw, name, argument, keyword.form, scope, owner, depth)
            except ConstraintError:
                raise
            except ValueError as error:
                raise self.document.error(f"{name}: {error}", raw, name) from None
            if not is_valid:
                expected = _EXPECTED.get(keyword.form, "a schema: an object or a boolean")
                raise self.document.error(f"{name} must be {expected}, not {_shown(argument)}", raw, name)

    def _argument(
        self, raw: Raw, name: str, argument: object, form: int, scope: Scope, owner: _Target | None, depth: int
    ) -> bool:
        if isinstance(argument, (list, dict)):
            self.terms.meter.spend(len(argument) >> 3)
        if form == keywords.TYPES:
            if isinstance(argument, str):
                return argument in TYPE_NAMES
            return _are_names(argument) and TYPE_NAMES.issuperset(as_list(argument))
        if form <= keywords.DEPENDENCIES:
            inner = self.document.with_polarity(scope, polarity_under(raw, name, scope))
            return self._subschemas(raw, name, argument, form, inner, owner if name in IN_PLACE else None, depth + 1)
        if form == keywords.NAMES:
            return _are_names(argument)
        if form == keywords.COUNT or form == keywords.NUMBER or form == keywords.EXCLUSIVE_BOUND:
            if isinstance(argument, bool) or not isinstance(argument, (int, float, Decimal)):
                return form == keywords.EXCLUSIVE_BOUND and isinstance(argument, bool)
            check_number(argument)
            number = to_number(argument)
            if name == "multipleOf" and number <= 0:
                raise ValueError("it must be greater than 0")
            return form != keywords.COUNT or (isinstance(number, int) and number >= 0)
        if form == keywords.FLAG:
            if argument is True and scope.polarity >= NEGATED:
                raise ValueError("it cannot be enforced under `not`, `if` or a `contains` with `maxContains`")
            return isinstance(argument, bool)
        if form == keywords.VALUE or form == keywords.VALUE_LIST:
            self._value(argument, 0 if form == keywords.VALUE_LIST else 1)
            return form == keywords.VALUE or isinstance(argument, list)
        if form == keywords.PATTERN and isinstance(argument, str):
            self._pattern(argument, raw, name)
        elif form == keywords.REFERENCE and isinstance(argument, str):
            self._reference(raw, name, scope, owner)
        return form == keywords.HINT or isinstance(argument, str)

    def _subschemas(
        self, raw: Raw, name: str, argument: object, form: int, scope: Scope, owner: _Target | None, depth: int
    ) -> bool:
        is_list = isinstance(argument, list)
        if form == keywords.SCHEMA or (form == keywords.ITEMS and not is_list):
            return self._subschema(argument, scope, owner, depth)
        if form == keywords.SCHEMA_LIST or form == keywords.ITEMS:
            for index, item in enumerate(as_list(argument)):
                if not self._subschema(item, scope, owner, depth):
                    raise self.document.error("a schema must be an object or a boolean", raw, name, index)
            return is_list
        if not isinstance(argument, dict):
            return False
        for key, item in argument.items():
            if not isinstance(key, str):
                return False
            if form == keywords.PATTERN_MAP:
                self._pattern(key, argument, key)
            if isinstance(item, list):
                self.terms.meter.spend(len(item) >> 3)
            is_valid = form == keywords.DEPENDENCIES and _are_names(item)
            if not is_valid and not self._subschema(item, scope, owner, depth):
                raise self.document.error("a schema must be an object or a boolean", raw, name, key)
        return True

    def _subschema(self, argument: object, scope: Scope, owner: _Target | None, depth: int) -> bool:
        if isinstance(argument, dict):
            self._schema(argument, scope, owner, depth)
            return True
        return isinstance(argument, bool)

    def _value(self, value: object, depth: int) -> None:
        """Raises ValueError unless it is JSON."""
        if isinstance(value, (list, dict)):
            if depth > self._nesting:
                raise ValueError(too_deep("a value", self._nesting))
            if isinstance(value, dict) and not _are_names(list(value)):
                raise ValueError("the keys of an object must be strings")
            items: list[object] = list(value.values()) if isinstance(value, dict) else as_list(value)
            self.terms.meter.spend(1 + (len(items) >> 4))
            for item in items:
                if not isinstance(item, str):
                    self._value(item, depth + 1)
        elif value is not None and not isinstance(value, str):
            check_number(value)

    def _pattern(self, pattern: str, raw: object, step: str) -> None:
        self.terms.meter.spend(1)
        try:
            ecma_pattern(self.terms, pattern)
        except ConstraintError as error:
            place = self.document.error("", raw, step).place
            raise ConstraintError(f"pattern: {error.cause}", place, error.excerpt) from None

    def _reference(self, raw: Raw, name: str, scope: Scope, owner: _Target | None) -> None:
        if name != "$ref" and not self.document.is_dynamic:
            self.met_dynamic_reference = True
            return
        self.terms.meter.spend(1)
        found, inner = self.document.follow(raw, name, scope)
        if isinstance(found, dict):
            target = self._targets.get((id(found), inner))
            if target is None:
                target = self._targets[id(found), inner] = _Target(found, inner)
                self._order.append(target)
            if owner is not None:
                owner.in_place.append(target)
        elif not isinstance(found, bool):
            raise self.document.error(f"{_shown(raw[name])} does not lead to a schema", raw, name)


def polarity_under(raw: Raw, name: str, scope: Scope) -> int:
    if name == "not" or name == "if" or (name == "contains" and "maxContains" in raw):
        return NEGATED if KEYWORDS[name].is_in_draft(scope) else FOREIGN_NEGATED
    return EXCLUSIVE if name == "oneOf" else POSITIVE


def _shown(argument: object) -> str:
    try:
        return repr(argument)[:60]
    except (ValueError, RecursionError):  # too many digits or levels
        return f"this {type(argument).__name__}"


def as_list(argument: object) -> list[object]:
    return argument if isinstance(argument, list) else []


def _are_names(argument: object) -> bool:
    return isinstance(argument, list) and all(isinstance(name, str) for name in as_list(argument))
