"""Checks a structural tag's fields, and rewrites the legacy form and the schemas and regexes inside."""

import json
from collections.abc import Mapping
from typing import Any, Final

from maskwright.backends.peers.cursor import refusal
from maskwright.backends.peers.plain_regex import plain_regex
from maskwright.backends.peers.schemas import SchemaRewriter
from maskwright.errors import ConstraintError

Format = dict[str, Any]

# For each type of format, its fields and their types. Those with a default may be left out.
_FIELDS: Final[dict[str, dict[str, Any]]] = {
    "const_string": {"value": str},
    "json_schema": {"json_schema": dict | bool, "style": str, "max_whitespace_cnt": int, "excludes": list},
    "qwen_xml_parameter": {"json_schema": dict | bool},
    "regex": {"pattern": str},
    "grammar": {"grammar": str, "syntax": str},
    "any_text": {"excludes": list, "max_tokens": int, "max_chars": int},
    "sequence": {"elements": list},
    "or": {"elements": list},
    "optional": {"content": dict},
    "plus": {"content": dict},
    "star": {"content": dict},
    "repeat": {"content": dict, "min": int, "max": int},
    "tag": {"begin": str, "content": dict, "end": str | list},
    "triggered_tags": {
        "triggers": list,
        "tags": list,
        "at_least_one": bool,
        "stop_after_first": bool,
        "excludes": list,
    },
    "tags_with_separator": {"tags": list, "separator": str, "at_least_one": bool, "stop_after_first": bool},
    "dispatch": {"rules": list, "loop": bool, "excludes": list},
}
_DEFAULTS: Final[dict[str, Any]] = {
    **dict.fromkeys(("max_whitespace_cnt", "max_tokens", "max_chars")),
    **dict.fromkeys(("at_least_one", "stop_after_first", "any_order"), False),
    **{"style": "json", "syntax": "ebnf", "excludes": [], "loop": True},
}


def checked_format(tag: Mapping[str, Any], rewriter: type[SchemaRewriter]) -> Format:
    """The tag's format in the current form, without fields that are at their defaults. Each has its "place"."""
    if "format" in tag:
        return _checked(tag["format"], "#/format", rewriter)
    try:
        tags = [
            {"begin": item["begin"], "content": _legacy_content(item["schema"]), "end": item["end"]}
            for item in tag["structures"]
        ]
        return _checked({"type": "triggered_tags", "triggers": tag["triggers"], "tags": tags}, "#", rewriter)
    except (KeyError, TypeError, json.JSONDecodeError):
        cause = 'a structural tag has a "format", or "triggers" and "structures" of "begin", "schema" and "end"'
        raise ConstraintError(cause, "#") from None


def _legacy_content(schema: object) -> Format:
    return {"type": "json_schema", "json_schema": json.loads(schema) if isinstance(schema, str) else schema}


def _checked(source: Any, place: str, rewriter: type[SchemaRewriter], default_type: str | None = None) -> Format:
    kind = source.get("type", default_type) if isinstance(source, dict) else None
    if not isinstance(kind, str) or default_type not in (None, kind):
        raise ConstraintError(f'expected a {default_type or "format"}: an object with its "type"', place)
    if kind not in _FIELDS:
        raise refusal(rewriter.backend, f'the format "{kind}"', place)
    node = {key: value for key, value in source.items() if key not in _DEFAULTS or value != _DEFAULTS[key]}
    node.pop("type", None)
    for key in _FIELDS[kind].keys() - node.keys() - _DEFAULTS.keys():
        raise ConstraintError(f'the format "{kind}" needs "{key}"', place)
    for key, value in node.items():
        here = f"{place}/{key}"
        if not isinstance(value, _FIELDS[kind].get(key, ())):
            raise refusal(rewriter.backend, f'this "{key}" in the format "{kind}"', here)
        if key == "json_schema":
            node[key] = rewriter().rewrite(value, here)
        elif key == "pattern":
            node[key] = plain_regex(value, rewriter.backend, here)
        elif key == "content":
            node[key] = _checked(value, here, rewriter)
        elif key in ("elements", "tags"):
            item_type = "tag" if key == "tags" else None
            node[key] = [_checked(item, f"{here}/{i}", rewriter, item_type) for i, item in enumerate(value)]
        elif key == "rules":
            if not all(isinstance(rule, list | tuple) and len(rule) == 2 for rule in value):
                raise ConstraintError("a rule is a trigger and a format", here)
            node[key] = [[rule[0], _checked(rule[1], f"{here}/{i}/1", rewriter)] for i, rule in enumerate(value)]
        elif key in ("triggers", "excludes", "end") and not all(isinstance(text, str) for text in value):
            raise ConstraintError(f'"{key}" takes strings', here)
    return node | {"type": kind, "place": place}
