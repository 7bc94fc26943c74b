"""llguidance, writing masks through a raw pointer."""

import json
from functools import partial
from typing import Any

import llguidance

from benchmarks.cases import Case
from benchmarks.engines.base import Accept, Bitmask, Engine, Fill, UnsupportedError
from benchmarks.tokenizers import Tokenizer


class LlguidanceEngine(Engine):
    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self.description = llguidance.__version__
        self.vocabulary = llguidance.LLTokenizer.from_tiktoken(  # type: ignore[attr-defined]
            encoder=tokenizer.ordinary_ids,
            special_tokens=tokenizer.special_ids,
            pattern=tokenizer.split_pattern,
            eos_token=tokenizer.eos_token_id,
            n_vocab=tokenizer.size,
        )
        self.mask_address = self.mask.ctypes.data

    def prepare(self, case: Case) -> Any:
        if case.kind == "structural_tag":
            return _struct_tags(case.spec)
        return json.dumps(case.spec, ensure_ascii=False) if case.kind == "choice" else super().prepare(case)

    def compile(self, case: Case, source: Any) -> Any:
        if case.kind == "structural_tag":
            grammar = llguidance.StructTag.to_grammar(source, assume_special=False)
        else:
            grammar = llguidance.grammar_from(case.kind, source)  # type: ignore[arg-type]
        matcher = llguidance.LLMatcher(self.vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def start(self, compiled: Any) -> Any:
        # A matcher is also the compiled grammar, and keeps its lexer tables over a reset.
        compiled.reset()
        return compiled

    def bind(self, matcher: Any) -> tuple[Fill, Accept]:
        return partial(matcher.unsafe_compute_mask_ptr, self.mask_address, self.mask.nbytes), matcher.consume_token

    def bind_batch(self, matchers: list[Any], mask: Bitmask, threads: int) -> Fill:
        rows = [(matcher, row) for row, matcher in enumerate(matchers)]
        fill = llguidance.LLExecutor(threads).unsafe_compute_mask_ptr
        return partial(fill, rows, mask.ctypes.data, mask[0].nbytes, len(mask))


def _struct_tags(spec: dict[str, Any]) -> list[llguidance.StructTag]:
    """llguidance's tags say one thing: free text, with JSON between markers after a trigger."""
    if "structures" in spec:
        triggers = spec["triggers"]
        tags = [(tag["begin"], tag["schema"], tag["end"]) for tag in spec["structures"]]
    elif _is_json_after_triggers(spec["format"]):
        triggers = spec["format"]["triggers"]
        tags = [(tag["begin"], tag["content"]["json_schema"], tag["end"]) for tag in spec["format"]["tags"]]
    else:
        raise UnsupportedError("only JSON in triggered tags is supported")
    return [
        llguidance.StructTag(trigger=trigger, begin=begin, grammar=schema, end=end)
        for begin, schema, end in tags
        for trigger in triggers
        if begin.startswith(trigger)
    ]


def _is_json_after_triggers(form: dict[str, Any]) -> bool:
    return (
        form["type"] == "triggered_tags"
        and not any(form.get(option) for option in ("at_least_one", "stop_after_first", "excludes"))
        and all(
            tag["content"]["type"] == "json_schema" and tag["content"].get("style", "json") == "json"
            for tag in form["tags"]
        )
    )
