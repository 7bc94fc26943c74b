"""Traces, against transformers' own logits and against runs without a trace."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from maskwright.backends.params import GuidedDecodingParams
from maskwright.frontends.specs import Choice, JsonSchema, Regex
from maskwright.runtime.errors import RequestError
from maskwright.runtime.llm import LLM
from maskwright.runtime.sampling_params import SamplingParams

END = 2
RECORD = JsonSchema(
    {
        "type": "object",
        "properties": {"the_first_long_key": {"type": "string", "maxLength": 9}, "the_second": {"type": "boolean"}},
        "required": ["the_first_long_key", "the_second"],
        "additionalProperties": False,
    }
)
VARIETY = [
    SamplingParams(guided_decoding=RECORD, temperature=0, max_tokens=40),
    SamplingParams(guided_decoding=RECORD, seed=1, n=2, top_k=20, repetition_penalty=1.3, logprobs=2, max_tokens=40),
    SamplingParams(guided_decoding=Regex('"[a-z ]*"'), seed=2, max_tokens=8, finish_within_budget=True),
    SamplingParams(guided_decoding=Regex("[a-z ]+"), seed=3, max_tokens=9, min_tokens=4, logit_bias={END: 100}),
    SamplingParams(guided_decoding=GuidedDecodingParams(regex="[0-9]{5}", backend="xgrammar"), seed=4),
    SamplingParams(seed=5, max_tokens=8, frequency_penalty=1),
]


@pytest.fixture(scope="module")
def tiny(tiny_model_folder):
    with LLM(tiny_model_folder, dtype="float32") as llm:
        yield llm


def traced(llm, prompt="Hello", **options):
    return llm.generate(prompt, SamplingParams(trace=True, **options))[0]


def test_a_trace_changes_no_output_and_does_not_depend_on_the_batch(tiny):
    with_trace = [replace(params, trace=True) for params in VARIETY]
    results = tiny.generate("Hello", VARIETY + with_trace)
    for plain, batched, params in zip(results, results[len(VARIETY) :], with_trace, strict=False):
        alone = tiny.generate("Hello", params)[0]
        for one, other, third in zip(plain.outputs, batched.outputs, alone.outputs, strict=True):
            assert (one.token_ids, one.text, one.finish_reason) == (other.token_ids, other.text, other.finish_reason)
            assert one.trace == []
            assert [step.chosen.token_id for step in other.trace] == one.token_ids
            facts = [[(x.wanted.token_id, x.steered_by, x.allowed_count) for x in y.trace] for y in (other, third)]
            assert facts[0] == facts[1]


def test_every_figure_is_right_under_drafts(tiny, tiny_model_folder):
    # Digits have one spelling in tokens, and a new loop has no timings that could talk it out of its first draft.
    spec = Regex('314159 "[^"]{20}" is the forced text 2718')
    with LLM(tiny_model_folder, dtype="float32") as fresh:
        result = traced(fresh, guided_decoding=spec, temperature=0, max_tokens=80)
    output = result.outputs[0]
    assert sum(step.was_drafted for step in output.trace) == result.metrics.accepted_draft_tokens > 0
    assert output.token_ids[-1] == END
    with torch.no_grad():
        model = AutoModelForCausalLM.from_pretrained(tiny_model_folder)
        logits = model(torch.tensor([result.prompt_token_ids + output.token_ids[:-1]])).logits[0]
    matcher = tiny.compiler.compile(spec).matcher()
    mask = tiny.vocabulary.allocate_bitmask(1)
    for step, row in zip(output.trace, logits[-len(output.trace) :].softmax(-1), strict=True):
        matcher.fill_bitmask(mask, 0)
        words = mask[0].tolist()
        allowed = [token for token in range(len(row)) if words[token // 32] >> token % 32 & 1]
        assert step.allowed_count == len(allowed)
        assert step.allowed_probability == pytest.approx(float(row[allowed].sum()), rel=1e-3)
        assert [each.token_id for each in step.candidates[:5]] == row.topk(5).indices.tolist()
        assert [each.rank for each in step.candidates[:5]] == [1, 2, 3, 4, 5]
        assert step.wanted == step.candidates[0]
        assert step.steered_by == (None if step.wanted.token_id in allowed else "mask")
        for each in step.candidates:
            assert each.probability == pytest.approx(float(row[each.token_id]), rel=1e-3)
            assert each.forbidden_by == (None if matcher.validate([each.token_id]) else "mask")
        assert matcher.accept(step.chosen.token_id)


@pytest.mark.parametrize("seed", range(4))
def test_what_the_model_wanted_is_what_it_samples_without_the_constraint(tiny, seed):
    options = {"seed": seed, "top_p": 0.9, "max_tokens": 12}
    free = traced(tiny, **options).outputs[0]
    assert all(step.steered_by is None and step.allowed_count == tiny.vocabulary.size for step in free.trace)
    guided = traced(tiny, guided_decoding=Regex("[^e]*"), **options).outputs[0]
    first = next(index for index, step in enumerate(guided.trace) if step.steered_by)
    assert guided.token_ids[:first] == free.token_ids[:first]
    assert guided.trace[first].wanted.token_id == free.token_ids[first] != guided.token_ids[first]


def test_the_budget_is_blamed_only_for_what_the_constraint_alone_would_not_do(tiny):
    options = {"guided_decoding": Regex("[a-z ]*!"), "temperature": 0, "max_tokens": 6}
    cut = traced(tiny, **options).outputs[0]
    closed = traced(tiny, finish_within_budget=True, **options).outputs[0]
    assert "budget" not in [step.steered_by for step in cut.trace]
    first = [step.steered_by for step in closed.trace].index("budget")
    assert closed.token_ids[:first] == cut.token_ids[:first]
    assert closed.token_ids[first] != cut.token_ids[first]
    assert closed.trace[-1].steered_by == "mask"  # nothing but the end follows the "!" in any case
    word = tiny.vocabulary.tokens.index(b" the")
    tempted = traced(tiny, finish_within_budget=True, logit_bias={word: 100}, **options).outputs[0]
    assert [step.steered_by for step in tempted.trace] == [None] * 4 + ["budget", "mask"]
    assert [step.wanted.forbidden_by for step in tempted.trace[3:]] == [None, "budget", "mask"]


def test_tokens_may_be_parts_of_a_character(tiny):
    with tiny.stream("Hello", SamplingParams(guided_decoding=Choice(["🦜語"]), trace=True)) as stream:
        pieces = list(stream)
    assert all(len(piece.trace) == len(piece.token_ids) for piece in pieces)
    spellings = [step.chosen.token_bytes for piece in pieces for step in piece.trace]
    assert len(spellings) > 3
    assert b"".join(spellings) == "🦜語<|im_end|>".encode()


def test_a_trace_is_refused_beside_a_logits_processor():
    with pytest.raises(RequestError, match="trace cannot be combined with logits_processors"):
        SamplingParams(trace=True, logits_processors=[lambda tokens, logits: logits])
