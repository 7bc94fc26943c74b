"""The runtime's errors. This module loads without torch."""


class ModelError(ValueError):
    """A model cannot be loaded, or cannot be run exactly, with the given settings."""


class RequestError(ValueError):
    """A request is refused before it starts. `param` names the field at fault."""

    def __init__(self, message: str, param: str) -> None:
        super().__init__(message)
        self.param = param


class PromptTooLongError(RequestError):
    """The prompt leaves no room for an output."""


class GenerationError(RuntimeError):
    """A request that had started cannot go on."""
