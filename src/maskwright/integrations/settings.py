"""Settings that a host has no flag for, from its environment."""

import os
from dataclasses import fields

from pydantic import StrictInt, TypeAdapter

from maskwright.limits import Limits

_LIMITS_VARIABLE = "MASKWRIGHT_LIMITS"


def host_limits() -> Limits:
    """The defaults, but for the fields of `Limits` in a JSON object."""
    try:
        return Limits(**TypeAdapter(dict[str, StrictInt]).validate_json(os.environ.get(_LIMITS_VARIABLE) or "{}"))
    except (TypeError, ValueError) as error:
        names = ", ".join(field.name for field in fields(Limits))
        raise ValueError(f"{_LIMITS_VARIABLE} must be a JSON object of integers, for any of {names}: {error}") from None
