"""How the hosts' requests become constraints. These tests need no host."""

import json
from types import SimpleNamespace

import pytest

from maskwright.backends.compiler import Compiler
from maskwright.errors import ConstraintError
from maskwright.integrations.settings import host_limits
from maskwright.integrations.sglang.constraints import read_schema, read_tag
from maskwright.integrations.vllm.constraints import finishes_within_budget, spec_of
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

BYTES = Vocabulary([*(bytes([byte]) for byte in range(256)), None], [256])
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
OPTIONS = {"disable_any_whitespace": False, "disable_additional_properties": False}


def accepts(spec, text):
    tokens = [*text.encode(), 256]
    return Compiler(BYTES).compile(spec).matcher().validate(tokens) == len(tokens)


def vllm_spec(request, server):
    empty = dict.fromkeys(["json", "json_object", "regex", "choice", "grammar", "structural_tag", "whitespace_pattern"])
    return spec_of(SimpleNamespace(**empty | OPTIONS | request), SimpleNamespace(**OPTIONS | server))


@pytest.mark.parametrize(
    ("option", "accepted", "rejected"),
    [("disable_any_whitespace", '{"a":1}', '{"a": 1}'), ("disable_additional_properties", '{"a": 1}', '{"b": 1}')],
)
def test_vllm_options_come_from_the_request_or_the_server(option, accepted, rejected):
    assert accepts(vllm_spec({"json": SCHEMA}, {}), rejected)
    for spec in (vllm_spec({"json": SCHEMA, option: True}, {}), vllm_spec({"json": SCHEMA}, {option: True})):
        assert accepts(spec, accepted)
        assert not accepts(spec, rejected)
    assert accepts(vllm_spec({"regex": "a b"}, {option: True}), "a b")


def sglang_settings(**flags):
    flags = {"whitespace_pattern": None, "disable_any_whitespace": False, "max_whitespace_cnt": None} | flags
    return SimpleNamespace(**{f"constrained_json_{name}": value for name, value in flags.items()})


def tags_around(schema):
    """The same call, as a legacy tag, inside a rule, and with a whitespace limit of its own."""
    content = {"type": "json_schema", "json_schema": schema}
    call = {"type": "tag", "begin": "<f>", "content": content | {"max_whitespace_cnt": 9}, "end": "</f>"}
    body = {"type": "sequence", "elements": [content, {"type": "const_string", "value": "</f>"}]}
    for form in (
        {"structures": [{"begin": "<f>", "schema": schema, "end": "</f>"}], "triggers": ["<f"]},
        {"format": {"type": "dispatch", "rules": [["<f>", body]]}},
        {"format": call},
    ):
        yield json.dumps({"type": "structural_tag"} | form)


@pytest.mark.parametrize("tag", list(tags_around(SCHEMA)))
def test_vllm_options_reach_tags(tag):
    option = {"disable_any_whitespace": True}
    assert accepts(vllm_spec({"structural_tag": tag}, {}), '<f>{ "a": 1}</f>')
    for spec in (vllm_spec({"structural_tag": tag} | option, {}), vllm_spec({"structural_tag": tag}, option)):
        assert accepts(spec, '<f>{"a":1}</f>') and not accepts(spec, '<f>{"a": 1}</f>')
    with pytest.raises(ConstraintError, match="must also match no whitespace"):
        vllm_spec({"structural_tag": tag, "whitespace_pattern": "\t"}, {})


def test_vllm_closes_the_objects_of_a_tag():
    tag = json.dumps({"type": "structural_tag", "format": {"type": "json_schema", "json_schema": SCHEMA}})
    assert accepts(vllm_spec({"structural_tag": tag}, {}), '{"b": 1}')
    assert not accepts(vllm_spec({"structural_tag": tag}, {"disable_additional_properties": True}), '{"b": 1}')


@pytest.mark.parametrize(
    ("flags", "accepted", "rejected"),
    [
        ({"disable_any_whitespace": True}, '{"a": 1}', '{ "a": 1}'),
        ({"whitespace_pattern": ""}, '{"a":1}', '{"a": 1}'),
        ({"whitespace_pattern": "[ \t]?"}, '{"a": 1}', '{\n"a": 1}'),
        ({"max_whitespace_cnt": 0}, '{"a":1}', '{"a": 1}'),
        ({"max_whitespace_cnt": 2}, '{"a":  1}', '{\n   "a": 1}'),
    ],
)
def test_sglang_whitespace_flags_reach_schemas_and_tags(flags, accepted, rejected):
    settings = sglang_settings(**flags)
    spec = read_schema(json.dumps(SCHEMA), settings)
    assert accepts(spec, accepted) and not accepts(spec, rejected)
    for tag in tags_around(SCHEMA):
        assert accepts(read_tag(tag, sglang_settings()), f"<f>{rejected}</f>")
        assert accepts(read_tag(tag, settings), f"<f>{accepted}</f>")
        assert not accepts(read_tag(tag, settings), f"<f>{rejected}</f>")


def test_limits_come_from_the_environment(monkeypatch):
    monkeypatch.delenv("MASKWRIGHT_LIMITS", raising=False)
    assert host_limits() == Limits()
    monkeypatch.setenv("MASKWRIGHT_LIMITS", '{"step_work": 7}')
    assert host_limits() == Limits(step_work=7)
    for wrong in ('{"steps": 7}', '{"step_work": -1}', '{"step_work": true}', "7", "{"):
        monkeypatch.setenv("MASKWRIGHT_LIMITS", wrong)
        with pytest.raises(ValueError, match="MASKWRIGHT_LIMITS"):
            host_limits()


def test_a_requests_whitespace_pattern_overrides_the_server_but_not_the_request():
    request = {"json": SCHEMA, "whitespace_pattern": " ?"}
    assert accepts(vllm_spec(request, {"disable_any_whitespace": True}), '{"a": 1}')
    with pytest.raises(ConstraintError, match="exclude each other"):
        vllm_spec(request | {"disable_any_whitespace": True}, {})


def test_the_budget_setting(monkeypatch):
    monkeypatch.delenv("MASKWRIGHT_FINISH_WITHIN_BUDGET", raising=False)
    assert not finishes_within_budget(None)
    assert finishes_within_budget({"finish_within_budget": 1})
    monkeypatch.setenv("MASKWRIGHT_FINISH_WITHIN_BUDGET", "1")
    assert finishes_within_budget({})
    assert not finishes_within_budget({"finish_within_budget": "false"})
    with pytest.raises(ConstraintError, match="true or false"):
        finishes_within_budget({"finish_within_budget": "soon"})


@pytest.mark.parametrize("at_least_one", [False, True])
def test_sglang_legacy_tags(at_least_one):
    structure = {"begin": "<f>", "schema": None, "end": "</f>"}
    tag = {"type": "structural_tag", "structures": [structure], "triggers": ["<f"], "at_least_one": at_least_one}
    spec = read_tag(json.dumps(tag), sglang_settings())
    assert accepts(spec, "<f>[1]</f>")
    assert not accepts(spec, "<f>x</f>")
    assert accepts(spec, "no call") != at_least_one


def test_sglang_tags_may_lack_a_schema():
    tag = {"type": "tag", "begin": "<f>", "content": {"type": "json_schema"}, "end": "</f>"}
    spec = read_tag(
        json.dumps({"type": "structural_tag", "format": {"type": "sequence", "elements": [tag]}}), sglang_settings()
    )
    assert accepts(spec, "<f>1</f>")
    assert not accepts(spec, "<f>x</f>")
