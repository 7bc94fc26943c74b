"""Every failure, in OpenAI's shape."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from maskwright.errors import ConstraintError
from maskwright.runtime.errors import GenerationError, RequestError

_logger = logging.getLogger(__name__)
_LONGEST_MESSAGE = 2000  # messages quote the request


class ApiError(Exception):
    """`param` is the path of the field at fault, and `place` the spot within a constraint."""

    def __init__(
        self,
        message: str,
        param: str | None = None,
        *,
        status: int = 400,
        code: str | None = None,
        place: str = "",
    ) -> None:
        super().__init__(message[:_LONGEST_MESSAGE])
        self.param = param
        self.status = status
        self.code = code
        self.place = place

    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status == 429 else kind
        details = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": details | ({"place": self.place} if self.place else {})}


def constraint_refusal(error: ConstraintError, param: str | None) -> ApiError:
    message = f"{param}: {error}" if param else str(error)
    return ApiError(message, param, code="invalid_constraint", place=error.place)


@contextmanager
def blaming(param: str | None) -> Iterator[None]:
    """Names the request field that a refused constraint came from."""
    try:
        yield
    except ConstraintError as error:
        raise constraint_refusal(error, param) from error


def as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, ConstraintError):
        return constraint_refusal(error, None)
    if isinstance(error, RequestError):
        return ApiError(str(error), error.param)
    # An exception's text may quote a prompt, so the log gets only its type and its frames.
    cause = error.__cause__ or error
    _logger.error("a request failed: %s\n%s", type(cause).__name__, "".join(traceback.format_tb(cause.__traceback__)))
    known = isinstance(error, GenerationError)
    return ApiError(str(error) if known else "the server failed on this request", status=500, code="server_error")
