"""Walks of the token trie with one lexeme. They are the slow steps, so the arena keeps every result."""

from librt.vecs import append, vec
from mypy_extensions import i32, i64

from maskwright.automata.automaton import ACCEPTING, BETWEEN_CHARACTERS, DEAD, FINAL, UNKNOWN, Automaton
from maskwright.engine.frontiers import Frontier, Frontiers, Split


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
    """Where each token of a walk ends, for lexemes that count characters: its state, and the characters begun."""

    def __init__(self) -> None:
        self.states = vec[i32]()  # beside `Walk.ids`
        self.counts = vec[i32]()
        self.exit_counts = vec[i32]()  # beside `Walk.exits`


class Walk:
    """Runs an automaton state over a frontier.

    An exit is a node just after a place where the lexeme can end. It is left out when all its tokens stay
    inside the lexeme anyway, which keeps the exits of a loop small; a survey keeps all, as a count may stop them.
    """

    def __init__(self, frontiers: Frontiers, automaton: Automaton, survey: Survey | None) -> None:
        self.frontiers = frontiers
        self.automaton = automaton
        self.survey = survey
        self.ids = vec[i32]()
        self.exits = vec[i32]()
        self.finals = vec[i32]()
        self.reach: i64 = 0
        blank = vec[i32]([0] * (frontiers.trie.longest + 2))
        self._path_states = blank  # by bytes read
        self._path_nodes = blank[:]
        self._path_counts = blank[:]

    def run(self, frontier: Frontier, state: i64) -> None:
        for slot in range(len(frontier.labels)):
            if self.automaton.step(state, frontier.labels[slot]) != DEAD:
                for entry in frontier.entries(slot):
                    self.subtree(i64(entry), state)

    def split(self) -> Split:
        if len(self.ids) == 0 and len(self.exits) == 0:
            return self.frontiers.nothing
        split = self.frontiers.split(self.ids, self.frontiers.of(self.exits))
        split.reach = self.reach
        split.finals = self.finals
        return split

    def subtree(self, entry: i64, start: i64) -> None:
        trie = self.frontiers.trie
        labels, depths, ends, firsts, sorted_ids = trie.labels, trie.depths, trie.ends, trie.firsts, trie.sorted_ids
        automaton = self.automaton
        table, flags, shortest = automaton.table, automaton.flags, automaton.shortest
        states, nodes = self._path_states, self._path_nodes
        ids, reach, survey = self.ids, self.reach, self.survey
        states[0] = i32(start)
        above = i64(depths[entry]) - 1
        listed: i64 = 1  # the path's exits are listed up to this many bytes
        visited: i64 = 0
        node = entry
        stop = i64(ends[entry])
        while node < stop:
            visited += 1
            read = i64(depths[node]) - above
            source = i64(states[read - 1])
            state = i64(table[(source << 8) + i64(labels[node])])
            if state == UNKNOWN:
                state = automaton.fill(source, i64(labels[node]))
                table, flags, shortest = automaton.table, automaton.flags, automaton.shortest
            nodes[read] = i32(node)
            if listed >= read and read > 1:
                listed = read - 1
            if state == DEAD or survey is not None:
                while listed < read:
                    if flags[i64(states[listed])] & ACCEPTING != 0:
                        self._add_exit(listed)
                    listed += 1
                if state == DEAD:
                    node = i64(ends[node])
                    continue
                self._survey(node, read, source, state)
            states[read] = i32(state)
            if read + i64(shortest[state]) > reach:
                reach = read + i64(shortest[state])
            if flags[state] & FINAL != 0:
                self.finals = append(append(self.finals, i32(node)), i32(read))
            rank = i64(firsts[node])
            node += 1
            while rank < i64(firsts[node]):
                ids = append(ids, sorted_ids[rank])
                rank += 1
        self.ids = ids
        self.reach = reach
        automaton.meter.spend(visited >> 8)

    def _add_exit(self, read: i64) -> None:
        self.exits = append(self.exits, self._path_nodes[read + 1])
        survey = self.survey
        if survey is not None:
            survey.exit_counts = append(survey.exit_counts, self._path_counts[read])

    def _survey(self, node: i64, read: i64, source: i64, state: i64) -> None:
        survey = self.survey
        assert survey is not None
        count = self._path_counts[read - 1]
        if self.automaton.flags[source] & BETWEEN_CHARACTERS != 0:
            count += 1
        self._path_counts[read] = count
        firsts = self.frontiers.trie.firsts
        for _ in range(i64(firsts[node]), i64(firsts[node + 1])):
            survey.states = append(survey.states, i32(state))
            survey.counts = append(survey.counts, count)


class Profile:
    """A survey, grouped so that any test of (state, characters read) picks its tokens without another walk."""

    def __init__(self, frontiers: Frontiers, automaton: Automaton, frontier: Frontier, state: i64) -> None:
        survey = Survey()
        walk = Walk(frontiers, automaton, survey)
        walk.run(frontier, state)
        self._frontiers = frontiers
        self._ids = walk.ids
        self._groups = survey.states  # overwritten with each token's group
        self.states = vec[i32]()  # per group
        self.counts = vec[i32]()
        known: dict[int, int] = {}
        for index in range(len(walk.ids)):
            key = i64(survey.states[index]) << 24 | i64(survey.counts[index])
            group = known.get(key)
            if group is None:
                group = known[key] = len(known)
                self.states = append(self.states, survey.states[index])
                self.counts = append(self.counts, survey.counts[index])
            self._groups[index] = group
        self._exits = frontiers.grouped(walk.exits, survey.exit_counts)
        self._longest_exit: int = max(survey.exit_counts) if len(walk.exits) != 0 else 0
        self._windows: dict[tuple[int, int], Frontier] = {}
        self._insides: dict[bytes, Split] = {}
        self._splits: dict[tuple[bytes, Frontier | None], Split] = {}
        frontiers.meter.nbytes += 8 * len(walk.ids) + 1000

    def select(self, kept_groups: bytes, least: int, most: int) -> Split:
        """The tokens of the kept groups, and the exits after `least` to `most` characters."""
        exits = self._window(max(least, 1), min(most, self._longest_exit))
        found = self._splits.get((kept_groups, exits))
        if found is None:
            inside = self._inside(kept_groups)
            found = self._splits[kept_groups, exits] = Split(inside.bits, inside.ids, exits)
        return found

    def _inside(self, kept_groups: bytes) -> Split:
        found = self._insides.get(kept_groups)
        if found is None:
            ids = vec[i32]()
            for index in range(len(self._ids)):
                if kept_groups[self._groups[index]] != 0:
                    ids = append(ids, self._ids[index])
            found = self._insides[kept_groups] = self._frontiers.split(ids, None)
        return found

    def _window(self, least: int, most: int) -> Frontier | None:
        if least > most:
            return None
        found = self._windows.get((least, most))
        if found is None:
            found = self._windows[least, most] = self._frontiers.counted(self._exits, least, most)
        return found
