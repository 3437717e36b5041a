"""Stored events as the migrations read and write them: as lists, with the field indexes of that time."""

from collections.abc import Iterator
from typing import Any

import msgspec
import zstandard

from rankdeck.ledger.migrations.migration import Migration

ROWS_PER_READ = 2000
KEY, AT, LINES, ORDER = 0, 3, 5, 7

StoredEvent = list[Any]


def pack(events: list[StoredEvent], format_number: int = 3) -> bytes:
    return bytes([format_number]) + zstandard.compress(msgspec.msgpack.encode(events), 1)


def end_of_step(migration: Migration, remaining: int) -> int | None:
    """Returns the journal position that is about `max_events` events after the checkpoint."""
    query = "SELECT position, event_count FROM event_batch WHERE position > %s ORDER BY position LIMIT %s"
    end = None
    for position, events in migration.sql(query, migration.checkpoint["position"], ROWS_PER_READ):
        if remaining > 0:
            end, remaining = position, remaining - events
    return end


def stored_batches(
    migration: Migration, after: int, end: int
) -> Iterator[tuple[int, int, int | None, list[StoredEvent]]]:
    """Yields each batch's id, position, import and events.

    Format 1 is a bare zstd frame; the others have a prefix byte.
    """
    query = "SELECT id, position, import_id, events FROM event_batch WHERE position BETWEEN %s AND %s ORDER BY id"
    for row, position, import_id, blob in migration.sql(query, after + 1, end).fetchall():
        frame = blob if blob[0] == 0x28 else blob[1:]
        yield row, position, import_id, msgspec.msgpack.decode(zstandard.decompress(frame))
