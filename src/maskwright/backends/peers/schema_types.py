"""What can be said of rewritten subschemas at a glance: their types, and whether two of them overlap."""

from collections.abc import Mapping
from typing import Any, Final

TYPES: Final = ("object", "array", "string", "number", "integer", "boolean", "null")


def listed_types(node: Mapping[str, Any]) -> list[str]:
    listed = node.get("type", [])
    return [listed] if isinstance(listed, str) else list(dict.fromkeys(listed))


def allowed_types(node: Mapping[str, Any]) -> set[str]:
    """By "type" alone. "number" stands for the numbers that are not integers."""
    names = set(listed_types(node) or TYPES)
    return names | {"integer"} if "number" in names else names


def type_of(value: object) -> str:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "integer" if value % 1 == 0 else "number"
    if isinstance(value, str):
        return "string"
    return "null" if value is None else "object" if isinstance(value, dict) else "array"


def resolved(node: Any, definitions: Mapping[str, Any]) -> Any:
    """A schema that allows at least as much, and is no reference. An unfinished or looping one could be anything."""
    for _ in range(len(definitions) + 1):
        if not isinstance(node, dict) or "$ref" not in node:
            return {} if node is True else node
        node = definitions.get(node["$ref"].rpartition("/")[2], {})
    return {}


def possible_types(node: Any, definitions: Mapping[str, Any]) -> set[str]:
    node = resolved(node, definitions)
    if node is False:
        return set()
    names = allowed_types(node)
    if "anyOf" in node:
        names &= {name for branch in node["anyOf"] for name in possible_types(branch, definitions)}
    return names & set(map(type_of, node["enum"])) if "enum" in node else names


def are_disjoint(left: Any, right: Any, definitions: Mapping[str, Any]) -> bool:
    """True if types, constants, or the constants of a required key tell them apart."""
    shared_types = possible_types(left, definitions) & possible_types(right, definitions)
    if not shared_types:
        return True
    left, right = resolved(left, definitions), resolved(right, definitions)
    if _constants_differ(left, right):
        return True
    return shared_types == {"object"} and any(
        _constants_differ(*(resolved(side.get("properties", {}).get(key, {}), definitions) for side in (left, right)))
        for key in set(left.get("required", ())) & set(right.get("required", ()))
    )


def _constants_differ(left: Any, right: Any) -> bool:
    if not (left and right and "enum" in left and "enum" in right):
        return False
    return not any(value in right["enum"] for value in left["enum"])
