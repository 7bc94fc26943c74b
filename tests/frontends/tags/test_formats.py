import itertools
import json
import random

import pytest
from reference import ByteByByte, accepts, allowed, check_masks, compiled, random_text, tiny_vocabulary
from tag_formats import (
    TEXT,
    compiled_format,
    const,
    ids_of,
    reads,
    schema,
    sequence,
    tag,
    takes,
    token,
    triggered,
    with_specials,
)

import maskwright as mw

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
SHORT_TEXTS = ["".join(letters) for size in range(6) for letters in itertools.product("abc", repeat=size)]


def random_format(rng, depth):
    def word(least=1, most=2):
        return "".join(rng.choices("abc", weights=[3, 2, 1], k=rng.randint(least, most)))

    def inner():
        return random_format(rng, depth - 1)

    def any_tag(begin):
        return tag(begin, inner(), rng.choice([word(), word(0, 3), [word(), word(0)]]))

    flags = {"at_least_one": rng.random() < 0.3, "stop_after_first": rng.random() < 0.3}
    excludes = [word(2)] if rng.random() < 0.3 else []
    if depth == 0:
        leaves = [const(word(0)), {"type": "regex", "pattern": "a?[bc]"}, {**TEXT, "max_chars": 2}]
        return rng.choice([*leaves, TEXT, {**TEXT, "excludes": excludes}])
    triggers = rng.choice([[word(1, 3)], ["a" + word(0), "b" + word(0)]])
    return rng.choice(
        [
            lambda: any_tag(word(0, 1)),
            lambda: any_tag(""),
            lambda: sequence(inner(), inner()),
            lambda: {"type": "or", "elements": [inner(), inner()]},
            lambda: {"type": rng.choice(["optional", "star", "plus"]), "content": inner()},
            lambda: {"type": "repeat", "min": rng.randint(0, 2), "max": rng.choice([2, 3, -1]), "content": inner()},
            lambda: triggered(triggers, *[any_tag(each + word(0, 1)) for each in triggers * 2], **flags),
            lambda: triggered(triggers, *[any_tag(each) for each in triggers], excludes=excludes, **flags),
            lambda: {"type": "tags_with_separator", "tags": [any_tag(word())], "separator": word(0, 1), **flags},
            lambda: {"type": "dispatch", "rules": [[word(), inner()], [word(), inner()]], "loop": rng.random() < 0.5},
        ]
    )()


@pytest.mark.parametrize("seed", range(60))
def test_random_formats_agree_with_the_slow_reader(seed):
    form = random_format(random.Random(seed), 1 + seed % 2)
    vocabulary = tiny_vocabulary("abc", seed)
    constraint = compiled_format(form, vocabulary)
    by_bytes = ByteByByte(constraint)
    for text in SHORT_TEXTS:
        is_taken = by_bytes.is_prefix(text.encode()) and by_bytes.is_complete(text.encode())
        assert is_taken == reads(form, text), (text, form)
    check_masks(constraint, by_bytes, seed, walks=2, steps=6)
    assert reads(form, random_text(constraint, random.Random(seed), max_tokens=20))


def tag_cases(folder):
    for name in ("workloads.jsonl", "reports.jsonl"):
        cases = map(json.loads, (folder / name).read_text(encoding="utf-8").splitlines())
        yield from (case for case in cases if case["kind"] == "structural_tag")


def test_public_cases(cases_folder, smollm_vocabulary):
    cases = list(tag_cases(cases_folder))
    assert cases
    for case in cases:
        constraint = compiled(mw.StructuralTag(case["spec"]), smollm_vocabulary)
        assert all(accepts(constraint, text) for text in case["accept"]), case["id"]
        assert not any(accepts(constraint, text) for text in case["reject"]), case["id"]


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [
        (tag("", TEXT, "aa"), ["aa", "abaa"], ["aaa", "aabaa"]),
        (tag("", TEXT, ["aa", "b"]), ["ab", "aa"], ["aaa", "aab"]),
        (tag("", tag("", TEXT, ""), "aa"), ["aa"], ["aaa"]),
        (tag("", {"type": "dispatch", "rules": [["c", TEXT]], "loop": False}, "aa"), ["caa"], ["caaa"]),
        (tag("", triggered(["ab"], tag("ab", TEXT, "c")), ["ba", ""]), ["a", "cba"], ["aba"]),
        (tag("<", tag("", TEXT, ""), ">"), ["<a>"], ["<a>>"]),
        (tag("", {**TEXT, "max_chars": 2}, "."), ["é€.", "."], ["abc."]),
        ({"type": "regex", "pattern": r"\d.\w"}, ["1\na"], ["\u0663aa", "1aé"]),
        ({"type": "grammar", "grammar": 'root ::= "(" root? ")"'}, ["(())"], ["(()"]),
        ({"type": "grammar", "grammar": 'start: "a"+', "syntax": "lark"}, ["aa"], [""]),
        (
            {"type": "repeat", "min": 9, "max": 2**30, "content": {"type": "optional", "content": const("a")}},
            ["a"],
            ["b"],
        ),
        ({"type": "repeat", "min": 2, "max": 2, "content": {**TEXT, "max_chars": 2}}, ["", "abcd"], ["abcde"]),
        (schema(True), ["1", '{"a": []}'], [""]),
        (schema({"type": "array"}, max_whitespace_cnt=1), ["[ 1 ,\n2]"], ["[1,  2]"]),
        (
            schema({"properties": {"a": {}, "b": {}}, "required": ["a"]}, any_order=True),
            ['{"b": 1, "a": 2}'],
            ['{"b": 1}', '{"a": 1, "a": 1}'],
        ),
        (schema(True, excludes=["ab"]), ['["a", {"b": "ba"}]'], ['[["ab"]]', '{"ab": 1}', '"\\u0061b"']),
        (schema({"enum": ["ab", "c"]}, excludes=["b"]), ['"c"'], ['"ab"']),
    ],
)
def test_options(form, good, bad):
    constraint = compiled_format(form)
    assert [text for text in good + bad if accepts(constraint, text)] == good


@pytest.mark.parametrize(
    ("form", "is_closed"),
    [
        (sequence(const("<"), schema(CITY), const(">")), False),
        (sequence(const("<"), schema(CITY, close_objects=True), const(">")), True),
        (tag("<", schema(CITY), ">"), True),
        (triggered(["<"], tag("<", schema(CITY), ">")), True),
        (triggered(["<"], tag("<", sequence(const(""), schema(CITY)), ">")), True),
        (triggered(["<"], tag("<", schema(CITY, close_objects=False), ">")), False),
        ({"type": "tags_with_separator", "tags": [tag("<", schema(CITY), ">")], "separator": ""}, True),
    ],
)
def test_tools_close_their_objects(form, is_closed):
    constraint = compiled_format(form)
    assert accepts(constraint, '<{"city": "Rome"}>')
    assert accepts(constraint, '<{"citty": "Rome"}>') != is_closed


@pytest.mark.parametrize("given", [CITY, json.dumps(CITY)])
@pytest.mark.parametrize("options", [{}, {"close_objects": False}])
def test_legacy_form(given, options):
    structures = [{"begin": "<f>", "schema": given, "end": "</f>", **options}]
    constraint = compiled(mw.StructuralTag({"structures": structures, "triggers": ["<f"]}))
    assert accepts(constraint, 'so <f>{"city": ""}</f> and <f>{}</f>')
    assert not accepts(constraint, "<f>[")
    assert accepts(constraint, '<f>{"x": 1}</f>') == bool(options)


def test_only_the_chosen_tool_is_expanded():
    tools = [tag(f"<f{index}>", schema({"properties": {"a": {"enum": [index]}}}), "</f>") for index in range(100)]
    one, many = (compiled_format(triggered(["<f"], *chosen)) for chosen in (tools[57:58], tools))
    growth = []
    for constraint in (one, many):
        before = constraint.nbytes
        assert accepts(constraint, '<f57>{"a": 57}</f>')
        growth.append(constraint.nbytes - before)
    assert growth[1] < 3 * growth[0]


def nested(depth):
    form = TEXT
    for _ in range(depth):
        form = {"type": "optional", "content": form}
    return form


@pytest.mark.parametrize(
    ("form", "place", "cause"),
    [
        ({"type": "wat"}, "/type", "unknown format type"),
        ({}, "", '"type" is missing'),
        ({**TEXT, "max_token": 3}, "/max_token", "unknown field"),
        ({**TEXT, "max_chars": -1}, "/max_chars", "an integer from 0"),
        ({**TEXT, "max_chars": True}, "/max_chars", "an integer from 0"),
        ({**TEXT, "excludes": ["a", ""]}, "/excludes/1", "must not be empty"),
        ({**TEXT, "excludes": "a"}, "/excludes", "a list"),
        (const("\ud800"), "/value", "surrogate"),
        (sequence(), "/elements", "must not be empty"),
        (sequence(TEXT, 3), "/elements/1", "an object"),
        (tag("a", TEXT, []), "/end", "must not be empty"),
        ({"type": "repeat", "min": 2, "max": 1, "content": TEXT}, "/max", "below min"),
        (triggered([""], tag("a", TEXT, "b")), "/triggers/0", "must not be empty"),
        (triggered(["x"], tag("a", TEXT, "b")), "/tags/0/begin", "not 0"),
        (triggered(["a", "ab"], tag("ab", TEXT, "b")), "/tags/0/begin", "not 2"),
        (triggered(["a", "x"], tag("a", TEXT, "b")), "/triggers/1", "no tag"),
        (triggered(["a"], tag(token(97), TEXT, "b")), "/tags/0/begin", "token_triggered_tags"),
        (triggered(["a"], TEXT), "/tags/0/type", '"tag"'),
        (
            triggered(["a"], tag("a", TEXT, "b"), tag("ab", schema({"properties": {"a/b": {"type": "text"}}}), "")),
            "/tags/1/content/json_schema/properties/a~1b/type",
            "type must be",
        ),
        ({"type": "dispatch", "rules": [["a", schema(False)]]}, "/rules/0/1/json_schema", "no value"),
        ({"type": "dispatch", "rules": [["a"]]}, "/rules/0", "a trigger and a format"),
        (schema({"const": "ab"}, excludes=["a"]), "/json_schema", "excluded"),
        (schema({}, style="gemma"), "/style", "'gemma' is not supported"),
        (schema({}, style="yaml"), "/style", "unknown"),
        ({"type": "regex", "pattern": "a("}, "/pattern, line 1, column 2", "regex"),
        ({"type": "grammar", "grammar": "root ::= x"}, "/grammar, line 1, column 10", "x"),
        ({"type": "grammar", "grammar": "", "syntax": "peg"}, "/syntax", "lark"),
        (token("<nope>"), "/token", "not one token"),
        (token(999), "/token", "outside the vocabulary"),
        (token(256), "", "ends the output"),
    ],
)
def test_refusals_have_a_pointer(form, place, cause):
    with pytest.raises(mw.ConstraintError, match=cause) as caught:
        compiled_format(form)
    assert caught.value.place == "#/format" + place


def test_bad_envelopes():
    for envelope in [{}, {"type": "json", "format": TEXT}, {"format": TEXT, "triggers": []}, {"format": nested(300)}]:
        with pytest.raises(mw.ConstraintError):
            compiled(mw.StructuralTag(envelope))
    with pytest.raises(mw.ConstraintError) as caught:
        compiled(
            mw.StructuralTag({"structures": [{"begin": "a", "schema": {"type": 1}, "end": ""}], "triggers": ["a"]})
        )
    assert caught.value.place == "#/structures/0/schema/type"


def test_an_excluded_text_may_not_run_into_a_trigger():
    constraint = compiled_format(triggered(["a"], tag("a", const("c"), ""), excludes=["ba"]))
    assert accepts(constraint, "bcac") and not accepts(constraint, "bac")


SPECIALS = with_specials(["<call>", "<cal>", "</call>", "<x>"], extra=[b"<n>", b"ab"])
CALL, CAL, END, OTHER = SPECIALS.special_tokens.values()
NAMED, AB = 256, 257


def test_markers_may_be_special_tokens_or_text():
    calls = [tag(begin, schema({"type": "string"}), "</call>") for begin in ("<call>ab", "<call>ac<x>", "<cal>")]
    constraint = compiled_format(triggered(["<call>", "<cal>"], *calls), SPECIALS)
    for text in ['hi <call>ab"s"</call>!', '<<call>ac<x>""</call><cal>""</call>']:
        assert accepts(constraint, text)
        assert takes(constraint, ids_of(SPECIALS, text))
    for text, specials in [("", {CALL, CAL}), ('<call>ab"', set()), ('<call>ab""', {END}), ("<call>ac", {OTHER})]:
        matcher = constraint.matcher()
        assert all(map(matcher.accept, ids_of(SPECIALS, text)))
        assert allowed(matcher) & {CALL, CAL, END, OTHER} == specials


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [
        (sequence(token("<call>"), token("<n>"), token(97)), [[CALL, NAMED, 97]], [[CALL, *b"<n>a"]]),
        ({"type": "exclude_token", "exclude_tokens": ["ab", 97]}, [[98], [NAMED]], [[], [AB], [97], [CALL], [98, 98]]),
        (
            tag(token(CALL), {"type": "any_tokens", "max_tokens": 2}, token("<n>")),
            [[CALL, NAMED], [CALL, AB, AB, NAMED]],
            [[CALL, 97, 97, 97, NAMED], [CALL, NAMED, NAMED], [CALL, OTHER, NAMED]],
        ),
        (tag("", TEXT, token("<n>")), [[97, NAMED]], [[NAMED, NAMED]]),
        (tag("", {**TEXT, "max_tokens": 2}, "."), [[AB, AB, 46], [46]], [[97, 97, 97, 46]]),
        (
            {
                "type": "token_triggered_tags",
                "trigger_tokens": ["<call>", "<n>"],
                "tags": [tag(token(CALL), const("a"), token(END)), tag(token(NAMED), const("b"), "")],
                "exclude_tokens": ["ab"],
            },
            [[], [97, CALL, 97, END, 98, NAMED, 98], [*b"<n>"]],
            [[AB], [NAMED], [CALL, 98, END], [END]],
        ),
        (
            {
                "type": "token_triggered_tags",
                "trigger_tokens": [CALL],
                "tags": [tag(token(CALL), const("a"), "")],
                "at_least_one": True,
                "stop_after_first": True,
            },
            [[CALL, 97]],
            [[], [97, CALL, 97], [CALL, 97, 97]],
        ),
        (
            {"type": "token_dispatch", "rules": [["<n>", const("a")]], "loop": False},
            [[98], [98, NAMED, 97]],
            [[NAMED, 98], [NAMED, 97, 97]],
        ),
    ],
)
def test_token_formats(form, good, bad):
    constraint = compiled_format(form, SPECIALS)
    assert [tokens for tokens in good + bad if takes(constraint, tokens)] == good
    for tokens in good:
        for matcher in (constraint.matcher(), constraint.matcher(max_tokens=len(tokens) + 1)):
            for id in tokens:
                assert allowed(matcher) == {each for each in range(SPECIALS.size) if matcher.validate([each])}
                assert matcher.accept(id)
