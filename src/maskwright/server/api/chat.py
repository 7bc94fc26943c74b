"""The replies of POST /v1/chat/completions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from maskwright.runtime.outputs import CompletionOutput, RequestOutput
from maskwright.server.api.chat_fields import ChatBody
from maskwright.server.api.writer import ChoicesWriter, Json, token_logprobs
from maskwright.server.chat.parts import Part
from maskwright.server.chat.turn import ChatModel, OutputReader


@dataclass
class _Choice:
    reader: OutputReader
    reasoning: str = ""
    content: str = ""
    calls: list[Json] = field(default_factory=list)


class ChatWriter(ChoicesWriter):
    chunk_object = "chat.completion.chunk"

    def __init__(self, body: ChatBody, chat: ChatModel, model: str) -> None:
        turn = chat.prepare(body.to_turn())
        super().__init__([turn.request], "chatcmpl-", model, body.stream_options)
        self.may_block = turn.reading_may_block
        self._body = body
        self._chat = chat
        self._choices = [_Choice(turn.new_reader()) for _ in range(body.n)]

    def start(self) -> list[Json]:
        delta = {"role": "assistant", "content": None if self._body.tools else ""}
        chunks = [self.chunk([_bare_choice(index) | {"delta": delta}]) for index in range(self._body.n)]
        return [chunks[0] | self._prompt_token_ids(), *chunks[1:]]

    def choices_of(self, piece: CompletionOutput) -> list[Json]:
        choice = self._choices[piece.index]
        parts = choice.reader.read(piece.text, final=piece.finish_reason is not None)
        # The client's helpers take one kind of delta a chunk, and one call after another.
        choices = [_bare_choice(piece.index) | {"delta": self._record(choice, part)} for part in parts]
        if tokens := self._tokens_of(piece):
            choices = choices or [_bare_choice(piece.index) | {"delta": {}}]
            choices[0] |= tokens
        if piece.finish_reason is not None:
            choices.append(_bare_choice(piece.index) | {"delta": {}} | self._ending_of(piece))
        return choices

    def whole(self, results: Sequence[RequestOutput]) -> Json:
        choices = []
        for choice, output in zip(self._choices, results[0].outputs, strict=True):
            is_cut_in_reasoning = choice.reasoning and output.finish_reason == "length"
            has_no_content = not choice.content and (choice.calls or is_cut_in_reasoning)
            message: Json = {
                "role": "assistant",
                "content": None if has_no_content else choice.content,
                "refusal": None,
            }
            if choice.reasoning:
                message["reasoning_content"] = message["reasoning"] = choice.reasoning
            if choice.calls:
                message["tool_calls"] = choice.calls
            details = {"message": message} | self._tokens_of(output) | self._ending_of(output)
            choices.append(_bare_choice(output.index) | details)
        return self.envelope("chat.completion", choices) | {"usage": self.usage(results)} | self._prompt_token_ids()

    def usage(self, results: Sequence[RequestOutput]) -> Json:
        outputs = zip(self._choices, results[0].outputs, strict=True)
        count = sum(self._chat.count_reasoning_tokens(choice.reader, output) for choice, output in outputs)
        return super().usage(results) | {"completion_tokens_details": {"reasoning_tokens": count}}

    def _record(self, choice: _Choice, part: Part) -> Json:
        """Adds a part to the whole message, and returns its delta."""
        if part.kind == "reasoning":
            choice.reasoning += part.text
            return {"reasoning_content": part.text, "reasoning": part.text}
        if part.kind == "content":
            choice.content += part.text
            return {"content": part.text}
        if part.kind == "call":
            call: Json = {"id": self._chat.new_call_id(), "type": "function"}
            choice.calls.append(call | {"function": {"name": part.text, "arguments": ""}})
            call["function"] = {"name": part.text, "arguments": ""}
        else:
            choice.calls[-1]["function"]["arguments"] += part.text
            call = {"function": {"arguments": part.text}}
        return {"tool_calls": [{"index": len(choice.calls) - 1} | call]}

    def _tokens_of(self, piece: CompletionOutput) -> Json:
        tokens: Json = {"token_ids": piece.token_ids} if self._body.return_token_ids else {}
        if self._body.logprobs:
            tokens["logprobs"] = {"content": token_logprobs(piece, self.requests[0]), "refusal": None}
        return tokens

    def _ending_of(self, piece: CompletionOutput) -> Json:
        has_called = piece.finish_reason == "stop" and self._choices[piece.index].calls
        return {"finish_reason": "tool_calls" if has_called else piece.finish_reason, "stop_reason": piece.stop_reason}

    def _prompt_token_ids(self) -> Json:
        return {"prompt_token_ids": self.requests[0].prompt_token_ids} if self._body.return_token_ids else {}


def _bare_choice(index: int) -> Json:
    return {"index": index, "logprobs": None, "finish_reason": None}
