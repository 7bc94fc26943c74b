"""outlines-core, writing masks through a raw pointer."""

import re
from functools import partial
from importlib.metadata import version
from typing import Any

import outlines_core

from benchmarks.cases import Case
from benchmarks.engines.base import Accept, Engine, Fill, UnsupportedError
from benchmarks.tokenizers import Tokenizer


class OutlinesEngine(Engine):
    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self.description = version("outlines-core")
        ids = {token: [token_id] for token, token_id in tokenizer.ordinary_ids.items()}
        self.vocabulary = outlines_core.Vocabulary(tokenizer.eos_token_id, ids)
        self.mask_address = self.mask.ctypes.data

    def compile(self, case: Case, source: Any) -> Any:
        match case.kind:
            case "json":
                pattern = outlines_core.json_schema.build_regex_from_schema(source)
            case "regex":
                pattern = source
            case "choice":
                # Its automaton prefers the first alternative, so a prefix must come after what it starts.
                pattern = "|".join(map(re.escape, sorted(source, key=len, reverse=True)))
            case _:
                raise UnsupportedError(f"{case.kind} is not supported")
        return outlines_core.Index(pattern, self.vocabulary)

    def start(self, compiled: Any) -> Any:
        return outlines_core.Guide(compiled)

    def bind(self, matcher: Any) -> tuple[Fill, Accept]:
        fill = partial(matcher.write_mask_into, self.mask_address, self.mask.size, self.mask.itemsize)
        return fill, partial(matcher.advance, return_tokens=False)
