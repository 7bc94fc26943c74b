"""POST /playground/check: does a constraint compile for this server, and where does a text leave it?"""

from collections.abc import Sequence
from typing import Final

from pydantic import Field

from maskwright.backends.compiler import Compiler
from maskwright.backends.explain import Checker, is_only_layout
from maskwright.backends.selection import parse_backend
from maskwright.errors import ConstraintError
from maskwright.frontends.specs import ConstraintSpec
from maskwright.runtime.outputs import CompletionOutput, RequestOutput
from maskwright.runtime.threads import GIL
from maskwright.server.api.constraint_fields import ConstraintFields, ResponseFormat
from maskwright.server.api.writer import Json, Writer
from maskwright.server.errors import ApiError, blaming

_LONGEST_TEXT: Final = 100_000  # each byte is a step of the matcher


class CheckBody(ConstraintFields):
    response_format: ResponseFormat | None = None
    text: str | None = Field(None, max_length=_LONGEST_TEXT)


class CheckWriter(Writer):
    """A job without sequences: so a check is admitted, counted and kept off the event loop like any request."""

    def __init__(self, body: CheckBody, compiler: Compiler, model: str) -> None:
        super().__init__([], "check-", model)
        with GIL.shared_finely():
            guidance = body.guidance(body.response_format)
            if guidance.spec is None:
                raise ApiError("a check needs a constraint")
            with blaming(guidance.param):
                compiler.compile(guidance.spec, guidance.backend)
            spec = parse_backend(guidance.backend or compiler.backend).apply(guidance.spec)
            self._rejection = None if body.text is None else _rejection(spec, body.text)

    def start(self) -> list[Json]:
        return []

    def add(self, piece: CompletionOutput) -> list[Json]:
        return []

    def finish(self, results: Sequence[RequestOutput]) -> list[Json]:
        return []

    def fail(self, error: ApiError) -> list[Json]:
        return []

    def whole(self, results: Sequence[RequestOutput]) -> Json:
        return {"rejection": self._rejection}


def _rejection(spec: ConstraintSpec, text: str) -> Json | None:
    try:
        rejection = Checker(spec).check(text)
    except ConstraintError as error:  # it compiles for the model, so it names a token or the text reaches a limit
        raise ApiError(f"this text cannot be checked: {error.cause}", "text") from error
    if rejection is None:
        return None
    return {
        "offset": rejection.offset,
        "place": rejection.place,
        "cause": rejection.cause,
        "expected": rejection.expected,
        "is_only_layout": is_only_layout(spec, text),
    }
