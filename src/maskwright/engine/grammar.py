"""The one grammar form. Front ends lower to it, lazily where they can.

Every expression but NEVER must match some text, and no rule may call itself before it has read anything,
except as its last part.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from mypy_extensions import i64, mypyc_attr

from maskwright.automata.term import UNBOUNDED, minus
from maskwright.errors import ConstraintError

if TYPE_CHECKING:
    from maskwright.engine.arena import Arena
    from maskwright.engine.frontiers import Frontier, Split
    from maskwright.engine.output import Output

NO_BYTE: Final = -1
MANY_BYTES: Final = -2


class _Counter:
    def __init__(self) -> None:
        self.count = 0


_MADE: Final = _Counter()  # guarded by the engine's lock


@mypyc_attr(acyclic=True)
class Expr:
    def __init__(self) -> None:
        self.id = _MADE.count
        _MADE.count += 1
        self.must_read = False  # a lexeme that cannot end here


@mypyc_attr(acyclic=True)
class Lexeme(Expr):
    """A state of a regular piece of the grammar. The arena makes them."""

    def __init__(self, accepting: bool) -> None:
        super().__init__()
        self.accepting = accepting
        self.must_read = not accepting
        self.stamp: i64 = 0  # scratch for the parser, to find threads that share a lexeme
        self.slot: i64 = 0

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        """Read `data[start:]`, the rest of `token` (-1 for plain text).

        Returns what is left of the lexeme, None if the bytes do not fit in it, and a bit for each
        position strictly between `start` and the end where it could have ended.
        """
        raise NotImplementedError

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        raise NotImplementedError

    def only_byte(self, arena: Arena) -> int:
        """The one byte that can come next, or NO_BYTE or MANY_BYTES."""
        raise NotImplementedError

    def completion(self, arena: Arena) -> bytes | int:
        """A short text that ends the lexeme, or the token that does."""
        raise NotImplementedError

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        """`split`, less the tokens after which the lexeme may need more than `allowance` tokens to end.

        Also returns the allowance from which on nothing is left out.
        """
        raise NotImplementedError


class Sequence(Expr):
    def __init__(self, head: Expr, tail: Expr) -> None:
        super().__init__()
        self.head = head
        self.tail = tail


class Alternatives(Expr):
    def __init__(self, options: list[Expr]) -> None:
        super().__init__()
        self.options = options


class Lazy(Expr):
    """Built when the output first reaches it. Building may exceed a limit, but finds no other error."""

    def __init__(self) -> None:
        super().__init__()
        self.built: Expr | None = None

    def build(self) -> Expr:
        raise NotImplementedError

    def expand(self) -> Expr:
        if self.built is None:
            try:
                self.built = self.build()
            except RecursionError:  # only when interpreted: compiled code counts its own depth
                raise ConstraintError("the constraint nests too deeply") from None
        return self.built

    def shortest(self) -> Expr:
        """A part of this expression with a short text in it. Budgets explore all that it can reach."""
        return self.expand()


class Rule(Lazy):
    """A piece that many places call. Calls at one position share a stack, if callers rank above their callees."""

    def __init__(self, rank: int = 0) -> None:
        super().__init__()
        self.rank = rank


class Loop(Lazy):
    """`body`, `least` to `most` times. With a bound above 1, the body should not match the empty text."""

    def __init__(self, body: Expr, least: int, most: int) -> None:
        super().__init__()
        self.body = body
        self.least = least
        self.most = most

    def build(self) -> Expr:
        is_star = self.least == 0 and self.most == UNBOUNDED
        again = sequence(self.body, self if is_star else loop(self.body, minus(self.least, 1), minus(self.most, 1)))
        return again if self.least > 0 else Alternatives([again, EMPTY])

    def shortest(self) -> Expr:
        return self.expand() if self.least > 0 else EMPTY


class Reflection(Expr):
    """A point where the rest depends on the text so far, such as the keys already used. The text cannot end here."""

    def resolve(self, text: bytearray) -> Expr:
        """What follows `text`, the whole output up to this point."""
        raise NotImplementedError

    def resolve_for(self, text: bytearray, output: Output) -> Expr:
        """`resolve`, for one that needs to know more of the sequence."""
        return self.resolve(text)

    def outline(self) -> Expr:
        """What follows whatever the text was, cut off with `Undecided` where the text begins to matter."""
        raise NotImplementedError

    def usual(self) -> Expr:
        """What is worth warming after it."""
        return self.outline()


class Undecided(Expr):
    """Ends an outline. Tokens that read past it are checked one by one, at every step."""

    def costliest(self) -> Expr:
        """For budgets: takes at least as many tokens to finish as whatever really stands here."""
        raise NotImplementedError


EMPTY: Final = Expr()
NEVER: Final[Expr] = Alternatives([])


def sequence(head: Expr, tail: Expr) -> Expr:
    if head is EMPTY or tail is NEVER:
        return tail
    if tail is EMPTY or head is NEVER:
        return head
    return Sequence(head, tail)


def chain(parts: list[Expr]) -> Expr:
    result = EMPTY
    for part in reversed(parts):
        result = sequence(part, result)
    return result


def either(options: list[Expr]) -> Expr:
    possible = [option for option in options if option is not NEVER]
    if len(possible) > 1:
        return Alternatives(possible)
    return possible[0] if possible else NEVER


def loop(body: Expr, least: int, most: int) -> Expr:
    if body is NEVER and least > 0:
        return NEVER
    if most == 0 or body is EMPTY or body is NEVER:
        return EMPTY
    return body if least == 1 and most == 1 else Loop(body, least, most)
