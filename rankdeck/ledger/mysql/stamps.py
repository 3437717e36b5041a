"""Caching tables that every batch reads. A stamp in the head row changes whenever such a table does."""

from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from rankdeck.ledger.mysql.database import Ledger

Value = TypeVar("Value")


def new_stamp(ledger: Ledger) -> int:
    """Returns a random stamp, never 0. A counter could repeat a value after a backup is restored."""
    return ledger.host.random.getrandbits(62) + 1


class StampedCache(Generic[Value]):
    """Holds one value per ledger, and loads it again when the stamp changes."""

    def __init__(self, load: Callable[[Ledger], Value]) -> None:
        self._load = load
        self._cached: WeakKeyDictionary[Ledger, tuple[int, Value]] = WeakKeyDictionary()

    def get(self, ledger: Ledger, stamp: int) -> Value:
        """Returns the value. Call it in the snapshot, or under the lock, in which `stamp` was read."""
        cached = self._cached.get(ledger)
        if cached is None or cached[0] != stamp:
            cached = self._cached[ledger] = stamp, self._load(ledger)
        return cached[1]

    def discard(self, ledger: Ledger) -> None:
        self._cached.pop(ledger, None)
