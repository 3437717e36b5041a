"""The queue and the history of jobs."""

from collections.abc import Iterable
from typing import Any

from rankdeck.ledger import audit, presence
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import Job, ScheduleRun
from rankdeck.rules.timetable import Routine

QUEUED, RUNNING, SUCCEEDED, FAILED = STATES = ("queued", "running", "succeeded", "failed")
SCHEDULE = "schedule"


class TakenOver(Exception):
    """The job is now another aggregator's."""


def _insert(ledger: Ledger, kind: str, params: dict[str, Any], actor: str) -> int:
    return Job.insert(kind=kind, params=params, state=QUEUED, requested_by=actor, created_at=ledger.clock()).execute(
        ledger
    )


def submit(ledger: Ledger, kind: str, params: dict[str, Any], actor: str) -> int:
    with ledger.change():
        job_id = _insert(ledger, kind, params, actor)
        if not params.get("dryRun"):
            audit.note(ledger, actor, kind, f"job {job_id}", after=params)
    return job_id


def submit_if_due(ledger: Ledger, routine: Routine) -> None:
    """Queues a routine once per due time, whoever asks. However many were missed, the latest stands for all."""
    due, _ = routine.around(ledger.clock(), ledger.zone)
    done = ScheduleRun.select().where(ScheduleRun.kind == routine.kind, ScheduleRun.due_at >= due)
    if done.exists(ledger):
        return
    with ledger.change():
        waiting = Job.select().where(Job.state == QUEUED, Job.kind == routine.kind, Job.requested_by == SCHEDULE)
        if not done.exists(ledger) and not waiting.exists(ledger):
            ScheduleRun.replace(kind=routine.kind, due_at=due).execute(ledger)
            _insert(ledger, routine.kind, routine.params(due, ledger.zone), SCHEDULE)


def get(ledger: Ledger, job_id: int) -> Job | None:
    return Job.select().where(Job.id == job_id).first(ledger)


def latest(ledger: Ledger, kind: str, states: Iterable[str] = STATES) -> Job | None:
    return Job.select().where(Job.kind == kind, Job.state.in_(list(states))).order_by(Job.id.desc()).first(ledger)


def claim(ledger: Ledger, kinds: Iterable[str], owner: str) -> Job | None:
    """The oldest unfinished job of these kinds, even one that a dead aggregator began. For the leader alone."""
    unfinished = Job.state.in_([QUEUED, RUNNING])
    job = Job.select().where(unfinished, Job.kind.in_(list(kinds))).order_by(Job.id).first(ledger)
    if job is None:
        return None
    with ledger.change():
        if not presence.is_leader(ledger, owner):
            return None
        started = job.started_at or ledger.clock()
        Job.update(state=RUNNING, owner=owner, started_at=started).where(Job.id == job.id, unfinished).execute(ledger)
        return Job.select().where(Job.id == job.id, unfinished).first(ledger)


def update(ledger: Ledger, job: Job, **fields: Any) -> None:
    """Inside a `ledger.change()`, this also keeps an aggregator that lost the job from committing anything."""
    ours = (Job.id == job.id) & (Job.owner == job.owner) & (Job.state == RUNNING)
    if not Job.update(**fields).where(ours).execute(ledger) and not Job.select().where(ours).exists(ledger):
        raise TakenOver


def purge_step(ledger: Ledger, before: float) -> int:
    """Deletes some of the old scheduled runs. Those that operators asked for stay."""
    return Job.delete().where(Job.requested_by == SCHEDULE, Job.finished_at < before).limit(1000).execute(ledger)
