"""How far behind Kafka the ledger is."""

from admin.services.api import api
from admin.services.status import LedgerState
from admin.web.envelope import Answer
from rankdeck.kafka import Extent, Partition
from rankdeck.ledger import offsets


class PartitionLag(Answer):
    topic: str
    partition: int
    offset: int
    end: int
    lag: int
    lag_seconds: float | None
    deleted_unread: int


def partition_lags(state: LedgerState, extents: dict[Partition, Extent]) -> list[PartitionLag]:
    complete_until = {(topic, number): at for topic, number, at in state.leader.get("completeUntil", [])}
    partitions = []
    for key, extent in sorted(extents.items()):
        row = state.offsets.get(key)
        offset = offsets.unread_from(offsets.Offset(row.topic_id, row.next_offset) if row else None, extent)
        lag = max(extent.end - offset, 0)
        seconds = api.age(complete_until.get(key) or (row.moved_at if row else None)) if lag else 0
        partitions.append(PartitionLag(*key, offset, extent.end, lag, seconds, row.deleted_unread if row else 0))
    return partitions
