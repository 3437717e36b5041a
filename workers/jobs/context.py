"""What a running job is given."""

import threading
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from rankdeck.ledger import jobs
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import Job
from rankdeck.stores import Stores
from workers.aggregator.press import Press

Result = dict[str, Any]
AtPress = Callable[[Callable[[Press], Coroutine]], Any]


@dataclass
class Context:
    stores: Stores
    job: Job
    at_press: AtPress
    ended: threading.Event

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
    def expiry(self) -> float:
        """Streamed events applied before this are past KEEP_DAYS."""
        return self.ledger.clock() - self.stores.settings.keep_days * 86400

    def report(self, progress: float, checkpoint: Result | None = None) -> None:
        """Raises TakenOver if the job is no longer ours. Inside a transaction, the checkpoint commits with the work."""
        if self.ended.is_set():
            raise jobs.TakenOver
        jobs.update(self.ledger, self.job, progress=progress, **({"checkpoint": checkpoint} if checkpoint else {}))
