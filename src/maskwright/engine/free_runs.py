"""For each automaton state, characters that can follow in any order without killing it."""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i32, i64

from maskwright.automata import ranges, search
from maskwright.automata.automaton import Automaton, Script
from maskwright.automata.charset import CharSet
from maskwright.automata.term import UNBOUNDED, Chars, Complement, Concat, Repeat, Term, Union
from maskwright.automata.terms import Terms
from maskwright.vocabulary.subtrees import classes_within

_NOT_YET_KNOWN: Final = -1
ENDLESS: Final = 1 << 28
_MAX_TERMS_TO_TRY: Final = 24


class _Run:
    """Any `length` of `chars` can follow, and then at most `rest` characters reach the end."""

    def __init__(self, chars: CharSet, length: int, rest: int) -> None:
        self.chars = chars
        self.length = length
        self.rest = rest


class FreeRuns:
    """The runs by state, in the classes of `Subtrees`. A state without one has length 0."""

    def __init__(self, automaton: Automaton) -> None:
        self.automaton = automaton
        self.lengths = vec[i32]()
        self.rests = vec[i32]()
        self.low_classes = vec[i64]()
        self.high_classes = vec[i64]()
        self._classes: dict[tuple[Script, int], tuple[int, int]] = {}

    def is_known(self, state: i64, is_worth_learning: bool) -> bool:
        if state < len(self.lengths) and self.lengths[state] != _NOT_YET_KNOWN:
            return True
        if is_worth_learning:
            self._learn(state)
        return is_worth_learning

    def _learn(self, state: i64) -> None:
        while len(self.lengths) <= state:
            self.lengths = append(self.lengths, _NOT_YET_KNOWN)
            self.rests = append(self.rests, 0)
            self.low_classes = append(self.low_classes, 0)
            self.high_classes = append(self.high_classes, 0)
        info = self.automaton.info(state)
        runs: list[_Run] = []
        if info.term is not None:
            runs = _runs_in(info.script.terms, info.term)
            loops = [move.chars for move in self.automaton.moves(info) if move.target is info.term]
            runs += [_Run(chars, UNBOUNDED, info.term.shortest) for chars in loops]
        self.lengths[state] = 0
        best = 0
        for run in runs:
            low, high = self._classes_of(info.script, run.chars)
            worth = (low.bit_count() + high.bit_count()) * min(run.length, 16)
            if worth > best and run.rest < ENDLESS:
                best = worth
                self.lengths[state] = min(run.length, ENDLESS)
                self.rests[state] = run.rest
                self.low_classes[state] = low
                self.high_classes[state] = high

    def _classes_of(self, script: Script, chars: CharSet) -> tuple[int, int]:
        found = self._classes.get((script, chars.id))
        if found is None:
            escaped = ranges.from_pairs([(code, code) for code in range(128) if not script.root.verbatim[code]])
            found = self._classes[script, chars.id] = classes_within(ranges.difference(chars.bounds, escaped))
        return found


def _runs_in(terms: Terms, start: Term) -> list[_Run]:
    """Those that the form of the term shows."""
    runs: list[_Run] = []
    candidates = [(start, 0)]  # a term that can come first, and the fewest characters after it
    for index in range(_MAX_TERMS_TO_TRY):
        if index == len(candidates):
            break
        term, after = candidates[index]
        if isinstance(term, Concat):
            candidates.append((term.head, after + search.shortest_length(terms, term.tail)))
            if term.head.nullable:
                candidates.append((term.tail, after))
        elif isinstance(term, Union):
            candidates += [(option, after) for option in term.options]
        elif isinstance(term, Repeat) and isinstance(term.body, Chars):
            runs.append(_Run(term.body.chars, term.most, after + term.least))
        elif isinstance(term, Repeat):
            candidates.append((term.body, after + max(term.least - 1, 0) * search.shortest_length(terms, term.body)))
        elif isinstance(term, Complement) and term.body.longest < UNBOUNDED:
            runs.append(_Run(terms.alphabet, UNBOUNDED, after + term.body.longest + 1))
    return runs
