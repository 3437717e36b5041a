"""One stay in the consumer group. Any doubt ends it, and the next starts again from the ledger's offsets."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from rankdeck.errors import log
from rankdeck.kafka import Partition, Topic
from rankdeck.ledger import offsets
from rankdeck.ledger.offsets import Offset
from rankdeck.stores import Stores
from workers.consumer.batch import Batch

MESSAGES_PER_POLL = 2000
FIRST_BATCH = 10_000  # of a backlog: MySQL should not stand idle while a full one is read
POLL_SECONDS = 0.05
IDLE_CHECK_SECONDS = 2

CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",  # so that a gap is measured, not skipped
    "group.protocol": "classic",
    "partition.assignment.strategy": "roundrobin",
}
TUNING = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 50_000,
    "queued.max.messages.kbytes": 16_384,
}


class Rejoin(Exception):
    """What the consumer holds can't be trusted any more."""


class Membership:
    def __init__(self, stores: Stores, topics: dict[str, Topic], overlap: bool = True) -> None:
        """With `overlap`, a batch is committed on another thread while the next is read."""
        self.ledger, self.kafka, self.settings = stores.ledger, stores.kafka, stores.settings
        self.reader = stores.stream_reader()
        self.topics, self._overlap, self._monotonic = topics, overlap, stores.host.monotonic
        self.position: dict[Partition, Offset] = {}
        self._offered: list[Partition] | None = None
        self._checked_at = self._monotonic()
        self._committer = ThreadPoolExecutor(1, "commit")
        self._commit: Future[None] | None = None
        self.consumer = self.kafka.client(Consumer, CONSUMER | {"group.id": self.settings.group}, defaults=TUNING)
        self.consumer.subscribe(
            list(topics), on_assign=self._rebalanced, on_revoke=self._revoked, on_lost=self._revoked
        )

    def close(self) -> None:
        self._committer.submit(self.ledger.disconnect)
        self._committer.shutdown()
        self.consumer.close()

    def step(self) -> None:
        """Reads one batch, and starts its commit once the one before is in."""
        batch = self._gather()
        self._await_commit()
        if self._offered is not None:
            self._take_up(self._offered)
        elif batch.end != batch.start:
            self._check_topics()
            self._commit = self._committer.submit(batch.commit, self.ledger)
            self.position = batch.end
            if not self._overlap:
                self._await_commit()
        elif self._monotonic() - self._checked_at > IDLE_CHECK_SECONDS:
            self._check_topics()
            offsets.check(self.ledger, self.position)

    def _await_commit(self) -> None:
        commit, self._commit = self._commit, None
        if commit:
            commit.result()
            # For lag tools only: reading resumes from the ledger.
            self.consumer.commit(offsets=self._as_kafka_offsets(), asynchronous=True)

    def _gather(self) -> Batch:
        """Takes what is waiting, up to a full batch: small and prompt when quiet, large and cheap when behind."""
        batch = Batch(self.reader, self.position)
        while not batch.is_full:
            messages = self.consumer.consume(MESSAGES_PER_POLL, POLL_SECONDS)
            if self._offered is not None:
                break
            now = self.ledger.clock()
            for message in messages:
                if message.error() is not None:
                    self._handle_notice(message, batch)
                    continue
                stamped = message.timestamp()[1]
                record_time = stamped * 1000 if stamped > 0 else int(now * 10**6)
                batch.add((message.topic(), message.partition()), message.offset(), message.value(), record_time, now)
            if len(messages) < MESSAGES_PER_POLL or (self._commit is None and batch.messages >= FIRST_BATCH):
                break
        return batch

    def _handle_notice(self, message: Any, batch: Batch) -> None:
        error = message.error()
        if error.code() != KafkaError._PARTITION_EOF:
            raise Rejoin(error.str())
        batch.reach_end((message.topic(), message.partition()), message.offset())

    def _rebalanced(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Fetching starts only once this poll has returned, so no message from before passes for a later one.
        self._offered = [(partition.topic, partition.partition) for partition in partitions]
        consumer.assign([])

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._offered = []
        if self._commit:  # so that the partitions' next reader finds the offsets settled
            wait([self._commit])

    def _take_up(self, partitions: list[Partition]) -> None:
        self._offered, self.position = None, {}
        if not partitions:
            return
        before = offsets.stored(self.ledger)
        extents = self.kafka.extents(list(self.topics))
        self._check_topics()
        deleted = {}
        for partition in partitions:
            stored = before.get(partition)
            self.position[partition], deleted[partition] = offsets.resume_point(stored, extents[partition])
            if stored not in (None, self.position[partition]):
                log.warning(
                    "%s[%d] was re-created or cut: resuming at offset %d, with %d messages known to be deleted unread",
                    *(*partition, self.position[partition].next, deleted[partition]),
                )
        with self.ledger.change():
            now = offsets.stored(self.ledger)
            if any(now.get(partition) != before.get(partition) for partition in partitions):
                raise offsets.OffsetsMoved
            offsets.save(self.ledger, self.position, deleted)
        self.consumer.assign(self._as_kafka_offsets())
        log.info("reading %d partitions of %s", len(partitions), ", ".join(sorted({topic for topic, _ in partitions})))

    def _check_topics(self) -> None:
        """Made after reading and before counting, so that offsets are never stored under the wrong topic id."""
        if self.kafka.topics(self.settings.all_topics) != self.topics:
            raise Rejoin("a topic appeared, went, grew or was re-created")
        self._checked_at = self._monotonic()

    def _as_kafka_offsets(self) -> list[TopicPartition]:
        return [TopicPartition(*partition, offset.next) for partition, offset in self.position.items()]
