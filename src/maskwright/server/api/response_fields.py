"""The body of POST /v1/responses."""

from collections.abc import Iterable
from itertools import groupby
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Discriminator, Field, Tag

from maskwright.server.api.chat_fields import (
    MOST_MESSAGES,
    MOST_TOOLS,
    Content,
    Function,
    FunctionName,
    TurnFields,
    joined,
)
from maskwright.server.api.constraint_fields import JsonObjectFormat, NamedSchema, StructuralTagFormat, TextFormat
from maskwright.server.api.fields import EchoedFields, Fields, Items
from maskwright.server.chat.messages import Message, ToolCall, ToolChoice
from maskwright.server.chat.turn import TurnRequest


class MessageItem(EchoedFields):
    role: Literal["system", "developer", "user", "assistant"]
    content: Content


class CallItem(EchoedFields):
    advice: ClassVar[dict[str, str]] = {"namespace": "tools have none here"}

    call_id: str
    name: str
    arguments: str = ""


class ResultItem(EchoedFields):
    call_id: str | None = None
    name: str | None = None
    output: Content


class ReasoningText(EchoedFields):
    text: str


class ReasoningItem(EchoedFields):
    advice: ClassVar[dict[str, str]] = {"encrypted_content": "only the service that wrote it can read it"}

    content: Items[ReasoningText] = Field(default=[])
    summary: Items[ReasoningText] = Field(default=[])


def _type_of(item: Any) -> str | None:
    return str(item.get("type") or "message") if isinstance(item, dict) else None


Item = Annotated[
    Annotated[MessageItem, Tag("message")]
    | Annotated[CallItem, Tag("function_call")]
    | Annotated[ResultItem, Tag("function_call_output")]
    | Annotated[ReasoningItem, Tag("reasoning")],
    Discriminator(
        _type_of,
        custom_error_type="item_type",
        custom_error_message="An item should be a message, function_call, function_call_output or reasoning",
    ),
]


class FunctionTool(Function):
    harmless = frozenset({"output_schema"})
    neutral = Function.neutral | {"async": False, "allowed_callers": ["direct"]}

    type: Literal["function"]


class NamedFunction(FunctionName):
    type: Literal["function"]


class AllowedFunctions(Fields):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"]
    tools: Items[NamedFunction]


_DetailedChoice = Annotated[NamedFunction | AllowedFunctions, Field(discriminator="type")]


class SchemaFormat(NamedSchema):
    type: Literal["json_schema"]


class TextOptions(Fields):
    neutral: ClassVar[dict[str, Any]] = {"verbosity": "medium"}

    format: TextFormat | JsonObjectFormat | SchemaFormat | StructuralTagFormat = Field(
        default=TextFormat(type="text"), discriminator="type"
    )


class ReasoningOptions(Fields):
    harmless = frozenset({"summary", "generate_summary"})  # the reasoning itself is returned
    neutral: ClassVar[dict[str, Any]] = {"context": "auto", "mode": "standard"}

    effort: str | None = None


# All but the first name parts of items that never occur here.
_Includable = Literal[
    "message.output_text.logprobs",
    "reasoning.encrypted_content",
    "message.input_image.image_url",
    "file_search_call.results",
    "web_search_call.results",
    "web_search_call.action.sources",
    "computer_call_output.output.image_url",
    "code_interpreter_call.outputs",
]


class ResponseBody(TurnFields):
    harmless = TurnFields.harmless | {"max_tool_calls", "storage_routing"}  # the first counts built-in tools only
    neutral = TurnFields.neutral | {"background": False, "truncation": "disabled", "context_management": []}
    neutral |= {"enable_response_messages": False}
    advice = TurnFields.advice | {
        **dict.fromkeys(("previous_response_id", "conversation"), "nothing is stored, so send the history in input"),
        "response_format": "use text.format",
        "max_tokens": "use max_output_tokens",
    }

    input: str | Annotated[Items[Item], Field(min_length=1, max_length=MOST_MESSAGES)]
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1)
    text: TextOptions = TextOptions()
    tools: Items[FunctionTool] = Field(default=[], max_length=MOST_TOOLS)
    tool_choice: Literal["none", "auto", "required"] | _DetailedChoice = "auto"
    reasoning: ReasoningOptions = ReasoningOptions()
    include: Items[_Includable] = Field(default=[])
    metadata: dict[str, str] = Field(default={}, fail_fast=True)

    def to_turn(self) -> TurnRequest:
        wants_logprobs = self.top_logprobs or "message.output_text.logprobs" in self.include
        messages = [Message("user", self.input)] if isinstance(self.input, str) else _messages_of(self.input)
        return TurnRequest(
            messages=[Message("system", self.instructions), *messages] if self.instructions else messages,
            params=self.sampling_params(
                n=1, max_tokens=self.max_output_tokens, logprobs=self.top_logprobs if wants_logprobs else None
            ),
            guidance=self.guidance(self.text.format, "text.format"),
            tools=[tool.to_tool(f"tools[{index}]") for index, tool in enumerate(self.tools)],
            tool_choice=self._tool_choice(),
            reasoning_effort=self.reasoning.effort,
            thinking_token_budget=self.thinking_token_budget,
            template_variables=self.chat_template_kwargs,
        )

    def _tool_choice(self) -> ToolChoice:
        choice = self.tool_choice
        if isinstance(choice, NamedFunction):
            return ToolChoice("required", (choice.name,), allows_several=False)
        if isinstance(choice, AllowedFunctions):
            return ToolChoice(choice.mode, tuple(tool.name for tool in choice.tools), self.parallel_tool_calls)
        return ToolChoice(choice, None, self.parallel_tool_calls)


def _messages_of(items: Iterable[Item]) -> list[Message]:
    """The model's reasoning, text and calls are items of their own here, and one message in a chat template."""
    messages: list[Message] = []
    for is_the_models, group in groupby(items, _is_the_models):
        run = list(group)
        messages += [_turn_of(run)] if is_the_models else map(_message_of, run)
    return messages


def _is_the_models(item: Item) -> bool:
    return item.role == "assistant" if isinstance(item, MessageItem) else not isinstance(item, ResultItem)


def _message_of(item: Item) -> Message:
    if isinstance(item, ResultItem):
        return Message("tool", joined(item.output), call_id=item.call_id, name=item.name)
    assert isinstance(item, MessageItem)
    return Message(item.role, joined(item.content))


def _turn_of(items: list[Item]) -> Message:
    texts = (joined(item.content) for item in items if isinstance(item, MessageItem))
    thoughts = (part.text for item in items if isinstance(item, ReasoningItem) for part in item.content or item.summary)
    calls = [ToolCall(item.call_id, item.name, item.arguments) for item in items if isinstance(item, CallItem)]
    return Message("assistant", "\n".join(filter(None, texts)), "".join(thoughts), calls)
