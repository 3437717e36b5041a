"""The layout of an LSM run: each key's page, and its bits in the Bloom filter. All of it is stored: see `FORMAT`."""

from collections.abc import Iterator, Sequence
from hashlib import shake_128
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rankdeck.rules.counting.arrays import sort_order
from rankdeck.runtime.limits import Limits

FORMAT = 1  # stored with each run
KEY_BYTES = 16
ENTRY = np.dtype([("key", f"V{KEY_BYTES}"), ("step", "<u4")])  # `step`: journal position minus the run's first
BLOCKS_PER_PAGE = 24  # of two words each: 32 bits per key, for about one false positive in 10,000
PAGE_BYTES = Limits().keys_per_page * ENTRY.itemsize  # typically
FILTER_BYTES_PER_PAGE = BLOCKS_PER_PAGE * 16
WORD = np.dtype("<u8")

Keys = Sequence[bytes] | bytes | np.ndarray

_ODD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], WORD)
_SIX_BITS = np.frombuffer(shake_128(b"rankdeck").digest(6 << 16), np.uint8).reshape(-1, 6) % 64
_MASKS = np.bitwise_or.reduce(np.uint64(1) << _SIX_BITS.astype(WORD), axis=1)


def pages_for(keys: int, limits: Limits) -> int:
    return max(-(-keys // limits.keys_per_page), 1)


class Hashed(NamedTuple):
    """The hashes of some keys, as columns."""

    spot: np.ndarray  # from 0 to 2^32: the key's relative position in any run
    first_mask: np.ndarray
    second_mask: np.ndarray

    def among(self, parts: int) -> np.ndarray:
        """Returns each key's bucket, out of `parts` equal buckets."""
        return self.spot * parts >> 32

    def maybe_in(self, words: np.ndarray) -> np.ndarray:
        """Returns the indexes of the keys that a Bloom filter does not rule out."""
        at = self.among(len(words) // 2)
        at <<= 1
        left = np.flatnonzero(words.take(at) & self.first_mask == self.first_mask)
        return left[words.take(at[left] + 1) & self.second_mask[left] == self.second_mask[left]]


def hashed(keys: np.ndarray) -> Hashed:
    """Hashes keys. They need mixing again, because an imported row's key begins with its hour."""
    halves = np.ascontiguousarray(keys).view(WORD)
    high, low = halves[0::2], halves[1::2]
    spot, bits = (low ^ high * _ODD[0]) * _ODD[1], (high ^ low * _ODD[2]) * _ODD[0]
    return spread(spot >> np.uint64(32), bits >> np.uint64(32))


def spread(spot: np.ndarray, bits: np.ndarray) -> Hashed:
    """Builds the hashes from 32 random bits for each key's position, and 32 for its filter bits."""
    return Hashed(spot.astype(np.int64), *(_MASKS.take(half.astype(np.uint16)) for half in (bits >> 16, bits)))


def as_array(keys: Keys) -> np.ndarray:
    return np.frombuffer(keys if isinstance(keys, bytes | np.ndarray) else b"".join(keys), ENTRY["key"])


def entries_of(keys: Keys, steps: np.ndarray | int = 0) -> np.ndarray:
    column = as_array(keys)
    entries = np.empty(len(column), ENTRY)
    entries["key"], entries["step"] = column, steps
    return entries


class PageRange(NamedTuple):
    """Consecutive pages of a run, with their part of its Bloom filter."""

    first_page: int
    pages: list[bytes]
    words: np.ndarray
    keys: int


def lay_out(entries: np.ndarray, pages: int, wanted: range | None = None, keys: Hashed | None = None) -> PageRange:
    """Builds the `wanted` pages (by default all) of a run of `pages` pages, sorted by hash.

    Other entries are dropped.
    """
    wanted = range(pages) if wanted is None else wanted
    keys = keys or hashed(entries["key"])
    block = keys.among(pages * BLOCKS_PER_PAGE) - wanted.start * BLOCKS_PER_PAGE
    order = np.flatnonzero((block >= 0) & (block < len(wanted) * BLOCKS_PER_PAGE))
    order = order[sort_order(keys.spot[order])]
    block, words = block[order], np.zeros(len(wanted) * BLOCKS_PER_PAGE * 2, WORD)
    if len(starts := np.flatnonzero(np.diff(block, prepend=-1))):
        words[block[starts] * 2] = np.bitwise_or.reduceat(keys.first_mask[order], starts)
        words[block[starts] * 2 + 1] = np.bitwise_or.reduceat(keys.second_mask[order], starts)
    packed = entries.view(f"V{ENTRY.itemsize}").take(order).tobytes()
    bounds = (np.searchsorted(block, np.arange(len(wanted) + 1) * BLOCKS_PER_PAGE) * ENTRY.itemsize).tolist()
    return PageRange(wanted.start, [packed[start:end] for start, end in pairwise(bounds)], words, len(order))


def pages_under(wanted: range, pages: int, other_pages: int) -> range:
    """Returns the pages of another run whose keys may fall on the wanted pages of this one."""
    return range(wanted.start * other_pages // pages, -(-wanted.stop * other_pages // pages))


def find(packed: bytes, key: bytes, width: int = ENTRY.itemsize) -> Iterator[int]:
    """Yields the offsets at which an item of `width` bytes starts with the key."""
    at = packed.find(key)
    while at >= 0:
        if not at % width:
            yield at
        at = packed.find(key, at + 1)
