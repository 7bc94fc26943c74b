"""What to tell a user who lacks an optional dependency."""

from typing import Final

_EXTRA_BY_MODULE: Final = {
    **dict.fromkeys(("torch", "transformers", "tqdm"), "local"),
    **dict.fromkeys(("fastapi", "starlette", "uvicorn", "prometheus_client"), "server"),
    "xgrammar": "xgrammar",
    "llguidance": "llguidance",
    "outlines_core": "outlines",
}


def missing_extra(user: str, module: str | None) -> str | None:
    """Says that `user` needs `module`, and how to install it. None if no extra provides it."""
    extra = _EXTRA_BY_MODULE.get(module or "")
    return extra and f'{user} needs {module}: run `pip install ".[{extra}]"` in a clone of maskwright'
