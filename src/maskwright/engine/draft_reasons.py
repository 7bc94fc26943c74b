"""A draft's text with the reason for each part, so that a runtime can measure how far to trust each reason."""

from typing import Final

from maskwright.vocabulary import Vocabulary

FORCED: Final = 0
LAYOUT: Final = 1  # punctuation, and blank space as elsewhere in this output
HABIT: Final = 2  # blank space as in earlier outputs
CLOSE: Final = 3  # a closing bracket, though more could come
UNUSED_PHRASE: Final = 4  # a comma, since the question has more to tell
REPEAT: Final = 5  # what followed the last time, or follows in a list in the question
DECLARED: Final = 6  # the first alternative
MENTIONED: Final = 7  # an alternative that the question mentions
KEYWORD: Final = 8
NUMBER: Final = 9  # the question's first unused one
NAME: Final = 10
BY_ITS_KEY: Final = 11  # a phrase that stands by a word of the key
COMPLETION: Final = 12  # of a phrase that the model began
MARKER: Final = 13
NGRAM: Final = 14
LONG_NGRAM: Final = 15
UNKNOWN: Final = 16  # the end of a value that nothing is known about
LAST: Final = 17  # the token that ends a draft may merge with what follows
NO_REASON: Final = -1

# A token's kind has a bit for the reason of each guess that begins in it, or else the reason that it continues.
_WITHIN: Final = 1 << 18  # the guess begins after the token does
_BEFORE_A_CHOICE: Final = 1 << 19  # had the choice gone the other way, this punctuation would be a longer token
_CONTINUED: Final = 20
GUESS_BITS: Final = (1 << _CONTINUED) - 1


class Draft:
    def __init__(self) -> None:
        self.special_tokens: list[tuple[int, int]] = []  # each with its offset in the text
        self._text = b""
        self._starts: list[int] = []
        self._reasons: list[int] = []

    def extend(self, text: bytes, reason: int) -> None:
        """`text` is the whole text so far."""
        if len(text) > len(self._text):
            self._begin(reason)
            self._text = text

    def doubt_next(self) -> None:
        self._begin(UNKNOWN)

    def add_special_token(self, token: int) -> None:
        self.special_tokens.append((token, len(self._text)))

    def last_reason(self) -> int:
        if self.special_tokens and self.special_tokens[-1][1] == len(self._text):
            return MARKER
        return self._reasons[-1] if self._reasons else NO_REASON

    def tokens(self, vocabulary: Vocabulary) -> list[int]:
        """As the tokenizer writes the text."""
        tokens: list[int] = []
        start = 0
        for token, offset in self.special_tokens:
            tokens += vocabulary.encode(self._text[start:offset])
            tokens.append(token)
            start = offset
        return tokens + vocabulary.encode(self._text[start:]) if start < len(self._text) else tokens

    def kinds(self, vocabulary: Vocabulary, tokens: list[int]) -> list[int]:
        """Tokens of one kind are about equally likely to be right. `tokens` are the first of this draft's."""
        kinds: list[int] = []
        offset = 0
        part = 0
        for token in tokens:
            spelling = vocabulary.tokens[token]
            if spelling is None:
                kinds.append(1 << MARKER)
                continue
            start = offset
            offset += len(spelling)
            kind = 0
            while part < len(self._starts) and self._starts[part] < offset:
                if self._reasons[part] > LAYOUT:
                    kind |= 1 << self._reasons[part] | (_WITHIN if self._starts[part] > start else 0)
                part += 1
            if offset == len(self._text) and not self.special_tokens:
                kind |= 1 << LAST
            elif part < len(self._starts) and self._starts[part] == offset and self._reasons[part] in (HABIT, CLOSE):
                kind |= _BEFORE_A_CHOICE if not spelling[-1:].isalnum() else 0
            kinds.append(kind or self._reasons[part - 1] << _CONTINUED)
        return kinds

    def _begin(self, reason: int) -> None:
        self._starts.append(len(self._text))
        self._reasons.append(reason)
