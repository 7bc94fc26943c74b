"""Turns a request away before its body is read."""

import secrets

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from maskwright.server.errors import ApiError
from maskwright.server.playground.files import PAGE_FILES
from maskwright.server.reply import error_response
from maskwright.server.settings import ServerSettings


class Gate:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (self._app if refusal is None else error_response(refusal))(scope, receive, send)

    def _refusal(self, scope: Scope) -> ApiError | None:
        headers = Headers(scope=scope)
        if scope["path"] not in ("/health", *PAGE_FILES) and not self._has_key(headers):
            message = "the API key is missing or wrong: send it as 'Authorization: Bearer KEY'"
            return ApiError(message, status=401, code="invalid_api_key")
        if int(headers.get("content-length", 0)) > self._settings.max_body_bytes:
            return too_large(self._settings)
        return None

    def _has_key(self, headers: Headers) -> bool:
        if self._settings.api_key is None:
            return True
        scheme, _, key = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(key.strip().encode("latin-1"), self._settings.api_key.encode())
        return is_right and scheme.lower() == "bearer"


def too_large(settings: ServerSettings) -> ApiError:
    message = f"the body is larger than {settings.max_body_bytes:,} bytes, the limit set by --max-body-bytes"
    return ApiError(message, status=413, code="request_too_large")
