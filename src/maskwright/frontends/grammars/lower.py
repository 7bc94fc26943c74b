"""From the text of a grammar to the engine's grammar form. Either gives NEVER if no text matches."""

from maskwright.engine.arena import Arena
from maskwright.engine.grammar import Expr
from maskwright.frontends.grammars.expressions import Lowering
from maskwright.frontends.grammars.gbnf import read_gbnf
from maskwright.frontends.grammars.lark_reader import read_lark
from maskwright.frontends.grammars.lark_rules import plain_rules
from maskwright.frontends.grammars.resolve import Resolver


def lower_gbnf(text: str, arena: Arena) -> Expr:
    return Lowering(arena).expr(Resolver(read_gbnf(text, arena.meter), arena).entry())


def lower_lark(text: str, arena: Arena) -> Expr:
    return Lowering(arena).expr(Resolver(plain_rules(read_lark(text, arena.meter), arena.text.terms), arena).entry())
