"""What the benchmarks ask of an engine."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.cases import Case
from benchmarks.tokenizers import Tokenizer

Bitmask = NDArray[np.int32]
Fill = Callable[[], object]
Accept = Callable[[int], object]


class UnsupportedError(Exception):
    """The engine has no way to express this case."""


class Engine(ABC):
    """`bind` hands out the engine's own methods, so that no adapter code runs inside a timed step."""

    description: str

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.mask: Bitmask = np.zeros((1, tokenizer.mask_words), np.int32)

    def prepare(self, case: Case) -> Any:
        """The case's constraint in the form that the engine reads fastest. Not timed."""
        return json.dumps(case.spec, ensure_ascii=False) if case.kind in ("json", "structural_tag") else case.spec

    @abstractmethod
    def compile(self, case: Case, source: Any) -> Any:
        """Compile what `prepare` returned; any exception is a refusal."""

    def warm(self, compiled: Any) -> None:  # noqa: B027
        """Precompute masks, if the engine has a call for that."""

    @abstractmethod
    def start(self, compiled: Any) -> Any:
        """A matcher at the start of the text."""

    @abstractmethod
    def bind(self, matcher: Any) -> tuple[Fill, Accept]:
        """The calls of one step. The first one writes `self.mask`."""

    def allows_end(self, matcher: Any) -> bool:
        """Whether the text may end here, asked right after a fill."""
        end = self.tokenizer.eos_token_id
        return bool(self.mask[0, end >> 5] >> (end & 31) & 1)

    def bind_batch(self, matchers: list[Any], mask: Bitmask, threads: int) -> Fill:
        """The call that fills one row of `mask` for each matcher."""
        raise UnsupportedError("no batch call")
