"""A host's options for JSON, applied to the JSON inside a structural tag, as in tool calls."""

from collections.abc import Iterator
from typing import Any, Literal

from maskwright.backends.peers.plain_regex import errors_at, new_terms
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.lower import python_regex
from maskwright.frontends.specs import StructuralTag


def schema_formats(tag: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The formats that hold a schema. The tag is not checked yet, so anything may stand anywhere."""
    pending: list[Any] = [tag.get("format")]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            if node.get("type") in ("json_schema", "qwen_xml_parameter"):
                yield node
            pending += (node.get(key) for key in ("content", "elements", "tags", "rules"))


def with_options(tag: dict[str, Any], whitespace_pattern: str | None, close_objects: bool = False) -> StructuralTag:
    """Changes `tag`. A pattern overrules the `max_whitespace_cnt` of a format."""
    if whitespace_pattern is None:
        return StructuralTag(tag, close_objects=close_objects)
    for node in schema_formats(tag):
        if node.get("max_whitespace_cnt"):
            del node["max_whitespace_cnt"]
    return StructuralTag(tag, whitespace=_layout_within(whitespace_pattern), close_objects=close_objects)


def with_max_whitespace(tag: dict[str, Any], count: int) -> StructuralTag:
    """Changes `tag`. A format's own `max_whitespace_cnt` stays if it is lower."""
    if count == 0:  # in an XML style, a count of 0 would also forbid the line breaks between parameters
        return with_options(tag, "")
    for node in schema_formats(tag):
        own = node.get("max_whitespace_cnt")
        if own is None or (type(own) is int and own > count):
            node["max_whitespace_cnt"] = count
    return StructuralTag(tag)


def _layout_within(pattern: str) -> Literal["compact", "spaced"]:
    """A tag takes no pattern, so it gets a fixed layout whose every gap matches the pattern."""
    terms = new_terms()
    with errors_at("whitespace_pattern"):
        term = python_regex(terms, pattern)
        if not term.nullable:
            raise ConstraintError("with a structural tag or tool calls, the pattern must also match no whitespace")
        return "spaced" if terms.matches(term, " ") else "compact"
