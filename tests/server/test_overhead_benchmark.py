import re

from benchmarks.cases import Case
from benchmarks.server_overhead import measure_overhead


def test_it_reports_both_kinds_of_request_and_counts_their_endings(tiny_model_folder, tmp_path):
    schemas = [{"const": "a"}, {"enum": ["b", "c"]}, {"type": "strang"}, {"type": "string", "minLength": 900}]
    cases = [Case(str(number), "json", schema, [], []) for number, schema in enumerate(schemas + schemas[:1])]
    report = measure_overhead(tiny_model_folder, cases, [2], 12, tmp_path)
    rows = [re.split(r" *\| *", line)[1:-1] for line in report.splitlines() if line.startswith("| o")]
    assert [row[2] for row in rows] == ["free", "constrained", "change"] * 2
    assert rows[1][-4:] == rows[4][-4:] == ["2", "0", "1", "1"]
