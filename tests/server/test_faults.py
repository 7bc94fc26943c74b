"""A fault or a slow compile costs its own request alone."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from maskwright.errors import ConstraintError
from maskwright.runtime.sequence import Sequence
from maskwright.server.app import create_app
from maskwright.server.settings import ServerSettings


@pytest.fixture
def client(tiny_llm):
    with TestClient(create_app(tiny_llm, ServerSettings())) as client:
        yield client


def complete(client, pattern, **fields):
    return client.post("/v1/completions", json={"prompt": "a", "guided_regex": pattern, **fields})


def test_slow_compiles_hold_up_nobody(client, tiny_llm, monkeypatch):
    started, may_finish, compile_now = threading.Semaphore(0), threading.Event(), tiny_llm.compiler.compile

    def compile_slowly(spec, backend=None):
        if spec.pattern == "slow":
            started.release()
            assert may_finish.wait(300)
        return compile_now(spec, backend)

    monkeypatch.setattr(tiny_llm.compiler, "compile", compile_slowly)
    with ThreadPoolExecutor(48) as pool:  # more than any of Python's or Starlette's thread pools hold
        slow = [pool.submit(complete, client, "slow") for _ in range(48)]
        assert all(started.acquire(timeout=300) for _ in slow)
        assert complete(client, "quick").json()["choices"][0]["text"] == "quick"
        assert client.get("/health").status_code == 200
        may_finish.set()
    assert {reply.result().json()["choices"][0]["text"] for reply in slow} == {"slow"}


@pytest.mark.parametrize(("error", "status"), [(KeyError("private words"), 500), (ConstraintError("step_work"), 400)])
def test_a_fault_during_generation_is_an_error_and_never_a_normal_end(client, monkeypatch, caplog, error, status):
    advance = Sequence.advance

    def fail_on_the_third_step(sequence, rows, draft):
        if sequence.stream.request.params.seed == 13 and sequence.stream.output.outputs[0].forward_passes == 2:
            raise error
        return advance(sequence, rows, draft)

    monkeypatch.setattr(Sequence, "advance", fail_on_the_third_step)
    with ThreadPoolExecutor() as pool:
        good = pool.submit(complete, client, "[0-9]{200}")
        assert complete(client, "[0-9]{200}", seed=13).status_code == status
        *chunks, last, done, _ = complete(client, "[0-9]{200}", seed=13, stream=True).text.split("\n\n")
        failed = client.post("/v1/responses", json={"input": "a", "seed": 13, "stream": True}).text.split("\n\n")[-2]
    assert chunks
    assert all('"finish_reason":null' in chunk for chunk in chunks)
    assert (last[:15], done) == ('data: {"error":', "data: [DONE]")
    assert failed.startswith("event: response.failed\n")
    assert len(good.result().json()["choices"][0]["text"]) == 200
    assert "private" not in caplog.text + last
    assert "maskwright_sequences_admitted 0.0" in client.get("/metrics").text


def test_the_openapi_document_describes_the_bodies(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert all("guided_json" in schemas[name]["properties"] for name in ("ChatBody", "CompletionBody", "ResponseBody"))
