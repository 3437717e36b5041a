"""The layout of visits in an LSM run. All of it is stored: see `layout.FORMAT`.

An entry is five words: a visit's key (three), one of its marks, and its step. A change to a visit rewrites all its
marks, and those with the newest position win. A visit with none left is written as a tombstone: a mark of no events.

A stored mark is `value << 8 | tag << 3 | kind`:

    tag 0 to 23    the hour; the value is the number of events
    OF_COUNTRY     the value is `events << 10 | country`
    OF_BOTH        one event's two marks, as most visits with a country have; the value is `hour << 10 | country`
"""

import numpy as np

from rankdeck.ledger.dedupe import layout
from rankdeck.ledger.dedupe.layout import ENTRY, Hashed, PageRange
from rankdeck.rules.counting.people import HOURS, KEY_WORDS, MARK_KINDS, Marks, grouped

MARK, STEP = KEY_WORDS, KEY_WORDS + 1
OF_COUNTRY, OF_BOTH = HOURS, HOURS + 1
MAX_EVENTS_PER_ENTRY = 2**14 - 1  # when writing


def words_of(entries: np.ndarray | bytes | bytearray) -> np.ndarray:
    return np.frombuffer(entries, "<u4").reshape(-1, STEP + 1)


def in_order(words: np.ndarray) -> np.ndarray:
    return words if (words[1:, 0] >= words[:-1, 0]).all() else words[np.argsort(words[:, 0])]


def hashed(keys: np.ndarray) -> Hashed:
    return layout.spread(keys[:, 0], keys[:, 1])


def entries_of(keys: np.ndarray, visits: np.ndarray, codes: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Builds the entries for some marks, given by their indexes into `keys`, their codes and their events."""
    places, kinds, value = codes // MARK_KINDS, codes % MARK_KINDS, np.minimum(events, MAX_EVENTS_PER_ENTRY)
    owners, marks = visits, value << 8 | codes
    if (by_country := places >= HOURS).any():
        marks = np.where(by_country, (value << 10 | places - HOURS) << 8 | OF_COUNTRY << 3 | kinds, marks)
        are_alike = (visits[1:] == visits[:-1]) & (kinds[1:] == kinds[:-1]) & (events[1:] == 1) & (events[:-1] == 1)
        first = np.flatnonzero(are_alike & by_country[1:] & ~by_country[:-1])
        marks[first] = (places[first] << 10 | places[first + 1] - HOURS) << 8 | OF_BOTH << 3 | kinds[first]
        owners, marks = np.delete(visits, first + 1), np.delete(marks, first + 1)
    words = np.zeros((len(marks), STEP + 1), "<u4")
    words[:, :KEY_WORDS], words[:, MARK] = keys.take(owners, axis=0), marks
    if len(over := np.flatnonzero(events > value)):
        left = events[over] - value[over]
        over = np.repeat(over, pieces := -(-left // MAX_EVENTS_PER_ENTRY))
        sizes = np.full(len(over), MAX_EVENTS_PER_ENTRY)
        sizes[np.cumsum(pieces) - 1] = left - (pieces - 1) * MAX_EVENTS_PER_ENTRY
        return np.concatenate([words, entries_of(keys, visits[over], codes[over], sizes)])
    return words


def marks_of(visits: np.ndarray, stored: np.ndarray) -> Marks:
    value, tags, kinds = stored >> 8, stored >> 3 & 31, stored % MARK_KINDS
    has_hour, has_country, is_both = tags != OF_COUNTRY, tags >= OF_COUNTRY, tags == OF_BOTH
    by_hour = visits, np.where(is_both, value >> 10, tags) * MARK_KINDS + kinds, np.where(is_both, 1, value)
    by_country = visits, (HOURS + (value & 1023)) * MARK_KINDS + kinds, np.where(is_both, 1, value >> 10)
    return Marks.of(*(np.concatenate([a[has_hour], b[has_country]]) for a, b in zip(by_hour, by_country, strict=True)))


def lay_out(words: np.ndarray, pages: int, wanted: range | None = None) -> PageRange:
    return layout.lay_out(np.frombuffer(words, ENTRY), pages, wanted, hashed(words))


def _lower_bounds(column: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Is `np.searchsorted`, with all searches in step so that their cache misses overlap, which pays in a large run."""
    at, size = np.zeros(len(values), np.int64), len(column)
    while size:
        half = size // 2
        at += (column[at + half] < values) * (size - half)
        size = half
    return at


def find(words: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Searches entries that are in run order. Returns the index of each match's key, and the matching entries."""
    spots = keys[:, 0].astype(np.int64)
    first, end = _lower_bounds(words[:, 0], np.concatenate([spots, spots + 1])).reshape(2, -1)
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
