"""Stands in for SGLang's GPU kernels, which its CPU path imports but must never call."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

__path__: list[str] = []


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)

    def kernel(*_arguments: object, **_keywords: object) -> NoReturn:
        raise NotImplementedError(f"sgl_kernel.{name} needs a GPU")

    return kernel


class _Submodules(MetaPathFinder, Loader):
    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.startswith("sgl_kernel.") else None

    def exec_module(self, module: ModuleType) -> None:
        # SGLang has its own substitute for scalar_type, which it uses if the names are missing.
        if module.__name__ != "sgl_kernel.scalar_type":
            vars(module)["__getattr__"] = __getattr__


sys.meta_path.append(_Submodules())
