"""The leader's maintenance of the ledger. Each task yields to workers that are draining a backlog, up to a limit."""

import math
from collections.abc import Iterable

from rankdeck.ledger.counts import folding
from rankdeck.ledger.dedupe import compaction, lookup, lsm_runs, visit_lookup
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.ops import jobs
from rankdeck.ledger.results import crediting
from rankdeck.rules.schedule import Routine
from workers.aggregator.boards.coalescing import is_behind
from workers.aggregator.health.watermark import Watermark

DRAIN_ENDED_SECONDS = 3  # without a commit that leaves a backlog, after which a drain is over
ROUTINE_WAIT_SECONDS = 240
CREDIT_WAIT_SECONDS = 30


class Maintenance:
    def __init__(self, ledger: Ledger, watermark: Watermark) -> None:
        self.ledger, self.watermark, self._monotonic = ledger, watermark, ledger.host.monotonic
        self._limits = ledger.host.limits
        self._position: int | None = None
        self._drain_began = self._drained_at = self._credited_at = -math.inf

    def _is_draining(self) -> bool:
        """Returns whether workers are draining a backlog. One that no worker is reading is no reason to wait."""
        now, position = self._monotonic(), self.watermark.position
        if self._position not in (None, position) and is_behind(self.watermark.lag, self._limits):
            if now - self._drained_at >= DRAIN_ENDED_SECONDS:
                self._drain_began = now
            self._drained_at = now
        self._position = position
        return now - self._drained_at < DRAIN_ENDED_SECONDS

    def fold(self) -> None:
        folding.fold_if_due(self.ledger, folding.BACKLOG_MULTIPLIER if self._is_draining() else 1)

    def compact(self, steps: Iterable[object]) -> None:
        """Runs one compaction step per item. Runs that piled up are compacted together, so keys are rewritten once."""
        has_too_many_runs = (
            self._is_draining() and len(lsm_runs.all_runs(self.ledger)) >= self._limits.runs_to_compact_in_backlog
        )
        for _ in steps:
            if (self._is_draining() and not has_too_many_runs) or not compaction.step(self.ledger):
                break
        lookup.free_idle_filters(self.ledger)
        visit_lookup.free_idle_cache(self.ledger)

    def credit(self, steps: Iterable[object]) -> None:
        """Runs one step of updating shelves' results per item, until they are current."""
        if self._is_draining() and self._monotonic() - max(self._credited_at, self._drain_began) < CREDIT_WAIT_SECONDS:
            return
        for _ in steps:
            if not crediting.step(self.ledger):
                break
        self._credited_at = self._monotonic()

    def submit_if_due(self, routine: Routine) -> None:
        """Queues a scheduled job if it is due. A drain postpones it, unless it has a fixed time of day."""
        if routine.daily_at or not self.postpones_jobs():
            jobs.submit_if_due(self.ledger, routine)

    def postpones_jobs(self) -> bool:
        return self._is_draining() and self._monotonic() - self._drain_began < ROUTINE_WAIT_SECONDS
