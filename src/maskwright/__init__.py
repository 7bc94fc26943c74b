"""Exact, fast guided decoding for LLM serving."""

from importlib import import_module
from typing import TYPE_CHECKING

from maskwright.backends.compiler import Compiler
from maskwright.backends.protocol import Constraint, Matcher
from maskwright.engine.matcher import fill_bitmasks
from maskwright.errors import ConstraintError
from maskwright.extras import missing_extra
from maskwright.frontends.specs import (
    Choice,
    Gbnf,
    Grammar,
    JsonObject,
    JsonSchema,
    Lark,
    Reasoning,
    Regex,
    StructuralTag,
)
from maskwright.kernels.apply import apply_bitmask
from maskwright.limits import IS_COMPILED as COMPILED
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

if TYPE_CHECKING:
    from maskwright.backends.params import GuidedDecodingParams as GuidedDecodingParams
    from maskwright.integrations.transformers import LogitsProcessor as LogitsProcessor
    from maskwright.runtime.llm import LLM as LLM
    from maskwright.runtime.sampling_params import SamplingParams as SamplingParams

__version__ = "0.2.0"

# These load on first use, since they need torch or pydantic.
_LAZY_MODULES = {
    "GuidedDecodingParams": "maskwright.backends.params",
    "LLM": "maskwright.runtime.llm",
    "LogitsProcessor": "maskwright.integrations.transformers",
    "SamplingParams": "maskwright.runtime.sampling_params",
}

__all__ = [
    "COMPILED",
    "Choice",
    "Compiler",
    "Constraint",
    "ConstraintError",
    "Gbnf",
    "Grammar",
    "JsonObject",
    "JsonSchema",
    "Lark",
    "Limits",
    "Matcher",
    "Reasoning",
    "Regex",
    "StructuralTag",
    "Vocabulary",
    "apply_bitmask",
    "fill_bitmasks",
]


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'maskwright' has no attribute {name!r}")
    try:
        return getattr(import_module(_LAZY_MODULES[name]), name)
    except ModuleNotFoundError as error:
        if (advice := missing_extra(f"maskwright.{name}", error.name)) is None:
            raise
        raise ModuleNotFoundError(advice, name=error.name) from error
