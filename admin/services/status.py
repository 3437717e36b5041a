"""The state of the whole pipeline, gathered within a deadline whatever is down."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from peewee import SQL

from rankdeck.boards.reader import BoardReader
from rankdeck.errors import RankdeckError
from rankdeck.kafka import Extent, Partition
from rankdeck.ledger import event_store, jobs, presence, samples
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import Aggregation, DeadLetter, Head, Job, KafkaOffset, ProcessHeartbeat
from rankdeck.ledger.rank_tables import TABLES
from rankdeck.rules.timetable import ROUTINES
from rankdeck.stores import Stores
from rankdeck.troubles import Trouble

DEADLINE_SECONDS = 2.3
RATE_SECONDS = 7
MAX_COUNTED_LETTERS = 100_000


@dataclass
class LedgerState:
    head: Head
    offsets: dict[Partition, KafkaOffset]
    processes: list[ProcessHeartbeat]
    rates: list[dict[str, Any]]
    oldest_event: float | None
    dead_letters: int
    last_drift_check: Job | None
    last_runs: dict[str, Job | None]
    aggregations: list[Aggregation]
    unfinished_jobs: dict[str, int]
    reports: list[dict[str, Any]] = field(default_factory=list)  # from the processes that are alive

    @property
    def leader(self) -> dict[str, Any]:
        return next((report for report in self.reports if report.get("leader")), {})

    @property
    def troubles(self) -> list[Trouble]:
        return [Trouble(*trouble) for report in self.reports for trouble in report.get("troubles", [])]


@dataclass
class Findings:
    up: dict[str, bool]
    ledger: LedgerState | None
    as_of: float | None
    extents: dict[Partition, Extent] | None


def read_ledger(ledger: Ledger) -> LedgerState:
    with ledger.snapshot():
        newest = Aggregation.select().order_by(Aggregation.start_date.desc())
        processes = presence.processes(ledger)
        return LedgerState(
            head=ledger.head(),
            offsets={(row.topic, row.partition_id): row for row in KafkaOffset.select().execute(ledger)},
            processes=processes,
            reports=[process.details for process in processes if presence.is_alive(ledger, process)],
            rates=samples.rates(ledger, RATE_SECONDS),
            oldest_event=event_store.oldest(ledger),
            dead_letters=DeadLetter.select(SQL("1")).limit(MAX_COUNTED_LETTERS).count(ledger),
            last_drift_check=jobs.latest(ledger, "drift-check", [jobs.SUCCEEDED]),
            last_runs={routine.kind: jobs.latest(ledger, routine.kind) for routine in ROUTINES},
            aggregations=[
                row for p in TABLES for row in newest.where(Aggregation.period == p).limit(1).execute(ledger)
            ],
            unfinished_jobs={s: Job.select().where(Job.state == s).count(ledger) for s in (jobs.QUEUED, jobs.RUNNING)},
        )


class Prober:
    """Asks the three stores at once. A store that hangs holds one thread, however many requests wait."""

    def __init__(self, stores: Stores, ledger: Ledger, reader: BoardReader) -> None:
        self._probes: dict[str, Callable[[], Any]] = {
            "mysql": lambda: read_ledger(ledger),
            "redis": reader.as_of,
            "kafka": lambda: stores.kafka.extents(stores.settings.all_topics),
        }
        self._threads = ThreadPoolExecutor(len(self._probes), "status")
        self._latest: dict[str, Future] = {}
        self._lock = threading.Lock()

    def ask(self, *stores: str) -> dict[str, Any]:
        """The answers of those stores that gave one in time."""
        with self._lock:
            for store in stores:
                if store not in self._latest or self._latest[store].done():
                    self._latest[store] = self._threads.submit(self._probes[store])
            asked = {store: self._latest[store] for store in stores}
        done = wait(asked.values(), DEADLINE_SECONDS).done
        return {
            store: future.result()
            for store, future in asked.items()
            if future in done and not isinstance(future.exception(), RankdeckError)
        }

    def look(self) -> Findings:
        answers = self.ask(*self._probes)
        return Findings({store: store in answers for store in self._probes}, *map(answers.get, self._probes))
