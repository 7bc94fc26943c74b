"""Requests, limits and faults, on a tiny random model."""

import asyncio
import json
import re
import sys
import threading
from dataclasses import replace

import jsonschema
import pytest
import torch

from maskwright.backends.compiler import Compiler
from maskwright.backends.params import GuidedDecodingParams
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import Choice, Gbnf, JsonSchema, Regex
from maskwright.integrations.transformers import LogitsProcessor
from maskwright.runtime.errors import GenerationError, ModelError, RequestError
from maskwright.runtime.llm import LLM
from maskwright.runtime.model.loading import Model
from maskwright.runtime.sampling_params import SamplingParams

END, IM_START = 2, 1
BYTES_PER_TOKEN = 2 * 2 * 8 * 4  # layers, key and value, head size, float32
RECORD = {
    "type": "object",
    "properties": {
        "the_first_key": {"type": "string"},
        "the_second_key": {"type": "array", "items": {"type": "integer"}},
    },
    "required": ["the_first_key", "the_second_key"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def tiny(tiny_model_folder):
    with LLM(tiny_model_folder) as llm:
        yield llm


def run(llm, prompt="Hello", **options):
    return llm.generate(prompt, SamplingParams(**{"seed": 0, "max_tokens": 40, **options}))[0].outputs[0]


def script(llm, *pieces):
    """A logits processor that makes the model favour these tokens in turn, and then the end."""
    tokens = [piece if isinstance(piece, int) else llm.vocabulary.tokens.index(piece.encode()) for piece in pieces]

    def favour(output, logits):
        logits[tokens[len(output)] if len(output) < len(tokens) else END] = 1000
        return logits

    return [favour]


def endless(**options):
    return SamplingParams(ignore_eos=True, **options)


def test_batching_chunking_reuse_preemption_and_drafts_change_no_output(tiny_model_folder):
    prompts = [[*range(100, 140), *range(200, 200 + 9 * index)] for index in range(6)]
    guides = [None, JsonSchema(RECORD), Regex("(one two three [a-z]{1,6} ){40}")]
    params = [
        SamplingParams(seed=index, n=1 + index % 2, max_tokens=90, guided_decoding=guides[index % 3])
        for index in range(6)
    ]

    def tokens(llm):
        return [[output.token_ids for output in result.outputs] for result in llm.generate(prompts, params)]

    with LLM(tiny_model_folder, max_num_seqs=1, enable_prefix_caching=False, jump_forward=False) as simple:
        expected = tokens(simple)
    assert expected[1][0] != expected[1][1]
    with LLM(tiny_model_folder, max_num_batched_tokens=25, kv_cache_memory_bytes=360 * BYTES_PER_TOKEN) as tight:
        assert tokens(tight) == expected
        assert tight.max_model_len == tight.stats().kv_budget_tokens == 360
        assert tight.stats().preemptions > 0
        assert tight.stats().kv_active_tokens == 0


def test_a_shared_prefix_is_computed_once(tiny):
    shared, params = list(range(500, 600)), SamplingParams(max_tokens=2)
    results = tiny.generate([[*shared, 7], [*shared, 8, 9]], params)
    assert [result.num_cached_tokens for result in results] == [0, 100]
    assert tiny.generate([*shared, 7], params)[0].num_cached_tokens == 100
    tiny.reset_prefix_cache()
    assert tiny.generate([*shared, 7], params)[0].num_cached_tokens == 0


def test_max_tokens_defaults_to_the_rest_of_the_context(tiny):
    for max_tokens in (None, 10**9):
        output = run(tiny, [5] * 4090, max_tokens=max_tokens, ignore_eos=True)
        assert (len(output.token_ids), output.finish_reason) == (6, "length")


@pytest.mark.parametrize(
    ("options", "text", "reason"),
    [
        ({}, "one, two, three", None),
        ({"stop": ["o, t"]}, "one, tw", "o, t"),
        ({"stop": ",", "include_stop_str_in_output": True}, "one,", ","),
        ({"stop": ",", "min_tokens": 2}, "one, two", ","),
        ({"stop_token_ids": [28]}, "one", 28),
        ({"stop": ",", "guided_decoding": Regex(r"\w+, \w+, \w+")}, "one, two, three", None),
        ({"stop": ",", "guided_decoding": Regex(r"\w+(, \w+)+")}, "one, two", ","),
        ({"stop": "wo", "guided_decoding": Regex(r"\w+(, \w+)+")}, "one, t", "wo"),
        ({"stop": "two", "guided_decoding": Regex(r"\w+(, \w+)+")}, "one, two, three", None),
        ({"stop_token_ids": [28], "guided_decoding": Regex(r"\w+(, \w+)+")}, "one, two", 28),
        ({"stop_token_ids": [28], "guided_decoding": Regex(r"one, two!?")}, "one, two", 28),
    ],
)
def test_stops_never_cut_a_constrained_answer_short(tiny, options, text, reason):
    output = run(tiny, logits_processors=script(tiny, "one", ",", " two", ",", " three"), **options)
    assert (output.text, output.finish_reason, output.stop_reason) == (text, "stop", reason)


def test_min_tokens_ignore_eos_and_logit_bias(tiny):
    eager = {"logit_bias": {END: 100}}
    assert run(tiny, **eager).token_ids == [END]
    assert run(tiny, min_tokens=3, **eager).token_ids.index(END) == 3
    assert run(tiny, ignore_eos=True, max_tokens=3, **eager).token_ids == [END] * 3
    assert run(tiny, min_tokens=30, guided_decoding=Choice(["yes"]), **eager).text == "yes"


def test_special_tokens_are_shown_on_request_or_where_a_constraint_names_them(tiny):
    processors = script(tiny, "a", IM_START, "b")
    assert run(tiny, logits_processors=processors).text == "ab"
    assert run(tiny, logits_processors=processors, skip_special_tokens=False).text == "a<|im_start|>b"
    named = run(tiny, logits_processors=processors, guided_decoding=Gbnf('root ::= "a" "<|im_start|>" "b"'))
    assert (named.text, named.token_ids[1]) == ("a<|im_start|>b", IM_START)


def test_a_processor_cannot_lift_the_constraint(tiny):
    flatten = [lambda _, logits: torch.zeros_like(logits)]
    assert run(tiny, logits_processors=flatten, guided_decoding=Choice(["left", "right"])).text in ("left", "right")


def test_one_logits_processor_serves_a_whole_batch(tiny, smollm_vocabulary):
    processor = LogitsProcessor(Compiler(smollm_vocabulary).compile(Regex(r"[0-9]{2},[a-f]{3}")))
    for result in tiny.generate(["a", "b c"], SamplingParams(n=2, stop=",", logits_processors=[processor])):
        assert all(re.fullmatch(r"[0-9]{2},[a-f]{3}", output.text) for output in result.outputs)
    with pytest.raises(ConstraintError, match="only one constraint"):
        run(tiny, logits_processors=[processor], guided_decoding=Regex("a"))


def test_finish_within_budget(tiny):
    cut = run(tiny, guided_decoding=JsonSchema(RECORD), max_tokens=60)
    assert cut.finish_reason == "length"
    with pytest.raises(json.JSONDecodeError):
        json.loads(cut.text)
    for max_tokens in range(60, 70):
        closed = run(tiny, guided_decoding=JsonSchema(RECORD), max_tokens=max_tokens, finish_within_budget=True)
        jsonschema.validate(json.loads(closed.text), RECORD)
        assert (closed.finish_reason, closed.token_ids[-1]) == ("length", END)
    assert run(tiny, guided_decoding=Choice(["yes"]), finish_within_budget=True).finish_reason == "stop"
    with pytest.raises(ConstraintError, match=r"\d+ tokens"):
        run(tiny, guided_decoding=JsonSchema(RECORD), max_tokens=3, finish_within_budget=True)


@pytest.mark.parametrize(
    ("prompt", "options", "param", "message"),
    [
        ("", {}, "prompt", "empty"),
        ([5] * 4096, {}, "prompt", "4096 tokens"),
        ("word " * 10**6, {}, "prompt", "5000000 characters"),
        ([5, 10**6], {}, "prompt", "no token id"),
        ("a\udc80", {}, "prompt", "surrogate"),
        ({"prompt": "a", "multi_modal_data": {}}, {}, "prompt", "multi_modal_data"),
        ("a", {"logit_bias": {10**6: 1}}, "logit_bias", "1000000"),
        ("a", {"ignore_eos": True, "guided_decoding": Regex("a")}, "ignore_eos", "constraint"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_are_refused_before_they_start(tiny, prompt, options, param, message):
    with pytest.raises(RequestError, match=message) as caught:
        run(tiny, prompt, **options)
    assert caught.value.param == param


def test_bad_batches_and_conversations(tiny):
    assert tiny.generate([]) == []
    with pytest.raises(RequestError, match="3 prompts but 2"):
        tiny.generate(["a", "b", "c"], [SamplingParams()] * 2)
    with pytest.raises(RequestError, match="role"):
        tiny.chat([{"content": "hi"}])
    with pytest.raises(RequestError, match="template refuses"):
        tiny.chat([{"role": "user", "content": None}])
    with pytest.raises(ConstraintError, match="column"):
        run(tiny, guided_decoding=GuidedDecodingParams(regex="a("))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_model_len": 5000}, "4096 tokens at most"),
        ({"max_model_len": 100, "kv_cache_memory_bytes": 50 * BYTES_PER_TOKEN}, "room for 50 tokens"),
        ({"max_num_seqs": 0}, "max_num_seqs"),
        ({"dtype": "int8"}, "dtype"),
        ({"device": "cuda:99"}, "no device"),
    ],
)
def test_bad_settings(tiny_model_folder, options, message):
    with pytest.raises(ModelError, match=message):
        LLM(tiny_model_folder, **options)


def test_a_fault_fails_its_own_request_alone(tiny):
    def fragile(output, logits):
        return logits if len(output) < 2 else 1 / 0

    with tiny.stream("a", endless()) as bystander:
        faulty = tiny.stream("b", endless(n=2, logits_processors=[fragile]))
        with pytest.raises(ZeroDivisionError):
            list(faulty)
        assert run(tiny, max_tokens=3, ignore_eos=True).finish_reason == "length"
    assert bystander.result().outputs[0].finish_reason == "abort"
    assert tiny.stats().running == tiny.stats().kv_active_tokens == 0


def test_a_failed_step_spares_the_queue(tiny_model_folder, monkeypatch):
    real_run = Model.run

    def run_or_raise(model, chunks):
        if 666 in chunks[0].tokens:
            raise MemoryError("out of memory")
        return real_run(model, chunks)

    monkeypatch.setattr(Model, "run", run_or_raise)
    with LLM(tiny_model_folder, max_num_seqs=1) as llm:
        doomed, queued = (llm.stream([token], endless(seed=0, max_tokens=3)) for token in (666, 5))
        with pytest.raises(GenerationError, match="out of memory"):
            doomed.result()
        assert len(queued.result().outputs[0].token_ids) == 3


def test_async_streams_go_on_during_a_slow_compile(tiny):
    release = threading.Event()

    class SlowRegex(GuidedDecodingParams):
        def to_spec(self):
            assert release.wait(60)
            return super().to_spec()

    async def text_of(params):
        with tiny.submit(await tiny.prepare_async("a", params)) as stream:
            return "".join([piece.text async for piece in stream])

    async def main():
        slow = [
            asyncio.create_task(text_of(SamplingParams(guided_decoding=SlowRegex(regex="slow")))) for _ in range(40)
        ]
        quick = await asyncio.gather(*(text_of(SamplingParams(guided_decoding=Regex(f"q{n}"))) for n in range(8)))
        release.set()
        return quick, await asyncio.gather(*slow)

    interval = sys.getswitchinterval()
    assert asyncio.run(main()) == ([f"q{n}" for n in range(8)], ["slow"] * 40)
    assert sys.getswitchinterval() == interval


def test_cancelling_a_waiter_aborts_its_request(tiny):
    stream = tiny.stream("a", endless())

    async def main():
        waiter = asyncio.create_task(stream.result_async())
        await asyncio.sleep(0)
        waiter.cancel()

    asyncio.run(main())
    assert stream.result().outputs[0].finish_reason == "abort"


def test_closing_aborts_what_runs_and_what_waits(tiny_model_folder):
    llm = LLM(tiny_model_folder, max_num_seqs=1)
    streams = [llm.stream("a", endless()) for _ in range(2)]
    llm.close()
    assert [stream.result().outputs[0].finish_reason for stream in streams] == ["abort"] * 2
    assert not llm.is_alive
    with pytest.raises(GenerationError, match="shut down"):
        llm.generate("a")


def test_timings_are_reported(tiny):
    params = SamplingParams(max_tokens=5, guided_decoding=Regex("[a-z ]{200}"))
    guided, free = (result.metrics for result in tiny.generate("a", [params, replace(params, guided_decoding=None)]))
    assert 0 < guided.queue_seconds < guided.first_token_seconds < guided.total_seconds
    assert min(guided.compile_seconds, guided.mask_seconds) > 0 == free.compile_seconds == free.mask_seconds
