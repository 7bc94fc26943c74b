"""The terminals that `%import` offers, as regexes for the same languages as Lark's."""

from typing import Final

_DECIMAL: Final = r"[0-9]+\.[0-9]*|\.[0-9]+"
_EXPONENT: Final = r"[eE][+-]?[0-9]+"
_FLOAT: Final = f"[0-9]+{_EXPONENT}|(?:{_DECIMAL})(?:{_EXPONENT})?"
_NUMBER: Final = rf"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:{_EXPONENT})?"

LIBRARIES: Final = {
    "common": {
        "DIGIT": "[0-9]",
        "HEXDIGIT": "[0-9a-fA-F]",
        "INT": "[0-9]+",
        "SIGNED_INT": "[+-]?[0-9]+",
        "DECIMAL": _DECIMAL,
        "_EXP": _EXPONENT,
        "FLOAT": _FLOAT,
        "SIGNED_FLOAT": f"[+-]?(?:{_FLOAT})",
        "NUMBER": _NUMBER,
        "SIGNED_NUMBER": f"[+-]?{_NUMBER}",
        "_STRING_INNER": ".*?",
        "_STRING_ESC_INNER": r".*?(?<!\\)(?:\\\\)*?",
        "ESCAPED_STRING": r'"(?:[^"\\\n]|\\.)*"',
        "LCASE_LETTER": "[a-z]",
        "UCASE_LETTER": "[A-Z]",
        "LETTER": "[A-Za-z]",
        "WORD": "[A-Za-z]+",
        "CNAME": "[A-Za-z_][A-Za-z0-9_]*",
        "WS_INLINE": r"[ \t]+",
        "WS": r"[ \t\f\r\n]+",
        "CR": r"\r",
        "LF": r"\n",
        "NEWLINE": r"(?:\r?\n)+",
        "SH_COMMENT": r"#[^\n]*",
        "CPP_COMMENT": r"//[^\n]*",
        "C_COMMENT": r"/\*(?:[^*]|\*+[^*/])*\*+/",
        "SQL_COMMENT": r"--[^\n]*",
    },
    "unicode": {"WS_INLINE": r"[ \t\xa0]+", "WS": r"[ \t\xa0\f\r\n]+"},
}
