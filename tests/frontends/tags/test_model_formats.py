"""xgrammar's built-in tags compile, and xgrammar accepts what they generate."""

import random
import re

import pytest
from reference import allowed, compiled
from tag_formats import with_specials

import maskwright as mw

xgrammar = pytest.importorskip("xgrammar")

SUPPORTED = """llama kimi kimi_k3 deepseek_r1 deepseek_v3_1 deepseek_v3_2 deepseek_v4 deepseek_v4_1 qwen_3 qwen_3_5
qwen_3_coder mimo harmony minimax glm_4_7 exaone""".split()  # noqa: SIM905
PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "unit": {"enum": ["C", "F"]}, "exact": {"type": "boolean"}},
    "required": ["city"],
}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in ("get", "get_all")]
CHOICES = ["auto", "required", {"type": "function", "function": {"name": "get"}}]


def model_tag(model, **options):
    return xgrammar.get_model_structural_tag(model, tools=TOOLS, **options).model_dump_json()


@pytest.mark.parametrize("model", SUPPORTED)
def test_xgrammar_accepts_random_walks(model):
    from xgrammar.testing import _is_grammar_accept_string

    rng = random.Random(model)
    for choice in CHOICES:
        source = model_tag(model, tool_choice=choice, reasoning=choice == "auto")
        markers = sorted(set(re.findall(r"<[^<>\"\\]+>", source)))
        vocabulary = with_specials([], extra=[marker.encode() for marker in markers])
        constraint = compiled(mw.StructuralTag(source), vocabulary)
        matcher, tokens = constraint.matcher(max_tokens=250), []
        while not matcher.is_terminated:
            ids = sorted(allowed(matcher))
            long_ids = [id for id in ids if id > 255 or id in b'<"']
            tokens.append(rng.choice(long_ids if long_ids and rng.random() < 0.5 else ids))
            assert matcher.accept(tokens[-1])
        text = vocabulary.decode(tokens).decode()
        assert _is_grammar_accept_string(xgrammar.Grammar.from_structural_tag(source), text), text


@pytest.mark.parametrize("model", SUPPORTED)
def test_token_markers_compile(model):
    try:
        source = model_tag(model, token_markers=True)
    except ValueError:
        pytest.skip("xgrammar has no token markers for this model")
    vocabulary = with_specials(sorted(set(re.findall(r"<[^<>\"\\]+>", source))))
    assert allowed(compiled(mw.StructuralTag(source), vocabulary).matcher())


@pytest.mark.parametrize(
    ("model", "style"), [("minimax_m3", "minimax_m3_xml"), ("cohere", "cohere_xml"), ("gemma_4", "gemma")]
)
def test_other_styles_are_refused_by_name(model, style):
    with pytest.raises(mw.ConstraintError, match=f"'{style}' is not supported"):
        compiled(mw.StructuralTag(model_tag(model)))
