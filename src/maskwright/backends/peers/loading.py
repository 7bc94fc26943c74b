"""Imports a peer when it is first chosen."""

from importlib import import_module
from importlib.util import find_spec
from typing import Final

from maskwright.backends.disk_cache import DiskCache
from maskwright.backends.peers.backend import PeerBackend
from maskwright.backends.peers.cursor import Adapter
from maskwright.errors import ConstraintError
from maskwright.extras import missing_extra
from maskwright.vocabulary import Vocabulary

_PACKAGES: Final = {"xgrammar": "xgrammar", "llguidance": "llguidance", "outlines": "outlines_core"}


def load_peer(name: str, vocabulary: Vocabulary, disk_cache: DiskCache) -> PeerBackend:
    if find_spec(_PACKAGES[name]) is None and (advice := missing_extra(f"the {name} backend", _PACKAGES[name])):
        raise ConstraintError(advice)
    adapter: Adapter = import_module(f"{__package__}.{name}_adapter").PeerAdapter(vocabulary, disk_cache)
    return PeerBackend(name, adapter, vocabulary)
