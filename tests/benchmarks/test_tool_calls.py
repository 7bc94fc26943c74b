import json

import pytest
from typer.testing import CliRunner

from benchmarks.__main__ import app
from benchmarks.questions import read_questions

PROPERTIES = {
    "city": {"enum": ["New York", "Oslo"]},
    "days": {"type": "array", "items": {"enum": [1, 2, True]}, "maxItems": 2},
    "unit": {"enum": ["C", "F"]},
}
QUESTION = {
    "id": "weather",
    "messages": [{"role": "user", "content": "The weather in New York on days 1 and 2?"}],
    "function": {"name": "get", "parameters": {"type": "object", "properties": PROPERTIES, "required": ["city"]}},
    "answer": {"get": {"city": ["new-york"], "days": [[1, 2]], "unit": ["C", ""]}},
}


@pytest.fixture
def question_file(tmp_path):
    path = tmp_path / "questions.jsonl"
    rows = [{**QUESTION, "id": f"weather-{number}"} for number in range(5)]
    path.write_bytes("\r\n\r\n".join(map(json.dumps, rows)).encode("utf-8-sig"))
    return path


@pytest.mark.parametrize(
    ("arguments", "is_valid", "is_right"),
    [
        ({"city": "New York", "days": [1, 2]}, True, True),
        ({"city": "New York", "days": [1, 2], "unit": "C"}, True, True),
        ({"city": "New York", "days": [1, 2], "unit": "F"}, True, False),
        ({"city": "New York", "days": [True, 2]}, True, False),
        ({"city": "New York", "days": [1]}, True, False),
        ({"city": "New York"}, True, False),
        ({"city": "New York", "days": [1, 2], "other": 1}, False, False),
    ],
)
def test_calls_are_judged(question_file, arguments, is_valid, is_right):
    question = read_questions(question_file)[0]
    text = json.dumps({"name": "get", "arguments": arguments})
    assert (question.is_valid(text), question.is_right(text)) == (is_valid, is_right)
    assert not question.is_valid(text[:-1])


def test_part_of_a_file_is_taken_and_a_bad_line_is_named(question_file):
    assert [question.id for question in read_questions(question_file, 2, 1, 5)] == ["weather-1", "weather-3"]
    question_file.write_text("\n{}")
    with pytest.raises(ValueError, match="line 2"):
        read_questions(question_file)


def test_the_table_compares_runs_with_and_without_drafts(question_file, tiny_model_folder, tmp_path):
    options = ["--model", tiny_model_folder, "-b", "native", "--limit", "2", "--max-tokens", "30"]
    result = CliRunner().invoke(app, ["tool-calls", str(question_file), *options, "--results", str(tmp_path)])
    assert result.exit_code == 0, result.exception
    lines = [line for line in (tmp_path / "tool-calls.md").read_text().splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in lines)
    table = [dict(zip(header, row, strict=True)) for row in rows]
    assert [(row["mode"], row["jump-forward"], row["same text"]) for row in table] == [
        ("single", "off", ""),
        ("single", "on", "2"),
        ("batch", "off", ""),
        ("batch", "on", "2"),
    ]
    assert table[0]["forward passes"] == table[0]["output tokens"] == table[1]["output tokens"]
