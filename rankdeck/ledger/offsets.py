"""Where in Kafka the ledger stands."""

from typing import NamedTuple

from rankdeck.kafka import Extent, Partition
from rankdeck.ledger.database import Ledger


class Offset(NamedTuple):
    topic_id: str
    next: int


class OffsetsMoved(Exception):
    """The ledger is not where a batch started: another worker went on, a reply was lost, or MySQL was restored."""


def stored(ledger: Ledger) -> dict[Partition, Offset]:
    rows = ledger.execute_sql("SELECT topic, partition_id, topic_id, next_offset FROM kafka_offset")
    return {(topic, partition): Offset(topic_id, offset) for topic, partition, topic_id, offset in rows}


def check(ledger: Ledger, expected: dict[Partition, Offset]) -> None:
    if not expected.items() <= stored(ledger).items():
        raise OffsetsMoved


def save(ledger: Ledger, partitions: dict[Partition, Offset], deleted: dict[Partition, int] | None = None) -> None:
    """Call inside `ledger.change()`. `deleted` counts messages that Kafka dropped before they were read."""
    if partitions:
        rows = [(*partition, *offset, (deleted or {}).get(partition, 0)) for partition, offset in partitions.items()]
        ledger.execute_sql(
            "INSERT INTO kafka_offset (topic, partition_id, topic_id, next_offset, deleted_unread) VALUES "
            + ",".join(["%s"] * len(rows))
            + " ON DUPLICATE KEY UPDATE topic_id = VALUES(topic_id), next_offset = VALUES(next_offset),"
            " deleted_unread = deleted_unread + VALUES(deleted_unread)",
            rows,
        )


def unread_from(offset: Offset | None, extent: Extent) -> int:
    """The first offset, of those that Kafka still has, that the ledger lacks."""
    return max(offset.next, extent.first) if offset and offset.topic_id == extent.topic_id else extent.first


def resume_point(offset: Offset | None, extent: Extent) -> tuple[Offset, int]:
    """Where to go on reading a partition, and how many of its messages were deleted unread."""
    start = unread_from(offset, extent)
    if start > extent.end:  # the broker lost records that were read, and others may have taken their offsets
        return Offset(extent.topic_id, extent.first), 0
    read = start if offset is None else offset.next if offset.topic_id == extent.topic_id else 0
    return Offset(extent.topic_id, start), start - read
