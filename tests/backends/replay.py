"""Drives a constraint through its public interface only."""

import numpy as np

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
    "additionalProperties": False,
}


def allowed(matcher):
    mask = matcher.vocabulary.allocate_bitmask()
    matcher.fill_bitmask(mask)
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()


def tokens_of(vocabulary, *parts):
    """A part is a text or a token id."""
    return [
        token for part in parts for token in ([part] if isinstance(part, int) else vocabulary.encode(part.encode()))
    ]


def after(constraint, *parts):
    matcher = constraint.matcher()
    for token in tokens_of(constraint.vocabulary, *parts):
        assert matcher.accept(token), constraint.vocabulary.tokens[token]
    return matcher


def accepts(constraint, *parts):
    """Whether the masks allow these parts and then an end token. `accept` must agree with them."""
    vocabulary = constraint.vocabulary
    matcher = constraint.matcher()
    mask = vocabulary.allocate_bitmask()
    for token in tokens_of(vocabulary, *parts, vocabulary.eos_token_ids[0]):
        matcher.fill_bitmask(mask)
        is_allowed = bool(int(mask[0, token // 32]) >> token % 32 & 1)
        assert matcher.accept(token) == is_allowed
        if not is_allowed:
            return False
    return True


def random_text(constraint, random, max_tokens=300):
    """A random output in printable ASCII that leans towards closing, or None if it gets too long."""
    vocabulary = constraint.vocabulary
    matcher = constraint.matcher()
    tokens = []
    while not matcher.is_terminated:
        if len(tokens) == max_tokens:
            return None
        choices = allowed(matcher)
        assert choices, f"a dead end after {vocabulary.decode(tokens)}"
        weights = [_weight(vocabulary.tokens[token]) for token in choices]
        tokens += random.choices(choices, weights)
        assert matcher.accept(tokens[-1])
    return vocabulary.decode(tokens).decode()


def _weight(spelled):
    if spelled is None or spelled in (b'"', b"}", b"]", b","):
        return 20
    return 1 if spelled.isascii() else 1e-9
