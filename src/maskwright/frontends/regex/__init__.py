"""Regular expressions, in Python's dialect and in ECMA-262's, lowered to terms."""
