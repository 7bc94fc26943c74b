"""The less common ways to use a matcher, each on a small and a large input, beside llguidance."""

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import maskwright as mw
from benchmarks.tables import format_table
from benchmarks.tokenizers import VocabularyName, load_tokenizer
from maskwright.frontends.specs import ConstraintSpec

_DRAFT_TOKENS = 4
_ENGLISH = "the harbour pilot counted seven late ferries and wrote their names in a green ledger"
_NON_LATIN = "лоцман считал паромы 港の水先案内人 は七隻の遅れた フェリーを数えた 도선사는 배를 세었다 مرشد الميناء 🚢"

Use = Callable[[mw.Constraint, list[int]], None]


@dataclass(frozen=True)
class Job:
    """llguidance lacks some features; it then gets the nearest job that it can do."""

    name: str
    spec: ConstraintSpec
    text: str
    use: Use
    peer_spec: ConstraintSpec | None = None
    peer_use: Use | None = None


def _replay(constraint: mw.Constraint, tokens: list[int], max_tokens: int | None = None) -> None:
    matcher = constraint.matcher(max_tokens)
    mask = constraint.vocabulary.allocate_bitmask()
    for token in tokens:
        matcher.fill_bitmask(mask, 0)
        if not matcher.accept(token):
            raise RuntimeError("a valid text was rejected")


def _replay_in_budget(constraint: mw.Constraint, tokens: list[int]) -> None:
    _replay(constraint, tokens, len(tokens) + 50)


def _speculate(constraint: mw.Constraint, tokens: list[int]) -> None:
    """vLLM's pattern: validate the drafts, fill and accept each, roll back, and accept those that held."""
    matcher = constraint.matcher()
    mask = constraint.vocabulary.allocate_bitmask(_DRAFT_TOKENS)
    for start in range(0, len(tokens), 2):
        drafts = tokens[start : start + _DRAFT_TOKENS]
        matcher.validate(drafts)
        for row, token in enumerate(drafts):
            matcher.fill_bitmask(mask, row)
            matcher.accept(token)
        matcher.rollback(len(drafts))
        if not all(map(matcher.accept, drafts[:2])):
            raise RuntimeError("a valid text was rejected")


def _process_logits(constraint: mw.Constraint, tokens: list[int]) -> None:
    import torch

    torch.set_num_threads(1)
    processor: Any = mw.LogitsProcessor(constraint)
    history = torch.tensor([[0, *tokens]])
    logits = torch.zeros(1, constraint.vocabulary.size)
    for length in range(1, len(tokens) + 1):
        processor(history[:, :length], logits.zero_())


def _records(tag: str, fields: int, rows: int, words: str) -> tuple[dict[str, Any], str]:
    """A schema for a list of records, and such a list. `tag` makes its keys new to both engines."""
    rng = random.Random(tag)
    kinds: list[dict[str, Any]] = [{"type": "string"}, {"type": "integer"}, {"type": "string", "maxLength": 400}]
    properties = {f"{rng.choice(words.split())}_{tag}{index}": kinds[index % 3] for index in range(fields)}

    def value(kind: dict[str, Any]) -> object:
        return rng.randrange(10**5) if kind["type"] == "integer" else " ".join(rng.sample(words.split(), 6))

    record = {"type": "object", "properties": properties, "required": list(properties)[::2]}
    values = [{key: value(kind) for key, kind in properties.items()} for _ in range(rows)]
    return {"type": "array", "items": record}, json.dumps(values, ensure_ascii=False)


def _tools(count: int) -> tuple[ConstraintSpec, str]:
    calls = [
        (f"<function=tool_{count}_{index}>", *_records(f"t{count}_{index}", 4, 1, _ENGLISH)) for index in range(count)
    ]
    structures = [{"begin": begin, "schema": schema, "end": "</function>"} for begin, schema, _ in calls]
    tag = mw.StructuralTag({"type": "structural_tag", "structures": structures, "triggers": ["<function="]})
    return tag, f"{_ENGLISH} {calls[-1][0]}{calls[-1][2]}</function>"


def _jobs() -> Iterator[Job]:
    for size, fields, rows in (("small", 5, 1), ("large", 50, 20)):
        for name, words, use in (
            ("records", _ENGLISH, _replay),
            ("non-Latin text", _NON_LATIN, _replay),
            ("speculation", _ENGLISH, _speculate),
            ("LogitsProcessor", _ENGLISH, _process_logits),
        ):
            schema, text = _records(f"{name[0]}{fields}", fields, rows, words)
            yield Job(f"{name}, {size}", mw.JsonSchema(schema), text, use)
        schema, text = _records(f"a{fields}", fields, rows, _ENGLISH)
        yield Job(f"any key order, {size}", mw.JsonSchema(schema, "any"), text, _replay, mw.JsonSchema(schema))
        schema, text = _records(f"b{fields}", fields, rows, _ENGLISH)
        yield Job(f"token budget, {size}", mw.JsonSchema(schema), text, _replay_in_budget, peer_use=_replay)
        keys = {f"{word} {index}": index for index, word in enumerate(_ENGLISH.split() * (fields * rows // 15 + 1))}
        yield Job(f"map keys, {size}", mw.JsonSchema({"title": size, "type": "object"}), json.dumps(keys), _replay)
        yield Job(f"tools, {fields * 2}", *_tools(fields * 2), _replay)


def measure_wide(name: VocabularyName) -> str:
    tokenizer = load_tokenizer(name)
    vocabulary = mw.Vocabulary.from_tokenizer(tokenizer.original, [tokenizer.eos_token_id], tokenizer.size)
    compilers = [mw.Compiler(vocabulary, backend, disk_cache=False) for backend in ("native", "llguidance")]

    def milliseconds(compiler: mw.Compiler, spec: ConstraintSpec, use: Use, tokens: list[int]) -> float:
        started = perf_counter()
        use(compiler.compile(spec), tokens)
        return (perf_counter() - started) * 1000

    for compiler in compilers:
        milliseconds(compiler, mw.JsonSchema({"type": "string"}), _process_logits, tokenizer.encode('"a"'))
    table: list[list[str | int | float]] = []
    for job in _jobs():
        tokens = tokenizer.encode(job.text)
        ours = milliseconds(compilers[0], job.spec, job.use, tokens)
        theirs = milliseconds(compilers[1], job.peer_spec or job.spec, job.peer_use or job.use, tokens)
        table.append([job.name, len(tokens), ours, theirs, ours / theirs])
    header = ["job", "tokens", "maskwright", "llguidance", "ratio"]
    return f"# Other uses, {name}\n\nMilliseconds for a compile and the whole text:\n\n{format_table(header, table)}"
