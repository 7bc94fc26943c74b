"""Writes one draft: forced text, and a guess at each choice, until there is no good guess left."""

from __future__ import annotations

from typing import Final

from maskwright.engine import draft_json
from maskwright.engine.cursor import Cursor
from maskwright.engine.draft_json import Container, JsonScan
from maskwright.engine.draft_ngrams import Ngrams
from maskwright.engine.drafts import Phrase, PromptIndex, fold
from maskwright.engine.lexemes import Literal, WholeToken

CONTEXT_BYTES: Final = 32
_COPIED_BYTES: Final = 48
_LEAST_MATCH_BYTES: Final = 7  # a shorter n-gram is mostly chance
_LONG_VALUE_WORDS: Final = 4  # from here on a string is prose, and is not expected to end with its phrase
_MOST_OPTIONS: Final = 64
_MOST_TRIES: Final = 6
_PROSE: Final = b"a Z,"  # where this may come next, anything may
_NEAR_BYTES: Final = 24


class Guesses:
    """Each guess moves the cursor, or returns False. `last_token` spells the token that the output ends with."""

    def __init__(
        self, cursor: Cursor, scan: JsonScan, prompt: PromptIndex, output: Ngrams, tail: bytes, last_token: bytes
    ) -> None:
        self.special_tokens: list[tuple[int, int]] = []  # each with its offset in the cursor's text
        self._cursor = cursor
        self._scan = scan
        self._prompt = prompt
        self._output = output
        self._tail = tail
        self._last_token = last_token
        self._scanned = 0
        self._after_marker = False  # the draft ends with text of the grammar's own
        self._after_phrase = False

    def write(self, max_bytes: int) -> None:
        cursor = self._cursor
        while len(cursor.text) + len(self.special_tokens) < max_bytes:
            before = len(cursor.text)
            cursor.write_forced(max_bytes)
            if len(cursor.text) > before:
                self._after_marker = True
            self._catch_up()
            container = self._scan.container
            if not (self._plain_text() if container is None else self._json(container)):
                return
            self._catch_up()

    @property
    def seems_finished(self) -> bool:
        cursor = self._cursor
        is_after_json = self._scan.has_closed and self._scan.container is None
        return cursor.parser.is_accepting(cursor.state) and (is_after_json or not cursor.allows(_PROSE))

    def _catch_up(self) -> None:
        self._scan.feed(self._cursor.text[self._scanned :])
        self._scanned = len(self._cursor.text)

    def _write(self, data: bytes) -> bool:
        return len(data) > 0 and self._cursor.write(data)

    def _json(self, container: Container) -> bool:
        scan = self._scan
        expects = scan.expects
        self._after_marker = self._after_phrase = False
        if expects == draft_json.KEY:
            return self._write_spaced(self._gap_before_member(container), b'"') or self._close(container)
        if expects == draft_json.IN_KEY:
            return self._rest_of_key()
        if expects == draft_json.COLON:
            return self._write(b":")
        if expects == draft_json.VALUE:
            return self._value(scan.gap_after_colon() if container.is_object else self._gap_before_member(container))
        if expects == draft_json.IN_STRING:
            return self._rest_of_string()
        return (expects == draft_json.IN_SCALAR and self._rest_of_number()) or self._separator(container)

    def _gap_before_member(self, container: Container) -> bytes:
        scan = self._scan
        gap = scan.gap_before_member(container)
        if container.gap is not None:
            return gap
        if b"\n" in scan.piece:
            return gap if gap.startswith(scan.piece) else scan.new_line(container)
        if not gap and self._was_passed_over(b'"') and self._cursor.allows(b'"'):
            return scan.new_line(container)
        return gap

    def _was_passed_over(self, following: bytes) -> bool:
        """Had the model meant to write this next, it would have taken the token that has it too."""
        if self._cursor.text or not self._last_token:
            return False
        tokens = self._cursor.parser.arena.trie.fewest_tokens(self._last_token + following)
        return tokens is not None and len(tokens) == 1

    def _write_spaced(self, gap: bytes, text: bytes) -> bool:
        """`text` after what is missing of `gap`, or else after whatever blank space the constraint allows."""
        written = b"" if self._scan.expects == draft_json.IN_SCALAR else self._scan.piece
        missing = gap[len(written) :] if gap.startswith(written) else b""
        return self._write(missing + text) or self._write(text) or self._write(b" " + text)

    def _close(self, container: Container) -> bool:
        return self._write_spaced(self._scan.gap_before_close(container), b"}" if container.is_object else b"]")

    def _separator(self, container: Container) -> bool:
        if not self._was_passed_over(b",") and self._seems_to_go_on(container) and self._write(b","):
            return True
        return self._close(container) or self._write(b",")

    def _seems_to_go_on(self, container: Container) -> bool:
        scan = self._scan
        unused = self._unused_phrases()
        if not container.is_object:
            return len(unused) > 0 and (scan.after_container or self._listed_next(unused) is not None)
        next_key = scan.next_key()
        if next_key is not None:
            return next_key != b""
        ahead = self._cursor.fork()
        gap = scan.gap_before_member(container)
        if not (ahead.write(b"," + gap + b'"') or ahead.write(b',"') or ahead.write(b', "')):
            return False
        keys = _literals(ahead)
        return len(keys) > 0 and (len(unused) > 0 or any(self._prompt.mention(key) > 0 for key in keys))

    def _rest_of_key(self) -> bool:
        scan = self._scan
        next_key = scan.next_key()
        if next_key and next_key.startswith(scan.piece) and self._write(next_key[len(scan.piece) :] + b'"'):
            return True
        keys = _literals(self._cursor)  # in declared order
        if keys:
            return self._write(keys[0])
        return self._copy(b'"' + scan.piece, 0) or (len(scan.piece) > 0 and self._write(b'"'))

    def _value(self, gap: bytes) -> bool:
        for phrase in self._likely_phrases()[:_MOST_TRIES]:
            if phrase.is_number and self._write_spaced(gap, phrase.text):
                return True
        for opening in (b'"', b"{", b"[", b"true", b"false", b"null"):
            if self._write_spaced(gap, opening):
                return True
        if len(gap) > len(self._scan.piece):
            self._write(gap[len(self._scan.piece) :])
        return False

    def _rest_of_number(self) -> bool:
        written = self._scan.piece
        for phrase in self._likely_phrases():
            if phrase.is_number and phrase.text.startswith(written):
                return self._write(phrase.text[len(written) :])
        return False

    def _rest_of_string(self) -> bool:
        written = self._scan.piece
        options = _literals(self._cursor)
        if options:
            return self._write(self._most_mentioned(written, options))
        if not written:
            names = [phrase for phrase in self._likely_phrases() if not phrase.is_number]
            return any(self._write(phrase.text + b'"') for phrase in names[:_MOST_TRIES])
        if written.count(b" ") + 1 >= _LONG_VALUE_WORDS:
            return self._copy(self._context(), _LEAST_MATCH_BYTES) or (written.endswith(b".") and self._write(b'"'))
        rest = self._prompt.rest_of(written)
        if rest is not None and self._write(rest + b'"'):
            return True
        return self._copy(b'"' + written, len(written) + 1) or self._write(b'"')

    def _plain_text(self) -> bool:
        cursor = self._cursor
        context = self._context()
        options = _literals(cursor)
        after_marker, after_phrase = self._after_marker, self._after_phrase
        self._after_marker = self._after_phrase = False
        begun = _begun_marker(options, context)
        if begun:
            return self._write_marker(begun)
        if after_marker and self.seems_finished:
            return False
        is_prose = cursor.allows(_PROSE)
        if not is_prose or not context or after_phrase:
            if self._special_token() or (options and self._write_marker(self._most_mentioned(b"", options))):
                return True
            if not is_prose and (self._write(b"{") or self._write(b"[")):
                return True
        if after_marker or (not is_prose and not context):
            for phrase in self._unused_phrases()[:_MOST_TRIES]:
                if self._write(phrase.text):
                    self._scan.values.append(phrase.folded)
                    self._after_phrase = True
                    return True
        return not after_phrase and self._copy(context, _LEAST_MATCH_BYTES)

    def _write_marker(self, text: bytes) -> bool:
        self._after_marker = True
        return self._write(text)

    def _special_token(self) -> bool:
        """Where the grammar names one, the model writes that rather than its spelling."""
        cursor = self._cursor
        for lexeme in cursor.lexemes():
            if isinstance(lexeme, WholeToken) and len(lexeme.ids) == 1:
                token = min(lexeme.ids)
                spelling = cursor.parser.arena.tokens[token]
                following = None if spelling else cursor.parser.read_token(cursor.state, token, cursor.output)
                if following is not None:
                    cursor.state = following
                    self.special_tokens.append((token, len(cursor.text)))
                    self._after_marker = True
                    return True
        return False

    def _context(self) -> bytes:
        return (self._tail + self._cursor.text)[-CONTEXT_BYTES:]

    def _copy(self, context: bytes, least_match: int) -> bool:
        """What followed the end of `context` in the output or the prompt, as far as it is allowed."""
        length, text = self._output.after(context, _COPIED_BYTES)
        prompt_length, prompt_text = self._prompt.ngrams.after(context, _COPIED_BYTES)
        if prompt_length > length:
            length, text = prompt_length, prompt_text
        if length < min(least_match, CONTEXT_BYTES):
            return False
        if self._scan.container is not None and b'"' in text:
            text = text[: text.find(b'"') + 1]
        if self._write(text):
            return True
        count = 0
        while count < len(text) and self._write(text[count : count + 1]):
            count += 1
        return count > 0

    def _most_mentioned(self, written: bytes, options: list[bytes]) -> bytes:
        best, most = options[0], -1.0
        for option in options:
            whole = written + option
            score = self._prompt.mention(whole)
            score += score * len(option) / 1000  # a longer mention is less likely to be chance
            if fold(whole.rstrip(b'"')) in self._scan.values:
                score = -0.5
            if score > most:
                best, most = option, score
        return best

    def _unused_phrases(self) -> list[Phrase]:
        values = self._values()
        return [phrase for phrase in self._prompt.phrases if values.count(phrase.folded) <= phrase.repeats]

    def _values(self) -> list[bytes]:
        scan = self._scan
        return [*scan.values, fold(scan.piece)] if scan.expects == draft_json.IN_SCALAR else scan.values

    def _listed_next(self, unused: list[Phrase]) -> Phrase | None:
        """The phrase that the question lists right after the latest value."""
        values = self._values()
        before: Phrase | None = None
        for phrase in self._prompt.phrases if values else []:
            is_next = before is not None and before.folded == values[-1] and phrase in unused
            if is_next and before is not None and self._prompt.are_listed_together(before, phrase):
                return phrase
            before = phrase
        return None

    def _likely_phrases(self) -> list[Phrase]:
        """The unused ones in their order, but first the next of a list, or one that stands by a word of the key."""
        scan = self._scan
        unused = [each for each in self._prompt.phrases if scan.values.count(each.folded) <= each.repeats]
        container = scan.container
        best = self._listed_next(unused) if container is not None and not container.is_object else None
        if best is None and len(unused) > 1:
            best = _nearest(unused, self._prompt.places_of(scan.key))
        return unused if best is None else [best, *unused]


def _nearest(phrases: list[Phrase], places: list[int]) -> Phrase | None:
    best: Phrase | None = None
    least = _NEAR_BYTES
    for place in places:
        for phrase in phrases if place >= 0 else []:
            distance = phrase.start - place if place < phrase.start else 4 * (place - phrase.stop) + 8
            if distance < least:
                best, least = phrase, distance
    return best


def _literals(cursor: Cursor) -> list[bytes]:
    return [lexeme.text for lexeme in cursor.lexemes()[:_MOST_OPTIONS] if isinstance(lexeme, Literal)]


def _begun_marker(options: list[bytes], context: bytes) -> bytes:
    """The rest of a marker whose start ends `context`. Free text may still go on, so both are among the options."""
    for rest in options[:_MOST_TRIES]:
        for whole in options[:_MOST_TRIES]:
            if len(rest) < len(whole) and whole.endswith(rest) and context.endswith(whole[: -len(rest)]):
                return rest
    return b""
