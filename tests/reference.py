"""Slow, obvious oracles for whole masks, and the helpers that compare the engine with them."""

import random

import numpy as np

import maskwright as mw

BYTES = mw.Vocabulary([bytes([byte]) for byte in range(256)] + [None], eos_token_ids=[256])


def tiny_vocabulary(alphabet, seed, extra=(), count=20, longest=4):
    """Every byte of `alphabet`, random runs of them, one duplicate, a special token and the end token."""
    rng = random.Random(seed)
    singles = sorted(set(alphabet.encode()))
    runs = [bytes(rng.choices(singles, k=rng.randint(2, longest))) for _ in range(count)]
    tokens = [bytes([byte]) for byte in singles] + runs + [runs[0], *extra]
    rng.shuffle(tokens)
    return mw.Vocabulary([*tokens, None, None], eos_token_ids=[len(tokens) + 1])


def compiled(spec, vocabulary=BYTES):
    return mw.Compiler(vocabulary).compile(spec)


def allowed(matcher):
    mask = matcher.vocabulary.allocate_bitmask()
    matcher.fill_bitmask(mask)
    return set(allowed_in(mask).tolist())


def allowed_in(mask):
    return np.flatnonzero(np.unpackbits(mask[0].view(np.uint8), bitorder="little"))


def accepts(constraint, text):
    """Whether the text is complete after its tokens."""
    data = text.encode("utf-8", "surrogatepass")
    tokens = constraint.vocabulary.encode(data)
    matcher = constraint.matcher()
    return constraint.vocabulary.decode(tokens) == data and all(map(matcher.accept, tokens)) and matcher.is_complete


class FiniteLanguage:
    """The reference matcher for a language that can be listed."""

    def __init__(self, texts):
        self.texts = {text.encode() if isinstance(text, str) else text for text in texts}
        self.prefixes = {text[:end] for text in self.texts for end in range(len(text) + 1)}

    def is_prefix(self, text):
        return text in self.prefixes

    def is_complete(self, text):
        return text in self.texts


class ByteByByte:
    """The engine fed single bytes, which uses none of the code that splits tokens."""

    def __init__(self, constraint):
        self.constraint = constraint
        self.ids = {token[0]: id for id, token in enumerate(constraint.vocabulary.tokens) if token and len(token) == 1}
        self.matchers = {b"": constraint.matcher()}

    def _after(self, text):
        if text not in self.matchers:
            before = self._after(text[:-1])
            matcher = before and before.fork()
            self.matchers[text] = matcher if matcher and matcher.accept(self.ids[text[-1]]) else None
        return self.matchers[text]

    def is_prefix(self, text):
        return self._after(text) is not None

    def is_complete(self, text):
        return self._after(text).is_complete


def check_masks(constraint, reference, seed, walks=6, steps=14):
    """Walk at random, and compare every mask and every verdict of `accept` with `reference`."""
    rng = random.Random(seed)
    vocabulary = constraint.vocabulary
    for _ in range(walks):
        matcher = constraint.matcher()
        text = b""
        for _ in range(steps):
            going_on = [id for id, token in enumerate(vocabulary.tokens) if token and reference.is_prefix(text + token)]
            expected = {*going_on, *(vocabulary.eos_token_ids if reference.is_complete(text) else ())}
            wrong = [vocabulary.tokens[id] for id in allowed(matcher) ^ expected]
            assert not wrong, f"after {text!r} the mask is wrong about {wrong}"
            assert {id for id in range(vocabulary.size) if matcher.validate([id])} == expected, text
            forced = matcher.forced_text()
            assert reference.is_prefix(text + forced)
            assert all(vocabulary.tokens[id][: len(forced)] == forced[: len(vocabulary.tokens[id])] for id in going_on)
            if not going_on:
                break
            token = rng.choice(going_on)
            assert matcher.accept(token)
            text += vocabulary.tokens[token]


def random_text(constraint, rng, max_tokens=None, patience=40):
    """The text of a random walk over masks. Punctuation is favoured more and more; None if it will not end."""
    vocabulary = constraint.vocabulary
    closers = [id for text in b'"}],:0' for id in vocabulary.encode(bytes([text]))]
    matcher = constraint.matcher(max_tokens=max_tokens)
    mask = vocabulary.allocate_bitmask()
    tokens = []
    while not matcher.is_terminated:
        if max_tokens is None and len(tokens) > 8 * patience:
            return None
        matcher.fill_bitmask(mask)
        favoured = [id for id in [*vocabulary.eos_token_ids, *closers] if mask[0, id >> 5] >> (id & 31) & 1]
        is_hurried = favoured and rng.random() < 0.3 + len(tokens) / patience * 0.3
        tokens.append(int(rng.choice(favoured if is_hurried and rng.random() < 0.9 else allowed_in(mask))))
        assert matcher.accept(tokens[-1])
    assert max_tokens is None or len(tokens) <= max_tokens
    return vocabulary.decode(tokens).decode()
