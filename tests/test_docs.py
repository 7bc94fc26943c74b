"""Runs every example in the manual and in examples/, and compares the output that is shown."""

import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
from manual import PAGES, ROOT, Step, parse, read_steps
from typer.testing import CliRunner

from benchmarks.hosts.servers import MODEL, serve_maskwright, serve_sglang, serve_vllm
from maskwright.cli import app

DEFAULT_ADDRESS = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
LARGER_MODELS = re.compile(r"\bQwen/[\w.-]+|\bMODEL\b")  # the default model stands in for these
EXAMPLE_OUTPUTS = {
    "decoding_loop.py": "{'day': '...', 'numbers': [...]}",
    "eiffel.py": '...\n{"landmark": "...", "height": ..., "unit": "..."}',
    "extract.py": "...(drink='tea', cups=2)\n...(drink='coffee', cups=5)\n...(drink='juice', cups=1)",
    "tool_call.py": "It is 21 degrees celsius in Oslo.",
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """What a plain `maskwright serve` starts, on a free port."""
    with serve_maskwright(tmp_path_factory.mktemp("serve") / "log") as address:
        yield address


@pytest.fixture(scope="module")
def shared_weights():
    """Each `LLM` of the examples is built as written, around weights that load once."""
    from maskwright.runtime import llm

    load_model = llm.load_model
    loaded = {}

    def load_once(*arguments):
        key = repr(arguments)
        if key not in loaded:
            loaded[key] = load_model(*arguments)
        return loaded[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(llm, "load_model", load_once)
        yield


class Reader:
    """Follows one page from top to bottom, in a scratch copy of the checkout."""

    def __init__(self, request, folder, capsys):
        self.request = request
        self.folder = folder
        self.capsys = capsys
        self.names = {"__name__": "__main__"}

    def follow(self, step):
        step.code = LARGER_MODELS.sub(MODEL, step.code) if step.runner != "python" else step.code
        if step.runner in ("python", "shell"):
            step.code = DEFAULT_ADDRESS.sub(lambda _: self.request.getfixturevalue("shared_server"), step.code)
            assert ":8000" not in step.code, f"{step.place} would reach a server that is not the test's"
        written = getattr(self, step.runner)(step)
        if step.output is not None:
            assert is_shown(step.output, written), f"{step.place} shows\n{step.output}but gives\n{written}"

    def python(self, step):
        if "LLM(" in step.code:
            self.request.getfixturevalue("shared_weights")
        self.capsys.readouterr()
        exec(compile(step.code, step.place, "exec", dont_inherit=True), self.names)
        return self.capsys.readouterr().out

    def shell(self, step):
        is_plain = step.code.startswith("maskwright generate") and not {"|", "<", ">", "&&"} & set(step.words)
        status, output, errors = self._generate(step) if is_plain else self._bash(step)
        # A command may fail only if the page shows what it then says.
        assert status == 0 or step.output, f"{step.place}: {output}{errors}"
        return output + (errors if status else "")

    def _generate(self, step):
        self.request.getfixturevalue("shared_weights")
        result = CliRunner().invoke(app, step.words[1:], catch_exceptions=False)
        return result.exit_code, result.stdout, result.stderr

    def _bash(self, step):
        python = shlex.quote(sys.executable)
        commands = f'python() {{ {python} "$@"; }}; maskwright() {{ python -m maskwright.cli "$@"; }}\n'
        script = ["bash", "-o", "pipefail", "-c", commands + step.code]
        done = subprocess.run(script, input="", capture_output=True, text=True, timeout=300)
        return done.returncode, done.stdout, done.stderr

    def diff(self, step):
        if not (self.folder / "src").exists():
            for name in ("benchmarks", "src", "tests"):
                shutil.copytree(ROOT / name, self.folder / name)
            shutil.copy(ROOT / "pyproject.toml", self.folder)
        script = ["git", "apply", "--unidiff-zero"]
        done = subprocess.run(script, input=step.code, capture_output=True, text=True)
        assert done.returncode == 0, f"{step.place} no longer fits the source: {done.stderr}"

    def serve(self, step):
        if step.words == ["maskwright", "serve"]:
            assert httpx.get(f"{self.request.getfixturevalue('shared_server')}/health", trust_env=False).is_success
        else:
            with serve_maskwright(self.folder / "log", *step.words[2:]) as address:
                assert httpx.get(f"{address}/health", trust_env=False).is_success

    def setup(self, step):
        """tests/package runs the installs. Here it is enough that what they name exists."""
        if step.words[0] == "make":
            targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert {word for word in step.words[1:] if "=" not in word} <= set(targets), step.place
        elif step.words[0] == "pip":
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            path = re.fullmatch(r"\.(?:\[(.*)\])?", step.words[2])
            assert path and set(re.findall(r"[\w-]+", path[1] or "")) <= set(extras), step.place
        else:
            assert step.words == ["source", ".venv/bin/activate"], step.place


@pytest.fixture
def reader(request, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if search_path := os.environ.get("PYTHONPATH"):
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, search_path.split(os.pathsep))))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    return Reader(request, tmp_path, capsys)


def is_shown(shown, written):
    """`...` stands for any text, and JSON may be laid out in another way."""
    try:
        return json.loads(shown) == json.loads(written)
    except ValueError:
        return doctest.OutputChecker().check_output(shown.rstrip(), written.rstrip(), doctest.ELLIPSIS)


@each_page
def test_page_runs_as_shown(page, reader):
    for step in read_steps(page):
        if step.runner not in ("vllm", "sglang"):
            reader.follow(step)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs(path, reader):
    reader.follow(Step(path.name, "python", path.read_text(encoding="utf-8"), EXAMPLE_OUTPUTS[path.name]))


def test_every_example_is_listed():
    listed = {*links(ROOT / "examples" / "README.md"), "README.md"}
    assert {path.name for path in ROOT.glob("examples/*.*")} <= listed


def test_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


@pytest.mark.parametrize("block", ["```\nls\n```", "```js\nf()\n```", "    indented", "```text\nof nothing\n```"])
def test_a_block_that_nothing_runs_is_an_error(block, tmp_path):
    (tmp_path / "page.md").write_text(block)
    with pytest.raises(ValueError, match="no test runs this block"):
        read_steps(tmp_path / "page.md")


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if "://" not in link and not (target.exists() and (not anchor or anchor in anchors(target))):
            broken.append(link)
    assert not broken


def links(page):
    inline = [child for token in parse(page) for child in token.children or ()]
    return [token.attrGet("href") or token.attrGet("src") for token in inline if token.type in ("link_open", "image")]


def anchors(page):
    """As GitHub derives them from the headings."""
    tokens = parse(page)
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def host_arguments(host):
    """The options of each of the manual's commands that starts this host. The model and the port are the test's."""
    pytest.importorskip(f"{host}.version", reason=f"run `make test-{host}`")
    steps = [step for page in PAGES for step in read_steps(page) if step.runner == host]
    commands = {tuple(step.words[3 if host == "vllm" else 5 :]) for step in steps}
    assert commands
    return sorted(commands)


def assert_guides(address, **fields):
    body = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8, **fields}
    reply = httpx.post(f"{address}/v1/chat/completions", json=body, timeout=300, trust_env=False).json()
    assert reply["choices"][0]["message"]["content"] == "zq7"


def test_host_vllm_starts_as_shown(tmp_path):
    for arguments in host_arguments("vllm"):
        with serve_vllm(Path(sys.executable), tmp_path / "log", *arguments) as address:
            if "--middleware" in arguments:
                assert_guides(address, guided_regex="zq7")
            else:
                assert_guides(address, structured_outputs={"regex": "zq7"})


def test_host_sglang_starts_as_shown(tmp_path):
    for arguments in host_arguments("sglang"):
        with serve_sglang(Path(sys.executable), tmp_path / "log", *arguments) as address:
            assert_guides(address, regex="zq7")
