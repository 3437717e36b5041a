"""One session in the consumer group. Any error ends it, and the next one starts again from the ledger's offsets."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import countOf
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from rankdeck.errors import StoreDown, log
from rankdeck.kafka.client import NO_TOPIC_ID, Extents, Partition, Topic, partition_name, same_topic
from rankdeck.ledger.ingest import offsets
from rankdeck.ledger.ingest.offsets import Bookmark, LogIdentity, Offset
from rankdeck.sources.topics import headers_of
from rankdeck.stores import Stores
from workers.consumer.batch import Batch
from workers.consumer.log_probe import LogProbe, Unreadable, fingerprint_of
from workers.consumer.resuming import Resumption, resumption

MESSAGES_PER_POLL = 2000
FIRST_BATCH = 10_000  # messages, at the start of a backlog, so that MySQL is not idle while a full batch is read
POLL_SECONDS = 0.05
IDLE_CHECK_SECONDS = 2
RETRY_SECONDS = 10  # for a partition that could not be read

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
    "queued.min.messages": 100_000,  # a whole batch is fetched while the one before is planned
    "queued.max.messages.kbytes": 20_480,
}


class Rejoin(Exception):
    """The consumer's state can't be trusted any more, so it must rejoin the group."""


def _by_partition(messages: list[Any]) -> Iterator[tuple[Partition | None, list[Any]]]:
    """Groups consecutive messages by partition. Errors and end-of-partition notices are grouped under None."""
    if not messages:
        return
    kind, start = type(messages[0]), 0  # mapping its methods takes half the time of a loop
    if not any(map(kind.error, messages)) and countOf(map(kind.topic, messages), messages[0].topic()) == len(messages):
        groups: Any = (((messages[0].topic(), n), matching) for n, matching in groupby(map(kind.partition, messages)))
    else:
        groups = groupby([None if m.error() is not None else (m.topic(), m.partition()) for m in messages])
    for partition, matching in groups:
        end = start + len(list(matching))
        yield partition, messages[start:end]
        start = end


def _record_time(messages: list[Any], now: float, index: int) -> int:
    stamped = messages[index].timestamp()[1]
    return stamped * 1000 if stamped > 0 else int(now * 10**6)


class Membership:
    def __init__(self, stores: Stores, topics: dict[str, Topic], overlap: bool = True) -> None:
        """With `overlap`, a batch is committed on another thread while the next one is read."""
        self.ledger, self.kafka, self.settings = stores.ledger, stores.kafka, stores.settings
        self.readers = stores.counting_readers()
        self.reader = self.readers.reader
        self.topics, self._overlap, self._monotonic = topics, overlap, stores.host.monotonic
        self.position: dict[Partition, Offset] = {}
        self.read_errors: dict[Partition, str] = {}  # why partitions that have a leader can't be read
        self._identities: dict[Partition, LogIdentity] = {}
        # The leader epochs at which the logs were last compared with the ledger.
        self._epochs: dict[Partition, int] = {}
        self._assigned: list[Partition] = []  # any that are not in `position` are waiting to become readable
        self._new_assignment: list[Partition] | None = None
        self._interrupted = False  # the consumer's position in some partition can't be trusted
        self._retry_at: dict[Partition, float] = {}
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
        """Polls one batch, and starts its commit once the previous commit has finished."""
        batch, latest = self._poll_batch()
        self._await_commit()
        if self._new_assignment is not None:
            self._assigned, self._new_assignment = self._new_assignment, None
            self._seek_to_ledger()
            if self._assigned:
                topics = ", ".join(sorted({topic for topic, _ in self._assigned}))
                log.info("reading %d partitions of %s", len(self._assigned), topics)
        elif self._has_new_leader(latest) or self._logs_changed():
            self._seek_to_ledger()
        else:
            self._start_commit(batch, latest)
            if self._interrupted:
                self._await_commit()
                self._seek_to_ledger()

    def _poll_batch(self) -> tuple[Batch, dict[Partition, Any]]:
        """Polls what is waiting, up to a full batch: small and prompt when idle, large and cheap in a backlog.

        Returns the batch, and each partition's last message in it.
        """
        batch = Batch(self.readers, self.position, self._identities)
        latest: dict[Partition, Any] = {}
        while not batch.is_full:
            messages = self.consumer.consume(MESSAGES_PER_POLL, POLL_SECONDS)
            if self._new_assignment is not None:
                break
            now = self.ledger.clock()
            for partition, some in _by_partition(messages):
                if partition:
                    self._read(batch, partition, some, now, latest)
                    if self._interrupted:
                        return batch, latest
                for notice in [] if partition else some:
                    self._handle_notice(notice, batch)
                    if self._interrupted:  # the client would skip records that it can't decode
                        return batch, latest
            if len(messages) < MESSAGES_PER_POLL or (self._commit is None and batch.messages >= FIRST_BATCH):
                break
        return batch, latest

    def _read(
        self, batch: Batch, partition: Partition, some: list[Any], now: float, latest: dict[Partition, Any]
    ) -> None:
        kind = type(some[0])  # mapping its methods costs less than a call on each message
        numbers, values = list(map(kind.offset, some)), list(map(kind.value, some))
        try:
            times, headers = partial(_record_time, some, now), lambda index: headers_of(some[index])
            batch.add_all(partition, numbers, values, times, now, headers)
        except StoreDown as reason:  # the Schema Registry is down, but the other partitions may not need it
            self._pause_partition(partition, str(reason))
            self._interrupted = True
            some = [each for each in some if each.offset() < batch.next[partition]]
        if some:
            latest[partition] = some[-1]

    def _handle_notice(self, message: Any, batch: Batch) -> None:
        error, partition = message.error(), (message.topic(), message.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            batch.reach_end(partition, message.offset())
        elif partition not in self.position:
            raise Rejoin(error.str())
        else:
            self._interrupted = True
            # That code means that the log was truncated, at either end.
            if error.code() != KafkaError._AUTO_OFFSET_RESET:
                self._pause_partition(partition, error.str())

    def _start_commit(self, batch: Batch, latest: dict[Partition, Any]) -> None:
        if batch.end != batch.start:
            self._check_topics()
            for partition, message in latest.items():
                if message.offset() >= batch.start[partition].next:
                    batch.identities[partition] = batch.identities[partition].extended_by(fingerprint_of(message))
            # Planned on this thread, so that polling the next batch overlaps just the time that MySQL spends on this
            # one.
            self._commit = self._committer.submit(batch.commit, self.ledger, batch.plan(self.ledger))
            self.position, self._identities = batch.end, batch.identities
            if not self._overlap:
                self._await_commit()

    def _await_commit(self) -> None:
        commit, self._commit = self._commit, None
        if commit:
            commit.result()
            # For lag tools only: reading resumes from the ledger.
            self.consumer.commit(offsets=self._as_kafka_offsets(), asynchronous=True)

    def _pause_partition(self, partition: Partition, reason: str) -> None:
        if partition not in self.read_errors:
            log.warning("%s can't be read: %s; waiting for it", partition_name(partition), reason)
        self.read_errors[partition] = reason
        self._retry_at[partition] = self._monotonic() + RETRY_SECONDS

    def _has_new_leader(self, latest: dict[Partition, Any]) -> bool:
        """Returns whether a partition has a new leader, which may have replaced records that were already read."""
        epochs = {partition: message.leader_epoch() or 0 for partition, message in latest.items()}
        newer = {partition: epoch for partition, epoch in epochs.items() if epoch > self._epochs[partition]}
        self._epochs |= newer
        return bool(newer)

    def _logs_changed(self) -> bool:
        """Returns whether a partition has a new leader, or can be retried. It asks Kafka only every few seconds."""
        if self._monotonic() - self._checked_at <= IDLE_CHECK_SECONDS:
            return False
        self._check_topics()
        offsets.check(self.ledger, self.position, self._identities)
        extents = self.kafka.extents(list(self.topics)) if self._assigned else Extents()
        self._checked_at = now = self._monotonic()
        for partition, retry_at in list(self._retry_at.items()):
            if partition not in self._assigned or (partition in self.position and now > retry_at + RETRY_SECONDS):
                del self._retry_at[partition], self.read_errors[partition]
        return any(
            partition not in self.position or (extents.tips[partition].epoch or 0) > self._epochs[partition]
            for partition in self._readable(extents)
        )

    def _readable(self, extents: Extents) -> list[Partition]:
        now = self._monotonic()
        return [key for key in self._assigned if key in extents and self._retry_at.get(key, now) <= now]

    def _rebalanced(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Fetching starts only after this poll returns, so no message from before is mistaken for a later one.
        self._new_assignment = [(partition.topic, partition.partition) for partition in partitions]
        consumer.assign([])

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._new_assignment = []
        if self._commit:  # so that the partitions' next owner finds the final offsets
            wait([self._commit])

    def _seek_to_ledger(self) -> None:
        """Discards what was fetched, and seeks to the offsets up to which the ledger and each log agree."""
        self.position, self._identities, self._interrupted = {}, {}, False
        self.consumer.assign([])
        if not self._assigned:
            return
        before = offsets.bookmarks(self.ledger)
        found = self._compare_logs(before)
        self._check_topics()
        position = {partition: resume.offset for partition, resume in found.items()}
        identities = {partition: resume.identity for partition, resume in found.items()}
        with self.ledger.change():
            now = offsets.bookmarks(self.ledger)
            if any(now.get(partition) != before.get(partition) for partition in found):
                raise offsets.OffsetsMoved
            offsets.save(self.ledger, position, {key: resume.deleted for key, resume in found.items()}, identities)
            for partition, resume in found.items():
                if resume.lost:
                    offsets.record_truncation(self.ledger, partition, resume.offset.next, resume.lost)
        for partition, resume in found.items():
            if resume.warning:
                log.warning(
                    "%s %s: resuming at offset %d", partition_name(partition), resume.warning, resume.offset.next
                )
        self.position, self._identities, self._checked_at = position, identities, self._monotonic()
        self.consumer.assign(self._as_kafka_offsets())

    def _compare_logs(self, bookmarks: dict[Partition, Bookmark]) -> dict[Partition, Resumption]:
        extents, found = self.kafka.extents(list(self.topics)), {}
        readable = self._readable(extents)
        with closing(LogProbe(self.kafka, self.settings.group, self._monotonic)) as probe:
            for key in readable:
                try:
                    tip, now = extents.tips[key], self.ledger.clock()
                    found[key] = resumption(bookmarks.get(key), extents[key], tip, partial(probe.record_from, key), now)
                    self._epochs[key] = max(self._epochs.get(key, 0), tip.epoch or 0)
                except Unreadable as reason:
                    self._pause_partition(key, str(reason))
        if truncated := [key for key, resume in found.items() if resume.lost]:
            tips = self.kafka.extents(list(self.topics)).tips
            if any(key not in tips or tips[key].epoch != extents.tips[key].epoch for key in truncated):
                raise Rejoin("a partition changed its leader while its log was being compared with the ledger")
        return found

    def _check_topics(self) -> None:
        """Raises Rejoin if a topic has changed.

        It runs before each commit, so offsets are never stored under a wrong topic id.
        """
        topics = self.kafka.topics(self.settings.all_topics)
        if topics.keys() != self.topics.keys() or any(
            topic.partitions != self.topics[name].partitions or not same_topic(topic.id, self.topics[name].id)
            for name, topic in topics.items()
        ):
            raise Rejoin("a topic appeared, went, grew or was re-created")
        if any(self.topics[name].id == NO_TOPIC_ID != topic.id for name, topic in topics.items()):
            raise Rejoin("a topic got its first id")

    def _as_kafka_offsets(self) -> list[TopicPartition]:
        return [TopicPartition(*partition, offset.next) for partition, offset in self.position.items()]
