"""How each family of models writes tool calls. The constraint, the parser and the prompt all follow from this data."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal


@dataclass(frozen=True, kw_only=True)
class ToolFormat:
    """Calls read: `opening`, then `NAME name_end ARGUMENTS call_end` once or joined by `separator`, then `closing`."""

    trigger: str  # the start of `opening`, which ends free text
    opening: str
    name_end: str
    call_end: str = ""
    separator: str | None  # None: the model's template takes one call a turn
    closing: str = ""
    style: Literal["json", "qwen_xml"] = "json"
    has_short_ids: bool = False  # the template takes only call ids of nine letters and digits

    @property
    def looks_like_json(self) -> bool:
        return self.trigger.startswith("{")

    def write(self, calls: Sequence[tuple[str, Mapping[str, Any]]]) -> str:
        """The text of these calls, as the model would write it."""
        texts = [name + self.name_end + self._write_arguments(arguments) + self.call_end for name, arguments in calls]
        return self.opening + (self.separator or "\n" + self.opening).join(texts) + self.closing

    def _write_arguments(self, arguments: Mapping[str, Any]) -> str:
        if self.style == "json":
            return json.dumps(arguments, ensure_ascii=False)
        return "".join(
            f"<parameter={name}>\n{value if isinstance(value, str) else json.dumps(value)}\n</parameter>\n"
            for name, value in arguments.items()
        )


def _mistral_list(opening: str) -> ToolFormat:
    return ToolFormat(
        trigger="[TOOL_CALLS]",
        opening=opening + '{"name": "',
        name_end='", "arguments": ',
        call_end="}",
        separator=', {"name": "',
        closing="]",
        has_short_ids=True,
    )


TOOL_FORMATS: Final = {
    "hermes": ToolFormat(
        trigger="<tool_call>",
        opening='<tool_call>\n{"name": "',
        name_end='", "arguments": ',
        call_end="}\n</tool_call>",
        separator='\n<tool_call>\n{"name": "',
    ),
    "qwen_xml": ToolFormat(
        trigger="<tool_call>",
        opening="<tool_call>\n<function=",
        name_end=">\n",
        call_end="</function>\n</tool_call>",
        separator="\n<tool_call>\n<function=",
        style="qwen_xml",
    ),
    "mistral_v11": ToolFormat(
        trigger="[TOOL_CALLS]",
        opening="[TOOL_CALLS]",
        name_end="[ARGS]",
        separator="[TOOL_CALLS]",
        has_short_ids=True,
    ),
    "mistral_sentencepiece": _mistral_list("[TOOL_CALLS] ["),
    "mistral": _mistral_list("[TOOL_CALLS]["),
    "deepseek_v3": ToolFormat(
        trigger="<｜tool▁calls▁begin｜>",
        opening="<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>",
        name_end="\n```json\n",
        call_end="\n```<｜tool▁call▁end｜>",
        separator="\n<｜tool▁call▁begin｜>function<｜tool▁sep｜>",
        closing="<｜tool▁calls▁end｜>",
    ),
    "deepseek_v31": ToolFormat(
        trigger="<｜tool▁calls▁begin｜>",
        opening="<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>",
        name_end="<｜tool▁sep｜>",
        call_end="<｜tool▁call▁end｜>",
        separator="<｜tool▁call▁begin｜>",
        closing="<｜tool▁calls▁end｜>",
    ),
    "llama3": ToolFormat(
        trigger='{"name": "',
        opening='{"name": "',
        name_end='", "parameters": ',
        call_end="}",
        separator=None,
    ),
}

# vLLM's names for the same formats.
TOOL_FORMAT_ALIASES: Final = {"llama3_json": "llama3", "qwen3_coder": "qwen_xml", "qwen3_xml": "qwen_xml"}


def detect_tool_format(rendered: str, name: str) -> str | None:
    """The format in which a chat template has rendered a call of the tool `name`. The longest agreement wins."""
    scores = {}
    for key, each in TOOL_FORMATS.items():
        head = each.opening + name
        if head in rendered:
            scores[key] = (head + each.name_end in rendered, len(head))
    # Llama's opening is part of many a format that is not listed, so it counts only with what follows the name.
    likely = [key for key in scores if scores[key][0] or not TOOL_FORMATS[key].looks_like_json]
    return max(likely, key=scores.__getitem__, default=None)
