"""LogitsProcessor inside transformers' own generate, on a random model that has no wish to obey."""

import json
import re

import pytest
import torch
from transformers import AutoModelForCausalLM, StoppingCriteria

from maskwright.backends.compiler import Compiler
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import Choice, JsonSchema, Regex
from maskwright.integrations.transformers import LogitsProcessor
from maskwright.vocabulary import Vocabulary

PATTERN = r"[a-c]{1,9}-[0-9]{2}é"
PROMPTS = ["Hi", "A longer prompt, abc abc abc"]


@pytest.fixture(scope="module")
def model(tiny_model_folder):
    return AutoModelForCausalLM.from_pretrained(tiny_model_folder)


@pytest.fixture(scope="module")
def compiler(smollm_vocabulary):
    return Compiler(smollm_vocabulary)


@pytest.fixture(scope="module")
def generate(model, smollm_tokenizer):
    def generate(processor, prompts, **options):
        torch.manual_seed(0)
        inputs = smollm_tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left")
        options = {"max_new_tokens": 30, "pad_token_id": 0, **options}
        rows = model.generate(**inputs, logits_processor=[processor], **options)
        return smollm_tokenizer.batch_decode(rows[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)

    return generate


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "top_k": 5, "num_return_sequences": 3},
        {"num_beams": 3, "num_return_sequences": 2},
        {"num_beams": 3, "do_sample": True},
    ],
)
def test_every_row_obeys(generate, compiler, options):
    texts = generate(LogitsProcessor(compiler.compile(Regex(PATTERN))), PROMPTS, **options)
    assert len(texts) == 2 * options.get("num_return_sequences", 1)
    assert all(re.fullmatch(PATTERN, text) for text in texts)


def test_more_beams_than_allowed_tokens(generate, compiler):
    assert generate(LogitsProcessor(compiler.compile(Choice(["7"]))), PROMPTS, num_beams=4) == ["7", "7"]


def test_assisted_decoding_gives_the_greedy_text(generate, compiler, model):
    processor = LogitsProcessor(compiler.compile(Regex("( abc| abd){5}")))
    expected = generate(processor, PROMPTS[1:])
    assert generate(processor, PROMPTS[1:], prompt_lookup_num_tokens=3) == expected
    assert generate(processor, PROMPTS[1:], assistant_model=model) == expected


def test_reuse_across_calls(generate, compiler):
    processor = LogitsProcessor(compiler.compile(Regex(PATTERN)))
    first = generate(processor, ["Hi"])[0]
    for prompts in ([f"Hi{first}<|im_end|> Again"], ["Hi"], ["Hi"], PROMPTS, ["Other"]):
        assert all(re.fullmatch(PATTERN, text) for text in generate(processor, prompts))


def test_a_row_that_a_stopping_criterion_ended_is_padded(generate, compiler):
    class FirstRow(StoppingCriteria):
        def __call__(self, input_ids, scores, **_):
            return torch.tensor([True, False])

    processor = LogitsProcessor(compiler.compile(Regex(PATTERN)))
    assert re.fullmatch(PATTERN, generate(processor, PROMPTS, stopping_criteria=[FirstRow()], do_sample=True)[1])


def test_a_budget_closes_the_output(generate, compiler):
    processor = LogitsProcessor(compiler.compile(JsonSchema({"type": "string"})), max_tokens=12)
    assert all(isinstance(json.loads(text), str) for text in generate(processor, PROMPTS, max_new_tokens=12))


def test_an_option_that_forbids_all_allowed_tokens_is_an_error(generate, compiler):
    with pytest.raises(ConstraintError, match="no token left"):
        generate(LogitsProcessor(compiler.compile(Choice(["7"]))), PROMPTS, min_new_tokens=2, max_new_tokens=2)


@pytest.fixture
def abc():
    return LogitsProcessor(Compiler(Vocabulary([b"a", b"b", b"c", None], [3])).compile(Regex("abc")))


def allowed(processor, row):
    scores = torch.zeros(1, 4)
    masked = processor(torch.tensor([row]), scores)
    assert not scores.any()
    return masked[0].isfinite().nonzero().flatten().tolist()


def test_a_history_that_it_never_saw_is_an_error(abc):
    assert allowed(abc, [2]) == [0]
    with pytest.raises(ConstraintError, match="never saw"):
        allowed(abc, [2, 0, 1])
    with pytest.raises(ConstraintError, match="does not allow"):
        allowed(abc, [2, 1])
    assert [allowed(abc, row) for row in ([2, 0], [2, 0, 1], [2, 0])] == [[1], [2], [1]]
    abc.reset()
    assert allowed(abc, [2, 0, 1]) == [0]


def test_one_row_with_the_generated_tokens_alone(abc):
    for tokens, expected in ([], 0), ([0, 1], 2), ([0], 1), ([0, 1, 2], 3):
        assert abc(tokens, torch.zeros(4)).isfinite().nonzero().flatten().tolist() == [expected]
    with pytest.raises(ConstraintError, match="does not allow"):
        abc([1], torch.zeros(4))


def test_a_finished_row_keeps_a_token_that_an_earlier_processor_forbade(abc):
    for length in range(5):
        allowed(abc, [2, 0, 1, 2, 3][: length + 1])
    scores = torch.tensor([[0, 0, 0, -torch.inf]])  # as no_repeat_ngram_size leaves a row of padding
    assert abc(torch.tensor([[2, 0, 1, 2, 3, 3]]), scores).isfinite().tolist() == [[False, False, False, True]]


def test_padding_may_lie_outside_the_vocabulary(abc):
    abc(torch.tensor([[0], [1]]), torch.zeros(2, 4))
    assert abc(torch.tensor([[0, 0], [1, 9]]), torch.zeros(2, 4)).argmax(1).tolist() == [1, 3]


@pytest.mark.parametrize(
    ("input_ids", "scores"),
    [
        ([[0], [0]], torch.zeros(1, 4)),
        ([0], torch.zeros(1, 4)),
        ([[0]], torch.zeros(4)),
        ([[[0]]], torch.zeros(1, 1, 4)),
        ([[0.5]], torch.zeros(1, 4)),
        ([[0]], torch.zeros(1, 3)),
        ([[0]], torch.zeros(1, 4, dtype=torch.int32)),
    ],
)
def test_misuse_is_an_exception(abc, input_ids, scores):
    with pytest.raises((TypeError, ValueError)):
        abc(torch.tensor(input_ids), scores)
    assert allowed(abc, [2]) == [0]
