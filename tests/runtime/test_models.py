"""Packed steps against transformers' own eager forward pass, on tiny random models of many families."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from maskwright.runtime.errors import ModelError
from maskwright.runtime.kv_cache import KVCache
from maskwright.runtime.model.batch import Chunk
from maskwright.runtime.model.fused import can_fuse
from maskwright.runtime.model.linear import pack_linear
from maskwright.runtime.model.loading import Model

SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 5}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64, "rope_theta": 1e4}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}

FAMILIES = [
    ("llama", {}),
    ("llama", {"attention_bias": True, "mlp_bias": True, "rope_parameters": YARN, "tie_word_embeddings": True}),
    ("llama", {"hidden_act": "gelu"}),
    ("mistral", {"sliding_window": 5}),
    ("qwen2", {**MIXED, "use_sliding_window": True}),
    ("qwen3", {"head_dim": 16}),
    ("gpt2", {"num_key_value_heads": 4}),
    ("gpt_neox", {}),
    ("phi3", {"sliding_window": 40}),
    ("gemma2", {**MIXED, "head_dim": 8, "attn_logit_softcapping": 0.5}),
    ("gemma3_text", {**MIXED, "head_dim": 8}),
    ("gpt_oss", {**MIXED, **EXPERTS, "head_dim": 8, "rope_parameters": YARN}),
    ("mixtral", EXPERTS),
    ("smollm3", {"no_rope_layers": [1, 0]}),
]


def tiny_network(family, options):
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, **{**SIZES, **options})
    network = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for parameter in network.parameters():
        if parameter.ndim == 1:  # norms and biases start as ones and zeros, which would hide a wrong order
            parameter.data += torch.randn_like(parameter) * 0.2
    return network


def run_in_pieces(model, texts):
    """Ragged steps. Each piece is followed by a wrong draft, which must leave no trace."""
    caches = [KVCache(4) for _ in texts]
    logits = [[] for _ in texts]
    for sizes in [(135, 1), (1, 3), (3, 36), (1, 129), (70, 1)]:
        pieces = [text[cache.length :][:size] for text, cache, size in zip(texts, caches, sizes, strict=True)]
        chunks = []
        for cache, piece in zip(caches, pieces, strict=True):
            tokens = piece + [7, 7] * (len(piece) == 3)
            cache.grow(cache.length + len(tokens))
            chunks.append(Chunk(cache, tokens, len(tokens)))
        rows = np.split(model.run(chunks), [chunks[0].logit_rows])
        for index, piece in enumerate(pieces):
            caches[index].commit(piece)
            logits[index].append(rows[index][: len(piece)])
    return [np.concatenate(rows) for rows in logits]


def compare(network, tolerance):
    texts = np.random.default_rng(0).integers(3, 96, (2, 210)).tolist()
    with torch.no_grad():
        expected = network(torch.tensor(texts), use_cache=False).logits.float().numpy()
    for ours, theirs in zip(run_in_pieces(Model(network), texts), expected, strict=True):
        assert np.linalg.norm(ours - theirs[: len(ours)]) < tolerance * np.linalg.norm(ours)


@pytest.mark.parametrize(("family", "options"), FAMILIES, ids=[family for family, _ in FAMILIES])
def test_logits_equal_those_of_the_stock_model(family, options):
    compare(tiny_network(family, options), 2e-5)


@pytest.mark.parametrize("family", ["llama", "gemma2"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_sixteen_bit_formats(family, dtype):
    compare(tiny_network(family, {"head_dim": 8}).to(dtype), 0.05)


@pytest.mark.parametrize("family", ["llama", "gpt_neox"])
def test_a_step_may_want_no_logits(family):
    assert len(Model(tiny_network(family, {})).run([Chunk(KVCache(3), [3, 4, 5], 0)])) == 0


@pytest.mark.parametrize(
    ("family", "options", "reason"),
    [
        ("mamba", {}, "MambaForCausalLM"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "layers of type conv"),
        ("llama", {"is_causal": False}, "not causal"),
        ("bloom", {}, "BloomForCausalLM"),
        ("bert", {}, "BertLMHeadModel"),
    ],
)
def test_what_cannot_be_run_exactly_is_refused_by_name(family, options, reason):
    with pytest.raises(ModelError, match=reason):
        Model(tiny_network(family, options))


def test_a_changed_llama_keeps_its_changes():
    class Adapted(torch.nn.Linear):
        def forward(self, rows):
            return 2 * super().forward(rows)

    adapted = tiny_network("llama", {})
    adapted.model.layers[1].mlp.up_proj.__class__ = Adapted
    compare(adapted, 2e-5)

    own = tiny_network("llama", {})
    own.__class__ = type("OwnCode", (type(own),), {"__module__": "transformers_modules.own"})
    assert not can_fuse(own)


def test_longrope_is_limited_to_where_its_frequencies_are_fixed():
    rotation = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0] * 4, "rope_theta": 1e4}
    network = tiny_network("phi3", {"rope_parameters": rotation, "original_max_position_embeddings": 64})
    assert Model(network).context_length == 64


@pytest.mark.parametrize("stored_as", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e6])
def test_packing_keeps_float32_precision(stored_as, scale):
    torch.manual_seed(0)
    weight, rows = (torch.randn(40, 64) * scale).to(stored_as).float(), torch.randn(5, 64)
    expected = rows.double() @ weight.double().T
    assert (pack_linear(weight)(rows) - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_packed_sixteen_bit_product_keeps_its_format(dtype):
    torch.manual_seed(0)
    weight, bias, rows = (torch.randn(shape).to(dtype) for shape in [(40, 64), (40,), (5, 64)])
    expected = rows.double() @ weight.double().T + bias.double()
    product = pack_linear(weight, bias)(rows)
    assert product.dtype == dtype and (product - expected).norm() < torch.finfo(dtype).eps * expected.norm()
