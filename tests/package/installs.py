"""Each way to install the last commit, in a fresh environment outside the checkout.

`make test-package` runs this file. Its name keeps it out of the default suite, since it compiles four times.
"""

import json
import os
import re
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import httpx
import pytest
from manual import ROOT, read_steps
from packaging.requirements import Requirement

from benchmarks.hosts.servers import _serve

QUESTION = "What is the capital of France?"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MASKWRIGHT_COMPILE")}
ENVIRONMENT.setdefault("MASKWRIGHT_OPT_LEVEL", "0")
# The extras' own dependencies ask for more than our lowest versions of these.
RAISED_BY_EXTRAS = {"regex", "typing-extensions"}


def run(*command, cwd, succeeds=True, **settings):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | settings, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, f"{command}:\n{done.stdout[-20_000:]}\n{done.stderr[-5000:]}"
    return done.stdout if succeeds else done.stdout + done.stderr


class Environment:
    def __init__(self, folder):
        self.folder = folder

    def run(self, program, *arguments, **options):
        return run(self.folder / "bin" / program, *arguments, **{"cwd": self.folder} | options)

    def install(self, *requirements, **options):
        constraints = ROOT / "constraints.txt"
        return self.run("pip", "install", "--no-compile", "--constraint", constraints, *requirements, **options)

    def assert_masks(self, build):
        assert re.fullmatch(rf"maskwright [\d.]+ \({build}\)\n", self.run("maskwright", "--version"))
        assert self.run("python", ROOT / "examples" / "decoding_loop.py").count("'numbers': [") == 4

    def assert_generates(self):
        schema = ROOT / "examples" / "weather.json"
        answer = self.run("maskwright", "generate", "--json", schema, "Give Oslo and celsius as JSON.")
        assert json.loads(answer).keys() == {"city", "unit"}

    def assert_serves(self):
        command = ["env", "-u", "PYTHONPATH", str(self.folder / "bin" / "maskwright"), "serve"]
        body = {"messages": [{"role": "user", "content": QUESTION}], "guided_regex": "It is (Paris|Lyon)"}
        with (
            _serve(command, {}, self.folder / "log") as address,
            httpx.Client(base_url=address, timeout=300, trust_env=False) as http,
        ):
            reply = http.post("/v1/chat/completions", json=body).json()
            assert re.fullmatch(body["guided_regex"], reply["choices"][0]["message"]["content"])
            assets = re.findall(r'(?:src|href)="([^"#]+\.(?:js|css))"', http.get("/").text)
            assert assets and all(http.get(asset).is_success for asset in assets)


@pytest.fixture
def fresh(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True, with_pip=True)
    return Environment(tmp_path / "venv")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, folder, cwd=ROOT)
    return folder


@pytest.fixture(scope="module")
def wheel(clone):
    run(sys.executable, "-m", "build", "--wheel", cwd=clone)
    return next(clone.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def sdist(clone):
    run(sys.executable, "-m", "build", "--sdist", cwd=clone)
    return next(clone.glob("dist/*.tar.gz"))


def test_wheel_holds_the_package_and_no_more(wheel, clone):
    tracked = set(run("git", "ls-files", "maskwright", cwd=clone / "src").splitlines())
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if not re.search(r"\.dist-info/|\.so$", name)}
    assert shipped == tracked
    assert "maskwright/py.typed" in shipped


def test_wheel(fresh, wheel):
    fresh.install(wheel)
    fresh.assert_masks("compiled")
    assert 'pip install ".[local]"' in fresh.run("maskwright", "generate", QUESTION, succeeds=False)
    fresh.install(f"{wheel}[server]")
    fresh.assert_generates()
    fresh.assert_serves()


def test_sdist(fresh, sdist):
    fresh.install(f"{sdist}[server]")
    fresh.assert_masks("compiled")
    fresh.assert_serves()


def test_git_url(fresh, clone):
    fresh.install(f"maskwright[local] @ git+file://localhost{clone}")  # older pips need the host
    fresh.assert_masks("compiled")
    fresh.assert_generates()


def test_without_a_compiler(fresh, clone, tmp_path):
    """The clone may hold an earlier build, of which nothing may ship."""
    fresh.install(".[local]", cwd=clone, PATH=str(tmp_path / "empty"), CC="cc")
    fresh.assert_masks("interpreted")
    fresh.assert_generates()


def test_a_failed_compile_fails_the_install(fresh, sdist):
    complaint = fresh.install("--no-deps", sdist, succeeds=False, CFLAGS="-include absent-header.h")
    assert "absent-header.h" in complaint and "MASKWRIGHT_COMPILE=0" in complaint
    fresh.install(sdist, CFLAGS="-include absent-header.h", MASKWRIGHT_COMPILE="0")
    fresh.assert_masks("interpreted")


def test_readme_from_a_fresh_clone(tmp_path):
    run("git", "clone", ROOT, tmp_path, cwd=ROOT)
    demo = read_steps(tmp_path / "README.md")[0].words
    assert demo == ["make", "demo"]
    assert json.loads(run(*demo, cwd=tmp_path).splitlines()[-1]).keys() == {"landmark", "height", "unit"}
    made = Environment(tmp_path / ".venv")
    made.assert_masks("compiled")
    made.assert_serves()


def lowest_versions(clone, *extras):
    project = tomllib.loads((clone / "pyproject.toml").read_text())["project"]
    lines = project["dependencies"] + [line for extra in extras for line in project["optional-dependencies"][extra]]
    versions = {}
    for requirement in map(Requirement, lines):
        if requirement.name != "maskwright":
            (versions[requirement.name],) = [bound.version for bound in requirement.specifier if bound.operator == ">="]
    return {name: f"{name}=={version}" for name, version in versions.items()}


def test_lowest_versions_of_the_engine(fresh, wheel, clone):
    fresh.install(wheel, *lowest_versions(clone).values(), "hypothesis", "jsonschema", "pytest")
    fresh.assert_masks("compiled")
    tests = [f"tests/frontends/test_{name}.py" for name in ("classes", "formats", "regex", "schema")]
    # The cases left out need real tokenizers.
    selection = "not smollm and not llama3 and not tekken and not sentencepiece"
    fresh.run("pytest", "-q", "--tb=short", *tests, "tests/cli/test_check.py", "-k", selection, cwd=clone)


def test_lowest_versions_of_the_extras(fresh, wheel, clone):
    pins = lowest_versions(clone, "local", "server", "xgrammar", "llguidance", "outlines")
    fresh.install(f"{wheel}[dev]", *[pin for name, pin in pins.items() if name not in RAISED_BY_EXTRAS])
    layers = ["backends", "cli", "integrations", "kernels", "runtime", "server", "vocabulary"]
    fresh.run("pytest", "-q", "--tb=short", *[Path("tests", layer) for layer in layers], cwd=clone)
