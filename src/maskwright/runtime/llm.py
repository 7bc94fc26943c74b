"""A loaded model with a generation loop behind it: vLLM's offline interface, and streams for servers."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import ExitStack
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import torch
from tqdm.auto import tqdm

from maskwright.backends.compiler import Compiler
from maskwright.backends.selection import parse_backend
from maskwright.kernels.apply import apply_bitmask
from maskwright.limits import DEFAULT_LIMITS, Limits
from maskwright.runtime.defaults import DEFAULT_MODEL
from maskwright.runtime.errors import ModelError, RequestError
from maskwright.runtime.kv_cache import CachePool
from maskwright.runtime.loop import GenerationLoop
from maskwright.runtime.model.loading import Model, load_model, load_tokenizer
from maskwright.runtime.outputs import RequestOutput, RuntimeStats
from maskwright.runtime.prompts import Conversation, Prompt, PromptReader
from maskwright.runtime.request import Request, RequestBuilder
from maskwright.runtime.sampling_params import SamplingParams
from maskwright.runtime.scheduler import Scheduler
from maskwright.runtime.stream import Stream
from maskwright.runtime.threads import run_in_thread
from maskwright.vocabulary import Vocabulary

_CPU_KV_CACHE_BYTES = 4 << 30
_PROGRESS_AFTER_SECONDS = 2.0


class LLM:
    """Every method may be called from any thread; concurrent requests share the model's steps.

    `enforce_eager` changes nothing, since no graphs are captured. `gpu_memory_utilization` sizes the KV cache on CUDA.
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        tokenizer: str | None = None,
        revision: str | None = None,
        trust_remote_code: bool = False,
        dtype: str | torch.dtype = "auto",
        device: str = "auto",
        max_model_len: int | None = None,
        max_num_seqs: int = 64,
        max_num_batched_tokens: int = 1024,
        kv_cache_memory_bytes: int | None = None,
        gpu_memory_utilization: float = 0.9,
        enable_prefix_caching: bool = True,
        enforce_eager: bool = False,
        guided_decoding_backend: str = "native",
        jump_forward: bool = True,
        finish_within_budget: bool = False,
        disk_cache: bool = True,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        _check_positive(
            max_model_len=max_model_len,
            max_num_seqs=max_num_seqs,
            max_num_batched_tokens=max_num_batched_tokens,
            kv_cache_memory_bytes=kv_cache_memory_bytes,
        )
        if not 0 < gpu_memory_utilization <= 1:
            raise ModelError(f"gpu_memory_utilization must be above 0 and at most 1, not {gpu_memory_utilization}")
        parse_backend(guided_decoding_backend)  # a misspelt name should not wait for a download
        hub_options = {"revision": revision, "trust_remote_code": trust_remote_code}
        # OpenMP keeps a team for each thread that has computed, and sleeps instead of spinning when the teams
        # outnumber the cores. So loading gets a thread that ends, and leaves the generation thread's team alone.
        loaded = run_in_thread(lambda: load_model(model, dtype, device, hub_options)).result()
        self.model_name = model
        self.dtype = loaded.dtype
        self.device = loaded.device
        self.tokenizer = load_tokenizer(tokenizer or model, hub_options)
        self.vocabulary = _read_vocabulary(self.tokenizer, loaded)
        self.compiler = Compiler(self.vocabulary, guided_decoding_backend, disk_cache=disk_cache, limits=limits)
        cache_bytes = kv_cache_memory_bytes or _default_cache_bytes(loaded.device, gpu_memory_utilization)
        cache_tokens = cache_bytes // loaded.cache_bytes_per_token
        self.max_model_len = _fit_context(max_model_len, loaded.context_length, cache_tokens)
        self._prompts = PromptReader(self.tokenizer, self.vocabulary, loaded.input_size, self.max_model_len)
        self._builder = RequestBuilder(
            self.compiler,
            self._prompts,
            self.max_model_len,
            jump_forward=jump_forward,
            finish_within_budget=finish_within_budget,
        )
        # The mask kernel is compiled at its first use, which would otherwise stall a step for everybody.
        apply_bitmask(np.zeros((1, self.vocabulary.size), np.float32), self.vocabulary.allocate_bitmask(1))
        pool = CachePool(cache_tokens, reuse_prefixes=enable_prefix_caching)
        spellings = {token: text.encode() for text, token in self.vocabulary.special_tokens.items()}
        self._loop = GenerationLoop(loaded, Scheduler(pool, max_num_seqs, max_num_batched_tokens), spellings)
        self._finalizer = weakref.finalize(self, self._loop.close)

    def generate(
        self,
        prompts: Prompt | Sequence[Prompt],
        sampling_params: SamplingParams | Sequence[SamplingParams] | None = None,
        *,
        use_tqdm: bool = True,
    ) -> list[RequestOutput]:
        """One output per prompt, in order. A single prompt or a single params goes with each of a list of the other."""
        is_list = isinstance(prompts, Sequence) and not isinstance(prompts, str)
        is_list = is_list and not any(isinstance(each, Integral) for each in prompts)
        listed = cast("Sequence[Prompt]", prompts if is_list else [prompts])
        streams = [Stream(self.prepare(prompt, params), self) for prompt, params in _pair(listed, sampling_params)]
        with ExitStack() as stack:  # an error or an interrupt aborts the rest
            for stream in streams:
                stack.enter_context(stream)
            self._loop.submit(streams)
            finished = as_completed([stream.future for stream in streams])
            hidden = not use_tqdm or len(streams) < 2
            with tqdm(total=len(streams), unit="prompt", delay=_PROGRESS_AFTER_SECONDS, disable=hidden) as progress:
                for future in finished:
                    future.result()
                    progress.update()
        return [stream.output for stream in streams]

    def chat(
        self,
        messages: Conversation | Sequence[Conversation],
        sampling_params: SamplingParams | Sequence[SamplingParams] | None = None,
        *,
        use_tqdm: bool = True,
        **template_options: Any,
    ) -> list[RequestOutput]:
        """`generate` for one conversation or a list of them. The further options are those of `render_chat`."""
        is_list = bool(messages) and all(isinstance(each, list | tuple) for each in messages)
        conversations = cast("Sequence[Conversation]", messages if is_list else [messages])
        prompts = [self.render_chat(conversation, **template_options) for conversation in conversations]
        return self.generate(prompts, sampling_params, use_tqdm=use_tqdm)

    def render_chat(
        self,
        messages: Conversation,
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = True,
        continue_final_message: bool = False,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """A conversation as a prompt: its text under "prompt", and its "prompt_token_ids"."""
        options = {
            **(chat_template_kwargs or {}),
            "tools": tools,
            "chat_template": chat_template,
            "add_generation_prompt": add_generation_prompt and not continue_final_message,
            "continue_final_message": continue_final_message,
        }
        return self._prompts.render_chat(messages, options)

    def prepare(self, prompt: Prompt, sampling_params: SamplingParams | None = None) -> Request:
        """Tokenize, check and compile, on the calling thread. Raises RequestError or ConstraintError."""
        return self._builder.build(prompt, sampling_params or SamplingParams())

    async def prepare_async(self, prompt: Prompt, sampling_params: SamplingParams | None = None) -> Request:
        """`prepare` on a thread of its own: in a pool, a few slow compiles would hold up the quick ones."""
        return await asyncio.wrap_future(run_in_thread(lambda: self.prepare(prompt, sampling_params)))

    def submit(self, request: Request, is_watched: bool = False) -> Stream:
        """Queue a prepared request. This does not block. No draft delays the first token of one that `is_watched`."""
        return self.submit_together([request], is_watched)[0]

    def submit_together(self, requests: Sequence[Request], is_watched: bool = False) -> list[Stream]:
        """`submit` for several requests of one caller. They count as one when slots and time are shared out."""
        streams = [Stream(request, self, is_watched) for request in requests]
        self._loop.submit(streams)
        return streams

    def stream(self, prompt: Prompt, sampling_params: SamplingParams | None = None) -> Stream:
        return self.submit(self.prepare(prompt, sampling_params), is_watched=True)

    def get_tokenizer(self) -> Any:
        return self.tokenizer

    def stats(self) -> RuntimeStats:
        return self._loop.stats()

    def reset_prefix_cache(self) -> None:
        """Later requests reuse nothing from those that have finished."""
        self._loop.forget_prefixes()

    @property
    def is_alive(self) -> bool:
        return self._loop.is_alive

    def close(self) -> None:
        """Abort what is running and end the generation thread. It also happens at exit."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _pair(
    prompts: Sequence[Prompt], params: SamplingParams | Sequence[SamplingParams] | None
) -> list[tuple[Prompt, SamplingParams | None]]:
    if not isinstance(params, Sequence):
        return [(prompt, params) for prompt in prompts]
    if len(prompts) == 1:
        return [(prompts[0], each) for each in params]
    if len(prompts) != len(params):
        raise RequestError(f"there are {len(prompts)} prompts but {len(params)} sampling params", "sampling_params")
    return list(zip(prompts, params, strict=True))


def _check_positive(**settings: int | None) -> None:
    for name, value in settings.items():
        if value is not None and (not isinstance(value, int) or value < 1):
            raise ModelError(f"{name} must be a positive integer, not {value!r}")


def _read_vocabulary(tokenizer: Any, model: Model) -> Vocabulary:
    ends = [token for token in (tokenizer.eos_token_id, *model.eos_token_ids) if token is not None]
    try:
        return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends, size=model.logit_width)
    except (TypeError, ValueError) as error:
        raise ModelError(f"cannot use the model's tokenizer: {error}") from error


def _default_cache_bytes(device: torch.device, gpu_memory_utilization: float) -> int:
    if device.type != "cuda":
        return _CPU_KV_CACHE_BYTES
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info(device)
    return max(int(free - total * (1 - gpu_memory_utilization)), 0)


def _fit_context(asked: int | None, context_length: int, cache_tokens: int) -> int:
    if asked is not None and asked > context_length:
        raise ModelError(f"max_model_len is {asked}, but this model can be run on {context_length} tokens at most")
    if cache_tokens < (asked or 2):
        advice = "lower max_model_len, or raise kv_cache_memory_bytes"
        raise ModelError(f"the KV cache has room for {cache_tokens} tokens, less than one full context: {advice}")
    return asked or min(context_length, cache_tokens)
