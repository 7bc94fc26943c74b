"""Compiles the engine with mypyc. Without a C compiler, or with MASKWRIGHT_COMPILE=0, it installs interpreted."""

import os
import re
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

PACKAGE = Path("src/maskwright")
COMPILED = [
    "limits.py",
    "vocabulary/trie.py",
    "vocabulary/subtrees.py",
    "automata/*.py",
    "engine/*.py",
    "frontends/lower.py",
]
COMPILED += ["frontends/reasoning.py", "frontends/*/**/*.py"]
# The rest of the package, and the libraries that it uses, are only called: their types do not matter here.
MYPY_FLAGS = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]
UNTRACKED_DEALLOCATOR = re.compile(
    r"(_dealloc\([^)]*\)\n\{\n(?:(?!PyObject_GC_UnTrack|\n\}).)*?)"
    r" *CPy_TRASHCAN_BEGIN\([^)]*\)\n(.*?) *CPy_TRASHCAN_END\(self\)\n",
    re.DOTALL,
)


def extensions() -> list[Extension]:
    from mypyc.build import mypycify

    sources = sorted({str(path) for pattern in COMPILED for path in PACKAGE.glob(pattern) if path.stem != "__init__"})
    level = os.environ.get("MASKWRIGHT_OPT_LEVEL", "2")
    modules: list[Extension] = mypycify(
        MYPY_FLAGS + sources, opt_level=level, debug_level="0", group_name="maskwright_engine"
    )
    # mypyc 2.5 frees acyclic classes through CPython's trashcan, which writes to a collector header that they
    # lack. None of ours is freed in long chains, so they do without it.
    for source in map(Path, modules[0].sources):
        code = source.read_text(encoding="utf-8")
        if (repaired := UNTRACKED_DEALLOCATOR.sub(r"\1\2", code)) != code:
            source.write_text(repaired, encoding="utf-8")
    if sys.platform != "win32":  # calls between our own functions need not go through the dynamic linker
        modules[0].extra_compile_args = [*modules[0].extra_compile_args, "-fvisibility=hidden"]
    return modules


class OptionalBuild(build_ext):
    def run(self) -> None:
        try:
            super().run()
        except (BaseError, CCompilerError) as error:  # the shared library comes first, so nothing is half built
            print(f"maskwright will run interpreted, and much slower: {error}", file=sys.stderr)


setup(
    ext_modules=extensions() if os.environ.get("MASKWRIGHT_COMPILE") != "0" else [],
    cmdclass={"build_ext": OptionalBuild},
)
