"""From the tree to pieces: finds every remaining error, and drops what matches nothing in this vocabulary."""

from collections import deque
from typing import Final

from maskwright.automata.ranges import Ranges
from maskwright.automata.term import UNBOUNDED, Term
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import NEVER, Expr
from maskwright.engine.token_limit import limit_tokens
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.grammars import pieces, tree
from maskwright.frontends.grammars.delimited import shortest_match
from maskwright.frontends.grammars.graphs import components, is_cycle
from maskwright.frontends.grammars.markers import marker, special_texts
from maskwright.frontends.grammars.patterns import pattern_term, substring_term
from maskwright.frontends.grammars.pieces import BLANK, NOTHING, Foreign, Piece, Production, Word
from maskwright.frontends.grammars.recursion import fold_cycle, rank_rules
from maskwright.frontends.grammars.token_references import check_end_tokens, token_ids
from maskwright.frontends.grammars.tree import Node, Rules
from maskwright.frontends.schema.lower import lower_schema

_MAX_INLINED_SIZE: Final = 64  # larger rules are called, which also bounds the size and the depth of a piece


class Resolver:
    def __init__(self, rules: Rules, arena: Arena) -> None:
        self._rules = rules
        self._arena = arena
        self._terms = arena.text.terms
        self._special_texts = special_texts(arena)
        self._names = list(rules.bodies)
        self._productions = {name: Production(index) for index, name in enumerate(self._names)}
        self._leaves: dict[Node, Piece] = {}
        self._token_ids: dict[tuple[str, Ranges, bool], frozenset[int]] = {}  # a negated one takes megabytes
        self._end_tokens: list[tree.Tokens] = []

    def entry(self) -> Piece:
        rules = self._rules
        if rules.start not in rules.bodies:
            raise error_in_text(f"the grammar has no rule named {rules.start}", rules.source, 0)
        start = self._productions[rules.start]
        productions = list(self._productions.values())
        edges = [self._callees(body) for body in rules.bodies.values()]
        order = components(edges, [start.index])
        for component in order:
            members = [productions[index] for index in component]
            if is_cycle(edges, component):
                self._resolve_cycle(members, edges)
            else:
                self._resolve(members[0])
            for member in members:
                member.is_recursive = member.is_recursive and member.body.has_calls
                if member.body.size <= _MAX_INLINED_SIZE and not member.is_recursive:
                    member.use = member.body
        if self._end_tokens:
            check_end_tokens(rules, [self._names[index] for part in order for index in part], self._end_tokens)
        rank_rules(productions)
        return start.use

    def _callees(self, body: Node) -> list[int]:
        found: list[int] = []
        for use in tree.names_in(body):
            production = self._productions.get(use.name)
            if production is None:
                raise self._rules.error(f"the rule {use.name} is not defined", use)
            found.append(production.index)
        self._arena.meter.spend(4 + (len(found) >> 2))
        return found

    def _resolve(self, production: Production) -> bool:
        """Returns whether its callers must be built again."""
        before = production.body
        body = production.body = self._piece(self._rules.bodies[self._names[production.index]])
        is_trivial = body is NOTHING or body is BLANK or before is NOTHING or before is BLANK
        has_changed = body is not before if is_trivial else body.nullable != before.nullable
        if has_changed:
            production.use = pieces.call(production)
        return has_changed

    def _resolve_cycle(self, members: list[Production], edges: list[list[int]]) -> None:
        """The least fixed point: a rule matches nothing until it is shown to, and changes at most twice."""
        callers: dict[int, list[Production]] = {member.index: [] for member in members}
        for member in members:
            member.is_recursive = True
            for callee in edges[member.index]:
                if callee in callers:
                    callers[callee].append(member)
        queue = deque(members)
        queued = set(members)
        while queue:
            member = queue.popleft()
            queued.remove(member)
            if self._resolve(member):
                for caller in callers[member.index]:
                    if caller not in queued:
                        queued.add(caller)
                        queue.append(caller)
        fold_cycle(self._terms, members)

    def _piece(self, node: Node) -> Piece:
        self._arena.meter.spend(1)
        if isinstance(node, tree.Name):
            return self._productions[node.name].use
        if isinstance(node, tree.Repeated):
            return pieces.times(self._piece(node.parts[0]), node.least, node.most)
        if isinstance(node, (tree.Series, tree.Either)):
            parts: list[Piece] = []
            for part in node.parts:
                piece = self._piece(part)
                parts.append(piece)
                if isinstance(piece, (pieces.Chain, pieces.Options)):  # its parts will be copied
                    self._arena.meter.spend(len(piece.parts) >> 3)
            return pieces.in_order(parts) if isinstance(node, tree.Series) else pieces.any_of(self._terms, parts)
        if node.parts:
            return self._operation(node)
        found = self._leaves.get(node)
        if found is None:
            found = self._leaves[node] = self._leaf(node)
        return found

    def _leaf(self, node: Node) -> Piece:
        terms = self._terms
        if isinstance(node, tree.Text):
            return self._text(node.text)
        if isinstance(node, tree.Characters):
            return pieces.of_term(terms, terms.chars(node.members))
        if isinstance(node, tree.Pattern):
            return pieces.of_term(terms, pattern_term(terms, node, self._rules.source))
        if isinstance(node, tree.Substring):
            return pieces.atom(terms, substring_term(terms, node.chunks))
        if isinstance(node, tree.Tokens):
            key = (node.name, node.ids, node.negated)
            ids = self._token_ids.get(key)
            if ids is None:
                ids = self._token_ids[key] = token_ids(self._arena, self._rules, node)
            if ids and not node.negated and ids.issubset(self._arena.end_tokens):
                self._end_tokens.append(node)
                return BLANK
            return _foreign(self._arena.whole_token(ids))
        assert isinstance(node, tree.Json)
        try:
            return _foreign(lower_schema(node.spec, self._arena))
        except ConstraintError as error:
            raise self._rules.error(f"in this %json: {error}", node) from None

    def _text(self, text: str) -> Piece:
        if self._special_texts.find_all(text):
            return _foreign(marker(self._arena, text), self._terms.literal(text))
        if not (self._arena.spells_everything and text.isascii()) and not self._terms.can_spell(text):
            return NOTHING
        return Word(text) if text else BLANK

    def _operation(self, node: Node) -> Piece:
        """One of the operations that only regular languages have."""
        terms = self._terms
        if isinstance(node, tree.Shortest):
            return self._piece(shortest_match(self._arena.meter, node))
        operands: list[Term] = []
        for part in node.parts:
            term = pieces.term_of(terms, self._piece(part))
            if term is None:
                cause = "lazy, suffix, max_tokens and max_chars need a regular rule, without recursion or tokens"
                raise self._rules.error(cause, node)
            operands.append(term)
        if isinstance(node, tree.Both):
            return pieces.atom(terms, terms.intersection(operands))
        if isinstance(node, tree.Without):
            return pieces.atom(terms, terms.complement(operands[0]))
        assert isinstance(node, tree.Limited)
        term = terms.sized(operands[0], 0, node.characters)
        if node.tokens == UNBOUNDED:
            return pieces.atom(terms, term)
        if node.tokens == 0 and term.nullable:
            return BLANK
        lexeme = self._arena.lexeme(self._arena.text, terms.without(term, terms.empty) if term.nullable else term)
        return pieces.times(_foreign(limit_tokens(self._arena, lexeme, node.tokens)), 0 if term.nullable else 1, 1)


def _foreign(expr: Expr, term: Term | None = None) -> Piece:
    return NOTHING if expr is NEVER else Foreign(expr, term)
