"""What drafts may copy from a prompt."""

import re
from typing import Final

from maskwright.engine.draft_ngrams import Ngrams
from maskwright.vocabulary import Vocabulary

_QUESTION_BYTES: Final = 2048
_BACKGROUND_BYTES: Final = 4096
_MOST_PHRASES: Final = 48
_MOST_WORDS: Final = 8
_NEAR_BYTES: Final = 24
_STEM_BYTES: Final = 5
_SHORT_WORD_BYTES: Final = 2

_NAME_WORD: Final = rb"[A-Z][\w\x80-\xff]*(?:[-&/][\w\x80-\xff]+)*"
_PHRASE: Final = re.compile(
    rb"""(?<!\w)(?P<quote>['"`])(?P<quoted>[^\n"\\]{1,120}?)(?P=quote)(?!\w)"""
    rb"|(?<![\w.])(?P<number>-?(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?)"
    rb"|(?<!\w)(?P<name>" + _NAME_WORD + rb"(?: (?:of )?" + _NAME_WORD + rb")*)"
)
_SENTENCE_ENDS: Final = (b"\n", b". ", b"? ", b"! ")
# Lower case, with a space for every other ASCII byte, so that "new_york" finds "New York" at the same offset.
_FOLDED: Final = bytes([byte if byte >= 0x80 or chr(byte).isalnum() else 0x20 for byte in range(256)]).lower()
_LIST_PUNCTUATION: Final = b" ,'\"`"
_QUOTES: Final = b"'\"`"


def fold(text: bytes) -> bytes:
    return text.translate(_FOLDED)


class Phrase:
    """A number, a quotation or a name in the question: something that a value is likely to be."""

    def __init__(self, text: bytes, start: int, stop: int, is_number: bool, repeats: int) -> None:
        self.text = text
        self.folded = fold(text)
        self.opening = text if is_number else b'"' + text  # as a JSON value
        self.start = start
        self.stop = stop
        self.is_number = is_number
        self.repeats = repeats  # how many earlier phrases read the same


class PromptIndex:
    """Make one per request. Only n-grams come from the whole prompt; all else looks at a bounded end of it."""

    def __init__(self, vocabulary: Vocabulary, token_ids: list[int]) -> None:
        text = vocabulary.decode(token_ids)
        self.ngrams = Ngrams(len(text))
        self.ngrams.extend(text)
        start, stop = _last_message(vocabulary, token_ids, text)
        start = max(start, stop - _QUESTION_BYTES)
        # The question first, since a search takes the first place that it finds.
        self._near = b"\n" + text[start:stop] + b"\n" + text[max(start - _BACKGROUND_BYTES, 0) : start] + b"\n"
        self._folded = fold(self._near)
        self._question = self._folded[: stop - start + 2]
        self.phrases = _find_phrases(self._near[: len(self._question)])

    def _places_of(self, name: bytes) -> list[int]:
        """For each word of `name`, where the question first has it or one that starts alike, or -1."""
        places: list[int] = []
        for word in fold(name).split()[:_MOST_WORDS]:
            is_short = len(word) <= _SHORT_WORD_BYTES
            places.append(self._question.find(b" " + word + b" " if is_short else b" " + word[:_STEM_BYTES]))
        return places

    def mention(self, name: bytes) -> float:
        """The share of the words of `name` that the question has."""
        places = self._places_of(name)
        return 1 - places.count(-1) / len(places) if places else 0.0

    def unused_phrases(self, values: list[bytes]) -> list[Phrase]:
        """Those that are not among `values`, which are folded."""
        counts: dict[bytes, int] = {}
        for value in values if self.phrases else []:
            counts[value] = counts.get(value, 0) + 1
        return [phrase for phrase in self.phrases if counts.get(phrase.folded, 0) <= phrase.repeats]

    def listed_after(self, values: list[bytes], unused: list[Phrase]) -> Phrase | None:
        """The one of `unused` that the question lists right after the latest of `values`."""
        for index in range(1, len(self.phrases) if values else 0):
            before, phrase = self.phrases[index - 1], self.phrases[index]
            if before.folded == values[-1] and phrase in unused:
                between = self._near[before.stop : phrase.start]
                if between.strip(_LIST_PUNCTUATION) in (b"", b"and", b"or"):
                    return phrase
        return None

    def nearest_to(self, name: bytes, phrases: list[Phrase]) -> Phrase | None:
        """The one that stands by a word of `name`. Values more often follow their names than precede them."""
        best: Phrase | None = None
        least = _NEAR_BYTES
        for place in self._places_of(name) if phrases else []:
            for phrase in phrases if place >= 0 else []:
                distance = phrase.start - place if place < phrase.start else 4 * abs(place - phrase.stop) + 8
                if distance < least:
                    best, least = phrase, distance
        return best

    def rest_of(self, beginning: bytes) -> bytes | None:
        """What completes the quotation, phrase or word that starts with `beginning`, if the prompt has one."""
        folded = fold(beginning)
        for phrase in self.phrases:
            if not phrase.is_number and phrase.folded.startswith(folded):
                return phrase.text[len(folded) :]
        start = self._folded.find(b" " + folded) + 1
        if start == 0:
            return None
        near = self._near
        rest = start + len(folded)
        if near[start - 1] in _QUOTES:
            stop = near.find(near[start - 1 : start], rest, rest + 64)
            if stop >= 0:
                return near[rest:stop]
        return near[rest : max(self._folded.find(b" ", rest), rest)]


def _last_message(vocabulary: Vocabulary, token_ids: list[int], text: bytes) -> tuple[int, int]:
    """The last stretch between special tokens that has several words, which role headers have not."""
    start = stop = len(text)
    for index in range(len(token_ids) - 1, -1, -1):
        spelling = vocabulary.tokens[token_ids[index]]
        if spelling is not None:
            start -= len(spelling)
        elif b" " in text[start:stop].strip():
            break
        else:
            stop = start
    return start, stop


def _find_phrases(question: bytes) -> list[Phrase]:
    phrases: list[Phrase] = []
    counts: dict[bytes, int] = {}
    for match in _PHRASE.finditer(question):
        kind: str = match.lastgroup or ""
        start, stop = match.span(kind)
        if kind == "name" and question.endswith(_SENTENCE_ENDS, 0, start):
            start = question.find(b" ", start, stop) + 1 or stop  # this capital only starts a sentence
        text = question[start:stop].replace(b",", b"") if kind == "number" else question[start:stop]
        if text and text != b"I":
            phrases.append(Phrase(text, start, stop, kind == "number", counts.get(fold(text), 0)))
            counts[fold(text)] = phrases[-1].repeats + 1
    return phrases[-_MOST_PHRASES:]
