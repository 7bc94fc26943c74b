"""Our own engine as a backend."""

from functools import partial

from maskwright.engine.constraint import Constraint, current_arena
from maskwright.frontends.lower import lower
from maskwright.frontends.specs import ConstraintSpec
from maskwright.limits import DEFAULT_LIMITS, Limits
from maskwright.vocabulary import Vocabulary


class NativeBackend:
    def __init__(self, vocabulary: Vocabulary, limits: Limits = DEFAULT_LIMITS) -> None:
        self.vocabulary = vocabulary
        self.limits = limits
        current_arena(vocabulary, limits)  # builds the token trie now, not during the first request

    def compile(self, spec: ConstraintSpec) -> Constraint:
        return Constraint(self.vocabulary, self.limits, partial(lower, spec))
