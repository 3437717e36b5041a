"""Where in Kafka the ledger stands."""

from typing import NamedTuple

from rankdeck.kafka import Partition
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


def resume_point(offset: Offset | None, topic_id: str, first: int, end: int) -> tuple[Offset, int]:
    """Where to read a partition that now spans `first` to `end`, and how many messages were deleted unread."""
    if offset is None:
        return Offset(topic_id, first), 0
    if offset.topic_id != topic_id:
        return Offset(topic_id, first), first
    if offset.next > end:  # the broker lost records that were read, and others may have taken their offsets
        return Offset(topic_id, first), 0
    return Offset(topic_id, max(offset.next, first)), max(first - offset.next, 0)
