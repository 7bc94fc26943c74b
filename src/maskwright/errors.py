"""The exceptions that maskwright raises on purpose."""


class ConstraintError(ValueError):
    """A constraint cannot be enforced. `place` is a JSON pointer, or a line and a column."""

    rows: tuple[int, ...] = ()  # from `fill_bitmasks`: the rows that it could not fill

    def __init__(self, cause: str, place: str = "", excerpt: str = "") -> None:
        message = f"{cause} (at {place})" if place else cause
        super().__init__(f"{message}\n{excerpt}" if excerpt else message)
        self.cause = cause
        self.place = place
        self.excerpt = excerpt


def error_in_text(cause: str, text: str, offset: int) -> ConstraintError:
    """An error at a character offset of a pattern or grammar, with its line, its column and a caret."""
    line_start = text.rfind("\n", 0, offset) + 1
    line_number = text.count("\n", 0, offset) + 1
    shown_start = max(line_start, offset - 60)
    shown = text[shown_start : offset + 40].split("\n")[0].replace("\t", " ")
    excerpt = f"  {shown}\n  {' ' * (offset - shown_start)}^"
    return ConstraintError(cause, f"line {line_number}, column {offset - line_start + 1}", excerpt)
