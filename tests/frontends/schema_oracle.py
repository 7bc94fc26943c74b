"""The `jsonschema` package as an oracle, corrected where it departs from the specification, and random schemas."""

import json
from decimal import Decimal
from fractions import Fraction

import jsonschema
import regex

_SPACE = r"\t\n\v\f\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_SHORTHANDS = {"d": "0-9", "w": "A-Za-z0-9_", "s": _SPACE}


def ecma_search(pattern, text):
    """ECMA-262's shorthands, dot and dollar, in the syntax of the `regex` package."""

    def outside_class(match):
        piece = match[0]
        if piece.startswith("["):
            body = regex.sub(r"\\.|[\[&|~]", inside_class, piece[1:-1], flags=regex.S)
            return {"": "(?!)", "^": "(?s:.)"}.get(body, f"[{body}]")
        if piece.startswith("\\"):
            return rf"(?a:{piece})" if piece in (r"\b", r"\B") else inside_class(match)
        return {".": r"[^\n\r\u2028\u2029]", "$": r"\Z"}[piece]

    def inside_class(match):
        letter = match[0][-1]
        if len(match[0]) == 1:
            return "\\" + letter
        if letter.lower() not in _SHORTHANDS:
            return match[0]
        return f"[{'^' * letter.isupper()}{_SHORTHANDS[letter.lower()]}]"

    translated = regex.sub(r"\[(?:\\.|[^\]\\])*\]|\\.|[.$]", outside_class, pattern, flags=regex.S)
    return regex.search(translated, text, regex.V1)


class _Ecma:
    """Stands in for the `re` module inside `jsonschema`."""

    search = staticmethod(ecma_search)


class _Written(float):
    """A double that remembers its text, for `multipleOf`."""

    def __new__(cls, text):
        number = super().__new__(cls, text)
        number.text = text
        return number


def _exact(number):
    return Fraction(Decimal(getattr(number, "text", None) or repr(number)))


def _multiple_of(validator, step, instance, schema):
    if validator.is_type(instance, "number") and _exact(instance) % _exact(step):
        yield jsonschema.ValidationError(f"{instance} is not a multiple of {step}")


def _without_duplicates(pairs):
    assert len(dict(pairs)) == len(pairs), f"duplicate keys in {pairs}"
    return dict(pairs)


def use_ecma_patterns(monkeypatch):
    for module in (jsonschema._keywords, jsonschema._utils, jsonschema._legacy_keywords):
        monkeypatch.setattr(module, "re", _Ecma)
    for draft in jsonschema.validators._VALIDATORS.values():
        if "multipleOf" in draft.VALIDATORS:
            monkeypatch.setitem(draft.VALIDATORS, "multipleOf", _multiple_of)


def first_error(schema, text):
    """None if the text is valid. A schema that names no draft may be written for an old one."""
    instance = json.loads(text, parse_float=_Written, object_pairs_hook=_without_duplicates)
    draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        return next(draft(schema).iter_errors(instance), None)
    except AttributeError:  # `items` as a list
        return next(jsonschema.Draft201909Validator(schema).iter_errors(instance), None)


KEYS = ["a", "b", "ab", "c"]
SCALARS = [None, True, False, 0, 1, 2, 3, -1, 1.5, "", "a", "b", "ab", "ba", "abc"]
PATTERNS = ["^a", "b$", "^[ab]$", "^(a|b|ab)$", "c", "^.{2}$"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(rng, depth=2):
    kind = rng.random()
    if depth == 0 or kind < 0.35:
        return rng.choice(SCALARS)
    if kind < 0.65:
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return {key: random_value(rng, depth - 1) for key in rng.sample([*KEYS, "ba", "cc"], rng.randint(0, 3))}


def random_schema(rng, depth=2, is_negatable=False, is_member=False):
    """Any mix of keywords. `uniqueItems` stays out of the places where it would have to fail."""
    if rng.random() < 0.08:
        return rng.random() < 0.7
    if is_member and not is_negatable and rng.random() < 0.07:
        return {"$ref": "#"}

    def part(negatable=False):
        return random_schema(rng, depth - 1, is_negatable or negatable, is_member)

    def member(negatable=False):
        return random_schema(rng, depth - 1, is_negatable or negatable, True)

    def some(choices, most):
        return rng.sample(choices, rng.randint(1, most))

    plain = {
        "type": lambda: rng.choice([rng.choice(TYPES), some(TYPES, 3)]),
        "enum": lambda: [random_value(rng, 1) for _ in range(rng.randint(1, 4))],
        "const": lambda: random_value(rng, 1),
        "required": lambda: some(KEYS, 2),
        "pattern": lambda: rng.choice(PATTERNS),
        "multipleOf": lambda: rng.choice([2, 0.5, 3]),
        "dependentRequired": lambda: {rng.choice(KEYS): some(KEYS, 2)},
        "uniqueItems": lambda: not is_negatable,
    }
    counts = "minLength maxLength minItems maxItems minProperties maxProperties minimum maximum exclusiveMinimum"
    plain |= dict.fromkeys(counts.split(), lambda: rng.randint(0, 3))
    nested = {
        "properties": lambda: {key: member() for key in some(KEYS, 3)},
        "patternProperties": lambda: {pattern: member() for pattern in some(PATTERNS, 2)},
        "prefixItems": lambda: [member() for _ in range(rng.randint(1, 2))],
        "propertyNames": lambda: rng.choice([{"pattern": rng.choice(PATTERNS)}, {"enum": some(KEYS, 3)}]),
        "dependentSchemas": lambda: {rng.choice(KEYS): part()},
        "allOf": lambda: [part(), part()],
        "anyOf": lambda: [part() for _ in range(rng.randint(2, 3))],
        "oneOf": lambda: [part(True) for _ in range(rng.randint(2, 3))],
        "not": lambda: part(True),
        "if": lambda: part(True),
        "contains": lambda: member(True),
    }
    nested |= dict.fromkeys(["items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems"], member)
    schema = {name: plain[name]() for name in some(list(plain), 2)} if depth == 0 or rng.random() < 0.7 else {}
    if depth > 0:
        schema |= {name: nested[name]() for name in some(list(nested), 3)}
    if "if" in schema:
        schema |= {name: part() for name in some(["then", "else"], 2)}
    if "contains" in schema:
        schema |= {name: rng.randint(0, 2) for name in ("minContains", "maxContains") if rng.random() < 0.4}
    if "type" not in schema and rng.random() < 0.4:
        schema["type"] = rng.choice(["array", "object"])
    return schema
