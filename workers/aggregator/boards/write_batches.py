"""Round trips to Redis, each shared by as many keys as fit."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from rankdeck.boards.writer import WRONG_SIZE, BoardWriter, Damaged, Write
from rankdeck.rules.scoring.boards import Board

ENTRIES_PER_KEY = 5  # what checking and stamping a key costs


class Writable(Protocol):
    unwritten: set[str]
    released: bool

    def to_write(self, products: Collection[str], swap: bool) -> Write: ...

    def written(self, products: Collection[str], size: int, swapped: bool) -> None: ...


Key = TypeVar("Key", bound=Writable)


class Trip(Generic[Key]):
    """Values are worked out when it is sent, so it may be filled earlier."""

    def __init__(self, writer: BoardWriter, swap: bool = False) -> None:
        self.writer, self.room, self.swap = writer, writer.host.limits.entries_per_write_batch, swap
        self.products: dict[Key, set[str]] = {}
        self.damaged: list[Key] = []
        self.scanned: dict[Key, tuple[int, dict[str, float]]] = {}  # the next cursor, and the scores found
        self._scans: dict[Key, dict[str, Any]] = {}

    def add(self, key: Key, products: Iterable[str] = ()) -> None:
        """As many of the products as there is room for. With none, the key is checked and kept."""
        some = list(islice(products, max(self.room, 0)))
        self.products.setdefault(key, set()).update(some)
        self.room -= len(some) + ENTRIES_PER_KEY

    def scan(self, key: Key, cursor: int, count: int) -> None:
        """Reads a slice of a board back, just after writing all that it lacks."""
        self.products[key] = set(key.unwritten)
        self._scans[key] = {"cursor": str(cursor), "count": count}
        self.room -= count + len(key.unwritten) + ENTRIES_PER_KEY

    def completes(self, key: Key) -> bool:
        return len(self.products.get(key, ())) >= len(key.unwritten)

    def send(self, news: Mapping[str, Any] | None = None, take: Mapping[str, int] | None = None) -> list[list[Board]]:
        """Returns the boards taken. Keys that were not as they were left, or were released, are put in `damaged`."""
        self.damaged = [key for key in self.products if key.released]
        writes = {key: key.to_write(some, self.swap) for key, some in self.products.items() if not key.released}
        for key in writes.keys() & self._scans.keys():
            writes[key].how.update(self._scans[key])
        reply = self.writer.send(list(writes.values()), news, take)
        for key, (size, *scanned) in zip(writes, reply.written, strict=True):
            if size == WRONG_SIZE:
                self.damaged.append(key)
                continue
            key.written(self.products[key], size, self.swap)
            for cursor, found in scanned:
                self.scanned[key] = int(cursor), dict(zip(found[::2], map(float, found[1::2]), strict=True))
        return reply.taken

    def send_whole(self) -> None:
        """Raises Damaged if any key is."""
        self.send()
        if self.damaged:
            raise Damaged


def trips(writer: BoardWriter, keys: Iterable[Key]) -> Iterator[Trip[Key]]:
    """Those that write what each key lacks when its turn comes, and so check it. The caller sends them."""
    trip = Trip[Key](writer)
    for key in keys:
        products = iter(list(key.unwritten))
        while True:
            trip.add(key, products)
            if trip.room > 0:
                break
            yield trip
            trip = Trip(writer)
    if trip.products:
        yield trip
