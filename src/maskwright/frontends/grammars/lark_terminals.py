"""What Lark's terminals mean. Lark joins each into one regex, so laziness and lookaround span its parts."""

import re
from typing import Final

from maskwright.automata.term import UNBOUNDED
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.grammars.graphs import components, is_cycle
from maskwright.frontends.grammars.lark_reader import Definitions, TemplateUse, is_terminal
from maskwright.frontends.grammars.patterns import alternatives_of, located, looks_around
from maskwright.frontends.grammars.tree import (
    Both,
    Characters,
    Either,
    Json,
    Name,
    Node,
    Pattern,
    Repeated,
    Series,
    Shortest,
    Text,
    Tokens,
    Without,
    names_in,
)
from maskwright.frontends.regex.lower import has_lazy_quantifier

_AS_WHOLE: Final = "!"  # ends a name
_LAZY: Final = 1
_LOOKS_AROUND: Final = 2


class Terminals:
    """Checks the lexemes of one grammar, and rewrites those that need it so that their parts stand alone."""

    def __init__(self, definitions: Definitions, terms: Terms) -> None:
        self._definitions = definitions
        self._terms = terms
        self._meter = terms.meter
        self._meter.spend(10 + 2 * len(definitions.by_name))
        self.bodies: dict[str, Node] = {}  # of each as a part of others, and as a whole where that differs
        self._traits: dict[str, int] = {}
        self._node_traits: dict[Node, int] = {}
        names = [name for name, definition in definitions.by_name.items() if definition.is_lexeme]
        places = {name: place for place, name in enumerate(names)}
        bodies = [definitions.by_name[name].body for name in names]
        edges = [[places[use.name] for use in names_in(body) if use.name in places] for body in bodies]
        for component in components(edges, list(range(len(names)))):
            name = names[component[-1]]
            body = self.bodies[name] = bodies[component[-1]]
            if is_cycle(edges, component):
                raise self._error(f"the terminal {name} refers to itself: only rules can", body)
            self._traits[name] = self._traits_of(body)
            if self._traits[name] != 0:
                self.bodies[name + _AS_WHOLE] = self.as_whole(body)

    def as_whole(self, node: Node) -> Node:
        """`node` as a whole terminal. Laziness shortens the alternative, or the round of a repeat, that has it."""
        traits = self._traits_of(node)
        if traits == 0:
            return node
        if isinstance(node, Name):
            return Name(node.name + _AS_WHOLE, node.offset)
        if isinstance(node, Series) and traits & _LAZY:
            # What is optional at the end is kept: the shortest match of the whole would never hold it.
            stop = len(node.parts)
            while self._is_plain_option(node.parts[stop - 1]):
                stop -= 1
            if stop < len(node.parts):
                lead = node.parts[0] if stop == 1 else node.with_parts(node.parts[:stop])
                return node.with_parts([self.as_whole(lead), *node.parts[stop:]])
        if isinstance(node, Shortest) and traits & _LOOKS_AROUND:
            return node.with_parts([Pattern(self._as_regex(node.parts[0]), "", node.offset)])
        if isinstance(node, Shortest):
            return node
        if isinstance(node, Repeated) and not traits & _LOOKS_AROUND:
            return Repeated(self.as_whole(node.parts[0]), node.least, node.most)
        if not isinstance(node, (Series, Repeated, Pattern)):
            return node.with_parts([self.as_whole(part) for part in node.parts])
        if isinstance(node, Pattern):
            self._meter.spend(len(node.pattern) >> 2)
            options = alternatives_of(node) if traits & _LAZY else []
            if len(options) > 1:
                return Either([self.as_whole(option) for option in options], node.offset)
        elif traits & _LOOKS_AROUND:
            node = Pattern(self._as_regex(node), "", node.offset)
        return Shortest([node], node.offset) if traits & _LAZY else node

    def _is_plain_option(self, node: Node) -> bool:
        return isinstance(node, Repeated) and node.least == 0 and self._traits_of(node) == 0

    def _traits_of(self, node: Node) -> int:
        self._meter.spend(1)
        if isinstance(node, (Text, Characters)):
            return 0
        traits = self._node_traits.get(node)
        if traits is None:
            traits = self._own_traits(node)
            for part in node.parts:
                traits |= self._traits_of(part)
            self._node_traits[node] = traits
        return traits

    def _own_traits(self, node: Node) -> int:
        if isinstance(node, Pattern):
            self._meter.spend(2 + (len(node.pattern) >> 5))
            try:
                is_lazy = has_lazy_quantifier(self._terms, node.pattern, node.flags)
            except ConstraintError as error:
                raise located(error, node, self._definitions.source) from None
            return (_LAZY if is_lazy else 0) | (_LOOKS_AROUND if looks_around(node.pattern) else 0)
        if isinstance(node, Name) and node.name in self._traits:
            return self._traits[node.name]
        if isinstance(node, Name) and (is_terminal(node.name) or node.name not in self._definitions.by_name):
            raise self._error(f"{node.name} is not defined", node)
        if isinstance(node, (Name, TemplateUse, Tokens, Json, Definitions)):
            where = "a terminal, an %ignore or a rule with lazy, suffix, max_tokens or max_chars"
            raise self._error(f"only strings, regexes and terminals can stand in {where}", node)
        return 0

    def _as_regex(self, node: Node) -> str:
        if isinstance(node, Text):
            return re.escape(node.text)
        if isinstance(node, Characters):
            return f"[\\U{node.members[0]:08x}-\\U{node.members[1] - 1:08x}]"
        if isinstance(node, Pattern):
            return f"(?{node.flags}:{node.pattern}" + ("\n)" if "x" in node.flags else ")")
        if not isinstance(node, (Name, Series, Either, Repeated)):
            what = "& or ~" if isinstance(node, (Both, Without)) else "%regex or attributes"
            raise self._error(f"{what} cannot be a part of a sequence that has lookaround", node)
        parts: list[str] = []
        self._meter.descend()
        for part in [self._definitions.by_name[node.name].body] if isinstance(node, Name) else node.parts:
            parts.append(self._as_regex(part))
            self._meter.spend(1 + (len(parts[-1]) >> 4))
        self._meter.ascend()
        if isinstance(node, Repeated):
            return f"(?:{parts[0]}){{{node.least},{'' if node.most == UNBOUNDED else node.most}}}"
        return f"(?:{'|'.join(parts)})" if isinstance(node, Either) else "".join(parts)

    def _error(self, cause: str, node: Node) -> ConstraintError:
        return error_in_text(cause, self._definitions.source, node.offset)
