"""Reads each topic's latest messages as the worker would."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from rankdeck.doctor.findings import Findings, ok, problem, warning
from rankdeck.errors import StoreDown
from rankdeck.kafka.client import Extent, Partition
from rankdeck.ledger.ops.dead_letters import cause_of
from rankdeck.rules import vocabulary
from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.fields import Headers
from rankdeck.rules.parsing.values import shown
from rankdeck.rules.reading import EventReader, Fields
from rankdeck.sources.reader import Erasure, detect_source
from rankdeck.sources.topics import TopicReaders, headers_of
from rankdeck.stores import Stores

MESSAGES_PER_TOPIC = 300
READ_SECONDS = 4
MAX_LISTED = 8
WRAPPERS = ("payload", "data", "orderedProducts", "items")
# Partitions are assigned, not subscribed to, so the group is never joined.
PASSIVE_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 100,
}
# The fields that a counted event may lack, and the consequence.
OPTIONAL_FIELDS = {
    "eventId": "have no eventId, so a resend would count twice",
    "occurredAt": "have no occurredAt, so Kafka's time stands in",
    "unitPrice": "are orders or refunds without a price, so they add no revenue",
}


@dataclass
class Group:
    """Messages that have the same problem."""

    example: str
    count: int = 0
    types: Counter[str] = field(default_factory=Counter)
    unused_fields: Counter[str] = field(default_factory=Counter)


@dataclass
class Sample:
    reader: EventReader
    outcomes: Counter[str] = field(default_factory=Counter)
    rejections: dict[str, Group] = field(default_factory=dict)
    gaps: dict[str, Group] = field(default_factory=dict)
    readers: TopicReaders | None = None
    parsed: list[tuple[Fields, Headers | None]] = field(default_factory=list)  # of the messages without a source

    def add(self, message: Any) -> None:
        fields: Fields = {}
        now, origin = time.time(), f"partition {message.partition()}, offset {message.offset()}"
        stamped = message.timestamp()[1]
        record_time = stamped * 1000 if stamped > 0 else int(now * 10**6)
        readers, headers = self.readers or TopicReaders(self.reader), headers_of(message)
        with suppress(Rejected):
            if not readers.source_of(message.topic(), headers):
                self.parsed.append((fields := readers.decoded(message.value(), headers), headers))
        found = self.reader.finder.find(fields, headers)
        try:
            events = readers.read(message.topic(), message.value(), headers, now, record_time)
        except Erasure:
            events = []
        except Rejected as reason:
            self.outcomes["rejected"] += 1
            self._note(self.rejections, cause_of(str(reason)), f"{reason} ({origin})", fields, found)
            return
        self.outcomes["counted" if events else "ignored"] += 1
        if events:
            timeless = bool(fields) and found.get("occurredAt") is None
            lacks = not all(event.id for event in events), timeless, any(event.unpriced for event in events)
            for name, absent in zip(OPTIONAL_FIELDS, lacks, strict=True):
                if absent:
                    self._note(self.gaps, name, origin, fields, found)

    def _note(self, groups: dict[str, Group], key: str, example: str, fields: Fields, found: Fields) -> None:
        group = groups.setdefault(key, Group(example))
        group.count += 1
        if found.get("eventType") is not None:
            group.types[shown(found["eventType"])] += 1
        unused = [name for name in _names(fields) if name not in WRAPPERS and not self.reader.finder.field_named(name)]
        group.unused_fields.update(map(shown, unused))


def _names(value: Any) -> list[str]:
    """Returns the field names at every level that the event reader searches."""
    if isinstance(value, list):
        return _names(value[0]) if value else []
    if not isinstance(value, dict):
        return []
    return [*value, *(name for wrapper in WRAPPERS for name in _names(value.get(wrapper)))]


def check(stores: Stores, topics: list[str]) -> Findings:
    extents = stores.kafka.extents(topics) if topics else {}
    filled = {partition: extent for partition, extent in extents.items() if extent.end > extent.first}
    readers = stores.topic_readers
    samples = {topic: Sample(readers.reader, readers=readers) for topic, _ in filled}
    try:
        if readers.registry:
            readers.registry.check()
            yield ok("the Schema Registry answers")
        for message in latest(stores, filled) if filled else ():
            samples[message.topic()].add(message)
    except StoreDown as error:
        yield problem(str(error), "Check the registry and RANKDECK_SCHEMA_REGISTRY_URL. Avro messages wait meanwhile.")
        return
    for topic in topics:
        if topic not in samples:
            yield ok(f"topic {topic} holds no messages")
        elif samples[topic].outcomes:
            yield from _report(topic, samples[topic])
        else:
            yield warning(f"topic {topic} gave no message within {READ_SECONDS} s", "Check the brokers' load and logs.")


def latest(stores: Stores, extents: dict[Partition, Extent], each: int = MESSAGES_PER_TOPIC) -> Iterator[Any]:
    """Yields roughly the last `each` messages of each topic."""
    shares = {topic: each // count + 1 for topic, count in Counter(key[0] for key in extents).items()}
    starts = [TopicPartition(*key, max(extent.first, extent.end - shares[key[0]])) for key, extent in extents.items()]
    ends = {key: extent.end for key, extent in extents.items()}
    deadline = time.monotonic() + READ_SECONDS
    with closing(stores.kafka.client(Consumer, PASSIVE_CONSUMER | {"group.id": stores.settings.group})) as consumer:
        consumer.assign(starts)
        while ends and time.monotonic() < deadline:
            for message in consumer.consume(MESSAGES_PER_TOPIC, 0.05):
                key, error = (message.topic(), message.partition()), message.error()
                if error is None and message.offset() < ends.get(key, 0):
                    yield message
                elif error is None or error.code() == KafkaError._PARTITION_EOF:
                    ends.pop(key, None)
                elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # which has its own finding
                    raise KafkaException(error)


def _report(topic: str, sample: Sample) -> Findings:
    outcomes, total = sample.outcomes, sample.outcomes.total()
    summary = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("counted", "ignored", "rejected"))
    summary = f"topic {topic}, latest {total}: {summary}"
    if 2 * len(sample.parsed) > total and (source := detect_source(sample.parsed, sample.reader)):
        remedy = f"Add {topic}={source} to RANKDECK_SOURCES, after `rankdeck source try {source} --topic {topic}`."
        yield (warning if outcomes["counted"] else problem)(f"{summary}; they look like the source {source}'s", remedy)
        return
    if outcomes["rejected"] == total:
        yield problem(summary, "Fix the causes below, then run the replay-dead-letters job if a worker has read them.")
    elif not outcomes["counted"]:
        yield warning(summary, "RANKDECK_CUTOVER and RANKDECK_EVENT_TYPES decide what is ignored.")
    else:
        yield ok(summary)
    for cause, group in sorted(sample.rejections.items(), key=lambda item: -item[1].count)[:MAX_LISTED]:
        yield warning(f"topic {topic}, {group.count} rejected: {group.example}", _remedy(cause, group))
    for name, group in sample.gaps.items():
        yield warning(f"topic {topic}, {group.count} {OPTIONAL_FIELDS[name]} ({group.example})", _rename(name, group))


def _listed(names: Counter[str]) -> str:
    return ", ".join(name for name, _ in names.most_common(MAX_LISTED))


def _rename(name: str, group: Group) -> str:
    if not group.unused_fields:
        return f"Have the producer send {name}."
    return f"If one of {_listed(group.unused_fields)} holds it, add THAT_NAME={name} to RANKDECK_FIELDS."


def _remedy(cause: str, group: Group) -> str:
    name, _, fault = cause.partition(" ")
    if "RANKDECK_" not in cause and "source" in cause:
        return "`rankdeck source try` shows each message beside what its source makes of it."
    if any(setting in cause for setting in ("RANKDECK_RATES", "RANKDECK_SCHEMA", "two names", "; set ", "so set ")):
        return "Change that setting, restart the processes, and run `rankdeck dead-letters replay`."
    if fault.startswith("is missing"):
        return _rename(name, group)
    if fault.startswith("is unknown"):
        kinds = ", ".join([*vocabulary.KINDS, vocabulary.IGNORE])
        return f"Add NAME=KIND to RANKDECK_EVENT_TYPES for {_listed(group.types) or 'each'}. The kinds are {kinds}."
    if "ahead of the clock" in fault:
        return "Check the producer's clock, and RANKDECK_TIMEZONE, in which times without an offset are read."
    return "No setting accepts these: correct the producer, or let them be kept as dead letters."
