"""SGLang's additions to tags: a missing schema allows any JSON, and legacy tags take `at_least_one`."""

from typing import Any

from maskwright.errors import ConstraintError
from maskwright.frontends.specs import StructuralTag


def read_tag(text: str) -> StructuralTag:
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
    pending: list[Any] = [tag.get("format")]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            if node.get("type") in ("json_schema", "qwen_xml_parameter") and node.get("json_schema") is None:
                node["json_schema"] = {}
            pending += (node.get(key) for key in ("content", "elements", "tags"))
    return StructuralTag(tag)
