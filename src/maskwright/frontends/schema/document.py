"""A schema document: its drafts, its identifiers, and where its references lead. Nothing is ever fetched."""

from __future__ import annotations

import re
from typing import Final
from urllib.parse import unquote, urljoin

from maskwright.errors import ConstraintError
from maskwright.limits import Meter

Raw = dict[str, object]

UNSTATED: Final = 9999  # no `$schema`: the latest draft, and the older spellings too
_DRAFTS: Final = {
    "json-schema.org/draft-03/schema": 3,
    "json-schema.org/draft-04/schema": 4,
    "json-schema.org/draft-06/schema": 6,
    "json-schema.org/draft-07/schema": 7,
    "json-schema.org/draft/2019-09/schema": 2019,
    "json-schema.org/draft/2020-12/schema": 2020,
}
_DATA_KEYWORDS: Final = frozenset({"const", "enum", "default", "examples"})
_MAP_KEYWORDS: Final = frozenset(
    {"properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas"}
)
_INDEX: Final = re.compile("0|[1-9][0-9]{0,9}")
_RECURSIVE_ANCHOR: Final = "$recursiveAnchor"  # no real anchor can have this name


class Resource:
    """A schema with a base URI of its own, or only a draft of its own, as bundled definitions often have."""

    def __init__(self, raw: Raw, parent: Resource | None, identifier: str) -> None:
        self.raw = raw
        self.parent = parent
        self.identifier = identifier
        stated = raw.get("$schema")
        inherited = UNSTATED if parent is None else parent.draft
        self.draft: int = (
            _DRAFTS.get(stated.partition("://")[2].rstrip("#"), inherited) if isinstance(stated, str) else inherited
        )
        self.base: Resource = self if parent is None or identifier else parent.base  # for its references
        # Filled by `Document._index`.
        self.uri = ""
        self.anchors: dict[str, Raw] = {}
        self.dynamic_anchors: dict[str, Raw] = {}


class Scope:
    """What a schema's meaning depends on besides its own text. Equal scopes are one object."""

    def __init__(self, resource: Resource, dynamic: tuple[tuple[str, Resource], ...], polarity: int) -> None:
        self.resource = resource
        self.draft = resource.draft
        self.dynamic = dynamic  # the outermost resource for each dynamic anchor
        self.outermost = dict(dynamic)
        self.polarity = polarity


# Whether a value may have to fail the schema: never, to be in no second branch of a `oneOf`, or outright.
POSITIVE: Final = 0
EXCLUSIVE: Final = 1
NEGATED: Final = 2
FOREIGN_NEGATED: Final = 3  # under a keyword that the stated draft ignores, so that only the later reading matters


class Document:
    def __init__(self, root: Raw, is_dynamic: bool, meter: Meter) -> None:
        self.meter = meter
        self.root = root
        self.is_dynamic = is_dynamic  # following dynamic anchors takes an index of the whole document
        self._resources: dict[int, Resource] = {}
        self._by_uri: dict[str, Resource] = {}
        self._scopes: dict[tuple[Resource, tuple[tuple[str, Resource], ...], int], Scope] = {}
        self._targets: dict[tuple[str, Resource], tuple[object, Resource]] = {}
        self._root_resource = self._new_root(root)
        self.root_scope = self._scope(self._root_resource, (), POSITIVE)

    def _new_root(self, raw: Raw) -> Resource:
        resource = self._resources[id(raw)] = Resource(raw, None, "")
        # Even where the draft ignores it, the root's identifier says where the document is.
        stated = raw.get("$id", raw.get("id"))
        resource.identifier = _identifier(raw, resource.draft) or (stated if isinstance(stated, str) else "")
        return resource

    def _resource(self, raw: Raw, outer: Resource) -> Resource:
        """The resource that `raw`, found inside `outer`, belongs to."""
        identifier = _identifier(raw, outer.draft)
        if identifier.startswith("#"):
            identifier = ""
        if not identifier and "$schema" not in raw:
            return outer
        found = self._resources.get(id(raw))
        if found is None:
            found = self._resources[id(raw)] = Resource(raw, outer, identifier)
        return found

    def _scope(self, resource: Resource, dynamic: tuple[tuple[str, Resource], ...], polarity: int) -> Scope:
        if self.is_dynamic:
            self._index_root()
            self.meter.spend(1 + (len(dynamic) + len(resource.dynamic_anchors) >> 1))
            bound = dict(dynamic)
            dynamic += tuple([(name, resource) for name in resource.dynamic_anchors if name not in bound])
        key = (resource, dynamic, polarity)
        found = self._scopes.get(key)
        if found is None:
            found = self._scopes[key] = Scope(resource, dynamic, polarity)
        return found

    def enter(self, raw: Raw, scope: Scope) -> Scope:
        """The scope inside `raw`."""
        resource = self._resource(raw, scope.resource)
        return scope if resource is scope.resource else self._scope(resource, scope.dynamic, scope.polarity)

    def with_polarity(self, scope: Scope, polarity: int) -> Scope:
        return scope if scope.polarity >= polarity else self._scope(scope.resource, scope.dynamic, polarity)

    def follow(self, raw: Raw, keyword: str, scope: Scope) -> tuple[object, Scope]:
        """The schema that a reference keyword of `raw` names, and the scope there."""
        reference = str(raw[keyword])
        key = (reference, scope.resource)
        found = self._targets.get(key)
        if found is None:
            found = self._targets[key] = self._locate(raw, keyword, reference, scope.resource.base)
        target, resource = found
        if keyword != "$ref":
            anchor = _RECURSIVE_ANCHOR if keyword == "$recursiveRef" else unquote(reference.partition("#")[2])
            if target is not None and resource.base.dynamic_anchors.get(anchor) is target:
                resource = scope.outermost.get(anchor, resource.base)
                target = resource.dynamic_anchors[anchor]
        return target, scope if resource is scope.resource else self._scope(resource, scope.dynamic, scope.polarity)

    def _locate(self, raw: Raw, keyword: str, reference: str, base: Resource) -> tuple[object, Resource]:
        address, _, fragment = reference.partition("#")
        self.meter.spend(2 + (len(reference) >> 4))
        resource: Resource | None = base
        if address:
            self._index_root()
            uri = self._join(base.uri, address)
            resource = self._by_uri.get(uri) or self._metaschema(uri)
        if resource is None:
            raise self.error(
                f"{reference[:200]!r} is not in this document, and remote schemas are never fetched", raw, keyword
            )
        found = self._find(resource, unquote(fragment))
        if found is None and not address:  # generators give subschemas an id, and still mean the root by "#"
            found = self._find(self._root_resource, unquote(fragment))
        if found is None:
            raise self.error(f"{reference[:200]!r} leads nowhere in this document", raw, keyword)
        return found

    def _find(self, resource: Resource, fragment: str) -> tuple[object, Resource] | None:
        if fragment and not fragment.startswith("/"):
            self._index_root()
            anchored = resource.anchors.get(fragment)
            return None if anchored is None else (anchored, resource)
        node: object = resource.raw
        is_map = False
        for escaped in fragment.split("/")[1:]:
            step = escaped.replace("~1", "/").replace("~0", "~")
            if isinstance(node, dict) and step in node:
                node = node[step]
            elif isinstance(node, list) and _INDEX.fullmatch(step) and int(step) < len(node):
                node = node[int(step)]
            else:
                return None
            is_map = not is_map and step in _MAP_KEYWORDS
            if isinstance(node, dict) and not is_map:
                resource = self._resource(node, resource)
        return node, resource

    def _metaschema(self, uri: str) -> Resource | None:
        if "json-schema.org/" not in uri:
            return None
        from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]

        if uri not in REGISTRY:
            return None
        resource = self._new_root(REGISTRY.contents(uri))
        self._index(resource)
        return resource

    def _index_root(self) -> None:
        if not self._by_uri:
            self._index(self._root_resource)

    def _index(self, root: Resource) -> None:
        pending: list[tuple[object, Resource]] = [(root.raw, root)]
        while pending:
            node, resource = pending.pop()
            self.meter.spend(1 + (len(node) >> 2) if isinstance(node, (list, dict)) else 0)
            if isinstance(node, list):
                pending.extend([(item, resource) for item in node])
            elif isinstance(node, dict):
                resource = self._resource(node, resource)
                self._register(node, resource.base)
                for keyword, value in node.items():
                    if keyword in _MAP_KEYWORDS and isinstance(value, dict):
                        pending.append((list(value.values()), resource))
                    elif keyword not in _DATA_KEYWORDS:
                        pending.append((value, resource))

    def _register(self, raw: Raw, resource: Resource) -> None:
        if raw is resource.raw:
            base = "" if resource.parent is None else resource.parent.base.uri
            resource.uri = self._join(base, resource.identifier.partition("#")[0])
            self._by_uri.setdefault(resource.uri, resource)
            if raw.get(_RECURSIVE_ANCHOR) is True:
                resource.dynamic_anchors[_RECURSIVE_ANCHOR] = raw
        dynamic = raw.get("$dynamicAnchor")
        if isinstance(dynamic, str):
            resource.dynamic_anchors[dynamic] = raw
        identifier = _identifier(raw, resource.draft) or (_identifier(raw, 4) if resource.draft == UNSTATED else "")
        for anchor in (identifier.partition("#")[2], raw.get("$anchor"), dynamic):
            if isinstance(anchor, str) and anchor:
                resource.anchors.setdefault(anchor, raw)

    def _join(self, base: str, address: str) -> str:
        self.meter.spend(25 + (len(base) + len(address) >> 2) if address else 0)
        try:
            return urljoin(base, address) if address else base
        except ValueError:
            return address

    def error(self, cause: str, raw: object, *steps: str | int) -> ConstraintError:
        """An error at `steps` below `raw`. Pointers are worked out only here, by searching for `raw`."""
        path: list[object] = []
        if not _search(self.root, raw, path):
            return ConstraintError(cause, "#")
        return ConstraintError(cause, "#" + "".join([_escape(step) for step in [*path[::-1], *steps]]))


def _search(node: object, wanted: object, path: list[object]) -> bool:
    """Adds the steps to `wanted`, the last first. A snapshot's depth is limited."""
    if node is wanted:
        return True
    if isinstance(node, dict):
        for key, value in node.items():
            if _search(value, wanted, path):
                path.append(key)
                return True
    elif isinstance(node, list):
        for index, item in enumerate(node):
            if _search(item, wanted, path):
                path.append(index)
                return True
    return False


def _escape(step: object) -> str:
    """A lone surrogate would keep the message from being printed or sent."""
    return "/" + str(step).replace("~", "~0").replace("/", "~1").encode("utf-8", "backslashreplace").decode()


def _identifier(raw: Raw, draft: int) -> str:
    identifier = raw.get("id" if draft <= 4 else "$id")
    if not isinstance(identifier, str) or (draft <= 7 and "$ref" in raw):
        return ""
    return identifier
