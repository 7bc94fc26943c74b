"""Every failure, in OpenAI's shape."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from maskwright.errors import ConstraintError
from maskwright.runtime.errors import GenerationError, PromptTooLongError, RequestError

_logger = logging.getLogger(__name__)
_LONGEST_MESSAGE = 2000  # messages quote the request


class ErrorDetails(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None
    place: str = ""


class ErrorBody(BaseModel):
    """What every status but 200 comes with."""

    error: ErrorDetails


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
        code = "context_length_exceeded" if isinstance(error, PromptTooLongError) else None
        return ApiError(str(error), error.param, code=code)
    _logger.error("a request failed: %s", describe_fault(error))
    return server_fault(error)


def server_fault(error: Exception) -> ApiError:
    message = str(error) if isinstance(error, GenerationError) else "the server failed on this request"
    return ApiError(message, status=500, code="server_error")


def describe_fault(error: BaseException) -> str:
    """Its type and its frames, for the log. Its text may quote a prompt."""
    cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error
    return "\n".join([type(cause).__name__, "".join(traceback.format_tb(cause.__traceback__)).rstrip()])
