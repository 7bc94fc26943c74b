"""maskwright, through its public interface."""

from collections.abc import Callable
from functools import partial
from typing import Any

import maskwright as mw
from benchmarks.cases import Case
from benchmarks.engines.base import Accept, Bitmask, Engine, Fill
from benchmarks.tokenizers import Tokenizer
from maskwright.backends.protocol import Backend


class MaskwrightEngine(Engine):
    def __init__(self, tokenizer: Tokenizer, backend: str = "native") -> None:
        super().__init__(tokenizer)
        self.description = "compiled" if mw.COMPILED else "INTERPRETED"
        self.vocabulary = mw.Vocabulary.from_tokenizer(tokenizer.original, eos_token_ids=[tokenizer.eos_token_id])
        self.compiler: Backend = mw.Compiler(self.vocabulary, backend, disk_cache=False)
        self.constructors: dict[str, Callable[..., Any]] = {
            "json": mw.JsonSchema,
            "regex": mw.Regex,
            "choice": mw.Choice,
            "gbnf": mw.Gbnf,
            "lark": mw.Lark,
            "structural_tag": mw.StructuralTag,
        }

    def prepare(self, case: Case) -> Any:
        return case.spec

    def compile(self, case: Case, source: Any) -> Any:
        return self.compiler.compile(self.constructors[case.kind](source, **case.options))

    def warm(self, compiled: Any) -> None:
        compiled.warm()

    def start(self, compiled: Any) -> Any:
        return compiled.matcher()

    def bind(self, matcher: Any) -> tuple[Fill, Accept]:
        return partial(matcher.fill_bitmask, self.mask, 0), matcher.accept

    def bind_batch(self, matchers: list[Any], mask: Bitmask, threads: int) -> Fill:
        return partial(mw.fill_bitmasks, matchers, mask)
