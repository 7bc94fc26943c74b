"""Threads and forked processes get the masks of one thread, while every cache evicts all the time."""

import os
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from reference import allowed, tiny_vocabulary

import maskwright as mw

TIGHT = mw.Limits(constraint_bytes=5_000, shared_bytes=150_000)
SEEDS = range(96 if mw.COMPILED else 32)


def spec_for(seed):
    """There are fewer constraints than seeds, so that sequences share them."""
    count = seed // 6 % 4 + 1
    item = {"properties": {f"a{count}": {"pattern": f"^[ab]{{{count}}}$"}}, "maxProperties": 3}
    call = {"type": "tag", "begin": f"[a{count}]", "content": {"type": "json_schema", "json_schema": item}, "end": "]"}
    return [
        mw.JsonSchema({"type": "array", "items": item, "minItems": 2}),
        mw.JsonSchema({"type": "array", "items": {"enum": list(range(4 * count))}, "uniqueItems": True}),
        mw.Regex(f"(?=.*{count})([ab]{{2,9}},)+[0-4]{{1,{count}}}"),
        mw.Gbnf(f'root ::= root "," root | "[" root "]" | [0-{count}]+'),
        mw.Choice([f"a{number},b" for number in range(3000 * count)]),  # its compile gives up the lock on the way
        mw.StructuralTag(
            {"type": "structural_tag", "format": {"type": "triggered_tags", "triggers": ["[a"], "tags": [call]}}
        ),
    ][seed % 6]


def new_vocabulary():
    return tiny_vocabulary('[]{}",:ab0123456789', 0)


def masks_of_walk(constraint, seed):
    rng = random.Random(seed)
    matcher = constraint.matcher(max_tokens=30 if seed % 5 == 0 else None)
    seen = []
    while not matcher.is_terminated and len(seen) < 25:
        seen.append((allowed(matcher), matcher.forced_text()))
        matcher.draft(3)
        assert matcher.accept(rng.choice(sorted(seen[-1][0])))
        if rng.random() < 0.2:
            matcher = matcher.fork()
            matcher.rollback(1)
    return seen


def crowded_masks(compiler):
    """As in vLLM: one pool compiles while another fills and accepts."""
    with ThreadPoolExecutor(3) as compiling, ThreadPoolExecutor(4) as decoding:
        constraints = [compiling.submit(compiler.compile, spec_for(seed)) for seed in SEEDS]
        return list(decoding.map(lambda seed: masks_of_walk(constraints[seed].result(), seed), SEEDS))


@pytest.fixture(scope="module")
def expected():
    compiler = mw.Compiler(new_vocabulary())
    return [masks_of_walk(compiler.compile(spec_for(seed)), seed) for seed in SEEDS]


@pytest.fixture
def compiler():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield mw.Compiler(new_vocabulary(), cache_bytes=50_000, limits=TIGHT)
    sys.setswitchinterval(interval)


def test_threads(compiler, expected):
    assert crowded_masks(compiler) == expected
    assert compiler.misses > 24  # more than there are constraints


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_while_other_threads_work(compiler, expected):
    done = threading.Event()

    def work(offset):
        while not done.is_set():
            offset = (offset + 1) % len(SEEDS)
            assert masks_of_walk(compiler.compile(spec_for(offset)), offset) == expected[offset]

    def status_of_child(seed):
        inherited = compiler.compile(spec_for(seed))
        child = os.fork()
        if child == 0:
            is_right = False
            try:
                signal.alarm(100)  # a lock that stayed held
                is_right = masks_of_walk(inherited, seed) == expected[seed]
                is_right = is_right and (seed != 0 or crowded_masks(compiler) == expected)
                is_right = (
                    is_right and masks_of_walk(compiler.compile(spec_for(seed + 1)), seed + 1) == expected[seed + 1]
                )
            finally:
                os._exit(0 if is_right else 1)
        return os.waitpid(child, 0)[1]

    with ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(work, offset) for offset in (0, 9)]
        try:
            statuses = [status_of_child(seed) for seed in range(12)]
        finally:
            done.set()
    assert statuses == [0] * 12
    assert [worker.exception() for worker in workers] == [None, None]
