"""xgrammar, with its masks either precompiled or made on first use."""

import json
from functools import partial
from importlib.metadata import version
from typing import Any

import torch
import xgrammar

from benchmarks.cases import Case
from benchmarks.engines.base import Accept, Bitmask, Engine, Fill
from benchmarks.tokenizers import Tokenizer

# Without a limit the compiler keeps every grammar, which would only inflate its peak memory.
CACHE_LIMIT_BYTES = 1 << 30


class XgrammarEngine(Engine):
    def __init__(self, tokenizer: Tokenizer, lazy: bool) -> None:
        super().__init__(tokenizer)
        self.description = version("xgrammar")
        tokens = [b""] * tokenizer.size  # an empty token is a special one
        for token, token_id in tokenizer.ordinary_ids.items():
            tokens[token_id] = token
        vocabulary = xgrammar.TokenizerInfo(tokens, stop_token_ids=[tokenizer.eos_token_id])
        self.compiler = xgrammar.GrammarCompiler(
            vocabulary, max_threads=1, cache_limit_bytes=CACHE_LIMIT_BYTES, enable_dynamic_compilation=lazy
        )
        self.tensor = torch.from_numpy(self.mask)

    def prepare(self, case: Case) -> Any:
        if case.kind == "choice":
            return "root ::= " + " | ".join(json.dumps(option, ensure_ascii=False) for option in case.spec)
        if case.kind == "structural_tag" and "structures" in case.spec:
            items = [xgrammar.StructuralTagItem(**structure) for structure in case.spec["structures"]]
            return xgrammar.StructuralTag.from_legacy_structural_tag(items, case.spec["triggers"]).model_dump_json()
        return super().prepare(case)

    def compile(self, case: Case, source: Any) -> Any:
        match case.kind:
            case "json":
                any_order = case.options.get("key_order") == "any"
                return self.compiler.compile_json_schema(source, strict_mode=False, any_order=any_order)
            case "regex":
                return self.compiler.compile_regex(source)
            case "lark":
                return self.compiler.compile_lark(source)
            case "structural_tag":
                return self.compiler.compile_structural_tag(source)
            case _:
                return self.compiler.compile_grammar(source)

    def start(self, compiled: Any) -> Any:
        return xgrammar.GrammarMatcher(compiled)

    def bind(self, matcher: Any) -> tuple[Fill, Accept]:
        return partial(matcher.fill_next_token_bitmask, self.tensor, 0), matcher.accept_token

    def bind_batch(self, matchers: list[Any], mask: Bitmask, threads: int) -> Fill:
        fill = xgrammar.BatchGrammarMatcher(threads).batch_fill_next_token_bitmask
        return partial(fill, matchers, torch.from_numpy(mask))
