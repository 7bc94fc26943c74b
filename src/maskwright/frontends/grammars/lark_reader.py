"""Reads Lark's syntax, with llguidance's extensions, into definitions. `lark_rules` gives them their meaning."""

import json
import re
from typing import Any, Final

from maskwright.errors import ConstraintError
from maskwright.frontends.grammars.attributes import read_attributes
from maskwright.frontends.grammars.guidance import read_options, schema_spec, substring_chunks
from maskwright.frontends.grammars.lark_library import LIBRARIES
from maskwright.frontends.grammars.patterns import nested_class_offset
from maskwright.frontends.grammars.reader import Group, Reader, clean_source, is_digit, is_name_character
from maskwright.frontends.grammars.tree import Characters, Either, Json, Name, Node, Pattern, Substring, Text
from maskwright.limits import MAX_LARK_LEVELS, MAX_NESTING, Meter, too_deep

_ESCAPES: Final = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", '"': '"', "\\": "\\"}
_REGEX: Final = re.compile(r"/((?:[^/\\]|\\.)++)/([imslux]*)", re.DOTALL)
_GLOBAL_FLAGS: Final = re.compile(r"\(\?([aimsux]+)\)")
_CONTINUATION: Final = re.compile(r"(?:\s++|(?:#|//)[^\n]*+)*+(?=\|)")
_TEMPLATE_ARGUMENTS: Final = re.compile(r"\{[ \t]*+[^0-9,}]")
_DECODER: Final = json.JSONDecoder()


class Definition:
    def __init__(self, body: Node, parameters: list[str], is_lexeme: bool) -> None:
        self.body = body
        self.parameters = parameters
        self.is_lexeme = is_lexeme  # a terminal, or a rule with attributes: nothing is ignored inside it


class Definitions(Node):
    """A grammar: the whole source, or one `%lark { ... }` in it."""

    def __init__(self, source: str, offset: int) -> None:
        super().__init__([], offset)
        self.source = source
        self.by_name: dict[str, Definition] = {}
        self.ignored: list[Node] = []
        self.options: dict[str, bool] = {}


class TemplateUse(Node):
    """Its parts are the arguments."""

    def __init__(self, name: str, arguments: list[Node], offset: int) -> None:
        super().__init__(arguments, offset)
        self.name = name


def read_lark(text: str, meter: Meter) -> Definitions:
    return _LarkReader(clean_source(text, meter), 0, meter, 0).grammar()


def is_terminal(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


class _LarkReader(Reader):
    def __init__(self, source: str, position: int, meter: Meter, level: int) -> None:
        super().__init__(source, position, meter)
        self._level = level
        self._closer = "}" if level else ""
        self._found = Definitions(source, position)
        self._long_regex: int | None = None  # the first that spans lines: llguidance allows it, but it may be a slip

    def grammar(self) -> Definitions:
        while self.next_in_body(True) != self._closer or not self._found.by_name:
            if self.peek() == "%":
                self._directive()
            else:
                self._definition("")
            if self.next_in_body(False) != "":
                raise self.unexpected("the end of the line")
        return self._found

    def next_in_body(self, is_nested: bool) -> str:
        while True:
            character = self.skip_blanks()
            if character == "#" or (character == "/" and self.peek(1) == "/"):
                self.skip_line()
            elif character == "\\" and self._continues_line():
                continue
            elif is_nested and (character == "\n" or character == "\r"):
                self.position += 1
            elif character == "\n":
                found = _CONTINUATION.match(self.source, self.position)
                if found is None:
                    return ""
                self.position = found.end()
            else:
                return "" if character == self._closer and not is_nested else character

    def _continues_line(self) -> bool:
        start = self.position
        self.position += 1
        self.meter.spend(1)
        if not self.take("\n"):
            self.position = start
        return self.position > start

    def joins_name(self) -> bool:
        is_inside_name = self.position > 0 and (is_name_character(self.peek(-1)) or self.peek(-1) == "-")
        return self.peek() == "-" and self.peek(1) != ">" and is_inside_name

    def escaped(self, letter: str, start: int) -> str:
        return _ESCAPES.get(letter, "\\" + letter)

    # Statements.

    def _definition(self, directive: str) -> None:
        while self.take("?") or self.take("!"):  # they shape the parse tree, which a constraint does not have
            self.meter.spend(1)
        start = self.position
        name = self.name("a rule, a terminal or a directive")
        attributes = read_attributes(self)
        parameters: list[str] = []
        if not is_terminal(name) and self.take("{"):
            while not parameters or self.take(","):
                parameters.append(self.name("a parameter"))
            self.expect("}")
        if self.take("."):  # a priority only chooses among parses
            self.take("-" if self.skip_blanks() == "-" else "+")
            self.number()
        self._refuse_parameter()
        self.expect(":")
        body = self.body() if attributes is None else attributes.applied_to(self.body())
        is_lexeme = is_terminal(name) or (attributes is not None and attributes.makes_lexeme)
        self._define(name, Definition(body, parameters, is_lexeme), directive, start)

    def _define(self, name: str, definition: Definition, directive: str, start: int) -> None:
        earlier = self._found.by_name.get(name)
        if earlier is None and directive:
            raise self.error_at(f"there is no {name} to {directive}", start)
        if earlier is not None and not directive:
            raise self.error_at(f"{name} is defined twice", start)
        if earlier is not None and directive == "extend":
            if earlier.parameters != definition.parameters or earlier.is_lexeme != definition.is_lexeme:
                raise self.error_at(f"{name} must keep its parameters and attributes", start)
            options = earlier.body.parts if isinstance(earlier.body, Either) else [earlier.body]
            self.meter.spend(len(options) >> 4)
            definition.body = Either([*options, definition.body], start)
        self._found.by_name[name] = definition

    def _directive(self) -> None:
        start = self.position
        self.position += 1
        name = self.name("a directive")
        if name == "ignore":
            self._found.ignored.append(self.body())
        elif name == "import":
            self._import()
        elif name in ("override", "extend"):
            self._definition(name)
        elif name == "llguidance":
            self._found.options.update(read_options(self, self._json(), start))
        elif name == "declare":
            raise self.error_at("%declare is not supported: a terminal without a pattern needs a custom lexer", start)
        else:
            raise self.error_at(f"there is no directive %{name}", start)

    def _import(self) -> None:
        is_relative = self.skip_blanks() == "."
        start = self.position
        library = None if is_relative else LIBRARIES.get(self.name("a library"))
        if library is None:
            raise self.error_at(f"only {' and '.join(LIBRARIES)} can be imported: no file is read", start)
        if self.take("("):
            while self.next_in_body(True) != ")":
                self._import_one(library)
                if self.next_in_body(True) != ")":
                    self.expect(",")
            self.position += 1
        else:
            self.expect(".")
            self._import_one(library)

    def _import_one(self, library: dict[str, str]) -> None:
        name = self.name("a terminal")
        start = self.position - len(name)
        if name not in library:
            raise self.error_at(f"the library has no terminal {name}", start)
        alias = self.name("a name") if self.take("->") else name
        earlier = self._found.by_name.get(alias)
        if earlier is None or not isinstance(earlier.body, Pattern) or earlier.body.pattern != library[name]:
            self._define(alias, Definition(Pattern(library[name], "", start), [], True), "", start)

    # Expressions.

    def opening(self, character: str) -> Group | None:
        if character != "(" and character != "[":
            return None
        group = Group(")" if character == "(" else "]", self.position)
        group.is_optional = character == "["
        self.position += 1
        return group

    def operator(self, character: str, group: Group) -> bool:
        start = self.position
        if character == "~":
            self.position += 1
            if is_digit(self.skip_blanks()):
                least = self.number()
                self.repeat_last(group, least, self.number() if self.take("..") else least, start)
            else:
                group.negations.append(start)
        elif character == "&" and group.parts and not group.negations:
            self.position += 1
            group.end_operand()
        elif character == "-" and self.take("->"):
            self.name("an alias")
        else:
            return False
        return True

    def atom(self, character: str) -> Node:
        start = self.position
        if character == '"':
            return self._string_or_range()
        if character == "/":
            return self._regex()
        if character == "<":
            return self.token_reference(False, start)
        if character == "%":
            return self._embedded()
        if character == "@":
            raise self.error("@name is not supported: write the other grammar in place, with %lark or %json")
        name = self.name("a string, a regex, a name or a group")
        self._refuse_parameter()
        if self.peek() != "{" or not _TEMPLATE_ARGUMENTS.match(self.source, self.position):
            return Name(name, start)
        self.expect("{")
        arguments: list[Node] = []
        self._descend()
        while not arguments or self.take(","):
            self.meter.spend(1)
            arguments.append(self.atom(self.skip_blanks()))
        self._level -= 1
        self.expect("}")
        return TemplateUse(name, arguments, start)

    def _refuse_parameter(self) -> None:
        """`name ::=` is left to the next error: it is GBNF."""
        if self.skip_blanks() == ":" and self.peek(1) == ":" and self.peek(2) != "=":
            raise self.error("parametric rules (name::value) are not supported")

    def _descend(self) -> None:
        self._level += 1
        if self._level > MAX_LARK_LEVELS:
            raise self.error(f"grammars and template arguments exceed the limit of {MAX_LARK_LEVELS} levels")

    def _string_or_range(self) -> Node:
        start = self.position
        text = self._string()
        if self.peek() == "i":
            self.position += 1
            return Pattern(re.escape(text), "i", start)
        if not self.take(".."):
            return Text(text, start)
        if self.skip_blanks() != '"':
            raise self.unexpected("a string")
        last = self._string()
        if len(text) != 1 or len(last) != 1 or last < text:
            raise self.error_at("a range runs from one character up to another", start)
        return Characters((ord(text), ord(last) + 1), start)

    def _string(self) -> str:
        start = self.position
        text = self.quoted()
        if self.source.find("\n", start, self.position) >= 0:
            raise self.error_at("this string is not closed on its line", start)
        return text

    def _regex(self) -> Node:
        found = _REGEX.match(self.source, self.position)
        if found is None:
            culprit = self.position if self._long_regex is None else self._long_regex
            raise self.error_at("this regex is not closed", culprit)
        if self._long_regex is None and "\n" in found[1] and "x" not in found[2]:
            self._long_regex = self.position
        self.meter.spend(2)
        nested = nested_class_offset(found[1])
        if nested >= 0:
            cause = "a class inside a class is not supported, since Lark and llguidance read it differently"
            raise self.error_at(cause, found.start(1) + nested)
        self.position = found.end()
        # As flags of the literal they survive when the pattern becomes a part of a larger one.
        inline = _GLOBAL_FLAGS.match(found[1])
        if inline is None:
            return Pattern(found[1], found[2], found.start(1))
        return Pattern(found[1][inline.end() :], found[2] + inline[1], found.start(1) + inline.end())

    def _embedded(self) -> Node:
        start = self.position
        self.position += 1
        name = self.name("json, regex or lark")
        if name == "json":
            document = self._json()
            try:
                return Json(schema_spec(document), start)
            except ConstraintError as error:
                raise self.error_at(f"in this %json: {error}", start) from None
        if name == "regex":
            return Substring(substring_chunks(self, self._json(), start), start)
        if name != "lark":
            raise self.error_at(f"%{name} is not supported in a rule", start)
        self.expect("{")
        self._descend()
        inner = _LarkReader(self.source, self.position, self.meter, self._level)
        nested = inner.grammar()
        self._level -= 1
        self.position = inner.position + 1
        return nested

    def _json(self) -> Any:
        self.next_in_body(True)
        try:
            value, end = _DECODER.raw_decode(self.source, self.position)
        except json.JSONDecodeError as error:
            raise self.error_at(f"invalid JSON: {error.msg}", error.pos) from None
        except RecursionError:
            raise self.error(too_deep("the JSON", MAX_NESTING)) from None
        except ValueError as error:
            raise self.error(f"invalid JSON: {error}") from None
        self.meter.spend(10 + (end - self.position >> 2))
        self.position = end
        return value
