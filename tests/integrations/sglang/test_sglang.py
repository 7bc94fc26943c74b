"""Runs under `make test-sglang`: SGLang's real classes, then its live server."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import jsonschema
import pytest
import torch

from benchmarks.hosts.servers import serve_sglang

base = pytest.importorskip("sglang.srt.constrained.base_grammar_backend", reason="needs SGLang: run `make test-sglang`")

COLOURS = {"type": "array", "items": {"enum": ["red", "green", "blue"]}, "uniqueItems": True, "minItems": 3}
STRUCTURE = {"begin": "<c>", "schema": COLOURS, "end": "</c>"}
TAG = {"type": "structural_tag", "structures": [STRUCTURE], "triggers": ["<c>"], "at_least_one": True}
WIDTH = 49152 + 64


@pytest.fixture
def create_backend(smollm_tokenizer):
    from sglang.srt.plugins import load_plugins
    from sglang.srt.runtime_context import get_context
    from sglang.srt.server_args import ServerArgs

    load_plugins()

    def create(**settings):
        arguments = ServerArgs(model_path="dummy", grammar_backend="maskwright", **settings)
        get_context().set_server_args(arguments)
        return base.create_grammar_backend(arguments, smollm_tokenizer, WIDTH, {2})

    return create


@pytest.fixture
def encode(smollm_tokenizer):
    return lambda text: smollm_tokenizer.encode(text, add_special_tokens=False)


def grammar_for(backend, kind, text, reasoning=False):
    future, _ = backend.get_cached_or_future_value((kind, text), reasoning)
    return future.result()


def allowed(grammar):
    """The scheduler's own sequence of calls, with an unconstrained row beside ours."""
    mask = grammar.allocate_vocab_mask(vocab_size=WIDTH, batch_size=2, device="cpu")
    grammar.fill_vocab_mask_batched([base.GrammarRow(1, grammar)], mask)
    logits = torch.zeros(2, WIDTH)
    base.GrammarMask(grammar, grammar.move_vocab_mask(mask, "cpu")).apply(logits)
    assert logits[0].isfinite().all()
    return set(logits[1].isfinite().nonzero().flatten().tolist())


def follows(grammar, tokens):
    for token in tokens:
        if token not in allowed(grammar):
            return False
        grammar.accept_token(token)
    return True


@pytest.mark.parametrize(
    ("kind", "source", "accepted", "rejected"),
    [
        ("json", json.dumps(COLOURS), '["red", "blue", "green"]', '["red", "red", "green"]'),
        ("json", "$$ANY$$", "[1, {}]", "[1,]"),
        ("regex", "[0-9]+ °C", "12 °C", "12"),
        ("ebnf", 'root ::= "wind " [1-9]', "wind 3", "wind 0"),
        ("structural_tag", json.dumps(TAG), '<c>["red", "blue", "green"]</c>', "no call"),
    ],
)
def test_each_kind(create_backend, encode, kind, source, accepted, rejected):
    grammar = grammar_for(create_backend(), kind, source)
    assert follows(grammar, [*encode(accepted), 2])
    assert grammar.is_terminated()
    assert not grammar.copy().is_terminated()
    assert not follows(grammar.copy(), [*encode(rejected), 2])


def test_rollback_and_a_refused_token(create_backend, encode):
    grammar = grammar_for(create_backend(), "regex", "yes")
    at_start = allowed(grammar)
    with pytest.raises(ValueError, match="does not allow"):
        grammar.accept_token(encode("no")[0])
    assert follows(grammar, [*encode("yes"), 2])
    grammar.rollback(2)
    assert allowed(grammar) == at_start


def test_a_limit_under_speculation_fails_the_request_and_not_the_scheduler(create_backend, encode, monkeypatch):
    from sglang.srt.speculative import spec_utils

    monkeypatch.setenv("MASKWRIGHT_LIMITS", '{"step_work": 0}')
    grammar = grammar_for(create_backend(), "regex", "[ab]*a[ab]{5}")
    drafts = torch.tensor([[0, 2, *encode("a")]])  # the end token is all that a failed request's mask holds
    children, siblings = torch.tensor([[1, 2, -1]]), torch.tensor([[-1, -1, -1]])
    mask, _ = spec_utils.generate_token_bitmask([SimpleNamespace(grammar=grammar)], children, siblings, drafts, WIDTH)
    assert mask[0].tolist() == [1 << 2] + [0] * (WIDTH // 32 - 1)
    with pytest.raises(ValueError, match="step_work"):
        grammar.accept_token(2)


def test_a_bad_constraint_names_its_place(create_backend):
    grammar = grammar_for(create_backend(), "regex", "a(b")
    assert isinstance(grammar, base.InvalidGrammarObject)
    assert "column" in grammar.error_message


@pytest.mark.parametrize(
    ("settings", "accepted", "rejected"),
    [
        ({"constrained_json_disable_any_whitespace": True}, "[1, 2]", "[ 1, 2]"),
        ({"constrained_json_whitespace_pattern": ""}, "[1,2]", "[1, 2]"),
        ({"constrained_json_max_whitespace_cnt": 2}, "[1,  2]", "[1,   2]"),
    ],
)
def test_whitespace_settings(create_backend, encode, settings, accepted, rejected):
    grammar = grammar_for(create_backend(**settings), "json", '{"type": "array"}')
    assert follows(grammar.copy(), encode(accepted))
    assert not follows(grammar.copy(), encode(rejected))


def test_the_constraint_starts_after_reasoning(create_backend, encode):
    backend = create_backend(reasoning_parser="deepseek-r1")
    grammar = grammar_for(backend, "regex", "yes", reasoning=True)
    assert follows(grammar, encode("Let me see. ") + encode("</think>"))
    assert allowed(grammar) == allowed(grammar_for(backend, "regex", "yes", reasoning=False))
    assert not follows(grammar, encode("no"))
    grammar.rollback(1)
    assert len(allowed(grammar)) == WIDTH


def test_strict_thinking_ends_the_reasoning_at_its_budget(create_backend, encode, monkeypatch):
    monkeypatch.setenv("SGLANG_MAX_THINK_TOKENS", "2")
    grammar = create_backend(reasoning_parser="deepseek-r1", enable_strict_thinking=True).init_strict_reasoning_grammar(
        True
    )
    assert follows(grammar, encode("one two"))
    assert allowed(grammar) == {encode("</think>")[0]}


def test_the_live_server(tmp_path):
    arguments = ["--grammar-backend", "maskwright", "--reasoning-parser", "deepseek-r1"]
    with serve_sglang(Path(sys.executable), tmp_path / "server.log", *arguments) as address:

        def generate(reasoning=False, **constraint):
            sampling = {"temperature": 0, "max_new_tokens": 50, **constraint}
            request = {"text": "Three colours: ", "sampling_params": sampling, "require_reasoning": reasoning}
            return httpx.post(f"{address}/generate", json=request, timeout=200)

        jsonschema.validate(json.loads(generate(json_schema=json.dumps(COLOURS)).json()["text"]), COLOURS)
        assert re.fullmatch("[0-9]{3} °C", generate(regex="[0-9]{3} °C").json()["text"])
        assert generate(reasoning=True, regex="#", max_new_tokens=5).json()["text"] != "#"
        assert re.fullmatch("wind [1-9]", generate(ebnf='root ::= "wind " [1-9]').json()["text"])
        assert re.match(r"<c>\s*\[", generate(structural_tag=json.dumps(TAG)).json()["text"])
        refusal = generate(regex="a(b")
        assert refusal.status_code == 400
        assert "column" in refusal.text
