"""Mask a batch in a decoding loop of your own. The "model" is noise, and the output still obeys. Needs no torch."""

import json

import numpy as np

import maskwright as mw

TICKET = {
    "type": "object",
    "properties": {
        "day": {"type": "string", "format": "date"},
        "numbers": {"items": {"type": "integer", "minimum": 1, "maximum": 49}, "type": "array", "uniqueItems": True},
    },
    "required": ["day", "numbers"],
    "additionalProperties": False,
}
ROWS = 4

# One token for each byte, and an end token. With a real model, use Vocabulary.from_tokenizer(tokenizer).
vocabulary = mw.Vocabulary([bytes([byte]) for byte in range(256)] + [None], eos_token_ids=[256])
constraint = mw.Compiler(vocabulary).compile(mw.JsonSchema(TICKET, whitespace="spaced"))
matchers = [constraint.matcher(max_tokens=64) for _ in range(ROWS)]  # each closes its output within 64 tokens
outputs: list[list[int]] = [[] for _ in range(ROWS)]
mask = vocabulary.allocate_bitmask(ROWS)
noise = np.random.default_rng(0)

while running := [row for row in range(ROWS) if not matchers[row].is_terminated]:
    logits = noise.random((len(running), vocabulary.size), np.float32)
    mw.fill_bitmasks([matchers[row] for row in running], mask)
    mw.apply_bitmask(logits, mask[: len(running)])
    for row, token in zip(running, logits.argmax(axis=1).tolist(), strict=True):
        matchers[row].accept(token)
        outputs[row].append(token)

for tokens in outputs:
    print(json.loads(vocabulary.decode(tokens)))
