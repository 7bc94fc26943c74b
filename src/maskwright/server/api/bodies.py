"""From the bytes of a body to its fields, or to one error that names the field at fault."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Final, TypeVar

from pydantic import ValidationError
from starlette.requests import Request

from maskwright.runtime.threads import run_in_thread
from maskwright.server.api.fields import UNSUPPORTED, Fields
from maskwright.server.errors import ApiError
from maskwright.server.json_text import read_json

_Body = TypeVar("_Body", bound=Fields)

_BYTES_WORTH_A_THREAD: Final = 16 << 10
_BYTES_WORTH_A_TURN: Final = 1 << 20
_TURN: Final = threading.Lock()  # a large body holds the GIL for tenths of a second, and several would add up


async def read_body(request: Request, kind: type[_Body]) -> _Body:
    """FastAPI would do this on the event loop, where a body with many small messages holds everybody up."""
    # A web page can post the other types to a server on loopback without asking it first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise ApiError("the body must be sent with Content-Type: application/json")
    data = await request.body()
    if len(data) < _BYTES_WORTH_A_THREAD:
        return _parse(data, kind)

    def parse_in_turn() -> _Body:
        with _TURN if len(data) >= _BYTES_WORTH_A_TURN else nullcontext():
            return _parse(data, kind)

    return await asyncio.wrap_future(run_in_thread(parse_in_turn))


def _parse(data: bytes, kind: type[_Body]) -> _Body:
    try:
        body = read_json(data)
    except ValueError as error:
        raise ApiError(f"the body cannot be read as JSON: {error}") from None
    if not isinstance(body, dict):
        raise ApiError("the body must be a JSON object")
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        raise _refusal(error.errors(include_url=False, include_input=False), body) from None


def _refusal(complaints: Sequence[Mapping[str, Any]], body: Any) -> ApiError:
    # Each member of a union complains. The one that got furthest is the one that was meant,
    # and a wrong "type" explains the other complaints beside it.
    paths = [(_path(each, body), each) for each in complaints]
    path, complaint = max(paths, key=lambda pair: (len(pair[0]), pair[0][-1:] == ["type"]))
    param = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
    if complaint["type"] == UNSUPPORTED:
        return ApiError(f"{param} {complaint['msg']}", param, code=UNSUPPORTED)
    if complaint["type"] == "missing":
        return ApiError(f"{param} is required", param, code="missing_required_parameter")
    reasons = dict.fromkeys(each["msg"] for other, each in paths if other == path)
    return ApiError(f"{param}: {'; or '.join(reasons)}", param, code="invalid_value")


def _path(complaint: Mapping[str, Any], body: Any) -> list[str | int]:
    """The location, less the names of union members that Pydantic puts among the keys."""
    steps = list(complaint["loc"])
    if steps[:1] == ["response_format"]:
        del steps[1:2]  # the member "json_schema" has a key of the same name
    absent = [steps.pop()] if complaint["type"] == "missing" else []
    path, value = [], body
    for step in steps:
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            path.append(step)
            value = value[step]
    return path + ([complaint["ctx"]["name"]] if complaint["type"] == UNSUPPORTED else absent)
