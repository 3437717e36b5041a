"""Keys for rows that have no eventId.

The ledger keeps these for good. Any change to how they are derived makes a repeated import count twice.
"""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

import msgspec

from rankdeck.rules.events import Event

HOUR = 3_600_000_000
DIGEST_BYTES = 12
COUNT_BYTES = 4
BUCKETS = 1 << 18

_HASHER = blake2b(digest_size=DIGEST_BYTES)
_pack = msgspec.msgpack.Encoder().encode


class DigestCounter:
    """Counts digests of one length in little more than their own bytes: a dict would take over 100 each."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, digest: bytes) -> int:
        """Returns how often it came before."""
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


class RowKeys:
    """For one file. Equal rows get different keys, and the nth of them gets the same key in any file."""

    def __init__(self) -> None:
        self._seen = DigestCounter()

    def next(self, event: Event) -> bytes:
        return self.of([event])[0]

    def of(self, events: Iterable[Event]) -> list[bytes]:
        """For the file's next events."""
        keys, new_hasher, seen = [], _HASHER.copy, self._seen.add
        for event in events:
            hasher = new_hasher()  # copying is twice as fast as making one
            hasher.update(_pack((event.kind, event.at, event.lines, event.user, event.order)))
            if before := seen(digest := hasher.digest()):
                digest = blake2b(digest + before.to_bytes(COUNT_BYTES), digest_size=DIGEST_BYTES).digest()
            keys.append((event.at // HOUR).to_bytes(4) + digest)  # the hour keeps neighbours together in an index
        return keys
