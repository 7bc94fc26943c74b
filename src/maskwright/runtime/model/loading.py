"""Loads a model and its tokenizer, and picks the device, the number format and the forward pass."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from maskwright.runtime.errors import ModelError
from maskwright.runtime.kv_cache import KVCache
from maskwright.runtime.model.batch import Chunk, Forward, PackedBatch
from maskwright.runtime.model.fused import FusedLlama, can_fuse
from maskwright.runtime.model.generic import GenericDecoder
from maskwright.runtime.model.linear import has_native_bfloat16

_DTYPES = {
    "float32": torch.float32,
    "float": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
    "half": torch.float16,
}
_CONTEXT_IF_UNSTATED = 2048


class Model:
    """A decoder that runs packed batches. It takes `network`, a transformers model, over."""

    @torch.inference_mode()
    def __init__(self, network: Any) -> None:
        self.device: torch.device = network.device
        self.dtype: torch.dtype = network.dtype
        self.input_size: int = network.get_input_embeddings().num_embeddings
        self.context_length = _context_length(network.config.get_text_config())
        ends = network.generation_config.eos_token_id
        self.eos_token_ids: list[int] = [ends] if isinstance(ends, int) else list(ends or ())
        network.eval()
        self._forward: Forward = FusedLlama(network) if can_fuse(network) else GenericDecoder(network)
        cache = KVCache(1)
        self.logit_width: int = self.run([Chunk(cache, [0], 1)]).shape[1]
        self.cache_bytes_per_token = cache.nbytes

    @torch.inference_mode()
    def run(self, chunks: list[Chunk]) -> NDArray[np.float32]:
        """The logits that the chunks ask for, in order. The caches are written to, and nothing is committed."""
        return self._forward(PackedBatch(chunks, self.device)).float().cpu().numpy()


def load_model(name: str, dtype: str | torch.dtype, device: str, hub_options: dict[str, Any]) -> Model:
    target = _choose_device(device)
    if dtype not in ("auto", *_DTYPES, *_DTYPES.values()):
        raise ModelError(f"dtype must be auto, float32, bfloat16 or float16, not {dtype!r}")
    try:
        config = AutoConfig.from_pretrained(name, **hub_options)
        if config.is_encoder_decoder:
            raise ValueError(f"{config.model_type} is an encoder-decoder model")
        chosen = _choose_dtype(dtype, target, config.dtype)
        network: Any = AutoModelForCausalLM.from_pretrained(name, config=config, dtype=chosen, **hub_options)
    except Exception as error:  # the hub, safetensors and transformers each have their own kinds
        raise ModelError(f"cannot load the model {name!r}: {_first_line(error)}") from error
    return Model(network.to(target))


def load_tokenizer(name: str, hub_options: dict[str, Any]) -> Any:
    try:
        return AutoTokenizer.from_pretrained(name, **hub_options)
    except Exception as error:
        raise ModelError(f"cannot load the tokenizer of {name!r}: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in present:
        raise ModelError(f"there is no device {name!r}; this machine has {', '.join(present)}")
    return torch.device(name)


def _choose_dtype(asked: str | torch.dtype, device: torch.device, stored: torch.dtype | None) -> torch.dtype:
    if isinstance(asked, torch.dtype):
        return asked
    if asked != "auto":
        return _DTYPES[asked]
    if device.type == "cuda":
        return stored or torch.float32
    # Without instructions for it, bfloat16 is several times slower than float32 on anything but one row.
    return torch.bfloat16 if stored == torch.bfloat16 and has_native_bfloat16() else torch.float32


def _context_length(config: Any) -> int:
    length: int = getattr(config, "max_position_embeddings", None) or _CONTEXT_IF_UNSTATED
    rotation = getattr(config, "rope_parameters", None) or {}
    if rotation.get("rope_type") == "longrope":
        # Past this length every position gets other frequencies, those in the cache and in other sequences too.
        return min(length, int(rotation["original_max_position_embeddings"]))
    return length
