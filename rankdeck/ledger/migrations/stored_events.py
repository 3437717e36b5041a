"""Kept events as the upgrade steps read and write them: as lists, by the places that their fields then had."""

from collections.abc import Iterator
from typing import Any

import msgspec
import zstandard

from rankdeck.ledger.migrations.migration import Upgrade

ROWS_PER_READ = 2000
KEY, AT, LINES, ORDER = 0, 3, 5, 7

StoredEvent = list[Any]


def pack(events: list[StoredEvent], format_number: int = 3) -> bytes:
    return bytes([format_number]) + zstandard.compress(msgspec.msgpack.encode(events), 1)


def end_of_step(upgrade: Upgrade, room: int) -> int | None:
    """The position that takes in about so many events after the checkpoint's."""
    query = "SELECT position, event_count FROM event_batch WHERE position > %s ORDER BY position LIMIT %s"
    end = None
    for position, events in upgrade.sql(query, upgrade.checkpoint["position"], ROWS_PER_READ):
        if room > 0:
            end, room = position, room - events
    return end


def stored_batches(upgrade: Upgrade, after: int, end: int) -> Iterator[tuple[int, int, int | None, list[StoredEvent]]]:
    """Each one's id, position, import and events. Format 1 is a bare zstd frame, and the others have a byte before."""
    query = "SELECT id, position, import_id, events FROM event_batch WHERE position BETWEEN %s AND %s ORDER BY id"
    for row, position, import_id, blob in upgrade.sql(query, after + 1, end).fetchall():
        frame = blob if blob[0] == 0x28 else blob[1:]
        yield row, position, import_id, msgspec.msgpack.decode(zstandard.decompress(frame))
