"""References to whole tokens, checked against the vocabulary."""

from maskwright.automata import ranges
from maskwright.engine.arena import Arena
from maskwright.frontends.grammars.tree import IGNORED, Either, Name, Node, Repeated, Rules, Series, Tokens


def token_ids(arena: Arena, rules: Rules, node: Tokens) -> frozenset[int]:
    """A negated reference leaves out the ids that only pad the logits."""
    size = len(arena.tokens)
    bounds = _named(arena, rules, node) if node.name else node.ids
    if bounds and bounds[-1] > size:
        raise rules.error(f"token {bounds[-1] - 1} is outside the vocabulary of {size} ids", node)
    if node.negated:
        bounds = ranges.difference((0, size), bounds)
    arena.meter.spend(ranges.count(bounds) >> 1)
    ids = [token for index in range(0, len(bounds), 2) for token in range(bounds[index], bounds[index + 1])]
    if not node.negated:
        return frozenset(ids)
    special = set(arena.special_tokens.values())
    return frozenset([token for token in ids if arena.tokens[token] is not None or token in special])


def _named(arena: Arena, rules: Rules, node: Tokens) -> ranges.Ranges:
    token = arena.special_tokens.get(node.name)
    if token is None:
        spelling = arena.trie.fewest_tokens(node.name.encode(errors="surrogatepass"))
        if spelling is None or len(spelling) != 1:
            raise rules.error(f"{node.name} is not a token of this vocabulary; text stands in quotes", node)
        token = spelling[0]
    return token, token + 1


def check_end_tokens(rules: Rules, reached: list[str], references: list[Tokens]) -> None:
    """A reference to an end token stands for the end of the text, so nothing may follow it."""
    followed: list[Node] = []
    for name in reached:
        _add_followed(rules.bodies[name], followed)
    seen: set[str] = set()
    ends: set[Node] = set(references)
    while followed:
        node = followed.pop()
        if node in ends:
            raise rules.error("this is an end token: nothing can follow it", node)
        followed.extend(node.parts)
        if isinstance(node, Name) and node.name not in seen:
            seen.add(node.name)
            followed.append(rules.bodies[node.name])


def _add_followed(node: Node, found: list[Node]) -> None:
    """The outermost parts of a rule that are not in its last place."""
    if isinstance(node, Series):
        parts = [part for part in node.parts if not (isinstance(part, Name) and part.name.startswith(IGNORED))]
        found.extend(parts[:-1])
        if parts:
            _add_followed(parts[-1], found)
    elif isinstance(node, Either) or (isinstance(node, Repeated) and node.most == 1):
        for part in node.parts:
            _add_followed(part, found)
    else:
        found.extend(node.parts)
