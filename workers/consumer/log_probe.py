"""Reads single records from anywhere in a log, outside the consumer group."""

import zlib
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from rankdeck.kafka.client import Kafka, Partition
from rankdeck.ledger.ingest.offsets import Fingerprint
from rankdeck.runtime.host import Clock

TIMEOUT_SECONDS = 5
POLL_SECONDS = 0.05

PROBE = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "isolation.level": "read_uncommitted",  # truncating a transaction's end reopens it
    "auto.offset.reset": "error",
    "fetch.wait.max.ms": 10,
    "max.partition.fetch.bytes": 1024,  # a broker sends its first batch whatever the size
    "queued.min.messages": 100,
    "fetch.queue.backoff.ms": 10,
}


class Unreadable(Exception):
    """One partition can't be read now."""


def fingerprint_of(message: Any) -> Fingerprint:
    return Fingerprint(
        message.offset(), message.leader_epoch(), message.timestamp()[1], zlib.crc32(message.value() or b"")
    )


class LogProbe:
    def __init__(self, kafka: Kafka, group: str, monotonic: Clock) -> None:
        self._kafka, self._group, self._monotonic = kafka, group, monotonic
        self._consumer: Consumer | None = None

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()

    def record_from(self, partition: Partition, offset: int) -> Fingerprint | None:
        """Returns the fingerprint of the first record at or after the offset, if there is one."""
        if self._consumer is None:
            self._consumer = self._kafka.client(Consumer, PROBE | {"group.id": self._group})
        self._consumer.assign([TopicPartition(*partition, offset)])
        deadline = self._monotonic() + TIMEOUT_SECONDS
        while self._monotonic() < deadline:
            for message in self._consumer.consume(1, POLL_SECONDS):
                error = message.error()
                if error is None:
                    return fingerprint_of(message)
                if error.code() == KafkaError._PARTITION_EOF:
                    return None
                raise Unreadable(error.str())
        raise Unreadable(f"its leader sent nothing within {TIMEOUT_SECONDS} s")
