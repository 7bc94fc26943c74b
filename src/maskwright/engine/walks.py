"""Walks of the token trie with one lexeme. They are the slow steps, so the arena keeps every result."""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i32, i64, mypyc_attr

from maskwright.automata.automaton import ACCEPTING, BETWEEN_CHARACTERS, DEAD, FINAL, UNKNOWN
from maskwright.engine.free_runs import ENDLESS, FreeRuns
from maskwright.engine.frontiers import Frontier, Frontiers, Split

_NODES_WORTH_LEARNING: Final = 150  # in a subtree, before a state's free run is worked out
_RANK: Final = (1 << 32) - 1  # fields of `Subtrees.records`
_HEIGHT: Final = (1 << 28) - 1


def split_by_literal(frontiers: Frontiers, frontier: Frontier, text: bytes) -> Split:
    trie = frontiers.trie
    ids = vec[i32]()
    ends = vec[i32]()
    for entry in frontier.entries(frontier.slot(text[0])):
        node = i64(entry)
        read: i64 = 1
        while node >= 0:
            ids = trie.add_tokens_at(ids, node)
            if read == len(text):
                if trie.has_children(node):
                    ends = append(ends, i32(node))
                break
            node = trie.child(node, text[read])
            read += 1
    return frontiers.split(ids, frontiers.below(ends) if len(ends) != 0 else None)


class Survey:
    """Groups the tokens of a walk by where they end: the state, and the characters begun.

    Group 0 holds the subtrees that were taken whole, since they can end at any count from `safe_count` on.
    """

    def __init__(self, safe_count: i64, longest_token: i64) -> None:
        self.safe_count = safe_count
        self.states = vec[i32]([0])  # per group
        self.counts = vec[i32]([0])
        self.groups = vec[i32]()  # per span of the walk
        self.exit_counts = vec[i32]()  # per exit of the walk
        self._blank_row = vec[i32]([0] * (longest_token + 1))
        self._rows: dict[int, int] = {}  # where a state's groups stand in `_by_count`
        self._by_count = vec[i32]()
        self._last_state: i64 = -1
        self._last_row: i64 = 0

    def group(self, state: i64, count: i32) -> i32:
        if state != self._last_state:
            self._last_state = state
            self._last_row = self._rows.setdefault(state, len(self._by_count))
            if self._last_row == len(self._by_count):
                self._by_count = extend(self._by_count, self._blank_row)
        slot = self._last_row + i64(count)
        if self._by_count[slot] == 0:
            self._by_count[slot] = i32(len(self.states))
            self.states = append(self.states, i32(state))
            self.counts = append(self.counts, count)
        return self._by_count[slot]


@mypyc_attr(acyclic=True)
class Findings:
    """What a walk found in one subtree."""

    def __init__(self, spans: vec[i32], exits: vec[i32], finals: vec[i32], reach: i64) -> None:
        self.spans = spans
        self.exits = exits
        self.finals = finals
        self.reach = reach


class Walk:
    """Runs an automaton state over a frontier.

    An exit is a node just after a place where the lexeme can end. It is left out when all its tokens stay
    inside the lexeme anyway, which keeps the exits of a loop small. A survey keeps more, as a count may stop them.
    """

    def __init__(self, frontiers: Frontiers, runs: FreeRuns, survey: Survey | None) -> None:
        self.frontiers = frontiers
        self.automaton = runs.automaton
        self.runs = runs
        self.survey = survey
        self.spans = vec[i32]()  # the tokens that stay inside: pairs of a start and a stop in the trie's order
        self.exits = vec[i32]()
        self.finals = vec[i32]()
        self.reach: i64 = 0
        self._visited: i64 = 0
        blank = vec[i32]([0] * (frontiers.trie.longest + 2))
        self._path_states = blank  # by bytes read
        self._path_nodes = blank[:]
        self._path_counts = blank[:]

    def run(self, frontier: Frontier, state: i64) -> None:
        for slot in range(len(frontier.labels)):
            if self.automaton.step(state, frontier.labels[slot]) != DEAD:
                for entry in frontier.entries(slot):
                    self._subtree(i64(entry), state)

    def run_from_root(self, state: i64, known: dict[int, Findings]) -> None:
        """Many states fall back into one loop after a byte, as text does after half a marker: they share subtrees."""
        root = self.frontiers.root
        for slot in range(len(root.labels)):
            target = self.automaton.step(state, root.labels[slot])
            if target == DEAD:
                continue
            entry = i64(root.nodes[slot])
            key = target << 8 | slot
            found = known.get(key)
            if found is None and not self._is_worth_sharing(entry, target):
                self._subtree(entry, state)
                continue
            if found is None:
                apart = Walk(self.frontiers, self.runs, None)
                apart._subtree(entry, state)
                found = known[key] = Findings(apart.spans, apart.exits, apart.finals, apart.reach)
                self.automaton.meter.nbytes += 300 + 4 * (len(found.spans) + len(found.exits) + len(found.finals))
            if len(found.spans) != 0:
                self._add_span(found.spans[0], found.spans[1], 0)
                self.spans = extend(self.spans, found.spans[2:])
            self.exits = extend(self.exits, found.exits)
            self.finals = extend(self.finals, found.finals)
            self.reach = max(self.reach, found.reach)

    def _is_worth_sharing(self, entry: i64, state: i64) -> bool:
        """A large subtree, entered in a loop."""
        trie = self.frontiers.trie
        is_large = i64(trie.ends[entry]) - entry >= _NODES_WORTH_LEARNING
        return is_large and self.runs.is_known(state, True) and i64(self.runs.lengths[state]) > trie.longest

    def split(self) -> Split:
        if len(self.spans) == 0 and len(self.exits) == 0:
            return self.frontiers.nothing
        split = self.frontiers.split_of_spans(self.spans, self.frontiers.of(self.exits))
        split.reach = self.reach
        split.finals = self.finals
        return split

    def _subtree(self, entry: i64, start: i64) -> None:
        records = self.frontiers.subtrees.records
        automaton, runs, survey = self.automaton, self.runs, self.survey
        table, flags, shortest = automaton.table, automaton.flags, automaton.shortest
        states, nodes, counts = self._path_states, self._path_nodes, self._path_counts
        safe_count: i64 = ENDLESS if survey is None else survey.safe_count
        states[0] = i32(start)
        above = (records[4 * entry] >> 36) - 1
        listed: i64 = 1  # the path's exits are listed up to this many bytes
        visited: i64 = 0
        reach = self.reach
        # The tokens from this rank on stay inside, and are of this group.
        span_start = i32(records[4 * entry + 1] & _RANK)
        span_group: i32 = 0
        # The free run of the latest state that was asked about.
        run_state: i64 = DEAD
        run_length: i64 = 0
        run_rest: i64 = 0
        low_misfits: i64 = 0
        high_misfits: i64 = 0
        node = entry
        stop = records[4 * entry + 1] >> 32
        while node < stop:
            visited += 1
            shape = records[4 * node]
            place = records[4 * node + 1]
            read = (shape >> 36) - above
            end = place >> 32
            first = i32(place & _RANK)
            source = i64(states[read - 1])
            state = i64(table[(source << 8) + (shape & 255)])
            if state == UNKNOWN:
                state = automaton.fill(source, shape & 255)
                table, flags, shortest = automaton.table, automaton.flags, automaton.shortest
            if listed >= read and read > 1:
                listed = read - 1
            if state != DEAD and safe_count > 0:
                if state != run_state and runs.is_known(state, end - node >= _NODES_WORTH_LEARNING):
                    run_state, run_length, run_rest = state, i64(runs.lengths[state]), i64(runs.rests[state])
                    low_misfits, high_misfits = ~runs.low_classes[state], ~runs.high_classes[state]
                    if run_length == 0 or (survey is not None and run_length != ENDLESS):  # a minimum may not be met
                        run_length = -1
                height = shape >> 8 & _HEIGHT
                if (
                    state == run_state
                    and height <= run_length
                    and records[4 * node + 2] & low_misfits == 0
                    and records[4 * node + 3] & high_misfits == 0
                    and (survey is None or read + height + run_rest <= safe_count)
                ):
                    if read + height + run_rest > reach:
                        reach = read + height + run_rest
                    if span_group != 0:
                        self._add_span(span_start, first, span_group)
                        span_start, span_group = first, 0
                    node = end
                    continue
            nodes[read] = i32(node)
            if state == DEAD or survey is not None:
                while listed < read:
                    if flags[i64(states[listed])] & ACCEPTING != 0:
                        self._add_exit(listed)
                    listed += 1
                if state == DEAD:
                    if span_start < first:
                        self._add_span(span_start, first, span_group)
                    span_start = i32(records[4 * end + 1] & _RANK)
                    node = end
                    continue
            states[read] = i32(state)
            if read + i64(shortest[state]) > reach:
                reach = read + i64(shortest[state])
            if flags[state] & FINAL != 0:
                self.finals = append(append(self.finals, i32(node)), i32(read))
            node += 1
            if survey is not None:
                counts[read] = counts[read - 1] + (1 if flags[source] & BETWEEN_CHARACTERS != 0 else 0)
                if i64(first) < records[4 * node + 1] & _RANK:  # a token ends here
                    group = survey.group(state, counts[read])
                    if group != span_group:
                        self._add_span(span_start, first, span_group)
                        span_start, span_group = first, group
        self._add_span(span_start, i32(records[4 * stop + 1] & _RANK), span_group)
        self.reach = reach
        self._visited += visited
        if self._visited >= 1 << 10:
            automaton.meter.spend(self._visited >> 6)
            self._visited = 0

    def _add_span(self, start: i32, stop: i32, group: i32) -> None:
        if start == stop:
            return
        last = len(self.spans) - 1
        survey = self.survey
        if last > 0 and self.spans[last] == start and (survey is None or survey.groups[last >> 1] == group):
            self.spans[last] = stop
        else:
            self.spans = append(append(self.spans, start), stop)
            if survey is not None:
                survey.groups = append(survey.groups, group)

    def _add_exit(self, read: i64) -> None:
        self.exits = append(self.exits, self._path_nodes[read + 1])
        survey = self.survey
        if survey is not None:
            survey.exit_counts = append(survey.exit_counts, self._path_counts[read])
