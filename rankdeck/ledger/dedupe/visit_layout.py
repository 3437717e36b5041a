"""Visits in runs. All of this is stored: see `layout.FORMAT`.

An entry is five words: a visit's key, one of its marks, and its step. Whatever changes a visit writes all its marks
again, and those with the newest position stand. A visit that has none left is written as one mark of no events.
"""

import numpy as np

from rankdeck.ledger.dedupe import layout
from rankdeck.ledger.dedupe.layout import ENTRY, Hashed, Stretch
from rankdeck.rules.counting.people import CODES, KEY_WORDS, grouped

MARK, STEP = KEY_WORDS, KEY_WORDS + 1
MOST_EVENTS = 2**32 // CODES - 1  # in one entry


def words_of(entries: np.ndarray | bytes | bytearray) -> np.ndarray:
    return np.frombuffer(entries, "<u4").reshape(-1, STEP + 1)


def hashed(keys: np.ndarray) -> Hashed:
    return layout.spread(keys[:, 0], keys[:, 1])


def entries_of(keys: np.ndarray, codes: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Takes a key for each mark."""
    words = np.zeros((len(keys), STEP + 1), "<u4")
    words[:, :KEY_WORDS], words[:, MARK] = keys, np.minimum(events, MOST_EVENTS) * CODES + codes
    if (over := events > MOST_EVENTS).any():
        return np.concatenate([words, entries_of(keys[over], codes[over], events[over] - MOST_EVENTS)])
    return words


def lay_out(words: np.ndarray, pages: int, wanted: range | None = None) -> Stretch:
    return layout.lay_out(np.frombuffer(words, ENTRY), pages, wanted, hashed(words))


def find(words: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Among entries in a run's order: those of these keys, and before them, which key each has."""
    first, end = (np.searchsorted(words[:, 0], keys[:, 0], side) for side in ("left", "right"))
    owner = np.repeat(np.arange(len(keys)), end - first)
    alike = words.take(np.arange(len(owner)) + (end - np.cumsum(end - first))[owner], axis=0)
    same = (alike[:, :KEY_WORDS] == keys.take(owner, axis=0)).all(axis=1)
    return owner[same], alike[same]


def newest(words: np.ndarray) -> np.ndarray:
    """Without the marks that later ones have replaced."""
    order, begins = grouped(words)
    steps = words[:, STEP][order]
    latest = np.maximum.reduceat(steps, np.flatnonzero(begins))[np.cumsum(begins) - 1] if len(steps) else steps
    return words.take(order[steps == latest], axis=0)
