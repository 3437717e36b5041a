"""The watermark, `asOf`: everything that reached Kafka before this time is in the ledger."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from rankdeck.errors import StoreDown
from rankdeck.kafka.client import NO_TOPIC_ID, Extents, Partition, same_topic
from rankdeck.ledger.ingest import offsets
from rankdeck.ledger.ingest.offsets import Offset
from rankdeck.ledger.ops import heartbeats
from rankdeck.runtime.problems import Problem
from rankdeck.stores import Stores
from workers.aggregator.health.blockages import TRUNCATION_SHOWN_SECONDS, Blockages

SETTLE_SECONDS = 0.25  # time for the worker to read what a probe has just seen
MAX_MARKS = 2000


class Reading(NamedTuple):
    as_of: float | None
    position: int  # of the journal. A board that has reached it has everything from before `as_of`.


@dataclass
class Backlog:
    """One partition's unread messages, as (since, end) marks: those below `end` had not arrived at `since`."""

    topic_id: str
    read_to: int = 0
    probed_at: float | None = None
    marks: deque[tuple[float | None, int]] = field(default_factory=deque)

    def update(self, probed_at: float, end: int, read_to: int) -> None:
        if read_to < self.read_to:  # MySQL was restored or the log truncated, so the unread messages' age is unknown
            self.marks.clear()
            self.probed_at = None
        if self.marks and self.marks[-1][1] > end:  # the log has lost messages that were still unread
            self.marks = deque((since, min(mark, end)) for since, mark in self.marks)
        since = self.marks.pop()[0] if len(self.marks) >= MAX_MARKS else self.probed_at
        self.marks.append((since, end))
        while self.marks and self.marks[0][1] <= read_to:
            self.marks.popleft()
        self.probed_at, self.read_to = probed_at, read_to

    @property
    def complete_until(self) -> float | None:
        return self.marks[0][0] if self.marks else self.probed_at


def _lag(extents: Extents, stored: dict[Partition, Offset]) -> int:
    return sum(
        max(extents.tips[key].written - offsets.unread_from(stored.get(key), extent), 0)
        for key, extent in extents.items()
    )


class Watermark:
    def __init__(self, stores: Stores) -> None:
        self.stores = stores
        self.reading = Reading(None, 0)
        self.lag: int | None = None
        self.position: int | None = None  # of the journal, at the last probe
        self.problems: list[Problem] = []
        self.complete_until: list[tuple[str, int, float | None]] = []
        self._backlogs: dict[Partition, Backlog] = {}
        self._probed_at: float | None = None
        self._extents = Extents()  # as of then
        self._probe: tuple[float, Extents] | None = None
        self._blockages = Blockages(stores.host.monotonic)

    def step(self) -> None:
        """Alternately probes each partition's end, and compares the ledger with it. Call it every SETTLE_SECONDS."""
        probe, self._probe = self._probe, None
        try:
            if probe:
                self._compare(*probe)
            else:
                self._probe = self.stores.clock(), self.stores.kafka.extents(self.stores.settings.all_topics)
        except Exception as error:
            self.lag = None
            if isinstance(error, StoreDown) and not probe:
                self.problems = self._blockages.without_kafka(str(error))
            raise

    def update_lag(self) -> None:
        """Updates the lag without waiting for the next probe, so that the end of a backlog is noticed at once."""
        self.lag = _lag(self._extents, offsets.stored(self.stores.ledger))

    def _compare(self, probed_at: float, extents: Extents) -> None:
        ledger = self.stores.ledger
        with ledger.snapshot():
            stored, position = offsets.stored(ledger), ledger.head().position
            working = any(p.role == "worker" and heartbeats.is_alive(ledger, p) for p in heartbeats.processes(ledger))
            truncations = offsets.truncations_since(ledger, probed_at - TRUNCATION_SHOWN_SECONDS)
        # An unreadable partition may contain anything, so it holds the watermark where it was.
        topic_ids = dict.fromkeys(extents.unreadable, NO_TOPIC_ID) | {k: e.topic_id for k, e in extents.items()}
        self._backlogs = {key: self._backlog(key, topic_id) for key, topic_id in topic_ids.items()}
        waiting = {}
        for key, extent in extents.items():
            backlog, written = self._backlogs[key], extents.tips[key].written
            read_to = offsets.unread_from(stored.get(key), extent)
            undetected_truncation = written < backlog.read_to <= read_to
            if not undetected_truncation:
                backlog.update(probed_at, written, read_to)
            if working and (undetected_truncation or read_to < extent.end):
                waiting[key] = read_to
        self._probed_at, self._extents = probed_at, extents
        self.lag, self.position = _lag(extents, stored), position
        self.complete_until = [(*key, backlog.complete_until) for key, backlog in self._backlogs.items()]
        self.problems = self._blockages.diagnose(extents, waiting, truncations)

        instants = [backlog.complete_until for backlog in self._backlogs.values()]
        if None in instants:
            self.reading = Reading(None, position)
        elif working:
            self.reading = Reading(min(filter(None, instants), default=probed_at), position)

    def _backlog(self, partition: Partition, topic_id: str) -> Backlog:
        known = self._backlogs.get(partition)
        if not known or not same_topic(known.topic_id, topic_id):
            return Backlog(topic_id, probed_at=self._probed_at)
        if topic_id != NO_TOPIC_ID:
            known.topic_id = topic_id
        return known
