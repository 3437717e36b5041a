"""What Rankdeck asks of Kafka, besides consuming: topics, their ends, and sending."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from rankdeck.errors import Health, RankdeckError

TIMEOUT = 2.0
DELIVERY_SECONDS = 5
PARTITIONS = 3
MAX_RECORD_BYTES = 2 << 20

Partition = tuple[str, int]

# librdkafka logs every failed attempt to connect; Health says it once.
client_log = logging.Logger("librdkafka", logging.CRITICAL + 1)


class Topic(NamedTuple):
    id: str  # new when the topic is re-created
    partitions: int


class Extent(NamedTuple):
    topic_id: str
    first: int
    end: int  # the offset after the last committed record


def read_properties(path: Path) -> dict[str, str]:
    properties = {}
    for number, line in enumerate(map(str.strip, path.read_text("utf-8-sig", errors="replace").splitlines()), 1):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise RankdeckError(f"RANKDECK_KAFKA_CONFIG: line {number} is not name=value")
            properties[name.strip()] = value.strip()
    return properties


class Kafka:
    """Every call answers within seconds, or raises StoreDown."""

    def __init__(self, servers: str, properties: Path | None = None) -> None:
        self.health = Health("Kafka")
        self._config = {
            "client.id": "rankdeck",
            "reconnect.backoff.max.ms": 1000,
            "topic.metadata.refresh.interval.ms": 10_000,
            **(read_properties(properties) if properties else {}),
            "bootstrap.servers": servers,
            "allow.auto.create.topics": False,
            "logger": client_log,
            "error_cb": self._note_error,
        }
        self._refusal: str | None = None

    def _note_error(self, error: KafkaError) -> None:
        """A failed login shows only here; the call that it blocks just times out."""
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
            self._refusal = error.str()

    def client(self, kind: type, config: dict[str, Any] | None = None, defaults: dict[str, Any] | None = None) -> Any:
        """The user's properties may override `defaults`, but not `config`."""
        try:
            return kind((defaults or {}) | self._config | (config or {}))
        except KafkaException as error:
            raise RankdeckError(f"RANKDECK_KAFKA_CONFIG: {error.args[0].str()}") from None

    @cached_property
    def admin(self) -> AdminClient:
        return self.client(AdminClient)

    @cached_property
    def _producer(self) -> Producer:
        delivery = {"delivery.timeout.ms": DELIVERY_SECONDS * 1000, "message.max.bytes": MAX_RECORD_BYTES}
        return self.client(Producer, {"enable.idempotence": True, **delivery})

    def _answers(self, futures: dict[Any, Any], tolerated: int | None = None) -> dict[Any, Any]:
        answers, failure = {}, None
        for key, future in futures.items():
            try:
                answers[key] = future.result()
            except KafkaException as error:
                if error.args[0].code() != tolerated:
                    failure = error.args[0].str()
        self.admin.poll(0)
        if failure:
            raise self.health.failed(self._refusal or failure)
        self._refusal = None
        self.health.worked()
        return answers

    def topics(self, names: list[str]) -> dict[str, Topic]:
        """Those of the named topics that exist."""
        futures = self.admin.describe_topics(TopicCollection(names), request_timeout=TIMEOUT)
        described = self._answers(futures, KafkaError.UNKNOWN_TOPIC_OR_PART)
        return {name: Topic(str(topic.topic_id), len(topic.partitions)) for name, topic in described.items()}

    def extents(self, names: list[str]) -> dict[Partition, Extent]:
        """What each partition of the named topics holds."""
        topics = self.topics(names)
        partitions = [(name, number) for name, topic in topics.items() for number in range(topic.partitions)]
        if not partitions:
            return {}
        firsts, ends = (self._offsets(partitions, spec) for spec in (OffsetSpec.earliest(), OffsetSpec.latest()))
        return {key: Extent(topics[key[0]].id, firsts[key], ends[key]) for key in partitions}

    def _offsets(self, partitions: list[Partition], spec: OffsetSpec) -> dict[Partition, int]:
        request = {TopicPartition(*partition): spec for partition in partitions}
        futures = self.admin.list_offsets(
            request, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=TIMEOUT
        )
        return {(key.topic, key.partition): answer.offset for key, answer in self._answers(futures).items()}

    def create_topics(self, names: list[str]) -> list[str]:
        """Creates those that are missing, and returns them."""
        missing = sorted(set(names) - self.topics(names).keys())
        if missing:
            config = {"max.message.bytes": str(MAX_RECORD_BYTES)}
            topics = [NewTopic(name, PARTITIONS, config=config) for name in missing]
            self._answers(self.admin.create_topics(topics, request_timeout=10), KafkaError.TOPIC_ALREADY_EXISTS)
        return missing

    def send(self, topic: str, messages: list[bytes]) -> None:
        """Returns once Kafka has them all. After StoreDown it may have some, so give each an eventId."""
        reports: list[KafkaError | None] = []
        producer = self._producer
        try:
            for message in messages:
                producer.produce(topic, message, on_delivery=lambda error, _: reports.append(error))
            while len(reports) < len(messages):
                producer.poll(0.01)
        except (KafkaException, BufferError, SystemError) as error:
            self.__dict__.pop("_producer", None)  # a fatal error leaves a producer unusable
            raise self.health.failed(error) from None
        if failure := next(filter(None, reports), None):
            raise self.health.failed(self._refusal or failure.str())
        self.health.worked()
