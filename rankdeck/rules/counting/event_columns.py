"""Streamed views, likes, carts and impressions as columns. They are most of a stream, and objects would slow it."""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import repeat
from typing import Self

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import astuple

from rankdeck.rules.events import EVENT_HASHER, Event, Line

KEY = np.dtype("V16")


def event_keys(ids: list[str]) -> np.ndarray:
    """Does `event_key` for many ids, without a step in Python for each."""
    hashers = list(map(blake2b.copy, repeat(EVENT_HASHER, len(ids))))
    deque(map(blake2b.update, hashers, map(str.encode, ids)), 0)
    return np.frombuffer(b"".join(map(blake2b.digest, hashers)), KEY)


@lru_cache(maxsize=5000)
def lines_shown(shown: bytes) -> tuple[Line, ...]:
    return tuple([(product, 1, 0) for product in msgpack.decode(shown)])


class EventColumns(Struct, frozen=True):
    """Events without an order, in columns named after `Event`'s fields.

    An impression has `shelf` and `shown`, and any other event has `product`.
    """

    key: np.ndarray
    # Integers
    kind: np.ndarray
    at: np.ndarray
    hour: np.ndarray
    partition: np.ndarray
    offset: np.ndarray
    place: np.ndarray  # how many of its batch's `Event` objects came before it
    # Objects
    id: np.ndarray
    product: np.ndarray
    user: np.ndarray
    topic: np.ndarray
    country: np.ndarray
    parents: np.ndarray
    shelf: np.ndarray
    shown: np.ndarray  # product ids in MessagePack, which is quick to store and to compare

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in astuple(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(astuple(NO_COLUMNS), *map(astuple, parts), strict=True)))

    def events(self) -> list[Event]:
        rows = zip(*(column.tolist() for column in astuple(self)), strict=True)
        return [
            Event(key, name, kind, at, hour, lines_shown(shown) if shown else ((product, 1, 0),), user, None, False,
                  topic, partition, offset, standing=() if shown else None, parents=parents, country=code, shelf=shelf)
            for key, kind, at, hour, partition, offset, _, name, product, user, topic, code, parents, shelf, shown
            in rows
        ]  # fmt: skip

    def merged_with(self, others: list[Event]) -> list[Event]:
        """Returns these and their batch's other events as objects, in the order in which they came."""
        merged, start = list[Event](), 0
        for place, event in zip(self.place.tolist(), self.events(), strict=True):
            merged += others[start:place]
            merged.append(event)
            start = place
        return merged + others[start:]


NO_COLUMNS = EventColumns(np.zeros(0, KEY), *[np.zeros(0, np.int64)] * 6, *[np.zeros(0, object)] * 8)
