import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from backends.replay import accepts

import maskwright as mw
from maskwright.backends.compile_cache import ENTRY_BYTES, CompileCache


def sized(nbytes):
    """Builds a stand-in for a constraint."""
    return SimpleNamespace(nbytes=nbytes - ENTRY_BYTES, is_stale=False)


def test_equal_constraints_compile_once(small_vocabulary):
    compiler = mw.Compiler(small_vocabulary)
    first = compiler.compile(mw.Regex("a"))
    assert compiler.compile(mw.Regex("a")) is first
    assert compiler.compile(mw.Regex("a"), "auto:no-fallback") is first
    assert compiler.compile(mw.Choice(["a"])) is not first
    assert compiler.compile(mw.Regex("a"), "llguidance") is compiler.compile(mw.Regex("a"), "guidance") is not first
    assert (compiler.hits, compiler.misses) == (3, 3) and compiler.cached_bytes > 0


@pytest.mark.parametrize(
    ("backend", "message"),
    [("lm-format-enforcer", "unknown backend 'lm"), ("", "unknown backend"), ("native:fast", "option 'fast'")],
)
def test_unknown_names_are_refused(small_vocabulary, backend, message):
    with pytest.raises(mw.ConstraintError, match=message):
        mw.Compiler(small_vocabulary, backend)
    with pytest.raises(mw.ConstraintError, match=message):
        mw.Compiler(small_vocabulary).compile(mw.Regex("a"), backend)


def test_wrong_types_are_named(small_vocabulary):
    with pytest.raises(TypeError, match="from_tokenizer"):
        mw.Compiler([b"a"])
    with pytest.raises(TypeError, match="JsonSchema"):
        mw.Compiler(small_vocabulary).compile({"type": "string"})


def test_options_reach_the_answer_after_reasoning(small_vocabulary):
    compiler = mw.Compiler(small_vocabulary, "llguidance:disable-any-whitespace")
    constraint = compiler.compile(mw.Reasoning(mw.JsonObject()))
    assert accepts(constraint, "<think></think>{}") and not accepts(constraint, "<think></think>{ }")
    with pytest.raises(mw.ConstraintError, match="contradicts"):
        compiler.compile(mw.JsonObject(whitespace_pattern=" *"))


def test_the_least_recently_used_go_first():
    cache = CompileCache(10_000)
    kept = cache.get("kept", sized, 1000)
    first = cache.get(0, sized, 1000)
    for key in range(1, 100):
        cache.get(key, sized, 1000)
        assert cache.get("kept", sized, 1000) is kept and cache.nbytes <= 10_000
    assert cache.get(0, sized, 1000) is not first


def test_growth_is_noticed():
    cache = CompileCache(10_000)
    grown = cache.get("grown", sized, 1000)
    grown.nbytes = 20_000
    small = [cache.get("small", sized, 1000) for _ in range(40)]
    assert cache.get("grown", sized, 1000) is not grown and small[0] is small[-1]


def test_a_cache_of_no_bytes_keeps_nothing():
    cache = CompileCache(0)
    assert cache.get("a", sized, 1000) is not cache.get("a", sized, 1000)
    assert cache.nbytes == 0


def test_stale_constraints_are_all_dropped_at_the_next_miss():
    cache = CompileCache(100_000)
    old = [cache.get(key, sized, 1000) for key in range(5)]
    for constraint in old:
        constraint.is_stale = True
    newest = cache.get("new", sized, 1000)
    assert cache.nbytes == 1000
    newest.is_stale = True
    assert not cache.get("new", sized, 1000).is_stale


@pytest.mark.parametrize("fails", [False, True])
def test_concurrent_requests_share_one_build(fails):
    cache = CompileCache(0)  # so that only the build in flight can be shared
    may_finish = threading.Event()
    builds = []

    def build(nbytes):
        builds.append(nbytes)
        assert may_finish.wait(30)
        if fails:
            raise mw.ConstraintError("refused")
        return sized(nbytes)

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(cache.get, "slow", build, 1000) for _ in range(4)]
        while cache.hits + cache.misses < 4:
            may_finish.wait(0.001)
        assert cache.get("other", sized, 1000)  # another constraint does not wait
        may_finish.set()
    assert len(builds) == 1
    assert len({id(future.exception() if fails else future.result()) for future in futures}) == 1
    assert all(isinstance(future.exception(), mw.ConstraintError) == fails for future in futures)
    assert cache.get("slow", sized, 1000)  # a failure is not kept
