"""From tools and a tool choice to one structural tag."""

import re
from collections.abc import Sequence
from typing import Any, Final

from maskwright.frontends.specs import JsonSchema, StructuralTag
from maskwright.server.chat.messages import Tool, ToolChoice
from maskwright.server.chat.tool_formats import ToolFormat
from maskwright.server.errors import ApiError, blaming

_Format = dict[str, Any]

# Wider than OpenAI's rule, since MCP servers and data sets use dots, but clear of every format's punctuation.
_NAME: Final = re.compile(r"[\w.:/-]{1,128}")
_NO_PARAMETERS: Final = {"type": "object", "additionalProperties": False}


def callable_tools(tools: Sequence[Tool], choice: ToolChoice) -> list[Tool]:
    """Checks the tools and the choice against each other."""
    by_name: dict[str, Tool] = {}
    for tool in tools:
        param = f"{tool.param}.name"
        if not _NAME.fullmatch(tool.name):
            raise ApiError(f"{param} must be 1 to 128 letters, digits or any of _ - . : /, not {tool.name!r}", param)
        if by_name.setdefault(tool.name, tool) is not tool:
            raise ApiError(f"there are two tools named {tool.name!r}", param)
    for name in choice.names or ():
        if name not in by_name:
            raise ApiError(f"tool_choice names {name!r}, which is not among the tools", "tool_choice")
    chosen = list(tools) if choice.names is None else [by_name[name] for name in dict.fromkeys(choice.names)]
    if choice.mode == "required" and not chosen:
        raise ApiError("tool_choice requires a call, but there is no tool to call", "tool_choice")
    return [] if choice.mode == "none" else chosen


def arguments_schema(tool: Tool) -> JsonSchema:
    """Arguments are always an object, and hold only the keys that the tool declares, unless it says otherwise."""
    param = f"{tool.param}.parameters"
    schema = tool.parameters or _NO_PARAMETERS
    kind = schema.get("type", "object")
    if kind != "object" and not (isinstance(kind, list) and "object" in kind):
        raise ApiError(f'{param} must have the type "object", not {kind!r}', param, code="invalid_constraint")
    with blaming(param):
        return JsonSchema(schema | {"type": "object"}, close_objects=True)


def tools_tag(form: ToolFormat, tools: Sequence[Tool], choice: ToolChoice, answer: JsonSchema | None) -> StructuralTag:
    """Calls if they are required; else calls or `answer`; else free text that calls may follow."""
    if not tools:
        return _tag({"type": "any_text", "excludes": [form.trigger]})
    each_call = [
        {
            "type": "tag",
            "begin": tool.name + form.name_end,
            "content": _json(arguments_schema(tool)) | {"style": form.style},
            "end": "",
        }
        for tool in tools
    ]
    listed = {
        "type": "tags_with_separator",
        "tags": each_call,
        "separator": form.call_end + (form.separator or ""),
        "at_least_one": True,
        "stop_after_first": form.separator is None or not choice.allows_several,
    }
    # The last call's end goes with the closing, which xgrammar does not allow to be empty.
    calls = {"type": "tag", "begin": form.opening, "content": listed, "end": form.call_end + form.closing}
    if choice.mode == "required":
        return _tag(calls)
    if answer is None:
        return _tag({"type": "triggered_tags", "triggers": [form.trigger], "tags": [calls], "stop_after_first": True})
    # Without its spaces an answer cannot pass for a call that is plain JSON, and so slip past the tool's schema.
    spacing = {"max_whitespace_cnt": 0} if form.looks_like_json else {}
    return _tag({"type": "or", "elements": [calls, _json(answer) | spacing]})


def _json(schema: JsonSchema) -> _Format:
    return {"type": "json_schema", "json_schema": schema.schema, "close_objects": schema.close_objects}


def _tag(content: _Format) -> StructuralTag:
    return StructuralTag({"type": "structural_tag", "format": content})
