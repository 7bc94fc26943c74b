"""What one sequence has written, for the parts of a grammar that read it back."""

from typing import Final

from maskwright.engine.grammar import Expr, Reflection

SPECIAL_TOKEN_TEXT: Final = b"\xff"  # stands for a special token in the text that a `Reflection` reads


class Output:
    """The tokens of one sequence. Their text is put together only when a `Reflection` asks for it."""

    def __init__(self, vocabulary: list[bytes | None], tokens: list[int], may_share: bool = False) -> None:
        self.tokens = tokens
        self.may_share = may_share  # states that forget the text; a budget cannot work out their cost
        self.notes: dict[int, object] = {}  # by offset: what reflections have read there before
        self._noted: list[tuple[int, int]] = []  # each offset, and the size of the text when it was noted
        self._size = 0
        self._vocabulary = vocabulary
        self._text = bytearray()
        self._spelt = 0

    def text(self) -> bytearray:
        while self._spelt < len(self.tokens):
            self._text += self._vocabulary[self.tokens[self._spelt]] or SPECIAL_TOKEN_TEXT
            self._spelt += 1
        return self._text

    def truncate(self, count: int) -> None:
        while self._spelt > count:
            self._spelt -= 1
            del self._text[len(self._text) - len(self._vocabulary[self.tokens[self._spelt]] or SPECIAL_TOKEN_TEXT) :]
        del self.tokens[count:]
        while self._noted and self._noted[-1][1] > len(self._text):
            del self.notes[self._noted.pop()[0]]

    def note(self, offset: int, stop: int, note: object) -> None:
        """Keep what follows from the text up to `stop`, unless some of that is only being tried."""
        if stop <= self._size:
            self.notes[offset] = note
            self._noted.append((offset, self._size))

    def resolve(self, reflection: Reflection, following: bytes) -> Expr:
        """What `reflection` stands for after this output and `following`."""
        text = self.text()
        size = self._size = len(text)
        text += following
        try:
            return reflection.resolve_for(text, self)
        finally:
            del text[size:]
