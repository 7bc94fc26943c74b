"""Compiles the engine with mypyc. Without a C compiler, or with MASKWRIGHT_COMPILE=0, it installs interpreted."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError, CompileError, PlatformError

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
# An installer runs this file for these first. They need no C, and generating it takes as long each time.
METADATA_COMMANDS = {"egg_info", "dist_info", "sdist"}


def has_compiler() -> bool:
    try:
        if sys.platform == "win32":
            from distutils.ccompiler import new_compiler

            new_compiler().initialize()
        else:  # finding it is not enough: macOS has a stand-in that only offers to install the real one
            command = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
            subprocess.run([*command, "--version"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError, PlatformError):
        print("no C compiler was found: maskwright will run interpreted, and much slower", file=sys.stderr)
        return False
    return True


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
    if sys.platform != "win32":
        for module in modules:  # a newer compiler's new warning must not stop an install
            module.extra_compile_args = [flag for flag in module.extra_compile_args if flag != "-Werror"]
        modules[0].extra_compile_args.append("-fvisibility=hidden")  # our own calls skip the dynamic linker
    return modules


class CleanBuild(build):
    def run(self) -> None:
        """A module that an earlier build of this folder left behind would ship, and could shadow a current one."""
        shutil.rmtree(self.build_lib, ignore_errors=True)
        super().run()


class EngineBuild(build_ext):
    def run(self) -> None:
        self.parallel = self.parallel or True  # the modules' small stubs build beside the one large library
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            raise CompileError(
                f"maskwright's engine did not compile: {error}\n"
                "If Python.h is missing, install Python's headers (python3-dev on Debian). "
                "To install it interpreted, and much slower, set MASKWRIGHT_COMPILE=0."
            ) from error


compiles = os.environ.get("MASKWRIGHT_COMPILE") != "0" and METADATA_COMMANDS.isdisjoint(sys.argv) and has_compiler()
setup(ext_modules=extensions() if compiles else [], cmdclass={"build": CleanBuild, "build_ext": EngineBuild})
