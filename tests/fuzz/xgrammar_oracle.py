"""xgrammar's verdicts, from a process of its own: some grammars crash it, such as `root ::= root*`."""

import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache


def xgrammar_verdicts(constructor, source, texts):
    """By text. None if `xgrammar.Grammar.<constructor>(source)` is refused, crashes or hangs."""
    try:
        return _worker().submit(_judge, constructor, source, texts).result()
    except BrokenProcessPool:
        _worker.cache_clear()
        return None


@cache
def _worker():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["xgrammar.testing"])
    return ProcessPoolExecutor(1, context)


def _judge(constructor, source, texts):
    import xgrammar
    from xgrammar.testing import _is_grammar_accept_string

    signal.alarm(10)
    try:
        grammar = getattr(xgrammar.Grammar, constructor)(source)
        return {text: _is_grammar_accept_string(grammar, text) for text in texts if "\0" not in text}
    except (RuntimeError, UnicodeError):
        return None
    finally:
        signal.alarm(30)  # libFuzzer exits without stopping its workers, so an idle one ends itself
