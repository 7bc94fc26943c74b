"""The entry point: from a constraint to its compiled form, on any backend."""

import os
from collections.abc import Callable
from typing import Final

from maskwright.backends.compile_cache import CompileCache
from maskwright.backends.native import NativeBackend
from maskwright.backends.protocol import Backend, Constraint
from maskwright.backends.selection import BackendChoice, parse_backend
from maskwright.frontends.specs import ConstraintSpec
from maskwright.limits import DEFAULT_LIMITS, Limits
from maskwright.locks import ForkSafeLock
from maskwright.vocabulary import Vocabulary

# Native constraints are cheap to compile again, and every one that is kept lengthens the collector's pauses.
NATIVE_CACHE_BYTES: Final = 16 << 20
PEER_CACHE_BYTES: Final = 256 << 20
DEFAULT_DISK_CACHE_BYTES: Final = 1 << 30
_LOADING: Final = ForkSafeLock()


class Compiler:
    """Compiles constraints for one vocabulary, and caches them. Threads may share it.

    `backend` is "name" or "name:option,option". `disk_cache` is True for the user's cache folder, False for none,
    or a folder. `limits` bound what a constraint may cost the native backend.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        backend: str = "native",
        *,
        cache_bytes: int | None = None,
        disk_cache: bool | str | os.PathLike[str] = True,
        disk_cache_bytes: int = DEFAULT_DISK_CACHE_BYTES,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError(f"expected a Vocabulary, got {type(vocabulary).__name__}: see Vocabulary.from_tokenizer")
        self.vocabulary = vocabulary
        self.backend = backend
        self._default_choice = parse_backend(backend)
        if cache_bytes is None:
            cache_bytes = NATIVE_CACHE_BYTES if self._default_choice.name == "native" else PEER_CACHE_BYTES
        self._cache = CompileCache(cache_bytes)
        self._disk_cache = disk_cache
        self._disk_cache_bytes = disk_cache_bytes
        self._limits = limits
        self._backends: dict[str, Backend] = {}
        self._builders: dict[BackendChoice, Callable[[ConstraintSpec], Constraint]] = {}
        self._default_builder = self._builder(self._default_choice)  # a missing extra shows at start-up

    @property
    def hits(self) -> int:
        """Calls of `compile` that were answered from the cache, or by another thread's work."""
        return self._cache.hits

    @property
    def misses(self) -> int:
        """Calls of `compile` that had to compile."""
        return self._cache.misses

    @property
    def cached_bytes(self) -> int:
        """The size of the cached constraints when they were last measured."""
        return self._cache.nbytes

    def compile(self, spec: ConstraintSpec, backend: str | None = None) -> Constraint:
        """Compiles `spec`. A `backend` replaces the compiler's own, options included."""
        if not isinstance(spec, ConstraintSpec):
            raise TypeError(f"expected a constraint such as JsonSchema(...) or Regex(...), got {type(spec).__name__}")
        if backend is None:
            return self._cache.get((self._default_choice, spec.cache_key()), self._default_builder, spec)
        choice = parse_backend(backend)
        return self._cache.get((choice, spec.cache_key()), self._builder(choice), spec)

    def _builder(self, choice: BackendChoice) -> Callable[[ConstraintSpec], Constraint]:
        if choice not in self._builders:
            with _LOADING:
                if choice.name not in self._backends:
                    self._backends[choice.name] = self._load(choice.name)
            build = self._backends[choice.name].compile
            has_options = choice != BackendChoice(choice.name)
            self._builders[choice] = (lambda spec: build(choice.apply(spec))) if has_options else build
        return self._builders[choice]

    def _load(self, name: str) -> Backend:
        if name == "native":
            return NativeBackend(self.vocabulary, self._limits)
        from maskwright.backends.disk_cache import DiskCache
        from maskwright.backends.peers.loading import load_peer

        return load_peer(name, self.vocabulary, DiskCache(self._disk_cache, self._disk_cache_bytes))
