"""Writes one draft: forced text, and a guess at each choice, until there is no good guess left."""

from __future__ import annotations

from typing import Final

from maskwright.engine import draft_json
from maskwright.engine import draft_reasons as reasons
from maskwright.engine.cursor import Cursor
from maskwright.engine.draft_json import Container, JsonScan
from maskwright.engine.draft_ngrams import Ngrams
from maskwright.engine.draft_reasons import Draft
from maskwright.engine.drafts import Phrase, PromptIndex, fold
from maskwright.engine.lexemes import Literal, WholeToken

CONTEXT_BYTES: Final = 32
_COPIED_BYTES: Final = 48
_LEAST_MATCH_BYTES: Final = 7  # a shorter n-gram is mostly chance
_SURE_MATCH_BYTES: Final = 16
_LONG_VALUE_WORDS: Final = 4  # from here on a string is prose, and is not expected to end with its phrase
_MOST_OPTIONS: Final = 64
_MOST_EXPANSIONS: Final = 12
_MOST_TRIES: Final = 6
_NUMBER_STARTS: Final = [bytes([byte]) for byte in b"1-023456789"]
_PROSE: Final = b"a Z,"  # where this may come next, anything may


class Guesses:
    """Each guess moves the cursor, or returns False.

    `tail` is the end of the output, whose n-grams are `output`, and `last_token` spells its last token.
    """

    def __init__(
        self, cursor: Cursor, scan: JsonScan, prompt: PromptIndex, output: Ngrams, tail: bytes, last_token: bytes
    ) -> None:
        self._draft = Draft()
        self._cursor = cursor
        self._scan = scan
        self._prompt = prompt
        self._output = output
        self._tail = tail
        self._last_token = last_token
        self._scanned = 0

    def write(self, max_bytes: int) -> Draft:
        cursor = self._cursor
        draft = self._draft
        while len(cursor.text) + len(draft.special_tokens) < max_bytes:
            cursor.write_forced(max_bytes)
            draft.extend(cursor.text, reasons.FORCED)
            self._catch_up()
            container = self._scan.container
            if not (self._plain_text() if container is None else self._json(container)):
                break
            self._catch_up()
        if self._seems_finished():
            draft.add_special_token(cursor.parser.arena.end_tokens[0])
        return draft

    def _seems_finished(self) -> bool:
        cursor = self._cursor
        is_after_json = self._scan.has_closed and self._scan.container is None
        return cursor.parser.is_accepting(cursor.state) and (is_after_json or not cursor.allows(_PROSE))

    def _catch_up(self) -> None:
        if self._scanned < len(self._cursor.text):
            self._scan.feed(self._cursor.text[self._scanned :])
            self._scanned = len(self._cursor.text)

    def _write(self, data: bytes, reason: int) -> bool:
        if not data or not self._cursor.write(data):
            return False
        self._draft.extend(self._cursor.text, reason)
        return True

    def _json(self, container: Container) -> bool:
        scan = self._scan
        expects = scan.expects
        is_in_numbers = expects == draft_json.IN_SCALAR and not container.is_object
        if is_in_numbers and self._copy(self._context(), CONTEXT_BYTES):  # a long list that repeats itself
            return True
        if expects == draft_json.KEY:
            return self._write_gap(container) or self._write(b'"', reasons.LAYOUT) or self._close(container)
        if expects == draft_json.IN_KEY:
            return self._rest_of_key()
        if expects == draft_json.COLON:
            return self._write(b":", reasons.LAYOUT)
        if expects == draft_json.VALUE:
            return self._write_gap(container) or self._value()
        if expects == draft_json.IN_STRING:
            return self._rest_of_string()
        return (expects == draft_json.IN_SCALAR and self._rest_of_number()) or self._separator(container)

    def _write_gap(self, container: Container) -> bool:
        """What is missing of the blank space before a key or a value."""
        scan = self._scan
        if scan.piece and self._draft.last_reason() in (reasons.LAYOUT, reasons.HABIT):
            return False  # the draft has just written it
        if container.is_object and scan.expects == draft_json.VALUE:
            return self._write(self._missing(scan.gap_after_colon()), reasons.LAYOUT)
        gap = scan.gap_before_member(container)
        reason = reasons.LAYOUT
        if container.gap is None:
            if b"\n" in scan.piece:
                gap = gap if gap.startswith(scan.piece) else scan.new_line(container)
            elif self._was_passed_over(b'"') and self._cursor.allows(b'"'):
                gap = gap or scan.new_line(container)
            elif container.parent is None or not container.is_object:
                reason = reasons.HABIT
        missing = self._missing(gap)
        if not missing and reason == reasons.HABIT and container.is_object:
            return self._write(b'"', reason)
        return self._write(missing, reason)

    def _missing(self, gap: bytes) -> bytes:
        written = b"" if self._scan.expects == draft_json.IN_SCALAR else self._scan.piece
        return gap[len(written) :] if gap.startswith(written) else b""

    def _was_passed_over(self, following: bytes) -> bool:
        """Had the model meant to write this next, it would have taken the token that has it too."""
        if self._cursor.text or not self._last_token:
            return False
        tokens = self._cursor.parser.arena.trie.fewest_tokens(self._last_token + following)
        return tokens is not None and len(tokens) == 1

    def _close(self, container: Container) -> bool:
        reason = reasons.CLOSE if self._cursor.allows(b",") else reasons.LAYOUT
        bracket = b"}" if container.is_object else b"]"
        gap = self._missing(self._scan.gap_before_close(container))
        return self._write(gap + bracket, reason) or self._write(bracket, reason)

    def _separator(self, container: Container) -> bool:
        scan = self._scan
        cursor = self._cursor
        if not cursor.text and scan.piece[-1:].isdigit() and self._begun_number() is None:
            self._draft.doubt_next()
        if cursor.allows(b",") and not self._was_passed_over(b","):
            may_close = cursor.allows(b"}" if container.is_object else b"]") or cursor.allows(b"\n")
            reason = self._reason_to_go_on(container) if may_close else reasons.LAYOUT
            if reason != reasons.CLOSE:
                return self._write(b",", reason)
        return self._close(container) or self._write(b",", reasons.LAYOUT)

    def _reason_to_go_on(self, container: Container) -> int:
        """CLOSE if there is none."""
        scan = self._scan
        values = [*scan.values, fold(scan.piece)] if scan.expects == draft_json.IN_SCALAR else scan.values
        unused = self._prompt.unused_phrases(values)
        if not container.is_object:
            if self._prompt.listed_after(values, unused) is not None:
                return reasons.REPEAT
            return reasons.UNUSED_PHRASE if unused and scan.after_container else reasons.CLOSE
        next_key = scan.next_key()
        if next_key is not None:
            return reasons.REPEAT if next_key else reasons.CLOSE
        ahead = self._cursor.fork()
        if not (ahead.write(b"," + scan.gap_before_member(container) + b'"') or ahead.write(b',"')):
            return reasons.CLOSE
        for key in _literals(ahead)[:_MOST_TRIES]:
            if self._prompt.mention(key) > 0:
                return reasons.MENTIONED
            if any(ahead.allows(key + b":" + scan.gap_after_colon() + each.opening) for each in unused[:_MOST_TRIES]):
                return reasons.UNUSED_PHRASE
        return reasons.CLOSE

    def _rest_of_key(self) -> bool:
        written = self._scan.piece
        key = self._scan.next_key()
        if key and key.startswith(written) and self._write(key[len(written) :] + b'"', reasons.REPEAT):
            return True
        keys = _literals(self._cursor)  # in declared order
        if keys:
            return self._write(keys[0], reasons.DECLARED)
        return self._copy(b'"' + written, 0) or (len(written) > 0 and self._write(b'"', reasons.UNKNOWN))

    def _value(self) -> bool:
        if any(self._cursor.allows(first) for first in _NUMBER_STARTS):
            if self._write_phrase(True):
                return True
            firsts = [first for first in _NUMBER_STARTS if self._cursor.allows(first)]
            if len(firsts) == 1:
                return self._write(firsts[0], reasons.DECLARED)
        for opening in (b'"', b"{", b"["):
            if self._write(opening, reasons.LAYOUT):
                return True
        return any(self._write(word, reasons.KEYWORD) for word in (b"true", b"false", b"null"))

    def _write_phrase(self, is_number: bool) -> bool:
        """An unused one: the next of a list, or one that stands by a word of the key, or else the first."""
        scan = self._scan
        prompt = self._prompt
        unused = [phrase for phrase in prompt.unused_phrases(scan.values) if phrase.is_number == is_number]
        end = b"" if is_number else b'"'
        if scan.container is not None and not scan.container.is_object:
            listed = prompt.listed_after(scan.values, unused)
            if listed is not None and self._write(listed.text + end, reasons.REPEAT):
                return True
        near = prompt.nearest_to(scan.key, unused)
        if near is not None and self._write(near.text + end, reasons.BY_ITS_KEY):
            return True
        reason = reasons.NUMBER if is_number else reasons.NAME
        return any(self._write(phrase.text + end, reason) for phrase in unused[:_MOST_TRIES])

    def _begun_number(self) -> Phrase | None:
        scan = self._scan
        phrases = self._prompt.unused_phrases(scan.values) + self._prompt.phrases
        begun = [phrase for phrase in phrases if phrase.is_number and phrase.text.startswith(scan.piece)]
        if len(begun) > 2:
            return self._prompt.nearest_to(scan.key, begun) or begun[0]
        return begun[0] if begun else None

    def _rest_of_number(self) -> bool:
        if self._cursor.text:  # the draft wrote it, and wrote it whole
            return False
        phrase = self._begun_number()
        return phrase is not None and self._write(phrase.text[len(self._scan.piece) :], reasons.COMPLETION)

    def _rest_of_string(self) -> bool:
        written = self._scan.piece
        options = _literals(self._cursor)
        if options:
            return self._choose(written, options)
        if not written:
            return self._write_phrase(False)
        if written.count(b" ") + 1 >= _LONG_VALUE_WORDS:
            if self._copy(self._context(), _LEAST_MATCH_BYTES):
                return True
            return written.endswith(b".") and self._write(b'"', reasons.UNKNOWN)
        rest = self._prompt.rest_of(written)
        if rest is not None and self._write(rest + b'"', reasons.COMPLETION):
            return True
        return self._copy(b'"' + written, len(written) + 1) or self._write(b'"', reasons.UNKNOWN)

    def _plain_text(self) -> bool:
        cursor = self._cursor
        context = self._context()
        options = _literals(cursor)
        last_reason = self._draft.last_reason()
        if self._write(_begun_marker(options, context), reasons.MARKER):
            return True
        after_marker = last_reason in (reasons.FORCED, reasons.MARKER, reasons.DECLARED, reasons.MENTIONED)
        if (after_marker or last_reason in (reasons.LAYOUT, reasons.CLOSE)) and self._seems_finished():
            return False
        is_prose = cursor.allows(_PROSE)
        after_phrase = last_reason in (reasons.NUMBER, reasons.NAME)
        if not is_prose or not context or after_phrase:
            if self._special_token() or (options and self._choose(b"", options)):
                return True
            if not is_prose and (self._write(b"{", reasons.LAYOUT) or self._write(b"[", reasons.LAYOUT)):
                return True
        if after_marker or (not is_prose and not context):
            for phrase in self._prompt.unused_phrases(self._scan.values)[:_MOST_TRIES]:
                if self._write(phrase.text, reasons.NUMBER if phrase.is_number else reasons.NAME):
                    self._scan.values.append(phrase.folded)
                    return True
        return not after_phrase and self._copy(context, _LEAST_MATCH_BYTES)

    def _special_token(self) -> bool:
        """Where the grammar names one, the model writes that rather than its spelling."""
        cursor = self._cursor
        for lexeme in cursor.lexemes():
            if isinstance(lexeme, WholeToken) and len(lexeme.ids) == 1:
                token = min(lexeme.ids)
                if cursor.parser.arena.tokens[token] is None:
                    following = cursor.parser.read_token(cursor.state, token, cursor.output)
                    assert following is not None
                    cursor.state = following
                    self._draft.add_special_token(token)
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
        reason = reasons.LONG_NGRAM if length >= _SURE_MATCH_BYTES else reasons.NGRAM
        if self._write(text, reason):
            return True
        ahead = self._cursor.fork()
        count = 0
        while count < len(text) and ahead.write(text[count : count + 1]):
            count += 1
        return self._write(text[:count], reason)

    def _whole_words(self, options: list[bytes]) -> list[bytes]:
        """Alternatives that start alike share a literal, which ends where they part: follow those to their ends."""
        whole: list[bytes] = []
        pending = options[::-1]
        expansions = 0
        while pending:
            option = pending.pop()
            rests: list[bytes] = []
            if expansions < _MOST_EXPANSIONS and (option[-1:].isalnum() or option.endswith(b"_")):
                expansions += 1
                ahead = self._cursor.fork()
                if ahead.write(option):
                    rests = _literals(ahead)
                    if rests and ahead.parser.is_accepting(ahead.state):
                        whole.append(option)
            if rests:
                pending.extend([option + rest for rest in reversed(rests)])
            else:
                whole.append(option)
        return whole[:_MOST_OPTIONS]

    def _choose(self, written: bytes, options: list[bytes]) -> bool:
        """The literal that the question mentions most, of those that no value has used."""
        best, most = options[0], -1.0
        for option in self._whole_words(options):
            whole = written + option
            score = self._prompt.mention(whole)
            score += score * len(option) / 1000  # a longer mention is less likely to be chance
            if fold(whole.rstrip(b'"')) in self._scan.values:
                score = -0.5
            if score > most:
                best, most = option, score
        return self._write(best, reasons.MENTIONED if most > 0 else reasons.DECLARED)


def _literals(cursor: Cursor) -> list[bytes]:
    return [lexeme.text for lexeme in cursor.lexemes()[:_MOST_OPTIONS] if isinstance(lexeme, Literal)]


def _begun_marker(options: list[bytes], context: bytes) -> bytes:
    """The rest of a marker whose start ends `context`. Free text may still go on, so both are among the options."""
    for rest in options[:_MOST_TRIES]:
        for whole in options[:_MOST_TRIES]:
            if len(rest) < len(whole) and whole.endswith(rest) and context.endswith(whole[: -len(rest)]):
                return rest
    return b""
