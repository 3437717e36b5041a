"""An in-memory Kafka with the features that the roles use, including leader epochs and a consumer group."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from confluent_kafka import TIMESTAMP_CREATE_TIME, KafkaError, TopicPartition

from loadtest.simulation.environment.scheduler import Process
from loadtest.simulation.environment.world import STATES_TOPIC, World
from loadtest.simulation.reference.sim_events import SimEvent
from rankdeck.errors import Health
from rankdeck.kafka.client import Extent, Extents, Partition, Tip, Topic

PARTITIONS = 2
SESSION_SECONDS = 10


class Record(NamedTuple):
    serial: int
    sim_event: SimEvent
    epoch: int
    time: float
    reuses_offset: bool


class Delivery(NamedTuple):
    serial: int
    record: Record
    at: float  # by the worker's clock


@dataclass
class Log:
    records: list[Record] = field(default_factory=list)
    epoch: int = 0
    longest: int = 0
    leaderless_until: float = 0


class Message(NamedTuple):
    place: Partition
    at: int
    record: Record | None = None
    code: int | None = None

    def error(self) -> KafkaError | None:
        return None if self.code is None else KafkaError(self.code)

    def topic(self) -> str:
        return self.place[0]

    def partition(self) -> int:
        return self.place[1]

    def offset(self) -> int:
        return self.at

    def value(self) -> bytes | None:
        return self.record.sim_event.message() if self.record else None

    def headers(self) -> None:
        return None

    def timestamp(self) -> tuple[int, int]:
        return TIMESTAMP_CREATE_TIME, int(self.record.time * 1000) if self.record else -1

    def leader_epoch(self) -> int | None:
        return self.record.epoch if self.record else None


class Cluster:
    def __init__(self, world: World, topics: list[str]) -> None:
        self.world, self.serials = world, count(1)
        self.topic_ids: dict[str, str] = {}
        self.logs: dict[Partition, Log] = {}
        self.members: list[Consumer] = []
        self.assignments: dict[Consumer, list[Partition]] = {}  # assignments that their members have not yet received
        self.delivered: dict[Process, dict[tuple[Partition, int], Delivery]] = {}
        for topic in topics:
            self.create(topic)

    def create(self, topic: str) -> None:
        self.topic_ids[topic] = f"id{next(self.serials)}"
        self.logs |= {(topic, number): Log() for number in range(PARTITIONS)}

    def send(self, sim_event: SimEvent) -> None:
        log = self.world.random.choice(
            [log for key, log in self.logs.items() if (key[0] == STATES_TOPIC) == bool(sim_event.version)]
        )
        log.records.append(
            Record(next(self.serials), sim_event, log.epoch, self.world.now, len(log.records) < log.longest)
        )
        log.longest = max(log.longest, len(log.records))

    def elect(self, partition: Partition, lost: int = 0) -> None:
        log = self.logs[partition]
        del log.records[max(len(log.records) - lost, 0) :]
        log.epoch += 1

    def rebalance(self) -> None:
        """Reassigns partitions at once, so a member that has not polled yet keeps reading some that it has lost."""
        self.assignments = {member: [] for member in self.members}
        for partition in self.logs if self.members else ():
            self.assignments[self.world.random.choice(self.members)].append(partition)

    def drop_silent_members(self) -> None:
        alive = [member for member in self.members if self.world.elapsed - member.polled_at < SESSION_SECONDS]
        if alive != self.members:
            self.members = alive
            self.rebalance()


class Client:
    """A fake `rankdeck.kafka.client.Kafka`.

    `reach` passes a call through the gate, and returns whether it got through.
    """

    def __init__(self, cluster: Cluster, process: Process, reach: Callable[[str], bool]) -> None:
        self.cluster, self.process, self.reach = cluster, process, reach
        self.health = Health("Kafka")

    def _ask(self, what: str) -> None:
        if not self.reach(what):
            raise self.health.failed("timed out")
        self.health.worked()

    def topics(self, names: list[str]) -> dict[str, Topic]:
        self._ask("topics")
        return {name: Topic(self.cluster.topic_ids[name], PARTITIONS) for name in names}

    def extents(self, names: list[str]) -> Extents:
        self._ask("extents")
        extents = Extents()
        for key, log in self.cluster.logs.items():
            if log.leaderless_until > self.cluster.world.elapsed:
                extents.unreadable[key] = "it has no leader"
            elif key[0] in names:
                extents[key] = Extent(self.cluster.topic_ids[key[0]], 0, len(log.records))
                extents.tips[key] = Tip(len(log.records), log.epoch)
        return extents

    def client(self, kind: type, config: object = None, defaults: object = None) -> "Consumer":
        return Consumer(self)


class Consumer:
    def __init__(self, client: Client) -> None:
        self.cluster, self.process, self.reach = client.cluster, client.process, client.reach
        self.world = self.cluster.world
        self.polled_at = self.world.elapsed
        self._callbacks: dict[str, Callable] = {}
        self._next: dict[Partition, int] = {}
        self._last: dict[Partition, Record] = {}

    def subscribe(self, topics: list[str], **callbacks: Callable) -> None:
        self._callbacks = callbacks

    def assign(self, partitions: list[TopicPartition]) -> None:
        self._next, self._last = {(each.topic, each.partition): each.offset for each in partitions}, {}

    def commit(self, **_: Any) -> None:
        """The group's offsets are never read."""

    def close(self) -> None:
        if self in self.cluster.members and not self.process.dead:
            self.cluster.members.remove(self)
            self.cluster.rebalance()

    def consume(self, most: int, seconds: float) -> list[Message]:
        cluster, random = self.cluster, self.world.random
        if not self.reach("consume"):
            self.world.elapsed += seconds
            return []
        if not self._callbacks:
            return [message for key in list(self._next) for message in self._fetch(key, most)]
        self.polled_at = self.world.elapsed
        if self not in cluster.members:
            cluster.members.append(self)
            cluster.rebalance()
        if (assigned := cluster.assignments.pop(self, None)) is not None:
            self._callbacks["on_revoke"](self, [])
            self._callbacks["on_assign"](self, [TopicPartition(*key) for key in assigned])
            return []
        messages = []
        for key in random.sample(list(self._next), len(self._next)):
            if cluster.logs[key].leaderless_until <= self.world.elapsed:
                messages += self._fetch(key, random.choice([0, 1, 3, 10, 100]))
        delivered, now = cluster.delivered.setdefault(self.process, {}), self.world.clock_of(self.process)
        for message in messages:
            if message.record:
                delivered[message.place, message.at] = Delivery(next(cluster.serials), message.record, now)
        return messages

    def _fetch(self, key: Partition, most: int) -> list[Message]:
        records, start = self.cluster.logs[key].records, self._next[key]
        # The real client may or may not notice a log that was truncated and has grown again.
        replaced = key in self._last and records[start - 1 : start] != [self._last[key]]
        if start > len(records) or (replaced and self.world.chance(0.5)):
            del self._next[key]
            return [Message(key, start, code=KafkaError._AUTO_OFFSET_RESET)]
        if start == len(records):
            return [Message(key, start, code=KafkaError._PARTITION_EOF)]
        messages = [Message(key, at, record) for at, record in enumerate(records[start : start + most], start)]
        if messages:
            self._next[key], self._last[key] = start + len(messages), records[start + len(messages) - 1]
        return messages
