"""Peers under threads, and with constraints that would crash them or leave them no token."""

import json
import random
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from backends.replay import PERSON, accepts, after, allowed

import maskwright as mw
from maskwright.backends.peers import loading


def chain(rule, count):
    return "\n".join(rule.format(index, index + 1) for index in range(count))


def arrays(count, reference="#/$defs/{}"):
    links = {str(index): {"type": "array", "items": {"$ref": reference.format(index + 1)}} for index in range(count)}
    links = {name: link | {"$anchor": f"a{name}"} for name, link in (links | {str(count): {}}).items()}
    return {"$ref": reference.format(0), "$defs": links}


def last_first(count):
    """Each definition is met before the one that refers to it, so reading them in order takes no depth."""
    names = {f"p{index}": {"$ref": f"#/$defs/{index}"} for index in range(count, -1, -1)}
    return {"type": "object", "properties": names, "$defs": arrays(count)["$defs"]}


DEEP = {
    "rules": lambda n: mw.Lark(f'start: r0\n{chain("r{}: r{}", n)}\nr{n}: "[]"'),
    "rules with attributes": lambda n: mw.Lark(f'start: r0\n{chain("r{}[capture] : r{}", n)}\nr{n}: "[]"'),
    "terminals": lambda n: mw.Lark(f'start: T0\n{chain("T{}: T{}", n)}\nT{n}: "[]"'),
    "GBNF rules": lambda n: mw.Gbnf(f'root ::= r0\n{chain("r{} ::= r{}", n)}\nr{n} ::= "[]"'),
    "nested grammars": lambda n: mw.Lark("start: %lark {\n" * n + 'start: "[]"' + "\n}" * n),
    "references in %json": lambda n: mw.Lark(f"start: %json {json.dumps(arrays(n))}"),
    "references": lambda n: mw.JsonSchema(last_first(n) | {"type": ["object", "array"]}),
}


@pytest.mark.parametrize("backend", ["xgrammar", "llguidance"])
@pytest.mark.parametrize("name", DEEP)
def test_what_would_overflow_the_stack_is_refused(small_vocabulary, backend, name):
    compiler = mw.Compiler(small_vocabulary, backend)
    assert accepts(compiler.compile(DEEP[name](8)), "[]")
    with pytest.raises(mw.ConstraintError, match="levels deep"):
        compiler.compile(DEEP[name](3000))


def test_depth_is_bounded_behind_anchors_and_inside_tags(small_vocabulary):
    compiler = mw.Compiler(small_vocabulary, "xgrammar")
    grammar = {"type": "grammar", "syntax": "lark", "grammar": DEEP["nested grammars"](3000).text}
    for spec in (mw.Lark(f"start: %json {json.dumps(arrays(3000, '#a{}'))}"), mw.StructuralTag({"format": grammar})):
        with pytest.raises(mw.ConstraintError, match="levels deep"):
            compiler.compile(spec)


@pytest.mark.parametrize("backend", ["xgrammar", "llguidance"])
def test_width_and_brackets_in_text_are_not_depth(small_vocabulary, backend):
    compiler = mw.Compiler(small_vocabulary, backend)
    names = [f"r{index}" for index in range(1010)]
    rules = "\n".join(f'{name}: "(" /\\({name}/ // ((' for name in names)
    assert accepts(compiler.compile(mw.Lark(f"start: {' | '.join(names)}\n{rules}\n")), "((r7")
    rules = "\n".join(f'{name} ::= "({name}" [(] # ((' for name in names)
    assert accepts(compiler.compile(mw.Gbnf(f"root ::= {' | '.join(names)}\n{rules}\n")), "(r7(")


@pytest.mark.parametrize("backend", ["xgrammar", "llguidance"])
def test_forced_text_without_an_end_is_cut_off(small_vocabulary, backend):
    matcher = mw.Compiler(small_vocabulary, backend).compile(mw.Gbnf('root ::= "a" root')).matcher()
    assert matcher.forced_text() == b"a" * 256
    assert allowed(matcher) == [ord("a")]


@pytest.mark.parametrize("backend", ["xgrammar", "llguidance"])
@pytest.mark.parametrize("grammar", ['root ::= "a" loop\nloop ::= loop', r'root ::= "a" [^\x00-\U0010ffff]'])
def test_a_dead_end_is_an_error_not_an_empty_mask(small_vocabulary, backend, grammar):
    with pytest.raises(mw.ConstraintError):
        allowed(after(mw.Compiler(small_vocabulary, backend).compile(mw.Gbnf(grammar)), "a"))


@pytest.mark.parametrize(
    ("marker", "message"), [("x" * 201, "at most 200"), ("\ud800", "surrogate")], ids=["long", "lone"]
)
def test_a_bad_reasoning_marker_is_refused(peer, marker, message):
    with pytest.raises(mw.ConstraintError, match=message):
        peer.compile(mw.Reasoning(mw.Regex("a"), end=marker))


@pytest.mark.parametrize(
    ("pattern", "text"), [("[A-Z][a-zA-Z]{0,60}", "AbC"), ("a[ab]{60}", "a" * 61), ("(no|yes| ){0,60}", "no yes")]
)
def test_a_counter_is_not_run_from_every_start(peer, pattern, text):
    """An automaton that searched for these would have 2**60 states."""
    constraint = peer.compile(mw.Regex(pattern))
    assert accepts(constraint, text) and not accepts(constraint, "-" + text)


def test_outlines_needs_no_token_of_one_byte():
    vocabulary = mw.Vocabulary([b"\xc3", "é".encode(), b"abc", None], [3])
    constraint = mw.Compiler(vocabulary, "outlines").compile(mw.Regex("(abc)?"))
    assert allowed(constraint.matcher()) == [2, 3] and allowed(after(constraint, 2)) == [3]


def test_threads_that_share_constraints_get_the_masks_of_one(peer):
    def walk(compiler, seed):
        specs = [mw.JsonSchema(PERSON), mw.Regex(f"(no|yes| ){{{seed % 5},40}}"), mw.Reasoning(mw.Regex("[a-c]+"))]
        matcher = compiler.compile(specs[seed % 3]).matcher()
        generator = random.Random(seed)
        seen = []
        while len(seen) < 25 and not matcher.is_terminated:
            seen.append((allowed(matcher), matcher.draft(2)))
            assert matcher.accept(generator.choice(seen[-1][0]))
        return seen

    shared = mw.Compiler(peer.vocabulary, peer.backend)
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda seed: walk(shared, seed), range(60)))
    assert together == [walk(peer, seed) for seed in range(60)]


@pytest.mark.parametrize("name", ["xgrammar", "llguidance", "outlines"])
def test_a_peer_older_than_its_extra_asks_for_is_refused(name, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["optional-dependencies"][name][0].endswith(f">={loading.OLDEST_VERSIONS[name]}")
    monkeypatch.setattr(loading, "version", lambda package: "0.2.8.post1")
    with pytest.raises(mw.ConstraintError, match=r"or later, not 0\.2\.8"):
        mw.Compiler(mw.Vocabulary([b"a", None], eos_token_ids=[1]), backend=name)
