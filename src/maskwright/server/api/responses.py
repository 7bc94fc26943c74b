"""The replies of POST /v1/responses."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Final

from maskwright.runtime.errors import RequestError
from maskwright.runtime.outputs import CompletionOutput, RequestOutput
from maskwright.server.api.response_fields import ResponseBody
from maskwright.server.api.writer import Json, Writer, token_logprobs
from maskwright.server.chat.turn import ChatModel
from maskwright.server.errors import ApiError

_OWN_NAMES: Final = {"messages": "input", "reasoning_effort": "reasoning.effort"}
_ID_PREFIXES: Final = {"reasoning": "rs_", "content": "msg_", "call": "fc_"}
_EVENT_STEMS: Final = {"reasoning": "reasoning_text", "content": "output_text", "call": "function_call_arguments"}


@dataclass
class _Item:
    kind: str  # reasoning, content or call
    id: str
    call: Json  # its name and its id
    text: str = ""
    logprobs: list[Json] = field(default_factory=list)
    status: str = "in_progress"

    def part(self) -> Json:
        if self.kind == "reasoning":
            return {"type": "reasoning_text", "text": self.text}
        return {"type": "output_text", "text": self.text, "annotations": [], "logprobs": list(self.logprobs)}

    def to_json(self, *, has_part: bool = True) -> Json:
        item = {"id": self.id, "status": self.status}
        if self.kind == "call":
            return item | self.call | {"type": "function_call", "arguments": self.text}
        content = {"content": [self.part()] if has_part else []}
        if self.kind == "reasoning":
            return item | content | {"type": "reasoning", "summary": []}
        return item | content | {"type": "message", "role": "assistant"}


class ResponseWriter(Writer):
    def __init__(self, body: ResponseBody, chat: ChatModel, model: str) -> None:
        try:
            turn = chat.prepare(body.to_turn())
        except (ApiError, RequestError) as error:
            if error.param is not None:
                error.param = _OWN_NAMES.get(error.param, error.param)
            raise
        super().__init__([turn.request], "resp_", model)
        self.may_block = turn.reading_may_block
        self._chat = chat
        self._reader = turn.new_reader()
        self._items: list[_Item] = []
        self._logprobs: list[Json] = []  # of tokens whose text is yet to be sent
        self._numbers = count()
        echoed = {"instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "reasoning", "temperature"}
        echoed |= {"text", "tool_choice", "tools", "top_logprobs", "top_p"}
        self._response: Json = {
            **{"id": self.id, "object": "response", "created_at": self.created, "model": model},
            **{"status": "in_progress", "error": None, "incomplete_details": None, "usage": None},
            **{"previous_response_id": None, "store": False, "truncation": "disabled"},
            **body.model_dump(include=echoed, by_alias=True),
        }

    def start(self) -> list[Json]:
        return [self._event(kind, response=self._snapshot()) for kind in ("created", "in_progress")]

    def add(self, piece: CompletionOutput) -> list[Json]:
        events: list[Json] = []
        self._logprobs += token_logprobs(piece, self.requests[0])
        for part in self._reader.read(piece.text, final=piece.finish_reason is not None):
            is_continued = part.kind == "arguments" or (self._items and self._items[-1].kind == part.kind != "call")
            if not is_continued:
                call = {"name": part.text, "call_id": self._chat.new_call_id()} if part.kind == "call" else {}
                events += self._close("completed") + self._open(part.kind, call)
            if part.kind != "call":
                events.append(self._extend(part.text))
        return events

    def finish(self, results: Sequence[RequestOutput]) -> list[Json]:
        result, output = results[0], results[0].outputs[0]
        status = "completed" if output.finish_reason == "stop" else "incomplete"
        lacks_answer = not self._items or (self._items[-1].kind == "reasoning" and status == "completed")
        events = self._close("completed") + self._open("content", {}) if lacks_answer else []
        events += self._close(status)
        self._response["status"] = status
        if status == "completed":
            self._response["completed_at"] = int(time.time())
        else:
            self._response["incomplete_details"] = {"reason": "max_output_tokens"}
        self._response["usage"] = {
            "input_tokens": len(result.prompt_token_ids),
            "input_tokens_details": {"cached_tokens": result.num_cached_tokens, "cache_write_tokens": 0},
            "output_tokens": len(output.token_ids),
            "output_tokens_details": {"reasoning_tokens": self._chat.count_reasoning_tokens(self._reader, output)},
            "total_tokens": len(result.prompt_token_ids) + len(output.token_ids),
        }
        return [*events, self._event(status, response=self._snapshot())]

    def fail(self, error: ApiError) -> list[Json]:
        if self._items:
            self._items[-1].status = "incomplete"
        code = "server_error" if error.status >= 500 else "invalid_prompt"
        self._response |= {"status": "failed", "error": {"code": code, "message": str(error)}}
        return [self._event("failed", response=self._snapshot())]

    def whole(self, results: Sequence[RequestOutput]) -> Json:
        return self._snapshot()

    def frame(self, event: Json) -> bytes:
        return b"event: %s\n%s" % (event["type"].encode(), super().frame(event))

    def _open(self, kind: str, call: Json) -> list[Json]:
        item = _Item(kind, _ID_PREFIXES[kind] + secrets.token_hex(16), call)
        self._items.append(item)
        index = len(self._items) - 1
        events = [self._event("output_item.added", output_index=index, item=item.to_json(has_part=False))]
        return events if kind == "call" else [*events, self._item_event("content_part.added", part=item.part())]

    def _extend(self, text: str) -> Json:
        item = self._items[-1]
        item.text += text
        details = {"logprobs": self._logprobs} if item.kind == "content" else {}
        if item.kind == "content":
            item.logprobs += self._logprobs
            self._logprobs = []
        return self._item_event(f"{_EVENT_STEMS[item.kind]}.delta", delta=text, **details)

    def _close(self, status: str) -> list[Json]:
        if not self._items:
            return []
        item = self._items[-1]
        item.status = status
        done = f"{_EVENT_STEMS[item.kind]}.done"
        if item.kind == "call":
            events = [self._item_event(done, name=item.call["name"], arguments=item.text)]
        else:
            details = {"logprobs": item.logprobs} if item.kind == "content" else {}
            events = [self._item_event(done, text=item.text, **details)]
            events.append(self._item_event("content_part.done", part=item.part()))
        return [*events, self._event("output_item.done", output_index=len(self._items) - 1, item=item.to_json())]

    def _item_event(self, kind: str, **details: Any) -> Json:
        item = self._items[-1]
        place = {} if item.kind == "call" else {"content_index": 0}
        return self._event(kind, item_id=item.id, output_index=len(self._items) - 1, **place, **details)

    def _event(self, kind: str, **details: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **details}

    def _snapshot(self) -> Json:
        return self._response | {"output": [item.to_json() for item in self._items]}
