"""Messages on their way into one transaction."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import compress, count
from operator import not_

from rankdeck.kafka import Partition
from rankdeck.ledger import dead_letters, offsets
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.dead_letters import Letter
from rankdeck.ledger.offsets import Offset, Trail
from rankdeck.ledger.recording import Plan, record
from rankdeck.rules.events import Event, Rejected, event_key
from rankdeck.rules.fields import Headers
from rankdeck.rules.plain_messages import read_plain
from rankdeck.rules.reading import EventReader
from rankdeck.sources.topics import TopicReaders

MAX_MESSAGES = 50_000
MAX_BYTES = 12 << 20


def name_by_origin(event: Event, topic_id: str, place: int = 0) -> None:
    """For an event without an id. `topic_id` changes whenever offsets are used again: see `Trail.origin`."""
    event.id = f"{event.topic}:{topic_id}:{event.partition}:{event.offset}" + (f":{place}" if place else "")
    event.key = event_key(event.id)


def note_origin(events: list[Event], partition: Partition, offset: int, topic_id: str) -> None:
    """For the events of one message."""
    for place, event in enumerate(events):
        event.topic, event.partition = partition
        event.offset = offset
        if not event.id:
            name_by_origin(event, topic_id, place)


class Batch:
    def __init__(
        self,
        reader: EventReader | TopicReaders,
        start: dict[Partition, Offset],
        trails: dict[Partition, Trail] | None = None,
    ) -> None:
        self.readers = reader if isinstance(reader, TopicReaders) else TopicReaders(reader)
        self.reader, self.start = self.readers.reader, start
        self.trails = {partition: (trails or {}).get(partition, Trail()) for partition in start}
        self.origins = {
            partition: trail.origin or start[partition].topic_id for partition, trail in self.trails.items()
        }
        self.next = {partition: offset.next for partition, offset in start.items()}
        self.events: list[Event] = []
        self.letters: list[Letter] = []
        self.ignored = self.messages = self.bytes = 0

    @property
    def is_full(self) -> bool:
        return self.messages >= MAX_MESSAGES or self.bytes >= MAX_BYTES

    @property
    def end(self) -> dict[Partition, Offset]:
        return {partition: offset._replace(next=self.next[partition]) for partition, offset in self.start.items()}

    def add(
        self,
        partition: Partition,
        offset: int,
        value: bytes | None,
        record_time: int,
        now: float,
        headers: Headers | None = None,
    ) -> None:
        """If the Schema Registry is away, it raises StoreDown and the message stays unread."""
        if offset < self.next[partition]:
            return
        (topic, number), topic_id = partition, self.origins[partition]
        try:
            events = self.readers.read(topic, value, headers, now, record_time)
        except Rejected as reason:
            kept = dead_letters.kept_headers(headers)
            self.letters.append(Letter(str(reason), value or b"", topic, topic_id, number, offset, record_time, kept))
        else:
            note_origin(events, partition, offset, topic_id)
            self.events += events
            self.ignored += not events
        self.next[partition] = offset + 1
        self.messages += 1
        self.bytes += len(value or b"")

    def add_all(
        self,
        partition: Partition,
        offsets: list[int],
        values: list[bytes | None],
        record_time: Callable[[int], int],
        now: float,
        headers: Callable[[int], Headers | None] = lambda index: None,
    ) -> None:
        """As `add` for each of a partition's consecutive messages. `record_time` and `headers` take an index."""
        skipped = bisect_left(offsets, self.next[partition])
        if self.readers.has_source(partition[0], map(headers, range(skipped, len(values)))):
            for index in range(skipped, len(values)):
                self.add(partition, offsets[index], values[index], record_time(index), now, headers(index))
            return
        events = read_plain(self.reader, values[skipped:], now, partition, offsets[skipped:])
        start = 0
        for end in [*compress(count(), map(not_, events)), len(events)]:
            if end > start:
                self.events += events[start:end]  # type: ignore[arg-type]
                self.messages += end - start
                self.bytes += sum(map(len, values[skipped + start : skipped + end]))  # type: ignore[arg-type]
                self.next[partition] = offsets[skipped + end - 1] + 1
            if (other := skipped + end) < len(values):
                self.add(partition, offsets[other], values[other], record_time(other), now, headers(other))
            start = end + 1

    def reach_end(self, partition: Partition, offset: int) -> None:
        """A partition's end lies past its last message where transaction markers or compaction leave a gap."""
        self.next[partition] = max(self.next[partition], offset)

    def commit(self, ledger: Ledger, plan: Plan | None = None) -> None:
        """Takes effect once at most: a second try, by any worker, raises OffsetsMoved."""
        plan = plan or Plan(ledger, self.events)
        with ledger.change():
            offsets.check(ledger, self.start, self.trails)
            record(ledger, self.events, self.ignored, len(self.letters), plan=plan)
            dead_letters.add(ledger, self.letters)
            moved = {partition: end for partition, end in self.end.items() if end != self.start[partition]}
            offsets.save(ledger, moved, trails=self.trails)
