import json
import lzma
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.cases import Case, read_cases
from benchmarks.engines import EngineName
from benchmarks.processes import Settings, run_engine
from benchmarks.replay import Mode, Verdict
from benchmarks.tokenizers import VocabularyName

PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
CASES = [
    {"id": "person", "kind": "json", "spec": PERSON, "accept": ['{"age": 3}'], "reject": ["{}", '{"age": 3']},
    {"id": "label", "kind": "choice", "spec": ["yes", "no"], "accept": ["no"], "reject": ["maybe"]},
    {"id": "malformed", "kind": "regex", "spec": "(", "accept": [], "reject": []},
    {"id": "too-narrow", "kind": "regex", "spec": "[0-9]+", "accept": ["1", "x"], "reject": []},
    {"id": "too-wide", "kind": "regex", "spec": "[0-9]+", "accept": ["x"], "reject": ["1"]},
]


def benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.fixture
def case_file(tmp_path):
    path = tmp_path / "small.jsonl.xz"
    path.write_bytes(lzma.compress("\r\n\r\n".join(map(json.dumps, CASES)).encode("utf-8-sig")))
    return path


def test_masks_writes_verdicts_ratios_and_a_plot(case_file, tmp_path):
    engines = ["maskwright", "llguidance", "xgrammar-lazy", "glrmask"]
    result = benchmark("masks", case_file, *(f"--engine={name}" for name in engines), "--results", tmp_path)
    assert result.returncode == 0, result.stderr
    records = [json.loads(line) for line in (tmp_path / "small-llama3-cold.jsonl").read_text().splitlines()]
    for engine in engines:
        own = [record for record in records if record["engine"] == engine]
        assert [record["verdict"] for record in own] == [
            "pass",
            "pass",
            "refused",
            "valid rejected",
            "invalid accepted",
        ]
        assert own[0]["request_us"] > own[0]["first_mask_us"] > own[0]["compile_us"] > 0
    assert "on the 2 cases that all of these engines pass" in result.stdout
    assert "the best of all" in result.stdout
    assert (tmp_path / "small-llama3-cold.png").read_bytes().startswith(b"\x89PNG")


def test_the_cases_after_a_timeout_still_run():
    endless = Case("endless", "regex", r"(\w+ ){1,300}\w{1,300}", [], [])
    settings = Settings(VocabularyName.LLAMA3, Mode.COLD, timeout_seconds=1.5, memory_limit_gb=8)
    run = run_engine(EngineName.OUTLINES, [endless, Case(**CASES[1])], settings)
    assert [outcome.verdict for outcome in run.outcomes] == [Verdict.TIMEOUT, Verdict.PASS]


def test_batch_compares_with_a_peer(case_file, tmp_path):
    options = ["-e", "maskwright", "-e", "llguidance", "--rows", 1, "--steps", 3, "--results", tmp_path]
    result = benchmark("batch", case_file, *options)
    assert result.returncode == 0, result.stderr
    assert "maskwright over the best peer" in result.stdout


def test_a_part_of_a_file(case_file):
    assert [case.id for case in read_cases(case_file, every=2, offset=1)] == ["label", "too-narrow"]
    assert [case.id for case in read_cases(case_file, limit=1, kinds=["regex"])] == ["malformed"]


def test_a_checkout_of_jsonschemabench(tmp_path):
    folder = tmp_path / "maskbench" / "data"
    folder.mkdir(parents=True)
    tests = [{"valid": True, "data": {"age": 3, "é": 1}}, {"valid": False, "data": []}]
    (folder / "person.json").write_text(json.dumps({"schema": PERSON, "tests": tests}))
    assert read_cases(tmp_path) == [Case("person", "json", PERSON, ['{"age": 3, "é": 1}'], ["[]"])]


def test_a_bad_line_is_named_without_a_traceback(tmp_path):
    (tmp_path / "bad.jsonl").write_text(json.dumps(CASES[0]) + "\n{}\n")
    result = benchmark("masks", tmp_path / "bad.jsonl")
    assert result.returncode == 2
    assert "line 2" in result.stderr
    assert "Traceback" not in result.stderr
