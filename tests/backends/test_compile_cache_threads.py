"""The compile cache under threads that evict all the time, interrupts, and forks."""

import os
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from maskwright.backends.compile_cache import ENTRY_BYTES, CompileCache


def built(key):
    return SimpleNamespace(key=key, nbytes=key * 100, is_stale=False)


@pytest.mark.parametrize("max_bytes", [0, ENTRY_BYTES, 5 * ENTRY_BYTES])
def test_threads_get_what_they_asked_for_however_small_the_cache(max_bytes):
    cache = CompileCache(max_bytes)

    def build(key):
        if key == 7:
            raise ValueError(key)
        return built(key)

    def work(seed):
        chance = random.Random(seed)
        for key in chance.choices(range(9), k=1500):
            try:
                constraint = cache.get(key, build, key)
            except ValueError as error:
                assert error.args == (key,) == (7,)
            else:
                assert constraint.key == key
                constraint.is_stale |= chance.random() < 0.05

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(work, range(6)))
    finally:
        sys.setswitchinterval(usual + 1e-7)
    assert cache.hits + cache.misses == 9000 and cache.nbytes <= max_bytes


def test_a_waiter_builds_for_itself_when_the_builder_is_interrupted():
    cache = CompileCache(10_000)
    with ThreadPoolExecutor(1) as pool:

        def interrupted(key):
            waiters.append(pool.submit(cache.get, key, built, key))
            while not cache.hits:
                threading.Event().wait(0.001)
            raise KeyboardInterrupt

        waiters = []
        with pytest.raises(KeyboardInterrupt):
            cache.get(1, interrupted, 1)
    assert waiters[0].exception() is None and waiters[0].result().key == 1


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("moment", ["building", "holding the lock"])
def test_a_child_process_inherits_neither_a_build_in_flight_nor_a_held_lock(moment):
    cache = CompileCache(10_000)
    kept = cache.get(1, built, 1)
    has_paused, may_go_on = threading.Event(), threading.Event()

    def pause():
        has_paused.set()
        assert may_go_on.wait(60)

    class Measured:  # the cache asks for the size under its lock
        is_stale = False
        nbytes = property(lambda self: (os.getpid() == parent and pause()) or 100)

    parent = os.getpid()
    slow = (lambda key: pause() or built(key)) if moment == "building" else (lambda key: Measured())
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(cache.get, 2, slow, 2)
        assert has_paused.wait(60)
        if not (child := os.fork()):
            try:
                signal.alarm(60)
                os._exit(0 if cache.get(2, built, 2) and cache.get(1, built, 1) is kept else 1)
            finally:
                os._exit(2)
        may_go_on.set()
        assert os.waitpid(child, 0)[1] == 0
    assert cache.get(2, built, 2) is building.result()
