"""For peers that read one keyword of a subschema and skip its siblings: xgrammar and outlines-core.

Each subschema becomes a constant, a reference, an `anyOf`, or one type with the keywords of that type.
"""

from typing import Final

from maskwright.backends.peers.plain_regex import UNESCAPED_IN_JSON, character_class
from maskwright.backends.peers.schema_types import allowed_types, listed_types, possible_types, resolved, type_of
from maskwright.backends.peers.schemas import BOUNDS, Schema, SchemaRewriter

_APPLICATORS: Final = ("$ref", "allOf", "anyOf")
_KEYWORDS_BY_TYPE: Final = {
    "object": ("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": (*BOUNDS, "multipleOf"),
    "integer": (*BOUNDS, "multipleOf"),
    "boolean": (),
    "null": (),
}
PLAIN_KEYWORDS: Final = frozenset({"type", "enum", "const", "oneOf", *_APPLICATORS}).union(*_KEYWORDS_BY_TYPE.values())


class PlainSchemaRewriter(SchemaRewriter):
    alphabet = UNESCAPED_IN_JSON  # they match a pattern against the JSON text, escapes and all

    def finish_type(self, node: Schema, place: str) -> Schema:
        """Called with each subschema of a single type, after the rules that both peers need."""
        return node

    def finish(self, node: Schema, place: str) -> Schema:
        applicator = next((keyword for keyword in _APPLICATORS if keyword in node), None)
        if applicator is not None:
            return self._applicator(node, applicator, place)
        if "enum" in node:
            return self._constants(node, place)
        # Without "type", the output has a type that the other keywords speak of.
        implied = [name for name, keys in _KEYWORDS_BY_TYPE.items() if name != "integer" and node.keys() & keys]
        branches = [self._of_type(node, name, place) for name in listed_types(node) or implied]
        return {"anyOf": branches} if len(branches) > 1 else branches[0] if branches else {}

    def _as_object(self, node: Schema | bool, place: str) -> Schema:
        return node if isinstance(node, dict) else self.finish({}, place)

    def _alone(self, node: Schema, keyword: str, place: str, *friends: str) -> None:
        for sibling in node:
            if sibling != keyword and sibling not in friends:
                raise self.refuse(f'"{sibling}" beside "{keyword}"', f"{place}/{sibling}")

    def _applicator(self, node: Schema, keyword: str, place: str) -> Schema:
        self._alone(node, keyword, place, "type")
        branches = [{"$ref": node[keyword]}] if keyword == "$ref" else node[keyword]
        if keyword == "allOf" and len(branches) > 1:
            raise self.refuse('"allOf" of several schemas', f"{place}/allOf")
        branches = [self._as_object(branch, place) for branch in branches if branch is not False]
        if not branches or any(resolved(branch, self.definitions) is False for branch in branches):
            raise self.refuse("a subschema that nothing satisfies", place)
        if "type" in node and not possible_types({"anyOf": branches}, self.definitions) <= allowed_types(node):
            raise self.refuse(f'"type" beside "{keyword}"', f"{place}/type")
        return {"anyOf": branches} if len(branches) > 1 else branches[0]

    def _constants(self, node: Schema, place: str) -> Schema:
        allowed = allowed_types(node)
        values = [value for value in node["enum"] if type_of(value) in allowed]
        if "const" in node:
            values = [value for value in values if repr(value) == repr(node["const"])]
        if not values:
            raise self.refuse("a subschema that nothing satisfies", place)
        relevant = {key for value in values for key in _KEYWORDS_BY_TYPE[type_of(value)]}
        self._alone({key: None for key in node if key in relevant}, "enum", place)
        return {"enum": values}

    def _of_type(self, source: Schema, name: str, place: str) -> Schema:
        node = {"type": name} | {key: source[key] for key in _KEYWORDS_BY_TYPE[name] if key in source}
        for noun in ("Length", "Items", "Properties"):
            if node.get(f"min{noun}", 0) > node.get(f"max{noun}", float("inf")):
                raise self.refuse("a subschema that nothing satisfies", f"{place}/min{noun}")
        if name == "string":
            node = self._string(node, place)
        elif name == "array":
            node = self._array(node, place)
        elif name == "object":
            node = self._object(node, place)
        return self.finish_type(node, place) if "type" in node else node

    def _string(self, node: Schema, place: str) -> Schema:
        for keyword in ("format", "pattern"):
            if keyword in node:
                self._alone(node, keyword, place, "type")
        pattern = node.get("pattern", node.get("format"))
        if "minLength" in node or "maxLength" in node:  # xgrammar's own counted strings admit control characters
            pattern = f"^{character_class(self.alphabet)}{{{node.get('minLength', 0)},{node.get('maxLength', '')}}}$"
        if pattern is None:
            return node
        return {"enum": [""]} if pattern == "^$" else {"type": "string", "pattern": pattern}

    def _array(self, node: Schema, place: str) -> Schema:
        prefix = node.pop("prefixItems", [])
        if False in prefix:
            prefix, node["items"] = prefix[: prefix.index(False)], False
        if node.get("items") is False:
            node["maxItems"] = min(len(prefix), node.get("maxItems", len(prefix)))
            if node.get("minItems", 0) > len(prefix):
                raise self.refuse("a subschema that nothing satisfies", f"{place}/minItems")
        if isinstance(node.get("items"), bool):
            del node["items"]
        prefix = [self._as_object(item, place) for item in prefix[: node.get("maxItems")]]
        return node | {"prefixItems": prefix} if prefix else node

    def _object(self, node: Schema, place: str) -> Schema:
        """Both peers skip a required key that is not declared, so it is declared here."""
        declared = node.pop("properties", {})
        others = node.get("additionalProperties", True)
        declared = declared | {key: others for key in node.get("required", ()) if key not in declared}
        if any(declared[key] is False for key in node.get("required", ())):
            raise self.refuse("a subschema that nothing satisfies", f"{place}/required")
        if False in declared.values() and others is not False:
            raise self.refuse("a forbidden key in an open object", f"{place}/properties")
        properties = {key: self._as_object(value, place) for key, value in declared.items() if value is not False}
        return node | {"properties": properties} if properties else node
