"""The leader's care of the ledger. It yields to workers that are draining a backlog, each chore within a bound."""

import math
from collections.abc import Iterable

from rankdeck.ledger.counts import folding
from rankdeck.ledger.dedupe import compaction, lookup, lsm_runs, visit_lookup
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.ops import jobs
from rankdeck.rules.schedule import Routine
from workers.aggregator.boards.coalescing import is_behind
from workers.aggregator.health.watermark import Freshness

CALM_SECONDS = 3  # without a commit that leaves the workers behind, after which a drain is over
ROUTINE_WAIT_SECONDS = 240


class Upkeep:
    def __init__(self, ledger: Ledger, freshness: Freshness) -> None:
        self.ledger, self.freshness, self._monotonic = ledger, freshness, ledger.host.monotonic
        self._limits = ledger.host.limits
        self._position: int | None = None
        self._drain_began = self._drained_at = -math.inf

    def _is_draining(self) -> bool:
        """A backlog that no worker takes is no reason to wait."""
        now, position = self._monotonic(), self.freshness.position
        if self._position not in (None, position) and is_behind(self.freshness.lag, self._limits):
            if now - self._drained_at >= CALM_SECONDS:
                self._drain_began = now
            self._drained_at = now
        self._position = position
        return now - self._drained_at < CALM_SECONDS

    def fold(self) -> None:
        folding.fold_if_due(self.ledger, folding.BEHIND if self._is_draining() else 1)

    def merge(self, turns: Iterable[object]) -> None:
        """A step for each turn. Runs that have waited are merged in one go, so their keys are rewritten only once."""
        is_crowded = (
            self._is_draining() and len(lsm_runs.all_runs(self.ledger)) >= self._limits.runs_to_compact_in_backlog
        )
        for _ in turns:
            if (self._is_draining() and not is_crowded) or not compaction.step(self.ledger):
                break
        lookup.free_idle_filters(self.ledger)
        visit_lookup.free_idle_memory(self.ledger)

    def submit_if_due(self, routine: Routine) -> None:
        """One with a time of day keeps it."""
        may_wait = self._is_draining() and self._monotonic() - self._drain_began < ROUTINE_WAIT_SECONDS
        if routine.daily_at or not may_wait:
            jobs.submit_if_due(self.ledger, routine)
