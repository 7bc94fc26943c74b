"""The page's static files. They hold nothing about the server, so they need no key."""

from importlib.resources import files
from pathlib import PurePath
from typing import Final

from starlette.responses import Response

_MEDIA_TYPES: Final = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY: Final = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS: Final = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

PAGE_FILES: Final = {
    "/" if file.name == "index.html" else f"/playground/{file.name}": file
    for file in files("maskwright.server.playground").joinpath("static").iterdir()
    if PurePath(file.name).suffix in _MEDIA_TYPES
}


def page_file(path: str) -> Response:
    file = PAGE_FILES[path]
    return Response(file.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[PurePath(file.name).suffix])
