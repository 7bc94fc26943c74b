"""How many tokens are surely enough to finish from a state, and a completion that takes no more."""

from maskwright.automata.term import UNBOUNDED, plus
from maskwright.engine.grammar import EMPTY, Alternatives, Expr, Lazy, Lexeme, Reflection, Sequence, Undecided
from maskwright.engine.output import SPECIAL_TOKEN_TEXT, Output
from maskwright.engine.parser import Frame, Parser
from maskwright.errors import ConstraintError


class Costs:
    """A cost is a sum over lexemes, each tokenized alone. Tokenizing the whole completion can only save."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.arena = parser.arena
        self.allowances: dict[int, int] = {}  # by frame: with this many tokens to spare, its mask is unchanged
        self._of_frames: dict[int, int] = {parser.end.id: 0}
        self._of_exprs: dict[int, int] = {EMPTY.id: 0}
        self._parts: dict[int, list[Expr]] = {}
        self._choices: dict[int, Expr] = {}

    def of_frame(self, start: Frame) -> int:
        known = self._of_frames
        pending = [start]
        while pending:
            frame = pending[-1]
            below = frame.members or (frame.parent or frame,)
            missing = [other for other in below if other.id not in known]
            if frame.id not in known and missing:
                pending.extend(missing)
                continue
            if frame.id not in known:
                known[frame.id] = plus(self.of_expr(frame.expr), min([known[other.id] for other in below]))
            pending.pop()
        return known[start.id]

    def of_expr(self, start: Expr) -> int:
        known = self._of_exprs
        if start.id not in known:
            found = self._discover(start)
            costs = {expr.id: UNBOUNDED for expr in found}
            changed = True
            while changed:  # a second pass changes something only through recursion
                self.arena.meter.spend(len(found) >> 2)
                changed = False
                for expr in found:
                    changed = self._improve(expr, costs) or changed
            known.update(costs)
        return known[start.id]

    def _discover(self, start: Expr) -> list[Expr]:
        """The expressions of unknown cost that `start` leads to, parts first."""
        found: list[Expr] = []
        seen: set[int] = set()
        pending = [(start, False)]
        while pending:
            expr, is_done = pending.pop()
            if is_done:
                found.append(expr)
            elif expr.id not in seen and expr.id not in self._of_exprs:
                seen.add(expr.id)
                self.arena.meter.spend(24 if isinstance(expr, Lazy) else 5)  # most are built here
                if isinstance(expr, Lexeme):
                    rest = expr.completion(self.arena)
                    self._of_exprs[expr.id] = self.arena.token_count(rest) if isinstance(rest, bytes) else 1
                else:
                    parts = self._parts[expr.id] = _parts_of(expr)
                    pending.append((expr, True))
                    pending.extend([(part, False) for part in parts])
        return found

    def _improve(self, expr: Expr, costs: dict[int, int]) -> bool:
        parts = self._parts[expr.id]
        part_costs = [costs[part.id] if part.id in costs else self._of_exprs[part.id] for part in parts]
        is_choice = isinstance(expr, Alternatives)
        cost = min([UNBOUNDED, *part_costs]) if is_choice else sum(part_costs)
        if cost >= costs[expr.id]:
            return False
        costs[expr.id] = cost
        if is_choice:
            self._choices[expr.id] = parts[part_costs.index(cost)]
        return True

    def completion(self, state: Frame, output: Output) -> list[int]:
        """Tokens that complete the text from `state`: at most `of_frame(state)`."""
        if self.of_frame(state) == UNBOUNDED:
            raise ConstraintError("this vocabulary's tokens cannot spell the shortest completion of the text")
        pieces: list[bytes | int] = []
        frame = state
        while frame is not self.parser.end:
            if frame.members:
                costs = [self.of_frame(member) for member in frame.members]
                frame = frame.members[costs.index(min(costs))]
            else:
                self._write(frame.expr, pieces, output)
                frame = frame.below()
        tokens: list[int] = []
        start = 0
        for index, piece in enumerate([*pieces, -1]):
            if isinstance(piece, int):
                tokens += [*(self.arena.trie.fewest_tokens(_text_of(pieces[start:index])) or []), piece]
                start = index + 1
        return tokens[:-1]

    def _write(self, start: Expr, pieces: list[bytes | int], output: Output) -> None:
        pending = [start]
        while pending:
            expr = pending.pop()
            self.arena.meter.spend(1)
            self.of_expr(expr)
            if isinstance(expr, Lexeme):
                pieces.append(expr.completion(self.arena))
            elif isinstance(expr, Reflection):
                pending.append(output.resolve(expr, _text_of(pieces)))
            elif isinstance(expr, Alternatives):
                pending.append(self._choices[expr.id])
            elif expr is not EMPTY:
                pending.extend(self._parts[expr.id][::-1])


def _parts_of(expr: Expr) -> list[Expr]:
    if isinstance(expr, Sequence):
        return [expr.head, expr.tail]
    if isinstance(expr, Alternatives):
        return expr.options
    if isinstance(expr, Lazy):
        return [expr.shortest()]
    if isinstance(expr, Reflection):
        return [expr.outline()]
    assert isinstance(expr, Undecided)
    return [expr.costliest()]


def _text_of(pieces: list[bytes | int]) -> bytes:
    return b"".join([piece if isinstance(piece, bytes) else SPECIAL_TOKEN_TEXT for piece in pieces])
