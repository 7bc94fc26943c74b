"""From the text of a regular expression to its term."""

from maskwright.automata.assertions import to_term
from maskwright.automata.expressions import Expression
from maskwright.automata.term import Term
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError
from maskwright.frontends.regex.dialects import EcmaParser, PythonParser
from maskwright.frontends.regex.groups import Groups
from maskwright.frontends.regex.parser import Parser, flag_bits
from maskwright.frontends.regex.reader import FLAGS
from maskwright.frontends.regex.references import without_references


def python_regex(terms: Terms, pattern: str, flags: str = "") -> Term:
    """The texts that `re.fullmatch` accepts. `flags` holds the letters of inline flags."""
    key = ("python regex", pattern, flags)
    found = terms.named.get(key)
    if found is None:
        parser = _python_parser(terms, pattern, flags, Groups())
        expression = parser.parse()
        if parser.groups.mentioned:
            expression = _read_with_references(_python_parser(terms, pattern, flags, parser.groups))
        found = terms.named[key] = to_term(parser.build, expression, terms.empty)
        terms.meter.nbytes += len(pattern)
    return found


def ecma_pattern(terms: Terms, pattern: str) -> Term:
    """The strings in which JSON Schema's `pattern` finds a match."""
    key = ("ecma pattern", pattern)
    found = terms.named.get(key)
    if found is None:
        parser = EcmaParser(terms, pattern, 0, Groups())
        expression = parser.parse()
        if parser.groups.mentioned:
            expression = _read_with_references(EcmaParser(terms, pattern, 0, parser.groups))
        found = terms.named[key] = to_term(parser.build, parser.build.after_any_text(expression), terms.anything)
        terms.meter.nbytes += len(pattern)
    return found


def has_lazy_quantifier(terms: Terms, pattern: str, flags: str = "") -> bool:
    """Whether a pattern in Python's dialect has one."""
    if "*?" not in pattern and "+?" not in pattern and "??" not in pattern and "}?" not in pattern:
        return False
    parser = _python_parser(terms, pattern, flags, Groups())
    parser.parse()
    return parser.has_lazy_quantifier


def _python_parser(terms: Terms, pattern: str, flags: str, groups: Groups) -> Parser:
    for letter in flags:
        if letter not in FLAGS:
            raise ConstraintError(f"bad regex: the flag {letter!r} is not one of {', '.join(FLAGS)}")
    return PythonParser(terms, pattern, flag_bits(flags), groups)


def _read_with_references(parser: Parser) -> Expression:
    parser.groups.complete()
    return without_references(parser, parser.parse())
