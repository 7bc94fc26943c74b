"""Our own engine as a backend."""

from functools import partial
from typing import Final

from maskwright.engine.constraint import Constraint, lease_arena
from maskwright.errors import ConstraintError
from maskwright.frontends.lower import lower
from maskwright.frontends.specs import ConstraintSpec
from maskwright.limits import DEFAULT_LIMITS, Limits
from maskwright.vocabulary import Vocabulary

_OBJECT_BYTES_PER_BYTE: Final = 6  # a constraint keeps its spec, as Python objects


class NativeBackend:
    def __init__(self, vocabulary: Vocabulary, limits: Limits = DEFAULT_LIMITS) -> None:
        self.vocabulary = vocabulary
        self.limits = limits
        lease_arena(vocabulary, limits)  # builds the token trie now, not during the first request

    def compile(self, spec: ConstraintSpec) -> Constraint:
        size = spec.nbytes
        if size > self.limits.source_bytes:
            raise ConstraintError(f"the constraint has about {size:,} bytes: it exceeds the limit source_bytes")
        return Constraint(self.vocabulary, self.limits, partial(lower, spec), _OBJECT_BYTES_PER_BYTE * size)
