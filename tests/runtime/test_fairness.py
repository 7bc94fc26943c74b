"""One caller's large, slow or faulty request leaves the others their share, and everybody the same output."""

import time

import pytest

from maskwright import Limits, Regex
from maskwright.errors import ConstraintError
from maskwright.runtime.errors import GenerationError
from maskwright.runtime.llm import LLM
from maskwright.runtime.model.loading import Model
from maskwright.runtime.sampling_params import SamplingParams
from maskwright.runtime.sequence import Sequence

BYTES_PER_TOKEN = 2 * 2 * 8 * 4  # layers, key and value, head size, float32


@pytest.fixture(scope="module")
def tiny(tiny_model_folder):
    with LLM(tiny_model_folder, max_num_seqs=8, kv_cache_memory_bytes=2000 * BYTES_PER_TOKEN) as llm:
        yield llm


def free(max_tokens, **options):
    return SamplingParams(ignore_eos=True, seed=0, max_tokens=max_tokens, **options)


def tokens_of(result):
    return [output.token_ids for output in result.outputs]


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


@pytest.mark.parametrize(("prompt", "n"), [([5], 12), ([5] * 400, 6)], ids=["slots", "memory"])
def test_a_request_with_many_outputs_makes_room_for_another(tiny, prompt, n):
    alone = tokens_of(tiny.generate(prompt, free(40, n=n))[0])
    large = tiny.stream(prompt, free(40, n=n))
    next(large), next(large)
    finished_at_its_start = []

    def look(output, logits):
        finished_at_its_start.append([each.finish_reason for each in large.output.outputs])
        return logits

    tiny.generate([6] * 400, free(1, logits_processors=[look]))
    assert finished_at_its_start == [[None] * n]
    assert tokens_of(large.result()) == alone


def test_a_slow_request_sits_steps_out_while_another_has_work(tiny):
    calls = []

    def slow(output, logits):
        calls.append(output)
        burn(0.1 * (not bystander.future.done()))
        return logits

    alone = tokens_of(tiny.generate("a", free(20, n=4))[0])
    request = tiny.prepare("a", free(20, n=4, logits_processors=[slow]))
    bystander = tiny.stream("b", free(40))
    stream = tiny.submit(request)
    bystander.result()
    assert len(calls) < 40  # in step with the bystander, it would have made all 80
    assert tokens_of(stream.result()) == alone


def test_a_request_gets_no_more_drafts_after_a_slow_one(tiny, monkeypatch):
    propose, calls = Sequence.propose_draft, []
    monkeypatch.setattr(Sequence, "propose_draft", lambda self: calls.append(burn(0.3)) or propose(self))
    (output,) = tiny.generate("a", SamplingParams(guided_decoding=Regex("[0-9]{9}")))[0].outputs
    assert (len(calls), len(output.text), output.finish_reason) == (1, 9, "stop")


def test_a_panic_in_a_backend_ends_its_own_request_alone(tiny):
    class PanicException(BaseException):
        pass

    def panic(output, logits):
        raise PanicException

    bystander = tiny.stream("a", free(20))
    with pytest.raises(GenerationError, match="PanicException"):
        tiny.generate("b", free(5, logits_processors=[panic]))
    assert bystander.result().outputs[0].finish_reason == "length"


def test_a_failed_step_spares_a_request_that_sat_it_out(tiny, monkeypatch):
    run = Model.run

    def run_or_raise(model, chunks):
        if [666] in [chunk.tokens for chunk in chunks]:
            raise MemoryError("out of memory")
        return run(model, chunks)

    def submit_and_stall(output, logits):
        if not output:
            doomed.append(tiny.stream([666], free(5)))
            burn(0.6)
        return logits

    doomed = []
    monkeypatch.setattr(Model, "run", run_or_raise)
    assert len(tokens_of(tiny.generate("a", free(5, logits_processors=[submit_and_stall]))[0])[0]) == 5
    assert "out of memory" in str(doomed[0].future.exception())
    assert tiny.stats().kv_active_tokens == 0


def test_the_engines_limits_can_be_set(tiny_model_folder):
    with (
        LLM(tiny_model_folder, limits=Limits(compile_work=500)) as llm,
        pytest.raises(ConstraintError, match="compile_work"),
    ):
        llm.generate("a", SamplingParams(guided_decoding=Regex("|".join(f"{x}y{x}z+" for x in range(900)))))
