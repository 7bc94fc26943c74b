"""The default model, end to end."""

import json
import re

import jsonschema
import pytest
import torch
from pydantic import BaseModel
from transformers import AutoModelForCausalLM

from maskwright.backends.params import GuidedDecodingParams
from maskwright.frontends.specs import JsonSchema, Regex
from maskwright.runtime.llm import LLM
from maskwright.runtime.sampling_params import SamplingParams

WEATHER = {
    "type": "object",
    "properties": {
        "function_name": {"const": "get_current_weather"},
        "city": {"type": "string", "maxLength": 20},
        "temperature_unit": {"enum": ["celsius", "fahrenheit"]},
    },
    "required": ["function_name", "city", "temperature_unit"],
    "additionalProperties": False,
}
QUESTION = [{"role": "user", "content": "Answer in JSON. What is the weather in San Francisco, in celsius?"}]


class Person(BaseModel):
    name: str
    age: int


def test_greedy_text_and_logprobs_equal_those_of_transformers(llm):
    result = llm.generate("The capital of France", SamplingParams(temperature=0, max_tokens=8, logprobs=3))[0]
    output = result.outputs[0]
    stock = AutoModelForCausalLM.from_pretrained(llm.model_name, dtype=torch.float32)
    with torch.no_grad():
        logprobs = stock(torch.tensor([result.prompt_token_ids + output.token_ids])).logits[0, -9:-1].log_softmax(1)
    assert output.token_ids == logprobs.argmax(1).tolist()
    assert output.text == llm.tokenizer.decode(output.token_ids)
    assert (result.prompt, output.finish_reason, output.forward_passes) == ("The capital of France", "length", 8)
    for top, expected in zip(output.logprobs, logprobs, strict=True):
        assert list(top) == expected.topk(3).indices.tolist()
        assert [entry.logprob for entry in top.values()] == pytest.approx(expected[list(top)].tolist(), abs=1e-3)


def test_each_sequence_of_a_batch_has_its_own_constraint(llm):
    guides = [
        GuidedDecodingParams(choice=["Positive", "Negative"], backend="xgrammar:disable-any-whitespace"),
        GuidedDecodingParams(regex=r"\d{3}-[é😀]{2}"),
        JsonSchema(Person),
        None,
    ]
    params = [SamplingParams(temperature=0, max_tokens=40 if guide else 4, guided_decoding=guide) for guide in guides]
    results = llm.chat([{"role": "user", "content": "Ada is 36. Describe her in JSON."}], params)
    choice, code, person, free = (result.outputs[0] for result in results)
    assert choice.text in ("Positive", "Negative")
    assert re.fullmatch(r"\d{3}-[é😀]{2}", code.text)
    assert Person.model_validate_json(person.text) == Person(name="Ada", age=36)
    assert [each.finish_reason for each in (choice, code, person, free)] == ["stop", "stop", "stop", "length"]


def test_jump_forward_saves_passes_and_changes_nothing(llm):
    common = {"guided_decoding": JsonSchema(WEATHER), "logprobs": 2, "max_tokens": 80}
    params = [
        SamplingParams(temperature=0, **common),
        SamplingParams(seed=7, top_p=0.95, presence_penalty=0.5, **common),
    ]
    with LLM(max_model_len=1024, dtype="float32", jump_forward=False) as plain:
        expected = [result.outputs[0] for result in plain.chat(QUESTION, params)]
    for result, slow in zip(llm.chat(QUESTION, params), expected, strict=True):
        fast = result.outputs[0]
        jsonschema.validate(json.loads(fast.text), WEATHER)
        assert (fast.text, fast.token_ids) == (slow.text, slow.token_ids)
        assert fast.cumulative_logprob == pytest.approx(slow.cumulative_logprob, abs=1e-3)
        assert slow.forward_passes == len(slow.token_ids)
        assert fast.forward_passes < slow.forward_passes


def test_no_draft_delays_the_first_streamed_token(llm):
    with llm.stream("Count:", SamplingParams(temperature=0, guided_decoding=Regex(" 1, 2, 3, 4, 5, 6"))) as stream:
        sizes = [len(piece.token_ids) for piece in stream]
    assert sizes[0] == 1
    assert max(sizes) > 1


def test_streamed_pieces_hold_whole_characters(llm):
    with llm.stream("Emoji:", SamplingParams(seed=0, guided_decoding=Regex("[🦀-🦟]{3}"))) as stream:
        pieces = list(stream)
    text = "".join(piece.text for piece in pieces)
    assert re.fullmatch("[🦀-🦟]{3}", text)
    assert text == stream.result().outputs[0].text
    assert sum(len(piece.token_ids) for piece in pieces) > 4
    assert [piece.finish_reason for piece in pieces] == [None] * (len(pieces) - 1) + ["stop"]
