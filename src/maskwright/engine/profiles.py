"""One walk that serves every count of a counted lexeme, and every allowance of a token budget."""

from typing import Any, Final

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i32, i64

from maskwright.engine.free_runs import FreeRuns
from maskwright.engine.frontiers import Frontier, Frontiers, Split
from maskwright.engine.token_sets import MAX_LISTED_IDS
from maskwright.engine.walks import Survey, Walk

_MANY_SPANS: Final = 4000  # from here on, one pass over all tokens is quicker than going span by span


class Profile:
    """A finished survey: any test of (state, characters read) picks its tokens without another walk."""

    def __init__(self, frontiers: Frontiers, runs: FreeRuns, frontier: Frontier, state: i64, safe_count: int) -> None:
        survey = Survey(safe_count, frontiers.trie.longest)
        walk = Walk(frontiers, runs, survey)
        walk.run(frontier, state)
        self._frontiers = frontiers
        self._spans = walk.spans
        self._groups = survey.groups
        self.states = survey.states  # per group; the first is always kept
        self.counts = survey.counts
        self._exits = frontiers.grouped(walk.exits, survey.exit_counts)
        self._longest_exit: int = max(survey.exit_counts) if len(walk.exits) != 0 else 0
        self._windows: dict[tuple[int, int], Frontier] = {}
        self._insides: dict[bytes, Split] = {}
        self._splits: dict[tuple[bytes, Frontier | None], Split] = {}
        self._token_groups: Any = None
        if frontier is frontiers.root and len(self._groups) > _MANY_SPANS:
            self._list_by_token()
        frontiers.meter.nbytes += 8 * len(self._spans) + 1000

    def _list_by_token(self) -> None:
        """Replace the spans by the group of each token; one past the last group if it has none."""
        spans, groups, sorted_ids = self._spans, self._groups, self._frontiers.trie.sorted_ids
        by_token = np.full(8 * self._frontiers.sets.row_bytes, len(self.states), np.int32)
        listed = vec[i32](by_token)
        for index in range(len(groups)):
            for rank in range(i64(spans[2 * index]), i64(spans[2 * index + 1])):
                listed[i64(sorted_ids[rank])] = groups[index]
        self._token_groups = np.frombuffer(memoryview(listed), np.int32).astype(np.intp)
        self._spans = self._groups = vec[i32]()
        self._frontiers.meter.nbytes += self._token_groups.nbytes

    def select(self, kept_groups: bytes, least: int, most: int) -> Split:
        """The tokens of the kept groups, and the exits after `least` to `most` characters."""
        exits = self._window(least, min(most, self._longest_exit))
        found = self._splits.get((kept_groups, exits))
        if found is None:
            inside = self._inside(kept_groups)
            found = self._splits[kept_groups, exits] = Split(inside.bits, inside.ids, exits)
        return found

    def _inside(self, kept_groups: bytes) -> Split:
        found = self._insides.get(kept_groups)
        if found is None:
            by_spans = self._token_groups is None
            found = self._insides[kept_groups] = self._of_spans(kept_groups) if by_spans else self._of_all(kept_groups)
        return found

    def _of_spans(self, kept_groups: bytes) -> Split:
        spans = vec[i32]()
        groups, all_spans = self._groups, self._spans
        stop: i32 = -1
        for index in range(len(groups)):
            if kept_groups[i64(groups[index])] != 0:
                if all_spans[2 * index] != stop:
                    spans = append(append(spans, all_spans[2 * index]), 0)
                stop = spans[len(spans) - 1] = all_spans[2 * index + 1]
        return self._frontiers.split_of_spans(spans, None)

    def _of_all(self, kept_groups: bytes) -> Split:
        self._frontiers.meter.spend(len(self._token_groups) >> 10)
        is_kept = np.frombuffer(kept_groups + b"\0", np.uint8).take(self._token_groups)
        if np.count_nonzero(is_kept) <= MAX_LISTED_IDS:
            return self._frontiers.split(vec[i32](np.flatnonzero(is_kept).astype(np.int32)), None)
        return Split(self._frontiers.sets.of_flags(is_kept), vec[i32](), None)

    def _window(self, least: int, most: int) -> Frontier | None:
        if least > most:
            return None
        found = self._windows.get((least, most))
        if found is None:
            found = self._windows[least, most] = self._frontiers.counted(self._exits, least, most)
        return found
