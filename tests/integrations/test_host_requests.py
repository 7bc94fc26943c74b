"""How the hosts' requests become constraints. These tests need no host."""

import json
from types import SimpleNamespace

import pytest

from maskwright.backends.compiler import Compiler
from maskwright.errors import ConstraintError
from maskwright.integrations.sglang.tags import read_tag
from maskwright.integrations.vllm.constraints import finishes_within_budget, spec_of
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
    spec = read_tag(json.dumps(tag))
    assert accepts(spec, "<f>[1]</f>")
    assert not accepts(spec, "<f>x</f>")
    assert accepts(spec, "no call") != at_least_one


def test_sglang_tags_may_lack_a_schema():
    tag = {"type": "tag", "begin": "<f>", "content": {"type": "json_schema"}, "end": "</f>"}
    spec = read_tag(json.dumps({"type": "structural_tag", "format": {"type": "sequence", "elements": [tag]}}))
    assert accepts(spec, "<f>1</f>")
    assert not accepts(spec, "<f>x</f>")
