"""From Pydantic's list of complaints to one error that names the field."""

from collections.abc import Mapping, Sequence
from typing import Any

from maskwright.server.api.fields import UNSUPPORTED
from maskwright.server.errors import ApiError

_MOST_COMPLAINTS_READ = 20


def validation_refusal(complaints: Sequence[Mapping[str, Any]], body: Any) -> ApiError:
    if complaints[0]["type"] == "json_invalid":
        first = complaints[0]
        return ApiError(f"the body is not valid JSON: {first['ctx']['error']} (at character {first['loc'][-1]})")
    if not isinstance(body, dict):
        return ApiError("the body must be a JSON object, sent with Content-Type: application/json")
    # Each member of a union complains. The one that got furthest is the one that was meant.
    paths = [(_path(each, body), each) for each in complaints[:_MOST_COMPLAINTS_READ]]
    path, complaint = max(paths, key=lambda pair: (pair[1]["type"] == UNSUPPORTED, len(pair[0])))
    param = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
    if complaint["type"] == UNSUPPORTED:
        return ApiError(f"{param} {complaint['msg']}", param, code=UNSUPPORTED)
    if complaint["type"] == "missing":
        return ApiError(f"{param} is required", param, code="missing_required_parameter")
    reasons = dict.fromkeys(each["msg"] for other, each in paths if other == path)
    return ApiError(f"{param}: {'; or '.join(reasons)}", param, code="invalid_value")


def _path(complaint: Mapping[str, Any], body: Any) -> list[str | int]:
    """The location, less the names of union members that Pydantic puts among the keys."""
    steps = list(complaint["loc"][1:])
    if steps[:1] == ["response_format"]:
        del steps[1:2]  # the member "json_schema" has a key of the same name
    absent = [steps.pop()] if complaint["type"] == "missing" else []
    path, value = [], body
    for step in steps:
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            path.append(step)
            value = value[step]
    return path + ([complaint["ctx"]["name"]] if complaint["type"] == UNSUPPORTED else absent)
