"""The aggregator's main loop: it holds or waits for the lease, and runs the schedule."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import schedule

from rankdeck.errors import StoreDown, log
from rankdeck.ledger.ops import catalogue_feed, pipeline_samples
from rankdeck.ledger.ops.heartbeats import Heartbeat, Lease
from rankdeck.rules.schedule import ROUTINES
from rankdeck.runtime.lifecycle import in_background, repeat
from rankdeck.runtime.problems import WAITING_FOR_ZONE
from rankdeck.stores import Stores
from workers.aggregator.health.watermark import SETTLE_SECONDS, Watermark
from workers.aggregator.maintenance import Maintenance
from workers.aggregator.session import LeaderSession
from workers.jobs import together

LEASE_RENEWAL_SECONDS = 1
DUE_CHECK_SECONDS = 5
CREDIT_SECONDS = 2
STUCK_SECONDS = 30  # longer than any timeout on a store


class Aggregator:
    def __init__(self, stores: Stores, stop: threading.Event) -> None:
        self.stores, self.stop, self.ledger = stores, stop, stores.ledger
        self.lease = Lease(self.ledger)
        self.heartbeat = Heartbeat(self.ledger, "aggregator")
        self.watermark = Watermark(stores)
        self.maintenance = Maintenance(self.ledger, self.watermark)
        self.session: LeaderSession | None = None
        self._on_threads = False
        self.scheduler = schedule.Scheduler()
        self.scheduler.every(LEASE_RENEWAL_SECONDS).seconds.do(self._lead_or_stand_by)
        self.scheduler.every(pipeline_samples.SAMPLE_SECONDS).seconds.do(self._as_leader, self._sample)
        self.scheduler.every(LEASE_RENEWAL_SECONDS).seconds.do(self._as_leader, stores.copy_zone)
        # What is due is decided against the ledger, so that runs are neither repeated nor lost across restarts.
        for routine in ROUTINES:
            check = self.scheduler.every(DUE_CHECK_SECONDS).seconds
            check.do(self._as_leader, self.maintenance.submit_if_due, routine).tag("routine")
        feed_check = self.scheduler.every(DUE_CHECK_SECONDS).seconds
        feed_check.do(self._as_leader, catalogue_feed.submit_if_due, self.ledger, stores.settings.catalogue_url)
        self.scheduler.every(DUE_CHECK_SECONDS).seconds.do(self._as_leader, together.submit_if_due, stores)

    def step(self) -> None:
        """Runs every scheduled task once, for use without threads. A leader's `session` is stepped separately."""
        for task in self.scheduler.jobs:
            task.run()
        self._as_leader(self.maintenance.fold)
        self._as_leader(self.maintenance.compact, range(1))
        self._as_leader(self.maintenance.credit, range(1))

    def run(self) -> None:
        self._on_threads = True
        in_background(repeat, self.watermark.step, self.stop, SETTLE_SECONDS)
        in_background(repeat, partial(self._as_leader, self.maintenance.fold), self.stop, 1)
        in_background(repeat, partial(self._as_leader, self._compact), self.stop, 1)
        in_background(repeat, partial(self._as_leader, self._credit), self.stop, CREDIT_SECONDS)
        try:
            with suppress(StoreDown):
                self.scheduler.run_all()
            repeat(self._run_due_tasks, self.stop, pause=0.2)
        finally:
            if self.session:
                self.session.end()
                self.session.threads[0].join(1)
                self.lease.release()
        self.heartbeat.leave()

    def _run_due_tasks(self) -> None:
        # `schedule` uses local wall-clock time, and would stall for an hour when the clocks go back.
        if (self.scheduler.idle_seconds or 0) > DUE_CHECK_SECONDS:
            self.scheduler.run_all()
        self.scheduler.run_pending()

    def _lead_or_stand_by(self) -> None:
        if self.session and self._is_stuck(self.session):
            log.error("the publisher has been stuck for %d s: stepping down as the leader", STUCK_SECONDS)
            self._step_down(self.session)  # the lease expires, and a standby or this process acquires it again
        self.ledger.head()
        if not self.ledger.shop.timezone:
            self.heartbeat.beat(leader=False, problems=[WAITING_FOR_ZONE])
            return
        leading = self.lease.hold()
        if leading and not self.session:
            log.info("leading: publishing boards and running jobs")
            self.session = LeaderSession(self.stores, self.lease, self.watermark, self.maintenance.postpones_jobs)
            if self._on_threads:
                self.session.start()
        elif self.session and not leading:
            log.warning("another aggregator has taken over: standing by")
            self._step_down(self.session)
        self.heartbeat.beat(leader=leading, **(self._report(self.session) if self.session else {}))

    def _is_stuck(self, session: LeaderSession) -> bool:
        stepped_at = session.stepped_at
        return stepped_at is not None and self.stores.host.monotonic() - stepped_at > STUCK_SECONDS

    def _step_down(self, session: LeaderSession) -> None:
        session.end()
        self.session, self.lease = None, Lease(self.ledger)

    def _report(self, session: LeaderSession) -> dict[str, Any]:
        builder = session.builder
        sizes = [key.size for key in list(builder.published.values())] if builder else []
        return {
            "boards": len(sizes),
            "entries": sum(sizes),
            "repairs": list(builder.repairs) if builder else [],
            "completeUntil": self.watermark.complete_until,
            "problems": [*self.watermark.problems, *session.problems],
        }

    def _compact(self) -> None:
        self.maintenance.compact(iter(lambda: self.session is None or self.stop.is_set(), True))

    def _credit(self) -> None:
        self.maintenance.credit(iter(lambda: self.session is None or self.stop.is_set(), True))

    def _sample(self) -> None:
        pipeline_samples.take(self.ledger, self.watermark.lag)

    def _as_leader(self, work: Callable[..., object], *arguments: object) -> None:
        """Runs a task if this is the leader.

        It catches errors, or `schedule` would retry the task for ever and run no other.
        """
        try:
            if self.session:
                work(*arguments)
        except StoreDown:
            pass
        except Exception:
            log.exception("a scheduled task failed")
