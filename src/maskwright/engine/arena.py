"""Everything that the constraints of one vocabulary share: terms, lexemes, and how they split the tokens.

Its ids cannot be freed one by one. A full arena is replaced, and lives on only while matchers use it.
"""

from __future__ import annotations

from typing import Any, Final

from librt.vecs import vec
from mypy_extensions import i32, i64

from maskwright.automata import encoding, ranges
from maskwright.automata.automaton import ACCEPTING, DEAD, FINAL, Automaton, Script
from maskwright.automata.encoding import CLOSING_QUOTE
from maskwright.automata.term import UNBOUNDED, Chars, Concat, Repeat, Sized, Term, plus
from maskwright.engine.exclusion import Closers
from maskwright.engine.free_runs import FreeRuns
from maskwright.engine.frontiers import Frontier, Frontiers, Split
from maskwright.engine.grammar import EMPTY, NEVER, Expr, chain
from maskwright.engine.lexemes import Literal, Regular, WholeToken
from maskwright.engine.mask_rows import MaskRows
from maskwright.engine.profiles import Profile
from maskwright.engine.token_sets import TokenSets
from maskwright.engine.walks import Findings, Walk
from maskwright.limits import Meter
from maskwright.vocabulary.subtrees import Subtrees
from maskwright.vocabulary.trie import TokenTrie

_MAX_LITERAL_BYTES: Final = 64  # a literal's states are its suffixes, so long ones are cut up
_LEXEME_BYTES: Final = 250
_MAX_TOKENS_TO_SEARCH: Final = 1000


class Tables:
    """What is worked out once per vocabulary, and outlives its arenas."""

    def __init__(self, tokens: list[bytes | None], end_tokens: tuple[int, ...], special: dict[str, int]) -> None:
        self.tokens = tokens
        self.end_tokens = end_tokens
        self.special_tokens = special
        self.trie = TokenTrie(tokens)
        self.subtrees = Subtrees(self.trie)
        self.usable_bytes = bytes([byte for byte in range(256) if bytes([byte]) in self.trie.child_labels])
        characters = ranges.SCALAR_VALUES
        if not any(0x80 <= byte < 0xC0 for byte in self.trie.child_labels[: self.trie.child_starts[1]]):
            # No token begins inside a character, so only characters that stand whole in tokens can be written.
            characters = ranges.of("".join(set(b" ".join(filter(None, tokens)).decode(errors="ignore"))))
        self.utf8 = encoding.utf8(self.usable_bytes, characters)
        self.json_string = encoding.json_string(self.usable_bytes, characters)
        self.spells_everything = self.utf8.reachable == ranges.SCALAR_VALUES
        self.spells_printable_ascii = set(range(0x20, 0x7F)).issubset(self.usable_bytes)
        # Real tokenizers have each byte, or each character, as a token of its own.
        self.can_strand = len(tokens) <= _MAX_TOKENS_TO_SEARCH and any(
            bytes([byte]) not in tokens for byte in self.usable_bytes
        )
        self.lease: Lease | None = None


class Lease:
    """Held by whoever may still use the arena.

    Dead grammars refer to it too, in cycles, and the collector knows nothing of its size: so the last lease empties it.
    """

    def __init__(self, arena: Arena) -> None:
        self.arena = arena

    def __del__(self) -> None:
        self.arena.release()


class Arena:
    """Hold `meter.lock` while you use it."""

    def __init__(self, tables: Tables) -> None:
        self.tokens = tables.tokens
        self.end_tokens = tables.end_tokens
        self.special_tokens = tables.special_tokens
        self.trie = tables.trie
        self.spells_everything = tables.spells_everything
        self.spells_printable_ascii = tables.spells_printable_ascii
        self.can_strand = tables.can_strand
        self.meter = Meter()
        self.text = Script(tables.utf8, self.meter)
        self.json = Script(tables.json_string, self.meter)  # the inside of JSON strings
        self.closing_quote = self.json.terms.one_of(self.json.terms.sets.of((CLOSING_QUOTE, CLOSING_QUOTE + 1)))
        self.automaton = Automaton(self.meter)
        self.sets = TokenSets(len(tables.tokens), self.meter)
        self.rows = MaskRows(self.sets.row_bytes)
        self.frontiers = Frontiers(self.trie, tables.subtrees, self.sets, self.meter)
        self._runs = FreeRuns(self.automaton)
        self.is_retired = False
        self.stamp: i64 = 0
        self.shared: dict[object, object] = {}  # for front ends, by a key that starts with their own tag
        self.allowances: dict[int, int] = {}
        self.closers: dict[Split, Closers] = {}
        self._state_splits: dict[int, Split] = {}
        self._findings: dict[int, Findings] = {}
        self._profiles: dict[tuple[int, int, int], Profile] = {}
        self._literals: dict[bytes, Literal] = {}
        self._lexemes: dict[int, Expr] = {}
        self._counted: dict[tuple[int, int, int], Regular] = {}
        self._whole_tokens: dict[frozenset[int], Expr] = {}
        self._token_counts: dict[bytes, int] = {}
        self._completion_costs: dict[tuple[int, int], int] = {}

    def release(self) -> None:
        tables: list[dict[Any, Any]] = [self.shared, self.allowances, self.closers, self._state_splits, self._findings]
        tables += [self._profiles, self._literals, self._lexemes, self._counted, self._whole_tokens]
        for table in [*tables, self._token_counts, self._completion_costs]:
            table.clear()
        self.frontiers.release()
        self.sets.release()
        self.automaton.release()
        for script in (self.text, self.json):
            script.release()

    def can_spell(self, text: bytes) -> bool:
        return self.spells_everything or self.text.terms.can_spell(text.decode(errors="ignore"))

    def literal(self, text: bytes) -> Expr:
        """`text` must be something that the vocabulary can spell."""
        if 0 < len(text) <= _MAX_LITERAL_BYTES:
            return self.short_literal(text)
        starts = range(0, len(text), _MAX_LITERAL_BYTES)
        return chain([self.short_literal(text[start : start + _MAX_LITERAL_BYTES]) for start in starts])

    def short_literal(self, text: bytes) -> Literal:
        found = self._literals.get(text)
        if found is None:
            found = self._literals[text] = Literal(text)
            self.meter.nbytes += _LEXEME_BYTES
        return found

    def whole_token(self, ids: frozenset[int]) -> Expr:
        """One of the tokens `ids`, which must be in range. End tokens only ever end the text, so they drop out."""
        found = self._whole_tokens.get(ids)
        if found is None:
            usable = ids.difference(self.end_tokens)
            found = WholeToken(usable, self.frontiers.split(vec[i32](sorted(usable)), None)) if usable else NEVER
            self._whole_tokens[ids] = found
            self.meter.nbytes += 100 * len(ids)
        return found

    def lexeme(self, script: Script, term: Term) -> Expr:
        """`term` as one lexeme, or EMPTY or NEVER. `regular.lower_term` also takes long counts out of it."""
        return self.lexeme_at(self.automaton.state_of(script, term))

    def lexeme_at(self, state: i64) -> Expr:
        found = self._lexemes.get(state)
        if found is None:
            found = self._lexemes[state] = NEVER if state == DEAD else self._with_counter_outside(state)
        return found

    def _with_counter_outside(self, state: i64) -> Expr:
        info = self.automaton.info(state)
        terms = info.script.terms
        head = info.term
        tail = terms.empty
        if isinstance(head, Concat) and head.tail is self.closing_quote:
            tail = head.tail
            head = head.head
        if isinstance(head, Sized):
            body, least, most = head.body, head.least, head.most
        elif isinstance(head, Repeat) and isinstance(head.body, Chars) and head.has_wide_counter:
            body, least, most = terms.repeat(head.body, 0, UNBOUNDED), head.least, head.most
        else:
            return self.counted(state, 0, UNBOUNDED)
        uncounted = self.automaton.state_of(info.script, terms.concat(body, tail))
        return self.counted(uncounted, least + tail.shortest, plus(most, tail.shortest))

    def counted(self, state: i64, least: int, most: int) -> Expr:
        flags = self.automaton.flags[state]
        if flags & FINAL != 0 or (most == 0 and flags & ACCEPTING != 0):
            return EMPTY
        if least > 0 and least <= int(self.automaton.shortest[state]):
            least = 0
        key = (int(state), least, most)
        found = self._counted.get(key)
        if found is None:
            found = self._counted[key] = Regular(state, flags & ACCEPTING != 0, least, most)
            self.meter.nbytes += _LEXEME_BYTES
        return found

    def split_by_state(self, frontier: Frontier, state: i64) -> Split:
        key = int(state) << 26 | frontier.id
        found = self._state_splits.get(key)
        if found is None:
            walk = Walk(self.frontiers, self._runs, None)
            if frontier is self.frontiers.root:
                walk.run_from_root(state, self._findings)
            else:
                walk.run(frontier, state)
            found = self._state_splits[key] = walk.split()
            self.meter.nbytes += 100
        return found

    def profile(self, frontier: Frontier, state: i64, safe_count: int) -> Profile:
        """Tokens that can surely end within `safe_count` characters are not told apart."""
        key = (int(state), frontier.id, safe_count)
        found = self._profiles.get(key)
        if found is None:
            found = self._profiles[key] = Profile(self.frontiers, self._runs, frontier, state, safe_count)
        return found

    def token_count(self, text: bytes) -> int:
        """The fewest tokens that spell `text`."""
        found = self._token_counts.get(text)
        if found is None:
            tokens = self.trie.fewest_tokens(text)
            found = self._token_counts[text] = UNBOUNDED if tokens is None else len(tokens)
            self.meter.nbytes += 100 + len(text)
        return found

    def completion_cost(self, state: i64, least: int) -> int:
        key = (int(state), least)
        found = self._completion_costs.get(key)
        if found is None:
            found = self._completion_costs[key] = self.token_count(self.automaton.completion(state, least))
        return found
