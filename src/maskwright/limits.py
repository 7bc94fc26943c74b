"""Every limit on what a constraint may cost, and the meter that enforces the limits on work."""

import time
from dataclasses import dataclass
from typing import Final

from librt.threading import Lock

from maskwright.errors import ConstraintError

# Compiled recursion runs on the C stack, so nesting is not adjustable.
MAX_NESTING: Final = 200
_WORK_PER_SLICE: Final = 2000


@dataclass(frozen=True)
class Limits:
    """A unit of work is one automaton, parser or schema state built: about a microsecond."""

    compile_work: int = 1_500_000
    step_work: int = 1_500_000
    constraint_bytes: int = 12 << 20  # parser states that one constraint keeps for reuse
    shared_bytes: int = 96 << 20  # automata and token sets that all constraints of a vocabulary share


DEFAULT_LIMITS: Final = Limits()


class Meter:
    """Counts the work of the one operation that holds `lock`, and ends it at its allowance."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.nbytes = 0  # estimated size of the shared tables
        self._left = _WORK_PER_SLICE  # enough to set up an arena
        self._reserve = 0
        self._compiling = False
        self._depth = 0

    @property
    def remaining(self) -> int:
        return self._left + self._reserve

    def start_step(self, allowance: int) -> None:
        self._left = allowance
        self._reserve = 0
        self._compiling = False
        self._depth = 0

    def start_compile(self, allowance: int) -> None:
        self._left = min(allowance, _WORK_PER_SLICE)
        self._reserve = allowance - self._left
        self._compiling = True
        self._depth = 0

    def spend(self, work: int) -> None:
        """Call only where the shared tables are consistent: other threads may run here."""
        self._left -= work
        if self._left < 0:
            self._next_slice()

    def descend(self) -> None:
        """Enter one level of a recursion whose depth the constraint decides. Pair it with `ascend`."""
        self._depth += 1
        if self._depth > 10 * MAX_NESTING:
            raise ConstraintError("the constraint nests too deeply through its references")

    def ascend(self) -> None:
        self._depth -= 1

    def _next_slice(self) -> None:
        reserve = self.remaining
        if reserve < 0:
            limit = "compile_work" if self._compiling else "step_work"
            raise ConstraintError(f"the constraint is too complex: it exceeds the limit {limit}")
        depth = self._depth
        # Compiled code never gives up the GIL by itself, and hosts decode on another thread meanwhile.
        self.lock.release()
        try:
            time.sleep(0)
        finally:
            self.lock.acquire()
        self.start_compile(reserve)
        self._depth = depth
