"""From Lark's definitions to plain rules: templates are filled in, and `%ignore` is written out."""

from maskwright.automata.term import UNBOUNDED
from maskwright.automata.terms import Terms
from maskwright.errors import ConstraintError, error_in_text
from maskwright.frontends.grammars.lark_reader import Definitions, TemplateUse
from maskwright.frontends.grammars.lark_terminals import Terminals
from maskwright.frontends.grammars.tree import (
    IGNORED,
    Both,
    Either,
    Json,
    Name,
    Node,
    Repeated,
    Rules,
    Series,
    Tokens,
    Without,
)


def plain_rules(definitions: Definitions, terms: Terms) -> Rules:
    bodies: dict[str, Node] = {}
    return Rules(definitions.source, bodies, _Scope(definitions, bodies, "", terms).write_all())


class _Scope:
    """Writes the rules of one grammar into `bodies`, with `suffix` after their names."""

    def __init__(self, definitions: Definitions, bodies: dict[str, Node], suffix: str, terms: Terms) -> None:
        self._definitions = definitions
        self._bodies = bodies
        self._suffix = suffix
        self._terms = terms
        self._meter = terms.meter
        self._terminals = Terminals(definitions, terms)
        self._instances: dict[tuple[object, ...], str] = {}
        self._pending: list[tuple[str, Node, dict[str, Node]]] = []  # name, body, arguments by parameter
        self._ignored = Name(IGNORED + suffix, definitions.offset) if definitions.ignored else None

    def write_all(self) -> str:
        """Returns the name of the entry rule."""
        definitions = self._definitions
        if "start" not in definitions.by_name:
            raise self._error("the grammar has no rule named start", definitions)
        for name, body in self._terminals.bodies.items():
            self._meter.spend(1 + (len(name) >> 6))
            self._bodies[name + self._suffix] = self._renamed(body)
        for name, definition in definitions.by_name.items():
            if not definition.is_lexeme and not definition.parameters:
                self._pending.append((name, definition.body, {}))
        entry = self._in_rule(Name("start", definitions.offset), {})
        for name, body, arguments in self._pending:  # it grows with each new use of a template
            self._bodies[name + self._suffix] = self._in_rule(body, arguments)
        if self._ignored is not None:
            skipped = Either([self._terminals.as_whole(node) for node in definitions.ignored], definitions.offset)
            most = 1 if definitions.options.get("ignore_once") else UNBOUNDED
            self._bodies[self._ignored.name] = Repeated(self._renamed(skipped), 0, most)
            if definitions.options.get("allow_initial_skip", True):
                entry = Series([self._ignored, entry], entry.offset)
        self._bodies["%start" + self._suffix] = entry
        return "%start" + self._suffix

    def _in_rule(self, node: Node, arguments: dict[str, Node]) -> Node:
        self._meter.spend(1)
        if isinstance(node, (Series, Either, Repeated)):
            parts: list[Node] = []
            self._meter.descend()  # the depths of grammars inside one another add up
            for part in node.parts:
                parts.append(self._in_rule(part, arguments))
            self._meter.ascend()
            return node.with_parts(parts)
        if isinstance(node, (Both, Without)):
            raise self._error("& and ~ can stand only in terminals, whose names are in upper case", node)
        node = self._filled_in(node, arguments)
        if isinstance(node, Name):
            definition = self._definitions.by_name.get(node.name)
            if definition is None and not node.name.endswith("}"):
                raise self._error(f"{node.name} is not defined", node)
            if definition is not None and definition.parameters:
                raise self._error(f"the template {node.name} needs arguments", node)
            if definition is None or not definition.is_lexeme:
                return self._renamed(node)
        if isinstance(node, Definitions):
            node = Name(_Scope(node, self._bodies, f"@{node.offset}", self._terms).write_all(), node.offset)
        elif not isinstance(node, (Tokens, Json)):
            node = self._renamed(self._terminals.as_whole(node))
        # After each terminal, not before: a rule's last call stays its last part, and alternatives differ at once.
        return node if self._ignored is None else Series([node, self._ignored], node.offset)

    def _filled_in(self, node: Node, arguments: dict[str, Node]) -> Node:
        """A parameter becomes its argument, and the use of a template the name of its instance."""
        if isinstance(node, Name):
            return arguments.get(node.name, node)
        if not isinstance(node, TemplateUse):
            return node
        passed = arguments.get(node.name)
        name = passed.name if isinstance(passed, Name) else node.name
        template = self._definitions.by_name.get(name)
        if template is None or len(template.parameters) != len(node.parts):
            raise self._error(f"there is no template {name} with {len(node.parts)} parameters", node)
        self._meter.spend(len(node.parts))
        values = [self._filled_in(part, arguments) for part in node.parts]
        key = (name, *[value.name if isinstance(value, Name) else value for value in values])
        instance = self._instances.get(key)
        if instance is None:
            self._meter.spend(100 + (len(name) >> 6))  # a template can use itself with ever new arguments
            instance = self._instances[key] = f"{name}{{{len(self._instances)}}}"
            self._pending.append((instance, template.body, dict(zip(template.parameters, values, strict=True))))
        return Name(instance, node.offset)

    def _renamed(self, node: Node) -> Node:
        """`node` with the names that it has in `bodies`."""
        if not self._suffix:
            return node
        self._meter.spend(1)
        if isinstance(node, Name):
            self._meter.spend(len(node.name) >> 6)
            return Name(node.name + self._suffix, node.offset)
        return node.with_parts([self._renamed(part) for part in node.parts])

    def _error(self, cause: str, node: Node) -> ConstraintError:
        return error_in_text(cause, self._definitions.source, node.offset)
