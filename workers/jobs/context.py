"""What a running job is given."""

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
    """All that a job may ask of the publisher."""

    async def rebuild(self, board: Board) -> int: ...

    async def audit(self, board: Board, repair: bool) -> Differences: ...

    async def published_among(self, boards: list[Board]) -> list[Board]: ...

    async def publish_details(self) -> None: ...


AtPublisher = Callable[[Callable[[BoardWork], Coroutine]], Any]  # runs it on the publisher's loop, and waits


@dataclass
class Context:
    stores: Stores
    job: Job
    at_publisher: AtPublisher
    ended: threading.Event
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
        """By which things expire: the earliest of this host's, MySQL's and the last two scheduled runs' starts.

        So no clock that jumps ahead is believed until it has stayed there for a quarter of an hour.
        """
        if self._trusted_time is None:  # Python 3.11's cached_property would hold one lock for all lanes meanwhile
            scheduled, now = self.job.requested_by == jobs.SCHEDULE, self.ledger.agreed_time()
            self._trusted_time = min([now, *(jobs.earlier_starts(self.ledger, self.job, 2) if scheduled else ())])
        return self._trusted_time

    @property
    def expiry(self) -> float:
        """Streamed events applied before this are past KEEP_DAYS."""
        return self.trusted_time - self.stores.settings.keep_days * 86400

    def report(self, progress: float, checkpoint: Result | None = None) -> None:
        """Raises TakenOver if the job is no longer ours. Inside a transaction, the checkpoint commits with the work.

        A job that gets further than it has been has all its tries again.
        """
        if self.ended.is_set():
            raise jobs.TakenOver
        job, changes = self.job, dict[str, Any]()
        if checkpoint and checkpoint != job.checkpoint:
            changes = {"checkpoint": checkpoint, "tries": 1}
        if progress > job.progress:
            changes["tries"], job.progress = 1, progress
        jobs.update(self.ledger, job, progress=job.progress, **changes)
