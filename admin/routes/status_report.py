"""The answer of `/status`, from what the stores said."""

from datetime import date, datetime
from importlib.metadata import version
from typing import Any, Literal

from admin.services.api import api
from admin.services.status import Findings, LedgerState
from admin.web.envelope import Answer
from rankdeck.kafka import Extent, Partition
from rankdeck.ledger import jobs, offsets, presence, samples
from rankdeck.ledger.models import Job, ProcessHeartbeat
from rankdeck.rules.timetable import ROUTINES

VERSION = version("rankdeck")
LAGGING_SECONDS = 10


class PartitionLag(Answer):
    topic: str
    partition: int
    offset: int
    end: int
    lag: int
    lag_seconds: float | None
    deleted_unread: int


class Process(Answer):
    role: str
    host: str
    pid: int
    started_at: datetime
    seen_at: datetime
    age_seconds: float
    alive: bool
    leader: bool | None
    partitions: int | None


class Dedupe(Answer):
    remembered: int
    oldest: datetime | None
    keep_days: int
    recent_duplicates: list[dict[str, Any]]


class DriftCheck(Answer):
    job_id: int
    at: datetime
    checked: int
    drifted: int
    repaired: bool


class Aggregate(Answer):
    period: str
    date: date
    aggregated_at: datetime


class Scheduled(Answer):
    kind: str
    when: str
    next_at: datetime
    last_at: datetime | None
    last_state: str | None


class HeldBoards(Answer):
    held: int
    entries: int
    budget: int
    repairs: list[dict[str, Any]]


class Status(Answer, kw_only=True):
    """What can't be known while a store is down is null."""

    version: str = VERSION
    role: str
    now: datetime
    timezone: str
    stores: dict[str, Literal["up", "down"]]
    as_of: datetime | None
    age_seconds: float | None
    stale: bool
    problems: list[str] = []
    events: dict[str, int] | None = None
    rates: dict[str, float] | None = None
    lag: int | None = None
    partitions: list[PartitionLag] | None = None
    deleted_unread: int | None = None
    missing_topics: list[str] | None = None
    processes: list[Process] | None = None
    dedupe: Dedupe | None = None
    dead_letters: int | None = None
    drift: DriftCheck | None = None
    aggregates: list[Aggregate] | None = None
    boards: HeldBoards | None = None
    jobs: dict[str, int] | None = None
    schedule: list[Scheduled]


def report(found: Findings, role: str) -> Status:
    state = found.ledger
    status = Status(
        role=role,
        now=api.now,
        timezone=api.settings.timezone,
        stores={store: "up" if up else "down" for store, up in found.up.items()},
        as_of=api.local(found.as_of),
        age_seconds=_age(found.as_of),
        stale=api.is_stale(found.as_of),
        schedule=_schedule(state.last_runs if state else {}),
    )
    if found.extents is not None:
        status.missing_topics = sorted(set(api.settings.all_topics) - {topic for topic, _ in found.extents})
    if state:
        _add_ledger(status, state)
        if found.extents is not None:
            status.partitions = _partitions(state, found.extents)
            status.lag = sum(partition.lag for partition in status.partitions)
    status.problems = _problems(status)
    return status


def _age(instant: float | None) -> float | None:
    return None if instant is None else round(max(api.clock() - instant, 0), 1)


def _schedule(last_runs: dict[str, Job | None]) -> list[Scheduled]:
    schedule = []
    for routine in ROUTINES:
        last, next_at = last_runs.get(routine.kind), api.local(routine.around(api.clock(), api.zone)[1])
        last_run = (api.local(last.created_at), last.state) if last else (None, None)
        schedule.append(Scheduled(routine.kind, str(routine), next_at, *last_run))
    return schedule


def _leader_report(state: LedgerState) -> dict[str, Any]:
    alive = (process.details for process in state.processes if presence.is_alive(api.ledger, process))
    return next((details for details in alive if details.get("leader")), {})


def _process(row: ProcessHeartbeat) -> Process:
    times = api.local(row.started_at), api.local(row.seen_at), _age(row.seen_at) or 0
    alive = presence.is_alive(api.ledger, row)
    return Process(row.role, row.host, row.pid, *times, alive, row.details.get("leader"), row.details.get("partitions"))


def _dated(notes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [note | {"at": api.local(note["at"])} for note in notes]


def _add_ledger(status: Status, state: LedgerState) -> None:
    head, settings = state.head, api.settings
    status.events = {name: getattr(head, name) for name in (*samples.OUTCOMES, "unpriced")}
    if points := state.rates:
        status.rates = {name: round(sum(point[name] for point in points) / len(points), 2) for name in samples.OUTCOMES}
    status.deleted_unread = sum(row.deleted_unread for row in state.offsets.values())
    status.processes = [_process(row) for row in state.processes]
    duplicates = _dated(head.recent_duplicates or [])
    status.dedupe = Dedupe(head.remembered, api.local(state.oldest_event), settings.keep_days, duplicates)
    status.dead_letters, status.jobs = state.dead_letters, state.unfinished_jobs
    status.aggregates = [
        Aggregate(row.period, row.start_date, api.local(row.aggregated_at)) for row in state.aggregations
    ]
    if check := state.last_drift_check:
        outcome = (check.result[name] for name in ("checked", "drifted", "repaired"))
        status.drift = DriftCheck(check.id, api.local(check.finished_at), *outcome)
    if leader := _leader_report(state):
        status.boards = HeldBoards(
            leader["boards"], leader["entries"], settings.board_budget, _dated(leader["repairs"])
        )


def _partitions(state: LedgerState, extents: dict[Partition, Extent]) -> list[PartitionLag]:
    complete_until = {(topic, number): at for topic, number, at in _leader_report(state).get("completeUntil", [])}
    partitions = []
    for key, extent in sorted(extents.items()):
        row = state.offsets.get(key)
        offset = offsets.unread_from(offsets.Offset(row.topic_id, row.next_offset) if row else None, extent)
        lag = max(extent.end - offset, 0)
        seconds = _age(complete_until.get(key) or (row.moved_at if row else None)) if lag else 0
        partitions.append(PartitionLag(*key, offset, extent.end, lag, seconds, row.deleted_unread if row else 0))
    return partitions


def _problems(status: Status) -> list[str]:
    """What is wrong, the likeliest cause of the rest first, and what to do."""
    effects = {
        "mysql": "MySQL is down: boards stand still, and events wait in Kafka",
        "kafka": "Kafka is down: no new events arrive",
        "redis": "Redis is down: rankings come from MySQL until it returns",
    }
    problems = [effect for store, effect in effects.items() if status.stores[store] == "down"]
    if status.processes is not None:
        running = {process.role for process in status.processes if process.alive}
        if "worker" not in running:
            problems.append("No worker is running, so events wait in Kafka: start `rankdeck worker`")
        elif any((partition.lag_seconds or 0) > LAGGING_SECONDS for partition in status.partitions or []):
            problems.append(f"The workers are {status.lag:,} messages behind")
        if "aggregator" not in running:
            problems.append("No aggregator is running, so boards and jobs stand still: start `rankdeck aggregator`")
    if status.missing_topics:
        problems.append(f"Kafka lacks {', '.join(status.missing_topics)}: create it, or change RANKDECK_TOPICS")
    if status.drift and status.drift.drifted and not status.drift.repaired:
        problems.append(
            f"{status.drift.drifted:,} entries in Redis differed from the ledger: run `rankdeck drift --repair`"
        )
    failed = [run.kind for run in status.schedule if run.last_state == jobs.FAILED]
    return problems + [f"The last {kind} job failed: see `rankdeck jobs`" for kind in failed]
