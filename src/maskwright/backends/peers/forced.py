"""Reads off a peer's masks what every continuation starts with.

The peers' own calls for this have no bound: on `root ::= "a" root`, xgrammar's fills the memory and llguidance's leaves
its matcher in error.
"""

from typing import Final

import numpy as np

from maskwright.backends.peers.cursor import Cursor, scratch_row
from maskwright.vocabulary import Vocabulary

MAX_FORCED_BYTES: Final = 256


class ForcedText:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        ids = {spelled: token for token, spelled in enumerate(vocabulary.tokens) if spelled is not None}
        # A byte can come next only if one of these tokens can: the byte itself, or any token if it has none.
        probes = [token for spelled, token in ids.items() if len(spelled) == 1 or spelled[:1] not in ids]
        probes += {*vocabulary.eos_token_ids, *vocabulary.special_tokens.values()}  # where one may come, no text must
        self._probes = np.array(probes, np.int64)
        self._words = self._probes >> 5
        self._bits = (np.uint32(1) << (self._probes & 31).astype(np.uint32)).view(np.int32)

    def at(self, cursor: Cursor) -> bytes:
        """The cursor stays where it is."""
        row = scratch_row(self._vocabulary)
        forced = b""
        steps = 0
        try:
            while len(forced) < MAX_FORCED_BYTES:
                cursor.fill(row)
                allowed = self._probes[row.words[self._words] & self._bits != 0].tolist()
                spelled = self._vocabulary.decode(allowed) if len(allowed) == 1 else b""
                if not spelled or not cursor.advance(allowed[0]):
                    break
                steps += 1
                forced += spelled
        finally:
            if steps:
                cursor.retreat(steps)
        return forced
