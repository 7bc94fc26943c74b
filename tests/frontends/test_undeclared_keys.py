"""No key comes twice, whether the states hold the keys used so far or read them back from the output."""

import json
import random

import pytest
from reference import accepts, allowed, compiled, tiny_vocabulary

import maskwright as mw

CROSSING = [b'a"', b'"b":', b',"', b',"a', b'":{"', b'1,"ab"', b'\\u0062"', b'},"', b'\\"', b'":1,"b']
VOCABULARY = tiny_vocabulary('abcn"\\u0123689{}[],: \n', 0, CROSSING, count=1)
KEYS = ["a", "b", "c", "ab", "ca", "cb", "cab", "", '"', "c\\", "{", "c,", "\n"]
SCHEMAS = [
    {"type": "object"},
    {"type": "object", "properties": {"c": {"$ref": "#"}, "cb": {}}, "minProperties": 2},
    {"anyOf": [{"properties": {"ca": {"type": "integer"}}}, {"properties": {"cab": {"type": "object"}}}]},
    {"patternProperties": {"^c": {"type": ["object", "integer", "array", "string"]}}, "maxProperties": 9},
]


def random_object(rng, depth):
    """As text, since keys may repeat."""

    def value():
        kind = rng.random()
        if depth == 0 or kind < 0.5:
            return rng.choice(["1", "12", '"c"', '",\\"c\\":{"', '"\\\\"', "{}"])
        return random_object(rng, depth - 1) if kind < 0.85 else f"[{random_object(rng, depth - 1)}, 1]"

    keys = rng.sample(KEYS, rng.randint(1, 5))
    keys += [rng.choice(keys)] * (rng.random() < 0.2)
    spellings = [json.dumps(key).replace("c", "\\u0063", rng.random() < 0.2) for key in keys]
    return "{" + rng.choice([",", ", ", ",\n  "]).join(f"{key}:{value()}" for key in spellings) + "}"


def has_unique_keys(text):
    sizes = []
    json.loads(text, object_pairs_hook=lambda pairs: sizes.append(len(pairs) - len(dict(pairs))))
    return not any(sizes)


def test_exactly_the_objects_without_a_repeated_key_are_accepted():
    constraint = compiled(mw.JsonObject(), VOCABULARY)
    rng = random.Random(0)
    texts = [random_object(rng, 3) for _ in range(150)]
    assert [accepts(constraint, text) for text in texts] == list(map(has_unique_keys, texts))


@pytest.mark.parametrize("schema", SCHEMAS)
def test_reading_keys_back_gives_the_masks_of_holding_them(schema):
    constraint = compiled(mw.JsonSchema(schema, "any"), VOCABULARY)
    rng = random.Random(1)
    reading, holding = constraint.matcher(), constraint.matcher(max_tokens=10**6)  # a budget's states hold them
    written = []
    for _ in range(40 if mw.COMPILED else 6):
        kept = rng.choice([0, rng.randint(0, len(written))])
        for matcher in (reading, holding):
            matcher.rollback(len(written) - kept)
        del written[kept:]
        text = random_object(rng, 2)
        for token in VOCABULARY.encode((text if kept == 0 else f'":1,{text[1:]}').encode()):
            assert allowed(reading) == allowed(holding), VOCABULARY.decode(written)
            if holding.accept(token):
                assert reading.accept(token)
                written.append(token)


def test_the_states_of_a_map_do_not_grow_with_its_values():
    def size_after(value):
        constraint = compiled(mw.JsonObject())
        assert accepts(constraint, json.dumps({chr(0x100 + index): value for index in range(200)}))
        return constraint.nbytes

    assert size_after([[1, "two", {"three": None}]]) < 1.2 * size_after(1)
