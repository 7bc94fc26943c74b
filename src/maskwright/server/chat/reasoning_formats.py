"""The markers around each family's reasoning, under the names that vLLM gives its parsers."""

from typing import Final, NamedTuple


class ReasoningFormat(NamedTuple):
    start: str
    end: str


REASONING_FORMATS: Final = {
    **dict.fromkeys(("deepseek_r1", "deepseek_v3", "qwen3", "glm45"), ReasoningFormat("<think>", "</think>")),
    "mistral": ReasoningFormat("[THINK]", "[/THINK]"),
    "seed_oss": ReasoningFormat("<seed:think>", "</seed:think>"),
}
