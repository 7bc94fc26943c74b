"""Dead ends in a small vocabulary that has some bytes only inside longer tokens, such as a list of words."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i32

from maskwright.engine.output import Output
from maskwright.engine.parser import Frame, Parser
from maskwright.engine.token_sets import Bits

_MAX_STATES: Final = 300  # a search that gets this far without an end gives the benefit of the doubt


class Reachability:
    """Which states the tokens can take to an end of the text."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self._verdicts: dict[int, bool] = {}

    def usable(self, state: Frame, bits: Bits, ids: vec[i32], output: Output) -> vec[i32]:
        """The tokens of a mask that lead to no dead end."""
        arena = self.parser.arena
        kept: list[int] = []
        for token in sorted({*ids, *[id for id in range(len(arena.tokens)) if bits.contains(id)]}):
            following = state if token in arena.end_tokens else self.parser.read_token(state, token, output)
            if following is not None and self.can_end(following, [*output.tokens, token]):
                kept.append(token)
        return vec[i32](kept)

    def can_end(self, start: Frame, tokens: list[int]) -> bool:
        """`tokens` have led to `start`."""
        parser = self.parser
        if start.id in self._verdicts:
            return self._verdicts[start.id]
        seen = {start.id}
        reached = [(start, tokens)]
        for state, path in reached:  # grows on the way
            if parser.is_accepting(state) or self._verdicts.get(state.id) or len(seen) > _MAX_STATES:
                self._verdicts[start.id] = True
                return True
            output = Output(parser.arena.tokens, path)
            for token in range(len(parser.arena.tokens)):
                following = parser.read_token(state, token, output)
                if following is not None and following.id not in seen and self._verdicts.get(following.id, True):
                    seen.add(following.id)
                    reached.append((following, [*path, token]))
        self._verdicts.update(dict.fromkeys(seen, False))
        return False
