"""The locks that a whole process shares, and what becomes of them in a fork."""

import os
import sys
from typing import Final

from librt.threading import Lock

# One lock serves all vocabularies, since the GIL lets only one work at a time. A fork waits for it, so that the
# child finds the tables whole.
ENGINE_LOCK: Final = Lock()
if sys.platform != "win32":
    os.register_at_fork(
        before=ENGINE_LOCK.acquire, after_in_parent=ENGINE_LOCK.release, after_in_child=ENGINE_LOCK.release
    )


class ForkSafeLock:
    """For long jobs: a fork does not wait, and the child gets it unlocked. Make one for a module, not an object."""

    def __init__(self) -> None:
        self._renew()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._renew)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _renew(self) -> None:
        self._lock = Lock()
