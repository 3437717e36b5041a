"""The response models of `/status`."""

from datetime import date, datetime
from importlib.metadata import version
from typing import Any, Literal

from admin.status.partitions import PartitionLag
from admin.web.envelope import ResponseModel

VERSION = version("rankdeck")


class Process(ResponseModel):
    role: str
    host: str
    pid: int
    started_at: datetime
    seen_at: datetime
    age_seconds: float
    alive: bool
    leader: bool | None
    partitions: int | None


class Dedupe(ResponseModel):
    remembered: int
    oldest: datetime | None
    keep_days: int
    recent_duplicates: list[dict[str, Any]]


class DriftCheck(ResponseModel):
    job_id: int
    at: datetime
    checked: int
    drifted: int
    repaired: bool


class Aggregate(ResponseModel):
    period: str
    date: date
    aggregated_at: datetime


class Scheduled(ResponseModel):
    kind: str
    when: str
    next_at: datetime
    last_at: datetime | None
    last_state: str | None


class HeldBoards(ResponseModel):
    held: int
    entries: int
    budget: int
    repairs: list[dict[str, Any]]


class Status(ResponseModel, kw_only=True):
    """A field that can't be known while a store is down is null."""

    version: str = VERSION
    role: str
    now: datetime
    timezone: str | None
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
    problem_codes: list[str] = []  # one for each problem, as in the runbook
    dead_letters_dropped: int | None = None  # for exceeding the limits on age and number
    warnings: list[str] = []
    suspects: dict[str, int] | None = None  # how many of each kind
