"""The examples in the manual that need no model."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["check", "grammars", "json-schema", "limits", "matcher", "tags"])
def test_examples_run(page):
    text = (Path(__file__).parents[1] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.S)
    assert examples
    exec("\n".join(examples), {})
