"""Our own engine as a backend."""

from functools import partial
from typing import Final

from maskwright.engine.constraint import Constraint, current_arena
from maskwright.frontends.lower import lower
from maskwright.frontends.specs import ConstraintSpec
from maskwright.limits import DEFAULT_LIMITS, Limits
from maskwright.vocabulary import Vocabulary

_OBJECT_BYTES_PER_BYTE: Final = 6  # a constraint keeps its spec, as Python objects


class NativeBackend:
    def __init__(self, vocabulary: Vocabulary, limits: Limits = DEFAULT_LIMITS) -> None:
        self.vocabulary = vocabulary
        self.limits = limits
        current_arena(vocabulary, limits)  # builds the token trie now, not during the first request

    def compile(self, spec: ConstraintSpec) -> Constraint:
        source_bytes = _OBJECT_BYTES_PER_BYTE * _text_length(spec.cache_key())
        return Constraint(self.vocabulary, self.limits, partial(lower, spec), source_bytes)


def _text_length(key: object) -> int:
    if isinstance(key, tuple):
        return sum(map(_text_length, key))
    return len(key) if isinstance(key, (str, bytes)) else 0
