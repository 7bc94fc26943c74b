"""Writes a structural tag as a grammar in llguidance's Lark dialect."""

import json
import re
from collections.abc import Sequence
from typing import Final

from maskwright.backends.peers.cursor import refusal
from maskwright.backends.peers.plain_regex import MAX_WHITESPACE_RUN, any_of, literal
from maskwright.backends.peers.schemas import Schema
from maskwright.backends.peers.tags import Format
from maskwright.errors import ConstraintError

LAYOUTS: Final[dict[str, dict[str, object]]] = {
    "flexible": {"whitespace_pattern": rf"[ \t\r\n]{{1,{MAX_WHITESPACE_RUN}}}"},
    "compact": {"whitespace_flexible": False},
    "spaced": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
}
_ANYTHING: Final = "(?s:.*)"
_SUFFIXES: Final = {"optional": "?", "plus": "+", "star": "*"}


def lark_of_format(root: Format) -> str:
    writer = _Writer()
    start = writer.expression(root, is_last=True)
    return "\n".join([f"start: {start}", *writer.rules])


def json_grammar(schema: Schema, layout: dict[str, object]) -> str:
    # With \u escapes a declared key could come back, escaped, as another key with any value.
    options = layout | {"json_allowed_escapes": 'bfnrt"\\'}
    return f"%json {json.dumps(schema | {'x-guidance': options})}"


def regex_terminal(plain_pattern: str) -> str:
    return f"/{plain_pattern}/" if plain_pattern else '""'


def _string(text: str) -> str:
    return regex_terminal(literal(text))


def _beginning(text: str) -> str:
    """One that reads as JSON is cut where JSON is, or the greedy lexer would shut out a schema beside the tag."""
    pieces = re.findall(r'"[^"]*"|.', text, re.DOTALL) if text.startswith(("{", "[{")) else [text]
    return " ".join(map(_string, pieces))


def _refuse(what: str, node: Format) -> ConstraintError:
    return refusal("llguidance", what, node["place"])


class _Writer:
    """Its lexer is greedy, so free text needs a marker that ends it, or the end of the output."""

    def __init__(self) -> None:
        self.rules: list[str] = []

    def expression(self, node: Format, is_last: bool = False) -> str:
        kind = node["type"]
        for key in node.keys() & {"style", "max_whitespace_cnt", "max_tokens", "max_chars"}:
            raise _refuse(f'"{key}" in the format "{kind}"', node)
        if kind == "const_string":
            return _string(node["value"])
        if kind == "regex":
            return regex_terminal(node["pattern"])
        if kind == "json_schema" and "excludes" not in node:
            return self._rule(json_grammar(node["json_schema"], LAYOUTS[node.get("whitespace", "flexible")]))
        if kind == "any_text" and is_last:
            return self._text_without(node.get("excludes", []))
        if kind == "sequence":
            last = len(node["elements"]) - 1
            return self._rule(
                " ".join(self.expression(e, is_last and i == last) for i, e in enumerate(node["elements"]))
            )
        if kind == "or" and node["elements"]:
            return self._rule(" | ".join(self.expression(element, is_last) for element in node["elements"]))
        if kind in _SUFFIXES:
            return self._rule(self.expression(node["content"], is_last and kind == "optional") + _SUFFIXES[kind])
        if kind == "repeat":
            high = "" if node["max"] == -1 else node["max"]
            return self._rule(f"{self.expression(node['content'])}{{{node['min']},{high}}}")
        if kind == "tag":
            return self._tag(node, node["begin"], is_last)
        if kind == "tags_with_separator" and node["tags"]:
            return self._separated(node)
        if kind == "triggered_tags" and node["tags"]:
            return self._triggered(node, is_last)
        raise _refuse(f'the format "{kind}" as it is used here', node)

    def _rule(self, body: str, attributes: str = "", prefix: str = "rule") -> str:
        name = f"{prefix}_{len(self.rules)}"
        self.rules.append(f"{name}{attributes}: {body or _string('')}")
        return name

    def _text_without(self, excluded: Sequence[str]) -> str:
        pattern = any_of(filter(None, excluded))
        return self._rule(f"/{_ANYTHING}/" + f" & ~/{_ANYTHING}{pattern}{_ANYTHING}/" * bool(pattern), prefix="TEXT")

    def _text_through(self, marker: str, excluded: Sequence[str]) -> str:
        """Free text up to the first `marker`, and the marker."""
        return self._rule(f"{self._text_without(excluded)} {_string(marker)}", "[lazy]")

    def _tag(self, node: Format, begin: str, is_last: bool = False) -> str:
        ends = [node["end"]] if isinstance(node["end"], str) else node["end"]
        content = node["content"]
        if not ends:
            raise ConstraintError('"end" must not be an empty list', node["place"])
        if content["type"] == "any_text" and all(ends) and content.keys() <= {"type", "place", "excludes"}:
            excluded = [*ends, *content.get("excludes", [])]
            body = self._rule(" | ".join(self._text_through(end, excluded) for end in ends))
        else:
            closing = self._rule(" | ".join(map(_string, ends)))
            body = f"{self.expression(content, is_last and not any(ends))} {closing}"
        return self._rule(f"{_beginning(begin)} {body}")

    def _any_tag(self, node: Format, is_last: bool = False) -> str:
        return self._rule(" | ".join(self._tag(tag, tag["begin"], is_last) for tag in node["tags"]))

    def _separated(self, node: Format) -> str:
        tag = self._any_tag(node)
        tags = tag if node.get("stop_after_first") else self._rule(f"{tag} ({_string(node['separator'])} {tag})*")
        return tags if node.get("at_least_one") else self._rule(f"{tags}?")

    def _triggered(self, node: Format, is_last: bool) -> str:
        if node.get("at_least_one") and node.get("stop_after_first"):
            return self._any_tag(node, is_last)
        if not is_last:
            raise _refuse('"triggered_tags" with anything after it', node)
        excluded = [*node["triggers"], *node.get("excludes", [])]
        rests: dict[str, list[str]] = {}
        for tag in node["tags"]:
            triggers = [trigger for trigger in node["triggers"] if trigger and tag["begin"].startswith(trigger)]
            if len(triggers) != 1:
                raise ConstraintError("a tag must begin with exactly one of the triggers", tag["place"])
            rests.setdefault(triggers[0], []).append(self._tag(tag, tag["begin"].removeprefix(triggers[0])))
        call = self._rule(
            " | ".join(f"{self._text_through(trigger, excluded)} ({' | '.join(rests[trigger])})" for trigger in rests)
        )
        text = self._text_without(excluded)
        if node.get("stop_after_first"):
            return self._rule(f"{call} | {text}")
        first = self._any_tag(node) if node.get("at_least_one") else ""
        return self._rule(f"{first} {call}* {text}")
