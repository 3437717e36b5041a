"""Keys for rows that have no eventId, or share one.

The ledger keeps these for good. Any change to how they are derived makes a repeated import count twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b

import msgspec
import numpy as np

from rankdeck.rules.events import Event, event_key

HOUR = 3_600_000_000
DIGEST_BYTES = 12
COUNT_BYTES = 4
BUCKETS = 1 << 18
MAX_MERGED_LENGTH = 1 << 21  # digests in a run; merging takes three times their memory
HALVES = np.dtype([("head", "<u8"), ("tail", "<u4")])
KEY = np.dtype([("hour", ">u4"), ("digest", f"V{DIGEST_BYTES}")])

_HASHER = blake2b(digest_size=DIGEST_BYTES)
_pack = msgspec.msgpack.Encoder().encode


class DigestCounter:
    """Counts fixed-length digests in little more than their own bytes. A dict would take over 100 bytes each."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, digest: bytes) -> int:
        """Counts a digest, and returns how often it was seen before."""
        bucket = self._buckets[hash(digest) % BUCKETS]
        found = bucket.find(digest)
        while found > 0 and found % (len(digest) + COUNT_BYTES):
            found = bucket.find(digest, found + 1)
        if found < 0:
            bucket += digest + b"\0\0\0\1"
            return 0
        count = slice(found + len(digest), found + len(digest) + COUNT_BYTES)
        before = int.from_bytes(bucket[count])
        bucket[count] = (before + 1).to_bytes(COUNT_BYTES)
        return before


class _FirstDigests:
    """Maps a digest's first 8 bytes to the other 4 of the first digest that had them, in sorted runs."""

    def __init__(self) -> None:
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, heads: np.ndarray, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns, for each digest, whether it is the first with its head, and whether it equals that first one."""
        distinct, firsts, among = np.unique(heads, return_index=True, return_inverse=True)
        first_tails, is_new = tails[firsts], np.ones(len(distinct), bool)
        for run_heads, run_tails in self._runs:
            places = run_heads.searchsorted(distinct).clip(max=len(run_heads) - 1)
            found = run_heads[places] == distinct
            first_tails[found], is_new[found] = run_tails[places[found]], False
        if is_new.any():
            self._keep(distinct[is_new], first_tails[is_new])
        is_first = np.zeros(len(heads), bool)
        is_first[firsts[is_new]] = True
        return is_first, first_tails[among] == tails

    def _keep(self, heads: np.ndarray, tails: np.ndarray) -> None:
        while self._runs and len(self._runs[-1][0]) < min(2 * len(heads), MAX_MERGED_LENGTH):
            heads, tails = map(np.concatenate, zip(self._runs.pop(), (heads, tails), strict=True))
            order = heads.argsort(kind="stable")
            heads, tails = heads[order], tails[order]
        self._runs.append((heads, tails))


def line_key(event: Event) -> bytes:
    """Returns the key for a row that shares its eventId with an earlier row of another product."""
    return event_key(f"{event.id}\0{event.lines[0][0]}")


class SharedIdLines:
    """Finds the rows in one file whose eventId first appeared with another product."""

    def __init__(self) -> None:
        self._firsts = _FirstDigests()

    def among(self, named: Sequence[Event]) -> list[Event]:
        """Returns those rows among the file's next events that have an id."""
        heads = np.frombuffer(b"".join([event.key for event in named]), "<u8")[::2]
        products = np.array([hash(event.lines[0][0]) if event.lines else 0 for event in named], np.int64)
        _, equals_first = self._firsts.add(heads, products.astype(np.uint32))
        return [named[place] for place in np.flatnonzero(~equals_first).tolist() if len(named[place].lines) == 1]


class RowKeys:
    """Derives one file's keys. Equal rows get different keys, and the nth of them gets the same key in any file."""

    def __init__(self) -> None:
        self._firsts, self._others = _FirstDigests(), DigestCounter()

    def next(self, event: Event) -> bytes:
        return self.of([event])[0]

    def of(self, events: Sequence[Event]) -> list[bytes]:
        """Returns the keys for the file's next events."""
        digests, new_hasher = [], _HASHER.copy
        for event in events:
            hasher = new_hasher()  # copying is twice as fast as making one
            hasher.update(_pack((event.kind, event.at, event.lines, event.user, event.order)))
            digests.append(hasher.digest())
        halves = np.frombuffer(b"".join(digests), HALVES)
        is_first, equals_first = self._firsts.add(halves["head"], halves["tail"])
        keys = np.empty(len(digests), KEY)
        keys["hour"] = np.array([event.at for event in events], np.int64) // HOUR  # keeps neighbours together
        keys["digest"] = halves.view(KEY["digest"])
        for place in np.flatnonzero(~is_first).tolist():
            digest = digests[place]
            if before := int(equals_first[place]) + self._others.add(digest):
                keys["digest"][place] = blake2b(
                    digest + before.to_bytes(COUNT_BYTES), digest_size=DIGEST_BYTES
                ).digest()
        return keys.view(f"V{KEY.itemsize}").tolist()
