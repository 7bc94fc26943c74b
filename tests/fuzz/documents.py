"""JSON Schemas against `jsonschema`, and structural tags against a slow reader and xgrammar, whole and mutated."""

import json

import jsonschema
import pytest
from frontends.schema_oracle import KEYS, TYPES, first_error, random_schema, random_value, use_ecma_patterns
from frontends.tags.test_formats import random_format
from frontends.test_schema_properties import VOCABULARY
from fuzz.draws import compiled, is_limit, mutated_json, samples
from fuzz.xgrammar_oracle import xgrammar_verdicts
from reference import accepts, random_text
from tag_formats import TEXT, const, reads, schema, spec_of, token, with_specials

import maskwright as mw

SCHEMA_KEYS = ["$ref", "$defs", "$id", "$anchor", "$dynamicRef", "$dynamicAnchor", "$schema", "type", "enum"]
SCHEMA_KEYS += ["const", "format", "pattern", "items", "prefixItems", "additionalItems", "dependencies"]
SCHEMA_KEYS += ["properties", "required", "minimum", "maximum", "exclusiveMaximum", "multipleOf", "minLength"]
SCHEMA_KEYS += ["maxItems", "minContains", "contains", "uniqueItems", "not", "if", "then", "allOf", "oneOf"]
SCHEMA_KEYS += ["propertyNames", "unevaluatedItems"]
SCHEMA_VALUES = [*TYPES, KEYS, "#/$defs/a", "#/properties/a", "#/allOf/0", "#a", "urn:a", "date", "(", 0.1, 1e-7, 2**53]
SCHEMA_VALUES += [{"a": {"type": "integer"}}, {"$ref": "#"}, [{}, False], "http://json-schema.org/draft-07/schema#"]
TAG_KEYS = ["type", "begin", "end", "content", "elements", "tags", "triggers", "excludes", "min", "max"]
TAG_KEYS += ["max_chars", "max_tokens", "rules", "loop", "style", "separator", "at_least_one"]
TAG_KEYS += ["stop_after_first", "any_order", "max_whitespace_cnt", "exclude_tokens", "trigger_tokens"]
OBJECT = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "integer"}}}
TAG_VALUES = ["ab", "<s>", 97, 256, 257, 258, [97, "<s>"], TEXT, const("<s>a"), token("<s>"), token(97), "qwen_xml"]
TAG_VALUES += [schema(OBJECT), schema(OBJECT, style="glm_xml"), {"type": "grammar", "grammar": 'root ::= "a"* | "b"'}]
TAG_VALUES += [{"type": "any_tokens"}, {"type": "exclude_token"}, {"type": "token_dispatch", "rules": [[97, TEXT]]}]
WITH_SPECIAL = with_specials(["<s>"], extra=[b"ab"])


def json_schema(rng):
    document = random_schema(rng, rng.randint(1, 3))
    is_mutated = rng.random() < 0.6
    if is_mutated:
        document = mutated_json(rng, document, SCHEMA_KEYS, SCHEMA_VALUES)
    texts = [json.dumps(random_value(rng)) for _ in range(15)]
    try:
        constraint = compiled(mw.JsonSchema(document, key_order="any"), VOCABULARY)
        verdicts = {text: accepts(constraint, text) for text in texts}
        verdicts |= dict.fromkeys(filter(None, [random_text(constraint, rng, patience=10) for _ in range(2)]), True)
    except mw.ConstraintError as error:
        assert is_mutated or is_limit(error) or "no value" in error.cause, f"{json.dumps(document)}: {error}"
        verdicts = {} if is_mutated or is_limit(error) else dict.fromkeys(texts, False)
    with pytest.MonkeyPatch.context() as patch:
        use_ecma_patterns(patch)
        if not verdicts or (is_mutated and not _is_plain_and_valid(document)):
            return
        for text, verdict in verdicts.items():
            try:
                expected = first_error(document, text) is None
            except RecursionError:  # a reference to itself, in a place that decides nothing
                continue
            assert verdict == expected, f"{json.dumps(document)} on {text}: we say {verdict}"


def _is_plain_and_valid(document):
    """The oracle checks no formats, knows one draft at a time, and must never be given a reference to fetch."""
    text = json.dumps(document).replace('"$ref": "#"', "")
    is_plain = not any(word in text for word in ('"$', '"format"', '"dependencies"', '"additionalItems"', r"\ud800"))
    return is_plain and jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA).is_valid(document)


def structural_tag(rng):
    form = random_format(rng, rng.randint(1, 3))
    is_mutated = rng.random() < 0.6
    if is_mutated:
        form = mutated_json(rng, form, TAG_KEYS, TAG_VALUES)
    has_tokens = "token" in json.dumps(form)
    try:
        constraint = compiled(spec_of(form), WITH_SPECIAL)
        verdicts = {text: accepts(constraint, text) for text in samples(constraint, rng, "aabbc", 8)}
    except mw.ConstraintError as error:
        assert is_mutated or is_limit(error) or "no text" in error.cause, f"{json.dumps(form)}: {error}"
        return
    except UnicodeDecodeError:
        assert has_tokens, json.dumps(form)  # a whole token may be half a character
        return
    if not is_mutated:
        for text, verdict in verdicts.items():
            assert verdict == reads(form, text), f"{json.dumps(form)} on {text!r}: we say {verdict}"
    if not has_tokens and "json_schema" not in json.dumps(form) and not _has_nested_markers(form, []):
        # In the other differences that docs/tags.md lists, ours is the stricter.
        source = json.dumps({"type": "structural_tag", "format": form})
        allowed = [text for text, verdict in verdicts.items() if verdict]
        for text, verdict in (xgrammar_verdicts("from_structural_tag", source, allowed) or {}).items():
            assert verdict, f"{json.dumps(form)} on {text!r}: xgrammar refuses it"


def _has_nested_markers(part, ends):
    if isinstance(part, dict):
        triggers = part.get("triggers") or [rule[0] for rule in part.get("rules") or ()]
        others = [*triggers, *ends, *(part.get("excludes") or ())]
        if any(end and end in trigger for end in ends for trigger in triggers):
            return True
        if any(trigger in other[:-1] for trigger in triggers for other in others):
            return True
        own = part.get("end") or []
        return _has_nested_markers(list(part.values()), ends + ([own] if isinstance(own, str) else own))
    return isinstance(part, list) and any(_has_nested_markers(member, ends) for member in part)
