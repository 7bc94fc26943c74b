"""From a `StructuralTag` to its grammar."""

from __future__ import annotations

from typing import Final

from maskwright.automata.term import UNBOUNDED
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import EMPTY, Expr, chain, either, loop, sequence
from maskwright.engine.regular import lower_term
from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.delimited import Overlaps
from maskwright.frontends.grammars.lower import lower_gbnf, lower_lark
from maskwright.frontends.grammars.markers import marker
from maskwright.frontends.regex.lower import python_regex
from maskwright.frontends.specs import StructuralTag
from maskwright.frontends.tags.dispatch import Surroundings, text_dispatch, token_dispatch
from maskwright.frontends.tags.fields import Fields
from maskwright.frontends.tags.free_text import free_text
from maskwright.frontends.tags.prefix import not_empty
from maskwright.frontends.tags.radix import Entry, marker_tree
from maskwright.frontends.tags.schemas import schema_format
from maskwright.frontends.tags.tokens import one_token, other_token, token_id, token_ids

_REGEX_FLAGS: Final = "as"  # as in xgrammar, \d and \w are ASCII and a dot matches a line break
_WITHOUT_TRIGGERS: Final = ("any_text", "json_schema", "const_string", "regex", "grammar")
_COUNTS: Final = {"optional": (0, 1), "star": (0, UNBOUNDED), "plus": (1, UNBOUNDED)}


def lower_tag(spec: StructuralTag, arena: Arena) -> Expr:
    fields = Fields(spec.tag, None, "", nesting=arena.meter.limits.nesting)
    fields.expect_type("structural_tag")
    lowering = _Lowering(arena, spec)
    outside = Surroundings([], [], [], False)
    if spec.tag.get("format") is not None:
        grammar = lowering.format(fields.child("format"), outside)
    elif "structures" in spec.tag:
        structures = [lowering.structure(structure) for structure in fields.children("structures")]
        grammar = lowering.triggered_tags(fields, structures, outside)
    else:
        raise fields.error('a structural tag has a "format", or "structures" and "triggers"')
    fields.finish()
    return grammar


class _Tag:
    """`rest` follows the beginning, which is `token`, or `text` if that is -1."""

    def __init__(self, fields: Fields, text: str, token: int, rest: Expr) -> None:
        self.fields = fields
        self.text = text
        self.token = token
        self.rest = rest


class _Lowering:
    def __init__(self, arena: Arena, spec: StructuralTag) -> None:
        self.arena = arena
        self._spec = spec
        self._markers: dict[str, Expr] = {}
        self._contents: dict[int, Expr] = {}  # of tags with several ends, by their identity

    def format(self, fields: Fields, around: Surroundings) -> Expr:
        self.arena.meter.spend(5)
        kind = fields.text("type")
        found = self._leaf(kind, fields, around) or self._combination(kind, fields, around)
        fields.finish()
        return found

    def _leaf(self, kind: str, fields: Fields, around: Surroundings) -> Expr | None:
        arena = self.arena
        if kind == "json_schema":
            return schema_format(arena, self._spec, fields, "json_schema", fields.text("style", "json"), around.is_call)
        if kind == "qwen_xml_parameter":
            return schema_format(arena, self._spec, fields, "json_schema", "qwen_xml", around.is_call)
        if kind == "const_string":
            return self._marker(fields.text("value"))
        if kind == "any_text":
            excluded = fields.markers("excludes", False) + around.ends
            endings = Overlaps(arena.meter, around.ends).endings_before(around.following)
            return free_text(arena, excluded, endings, fields.limit("max_chars"), fields.limit("max_tokens"))
        if kind == "regex":
            return self._regex(fields)
        if kind == "grammar":
            return self._grammar(fields)
        if kind == "token":
            return one_token(arena, fields, token_id(arena, fields, fields.required("token"), "token"))
        if kind == "exclude_token" or kind == "any_tokens":
            other = other_token(arena, frozenset(token_ids(arena, fields, "exclude_tokens", False) + around.end_tokens))
            return other if kind == "exclude_token" else loop(other, 0, _bound(fields.limit("max_tokens")))
        return None

    def _combination(self, kind: str, fields: Fields, around: Surroundings) -> Expr:
        if kind == "tag":
            return self._any_tag([self._tag(fields, around)])
        if kind == "sequence":
            elements = fields.children("elements")
            last = elements[-1]
            return chain([self.format(each, around if each is last else around.before_more()) for each in elements])
        if kind == "or":
            return either([self.format(element, around) for element in fields.children("elements")])
        if kind == "repeat" or kind in _COUNTS:
            least, most = _repeat_counts(fields) if kind == "repeat" else _COUNTS[kind]
            content = self.format(fields.child("content"), around.before_more() if most > 1 else around)
            # With a count, empty rounds would make a state for each of its values at once.
            body = not_empty(self.arena, content) if least > 1 or 1 < most < UNBOUNDED else content
            return loop(body, least if body is content else 0, most)
        if kind == "triggered_tags":
            return self.triggered_tags(fields, self._calls(fields, around), around)
        if kind == "token_triggered_tags":
            return self._token_triggered_tags(fields, self._calls(fields, around), around)
        if kind == "tags_with_separator":
            return self._separated(fields, self._any_tag(self._calls(fields, around)))
        if kind == "dispatch":
            return self._dispatch(fields, around)
        if kind == "token_dispatch":
            return self._token_dispatch(fields, around)
        raise fields.error(f"unknown format type {kind[:60]!r}", "type")

    def _marker(self, text: str) -> Expr:
        found = self._markers.get(text)
        if found is None:
            found = self._markers[text] = marker(self.arena, text)
        return found

    def _regex(self, fields: Fields) -> Expr:
        pattern = fields.text("pattern")
        try:
            return lower_term(self.arena, self.arena.text, python_regex(self.arena.text.terms, pattern, _REGEX_FLAGS))
        except ConstraintError as error:
            raise fields.relocated(error, "pattern") from None

    def _grammar(self, fields: Fields) -> Expr:
        text = fields.text("grammar")
        syntax = fields.text("syntax", "ebnf")
        if syntax != "ebnf" and syntax != "lark":
            raise fields.mistyped('"ebnf" or "lark"', syntax, "syntax")
        try:
            return lower_lark(text, self.arena) if syntax == "lark" else lower_gbnf(text, self.arena)
        except ConstraintError as error:
            raise fields.relocated(error, "grammar") from None

    def structure(self, fields: Fields) -> _Tag:
        """A tag of the legacy form."""
        content = schema_format(self.arena, self._spec, fields, "schema", "json", True)
        tag = _Tag(fields, fields.text("begin"), -1, sequence(content, self._marker(fields.text("end"))))
        fields.finish()
        return tag

    def _calls(self, fields: Fields, around: Surroundings) -> list[_Tag]:
        inside = around.in_a_call(not fields.flag("stop_after_first", False))
        tags: list[_Tag] = []
        for child in fields.children("tags"):
            child.expect_type("tag")
            tags.append(self._tag(child, inside))
            child.finish()
        return tags

    def _tag(self, fields: Fields, around: Surroundings) -> _Tag:
        self.arena.meter.spend(5)
        begin = fields.required("begin")
        if isinstance(begin, dict):
            return _Tag(fields, "", self._token(fields.child("begin")), self._content_and_end(fields, around))
        return _Tag(fields, fields.as_text(begin, "begin"), -1, self._content_and_end(fields, around))

    def _token(self, fields: Fields) -> int:
        fields.expect_type("token")
        token = token_id(self.arena, fields, fields.required("token"), "token")
        fields.finish()
        return token

    def _content_and_end(self, fields: Fields, around: Surroundings) -> Expr:
        end = fields.required("end")
        if isinstance(end, dict):
            token = self._token(fields.child("end"))
            text = (self.arena.tokens[token] or b"").decode("utf-8", "ignore")
            spellings = [text] if text and text.encode() == self.arena.tokens[token] else []
            inside = Surroundings(spellings, [], [token], True)
            return sequence(self.format(fields.child("content"), inside), one_token(self.arena, fields, token))
        if isinstance(end, (list, tuple)):
            ends = [fields.as_text(item, "end", index) for index, item in enumerate(fields.items("end", True))]
        else:
            ends = [fields.as_text(end, "end")]
        markers = [text for text in ends if text]
        if not markers:
            return self.format(fields.child("content"), around.in_a_call(False))
        if len(ends) == 1:
            return self._before_ends(fields, ends, markers)
        # Its content is lowered once for each end, which must not multiply where such tags nest.
        fields.required("content")
        key = id(fields.raw)
        if key not in self._contents:
            self._contents[key] = self._before_ends(fields, ends, markers)
        return self._contents[key]

    def _before_ends(self, fields: Fields, ends: list[str], markers: list[str]) -> Expr:
        options: list[Expr] = []
        groups = [[text] for text in ends]  # a trigger in the content may overlap each end differently
        if len(ends) > 1 and fields.child("content").optional("type") in _WITHOUT_TRIGGERS:
            groups = Overlaps(self.arena.meter, markers).groups(ends)
        for group in groups:
            content = self.format(fields.child("content"), Surroundings(markers, group, [], True))
            options.append(sequence(content, either([self._marker(text) for text in group])))
        return either(options)

    def _any_tag(self, tags: list[_Tag]) -> Expr:
        by_token = [sequence(one_token(self.arena, tag.fields, tag.token), tag.rest) for tag in tags if tag.token >= 0]
        return either(
            [marker_tree(self.arena, [Entry(tag.text, tag.rest) for tag in tags if tag.token < 0]), *by_token]
        )

    def _separated(self, fields: Fields, tag: Expr) -> Expr:
        more = loop(sequence(self._marker(fields.text("separator")), tag), 0, UNBOUNDED)
        some = tag if fields.flag("stop_after_first", False) else sequence(tag, more)
        return some if fields.flag("at_least_one", False) else either([some, EMPTY])

    def triggered_tags(self, fields: Fields, tags: list[_Tag], around: Surroundings) -> Expr:
        triggers = fields.markers("triggers", True)
        calls: dict[str, list[Entry]] = {trigger: [] for trigger in triggers}
        lengths = list({len(trigger) for trigger in triggers})
        for tag in tags:
            if tag.token >= 0:
                raise tag.fields.error("a tag that begins with a token needs token_triggered_tags", "begin")
            self.arena.meter.spend(len(lengths))
            matched = [tag.text[:size] for size in lengths if size <= len(tag.text) and tag.text[:size] in calls]
            if len(matched) != 1:
                raise tag.fields.error(f"a tag must begin with exactly one trigger, not {len(matched)}", "begin")
            calls[matched[0]].append(Entry(tag.text, tag.rest))
        for index, trigger in enumerate(triggers):
            if not calls[trigger]:
                raise fields.error("no tag begins with this trigger", "triggers", index)
        repeats = not fields.flag("stop_after_first", False)
        text = text_dispatch(self.arena, calls, fields.markers("excludes", False), repeats, around)
        return sequence(self._any_tag(tags), text if repeats else EMPTY) if fields.flag("at_least_one", False) else text

    def _token_triggered_tags(self, fields: Fields, tags: list[_Tag], around: Surroundings) -> Expr:
        triggers = token_ids(self.arena, fields, "trigger_tokens", True)
        known = set(triggers)
        for tag in tags:
            if tag.token not in known:
                raise tag.fields.error("a tag must begin with a token format that is one of the triggers", "begin")
        used = {tag.token for tag in tags}
        for index, trigger in enumerate(triggers):
            if trigger not in used:
                raise fields.error("no tag begins with this trigger", "trigger_tokens", index)
        excluded = token_ids(self.arena, fields, "exclude_tokens", False)
        repeats = not fields.flag("stop_after_first", False)
        call = self._any_tag(tags)
        text = token_dispatch(self.arena, triggers, call, excluded, repeats, around)
        return sequence(call, text if repeats else EMPTY) if fields.flag("at_least_one", False) else text

    def _rules(self, fields: Fields, around: Surroundings) -> list[tuple[object, Expr]]:
        inside = around.in_a_call(fields.flag("loop", True))
        rules: list[tuple[object, Expr]] = []
        for index, rule in enumerate(fields.items("rules", True)):
            if not isinstance(rule, (list, tuple)) or len(rule) != 2:
                raise fields.error("a rule is a list of a trigger and a format", "rules", index)
            rules.append((rule[0], self.format(Fields(rule[1], fields, "rules", index, "/1"), inside)))
        return rules

    def _dispatch(self, fields: Fields, around: Surroundings) -> Expr:
        calls: dict[str, list[Entry]] = {}
        for index, (pattern, content) in enumerate(self._rules(fields, around)):
            trigger = fields.as_marker(pattern, "rules", index)
            calls.setdefault(trigger, []).append(Entry(trigger, content))
        return text_dispatch(self.arena, calls, fields.markers("excludes", False), fields.flag("loop", True), around)

    def _token_dispatch(self, fields: Fields, around: Surroundings) -> Expr:
        tags: list[_Tag] = []
        for index, (pattern, content) in enumerate(self._rules(fields, around)):
            tags.append(_Tag(fields, "", token_id(self.arena, fields, pattern, "rules", index), content))
        excluded = token_ids(self.arena, fields, "exclude_tokens", False)
        triggers = [tag.token for tag in tags]
        return token_dispatch(self.arena, triggers, self._any_tag(tags), excluded, fields.flag("loop", True), around)


def _bound(limit: int) -> int:
    return UNBOUNDED if limit < 0 else limit


def _repeat_counts(fields: Fields) -> tuple[int, int]:
    least = fields.as_count(fields.required("min"), "min", 0)
    most = _bound(fields.as_count(fields.required("max"), "max", -1))
    if most < least:
        raise fields.error(f"max is {most}, below min, which is {least}", "max")
    return least, most
