"""The JSON arguments of llguidance's directives: `%llguidance`, `%regex`, and `x-guidance` in `%json`."""

import re
from typing import Any, Final

from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.reader import Reader
from maskwright.frontends.specs import JsonSchema, Whitespace

_WORDS: Final = re.compile(r"\w+|\s+|[^\w\s]+")
_LAYOUTS: Final[dict[tuple[str, str], Whitespace]] = {(",", ":"): "compact", (", ", ": "): "spaced"}


def read_options(reader: Reader, document: Any, start: int) -> dict[str, bool]:
    if not isinstance(document, dict) or not all(isinstance(value, bool) for value in document.values()):
        raise reader.error_at("%llguidance takes an object of true and false values", start)
    for name, value in document.items():
        # `no_forcing` is about how llguidance samples; it allows the same texts.
        is_known = name in ("ignore_once", "allow_initial_skip", "no_forcing")
        if not is_known and (value or name != "allow_invalid_utf8"):
            raise reader.error_at(f"the option {name} is not supported", start)
    return document


def substring_chunks(reader: Reader, document: Any, start: int) -> list[str]:
    if isinstance(document, dict) and len(document) == 1:
        [(name, value)] = document.items()
        reader.meter.spend(len(value) if isinstance(value, str) else 0)
        if name == "substring_chunks" and isinstance(value, list) and all(isinstance(item, str) for item in value):
            return value
        if name == "substring_words" and isinstance(value, str):
            return _WORDS.findall(value)
        if name == "substring_chars" and isinstance(value, str):
            return list(value)
    expected = "substring_chunks (a list of strings), substring_words or substring_chars (a string)"
    raise reader.error_at(f"%regex takes an object with one of {expected}", start)


def schema_spec(document: Any) -> JsonSchema:
    if not isinstance(document, (dict, bool)):
        raise ConstraintError("a schema must be an object or a boolean")
    options = document.pop("x-guidance", {}) if isinstance(document, dict) else {}
    if not isinstance(options, dict):
        raise ConstraintError("x-guidance must be an object")
    pattern = options.pop("whitespace_pattern", None)
    is_flexible = options.pop("whitespace_flexible", True) or pattern is not None
    layout = _LAYOUTS.get((str(options.pop("item_separator", ",")), str(options.pop("key_separator", ":"))))
    if layout is None or (is_flexible and layout != "compact"):
        raise ConstraintError('the separators must be "," and ":", or ", " and ": " without flexible whitespace')
    for name in options:
        if name not in ("coerce_one_of", "lenient"):  # they permit approximations, which are never made here
            raise ConstraintError(f"the x-guidance option {name} is not supported")
    return JsonSchema(document, whitespace="flexible" if is_flexible else layout, whitespace_pattern=pattern)
