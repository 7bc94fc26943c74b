"""Imports a peer when it is first chosen."""

import re
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Final

from maskwright.backends.disk_cache import DiskCache
from maskwright.backends.peers.backend import PeerBackend
from maskwright.backends.peers.cursor import Adapter
from maskwright.errors import ConstraintError
from maskwright.extras import missing_extra
from maskwright.vocabulary import Vocabulary

_PACKAGES: Final = {"xgrammar": "xgrammar", "llguidance": "llguidance", "outlines": "outlines_core"}
# A host may pin an older one, which the extras never see. Those lack options, or let invalid text through.
OLDEST_VERSIONS: Final = {"xgrammar": "0.2.9", "llguidance": "1.8", "outlines": "0.2.14"}


def load_peer(name: str, vocabulary: Vocabulary, disk_cache: DiskCache) -> PeerBackend:
    if find_spec(_PACKAGES[name]) is None and (advice := missing_extra(f"the {name} backend", _PACKAGES[name])):
        raise ConstraintError(advice)
    installed, oldest = version(_PACKAGES[name]), OLDEST_VERSIONS.get(name, "0")
    if _release(installed) < _release(oldest):
        raise ConstraintError(f"the {name} backend needs {_PACKAGES[name]} {oldest} or later, not {installed}")
    adapter: Adapter = import_module(f"{__package__}.{name}_adapter").PeerAdapter(vocabulary, disk_cache)
    return PeerBackend(name, adapter, vocabulary)


def _release(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]
