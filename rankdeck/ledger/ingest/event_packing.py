"""The formats in which events are stored: a list of `Event` objects, or `EventColumns`."""

from typing import Any

import msgspec
import numpy as np

from rankdeck.ledger.mysql import blobs
from rankdeck.rules.counting.arrays import objects
from rankdeck.rules.counting.event_columns import EventColumns, event_keys
from rankdeck.rules.events import Event

# A change to `Event` or `EventColumns` needs a new number, above both of these.
OF_OBJECTS, OF_COLUMNS = 5, 6
INTEGERS = ("kind", "at", "hour", "partition", "offset")  # stored as differences, which are mostly 0 or 1
# Where all of a column's values are equal, only one is stored.
OBJECTS = ("id", "product", "user", "topic", "country", "parents", "shelf", "shown")

_decode_objects = msgspec.msgpack.Decoder(list[Event]).decode
_decode_columns = msgspec.msgpack.Decoder(tuple[list[list[Any]], bytes]).decode


def pack(events: list[Event]) -> bytes:
    return blobs.seal(OF_OBJECTS, msgspec.msgpack.encode(events))


def pack_columns(columns: EventColumns) -> bytes:
    lists = [getattr(columns, name).tolist() for name in OBJECTS]
    lists = [each[:1] if each[0] is each[-1] and each.count(each[0]) == len(each) else each for each in lists]
    differences = np.diff([getattr(columns, name) for name in INTEGERS], prepend=0).astype("<i8")
    return blobs.seal(OF_COLUMNS, msgspec.msgpack.encode((lists, differences.tobytes())))


def holds_columns(packed: bytes) -> bool:
    return packed[0] == OF_COLUMNS


def unpack_columns(packed: bytes) -> dict[str, np.ndarray]:
    """Returns the stored columns. Keys are not stored, since they follow from the ids."""
    lists, differences = _decode_columns(blobs.unseal(packed, OF_COLUMNS)[1])
    integers = np.frombuffer(differences, "<i8").reshape(len(INTEGERS), -1).cumsum(axis=1)
    size = integers.shape[1]
    others = (objects(each * (size // len(each)), size) for each in lists)
    return dict(zip((*INTEGERS, *OBJECTS), (*integers, *others), strict=True))


def unpack(packed: bytes) -> list[Event]:
    if not holds_columns(packed):
        return _decode_objects(blobs.unseal(packed, OF_OBJECTS)[1])
    columns = unpack_columns(packed)
    return EventColumns(event_keys(columns["id"].tolist()), place=np.zeros_like(columns["at"]), **columns).events()
