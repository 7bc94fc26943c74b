"""The body of POST /v1/chat/completions."""

from typing import Annotated, Any, ClassVar, Final, Literal, Self

from pydantic import Field, model_validator
from pydantic_core import PydanticCustomError

from maskwright.runtime.sampling_params import MOST_LOGPROBS, MOST_OUTPUTS
from maskwright.server.api.constraint_fields import ConstraintFields, ResponseFormat
from maskwright.server.api.fields import EchoedFields, Fields, Items
from maskwright.server.chat.messages import Message, Tool, ToolCall, ToolChoice
from maskwright.server.chat.turn import TurnRequest
from maskwright.server.errors import ApiError

# Past these, no context could hold them, and some chat templates take quadratic time.
MOST_MESSAGES: Final = 16_384
MOST_TOOLS: Final = 4096


class TextPart(EchoedFields):
    type: Literal["text", "input_text", "output_text"]
    text: str


class RefusalPart(EchoedFields):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


Content = str | Items[Annotated[TextPart | RefusalPart, Field(discriminator="type")]]


def joined(content: Content) -> str:
    return content if isinstance(content, str) else "\n".join(part.text for part in content)


class CalledFunction(EchoedFields):
    name: str
    arguments: str = ""


class EarlierCall(EchoedFields):
    id: str
    type: Literal["function"] = "function"
    function: CalledFunction


class ChatMessage(EchoedFields):
    advice: ClassVar[dict[str, str]] = {
        "audio": "this server takes text only",
        "function_call": "use tool_calls",
        "tools": "give them beside messages",
        **dict.fromkeys(("prefix", "partial"), "use continue_final_message"),
    }
    neutral: ClassVar[dict[str, Any]] = {"prefix": False, "partial": False, "tools": []}

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = ""
    refusal: str = ""
    reasoning: str = ""
    reasoning_content: str = ""
    name: str | None = None
    tool_calls: Items[EarlierCall] = Field(default=[])
    tool_call_id: str | None = None

    @model_validator(mode="after")
    def _check_role(self) -> Self:
        """Without this, a misspelt or misplaced field would leave the message empty."""
        if self.role != "assistant" and self.tool_calls:
            raise PydanticCustomError("role", "only an assistant's message has tool_calls")
        if self.role in ("system", "developer", "user") and "content" not in self.model_fields_set:
            raise PydanticCustomError("role", "this message needs content")
        return self

    def to_message(self) -> Message:
        calls = [ToolCall(call.id, call.function.name, call.function.arguments) for call in self.tool_calls]
        reasoning = self.reasoning or self.reasoning_content
        return Message(self.role, joined(self.content) or self.refusal, reasoning, calls, self.tool_call_id, self.name)


class Function(Fields):
    """Every schema is enforced, strict or not."""

    neutral: ClassVar[dict[str, Any]] = {"defer_loading": False}

    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None

    def to_tool(self, param: str) -> Tool:
        return Tool(self.name, self.description, self.parameters, param)


class ChatTool(Fields):
    harmless = frozenset({"cache_control", "strict"})
    neutral = Function.neutral

    type: Literal["function"] = "function"
    function: Function


class FunctionName(EchoedFields):
    name: str


class NamedChoice(Fields):
    type: Literal["function"] = "function"
    function: FunctionName


class AllowedTools(Fields):
    mode: Literal["auto", "required"]
    tools: Items[NamedChoice]


class AllowedChoice(Fields):
    type: Literal["allowed_tools"]
    allowed_tools: AllowedTools


_DetailedChoice = Annotated[NamedChoice | AllowedChoice, Field(discriminator="type")]


class TurnFields(ConstraintFields):
    """What the two conversation endpoints share."""

    neutral = ConstraintFields.neutral | {"include_reasoning": True}

    parallel_tool_calls: bool = True
    top_logprobs: int = Field(0, ge=0, le=MOST_LOGPROBS)
    thinking_token_budget: int | None = Field(None, ge=-1, le=2**31 - 1)
    chat_template_kwargs: dict[str, Any] = Field(default={})


class ChatBody(TurnFields):
    neutral = TurnFields.neutral | {
        **{"modalities": ["text"], "verbosity": "medium", "functions": []},
        **dict.fromkeys(("separate_reasoning", "stream_reasoning", "return_flat_raw_top_logprobs_b64"), True),
        **dict.fromkeys(("echo", "add_special_tokens", "use_audio_in_video", "return_meta_info"), False),
        **dict.fromkeys(("return_prompt_token_ids", "return_input_ids_in_sglext", "return_sampling_mask"), False),
        **dict.fromkeys(("return_output_ids_in_sglext", "return_flat_raw_output_top_logprobs"), False),
    }
    advice = TurnFields.advice | {
        "functions": "use tools",
        "function_call": "use tool_choice",
        "chat_template": "start the server with --chat-template",
    }

    messages: Items[ChatMessage] = Field(min_length=1, max_length=MOST_MESSAGES)
    n: int = Field(1, ge=1, le=MOST_OUTPUTS)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    logprobs: bool = False
    response_format: ResponseFormat | None = None
    tools: Items[ChatTool] = Field(default=[], max_length=MOST_TOOLS)
    tool_choice: Literal["none", "auto", "required"] | _DetailedChoice = "auto"
    reasoning_effort: str | None = None
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    return_token_ids: bool = False

    def to_turn(self) -> TurnRequest:
        if self.top_logprobs and not self.logprobs:
            raise ApiError("top_logprobs needs logprobs to be true", "top_logprobs")
        if (
            self.continue_final_message
            and self.add_generation_prompt
            and "add_generation_prompt" in self.model_fields_set
        ):
            raise ApiError("add_generation_prompt contradicts continue_final_message", "add_generation_prompt")
        return TurnRequest(
            messages=[message.to_message() for message in self.messages],
            params=self.sampling_params(
                n=self.n,
                max_tokens=self.max_completion_tokens or self.max_tokens,
                logprobs=self.top_logprobs if self.logprobs else None,
            ),
            guidance=self.guidance(self.response_format),
            tools=[tool.function.to_tool(f"tools[{index}].function") for index, tool in enumerate(self.tools)],
            tool_choice=self._tool_choice(),
            reasoning_effort=self.reasoning_effort,
            thinking_token_budget=self.thinking_token_budget,
            template_variables=self.chat_template_kwargs,
            add_generation_prompt=self.add_generation_prompt,
            continue_final_message=self.continue_final_message,
        )

    def _tool_choice(self) -> ToolChoice:
        choice = self.tool_choice
        if isinstance(choice, NamedChoice):
            return ToolChoice("required", (choice.function.name,), allows_several=False)
        if isinstance(choice, AllowedChoice):
            names = tuple(tool.function.name for tool in choice.allowed_tools.tools)
            return ToolChoice(choice.allowed_tools.mode, names, self.parallel_tool_calls)
        return ToolChoice(choice, None, self.parallel_tool_calls)
