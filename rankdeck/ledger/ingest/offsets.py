"""The Kafka offsets that the ledger has reached. They commit with the counts."""

import json
from typing import NamedTuple

from rankdeck.kafka.client import NO_TOPIC_ID, Extent, Partition, same_topic
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import KafkaOffset

MAX_FINGERPRINTS = 8


class Offset(NamedTuple):
    topic_id: str
    next: int


class Fingerprint(NamedTuple):
    """Enough of a record to tell it from another that later has the same offset."""

    offset: int
    epoch: int | None  # of the leader that wrote it
    time: int  # the record's timestamp, in epoch milliseconds
    checksum: int


class LogIdentity(NamedTuple):
    """What the ledger knows about the log it has been reading, to detect a truncation."""

    origin: str | None = None  # replaces the topic's id in generated event ids, once the log has been truncated
    fingerprints: tuple[Fingerprint, ...] = ()  # the last record of each of the latest batches

    def extended_by(self, fingerprint: Fingerprint) -> "LogIdentity":
        return self._replace(fingerprints=(*self.fingerprints, fingerprint)[-MAX_FINGERPRINTS:])


class Bookmark(NamedTuple):
    offset: Offset
    identity: LogIdentity
    moved_at: float


class OffsetsMoved(Exception):
    """The offsets moved under a batch: another worker committed, a reply was lost, or MySQL was restored."""


def stored(ledger: Ledger) -> dict[Partition, Offset]:
    rows = ledger.execute_sql("SELECT topic, partition_id, topic_id, next_offset FROM kafka_offset")
    return {(topic, partition): Offset(topic_id, offset) for topic, partition, topic_id, offset in rows}


def bookmarks(ledger: Ledger) -> dict[Partition, Bookmark]:
    return {
        (row.topic, row.partition_id): Bookmark(
            Offset(row.topic_id, row.next_offset),
            LogIdentity(row.origin, tuple(Fingerprint(*fingerprint) for fingerprint in row.landmarks or ())),
            row.moved_at,
        )
        for row in KafkaOffset.select().execute(ledger)
    }


def check(
    ledger: Ledger, expected: dict[Partition, Offset], identities: dict[Partition, LogIdentity] | None = None
) -> None:
    """Raises OffsetsMoved unless the offsets are as expected.

    Origins are compared too: a truncated log reuses offsets.
    """
    rows = ledger.execute_sql("SELECT topic, partition_id, topic_id, next_offset, origin FROM kafka_offset").fetchall()
    found, origins = {row[:2]: Offset(*row[2:4]) for row in rows}, {row[:2]: row[4] for row in rows}
    if not expected.items() <= found.items():
        raise OffsetsMoved
    if any(origins[partition] != identity.origin for partition, identity in (identities or {}).items()):
        raise OffsetsMoved


def save(
    ledger: Ledger,
    partitions: dict[Partition, Offset],
    deleted: dict[Partition, int] | None = None,
    identities: dict[Partition, LogIdentity] | None = None,
) -> None:
    """Stores offsets, inside `ledger.change()`. `deleted` counts the messages that Kafka dropped before they were read.

    A partition without an identity keeps its origin, and loses its fingerprints.
    """
    rows = []
    for partition, offset in partitions.items():
        origin, fingerprints = (identities or {}).get(partition, LogIdentity())
        unread = (deleted or {}).get(partition, 0)
        rows.append((*partition, *offset, unread, origin, json.dumps(fingerprints) if fingerprints else None))
    if rows:
        ledger.defer(
            "INSERT INTO kafka_offset (topic, partition_id, topic_id, next_offset, deleted_unread, origin, landmarks)"
            f" VALUES {','.join(['%s'] * len(rows))}"
            " ON DUPLICATE KEY UPDATE topic_id = VALUES(topic_id), next_offset = VALUES(next_offset),"
            " deleted_unread = deleted_unread + VALUES(deleted_unread), landmarks = VALUES(landmarks)"
            + (", origin = VALUES(origin)" if identities else ""),
            rows,
        )


def record_truncation(ledger: Ledger, partition: Partition, resumed_at: int, lost: int) -> None:
    """Records that a log lost `lost` offsets after they were read. Call it inside `ledger.change()`."""
    table = KafkaOffset
    cut = table.update(lost_counted=table.lost_counted + lost, cut_offset=resumed_at, cut_at=ledger.clock())
    cut.where(table.topic == partition[0], table.partition_id == partition[1]).execute(ledger)


def truncations_since(ledger: Ledger, instant: float) -> list[KafkaOffset]:
    return list(KafkaOffset.select().where(KafkaOffset.cut_at > instant).execute(ledger))


def unread_from(offset: Offset | None, extent: Extent) -> int:
    """Returns the first offset that Kafka still has and the ledger has not read."""
    return max(offset.next, extent.first) if offset and same_topic(offset.topic_id, extent.topic_id) else extent.first


def resume_point(offset: Offset | None, extent: Extent) -> tuple[Offset, int]:
    """Returns where to resume a partition, and how many of its messages were deleted unread.

    It compares only offsets. Detecting a log that was truncated and has grown again takes its records.
    """
    start = unread_from(offset, extent)
    if offset is None or not same_topic(offset.topic_id, extent.topic_id):
        return Offset(extent.topic_id, start), start if offset else 0
    topic_id = offset.topic_id if extent.topic_id == NO_TOPIC_ID else extent.topic_id
    return Offset(topic_id, min(start, extent.end)), start - offset.next
