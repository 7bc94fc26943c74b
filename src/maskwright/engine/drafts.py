"""Likely next tokens, for the model to verify in one pass."""

from maskwright.engine.cursor import Cursor
from maskwright.vocabulary import Vocabulary


class PromptIndex:
    """What drafts may copy from. Make one per request."""

    def __init__(self, vocabulary: Vocabulary, token_ids: list[int]) -> None:
        self.text = vocabulary.decode(token_ids)


def likely_text(cursor: Cursor, limit: int, prompt: PromptIndex | None) -> bytes:
    """Text that the constraint allows next and that the model is likely to write, for about `limit` tokens."""
    cursor.write_forced()
    return cursor.text
