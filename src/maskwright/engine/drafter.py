"""Likely next tokens, for the model to verify in one pass."""

from typing import Final

from maskwright.engine.arena import Arena
from maskwright.engine.cursor import Cursor
from maskwright.engine.draft_guesses import CONTEXT_BYTES, Guesses
from maskwright.engine.draft_json import Habits, JsonScan
from maskwright.engine.draft_ngrams import Ngrams
from maskwright.engine.draft_reasons import Draft
from maskwright.engine.drafts import PromptIndex
from maskwright.vocabulary import Vocabulary

_BYTES_PER_TOKEN: Final = 5  # more than most texts have, so that a draft seldom falls short of its limit
_MOST_BYTES: Final = 4096
_EXPECTED_OUTPUT_BYTES: Final = 512
_HABITS_KEY: Final = ("draft habits",)


class Drafter:
    """What has been learnt from the first `token_count` tokens of one output. Hold the arena's lock."""

    def __init__(self, vocabulary: Vocabulary, arena: Arena) -> None:
        self.token_count = 0
        self._vocabulary = vocabulary
        self._scan = JsonScan(_shared_habits(arena), {}, {}, True)
        self._ngrams = Ngrams(_EXPECTED_OUTPUT_BYTES)
        self._tail = b""
        self._no_prompt: PromptIndex | None = None

    def draft(self, cursor: Cursor, limit: int, prompt: PromptIndex | None) -> Draft:
        """About `limit` tokens' worth that the grammar allows at `cursor`."""
        vocabulary = self._vocabulary
        tokens = cursor.output.tokens
        added = vocabulary.decode(tokens[self.token_count :])
        self.token_count = len(tokens)
        self._scan.feed(added)
        self._ngrams.extend(added)
        self._tail = (self._tail + added)[-CONTEXT_BYTES:]
        if prompt is None:
            prompt = self._no_prompt = self._no_prompt or PromptIndex(vocabulary, [])
        last_token = vocabulary.decode(tokens[-1:])
        guesses = Guesses(cursor, self._scan.copy(), prompt, self._ngrams, self._tail, last_token)
        return guesses.write(min(_BYTES_PER_TOKEN * (limit + 3), _MOST_BYTES))


def _shared_habits(arena: Arena) -> Habits:
    found = arena.shared.get(_HABITS_KEY)
    if not isinstance(found, Habits):
        found = arena.shared[_HABITS_KEY] = Habits()
    return found
