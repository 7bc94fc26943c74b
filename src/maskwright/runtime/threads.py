"""Work on a thread of its own, beside the model's."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

_Result = TypeVar("_Result")

_SWITCH_SECONDS_WHILE_COMPILING = 2e-5


def run_in_thread(work: Callable[[], _Result]) -> Future[_Result]:
    """Unlike an executor's, this thread does not delay the exit of an interrupted process."""
    future: Future[_Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class _InterpreterLock:
    """A model step gives the GIL up at each of its hundreds of operations, and by default waits 5 ms to get it back
    from a busy thread. So Python's switch interval is cut while any compile runs, and restored after the last.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._compiles = 0
        self._usual_seconds = 0.0

    @contextmanager
    def shared_finely(self) -> Iterator[None]:
        with self._lock:
            if not self._compiles:
                self._usual_seconds = sys.getswitchinterval()
                sys.setswitchinterval(min(self._usual_seconds, _SWITCH_SECONDS_WHILE_COMPILING))
            self._compiles += 1
        try:
            yield
        finally:
            with self._lock:
                self._compiles -= 1
                if not self._compiles:
                    sys.setswitchinterval(self._usual_seconds + 1e-7)  # the setter rounds down to microseconds


GIL = _InterpreterLock()
