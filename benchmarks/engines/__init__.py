"""One adapter for each engine. Each is imported only in the process that measures it."""

from enum import StrEnum

from benchmarks.engines.base import Engine
from benchmarks.tokenizers import Tokenizer


class EngineName(StrEnum):
    MASKWRIGHT = "maskwright"
    LLGUIDANCE = "llguidance"
    XGRAMMAR = "xgrammar"
    XGRAMMAR_LAZY = "xgrammar-lazy"
    GLRMASK = "glrmask"
    OUTLINES = "outlines"


def load_engine(name: EngineName, tokenizer: Tokenizer) -> Engine:
    """Import an engine and build its vocabulary."""
    match name:
        case EngineName.MASKWRIGHT:
            from benchmarks.engines.maskwright import MaskwrightEngine

            return MaskwrightEngine(tokenizer)
        case EngineName.LLGUIDANCE:
            from benchmarks.engines.llguidance import LlguidanceEngine

            return LlguidanceEngine(tokenizer)
        case EngineName.XGRAMMAR | EngineName.XGRAMMAR_LAZY:
            from benchmarks.engines.xgrammar import XgrammarEngine

            return XgrammarEngine(tokenizer, lazy=name == EngineName.XGRAMMAR_LAZY)
        case EngineName.GLRMASK:
            from benchmarks.engines.glrmask import GlrmaskEngine

            return GlrmaskEngine(tokenizer)
        case EngineName.OUTLINES:
            from benchmarks.engines.outlines import OutlinesEngine

            return OutlinesEngine(tokenizer)
