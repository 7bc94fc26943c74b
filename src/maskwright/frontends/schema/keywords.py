"""Every keyword that says something about a value: the form of its argument, and the drafts that have it."""

from typing import Final

from maskwright.frontends.schema.document import FOREIGN_NEGATED, POSITIVE, UNSTATED, Scope

# Forms.
TYPES: Final = 0
SCHEMA: Final = 1
SCHEMA_LIST: Final = 2
SCHEMA_MAP: Final = 3
PATTERN_MAP: Final = 4
ITEMS: Final = 5
DEPENDENCIES: Final = 6
NAMES: Final = 7
COUNT: Final = 8
NUMBER: Final = 9
EXCLUSIVE_BOUND: Final = 10
FLAG: Final = 11
PATTERN: Final = 12
FORMAT: Final = 13
VALUE: Final = 14
VALUE_LIST: Final = 15
REFERENCE: Final = 16
HINT: Final = 17  # from OpenAPI; not checked, since other vocabularies use the same names

# What a keyword restricts.
ON_TYPE: Final = 1
ON_NUMBERS: Final = 2
ON_STRINGS: Final = 4
ON_ARRAYS: Final = 8
ON_OBJECTS: Final = 16
COMBINES: Final = 32


class Keyword:
    def __init__(self, form: int, group: int, since: int = 4, until: int = UNSTATED, only_narrows: bool = True) -> None:
        self.form = form
        self.group = group
        self.since = since
        self.until = until
        self.only_narrows = only_narrows

    def is_in_draft(self, scope: Scope) -> bool:
        return self.since <= scope.draft <= self.until or scope.draft == UNSTATED

    def applies(self, scope: Scope) -> bool:
        """A keyword from another draft is enforced too where the result is then valid in both readings."""
        if self.is_in_draft(scope):
            return True
        return self.only_narrows and (scope.polarity == POSITIVE or scope.polarity == FOREIGN_NEGATED)


KEYWORDS: Final = {
    "type": Keyword(TYPES, ON_TYPE),
    "nullable": Keyword(HINT, ON_TYPE, UNSTATED, only_narrows=False),
    "enum": Keyword(VALUE_LIST, COMBINES),
    "const": Keyword(VALUE, COMBINES, 6),
    "minimum": Keyword(NUMBER, ON_NUMBERS),
    "maximum": Keyword(NUMBER, ON_NUMBERS),
    "exclusiveMinimum": Keyword(EXCLUSIVE_BOUND, ON_NUMBERS),
    "exclusiveMaximum": Keyword(EXCLUSIVE_BOUND, ON_NUMBERS),
    "multipleOf": Keyword(NUMBER, ON_NUMBERS),
    "minLength": Keyword(COUNT, ON_STRINGS),
    "maxLength": Keyword(COUNT, ON_STRINGS),
    "pattern": Keyword(PATTERN, ON_STRINGS),
    "format": Keyword(FORMAT, ON_STRINGS),
    "items": Keyword(ITEMS, ON_ARRAYS),
    "prefixItems": Keyword(SCHEMA_LIST, ON_ARRAYS, 2020),
    "additionalItems": Keyword(SCHEMA, ON_ARRAYS),
    "minItems": Keyword(COUNT, ON_ARRAYS),
    "maxItems": Keyword(COUNT, ON_ARRAYS),
    "uniqueItems": Keyword(FLAG, ON_ARRAYS),
    "contains": Keyword(SCHEMA, ON_ARRAYS, 6),
    "minContains": Keyword(COUNT, ON_ARRAYS, 2019),
    "maxContains": Keyword(COUNT, ON_ARRAYS, 2019),
    "properties": Keyword(SCHEMA_MAP, ON_OBJECTS),
    "patternProperties": Keyword(PATTERN_MAP, ON_OBJECTS),
    "additionalProperties": Keyword(SCHEMA, ON_OBJECTS),
    "required": Keyword(NAMES, ON_OBJECTS),
    "minProperties": Keyword(COUNT, ON_OBJECTS),
    "maxProperties": Keyword(COUNT, ON_OBJECTS),
    "propertyNames": Keyword(SCHEMA, COMBINES, 6),
    "dependencies": Keyword(DEPENDENCIES, COMBINES, until=7),
    "dependentRequired": Keyword(DEPENDENCIES, COMBINES, 2019),
    "dependentSchemas": Keyword(DEPENDENCIES, COMBINES, 2019),
    "unevaluatedItems": Keyword(SCHEMA, COMBINES, 2019),
    "unevaluatedProperties": Keyword(SCHEMA, COMBINES, 2019),
    "allOf": Keyword(SCHEMA_LIST, COMBINES),
    "anyOf": Keyword(SCHEMA_LIST, COMBINES),
    "oneOf": Keyword(SCHEMA_LIST, COMBINES),
    "discriminator": Keyword(HINT, COMBINES),
    "not": Keyword(SCHEMA, COMBINES),
    "if": Keyword(SCHEMA, COMBINES, 7),
    "then": Keyword(SCHEMA, COMBINES, 7),
    "else": Keyword(SCHEMA, COMBINES, 7),
    "$ref": Keyword(REFERENCE, COMBINES),
    "$recursiveRef": Keyword(REFERENCE, COMBINES, 2019, 2019),
    "$dynamicRef": Keyword(REFERENCE, COMBINES, 2020),
}

# Keywords whose subschemas are evaluated along with the schema itself, so that they may not lead back to it.
IN_PLACE: Final = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependencies", "dependentSchemas", "propertyNames"}
)
# Keywords that, in any mix, leave some value of each type, and the empty one where there is one.
SPARE_THE_EMPTY: Final = frozenset(
    {"type", "properties", "patternProperties", "additionalProperties", "items", "maxItems", "maxLength", "uniqueItems"}
)
REFERENCES: Final = ["$ref", "$recursiveRef", "$dynamicRef"]
DEPENDENCY_FORMS: Final = ["dependencies", "dependentRequired", "dependentSchemas"]
TYPE_NAMES: Final = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})


def hides_siblings(raw: dict[str, object], scope: Scope) -> bool:
    """Up to draft 7, everything beside a `$ref` is ignored."""
    return scope.draft <= 7 and "$ref" in raw
