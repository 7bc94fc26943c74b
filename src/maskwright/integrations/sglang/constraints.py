"""Read an SGLang request's constraint under the server's whitespace flags. Nothing here imports SGLang."""

from typing import Any

from maskwright.errors import ConstraintError
from maskwright.frontends.specs import JsonSchema, StructuralTag
from maskwright.integrations.tags import schema_formats, with_max_whitespace, with_options

ANY_JSON = "$$ANY$$"


def read_schema(text: str, settings: Any) -> JsonSchema:
    schema = True if text == ANY_JSON else text
    if settings.constrained_json_whitespace_pattern is not None:
        return JsonSchema(schema, whitespace_pattern=settings.constrained_json_whitespace_pattern)
    if settings.constrained_json_disable_any_whitespace:
        return JsonSchema(schema, whitespace="spaced")
    count = settings.constrained_json_max_whitespace_cnt
    return JsonSchema(schema, whitespace_pattern=None if count is None else rf"[ \t\n\r]{{0,{count}}}")


def read_tag(text: str, settings: Any) -> StructuralTag:
    tag = _without_additions(text)
    if settings.constrained_json_whitespace_pattern is not None:
        return with_options(tag, settings.constrained_json_whitespace_pattern)
    if settings.constrained_json_disable_any_whitespace:
        return with_options(tag, " ?")
    count = settings.constrained_json_max_whitespace_cnt
    return StructuralTag(tag) if count is None else with_max_whitespace(tag, count)


def _without_additions(text: str) -> dict[str, Any]:
    """In SGLang a missing schema allows any JSON, and legacy tags take `at_least_one`."""
    tag = StructuralTag(text).tag
    structures = tag.get("structures")
    if structures is not None:
        if not isinstance(structures, list) or not all(isinstance(item, dict) for item in structures):
            raise ConstraintError("structures must be a list of objects", "#/structures")
        tags = [
            {
                "type": "tag",
                "begin": item.get("begin"),
                "content": {"type": "json_schema", "json_schema": item.get("schema")},
                "end": item.get("end"),
            }
            for item in structures
        ]
        form = {"type": "triggered_tags", "triggers": tag.get("triggers"), "tags": tags}
        tag = {"type": "structural_tag", "format": form | {"at_least_one": tag.get("at_least_one", False)}}
    for node in schema_formats(tag):
        if node.get("json_schema") is None:
            node["json_schema"] = {}
    return tag
