"""Refuses a constraint that could overflow a peer's stack, which would end the process.

xgrammar and llguidance recurse through brackets and through references. How deep depends on their order, so the
bound is the longest chain of rules, in which rules that refer to each other all count.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Final, NamedTuple

import referencing
import referencing.exceptions

from maskwright.backends.peers.cursor import refusal
from maskwright.frontends.grammars.graphs import components

MAX_DEPTH: Final = 1000  # with a stack of 8 MB, the first crashes come between 2,000 and 3,000

_NAMED_SUBSCHEMAS: Final = ("properties", "patternProperties")
_QUOTED: Final = r'"(?:\\.|[^"\\])*+"'
# What may stand between the name of a rule and its colon: a parameter, a priority and attributes.
_LARK_ATTRIBUTES: Final = (
    rf"(?:::\w++)?(?:\.-?\d++)?[ \t]*+(?:\[(?:{_QUOTED}|/(?:\\.|[^/\\])*+/|[^\[\]\"/])*+\])?[ \t]*+"
)
# A match that has no group is text in which brackets and names mean nothing.
_GBNF_PARTS: Final = re.compile(
    rf"{_QUOTED}|\[(?:\\.|[^\]\\])*+\]|#[^\n]*|(?P<head>[\w.-]++)\s*::=|(?P<name>[\w.-]++)|(?P<open>\()|(?P<close>\))"
    r'|(?P<unclosed>["\[])',
    re.DOTALL,
)
_LARK_PARTS: Final = re.compile(
    rf"{_QUOTED}|(?://|#)[^\n]*|/(?:\\.|[^/\\])*+/|<[^\s<>]*+>|(?P<json>%(?:json|regex|llguidance)\s*)|(?P<inner>%lark\s*\{{)"
    rf"|(?P<head>[\w-]++)(?={_LARK_ATTRIBUTES}:(?!:))|(?P<name>[\w-]++)|(?P<open>[(\[{{])|(?P<close>[)\]}}])"
    r'|(?P<unclosed>["/])',
    re.DOTALL,
)


def check_schema(schema: Any, backend: str, place: str = "#") -> None:
    _check(_schema_depth(schema), backend, place)


def check_grammar(text: str, is_lark: bool, backend: str, place: str = "") -> None:
    _check(_grammar_depth(text, _LARK_PARTS if is_lark else _GBNF_PARTS), backend, place)


def _check(depth: int, backend: str, place: str) -> None:
    if depth > MAX_DEPTH:
        raise refusal(backend, f"a constraint that may nest more than {MAX_DEPTH:,} levels deep", place)


def _longest_chain(levels: Mapping[str, int], references: Mapping[str, Iterable[str]]) -> int:
    numbers = {rule: number for number, rule in enumerate(levels)}
    edges = [[numbers[target] for target in references[rule] if target in numbers] for rule in levels]
    own = list(levels.values())
    depths = [0] * len(own)
    for members in components(edges, list(range(len(own)))):
        below = max((depths[target] for member in members for target in edges[member]), default=0)
        depth = below + sum(own[member] for member in members)
        for member in members:
            depths[member] = depth
    return max(depths, default=0)


def _grammar_depth(text: str, parts: re.Pattern[str]) -> int:
    """Rules of the same name, as in nested grammars, count as one that is as deep as all of them."""
    levels: Counter[str] = Counter()
    references: defaultdict[str, set[str]] = defaultdict(set)
    rule = ""
    enclosing: list[str] = []  # for each open bracket, the rule that goes on after it
    counted = position = 0  # `counted`: how deep the brackets of this rule went
    while part := parts.search(text, position):
        position = part.end()
        kind = part.lastgroup
        depth = len(enclosing)
        if kind == "head":
            rule, counted = part["head"], depth
            levels[rule] += 1
        elif kind == "name":
            references[rule].add(part["name"])
        elif kind in ("open", "inner"):
            enclosing.append(rule)
            depth += 1
            if kind == "inner":
                references[rule].add("start")
        elif kind == "close" and enclosing:
            rule = enclosing.pop()
        elif kind == "json":
            try:
                value, position = json.JSONDecoder().raw_decode(text, position)
            except ValueError:
                break  # the peer stops here too
            depth += _schema_depth(value)
        elif kind == "unclosed":
            break
        if depth > counted:
            levels[rule] += depth - counted
            counted = depth
    return _longest_chain(levels, references)


def _schema_depth(root: Any) -> int:
    """The rules of a schema are its root and the targets of its references."""
    resolver = referencing.Registry().with_resource("", referencing.Resource.opaque(root)).resolver()
    all_levels, all_references, has_inner_ids = _outline(root, ())
    if not all_references:
        return all_levels
    try:
        targets = {reference: resolver.lookup(reference).contents for reference in {"#", *all_references}}
    except (referencing.exceptions.Unresolvable, ValueError, TypeError, AttributeError):
        has_inner_ids = True
    if has_inner_ids:  # the references are not plain pointers, so each may lead to any other
        return all_levels * (len(all_references) + 1)
    outlines = {reference: _outline(target, ("$defs", "definitions")) for reference, target in targets.items()}
    return _longest_chain(
        {reference: outline.levels for reference, outline in outlines.items()},
        {reference: outline.references for reference, outline in outlines.items()},
    )


class _Outline(NamedTuple):
    levels: int
    references: set[str]
    has_inner_ids: bool


def _outline(root: Any, skipped_keys: tuple[str, ...]) -> _Outline:
    levels, references, has_inner_ids = 1, set(), False
    pending = [(root, 1, False)]
    while pending:
        node, level, holds_names = pending.pop()
        if isinstance(node, list):
            pending += [(item, level, False) for item in node]
        elif isinstance(node, dict) and holds_names:
            pending += [(value, level, False) for value in node.values()]
        elif isinstance(node, dict):
            levels = max(levels, level)
            if isinstance(node.get("$ref"), str):
                references.add(node["$ref"])
            has_inner_ids |= level > 1 and any(isinstance(node.get(key), str) for key in ("$id", "id"))
            pending += [(node[key], level + 1, key in _NAMED_SUBSCHEMAS) for key in node if key not in skipped_keys]
    return _Outline(levels, references, has_inner_ids)
