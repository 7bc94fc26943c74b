"""Runs hostile cases. A case has the fields of the public case files: `id`, `kind`, `spec`, `accept`, `reject`,
`expect` and, if it needs them, `options` for the constraint's constructor.

Each `test_*.py` here lists its cases in `CASES`: functions without arguments, so that large ones are built on demand.
`make hostile` runs each in a process of its own, under a memory cap, and reports its time.
"""

import maskwright as mw

KINDS = {
    "json": mw.JsonSchema,
    "regex": mw.Regex,
    "choice": mw.Choice,
    "gbnf": mw.Gbnf,
    "lark": mw.Lark,
    "structural_tag": mw.StructuralTag,
}
OWED = {"works": {"pass"}, "refuse": {"refused"}, "either": {"pass", "refused", "stopped"}}


def case(kind, expect, spec, accept=(), reject=(), max_tokens=None, **options):
    """`expect` is "works", "refuse", or "either", which may also stop at a limit during generation."""
    texts = {"accept": accept, "reject": reject}
    return {"kind": kind, "expect": expect, "spec": spec, **texts, "max_tokens": max_tokens, "options": options}


def replays(constraint, text, max_tokens=None):
    """Whether the masks allow the text and then the end. `accept` must agree with each."""
    vocabulary = constraint.vocabulary
    matcher = constraint.matcher(max_tokens=max_tokens)
    mask = vocabulary.allocate_bitmask()
    for token in [*vocabulary.encode(text.encode("utf-8", "surrogatepass")), vocabulary.eos_token_ids[0]]:
        matcher.fill_bitmask(mask)
        is_allowed = bool(mask[0, token >> 5] >> (token & 31) & 1)
        assert matcher.accept(token) == is_allowed
        if not is_allowed:
            return False
    return True


def verdict(compiler, case):
    budget = case.get("max_tokens")
    try:
        constraint = compiler.compile(KINDS[case["kind"]](case["spec"], **case.get("options", {})))
        if budget is not None:
            constraint.matcher(max_tokens=budget)
    except mw.ConstraintError:
        return "refused"
    try:
        if any(replays(constraint, text, budget) for text in case["reject"]):
            return "invalid accepted"
        return "pass" if all(replays(constraint, text, budget) for text in case["accept"]) else "valid rejected"
    except mw.ConstraintError as error:
        assert "limit" in str(error), error
        return "stopped"


def check(vocabulary, case):
    """For a test: `check(llama3_vocabulary, make_case())`."""
    found = verdict(mw.Compiler(vocabulary), case)
    assert found in OWED[case["expect"]], found
