"""Checks a structural tag's fields, and rewrites the legacy form and the schemas and regexes inside."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

from maskwright.backends.peers.cursor import refusal
from maskwright.backends.peers.depth import check_grammar
from maskwright.backends.peers.plain_regex import plain_regex
from maskwright.backends.peers.schemas import SchemaRewriter
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import StructuralTag
from maskwright.frontends.tags.schemas import WHITESPACE_CONFLICT

Format = dict[str, Any]

# For each type of format, its fields and their types. Those with a default may be left out.
_FIELDS: Final[dict[str, dict[str, Any]]] = {
    "const_string": {"value": str},
    "json_schema": {
        "json_schema": dict | bool,
        "style": str,
        "close_objects": bool,
        "max_whitespace_cnt": int,
        "excludes": list,
    },
    "qwen_xml_parameter": {"json_schema": dict | bool, "close_objects": bool},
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
    **dict.fromkeys(("close_objects", "max_whitespace_cnt", "max_tokens", "max_chars")),
    **dict.fromkeys(("at_least_one", "stop_after_first", "any_order"), False),
    **{"style": "json", "syntax": "ebnf", "excludes": [], "loop": True},
}


def checked_format(
    spec: StructuralTag, rewriter: type[SchemaRewriter], finish: Callable[[Format], Format] = lambda node: node
) -> Format:
    """The tag's format in the current form, without fields that are at their defaults. Each has its "place".

    A schema format has "whitespace" where that is fixed. Each format is replaced by what `finish` makes of it.
    """
    checker = _Checker(spec, rewriter, finish)
    if "format" in spec.tag:
        return checker.format(spec.tag["format"], "#/format", False)
    try:
        tags = [_legacy_tag(**structure) for structure in spec.tag["structures"]]
        return checker.format({"type": "triggered_tags", "triggers": spec.tag["triggers"], "tags": tags}, "#", False)
    except (KeyError, TypeError, json.JSONDecodeError):
        cause = 'a structural tag has a "format", or "triggers" and "structures" of "begin", "schema" and "end"'
        raise ConstraintError(cause, "#") from None


def _legacy_tag(begin: object, schema: object, end: object, **options: object) -> Format:
    content = {"type": "json_schema", "json_schema": json.loads(schema) if isinstance(schema, str) else schema}
    return {"begin": begin, "content": options | content, "end": end}


@dataclass
class _Checker:
    spec: StructuralTag
    rewriter: type[SchemaRewriter]
    finish: Callable[[Format], Format]

    def format(self, source: Any, place: str, is_call: bool, default_type: str | None = None) -> Format:
        """`is_call` is true inside a tag or a rule."""
        backend = self.rewriter.backend
        kind = source.get("type", default_type) if isinstance(source, dict) else None
        if not isinstance(kind, str) or default_type not in (None, kind):
            raise ConstraintError(f'expected a {default_type or "format"}: an object with its "type"', place)
        if kind not in _FIELDS:
            raise refusal(backend, f'the format "{kind}"', place)
        node = {key: value for key, value in source.items() if key not in _DEFAULTS or value != _DEFAULTS[key]}
        node.pop("type", None)
        for key in _FIELDS[kind].keys() - node.keys() - _DEFAULTS.keys():
            raise ConstraintError(f'the format "{kind}" needs "{key}"', place)
        for key, value in node.items():
            here = f"{place}/{key}"
            if not isinstance(value, _FIELDS[kind].get(key, ())):
                raise refusal(backend, f'this "{key}" in the format "{kind}"', here)
            if key == "pattern":
                node[key] = plain_regex(value, backend, here)
            elif key == "grammar":
                check_grammar(value, node.get("syntax") == "lark", backend, here)
            elif key == "content":
                node[key] = self.format(value, here, is_call or kind == "tag")
            elif key in ("elements", "tags"):
                item_type = "tag" if key == "tags" else None
                node[key] = [self.format(item, f"{here}/{i}", is_call, item_type) for i, item in enumerate(value)]
            elif key == "rules":
                if not all(isinstance(rule, list | tuple) and len(rule) == 2 for rule in value):
                    raise ConstraintError("a rule is a trigger and a format", here)
                node[key] = [[rule[0], self.format(rule[1], f"{here}/{i}/1", True)] for i, rule in enumerate(value)]
            elif key in ("triggers", "excludes", "end") and not all(isinstance(text, str) for text in value):
                raise ConstraintError(f'"{key}" takes strings', here)
        node |= {"type": kind, "place": place}
        return self.finish(self._schema_format(node, is_call) if "json_schema" in node else node)

    def _schema_format(self, node: Format, is_call: bool) -> Format:
        close_objects = node.pop("close_objects", is_call or is_xml(node)) or self.spec.close_objects
        node["json_schema"] = self.rewriter(close_objects).rewrite(node["json_schema"], f"{node['place']}/json_schema")
        if node.get("max_whitespace_cnt") == 0:
            del node["max_whitespace_cnt"]
            node["whitespace"] = "compact"
        elif self.spec.whitespace != "flexible":
            if "max_whitespace_cnt" in node:
                raise ConstraintError(WHITESPACE_CONFLICT, f"{node['place']}/max_whitespace_cnt")
            node["whitespace"] = self.spec.whitespace
        return node


def is_xml(node: Format) -> bool:
    return "style" in node or node["type"] == "qwen_xml_parameter"
