"""Each limit is adjustable, names itself, and costs only the constraint or sequence that reaches it."""

import gc
import sys

import numpy as np
import pytest
from reference import BYTES, accepts, allowed

import maskwright as mw

MANY_NUMBERS = {"properties": {"a": {"properties": {"b": {"enum": list(range(0, 3000, 7))}}}}}


def compiler_with(**limits):
    """On a vocabulary of its own, so that nothing has been worked out before."""
    return mw.Compiler(mw.Vocabulary(BYTES.tokens, BYTES.eos_token_ids), limits=mw.Limits(**limits))


def nested(depth, inner, wrap):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


DEEP = {
    "schema": lambda depth: mw.JsonSchema(nested(depth, {}, lambda inner: {"items": inner})),
    "regex": lambda depth: mw.Regex("(" * depth + "a" + ")" * depth),
    "gbnf": lambda depth: mw.Gbnf("root ::= " + '("a" ' * depth + ")?" * depth),
    "lark": lambda depth: mw.Lark("start: " + '("a" ' * depth + ")?" * depth),
    "tag": lambda depth: mw.StructuralTag(
        {
            "type": "structural_tag",
            "format": nested(
                depth, {"type": "const_string", "value": "a"}, lambda inner: {"type": "optional", "content": inner}
            ),
        }
    ),
}


@pytest.mark.parametrize("kind", DEEP)
def test_nesting(kind):
    compiler_with(nesting=20).compile(DEEP[kind](15))
    with pytest.raises(mw.ConstraintError, match="limit nesting"):
        compiler_with(nesting=20).compile(DEEP[kind](25))


@pytest.mark.slow_interpreted
@pytest.mark.parametrize("kind", DEEP)
def test_nesting_can_be_raised(kind):
    constraint = compiler_with(nesting=400).compile(DEEP[kind](300))
    assert accepts(constraint, "[" * 350 + "]" * 350 if kind == "schema" else "a")


@pytest.mark.parametrize(
    "make", [mw.Regex, lambda text: mw.Choice([text]), lambda text: mw.JsonSchema({"const": text})]
)
def test_source_bytes(make):
    compiler_with(source_bytes=200).compile(make("a" * 100))
    with pytest.raises(mw.ConstraintError, match="limit source_bytes"):
        compiler_with(source_bytes=200).compile(make("a" * 201))


def test_compile_work():
    spec = mw.JsonSchema({"allOf": [{"minimum": number} for number in range(5000)]})
    compiler_with().compile(spec)
    with pytest.raises(mw.ConstraintError, match="limit compile_work"):
        compiler_with(compile_work=3000).compile(spec)


def test_step_work_ends_the_sequence_and_leaves_the_constraint_usable():
    constraint = compiler_with(step_work=200).compile(mw.JsonSchema(MANY_NUMBERS))
    with pytest.raises(mw.ConstraintError, match="limit step_work"):
        accepts(constraint, '{"a": {"b": 14}}')
    assert accepts(constraint, '{"a": null}')


def test_sequence_work_counts_only_slow_steps():
    options = " | ".join(f'x{number} "{number}"' for number in range(6000))
    rules = "".join(f'x{number} ::= "(" x{number}? ")"\n' for number in range(6000))
    slow = mw.Gbnf(f"root ::= {options}\n{rules}")
    assert accepts(compiler_with().compile(slow), "(())7")
    with pytest.raises(mw.ConstraintError, match="limit sequence_work"):
        accepts(compiler_with(sequence_work=15_000).compile(slow), "(((())))7")
    assert accepts(compiler_with(sequence_work=0).compile(mw.JsonSchema(True)), "[" * 9000 + "]" * 9000)


def test_sequence_bytes_start_again_after_a_reset():
    matcher = compiler_with(sequence_bytes=100_000).compile(mw.JsonSchema(True)).matcher()
    with pytest.raises(mw.ConstraintError, match="limit sequence_bytes"):
        matcher.validate(b"[" * 1000)
    matcher.reset()
    assert matcher.validate(b"[[1]]") == 5


def test_a_batch_is_filled_around_a_sequence_that_reaches_a_limit():
    compiler = compiler_with(step_work=200)
    stuck = compiler.compile(mw.JsonSchema(MANY_NUMBERS, whitespace="compact")).matcher()
    assert all(map(stuck.accept, b'{"a":{'))
    fine = compiler.compile(mw.Choice(["x"])).matcher()
    mask = np.full((3, 9), 5, np.int32)
    with pytest.raises(mw.ConstraintError, match="step_work") as failure:
        mw.fill_bitmasks([stuck, fine, stuck], mask)
    assert failure.value.rows == (0, 2)
    assert mask.tolist() == [[5] * 9, [0, 0, 0, 1 << ord("x") % 32, 0, 0, 0, 0, 0], [5] * 9]


@pytest.mark.parametrize("limits", [{"step_work": -1}, {"nesting": 401}, {"compile_work": 1 << 70}])
def test_a_limit_out_of_range_is_refused(limits):
    with pytest.raises(ValueError, match=next(iter(limits))):
        mw.Limits(**limits)


def test_a_matcher_outlives_the_tables_that_it_began_with():
    compiler = compiler_with(shared_bytes=50_000)
    matcher = compiler.compile(mw.Regex("(?=.*c)[a-c]{3}")).matcher()
    for count in range(40):
        assert accepts(compiler.compile(mw.Regex(f"(ab){{{count}}}")), "ab" * count)
    assert all(map(matcher.accept, b"ab"))
    assert allowed(matcher) == {ord("c")}


def test_replaced_tables_are_freed():
    compiler = compiler_with(shared_bytes=200_000)

    def blocks_after(rounds):
        for count in rounds:
            schema = {"type": "object", "properties": {"a": {"pattern": f"^(?=.*\\bx)(?:x{count}|y)+$"}}}
            assert accepts(compiler.compile(mw.JsonSchema(schema)), f'{{"a": "x{count}yy", "b": 1}}')
        gc.collect()
        return sys.getallocatedblocks()

    start = blocks_after(range(20))
    assert blocks_after(range(20, 70)) - start < 10_000  # a leak of them would be five times that
