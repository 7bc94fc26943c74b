"""Give the `guided_*` request fields their meaning back: vLLM now ignores them, and writes free text."""

import json
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from maskwright.backends.selection import parse_backend
from maskwright.errors import ConstraintError
from maskwright.integrations.vllm.plugin import NAME

_CONSTRAINT_FIELDS = {
    "guided_json": "json",
    "guided_regex": "regex",
    "guided_choice": "choice",
    "guided_grammar": "grammar",
    "structural_tag": "structural_tag",
}
_KINDS_WITH_JSON = {"json", "json_object", "structural_tag"}
_OLD_FIELDS = [*_CONSTRAINT_FIELDS, "guided_whitespace_pattern", "guided_decoding_backend"]


class GuidedFieldsMiddleware:
    """Rewrites them as `structured_outputs`. It works with any of vLLM's backends."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive) if scope["type"] == "http" and scope["method"] == "POST" else None
        if request is None or "json" not in request.headers.get("content-type", "json").lower():
            await self.app(scope, receive, send)
            return
        try:
            body = _rewrite(await request.body())
        except ClientDisconnect:
            return
        except ConstraintError as error:
            details = {"message": str(error), "type": "BadRequestError", "param": None, "code": 400}
            await JSONResponse({"error": details}, 400)(scope, receive, send)
            return
        headers = [header for header in scope["headers"] if header[0] not in (b"content-length", b"transfer-encoding")]
        scope["headers"] = [*headers, (b"content-length", b"%d" % len(body))]
        pending: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return pending.pop() if pending else await receive()  # the rest tells vLLM that the client has left

        await self.app(scope, replay, send)


def _rewrite(body: bytes) -> bytes:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        return body  # for vLLM to refuse
    if not isinstance(request, dict) or not any(name in request for name in _OLD_FIELDS):
        return body
    old = {name: value for name in _OLD_FIELDS if (value := request.pop(name, None)) is not None}
    current = request.get("structured_outputs") or {}
    if not isinstance(current, dict):
        raise ConstraintError("structured_outputs must be an object")
    fields = {new: old[name] for name, new in _CONSTRAINT_FIELDS.items() if name in old}
    given = [name for name in _CONSTRAINT_FIELDS if name in old] + _current_constraints(request)
    if fields and len(given) > 1:
        raise ConstraintError(f"only one constraint may be given, but there are {len(given)}: {', '.join(given)}")
    if fields and request.get("use_beam_search"):
        raise ConstraintError(f"{given[0]} cannot be enforced with use_beam_search")
    if isinstance(fields.get("structural_tag"), dict):
        fields["structural_tag"] = json.dumps(fields["structural_tag"])
    if not fields and not current:
        fields = _json_of_response_format(request.get("response_format"))
    options = _json_options(old)
    if fields.keys() - _KINDS_WITH_JSON:
        current |= fields
    elif fields or any(current.get(kind) not in (None, False) for kind in _KINDS_WITH_JSON):
        current |= fields | options
    if current:
        request["structured_outputs"] = current
    return json.dumps(request).encode()


def _current_constraints(request: dict[str, Any]) -> list[str]:
    current = request.get("structured_outputs") or {}
    kinds = [*_CONSTRAINT_FIELDS.values(), "json_object"]
    given = [f"structured_outputs.{kind}" for kind in kinds if current.get(kind) is not None]
    response_format = request.get("response_format")
    if isinstance(response_format, dict) and response_format.get("type") != "text":
        given.append("response_format")
    return given


def _json_of_response_format(response_format: Any) -> dict[str, Any]:
    """vLLM reads options only from `structured_outputs`, which needs a constraint. `response_format` overwrites it."""
    kind = response_format.get("type") if isinstance(response_format, dict) else None
    return {"json_object": True} if kind == "json_object" else {"json": {}} if kind == "json_schema" else {}


def _json_options(old: dict[str, Any]) -> dict[str, Any]:
    options = {"whitespace_pattern": old["guided_whitespace_pattern"]} if "guided_whitespace_pattern" in old else {}
    if "guided_decoding_backend" in old:
        # A vLLM server has one backend, so only the options after the name take effect.
        name, colon, listed = str(old["guided_decoding_backend"]).partition(":")
        choice = parse_backend(f"{'native' if name in (NAME, 'lm-format-enforcer') else name}{colon}{listed}")
        if choice.fixes_whitespace:
            options["disable_any_whitespace"] = True
        if choice.closes_objects:
            options["disable_additional_properties"] = True
    return options
