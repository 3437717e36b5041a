"""Works out `asOf`: the instant before which everything that reached Kafka is in the ledger."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from rankdeck.kafka import Extent, Partition
from rankdeck.ledger import offsets, presence
from rankdeck.stores import Stores
from rankdeck.troubles import Trouble

SETTLE_SECONDS = 0.25  # for the worker to take what a probe has just seen
MAX_MARKS = 2000


class Reading(NamedTuple):
    as_of: float | None
    position: int  # of the journal: boards that have reached it hold all that came before `as_of`


@dataclass
class Backlog:
    """One partition's unread messages, as marks: those below `end` were not there yet at `since`."""

    topic_id: str
    read_to: int = 0
    probed_at: float | None = None
    marks: deque[tuple[float | None, int]] = field(default_factory=deque)

    def update(self, probed_at: float, end: int, read_to: int) -> None:
        if read_to < self.read_to:  # MySQL was restored, and nothing tells how old the unread messages are
            self.marks.clear()
            self.probed_at = None
        since = self.marks.pop()[0] if len(self.marks) >= MAX_MARKS else self.probed_at
        self.marks.append((since, end))
        while self.marks and self.marks[0][1] <= read_to:
            self.marks.popleft()
        self.probed_at, self.read_to = probed_at, read_to

    @property
    def complete_until(self) -> float | None:
        return self.marks[0][0] if self.marks else self.probed_at


class Freshness:
    def __init__(self, stores: Stores) -> None:
        self.stores = stores
        self.reading = Reading(None, 0)
        self.lag: int | None = None
        self.troubles: list[Trouble] = []
        self.complete_until: list[tuple[str, int, float | None]] = []
        self._backlogs: dict[Partition, Backlog] = {}
        self._probed_at: float | None = None
        self._probe: tuple[float, dict[Partition, Extent]] | None = None

    def step(self) -> None:
        """By turns, notes each partition's end and sees how far the ledger has come. Call it every SETTLE_SECONDS."""
        probe, self._probe = self._probe, None
        try:
            if probe:
                self._compare(*probe)
            else:
                self._probe = self.stores.clock(), self.stores.kafka.extents(self.stores.settings.all_topics)
        except Exception:
            self.lag = None
            raise

    def _compare(self, probed_at: float, extents: dict[Partition, Extent]) -> None:
        ledger = self.stores.ledger
        with ledger.snapshot():
            stored, position = offsets.stored(ledger), ledger.head().position
            working = any(p.role == "worker" and presence.is_alive(ledger, p) for p in presence.processes(ledger))
        self._backlogs = {partition: self._backlog(partition, extent) for partition, extent in extents.items()}
        for partition, extent in extents.items():
            self._backlogs[partition].update(probed_at, extent.end, offsets.unread_from(stored.get(partition), extent))
        self._probed_at = probed_at
        self.lag = sum(max(extents[key].end - backlog.read_to, 0) for key, backlog in self._backlogs.items())
        self.complete_until = [(*key, backlog.complete_until) for key, backlog in self._backlogs.items()]

        instants = [backlog.complete_until for backlog in self._backlogs.values()]
        if None in instants:
            self.reading = Reading(None, position)
        elif working:
            self.reading = Reading(min(filter(None, instants), default=probed_at), position)

    def _backlog(self, partition: Partition, extent: Extent) -> Backlog:
        known = self._backlogs.get(partition)
        return (
            known
            if known and known.topic_id == extent.topic_id
            else Backlog(extent.topic_id, probed_at=self._probed_at)
        )
