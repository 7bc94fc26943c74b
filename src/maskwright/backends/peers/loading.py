"""Imports a peer when it is first chosen."""

from importlib import import_module
from importlib.util import find_spec
from typing import Final

from maskwright.backends.disk_cache import DiskCache
from maskwright.backends.peers.backend import PeerBackend
from maskwright.backends.peers.cursor import Adapter
from maskwright.errors import ConstraintError
from maskwright.vocabulary import Vocabulary

_PACKAGES: Final = {"xgrammar": "xgrammar", "llguidance": "llguidance", "outlines": "outlines_core"}


def load_peer(name: str, vocabulary: Vocabulary, disk_cache: DiskCache) -> PeerBackend:
    if find_spec(_PACKAGES[name]) is None:
        raise ConstraintError(f"the {name} backend is not installed: pip install 'maskwright[{name}]'")
    adapter: Adapter = import_module(f"{__package__}.{name}_adapter").PeerAdapter(vocabulary, disk_cache)
    return PeerBackend(name, adapter, vocabulary)
