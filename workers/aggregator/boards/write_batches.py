"""Batches the writes to many keys into one round trip to Redis."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from rankdeck.boards.writer import WRONG_SIZE, BoardWriter, KeyDamaged, Write
from rankdeck.rules.scoring.boards import Board

ENTRIES_PER_KEY = 5  # the cost of checking and stamping a key, in entries


class Writable(Protocol):
    pending: set[str]
    released: bool

    def to_write(self, products: Collection[str], swap: bool) -> Write: ...

    def written(self, products: Collection[str], size: int, swapped: bool) -> None: ...


Key = TypeVar("Key", bound=Writable)


class WriteBatch(Generic[Key]):
    """The writes of one round trip. Values are computed when it is sent, so it may be filled earlier."""

    def __init__(self, writer: BoardWriter, swap: bool = False) -> None:
        self.writer, self.capacity, self.swap = writer, writer.host.limits.entries_per_write_batch, swap
        self.products: dict[Key, set[str]] = {}
        self.damaged: list[Key] = []
        self.scanned: dict[Key, tuple[int, dict[str, float]]] = {}  # the next cursor, and the scores found
        self._scans: dict[Key, dict[str, Any]] = {}

    def add(self, key: Key, products: Iterable[str] = ()) -> None:
        """Adds as many of the products as fit. With none, the key is only checked and its expiry renewed."""
        some = list(islice(products, max(self.capacity, 0)))
        self.products.setdefault(key, set()).update(some)
        self.capacity -= len(some) + ENTRIES_PER_KEY

    def scan(self, key: Key, cursor: int, count: int) -> None:
        """Adds a write of all the key's pending changes, followed by a read of one slice of it."""
        self.products[key] = set(key.pending)
        self._scans[key] = {"cursor": str(cursor), "count": count}
        self.capacity -= count + len(key.pending) + ENTRIES_PER_KEY

    def completes(self, key: Key) -> bool:
        return len(self.products.get(key, ())) >= len(key.pending)

    def send(self, status: Mapping[str, Any] | None = None, take: Mapping[str, int] | None = None) -> list[list[Board]]:
        """Sends the batch, and returns the boards popped for `take`.

        Tampered and released keys are put in `damaged`.
        """
        self.damaged = [key for key in self.products if key.released]
        writes = {key: key.to_write(some, self.swap) for key, some in self.products.items() if not key.released}
        for key in writes.keys() & self._scans.keys():
            writes[key].how.update(self._scans[key])
        reply = self.writer.send(list(writes.values()), status, take)
        for key, (size, *scanned) in zip(writes, reply.written, strict=True):
            if size == WRONG_SIZE:
                self.damaged.append(key)
                continue
            key.written(self.products[key], size, self.swap)
            for cursor, found in scanned:
                self.scanned[key] = int(cursor), dict(zip(found[::2], map(float, found[1::2]), strict=True))
        return reply.taken

    def send_checked(self) -> None:
        """Sends the batch, and raises KeyDamaged if any key is damaged."""
        self.send()
        if self.damaged:
            raise KeyDamaged


def write_batches(writer: BoardWriter, keys: Iterable[Key]) -> Iterator[WriteBatch[Key]]:
    """Yields batches that write, and so check, each key's pending changes as of when it is reached.

    The caller sends them.
    """
    batch = WriteBatch[Key](writer)
    for key in keys:
        products = iter(list(key.pending))
        while True:
            batch.add(key, products)
            if batch.capacity > 0:
                break
            yield batch
            batch = WriteBatch(writer)
    if batch.products:
        yield batch
