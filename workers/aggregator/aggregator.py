"""The aggregator's loop: hold or await the lease, and keep the schedule."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import schedule

from rankdeck.errors import StoreDown, log
from rankdeck.ledger import folding, jobs, samples
from rankdeck.ledger.presence import Heartbeat, Lease
from rankdeck.lifecycle import in_background, repeat
from rankdeck.rules.timetable import ROUTINES
from rankdeck.stores import Stores
from workers.aggregator.freshness import SETTLE_SECONDS, Freshness
from workers.aggregator.term import Term

LEASE_RENEWAL_SECONDS = 1
DUE_CHECK_SECONDS = 5


class Aggregator:
    def __init__(self, stores: Stores, stop: threading.Event) -> None:
        self.stores, self.stop, self.ledger = stores, stop, stores.ledger
        self.lease = Lease(self.ledger)
        self.heartbeat = Heartbeat(self.ledger, "aggregator")
        self.freshness = Freshness(stores)
        self.term: Term | None = None
        self.scheduler = schedule.Scheduler()
        self.scheduler.every(LEASE_RENEWAL_SECONDS).seconds.do(self._lead_or_stand_by)
        self.scheduler.every(samples.SAMPLE_SECONDS).seconds.do(self._as_leader, self._sample)
        # What is due is decided against the ledger, so that runs are neither repeated nor lost across restarts.
        for routine in ROUTINES:
            self.scheduler.every(DUE_CHECK_SECONDS).seconds.do(
                self._as_leader, jobs.submit_if_due, self.ledger, routine
            )

    def run(self) -> None:
        in_background(repeat, self.freshness.measure, self.stop, SETTLE_SECONDS)
        in_background(repeat, partial(self._as_leader, folding.fold_if_due, self.ledger), self.stop, 1)
        try:
            with suppress(StoreDown):
                self.scheduler.run_all()
            repeat(self._run_due_tasks, self.stop, pause=0.2)
        finally:
            if self.term:
                self.term.ended.set()
                self.term.threads[0].join(1)
                self.lease.release()
        self.heartbeat.leave()

    def _run_due_tasks(self) -> None:
        # `schedule` keeps the host's wall-clock time, and would stand still for the hour by which that is put back.
        if (self.scheduler.idle_seconds or 0) > DUE_CHECK_SECONDS:
            self.scheduler.run_all()
        self.scheduler.run_pending()

    def _lead_or_stand_by(self) -> None:
        self.ledger.head()
        leading = self.lease.hold()
        if leading and not self.term:
            log.info("leading: publishing boards and running jobs")
            self.term = Term(self.stores, self.lease, self.freshness)
        elif self.term and not leading:
            log.warning("another aggregator has taken over: standing by")
            self.term.ended.set()
            self.term, self.lease = None, Lease(self.ledger)
        self.heartbeat.beat(leader=leading, **(self._report(self.term) if self.term else {}))

    def _report(self, term: Term) -> dict[str, Any]:
        press = term.press
        sizes = [sheet.size for sheet in list(press.sheets.values())] if press else []
        return {
            "boards": len(sizes),
            "entries": sum(sizes),
            "repairs": list(press.repairs) if press else [],
            "completeUntil": self.freshness.complete_until,
        }

    def _sample(self) -> None:
        samples.take(self.ledger, self.freshness.lag)

    def _as_leader(self, work: Callable[..., None], *arguments: object) -> None:
        """`schedule` would keep a task that raises due for ever, ahead of the others."""
        try:
            if self.term:
                work(*arguments)
        except StoreDown:
            pass
        except Exception:
            log.exception("a scheduled task failed")
