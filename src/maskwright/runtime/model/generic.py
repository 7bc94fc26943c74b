"""Any other decoder: transformers' own layers, with our attention plugged in. What that cannot express is refused."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

from maskwright.runtime.errors import ModelError
from maskwright.runtime.kv_cache import KVCache
from maskwright.runtime.model.batch import Chunk, PackedBatch

_ATTENTION_NAME = "maskwright_packed"
_LAYER_TYPES = {"full_attention", "sliding_attention"}
_UNSUPPORTED_ARGUMENTS = ("position_bias", "alibi", "indices", "block_indices")
_PROBE_TOKENS = 8


@dataclass(frozen=True)
class _CausalMask:
    """Travels through the model in place of a mask tensor, and so tells each layer's window."""

    window: int | None


class GenericDecoder:
    def __init__(self, model: Any) -> None:
        self._model = model
        _check_architecture(model)
        AttentionInterface.register(_ATTENTION_NAME, _attend)
        AttentionMaskInterface.register(_ATTENTION_NAME, _describe_mask)
        try:
            self._switch_attention_and_compare()
        except ModelError as error:
            raise _refusal(model, str(error)) from error
        except Exception as error:
            raise _refusal(model, f"it fails on a packed batch ({type(error).__name__}: {error})") from error

    def __call__(self, batch: PackedBatch) -> torch.Tensor:
        output = self._model(
            input_ids=batch.tokens[None],
            position_ids=batch.positions[None],
            use_cache=False,
            logits_to_keep=batch.logit_positions,
            packed_batch=batch,
        )
        logits: torch.Tensor = output.logits[0]
        return logits

    def _switch_attention_and_compare(self) -> None:
        """Catch layers that mix positions outside attention: a text run in pieces must match the stock model."""
        model = self._model
        size = model.get_input_embeddings().num_embeddings
        tokens = [size * (index + 1) // (_PROBE_TOKENS + 2) for index in range(_PROBE_TOKENS)]
        model.set_attn_implementation("eager")
        expected = model(input_ids=torch.tensor([tokens], device=model.device), use_cache=False).logits[0].float()
        model.set_attn_implementation(_ATTENTION_NAME)
        cache, half = KVCache(len(tokens)), len(tokens) // 2
        pieces = []
        for piece in (tokens[:half], tokens[half:]):
            neighbour = Chunk(KVCache(len(tokens)), tokens[::-1], 0)
            batch = PackedBatch([neighbour, Chunk(cache, piece, len(piece))], model.device)
            pieces.append(self(batch).float())
            cache.commit(piece)
            if not batch.layers_run:
                raise ModelError("its layers do not use transformers' attention interface")
        tolerance = 1e-3 if model.dtype == torch.float32 else 0.1
        if not (torch.cat(pieces) - expected).norm() <= tolerance * expected.norm():
            raise ModelError("its logits on a packed batch differ from its own")


def _check_architecture(model: Any) -> None:
    config = model.config.get_text_config()
    other_layers = sorted(set(getattr(config, "layer_types", None) or ()) - _LAYER_TYPES)
    if other_layers:
        raise _refusal(model, f"it has layers of type {', '.join(other_layers)}")
    if getattr(config, "attention_chunk_size", None):
        raise _refusal(model, "it has chunked attention")
    if getattr(config, "use_bidirectional_attention", None) in (True, "all") or not getattr(config, "is_causal", True):
        raise _refusal(model, "its attention is not causal")


def _refusal(model: Any, reason: str) -> ModelError:
    return ModelError(
        f"cannot run {type(model).__name__} exactly: {reason}. "
        "Use maskwright.LogitsProcessor in transformers' generate for this model."
    )


def _describe_mask(*, local_size: int | None = None, **_: object) -> _CausalMask:
    return _CausalMask(local_size)


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: object,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    for name in _UNSUPPORTED_ARGUMENTS:
        if options.get(name) is not None:
            raise ModelError(f"its attention takes `{name}`")
    if not isinstance(attention_mask, _CausalMask):
        raise ModelError("it builds its own attention mask")
    batch: PackedBatch | None = options.get("packed_batch")
    if batch is None:
        raise ModelError("it does not pass arguments on to its attention layers")
    sinks = options.get("s_aux", options.get("sinks"))
    scale, softcap = options.get("scaling"), options.get("softcap")
    return batch.attend(query, key, value, scale, attention_mask.window, softcap, sinks), None
