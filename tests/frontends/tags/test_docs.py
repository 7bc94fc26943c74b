import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["tags.md", "check.md"])
def test_examples_run(page):
    text = (Path(__file__).parents[3] / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.S)
    assert examples
    exec("\n".join(examples), {})
