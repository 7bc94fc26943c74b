"""The case files, replayed through masks of a real vocabulary."""

import json
import lzma
import random
import runpy
from collections import Counter

import pytest
from frontends.schema_oracle import first_error, use_ecma_patterns
from hostile.harness import OWED, verdict
from reference import BYTES, random_text

import maskwright as mw

pytestmark = pytest.mark.slow_interpreted


def read_cases(path, every=1):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in list(lines)[::every]]


@pytest.mark.parametrize("name", ["reports.jsonl", "workloads.jsonl", "schema-suite.jsonl"])
def test_every_case_passes(name, cases_folder, llama3_vocabulary):
    compiler = mw.Compiler(llama3_vocabulary)
    assert [case["id"] for case in read_cases(cases_folder / name) if verdict(compiler, case) != "pass"] == []


def test_real_schemas_pass(cases_folder, llama3_vocabulary):
    """The rest have keys out of the declared order, or no valid value."""
    compiler = mw.Compiler(llama3_vocabulary)
    verdicts = Counter(verdict(compiler, case) for case in read_cases(cases_folder / "schemas.jsonl.xz"))
    assert verdicts["pass"] >= 0.965 * verdicts.total(), verdicts
    assert set(verdicts) <= {"pass", "refused", "valid rejected"}, verdicts


def test_hostile_constraints_get_what_they_are_owed(cases_folder, llama3_vocabulary):
    compiler = mw.Compiler(llama3_vocabulary)
    cases = runpy.run_path(str(cases_folder / "hostile.py"))["cases"]()
    assert [case["id"] for case in cases if verdict(compiler, case) not in OWED[case["expect"]]] == []


@pytest.mark.parametrize(("vocabulary", "every"), [(None, 11), ("smollm_vocabulary", 47)])
def test_random_walks_over_real_schemas_are_valid(vocabulary, every, cases_folder, monkeypatch, request):
    use_ecma_patterns(monkeypatch)
    compiler = mw.Compiler(request.getfixturevalue(vocabulary) if vocabulary else BYTES)
    finished = 0
    cases = [case for case in read_cases(cases_folder / "schemas.jsonl.xz", every) if case["accept"]]
    for case in cases:
        text = random_text(compiler.compile(mw.JsonSchema(case["spec"])), random.Random(case["id"]), patience=100)
        finished += text is not None
        assert text is None or first_error(case["spec"], text) is None, (case["id"], text)
    assert finished > 0.9 * len(cases)
