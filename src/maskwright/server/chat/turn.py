"""Prepares the model's next turn: one prompt, one constraint for reasoning, calls and answer, and its readers."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final

from maskwright.backends.protocol import Constraint
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec, JsonSchema, Reasoning
from maskwright.runtime.llm import LLM
from maskwright.runtime.outputs import CompletionOutput
from maskwright.runtime.request import Request
from maskwright.runtime.sampling_params import SamplingParams
from maskwright.server.chat.call_reader import ArgumentsReader, CallReader, CallsCome, JsonArguments
from maskwright.server.chat.messages import Message, Tool, ToolChoice
from maskwright.server.chat.parts import Part
from maskwright.server.chat.prompt import ChatTemplate
from maskwright.server.chat.reasoning_formats import REASONING_FORMATS
from maskwright.server.chat.reasoning_reader import ReasoningReader
from maskwright.server.chat.tools import arguments_schema, callable_tools, tools_tag
from maskwright.server.chat.xml_arguments import XmlArguments
from maskwright.server.errors import ApiError, blaming, constraint_refusal
from maskwright.server.guidance import Guidance
from maskwright.server.settings import ServerSettings

_SECONDS_TO_FIND_THE_CULPRIT: Final = 0.5


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    messages: Sequence[Message]
    params: SamplingParams
    guidance: Guidance
    tools: Sequence[Tool] = ()
    tool_choice: ToolChoice = field(default_factory=ToolChoice)
    reasoning_effort: str | None = None
    thinking_token_budget: int | None = None  # -1: as much as the model likes
    template_variables: Mapping[str, Any] = field(default_factory=dict)
    add_generation_prompt: bool = True
    continue_final_message: bool = False


class OutputReader:
    """Splits one output of a turn into parts, however its text arrives."""

    def __init__(self, reasoning: ReasoningReader | None, calls: CallReader | None) -> None:
        self._reasoning = reasoning
        self._calls = calls

    @property
    def reasoning_bytes(self) -> int:
        return 0 if self._reasoning is None else self._reasoning.reasoning_bytes

    def read(self, text: str, *, final: bool) -> list[Part]:
        reasoning, answer = ("", text) if self._reasoning is None else self._reasoning.read(text, final=final)
        parts = [Part("content", answer)] if self._calls is None else self._calls.read(answer, final=final)
        return [part for part in (Part("reasoning", reasoning), *parts) if part.text]


@dataclass(frozen=True)
class Turn:
    request: Request
    new_reader: Callable[[], OutputReader]
    reading_may_block: bool  # a reader runs a constraint


class ChatModel:
    def __init__(self, llm: LLM, settings: ServerSettings) -> None:
        self.template = ChatTemplate(llm, settings.chat_template, settings.tool_format)
        self._llm = llm
        self._form = self.template.tool_format
        self._special_lengths = {token: len(text.encode()) for text, token in llm.vocabulary.special_tokens.items()}
        self._markers = None if settings.reasoning_parser is None else REASONING_FORMATS[settings.reasoning_parser]
        self._knows_reasoning = any(
            self.template.mentions(marker)
            or marker in llm.vocabulary.special_tokens
            or marker.encode() in llm.vocabulary.tokens
            for marker in self._markers or ()
        )

    def new_call_id(self) -> str:
        return secrets.token_hex(5)[:9] if self._form.has_short_ids else f"call_{secrets.token_hex(12)}"

    def count_reasoning_tokens(self, reader: OutputReader, output: CompletionOutput) -> int:
        """The tokens that begin within the reasoning or its markers."""
        spellings, position = self._llm.vocabulary.tokens, 0
        for count, token in enumerate(output.token_ids):
            if position >= reader.reasoning_bytes:
                return count
            position += len(spellings[token] or b"") or self._special_lengths.get(token, 0)
        return len(output.token_ids)

    def prepare(self, asked: TurnRequest) -> Turn:
        """Renders and compiles, on the calling thread."""
        tools = callable_tools(asked.tools, asked.tool_choice)
        answer = self._answer_guidance(asked, tools)
        prompt = self.template.render(
            asked.messages,
            asked.tools,
            self._template_variables(asked),
            add_generation_prompt=asked.add_generation_prompt,
            continue_final_message=asked.continue_final_message,
            format_description=asked.guidance.description,
        )
        reasoning = self._reasoning(asked, prompt["prompt"], answer.spec)
        is_guided = reasoning is not None and self._needs_constraint(reasoning)
        whole = replace(answer, spec=reasoning) if is_guided else answer
        try:
            request = self._llm.prepare(prompt, whole.applied_to(asked.params))
        except ConstraintError as error:
            if tools:
                self._blame_a_schema(asked.guidance, tools)
            raise constraint_refusal(error, whole.param) from error
        blank_judge = self._judge_of_blank_space(reasoning, has_calls=bool(tools))
        new_call_reader = self._call_readers(asked, tools)

        def new_reader() -> OutputReader:
            return OutputReader(
                None if reasoning is None else ReasoningReader(reasoning, blank_judge), new_call_reader()
            )

        return Turn(request, new_reader, blank_judge is not None or (bool(tools) and self._form.style == "qwen_xml"))

    def _answer_guidance(self, asked: TurnRequest, tools: list[Tool]) -> Guidance:
        guidance, choice = asked.guidance, asked.tool_choice
        spec, param = guidance.spec, guidance.param
        if not tools and (spec is not None or not asked.tools):
            return guidance
        if spec is not None:
            # Agent frameworks send their final answer's format with every request, forced calls included.
            if choice.mode == "required" and not guidance.is_response_format:
                message = (
                    f"only one constraint may be given, but there are 2: {param} and a tool_choice that forces a call"
                )
                raise ApiError(message, param)
            if not isinstance(spec, JsonSchema):
                raise ApiError(f'{param} cannot be combined with tools: use JSON, or tool_choice="none"', param)
            if spec.whitespace != "flexible" or spec.whitespace_pattern is not None:
                raise ApiError(f"the whitespace options of {param} cannot be combined with tools", param)
            if choice.mode == "required":
                self._check(spec, guidance.backend, param)
        with blaming("tools"):
            return Guidance(tools_tag(self._form, tools, choice, spec), "tools", guidance.backend)

    def _blame_a_schema(self, guidance: Guidance, tools: list[Tool]) -> None:
        """A place in the combined tag means nothing to the client, so find the schema that fails on its own."""
        deadline = time.thread_time() + _SECONDS_TO_FIND_THE_CULPRIT  # each compile has the whole allowance of work
        for tool in tools:
            self._check(arguments_schema(tool), guidance.backend, f"{tool.param}.parameters")
            if time.thread_time() > deadline:
                return
        if guidance.spec is not None:
            self._check(guidance.spec, guidance.backend, guidance.param)

    def _check(self, spec: ConstraintSpec, backend: str | None, param: str | None) -> Constraint:
        with blaming(param):
            return self._llm.compiler.compile(spec, backend)

    def _template_variables(self, asked: TurnRequest) -> Mapping[str, Any]:
        effort = asked.reasoning_effort
        if effort is None:
            return asked.template_variables
        if effort == "none":
            return {"enable_thinking": False, "thinking": False, **asked.template_variables}
        if not self.template.mentions("reasoning_effort"):
            advice = 'it takes "none", and thinking_token_budget bounds the reasoning'
            raise ApiError(f"this model has no levels of reasoning effort: {advice}", "reasoning_effort")
        return {"reasoning_effort": effort, **asked.template_variables}

    def _reasoning(self, asked: TurnRequest, prompt: str, answer: ConstraintSpec | None) -> Reasoning | None:
        budget = None if asked.thinking_token_budget == -1 else asked.thinking_token_budget
        if self._markers is None:
            if budget is not None:
                message = "thinking_token_budget needs a server that was started with --reasoning-parser"
                raise ApiError(message, "thinking_token_budget")
            return None
        start, end = self._markers
        # A marker in an earlier message says nothing about this turn.
        begun = asked.messages[-1].content if asked.continue_final_message else ""
        tail = prompt.rstrip()
        is_open = tail.endswith(start) or begun.rfind(start) > begun.rfind(end)
        if not is_open and (tail.endswith(end) or begun.strip()):
            return None
        # Where a constraint allows little else, any model may take the marker's "<", and then never close it.
        is_narrow = asked.guidance.spec is not None or asked.tool_choice.mode == "required"
        is_expected = is_open or self._knows_reasoning or start in prompt or asked.thinking_token_budget is not None
        if is_narrow and not is_expected:
            return None
        budget = 0 if asked.reasoning_effort == "none" else budget
        return Reasoning(answer, start=start, end=end, opened=is_open, budget=budget)

    def _needs_constraint(self, reasoning: Reasoning) -> bool:
        """Free text hides special tokens, so markers that are special have to be named by a constraint."""
        is_hidden = reasoning.end in self._llm.vocabulary.special_tokens
        return reasoning.answer is not None or reasoning.budget is not None or is_hidden

    def _judge_of_blank_space(self, reasoning: Reasoning | None, has_calls: bool) -> Constraint | None:
        """The answer's constraint, if blank space after the reasoning may be a part of what it demands."""
        answer = None if reasoning is None or has_calls else reasoning.answer
        return None if answer is None or isinstance(answer, JsonSchema) else self._check(answer, "native", None)

    def _call_readers(self, asked: TurnRequest, tools: list[Tool]) -> Callable[[], CallReader | None]:
        if not tools:
            return lambda: None
        calls_come: CallsCome = "after text" if asked.guidance.spec is None else "or content"
        calls_come = "alone" if asked.tool_choice.mode == "required" else calls_come
        schemas = {
            tool.name: self._check(arguments_schema(tool), "native", f"{tool.param}.parameters")
            for tool in (tools if self._form.style == "qwen_xml" else ())
        }

        def arguments_of(name: str) -> ArgumentsReader:
            return XmlArguments(schemas[name]) if schemas else JsonArguments()

        return lambda: CallReader(self._form, arguments_of, calls_come)
