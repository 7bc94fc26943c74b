"""A conversation and its tools, free of any endpoint's spelling."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON text


@dataclass
class Message:
    role: str
    content: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    call_id: str | None = None  # of the call that a tool's result answers
    name: str | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str | None
    parameters: dict[str, Any] | None
    param: str  # where the request declares it

    def definition(self) -> dict[str, Any]:
        """As chat templates take it."""
        parameters = self.parameters or {"type": "object", "properties": {}}
        function = {"name": self.name, "description": self.description or "", "parameters": parameters}
        return {"type": "function", "function": function}


@dataclass(frozen=True)
class ToolChoice:
    mode: Literal["none", "auto", "required"] = "auto"
    names: tuple[str, ...] | None = None  # those that may be called; None: all
    allows_several: bool = True
