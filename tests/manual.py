"""Reads the code blocks of the manual. CONTRIBUTING.md says what each kind of block means."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")), ROOT / "examples" / "README.md"]

# Commands that need more than this environment has, by the test that runs them.
_RUNNERS = {
    "serve": r"maskwright serve\b",
    "vllm": r"vllm serve\b",
    "sglang": r"python -m sglang\.launch_server\b",
    "setup": r"(make|pip install|source) ",
}


@dataclass
class Step:
    """A Python block, a patch or one shell command, with the output that the page shows for it."""

    place: str
    runner: str  # python, diff, shell, or a key of _RUNNERS
    code: str
    output: str | None = None

    @property
    def awaits_output(self):
        return self.runner in ("python", "shell") and self.output is None

    @property
    def words(self):
        return shlex.split(self.code.replace("\\\n", ""), comments=True)


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def read_steps(page):
    steps = []
    before_section = 0
    for block in parse(page):
        if block.type == "heading_open":
            before_section = len(steps)
        if block.type not in ("fence", "code_block"):
            continue
        place = f"{page.name}:{block.map[0] + 1}"
        if block.info in ("python", "diff"):
            steps.append(Step(place, block.info, block.content))
        elif block.info == "sh":
            lines = block.content.splitlines(keepends=True)
            while lines:
                step = _take_command(place, lines)
                steps += [step] if step.code.partition("#")[0].strip() else []
        elif block.info == "console" and block.content.startswith("$ "):
            for exchange in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
                lines = exchange.splitlines(keepends=True)
                steps.append(_take_command(place, lines))
                steps[-1].output = "".join(lines)
        elif block.info in ("text", "json") and len(steps) > before_section and steps[-1].awaits_output:
            steps[-1].output = block.content
        else:
            raise ValueError(f"{place}: no test runs this block: see CONTRIBUTING.md for the kinds that are run")
    return steps


def _take_command(place, lines):
    code = lines.pop(0)
    while lines and not _is_whole(code):
        code += lines.pop(0)
    return Step(place, next((name for name, start in _RUNNERS.items() if re.match(start, code)), "shell"), code)


def _is_whole(command):
    """Bash complains of an open quotation, pipe or here-document."""
    complaint = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True).stderr
    return not complaint and not command.endswith("\\\n")
