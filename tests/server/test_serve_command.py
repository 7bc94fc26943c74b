import socket

import pytest
from typer.testing import CliRunner

from maskwright.cli import app


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--tool-format", "yaml"], "choose from auto, hermes"),
        (["--reasoning-parser", "r2"], "choose from deepseek_r1"),
        (["--grammar-backend", "fastest"], "unknown backend"),
        (["--limit", "work=5"], "choose from compile_work, step_work"),
        (["--limit", "step-work=many"], "whole number"),
        (["--limit", "step_work=-1"], "cannot be -1"),
        (["--api-key", ""], "not empty"),
        (["--chat-template", "absent.jinja"], "cannot read absent.jinja"),
    ],
)
def test_bad_options_are_refused_before_the_model_loads(arguments, words):
    result = CliRunner().invoke(app, ["serve", "no/such-model", "--port", "0", *arguments])
    assert result.exit_code == 2
    assert words in result.stderr


def test_a_port_that_is_taken_is_refused_before_the_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(app, ["serve", "no/such-model", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2
    assert "cannot listen" in result.stderr
