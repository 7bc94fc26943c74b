"""What the fuzz targets share: choices read from a fuzzer's bytes, mutations, and texts worth judging."""

import copy
import random

import numpy as np
from reference import BYTES, allowed_in

import maskwright as mw

# Low, so that a costly input ends soon even under coverage tracing.
LIMITS = mw.Limits(compile_work=60_000, step_work=60_000)
ODD_VALUES = [
    None,
    True,
    False,
    0,
    -1,
    2,
    1.5,
    10**30,
    1e308,
    "",
    "a",
    "#",
    "\ud800",
    [],
    [[]],
    ["a", "a"],
    {},
    {"": {}},
]


class Draws(random.Random):
    """Each choice takes the next bytes of `data`, so a small change to them is a small change to the input."""

    def __init__(self, data):
        super().__init__(0)  # for when the bytes run out
        self._bytes = iter(data)

    def getrandbits(self, bits):
        value = 0
        for _ in range(0, bits, 8):
            byte = next(self._bytes, None)
            value = value << 8 | (super().getrandbits(8) if byte is None else byte)
        return value & (1 << bits) - 1

    def random(self):
        return self.getrandbits(8) / 256


def compiled(spec, vocabulary=BYTES):
    return mw.Compiler(vocabulary, limits=LIMITS).compile(spec)


def is_limit(error):
    return "the limit" in error.cause


def mutated_text(rng, text, fragments):
    """`text` with up to three stretches dropped, doubled or replaced."""
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        start = rng.randint(0, len(text))
        stop = start + rng.choice([0, 0, 1, 1, 2, 5])
        text = text[:start] + rng.choice([rng.choice(fragments)] * 4 + ["", text[start:stop] * 2]) + text[stop:]
    return text


def mutated_json(rng, document, keys, values):
    """A copy with one to three members dropped, replaced or added, at any depth."""
    holder = [copy.deepcopy(document)]
    for _ in range(rng.randint(1, 3)):
        containers = [holder]
        for container in containers:
            members = container.values() if isinstance(container, dict) else container
            containers.extend(member for member in members if isinstance(member, (dict, list)))
        container = rng.choice(containers[1:] or containers)
        value = copy.deepcopy(rng.choice([*ODD_VALUES, *values, rng.choice(containers)]))
        places = list(container) if isinstance(container, dict) else range(len(container))
        if isinstance(container, dict) and (not places or rng.random() < 0.5):
            container[rng.choice(keys)] = value
        elif places and container is not holder and rng.random() < 0.2:
            del container[rng.choice(places)]
        elif places:
            container[rng.choice(places)] = value
    return holder[0]


def walk(constraint, rng, favoured, longest):
    """A whole text from a random walk over masks that prefers `favoured` bytes; None if it does not end in time."""
    vocabulary = constraint.vocabulary
    liked = [token for token, data in enumerate(vocabulary.tokens) if data and data[0] in favoured]
    matcher, mask, tokens = constraint.matcher(), vocabulary.allocate_bitmask(), []
    while len(tokens) <= longest:
        matcher.fill_bitmask(mask)
        ids = np.setdiff1d(allowed_in(mask), vocabulary.eos_token_ids)
        if matcher.is_complete and (len(ids) == 0 or rng.random() < 0.3):
            return vocabulary.decode(tokens).decode()
        preferred = np.intersect1d(ids, liked)
        tokens.append(int(rng.choice(preferred if len(preferred) and rng.random() < 0.9 else ids)))
        assert matcher.accept(tokens[-1]), "the mask allows a token that accept refuses"
    return None


def samples(constraint, rng, alphabet, longest=10):
    """Texts that `constraint` (which may be None) allows, their near misses, and random ones."""
    walks = [walk(constraint, rng, alphabet.encode(), longest) for _ in range(4 if constraint else 0)]
    texts = [text for text in walks if text is not None]
    texts += [mutated_text(rng, text, alphabet)[: longest + 2] for text in texts * 2]
    texts += ["".join(rng.choices(alphabet, k=rng.randint(0, 4))) for _ in range(12)]
    return list(dict.fromkeys(texts))
