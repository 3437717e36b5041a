"""The layout of visits in an LSM run. All of it is stored: see `layout.FORMAT`.

An entry is five words: a visit's key (three), one of its marks, and its step. A change to a visit rewrites all its
marks, and those with the newest position win. A visit with none left is written as a tombstone: a mark of no events.
"""

import numpy as np

from rankdeck.ledger.dedupe import layout
from rankdeck.ledger.dedupe.layout import ENTRY, Hashed, PageRange
from rankdeck.rules.counting.people import CODES, KEY_WORDS, grouped

MARK, STEP = KEY_WORDS, KEY_WORDS + 1
MAX_EVENTS_PER_ENTRY = 2**32 // CODES - 1  # in one entry


def words_of(entries: np.ndarray | bytes | bytearray) -> np.ndarray:
    return np.frombuffer(entries, "<u4").reshape(-1, STEP + 1)


def hashed(keys: np.ndarray) -> Hashed:
    return layout.spread(keys[:, 0], keys[:, 1])


def entries_of(keys: np.ndarray, codes: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Builds the entries for some marks. `keys` has one key per mark."""
    words = np.zeros((len(keys), STEP + 1), "<u4")
    words[:, :KEY_WORDS], words[:, MARK] = keys, np.minimum(events, MAX_EVENTS_PER_ENTRY) * CODES + codes
    if (over := events > MAX_EVENTS_PER_ENTRY).any():
        return np.concatenate([words, entries_of(keys[over], codes[over], events[over] - MAX_EVENTS_PER_ENTRY)])
    return words


def lay_out(words: np.ndarray, pages: int, wanted: range | None = None) -> PageRange:
    return layout.lay_out(np.frombuffer(words, ENTRY), pages, wanted, hashed(words))


def find(words: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Searches entries that are in run order. Returns the index of each match's key, and the matching entries."""
    first, end = (np.searchsorted(words[:, 0], keys[:, 0], side) for side in ("left", "right"))
    owner = np.repeat(np.arange(len(keys)), end - first)
    matching = words.take(np.arange(len(owner)) + (end - np.cumsum(end - first))[owner], axis=0)
    same = (matching[:, :KEY_WORDS] == keys.take(owner, axis=0)).all(axis=1)
    return owner[same], matching[same]


def newest(words: np.ndarray) -> np.ndarray:
    """Returns the entries without the marks that later ones have replaced."""
    order, begins = grouped(words)
    steps = words[:, STEP][order]
    latest = np.maximum.reduceat(steps, np.flatnonzero(begins))[np.cumsum(begins) - 1] if len(steps) else steps
    return words.take(order[steps == latest], axis=0)
