"""Real server processes on loopback, and applications in this process for what needs a look inside."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families


@dataclass
class Server:
    process: subprocess.Popen
    log: Path
    http: httpx.Client
    client: openai.OpenAI

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(s.value for s in samples if s.name == f"maskwright_{name}" and labels.items() <= s.labels.items())

    def wait_for(self, name, value):
        wait_until(lambda: self.metric(name) == value, f"{name} never became {value}")


def wait_until(condition, complaint):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline, complaint
        time.sleep(0.05)
    return result


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    @contextmanager
    def start(*arguments, key=None):
        log = tmp_path_factory.mktemp("server") / "log"
        command = [sys.executable, "-m", "maskwright.cli", "serve", "--port", "0", *arguments]
        environment = os.environ | ({"MASKWRIGHT_API_KEY": key} if key else {})
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=environment)

        def find_address():
            assert process.poll() is None, log.read_text()
            return re.search(r"http://127\.0\.0\.1:\d+", log.read_text())

        try:
            address = wait_until(find_address, "the server did not start")[0]
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            with (
                httpx.Client(base_url=address, headers=headers, timeout=300, trust_env=False) as http,
                openai.OpenAI(
                    base_url=f"{address}/v1",
                    api_key=key or "unused",
                    max_retries=0,
                    http_client=openai.DefaultHttpxClient(trust_env=False),
                    _strict_response_validation=True,  # every reply must fit the client's own types
                ) as client,
            ):
                yield Server(process, log, http, client)
        finally:
            process.kill()
            process.wait()

    return start


@pytest.fixture(scope="module")
def tiny_server(start_server, tiny_model_folder, tmp_path_factory):
    """Random weights: whatever is right in its answers is the server's doing."""
    template = tmp_path_factory.mktemp("template") / "chat.jinja"
    template.write_text("{{ messages | map(attribute='content') | join }}{{ '<think>' if think else '</think>' }}")
    limits = ["--max-num-seqs", "4", "--max-queue-size", "2", "--max-body-bytes", "100000"]
    options = ["--served-model-name", "tiny", "--reasoning-parser", "qwen3", "--disable-disk-cache", *limits]
    with start_server(tiny_model_folder, *options, "--chat-template", str(template), key="sesame-key") as server:
        yield server


@pytest.fixture(scope="session")
def tiny_llm(tiny_model_folder):
    from maskwright import LLM

    with LLM(tiny_model_folder) as llm:
        yield llm
