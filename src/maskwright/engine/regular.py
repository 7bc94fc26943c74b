"""Regular languages as grammar: terms, with their long counts taken out, and large sets of literals."""

from bisect import bisect_left

from maskwright.automata.automaton import Script
from maskwright.automata.term import Chars, Concat, Repeat, Sized, Term, Union
from maskwright.automata.terms import factors
from maskwright.engine.arena import Arena
from maskwright.engine.grammar import EMPTY, NEVER, Expr, Lazy, chain, either, loop, sequence


def lower_term(arena: Arena, script: Script, term: Term) -> Expr:
    """Each count inside an automaton is a new state and a walk of the trie, so wide ones become lexemes."""
    if term.has_wide_counter:
        if isinstance(term, Concat):
            return _lower_factors(arena, script, factors(term))
        if isinstance(term, Union):
            plain = script.terms.union([option for option in term.options if not option.has_wide_counter])
            counting = [lower_term(arena, script, option) for option in term.options if option.has_wide_counter]
            return either([arena.lexeme(script, plain), *counting])
        if isinstance(term, Repeat) and not isinstance(term.body, Chars) and not term.body.nullable:
            return loop(lower_term(arena, script, term.body), term.least, term.most)
    return arena.lexeme(script, term)


def _lower_factors(arena: Arena, script: Script, parts: list[Term]) -> Expr:
    if len(parts) == 2 and parts[1] is arena.closing_quote:
        head = parts[0]
        if isinstance(head, Sized) or (isinstance(head, Repeat) and isinstance(head.body, Chars)):
            return arena.lexeme(script, script.terms.sequence(parts))
    lowered: list[Expr] = []
    start = 0
    for index, part in enumerate(parts):
        if part.has_wide_counter:
            lowered.append(arena.lexeme(script, script.terms.sequence(parts[start:index])))
            lowered.append(lower_term(arena, script, part))
            start = index + 1
    lowered.append(arena.lexeme(script, script.terms.sequence(parts[start:])))
    return chain(lowered)


def literal_set(arena: Arena, texts: list[bytes]) -> Expr:
    """Any of `texts` that the vocabulary can spell."""
    usable = sorted(set(texts) if arena.spells_everything else {text for text in texts if arena.can_spell(text)})
    return _from_shared_prefix(arena, usable, 0, len(usable), 0) if usable else NEVER


def _from_shared_prefix(arena: Arena, texts: list[bytes], start: int, stop: int, offset: int) -> Expr:
    first = texts[start]
    if stop == start + 1:
        return arena.literal(first[offset:])
    last = texts[stop - 1]
    shared = offset
    while shared < len(first) and first[shared] == last[shared]:
        shared += 1
    return sequence(arena.literal(first[offset:shared]), _Branch(arena, texts, start, stop, shared))


class _Branch(Lazy):
    """A node of a radix tree: the sorted `texts[start:stop]` agree on `offset` bytes, and then differ."""

    def __init__(self, arena: Arena, texts: list[bytes], start: int, stop: int, offset: int) -> None:
        super().__init__()
        self.arena = arena
        self.texts = texts
        self.start = start
        self.stop = stop
        self.offset = offset

    def build(self) -> Expr:
        options: list[Expr] = []
        start = self.start
        if len(self.texts[start]) == self.offset:
            options.append(EMPTY)
            start += 1
        while start < self.stop:
            # No UTF-8 text holds the byte FF, so this sorts after all that share the next byte.
            stop = bisect_left(self.texts, self.texts[start][: self.offset + 1] + b"\xff", start, self.stop)
            options.append(_from_shared_prefix(self.arena, self.texts, start, stop, self.offset))
            start = stop
        return either(options)

    def shortest(self) -> Expr:
        by_length = sorted(self.texts[self.start : self.stop], key=len)
        return either([self.arena.literal(text[self.offset :]) for text in by_length[:32]])
