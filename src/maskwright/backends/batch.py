"""Fills the masks of a batch whose sequences may use different backends."""

from collections.abc import Sequence
from typing import Any, Final, cast

from maskwright.backends.protocol import Matcher
from maskwright.engine import matcher as engine

_ENGINE_TYPES: Final = frozenset({engine.Matcher, type(None)})


def fill_bitmasks(matchers: Sequence[Matcher | None], mask: Any) -> None:
    """Fills row i of `mask` from `matchers[i]`. For None, every token is allowed."""
    if _ENGINE_TYPES.issuperset(map(type, matchers)):
        engine.fill_bitmasks(cast("Sequence[engine.Matcher | None]", matchers), mask)
        return
    engine.fill_bitmasks([matcher if isinstance(matcher, engine.Matcher) else None for matcher in matchers], mask)
    for row, matcher in enumerate(matchers):
        if matcher is not None and not isinstance(matcher, engine.Matcher):
            matcher.fill_bitmask(mask, row)
