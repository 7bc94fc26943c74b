"""How a server is set up, beyond its model. This module loads without torch and FastAPI."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    model_names: tuple[str, ...] = ()  # the first is the one in replies; empty: the model's own
    api_key: str | None = field(default=None, repr=False)
    chat_template: str | None = None
    tool_format: str = "auto"
    reasoning_parser: str | None = None
    is_backend_locked: bool = False
    max_body_bytes: int = 8 << 20
    max_num_seqs: int = 64
    max_queue_size: int = 256  # sequences, beyond those that fit into a step
    send_seconds: int = 60  # for a client to take the next bytes of its reply
    shutdown_seconds: int = 10
