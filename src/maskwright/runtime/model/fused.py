"""The Llama family with fused projections and packed weights: a quarter of the stock model's operations a layer."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch.nn.functional import rms_norm, silu

from maskwright.runtime.model.batch import PackedBatch
from maskwright.runtime.model.linear import Linear, pack_linear

_FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
_PRODUCTS = ("_proj", "lm_head")  # an adapter or a quantizer replaces some of these
_FIXED_ROTATIONS = ("default", "linear", "llama3", "yarn")


def can_fuse(model: Any) -> bool:
    config = model.config
    return (
        config.model_type in _FAMILIES
        and type(model).__module__.startswith("transformers.models.")  # a model's own code may keep the family's name
        and getattr(config, "is_causal", True)
        and config.hidden_act == "silu"
        and config.rope_parameters["rope_type"] in _FIXED_ROTATIONS
        and getattr(config, "quantization_config", None) is None
        and all(type(module) is torch.nn.Linear for name, module in model.named_modules() if name.endswith(_PRODUCTS))
    )


class FusedLlama:
    """Takes the weights over from a transformers model, which is of no use afterwards."""

    def __init__(self, model: Any) -> None:
        body = model.model
        self._embeddings: torch.Tensor = body.embed_tokens.weight.data
        self._frequencies: torch.Tensor = body.rotary_emb.inv_freq.float()
        self._rotation_scale = torch.tensor(float(body.rotary_emb.attention_scaling), device=model.device)
        self._final_norm = _Norm(body.norm)
        # Packing a matrix uses one thread, and takes longer than loading it.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            head = pool.submit(pack_linear, model.lm_head.weight.data)
            self._layers = list(pool.map(lambda layer: _Layer(layer, model.config), body.layers))
            self._head = head.result()

    def __call__(self, batch: PackedBatch) -> torch.Tensor:
        hidden = self._embeddings.index_select(0, batch.tokens)
        rotation = torch.polar(self._rotation_scale, batch.positions[:, None, None] * self._frequencies)
        for layer in self._layers:
            attended = layer.attend(hidden, rotation, batch)
            if layer is self._layers[-1]:  # the cache is written: from here on only rows that give logits matter
                if not len(batch.logit_positions):
                    return hidden.new_empty(0, len(self._embeddings))
                hidden, attended = hidden[batch.logit_positions], attended[batch.logit_positions]
            layer.add_outputs(hidden, attended)
        return self._head(self._final_norm(hidden))


class _Norm:
    def __init__(self, module: Any, order: torch.Tensor | None = None) -> None:
        self._weight: torch.Tensor = module.weight.data if order is None else module.weight.data[order]
        self._shape = list(self._weight.shape)
        self._epsilon: float = module.variance_epsilon
        size = len(self._weight)
        self._is_by_hand = self._weight.is_cpu and self._weight.dtype == torch.float32
        self._floor = self._weight.new_tensor((self._epsilon * size) ** 0.5)
        self._gain = self._weight * size**0.5

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        if self._is_by_hand:  # torch's own is eight operations on a CPU, and takes twice as long as these four
            lengths: torch.Tensor = torch.linalg.vector_norm(rows, 2, -1, True)
            return rows.div(lengths.hypot_(self._floor)).mul_(self._gain)
        return rms_norm(rows, self._shape, self._weight, self._epsilon)


class _Layer:
    def __init__(self, layer: Any, config: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._head_size: int = attention.head_dim
        self._head_counts = [config.num_attention_heads, config.num_key_value_heads, config.num_key_value_heads]
        self._rotated_heads = sum(self._head_counts[:2])
        self._scale: float = attention.scaling
        source = config if config.model_type == "mistral" else attention
        self._window: int | None = getattr(source, "sliding_window", None)

        # The rotation pairs element i with i + half. Side by side, a pair is a complex number and the rotation one
        # product. Queries and keys get the same order, so their dot products stay the same.
        paired = torch.arange(self._head_size).view(2, -1).T.flatten()
        rows = torch.arange(sum(self._head_counts) * self._head_size).view(-1, self._head_size)
        rows[: self._rotated_heads] = rows[: self._rotated_heads, paired]
        self._head_norms = (
            [_Norm(attention.q_norm, paired), _Norm(attention.k_norm, paired)] if config.model_type == "qwen3" else []
        )
        self._attention_norm = _Norm(layer.input_layernorm)
        self._query_key_value = _take([attention.q_proj, attention.k_proj, attention.v_proj], rows.flatten())
        self._attention_output = _take([attention.o_proj])
        self._mlp_norm = _Norm(layer.post_attention_layernorm)
        self._gate_up = _take([mlp.gate_proj, mlp.up_proj])
        self._down = _take([mlp.down_proj])

    def attend(self, hidden: torch.Tensor, rotation: torch.Tensor, batch: PackedBatch) -> torch.Tensor:
        count = hidden.shape[0]
        heads = self._query_key_value(self._attention_norm(hidden)).view(1, count, -1, self._head_size)
        parts = heads.transpose(1, 2).split_with_sizes(self._head_counts, 1)
        for norm, part in zip(self._head_norms, parts, strict=False):
            part.copy_(norm(part))
        rotated = heads.narrow(2, 0, self._rotated_heads)
        if rotated.dtype == torch.float32:
            rotated.view(torch.complex64).mul_(rotation)
        else:
            rotated.copy_((rotated.float().view(torch.complex64) * rotation).view(torch.float32))
        return batch.attend(parts[0], parts[1], parts[2], self._scale, self._window).view(count, -1)

    def add_outputs(self, hidden: torch.Tensor, attended: torch.Tensor) -> None:
        hidden.add_(self._attention_output(attended))
        gate, up = self._gate_up(self._mlp_norm(hidden)).chunk(2, 1)
        hidden.add_(self._down(silu(gate).mul_(up)))


def _take(modules: list[Any], order: torch.Tensor | slice = slice(None)) -> Linear:
    """One product for several modules. Their own weights are freed at once, so that memory never holds both."""
    weight = torch.cat([module.weight.data for module in modules])[order]
    bias = None if modules[0].bias is None else torch.cat([module.bias.data for module in modules])[order]
    for module in modules:
        module.weight = None
    return pack_linear(weight, bias)
