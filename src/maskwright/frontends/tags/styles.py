"""How each XML style writes a parameter."""

from typing import Final

KINDS: Final = ("string", "number", "boolean", "null", "array", "object")


class Style:
    """A parameter is `open`, its name, `name_end`, `value_start`, its value and `close`.

    "{}" in `value_start` stands for the label of the value's kind. In a `framed` style, readers drop one line
    break from each end of a string. In a `spaced` one, whitespace may follow `name_end`.
    """

    def __init__(
        self,
        open: str,
        name_end: str,
        value_start: str,
        close: str,
        labels: tuple[str, ...] = KINDS,
        framed: bool = False,
        spaced: bool = False,
    ) -> None:
        self.open = open
        self.name_end = name_end
        self.close = close
        self.framed = framed
        self.spaced = spaced
        self.string_start = value_start.format(labels[0])
        self.json_starts: dict[str, list[str]] = {}  # the kinds that each one starts
        for kind, label in zip(KINDS[1:], labels[1:], strict=True):
            self.json_starts.setdefault(value_start.format(label), []).append(kind)


def _deepseek(gap: str) -> Style:
    element = f"\uff5cDSML\uff5c{gap}parameter"
    return Style(f'<{element} name="', '"', ' string="{}">', f"</{element}>", ("true", *["false"] * 5))


XML_STYLES: Final = {
    "qwen_xml": Style("<parameter=", ">", "", "</parameter>", framed=True),
    "minimax_xml": Style('<parameter name="', '">', "", "</parameter>"),
    "deepseek_xml": _deepseek(""),
    "deepseek_v4_1_xml": _deepseek(" "),
    "glm_xml": Style("<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", spaced=True),
    "kimi_k3_xml": Style('<|open|>argument key="', '"', ' type="{}"<|sep|>', "<|close|>argument<|sep|>"),
}
# These write nested values in their own notation, not as JSON.
NESTING_STYLES: Final = ("minimax_m3_xml", "cohere_xml", "gemma")
