import pytest

from maskwright.backends.params import GuidedDecodingParams
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import Choice, Gbnf, JsonObject, JsonSchema, Reasoning, Regex


@pytest.mark.parametrize(
    ("fields", "spec"),
    [
        ({"json": '{"type": "integer"}'}, JsonSchema({"type": "integer"})),
        ({"json": {}, "json_object": False}, JsonSchema({})),
        ({"json": False}, JsonSchema(False)),
        ({"json": {}, "disable_any_whitespace": True}, JsonSchema({}, whitespace="spaced")),
        ({"json": {}, "disable_additional_properties": True}, JsonSchema({}, close_objects=True)),
        ({"json_object": True, "whitespace_pattern": " ?"}, JsonObject(whitespace_pattern=" ?")),
        ({"regex": ""}, Regex("")),
        ({"choice": ["a", "b"]}, Choice(["a", "b"])),
        ({"grammar": 'root ::= "a"'}, Gbnf('root ::= "a"')),
        ({"spec": Reasoning(Regex("a"))}, Reasoning(Regex("a"))),
    ],
)
def test_fields_become_a_constraint(fields, spec):
    assert GuidedDecodingParams(**fields).to_spec() == spec


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "no constraint"),
        ({"json_object": False, "backend": "native"}, "no constraint"),
        ({"json": {}, "regex": ""}, "json, regex"),
        ({"regex": "a", "whitespace_pattern": ""}, "whitespace_pattern applies to json"),
        ({"json": {}, "whitespace_pattern": " ", "disable_any_whitespace": True}, "exclude each other"),
    ],
)
def test_nothing_is_ignored(fields, message):
    with pytest.raises(ConstraintError, match=message):
        GuidedDecodingParams(**fields)
