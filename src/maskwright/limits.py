"""Every limit on what a constraint may cost, and the meter that enforces the limits on work."""

import time
from dataclasses import dataclass, fields
from typing import Final

from mypy_extensions import i64, mypyc_attr

from maskwright.errors import ConstraintError
from maskwright.locks import ENGINE_LOCK

IS_COMPILED: Final = not __file__.endswith(".py")

# Fixed limits. Compiled recursion runs on the C stack, so depths have a ceiling.
MAX_NESTING: Final = 400  # the most that `Limits.nesting` may be, and the depth of any value
MAX_REFERENCE_DEPTH: Final = 2000
MAX_TERM_DEPTH: Final = 800  # operations on a regular language, inside one another
MAX_LARK_LEVELS: Final = 20  # grammars and template arguments inside one another
MAX_COUNT: Final = (1 << 32) - 1  # of a repeat in a regex, a grammar or a tag
MAX_GROUP_TEXTS: Final = 256  # that the group of a backreference can match
MAX_GROUP_LENGTH: Final = 100  # of each, in characters
MAX_JSON_CONTAINERS: Final = 500_000  # the objects and arrays of a schema or tag, a shared one each time it occurs
MAX_NUMBER_DIGITS: Final = 1000  # in a schema, on either side of the point
MAX_MULTIPLE_CASES: Final = 128  # that the values of `multipleOf` combine into
MAX_MARKER_BYTES: Final = 200  # of reasoning
MAX_CHOICES: Final = 1_000_000
MAX_TEXT_CHARACTERS: Final = 1 << 28  # refused by the constructors, before any `Limits` is known


@dataclass(frozen=True)
class Limits:
    """A unit of work is one automaton, parser or schema state built: about a microsecond."""

    compile_work: int = 1_500_000
    step_work: int = 1_500_000
    constraint_bytes: int = 12 << 20  # parser states that one constraint keeps for reuse
    shared_bytes: int = 96 << 20  # automata and token sets that all constraints of a vocabulary share
    source_bytes: int = 32 << 20  # the size of a constraint as it is written
    nesting: int = 200
    sequence_work: int = 15_000_000  # all the slow steps of one sequence together
    sequence_bytes: int = 1 << 30  # the states that one sequence adds

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 <= getattr(self, field.name) < 1 << 62:
                raise ValueError(f"the limit {field.name} cannot be {getattr(self, field.name)}")
        if self.nesting > MAX_NESTING:
            raise ValueError(f"the limit nesting can be at most {MAX_NESTING}")


DEFAULT_LIMITS: Final = Limits()

_COMPILE_SLICE: Final = 2000
_STEP_SLICE: Final = 10_000
# Work is counted, so that a verdict does not depend on the machine. Time only catches what the count misses.
_MAX_NANOSECONDS_PER_WORK: Final = 2000 if IS_COMPILED else 40_000
_MIN_NANOSECONDS: Final = 1_000_000_000


def too_deep(what: str, levels: int) -> str:
    return f"{what} nests more than {levels} levels deep: it exceeds the limit nesting"


def _too_complex(limit: str) -> ConstraintError:
    return ConstraintError(f"the constraint is too complex: it exceeds the limit {limit}")


@mypyc_attr(acyclic=True)
class Account:
    """What one sequence has left. Only steps that outlast a slice pay for work, so a long output never runs out."""

    def __init__(self, limits: Limits) -> None:
        self.step_work: i64 = limits.step_work
        self._work: i64 = limits.sequence_work
        self._nbytes: i64 = limits.sequence_bytes

    def charge_work(self, work: i64) -> None:
        self._work -= work
        if self._work < 0:
            raise _too_complex("sequence_work")

    def charge_bytes(self, nbytes: i64) -> None:
        self._nbytes -= nbytes
        if self._nbytes < 0:
            raise _too_complex("sequence_bytes")


class Meter:
    """Counts the work of the one operation that holds `lock`, and ends it at its allowance."""

    def __init__(self) -> None:
        self.lock = ENGINE_LOCK
        self.limits = DEFAULT_LIMITS  # of the compile that is running
        self.nbytes = 0  # estimated size of the shared tables
        self._left: i64 = DEFAULT_LIMITS.compile_work  # for setting up an arena
        self._reserve: i64 = 0
        self._compiling = False
        self._depth: i64 = 0
        self._account: Account | None = None
        self._deadline: i64 = 0  # in this thread's CPU time; set when the first slice ends

    @property
    def remaining(self) -> int:
        return self._left + self._reserve

    def start_step(self, allowance: i64, account: Account | None = None) -> None:
        self._left = allowance if allowance < _STEP_SLICE else _STEP_SLICE
        self._reserve = allowance - self._left
        self._compiling = False
        self._depth = 0
        self._account = account
        self._deadline = 0

    def start_compile(self, limits: Limits, allowance: i64) -> None:
        self.start_step(allowance)
        self.limits = limits
        self._compiling = True
        self._cut_slice(allowance, _COMPILE_SLICE)

    def spend(self, work: int) -> None:
        """Call only where the shared tables are consistent: other threads may run here."""
        self._left -= work if work < 1 << 40 else 1 << 40
        if self._left < 0:
            self._next_slice()

    def charge(self, work: int) -> None:
        """`spend`, where other threads must not run. The next `spend` checks the allowance."""
        self._left -= work

    def descend(self) -> None:
        """Enter one level of a recursion whose depth the constraint decides. Pair it with `ascend`."""
        self._depth += 1
        if self._depth > MAX_REFERENCE_DEPTH:
            raise ConstraintError(
                f"the constraint nests too deeply: it exceeds the limit of {MAX_REFERENCE_DEPTH:,} levels through"
                " references"
            )

    def ascend(self) -> None:
        self._depth -= 1

    def _cut_slice(self, remaining: i64, size: i64) -> None:
        self._left = remaining if remaining < size else size
        self._reserve = remaining - self._left

    def _next_slice(self) -> None:
        """Compiled code never gives up the GIL by itself, and hosts serve on other threads meanwhile."""
        remaining = self._left + self._reserve
        now = time.thread_time_ns()
        if self._deadline == 0:
            self._deadline = min(now + max(int(remaining) * _MAX_NANOSECONDS_PER_WORK, _MIN_NANOSECONDS), 1 << 62)
        if remaining < 0 or now > self._deadline:
            self._cut_slice(-1, 0)
            raise _too_complex("compile_work" if self._compiling else "step_work")
        if self._compiling:
            self._let_others_work()
            self._cut_slice(remaining, _COMPILE_SLICE)
        else:
            if self._account is not None:
                self._account.charge_work(_STEP_SLICE - self._left)
            time.sleep(0)  # the lock stays: a step leaves marks on shared lexemes
            self._cut_slice(remaining, _STEP_SLICE)

    def _let_others_work(self) -> None:
        limits, depth, deadline = self.limits, self._depth, self._deadline
        self.lock.release()
        try:
            time.sleep(0)
        finally:
            self.lock.acquire()
        self.start_compile(limits, 0)
        self._depth = depth
        self._deadline = deadline
