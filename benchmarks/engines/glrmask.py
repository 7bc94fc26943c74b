"""glrmask with its default strategy."""

from functools import partial
from typing import Any

import glrmask

from benchmarks.cases import Case
from benchmarks.engines.base import Accept, Engine, Fill, UnsupportedError
from benchmarks.tokenizers import Tokenizer


class GlrmaskEngine(Engine):
    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self.description = glrmask.__version__
        self.vocabulary = glrmask.Vocab.from_dict(tokenizer.ordinary_ids)  # type: ignore[arg-type]
        self.row = self.mask[0]

    def compile(self, case: Case, source: Any) -> Any:
        match case.kind:
            case "json":
                grammar = glrmask.Grammar.from_json_schema(source)
            case "lark":
                grammar = glrmask.Grammar.from_lark(source)
            case "regex":
                escaped = "\\\\".join(part.replace("\\/", "/").replace("/", "\\/") for part in source.split("\\\\"))
                grammar = glrmask.Grammar.from_lark(f"start: TEXT\nTEXT: /{escaped}/\n")
            case "choice":
                grammar = glrmask.Grammar.from_expr(glrmask.Expr.choice(*map(glrmask.Expr.literal, source)))
            case _:
                raise UnsupportedError(f"{case.kind} is not supported")
        return grammar.compile(self.vocabulary, mask_strategy=glrmask.MaskStrategy.AUTO)

    def start(self, compiled: Any) -> Any:
        return compiled.start()

    def bind(self, matcher: Any) -> tuple[Fill, Accept]:
        return partial(matcher.fill_mask, self.row), matcher.commit_token

    def allows_end(self, matcher: Any) -> bool:
        return bool(matcher.is_accepting())  # it has no end token
