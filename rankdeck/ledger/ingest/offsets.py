"""Where in Kafka the ledger stands."""

import json
from typing import NamedTuple

from rankdeck.kafka.client import NO_TOPIC_ID, Extent, Partition, same_topic
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import KafkaOffset

LANDMARKS = 8


class Offset(NamedTuple):
    topic_id: str
    next: int


class Landmark(NamedTuple):
    """Enough of a record to tell it from another that takes its offset."""

    offset: int
    epoch: int | None  # of the leader that wrote it
    time: int  # its own, in epoch milliseconds
    checksum: int


class Trail(NamedTuple):
    """What the ledger knows of the log that it has been reading."""

    origin: str | None = None  # stands for the topic's id in names of events, once the log has lost its end
    landmarks: tuple[Landmark, ...] = ()  # the last record of each of the latest batches

    def passing(self, landmark: Landmark) -> "Trail":
        return self._replace(landmarks=(*self.landmarks, landmark)[-LANDMARKS:])


class Bookmark(NamedTuple):
    offset: Offset
    trail: Trail
    moved_at: float


class OffsetsMoved(Exception):
    """The ledger is not where a batch started: another worker went on, a reply was lost, or MySQL was restored."""


def stored(ledger: Ledger) -> dict[Partition, Offset]:
    rows = ledger.execute_sql("SELECT topic, partition_id, topic_id, next_offset FROM kafka_offset")
    return {(topic, partition): Offset(topic_id, offset) for topic, partition, topic_id, offset in rows}


def bookmarks(ledger: Ledger) -> dict[Partition, Bookmark]:
    return {
        (row.topic, row.partition_id): Bookmark(
            Offset(row.topic_id, row.next_offset),
            Trail(row.origin, tuple(Landmark(*landmark) for landmark in row.landmarks or ())),
            row.moved_at,
        )
        for row in KafkaOffset.select().execute(ledger)
    }


def check(ledger: Ledger, expected: dict[Partition, Offset], trails: dict[Partition, Trail] | None = None) -> None:
    """The origins count too, since the offsets of a log that lost its end come round again."""
    rows = ledger.execute_sql("SELECT topic, partition_id, topic_id, next_offset, origin FROM kafka_offset").fetchall()
    found, origins = {row[:2]: Offset(*row[2:4]) for row in rows}, {row[:2]: row[4] for row in rows}
    if not expected.items() <= found.items():
        raise OffsetsMoved
    if any(origins[partition] != trail.origin for partition, trail in (trails or {}).items()):
        raise OffsetsMoved


def save(
    ledger: Ledger,
    partitions: dict[Partition, Offset],
    deleted: dict[Partition, int] | None = None,
    trails: dict[Partition, Trail] | None = None,
) -> None:
    """Call inside `ledger.change()`. `deleted` counts messages that Kafka dropped before they were read.

    A partition without a trail keeps its origin, and loses its landmarks.
    """
    rows = []
    for partition, offset in partitions.items():
        origin, landmarks = (trails or {}).get(partition, Trail())
        unread = (deleted or {}).get(partition, 0)
        rows.append((*partition, *offset, unread, origin, json.dumps(landmarks) if landmarks else None))
    if rows:
        ledger.defer(
            "INSERT INTO kafka_offset (topic, partition_id, topic_id, next_offset, deleted_unread, origin, landmarks)"
            f" VALUES {','.join(['%s'] * len(rows))}"
            " ON DUPLICATE KEY UPDATE topic_id = VALUES(topic_id), next_offset = VALUES(next_offset),"
            " deleted_unread = deleted_unread + VALUES(deleted_unread), landmarks = VALUES(landmarks)"
            + (", origin = VALUES(origin)" if trails else ""),
            rows,
        )


def note_cut(ledger: Ledger, partition: Partition, resumed_at: int, lost: int) -> None:
    """Call inside `ledger.change()`, for a log that lost so many offsets after they were read."""
    table = KafkaOffset
    cut = table.update(lost_counted=table.lost_counted + lost, cut_offset=resumed_at, cut_at=ledger.clock())
    cut.where(table.topic == partition[0], table.partition_id == partition[1]).execute(ledger)


def cuts_since(ledger: Ledger, instant: float) -> list[KafkaOffset]:
    return list(KafkaOffset.select().where(KafkaOffset.cut_at > instant).execute(ledger))


def unread_from(offset: Offset | None, extent: Extent) -> int:
    """The first offset, of those that Kafka still has, that the ledger lacks."""
    return max(offset.next, extent.first) if offset and same_topic(offset.topic_id, extent.topic_id) else extent.first


def resume_point(offset: Offset | None, extent: Extent) -> tuple[Offset, int]:
    """Where to go on reading a partition, and how many of its messages were deleted unread.

    It goes by offsets alone. Only the records can tell whether the log has lost its end and grown again.
    """
    start = unread_from(offset, extent)
    if offset is None or not same_topic(offset.topic_id, extent.topic_id):
        return Offset(extent.topic_id, start), start if offset else 0
    topic_id = offset.topic_id if extent.topic_id == NO_TOPIC_ID else extent.topic_id
    return Offset(topic_id, min(start, extent.end)), start - offset.next
