"""The context of a running job."""

import threading
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Protocol

from rankdeck.boards.differences import Differences
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Job
from rankdeck.ledger.ops import jobs
from rankdeck.rules.scoring.boards import Board
from rankdeck.stores import Stores

Result = dict[str, Any]


class BoardWork(Protocol):
    """The operations that a job can run on the publisher."""

    async def rebuild(self, board: Board) -> int: ...

    async def audit(self, board: Board, repair: bool) -> Differences: ...

    async def published_among(self, boards: list[Board]) -> list[Board]: ...

    async def publish_details(self) -> None: ...


OnPublisher = Callable[[Callable[[BoardWork], Coroutine]], Any]  # runs work on the publisher's loop, and waits


@dataclass
class Context:
    stores: Stores
    job: Job
    on_publisher: OnPublisher
    ended: threading.Event
    is_busy: Callable[[], bool]  # whether scheduled jobs should yield to workers that are draining a backlog
    _trusted_time: float | None = None

    @property
    def ledger(self) -> Ledger:
        return self.stores.ledger

    @property
    def params(self) -> dict[str, Any]:
        return self.job.params

    @property
    def today(self) -> date:
        return datetime.fromtimestamp(self.ledger.clock(), self.ledger.zone).date()

    @property
    def trusted_time(self) -> float:
        """The time used for expiry: the earliest of this host's, MySQL's and the last two scheduled runs' starts.

        So a clock that jumps ahead is not believed until it has stayed there for a quarter of an hour.
        """
        if self._trusted_time is None:  # not cached_property, which in Python 3.11 holds one lock for all instances
            scheduled, now = self.job.requested_by == jobs.SCHEDULE, self.ledger.agreed_time()
            self._trusted_time = min([now, *(jobs.earlier_starts(self.ledger, self.job, 2) if scheduled else ())])
        return self._trusted_time

    @property
    def expiry(self) -> float:
        """Streamed events applied before this are past KEEP_DAYS."""
        return self.trusted_time - self.stores.settings.keep_days * 86400

    def report(self, progress: float, checkpoint: Result | None = None) -> None:
        """Saves progress, or raises TakenOver. Inside a transaction, the checkpoint commits with the work.

        New progress resets the job's retry count.
        """
        if self.ended.is_set():
            raise jobs.OwnershipLost
        job, changes = self.job, dict[str, Any]()
        if checkpoint and checkpoint != job.checkpoint:
            changes = {"checkpoint": checkpoint, "tries": 1}
        if progress > job.progress:
            changes["tries"], job.progress = 1, progress
        jobs.update(self.ledger, job, progress=job.progress, **changes)
