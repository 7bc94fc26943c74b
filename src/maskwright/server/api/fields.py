"""The fields that the endpoints share. A field that is not declared is refused, since it might change the output."""

from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, ClassVar, Final, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from maskwright.runtime.sampling_params import SamplingParams

UNSUPPORTED = "unsupported_parameter"

_MOST_STOP_TOKENS: Final = 1024  # each costs time at every step

_Item = TypeVar("_Item")
Items = Annotated[list[_Item], Field(fail_fast=True)]  # a complaint for each of a million items would take seconds


class Fields(BaseModel):
    """A null is the same as an absent field."""

    model_config = ConfigDict(extra="forbid")

    harmless: ClassVar[frozenset[str]] = frozenset()  # accepted with any value: they cannot change an output
    neutral: ClassVar[dict[str, Any]] = {}  # not supported, but accepted with the value that asks for nothing
    advice: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _screen(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = _names_of(cls)
        for name, value in given.items():
            is_idle = value is None or name in cls.harmless or (name in cls.neutral and value == cls.neutral[name])
            if name not in known and not is_idle and (cls.model_config["extra"] == "forbid" or name in cls.advice):
                shown = name[:100].encode(errors="replace").decode()  # Pydantic takes no lone surrogate
                context = {"name": shown, "hint": cls._hint(shown, known)}
                raise PydanticCustomError(UNSUPPORTED, "is not supported{hint}", context)
        return {name: value for name, value in given.items() if name in known and value is not None}

    @classmethod
    def _hint(cls, name: str, known: set[str]) -> str:
        if name in cls.advice:
            return f": {cls.advice[name]}"
        if name in cls.neutral:
            return " with this value"
        return "".join(f": did you mean {close}?" for close in get_close_matches(name, known, 1, 0.75))


@cache
def _names_of(kind: type[Fields]) -> set[str]:
    return {info.alias or name for name, info in kind.model_fields.items()}


class EchoedFields(Fields):
    """Part of a conversation's history. Clients send replies back with whatever their libraries have added.

    So an unknown field is passed over here, but for those in `advice`, which would change the output.
    """

    model_config = ConfigDict(extra="ignore")


class StreamOptions(Fields):
    harmless = frozenset({"include_obfuscation"})

    include_usage: bool = False
    continuous_usage_stats: bool = False


class PromptCacheOptions(Fields):
    harmless = frozenset({"mode", "ttl", "comparison_response_id"})
    neutral: ClassVar[dict[str, Any]] = {"prewarm": False}


class SamplingFields(Fields):
    """Ranges are left to SamplingParams."""

    harmless = frozenset({"user", "metadata", "store", "service_tier", "safety_identifier"})
    harmless |= {"request_id", "rid", "session_id", "custom_labels"}
    harmless |= {"prediction", "prompt_cache_key", "prompt_cache_retention", "stream_interval"}  # speed only
    # The defaults of OpenAI, vLLM and SGLang, which clients that are built on their types send.
    neutral: ClassVar[dict[str, Any]] = {
        **{"best_of": 1, "length_penalty": 1, "priority": 0, "bad_words": [], "spaces_between_special_tokens": True},
        **{"routed_experts_prompt_start": 0, "routed_experts_start_len": 0, "mm_payload": "tensors"},
        **dict.fromkeys(("use_beam_search", "no_stop_trim", "watermarking", "return_tokens_as_token_ids"), False),
        **dict.fromkeys(("return_weight_versions", "return_token_offsets", "return_hidden_states"), False),
        **dict.fromkeys(("return_routed_experts", "return_cached_tokens_details", "return_spec_tokens_details"), False),
    }
    advice: ClassVar[dict[str, str]] = {
        "no_stop_trim": "use include_stop_str_in_output",
        "cache_salt": "start the server with --disable-prefix-caching",
    }

    model: str | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    prompt_cache_options: PromptCacheOptions = PromptCacheOptions()
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    min_tokens: int = 0
    stop: str | Items[str] = Field(default=[])
    stop_token_ids: Items[int] = Field(default=[], max_length=_MOST_STOP_TOKENS)
    include_stop_str_in_output: bool = False
    ignore_eos: bool = False
    skip_special_tokens: bool = True
    logit_bias: dict[int, float] = Field(default={}, fail_fast=True)
    finish_within_budget: bool | None = None

    def sampling_params(self, *, n: int, max_tokens: int | None, logprobs: int | None) -> SamplingParams:
        names = SamplingFields.model_fields.keys() - {"model", "stream", "stream_options", "prompt_cache_options"}
        return SamplingParams(n=n, max_tokens=max_tokens, logprobs=logprobs, **{x: getattr(self, x) for x in names})
