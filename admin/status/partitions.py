"""Computes consumer lag: how far the ledger is behind Kafka in each partition."""

from datetime import datetime

from admin.services.api import api
from admin.services.status import LedgerState
from admin.web.envelope import ResponseModel
from rankdeck.kafka.client import Extent, Extents, Partition
from rankdeck.ledger.ingest import offsets


class PartitionLag(ResponseModel):
    topic: str
    partition: int
    offset: int
    end: int
    lag: int
    lag_seconds: float | None
    deleted_unread: int
    behind_transaction: int = 0  # the part of the lag that waits for a producer to end its transaction
    lost_counted: int = 0  # offsets that were read, and that Kafka then lost
    cut_at: datetime | None = None  # when such a truncation was last detected


def partition_lags(state: LedgerState, extents: dict[Partition, Extent]) -> list[PartitionLag]:
    complete_until = {(topic, number): at for topic, number, at in state.leader.get("completeUntil", [])}
    tips = extents.tips if isinstance(extents, Extents) else {}
    partitions = []
    for key, extent in sorted(extents.items()):
        row = state.offsets.get(key)
        offset = offsets.unread_from(offsets.Offset(row.topic_id, row.next_offset) if row else None, extent)
        end = tips[key].written if key in tips else extent.end
        lag = max(end - offset, 0)
        seconds = api.age(complete_until.get(key) or (row.moved_at if row else None)) if lag else 0
        deleted, lost, cut_at = (row.deleted_unread, row.lost_counted, row.cut_at) if row else (0, 0, None)
        held = min(end - extent.end, lag)
        partitions.append(PartitionLag(*key, offset, end, lag, seconds, deleted, held, lost, api.local(cut_at)))
    return partitions
