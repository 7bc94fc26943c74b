"""Sends one request, and reads the answer from any endpoint, streamed or not."""

import json
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter, sleep
from typing import Any, Final, Literal, get_args

import httpx

Json = dict[str, Any]
Leaving = Literal["in the upload", "while waiting", "in the reply"]

ENDPOINTS: Final = ["chat/completions", "completions", "responses"]
WAYS_TO_LEAVE: Final[tuple[Leaving, ...]] = get_args(Leaving)


@dataclass
class Answer:
    status: int = 0  # 0: none came
    seconds: float = 0.0
    text: str = ""
    calls: list[list[str]] = field(default_factory=list)  # the name and the arguments of each
    ending: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Order:
    kind: str
    endpoint: str
    body: bytes
    check: Callable[[Answer], bool]  # for an answer without an error; it may also say no by raising


def send(client: httpx.Client, order: Order) -> Answer:
    started = perf_counter()
    try:
        reply = client.post(f"/v1/{order.endpoint}", content=order.body, headers={"Content-Type": "application/json"})
    except httpx.TransportError as error:
        return Answer(seconds=perf_counter() - started, error=repr(error))
    answer = Answer(reply.status_code, perf_counter() - started)
    if reply.headers["content-type"].startswith("text/event-stream"):
        for data in re.findall("^data: ({.*)$", reply.text, re.MULTILINE):
            _read(json.loads(data), answer)
    else:
        _read(reply.json(), answer)
    return answer


def send_and_leave(client: httpx.Client, order: Order, leaving: Leaving) -> Answer:
    started = perf_counter()
    head = f"POST /v1/{order.endpoint} HTTP/1.1\r\nHost: soak\r\nContent-Type: application/json\r\n"
    message = f"{head}Content-Length: {len(order.body)}\r\n\r\n".encode() + order.body
    with socket.create_connection((client.base_url.host, client.base_url.port), client.timeout.read) as connection:
        connection.sendall(message[:-10] if leaving == "in the upload" else message)
        if leaving == "in the reply":
            connection.recv(1)
        else:
            sleep(0.1)
    return Answer(seconds=perf_counter() - started)


def _read(event: Json, answer: Answer) -> None:
    event = event.get("response", event)
    if event.get("error"):
        answer.error = f"{event['error']['code']}: {event['error']['message']}"
    elif event.get("status") in ("completed", "incomplete"):
        answer.ending = "stop" if event["status"] == "completed" else "length"
        for item in event["output"]:
            if item["type"] == "function_call":
                answer.calls.append([item["name"], item["arguments"]])
            else:
                answer.text += "".join(part["text"] for part in item["content"])
    for choice in event.get("choices", []):
        if choice["index"] == 0:
            _read_choice(choice, answer)


def _read_choice(choice: Json, answer: Answer) -> None:
    message = choice.get("message") or choice.get("delta") or {"content": choice.get("text")}
    answer.text += message.get("content") or ""
    answer.ending = choice["finish_reason"]
    for call in message.get("tool_calls", []):
        if "id" in call:
            answer.calls.append([call["function"]["name"], ""])
        answer.calls[-1][1] += call["function"]["arguments"]
