"""The state of the whole pipeline, gathered within a deadline whatever is down."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from rankdeck.boards.reader import BoardReader
from rankdeck.errors import RankdeckError, StoreDown
from rankdeck.kafka.client import Extent, Partition
from rankdeck.ledger.counts.rank_tables import TABLES
from rankdeck.ledger.ingest import event_store
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Aggregation, Head, Job, KafkaOffset, ProcessHeartbeat
from rankdeck.ledger.ops import dead_letters, heartbeats, jobs, pipeline_samples
from rankdeck.rules.schedule import ROUTINES
from rankdeck.runtime.problems import Problem
from rankdeck.stores import Stores

DEADLINE_SECONDS = 2.3
RATE_SECONDS = 7
QUIET_SECONDS = 4  # without a heartbeat, after which MySQL is asked whether it takes any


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
    lacks_rate: bool = False
    refusal: StoreDown | None = None  # of a write

    @property
    def leader(self) -> dict[str, Any]:
        return next((report for report in self.reports if report.get("leader")), {})

    @property
    def problems(self) -> list[Problem]:
        return [Problem(*problem) for report in self.reports for problem in report.get("problems", [])]


@dataclass
class Findings:
    up: dict[str, bool]
    ledger: LedgerState | None
    as_of: float | None
    extents: dict[Partition, Extent] | None
    mysql_refusal: BaseException | None = None


def read_ledger(ledger: Ledger) -> LedgerState:
    with ledger.snapshot():
        newest = Aggregation.select().order_by(Aggregation.start_date.desc())
        head, processes = ledger.head(), heartbeats.processes(ledger)
        state = LedgerState(
            head=head,
            offsets={(row.topic, row.partition_id): row for row in KafkaOffset.select().execute(ledger)},
            processes=processes,
            reports=[process.details for process in processes if heartbeats.is_alive(ledger, process)],
            rates=pipeline_samples.rates(ledger, RATE_SECONDS),
            oldest_event=event_store.oldest(ledger),
            dead_letters=dead_letters.kept(head),
            lacks_rate=dead_letters.any_unrated(ledger),
            last_drift_check=jobs.latest(ledger, "drift-check", [jobs.SUCCEEDED]),
            last_runs={routine.kind: jobs.latest(ledger, routine.kind) for routine in ROUTINES},
            aggregations=[
                row for p in TABLES for row in newest.where(Aggregation.period == p).limit(1).execute(ledger)
            ],
            unfinished_jobs={s: Job.select().where(Job.state == s).count(ledger) for s in (jobs.QUEUED, jobs.RUNNING)},
        )
    if not any(abs(ledger.clock() - process.seen_at) < QUIET_SECONDS for process in processes):
        try:
            heartbeats.try_writing(ledger)
        except StoreDown as error:
            state.refusal = error
    return state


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
        return _answers(self._finished(*stores))

    def _finished(self, *stores: str) -> dict[str, Future]:
        with self._lock:
            for store in stores:
                if store not in self._latest or self._latest[store].done():
                    self._latest[store] = self._threads.submit(self._probes[store])
            asked = {store: self._latest[store] for store in stores}
        done = wait(asked.values(), DEADLINE_SECONDS).done
        return {store: future for store, future in asked.items() if future in done}

    def look(self) -> Findings:
        finished = self._finished(*self._probes)
        answers = _answers(finished)
        ledger = answers.get("mysql")
        refusal = ledger.refusal if ledger else finished["mysql"].exception() if "mysql" in finished else None
        up = {store: store in answers and not (store == "mysql" and refusal) for store in self._probes}
        return Findings(up, ledger, answers.get("redis"), answers.get("kafka"), refusal)


def _answers(finished: dict[str, Future]) -> dict[str, Any]:
    return {store: each.result() for store, each in finished.items() if not isinstance(each.exception(), RankdeckError)}
