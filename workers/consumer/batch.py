"""A batch of Kafka messages: parsed into events and dead letters, and committed in one transaction."""

import json
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from rankdeck.kafka.client import Partition
from rankdeck.ledger.abuse import erasures
from rankdeck.ledger.abuse.erasures import Erasures
from rankdeck.ledger.ingest import offsets
from rankdeck.ledger.ingest.offsets import LogIdentity, Offset
from rankdeck.ledger.ingest.planning import Plan, Writes
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.ops import dead_letters, jobs, shop
from rankdeck.ledger.ops.dead_letters import Letter
from rankdeck.ledger.recording import Checkpoint, Outcome, record
from rankdeck.rules.counting.event_columns import EventColumns
from rankdeck.rules.events import Event, Rejected, event_key
from rankdeck.rules.fast_path import read_fast_path
from rankdeck.rules.parsing.fields import Headers
from rankdeck.rules.reading import EventReader
from rankdeck.sources.reader import Erasure
from rankdeck.sources.topics import TopicReaders

MAX_MESSAGES = 100_000
MAX_OBJECTS = 50_000  # events outside columns, which take several times the memory
MAX_BYTES = 16 << 20


def name_by_origin(event: Event, topic_id: str, place: int = 0) -> None:
    """Gives an event without an id one made from its place in Kafka.

    `topic_id` changes whenever offsets are reused: see `LogIdentity.origin`.
    """
    event.id = f"{event.topic}:{topic_id}:{event.partition}:{event.offset}" + (f":{place}" if place else "")
    event.key = event_key(event.id)


def note_origin(events: list[Event], partition: Partition, offset: int, topic_id: str) -> None:
    """Sets the topic, partition and offset on the events of one message."""
    for place, event in enumerate(events):
        event.topic, event.partition = partition
        event.offset = offset
        if not event.id:
            name_by_origin(event, topic_id, place)


def _no_headers(index: int) -> None:
    return None


class _Messages(NamedTuple):
    """Consecutive messages of one partition. The functions take an index."""

    offsets: Sequence[int]
    value: Callable[[int], bytes | None]
    record_time: Callable[[int], int]
    headers: Callable[[int], Headers | None]


def _compacted(offsets: list[int], values: list[bytes | None]) -> _Messages:
    """Keeps messages that hold their own ids and times. Their objects are then freed while still in the CPU cache.

    Their record time is 0, for which a dead letter takes its event's time.
    """
    packed = msgspec.msgpack.encode(values)
    unpacked = cache(partial(msgspec.msgpack.decode, packed))
    return _Messages(array("q", offsets), lambda index: unpacked()[index], lambda _: 0, _no_headers)


class Batch:
    def __init__(
        self,
        reader: EventReader | TopicReaders,
        start: dict[Partition, Offset],
        identities: dict[Partition, LogIdentity] | None = None,
    ) -> None:
        self.readers = reader if isinstance(reader, TopicReaders) else TopicReaders(reader)
        self.reader, self.start = self.readers.reader, start
        self.identities = {partition: (identities or {}).get(partition, LogIdentity()) for partition in start}
        self.origins = {
            partition: identity.origin or start[partition].topic_id for partition, identity in self.identities.items()
        }
        self.next = {partition: offset.next for partition, offset in start.items()}
        self.events: list[Event] = []
        self._columns: list[EventColumns] = []  # the other events
        self.letters: list[Letter] = []
        # For dead letters, if the ledger rejects one.
        self._messages: dict[Partition, list[_Messages]] = defaultdict(list)
        self._erasures: dict[str, str] = {}  # users that a platform has deleted, each with its source
        self.ignored = self.messages = self.bytes = 0

    @property
    def is_full(self) -> bool:
        return self.messages >= MAX_MESSAGES or len(self.events) >= MAX_OBJECTS or self.bytes >= MAX_BYTES

    @property
    def end(self) -> dict[Partition, Offset]:
        return {partition: offset._replace(next=self.next[partition]) for partition, offset in self.start.items()}

    def add_all(
        self,
        partition: Partition,
        offsets: list[int],
        values: list[bytes | None],
        record_time: Callable[[int], int],
        now: float,
        headers: Callable[[int], Headers | None] = _no_headers,
    ) -> None:
        """Parses consecutive messages of a partition, by the fast path where possible. Otherwise it is like `add`."""
        skipped = bisect_left(offsets, self.next[partition])
        messages = _Messages(offsets, values.__getitem__, record_time, headers)
        self._messages[partition].append(messages)
        if self.readers.has_source(partition[0], map(headers, range(skipped, len(values)))):
            for index in range(skipped, len(values)):
                self._read(partition, messages, index, now)
                self._advance(partition, offsets[index : index + 1], values[index : index + 1])
            return
        offsets, values = offsets[skipped:], values[skipped:]
        columns, others = read_fast_path(self.reader, values, now, partition, offsets)
        if all(event for _, event in others):
            self._messages[partition][-1] = _compacted(offsets, values)
        places, end = [len(self.events)], 0
        try:
            for end, event in others:
                if event:
                    self.events.append(event)
                else:
                    self._read(partition, messages, skipped + end, now)
                places.append(len(self.events))
            end = len(values)
        finally:  # if the Schema Registry is down, the messages before `end` have still been read
            columns = columns[: end - (len(places) - 1)]
            self._columns.append(replace(columns, place=np.take(places, columns.place)))
            self._advance(partition, offsets[:end], values[:end])

    def add(
        self,
        partition: Partition,
        offset: int,
        value: bytes | None,
        record_time: int,
        now: float,
        headers: Headers | None = None,
    ) -> None:
        """Parses one message. If the Schema Registry is down, it raises StoreDown and the message stays unread."""
        if offset < self.next[partition]:
            return
        messages = _Messages([offset], lambda _: value, lambda _: record_time, lambda _: headers)
        self._messages[partition].append(messages)
        self._read(partition, messages, 0, now)
        self._advance(partition, [offset], [value])

    def _advance(self, partition: Partition, offsets: list[int], values: list[bytes | None]) -> None:
        if offsets:
            self.next[partition] = offsets[-1] + 1
            self.messages += len(offsets)
            self.bytes += sum(map(len, filter(None, values)))

    def _read(self, partition: Partition, messages: _Messages, index: int, now: float) -> None:
        offset, value = messages.offsets[index], messages.value(index)
        try:
            events = self.readers.read(partition[0], value, messages.headers(index), now, messages.record_time(index))
        except Erasure as erasure:
            self._erasures[erasure.user] = erasure.source
            self.ignored += 1
        except Rejected as reason:
            self.letters.append(self._letter(str(reason), partition, messages, index))
        else:
            note_origin(events, partition, offset, self.origins[partition])
            self.events += events
            self.ignored += not events

    def reach_end(self, partition: Partition, offset: int) -> None:
        """Advances to a partition's end, past any gap that transaction markers or compaction left."""
        self.next[partition] = max(self.next[partition], offset)

    @property
    def columns(self) -> EventColumns:
        self._columns = [EventColumns.joined(self._columns)] if len(self._columns) != 1 else self._columns
        return self._columns[0]

    def plan(self, ledger: Ledger) -> Plan:
        return Plan(ledger, self.events, columns=self.columns)

    def commit(self, ledger: Ledger, plan: Plan | None = None) -> None:
        """Commits the events and offsets together, at most once: a second try, by any worker, raises OffsetsMoved."""
        checkpoint = Checkpoint(partial(self._verify, ledger), partial(self._save, ledger))
        plan = plan or self.plan(ledger)
        record(ledger, self.events, self.ignored, len(self.letters), plan=plan, checkpoint=checkpoint)

    def _verify(self, ledger: Ledger) -> bool:
        events = self.events or self.columns[:1].events()  # columns hold no sales, so one stands for all
        shop.confirm(ledger, self.reader.zone, self.reader.currencies, events)
        offsets.check(ledger, self.start, self.identities)
        return True

    def _save(self, ledger: Ledger, writes: Writes, _: Outcome) -> None:
        if self.letters or writes.refused:
            known = erasures.current(ledger, ledger.locked_head)
            timed = [*((letter, letter.record_time) for letter in self.letters), *self._refused(writes)]
            dead_letters.add(ledger, [letter for letter, at in timed if not self._is_erased(letter, at, known)])
        for user, source in self._erasures.items():
            jobs.submit(ledger, "forget", {"userId": user}, source)
        moved = {partition: end for partition, end in self.end.items() if end != self.start[partition]}
        offsets.save(ledger, moved, identities=self.identities)

    def _letter(self, reason: str, partition: Partition, messages: _Messages, index: int) -> Letter:
        topic, number = partition
        payload, headers = self.readers.dead_letter_content(topic, messages.value(index), messages.headers(index))
        origin = topic, self.origins[partition], number, messages.offsets[index], messages.record_time(index)
        return Letter(reason, payload, *origin, dead_letters.headers_to_store(headers))

    def _refused(self, writes: Writes) -> list[tuple[Letter, int]]:
        """Returns a dead letter for each message that the ledger refused, with the time when its event occurred."""
        refused = {(event.topic, event.partition, event.offset): (why, event.at) for event, why in writes.refused}
        letters = [
            (self._letter(found[0], partition, messages, index), found[1])
            for partition, some in (self._messages.items() if refused else ())
            for messages in some
            for index, offset in enumerate(messages.offsets)
            if (found := refused.pop((*partition, offset), None))
        ]
        return [(letter._replace(record_time=letter.record_time or at), at) for letter, at in letters]

    def _is_erased(self, letter: Letter, at: int, known: Erasures) -> bool:
        """Returns whether a dead letter's user has been erased since the time `at`."""
        named = known.named_in(letter.payload, at)
        headers = json.loads(letter.headers) if named and letter.headers else None
        return any(self.readers.is_from(user, letter.topic, letter.payload, headers) for user in named)
