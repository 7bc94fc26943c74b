"""Puts a conversation into the form that the model's chat template takes, and makes up for what it lacks."""

import hashlib
import inspect
import json
import re
from collections.abc import Mapping, Sequence
from itertools import groupby, product
from typing import Any, Final, NamedTuple

from maskwright.runtime.errors import RequestError
from maskwright.runtime.llm import LLM
from maskwright.server.chat.messages import Message, Tool, ToolCall
from maskwright.server.chat.tool_formats import TOOL_FORMAT_ALIASES, TOOL_FORMATS, detect_tool_format
from maskwright.server.errors import ApiError
from maskwright.server.json_text import read_json

_Rendered = dict[str, Any]

_SHORT_ID: Final = re.compile("[A-Za-z0-9]{9}")
_PROBE_TOOL: Final = Tool(
    "probe_tool", "Probes.", {"type": "object", "properties": {"key": {"type": "string", "description": "Any."}}}, ""
)
_PROBE_CALL: Final = ToolCall("probe1234", "probe_call", '{"key": "probe_value"}')


class _CallShape(NamedTuple):
    """How a template wants an earlier call."""

    has_text_arguments: bool
    has_null_content: bool


class ChatTemplate:
    """Learns what a template can do by rendering small conversations, once."""

    def __init__(self, llm: LLM, source: str | None, tool_format: str) -> None:
        self._llm = llm
        self._source = source
        self._text = str(source or llm.tokenizer.chat_template)
        parameters = inspect.signature(llm.tokenizer.apply_chat_template).parameters
        self._reserved_names = (parameters.keys() | {"messages", "conversations"}) - {"documents"}
        question = {"role": "user", "content": "?"}
        self._shows_tools = _PROBE_TOOL.name in self._probe([question], [_PROBE_TOOL.definition()])
        self._has_system_role = "probe" in self._probe([{"role": "system", "content": "probe"}, question], None)
        self._call_shape, rendered_call = self._probe_calls(question)
        if tool_format == "auto":
            tool_format = detect_tool_format(rendered_call, _PROBE_CALL.name) or ""
        self.tool_format_name = TOOL_FORMAT_ALIASES.get(tool_format, tool_format) or "hermes"
        self.tool_format = TOOL_FORMATS[self.tool_format_name]
        if not tool_format:  # the template's own examples would teach a format that the constraint forbids
            self._shows_tools, self._call_shape = False, None

    def mentions(self, word: str) -> bool:
        return word in self._text

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        variables: Mapping[str, Any],
        *,
        add_generation_prompt: bool,
        continue_final_message: bool,
        format_description: str | None = None,
    ) -> _Rendered:
        for name in variables.keys() & self._reserved_names:
            raise ApiError(f"chat_template_kwargs cannot set {name!r}", f"chat_template_kwargs.{name}")
        converted = self._convert(messages)
        if tools and not self._shows_tools:
            self._add_instructions(converted, self._describe(tools))
        if format_description:
            self._add_instructions(converted, f"The format of your answer: {format_description}")
        return self._llm.render_chat(
            converted,
            tools=[tool.definition() for tool in tools] if tools and self._shows_tools else None,
            chat_template=self._source,
            add_generation_prompt=add_generation_prompt,
            continue_final_message=continue_final_message,
            chat_template_kwargs=variables,
        )

    def _probe(self, messages: list[_Rendered], tools: list[_Rendered] | None) -> str:
        try:
            return str(
                self._llm.tokenizer.apply_chat_template(messages, tools, chat_template=self._source, tokenize=False)
            )
        except Exception:  # a template is a program, and says no by raising anything
            return ""

    def _probe_calls(self, question: _Rendered) -> tuple[_CallShape | None, str]:
        result = {"role": "tool", "content": "probe_result", "tool_call_id": _PROBE_CALL.id, "name": _PROBE_CALL.name}
        for null_content, text_arguments in product((False, True), repeat=2):
            shape = _CallShape(text_arguments, null_content)
            call = {"role": "assistant", "content": None if null_content else ""}
            calls = {"tool_calls": [_template_call(_PROBE_CALL, _PROBE_CALL.id, shape)]}
            text = self._probe([question, call | calls, result], [_PROBE_TOOL.definition()])
            is_python_repr = "'probe_value'" in text
            if "probe_value" in text and "probe_result" in text and not is_python_repr:
                return shape, text
        return None, ""

    def _convert(self, messages: Sequence[Message]) -> list[_Rendered]:
        converted: list[_Rendered] = []
        names = {call.id: call.name for message in messages for call in message.calls}
        for are_results, run in groupby(messages, lambda message: message.role == "tool"):
            if not are_results:
                converted += map(self._convert_speech, run)
            elif self._call_shape is not None:
                converted += (self._convert_result(message, names) for message in run)
            else:  # one message for all: some templates insist that roles alternate
                texts = (f"<tool_response>\n{message.content}\n</tool_response>" for message in run)
                converted.append({"role": "user", "content": "\n".join(texts)})
        return converted

    def _convert_result(self, message: Message, names: Mapping[str, str]) -> _Rendered:
        call_id = message.call_id or ""
        result = {"role": "tool", "content": message.content, "tool_call_id": self._template_id(call_id)}
        return result | {"name": message.name or names.get(call_id, "")}

    def _convert_speech(self, message: Message) -> _Rendered:
        role = "system" if message.role == "developer" and not self.mentions("developer") else message.role
        converted: _Rendered = {"role": role, "content": message.content}
        if message.name is not None:
            converted["name"] = message.name
        if message.reasoning:
            converted["reasoning_content"] = converted["reasoning"] = message.reasoning
        shape = self._call_shape
        if message.calls and shape is None:
            calls = self.tool_format.write([(call.name, _arguments_of(call)) for call in message.calls])
            converted["content"] = "\n".join(filter(None, (message.content, calls)))
        elif message.calls and shape is not None:
            converted["tool_calls"] = [
                _template_call(call, self._template_id(call.id), shape) for call in message.calls
            ]
            if shape.has_null_content:
                converted["content"] = None
        return converted

    def _template_id(self, call_id: str) -> str:
        if not self.tool_format.has_short_ids or _SHORT_ID.fullmatch(call_id):
            return call_id
        return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]

    def _describe(self, tools: Sequence[Tool]) -> str:
        listed = "\n".join(json.dumps(tool.definition()["function"], ensure_ascii=False) for tool in tools)
        example = self.tool_format.write([("function_name", {"argument_name": "value"})])
        return f"You can call these functions:\n{listed}\n\nTo call one, reply in this form:\n{example}"

    def _add_instructions(self, messages: list[_Rendered], text: str) -> None:
        first = messages[0]
        if first["role"] in ("system", "developer"):
            first["content"] += "\n\n" + text
        elif self._has_system_role:
            messages.insert(0, {"role": "system", "content": text})
        else:
            first["content"] = f"{text}\n\n{first['content'] or ''}"


def _template_call(call: ToolCall, call_id: str, shape: _CallShape) -> _Rendered:
    arguments = call.arguments if shape.has_text_arguments else _arguments_of(call)
    return {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _arguments_of(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = read_json(call.arguments.encode() or b"{}")
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise RequestError(f"the arguments of the earlier tool call {call.id!r} are not a JSON object", "messages")
    return arguments
