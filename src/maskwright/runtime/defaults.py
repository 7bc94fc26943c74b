"""Defaults that the command line shows without loading torch."""

from typing import Final

DEFAULT_MODEL: Final = "HuggingFaceTB/SmolLM2-135M-Instruct"
