"""Compiled constraints in memory: bounded in bytes, and built once however many threads ask."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Hashable
from threading import Lock
from typing import TYPE_CHECKING, Final
from weakref import WeakSet

if TYPE_CHECKING:
    from maskwright.backends.protocol import Constraint
    from maskwright.frontends.specs import ConstraintSpec

ENTRY_BYTES: Final = 512  # the entry, its key and its lock; it also bounds the number of entries


class _Entry:
    """The thread that builds the constraint holds `building` until it is done. An interrupt sets neither result."""

    __slots__ = ("building", "constraint", "error", "last_use")

    def __init__(self) -> None:
        self.building = Lock()
        self.constraint: Constraint | None = None
        self.error: Exception | None = None
        self.last_use = 0


class CompileCache:
    """Least recently used constraints go first.

    Constraints grow as they are used, so all are measured again after a number of lookups that is proportional to
    their count. That keeps the mean cost of a lookup constant.
    """

    def __init__(self, max_bytes: int) -> None:
        if max_bytes < 0:
            raise ValueError(f"the cache size must not be negative, got {max_bytes}")
        self.max_bytes = max_bytes
        self.nbytes = 0  # as last measured
        self.hits = 0
        self.misses = 0
        self._entries: dict[Hashable, _Entry] = {}
        self._lock = Lock()
        self._next_sweep = 0  # in lookups
        self._newest: Constraint | None = None
        _CACHES.add(self)

    def get(self, key: Hashable, build: Callable[[ConstraintSpec], Constraint], spec: ConstraintSpec) -> Constraint:
        """The constraint under `key`, from `build(spec)` if there is none. Failures are not kept."""
        fresh = _Entry()
        with self._lock:
            entry = self._entries.setdefault(key, fresh)
            if entry.constraint is not None and entry.constraint.is_stale:
                self._sweep()
                entry = self._entries[key] = fresh
            entry.last_use = lookups = self.hits + self.misses
            if entry is fresh:
                self.misses += 1
                fresh.building.acquire()
            else:
                self.hits += 1
                if lookups >= self._next_sweep:
                    self._sweep()
        if entry is not fresh:
            return entry.constraint or _wait_for(entry) or self.get(key, build, spec)
        try:
            constraint = build(spec)
        except BaseException as error:
            with self._lock:
                self._entries.pop(key, None)
            if isinstance(error, Exception):  # an interrupt concerns this thread alone
                fresh.error = error
            fresh.building.release()
            raise
        with self._lock:
            fresh.constraint = constraint
            fresh.building.release()
            self.nbytes += constraint.nbytes + ENTRY_BYTES
            previous, self._newest = self._newest, constraint
            # A stale constraint keeps a whole arena alive, so they all go as soon as one is seen.
            is_outdated = previous is not None and previous.is_stale
            if is_outdated or self.nbytes > self.max_bytes or lookups >= self._next_sweep:
                self._sweep()
        return constraint

    def recover_from_fork(self) -> None:
        """The other threads are gone, and with them whoever held the lock or was building."""
        self._lock = Lock()
        self._entries = {key: entry for key, entry in self._entries.items() if entry.constraint is not None}

    def _sweep(self) -> None:
        """Measures every constraint, and drops the stale ones and those that do not fit."""
        measured: list[tuple[int, int, Hashable]] = []
        dropped: list[Hashable] = []
        total = 0
        for key, entry in self._entries.items():
            if entry.constraint is not None:
                nbytes = entry.constraint.nbytes + ENTRY_BYTES
                if entry.constraint.is_stale or nbytes > self.max_bytes:
                    dropped.append(key)
                else:
                    measured.append((entry.last_use, nbytes, key))
                    total += nbytes
        if total > self.max_bytes:
            measured.sort(reverse=True)  # `last_use` is unique, so keys are never compared
            while total > self.max_bytes * 7 // 8 and len(measured) > 1:  # room for many more before the next sweep
                _, nbytes, key = measured.pop()
                dropped.append(key)
                total -= nbytes
        for key in dropped:
            if self._entries.pop(key).constraint is self._newest:
                self._newest = None
        self.nbytes = total
        self._next_sweep = self.hits + self.misses + 16 + len(self._entries) // 2


def _wait_for(entry: _Entry) -> Constraint | None:
    with entry.building:
        if entry.error is not None:
            raise entry.error
        return entry.constraint


def _recover_from_fork() -> None:
    for cache in _CACHES:
        cache.recover_from_fork()


_CACHES: Final[WeakSet[CompileCache]] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_recover_from_fork)
