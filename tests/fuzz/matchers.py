"""Random calls on matchers of every kind of constraint, against a fresh matcher that only ever accepts."""

import re

from frontends.schema_oracle import random_schema
from frontends.tags.test_formats import random_format
from frontends.test_grammar_random import as_gbnf, random_lark, random_rules
from frontends.test_regex_random import ANCHORS, CLASSES, random_pattern
from frontends.test_schema_properties import CROSSING_TOKENS
from fuzz.draws import compiled, is_limit
from reference import allowed, tiny_vocabulary
from tag_formats import spec_of

import maskwright as mw

VOCABULARY = tiny_vocabulary(
    'abc"\\u{}[],: 0123456.-nltrefs\né',
    1,
    [*CROSSING_TOKENS.encode().split(), b"ab", b"aa", b"ba", b"abab", "é".encode()],
)
CALLS = ["accept"] * 5 + ["accept_any", "rollback", "fork", "validate", "forced_text", "draft"]


def matcher_calls(rng):
    spec = _random_spec(rng)
    try:
        constraint = compiled(spec, VOCABULARY)
    except mw.ConstraintError:
        return
    try:
        _Session(rng, constraint).run()
    except mw.ConstraintError as error:
        assert is_limit(error), f"{spec}: {error}"
    except Exception as error:
        error.add_note(repr(spec))
        raise


def _random_spec(rng):
    spec = rng.choice(
        [
            lambda: mw.Regex(random_pattern(rng, 1, CLASSES + ANCHORS, quantifiers=["*", "+", "?", "{2,6}", "{5}"])),
            lambda: mw.Gbnf(as_gbnf(random_rules(rng))),
            lambda: mw.Lark(random_lark(rng)),
            lambda: mw.Choice(["".join(rng.choices("abé", k=rng.randint(0, 4))) for _ in range(rng.randint(1, 5))]),
            lambda: spec_of(random_format(rng, 2)),
            lambda: mw.JsonSchema(random_schema(rng), key_order=rng.choice(["any", "declared"])),
            lambda: mw.JsonSchema({"type": "array", "items": random_schema(rng, 1), "uniqueItems": True}),
        ]
    )()
    if rng.random() < 0.15:
        return mw.Reasoning(spec, "ab", "bc", opened=rng.random() < 0.5, budget=rng.choice([None, 0, 3]))
    return spec


class _Session:
    """Some matchers, each with the tokens that it should hold."""

    def __init__(self, rng, constraint):
        self.rng = rng
        self.constraint = constraint
        self.budget = None
        if rng.random() < 0.4:
            try:
                constraint.matcher(max_tokens=1)
                self.budget = rng.randint(1, 8)
            except mw.ConstraintError as error:
                if is_limit(error):
                    raise
                self.budget = int(re.search(r"needs (\d+) tokens", error.cause)[1]) + rng.randint(0, 8)
        self.sequences = [(constraint.matcher(max_tokens=self.budget), [])]

    def run(self):
        for _ in range(self.rng.randint(5, 30)):
            matcher, tokens = self.rng.choice(self.sequences)
            getattr(self, self.rng.choice(CALLS))(matcher, tokens)
            fresh = self.replayed(tokens)
            assert (matcher.is_complete, matcher.is_terminated) == (fresh.is_complete, fresh.is_terminated), tokens
            if not matcher.is_terminated:
                assert allowed(matcher) == allowed(fresh), tokens
                assert self.budget is None or len(tokens) < self.budget, tokens

    def replayed(self, tokens):
        fresh = self.constraint.matcher(max_tokens=self.budget)
        assert all(map(fresh.accept, tokens)), tokens
        return fresh

    def accept(self, matcher, tokens):
        if not matcher.is_terminated:
            tokens.append(self.rng.choice(sorted(allowed(matcher))))
            assert matcher.accept(tokens[-1]), tokens

    def accept_any(self, matcher, tokens):
        token = self.rng.randrange(VOCABULARY.size)
        expected = not matcher.is_terminated and token in allowed(matcher)
        assert matcher.accept(token) == expected, (tokens, token)
        tokens.extend([token] * expected)

    def rollback(self, matcher, tokens):
        count = self.rng.randint(0, len(tokens))
        matcher.rollback(count)
        del tokens[len(tokens) - count :]

    def fork(self, matcher, tokens):
        self.sequences.append((matcher.fork(), list(tokens)))

    def validate(self, matcher, tokens):
        fresh, longer = self.replayed(tokens), list(tokens)
        for _ in range(self.rng.randint(0, 3)):
            self.accept(fresh, longer)
        last = self.rng.randrange(VOCABULARY.size)
        assert matcher.validate([*longer[len(tokens) :], last]) == len(longer) - len(tokens) + fresh.accept(last), (
            longer
        )

    def forced_text(self, matcher, tokens):
        forced = matcher.forced_text()
        for token in allowed(matcher) if forced else ():
            data = VOCABULARY.tokens[token]
            assert data and data[: len(forced)] == forced[: len(data)], (tokens, forced, data)

    def draft(self, matcher, tokens):
        limit = self.rng.randint(0, 6)
        draft = matcher.draft(limit)
        assert len(draft) <= limit, tokens
        self.replayed(tokens + draft)
