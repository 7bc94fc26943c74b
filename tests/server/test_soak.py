from random import Random

from benchmarks.soak.good import good_order
from benchmarks.soak.hostile import hostile_orders
from benchmarks.soak.run import Client, outcome_of, run_soak
from benchmarks.soak.wire import Answer


def test_a_wrong_answer_or_a_fault_fails_the_soak():
    random = Random(0)
    good = [Client("good", good_order(random)) for _ in range(100)]
    hostile = [Client("hostile", order) for order in hostile_orders(random, 3)]
    for client in good + hostile:
        wrong = "" if client.order.kind == "free text" else "Free text."
        answers = [Answer(200, text=wrong, ending="stop"), Answer(200, error="server_error: no"), Answer(429, error="")]
        assert {outcome_of(client, answer) for answer in answers} == {"failed"}


def test_a_short_soak_has_no_faults(tiny_model_folder, tmp_path):
    """With low limits, so that the hostile requests reach them at once. Time and memory are left to `make soak`."""
    limits = ["--limit", "compile_work=60000", "--limit", "step_work=60000", "--limit", "source_bytes=200000"]
    soak = run_soak(tiny_model_folder, 100, 8, 0, tmp_path / "log", limits)
    assert not soak.faults
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in soak.report.splitlines() if "| " in line]
    valid, refused, at_a_limit, left, _ = (sum(int(row[column]) for row in rows[2:]) for column in range(2, 7))
    assert valid >= 80 and refused >= 7 and at_a_limit >= 1 and left == 10, soak.report
