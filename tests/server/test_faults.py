"""A fault or a slow compile costs its own request alone."""

import asyncio
import itertools
import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from maskwright.errors import ConstraintError
from maskwright.runtime.model.loading import Model
from maskwright.runtime.sequence import Sequence
from maskwright.server.app import create_app
from maskwright.server.chat.reasoning_reader import ReasoningReader
from maskwright.server.process import DiscreetFormatter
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


def test_a_model_step_that_raises_fails_its_batch_and_the_server_goes_on(client, monkeypatch, caplog):
    def run(model, chunks):
        raise MemoryError(secret)

    secret = "private words"
    with monkeypatch.context() as patch:
        patch.setattr(Model, "run", run)
        assert [complete(client, "a", stream=stream).status_code for stream in (False, True)] == [500, 500]
    assert complete(client, "again").json()["choices"][0]["text"] == "again"
    assert "MemoryError" in caplog.text and "private" not in caplog.text
    assert "maskwright_kv_cache_usage_ratio 0.0" in client.get("/metrics").text


def test_a_fault_outside_a_job_has_openais_shape_and_its_text_stays_out_of_the_log(tiny_llm, monkeypatch):
    app, secret = create_app(tiny_llm, ServerSettings()), "private words"
    monkeypatch.setattr(app.state.service, "check_model", lambda name: {}[secret])
    reply = TestClient(app, raise_server_exceptions=False).get("/v1/models/a")
    assert (reply.status_code, reply.json()["error"]["type"]) == (500, "server_error")
    with pytest.raises(KeyError) as fault:
        TestClient(app).get("/v1/models/a")
    line = DiscreetFormatter().format(logging.makeLogRecord({"exc_info": (fault.type, fault.value, fault.tb)}))
    assert "KeyError" in line and "retrieve_model" in line and secret not in line + reply.text


def test_a_client_that_stops_reading_loses_its_place(tiny_llm):
    app = create_app(tiny_llm, ServerSettings(send_seconds=0))
    body = json.dumps({"prompt": "a", "stream": True, "ignore_eos": True, "max_tokens": 4000}).encode()
    headers = [(b"content-type", b"application/json")]
    scope = {"type": "http", "method": "POST", "path": "/v1/completions", "query_string": b"", "headers": headers}

    async def call():
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": body})
        await asyncio.wait_for(app(scope, incoming.get, lambda message: asyncio.Event().wait()), 300)

    asyncio.run(call())
    metrics = TestClient(app).get("/metrics").text
    assert 'status="499"} 1.0' in metrics and "maskwright_sequences_admitted 0.0" in metrics


def test_no_constraint_runs_on_the_event_loop(tiny_llm, monkeypatch):
    """It would wait there for the engine's lock, which a hostile step holds for a second."""

    def off_the_loop(function):
        def checked(*arguments, **options):
            with pytest.raises(RuntimeError, match="no running event loop"):
                asyncio.get_running_loop()
            return function(*arguments, **options)

        return checked

    monkeypatch.setattr(ReasoningReader, "read", off_the_loop(ReasoningReader.read))
    monkeypatch.setattr(Sequence, "__init__", off_the_loop(Sequence.__init__))
    client = TestClient(create_app(tiny_llm, ServerSettings(reasoning_parser="qwen3")))
    body = {"input": "a", "regex": "b", "stream": True, "thinking_token_budget": 0}
    assert "response.completed" in client.post("/v1/responses", json=body).text


def test_a_request_cannot_have_the_allowance_of_work_many_times_over(client, tiny_llm, monkeypatch):
    seconds = itertools.count(step=2)
    monkeypatch.setattr(time, "thread_time", lambda: next(seconds))
    assert complete(client, "a", prompt=["a"] * 9).json()["error"]["param"] == "prompt"
    tools = [{"type": "function", "name": f"f{x}", "parameters": {"minProperties": x}} for x in (0, 1, 2, -1)]
    misses = tiny_llm.compiler.misses
    assert client.post("/v1/responses", json={"input": "a", "tools": tools}).json()["error"]["param"] == "tools"
    assert tiny_llm.compiler.misses <= misses + 2


def test_a_body_of_a_great_many_tiny_values_is_refused_unread(client):
    reply = complete(client, "a", user=[[]] * 260_000)
    assert (reply.status_code, "opening brackets" in reply.json()["error"]["message"]) == (400, True)
    assert complete(client, "a", user=[[]] * 240_000).status_code == 200


def test_a_locked_server_lets_no_request_choose_a_peer(tiny_llm):
    client = TestClient(create_app(tiny_llm, ServerSettings(is_backend_locked=True)))
    assert complete(client, "a", guided_decoding_backend="guidance").json()["error"]["param"].endswith("backend")
    assert complete(client, "a", guided_decoding_backend="auto:disable-any-whitespace").status_code == 200


def test_the_openapi_document_describes_the_bodies(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert all("guided_json" in schemas[name]["properties"] for name in ("ChatBody", "CompletionBody", "ResponseBody"))
