"""Read cases from a JSON-lines file or a JSONSchemaBench checkout."""

import json
import lzma
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Case:
    """A constraint, with texts that it must accept and texts that it must reject."""

    id: str
    kind: str
    spec: Any
    accept: list[str]
    reject: list[str]
    options: dict[str, Any] = field(default_factory=dict)


def read_cases(
    path: Path, every: int = 1, offset: int = 0, limit: int | None = None, kinds: list[str] | None = None
) -> list[Case]:
    """Of the cases of those kinds, every `every`th from `offset` on, and at most `limit`."""
    cases = _read_checkout(path) if path.is_dir() else _read_lines(path)
    of_kind = (case for case in cases if not kinds or case.kind in kinds)
    chosen = list(islice(islice(of_kind, offset, None, every), limit))
    if not chosen:
        raise ValueError(f"no cases were selected from {path}")
    return chosen


def _read_lines(path: Path) -> Iterator[Case]:
    open_text: Any = lzma.open if path.suffix == ".xz" else open
    with open_text(path, "rt", encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                yield Case(row["id"], row["kind"], row["spec"], row["accept"], row["reject"], row.get("options", {}))
            except (json.JSONDecodeError, KeyError, TypeError) as error:
                raise ValueError(f"{path}, line {number}, is not a case: {error!r}") from None


def _read_checkout(folder: Path) -> Iterator[Case]:
    for file in sorted((folder / "maskbench" / "data").glob("*.json")):
        content = json.loads(file.read_bytes())
        texts: dict[bool, list[str]] = {True: [], False: []}
        for test in content.get("tests", []):
            texts[test["valid"]].append(json.dumps(test["data"], ensure_ascii=False))
        yield Case(file.stem, "json", content["schema"], texts[True], texts[False])
