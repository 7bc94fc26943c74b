"""A lexeme that may last only so many tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64, mypyc_attr

from maskwright.engine.frontiers import Frontier, Split
from maskwright.engine.grammar import Expr, Lexeme

if TYPE_CHECKING:
    from maskwright.engine.arena import Arena


def limit_tokens(arena: Arena, lexeme: Expr, tokens: int) -> Expr:
    """After `tokens` tokens, only the shortest way to end `lexeme` is left."""
    if not isinstance(lexeme, Lexeme):
        return lexeme
    if tokens > 0:
        return TokenLimited(lexeme, tokens)
    rest = lexeme.completion(arena)
    return arena.literal(rest) if isinstance(rest, bytes) else lexeme


@mypyc_attr(acyclic=True)
class TokenLimited(Lexeme):
    def __init__(self, inner: Lexeme, tokens: int) -> None:
        super().__init__(inner.accepting)
        self.inner = inner
        self.tokens = tokens

    def read(self, arena: Arena, token: int, data: bytes, start: i64) -> tuple[Expr | None, int]:
        rest, ends = self.inner.read(arena, token, data, start)
        if rest is None:
            return None, ends
        return limit_tokens(arena, rest, self.tokens - 1 if token >= 0 else self.tokens), ends

    def split(self, arena: Arena, frontier: Frontier) -> Split:
        return self.inner.split(arena, frontier)

    def only_byte(self, arena: Arena) -> int:
        return self.inner.only_byte(arena)

    def completion(self, arena: Arena) -> bytes | int:
        return self.inner.completion(arena)

    def split_within(self, arena: Arena, frontier: Frontier, allowance: int) -> tuple[Split, int]:
        return self.inner.split_within(arena, frontier, allowance)
