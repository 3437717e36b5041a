"""The aggregator's loop: hold or await the lease, and keep the schedule."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import schedule

from rankdeck.errors import StoreDown, log
from rankdeck.ledger.ops import pipeline_samples
from rankdeck.ledger.ops.heartbeats import Heartbeat, Lease
from rankdeck.rules.schedule import ROUTINES
from rankdeck.runtime.lifecycle import in_background, repeat
from rankdeck.runtime.problems import WAITING_FOR_ZONE
from rankdeck.stores import Stores
from workers.aggregator.health.watermark import SETTLE_SECONDS, Freshness
from workers.aggregator.maintenance import Upkeep
from workers.aggregator.session import LeaderSession

LEASE_RENEWAL_SECONDS = 1
DUE_CHECK_SECONDS = 5
STUCK_SECONDS = 30  # beyond any wait for a store


class Aggregator:
    def __init__(self, stores: Stores, stop: threading.Event) -> None:
        self.stores, self.stop, self.ledger = stores, stop, stores.ledger
        self.lease = Lease(self.ledger)
        self.heartbeat = Heartbeat(self.ledger, "aggregator")
        self.freshness = Freshness(stores)
        self.upkeep = Upkeep(self.ledger, self.freshness)
        self.session: LeaderSession | None = None
        self._on_threads = False
        self.scheduler = schedule.Scheduler()
        self.scheduler.every(LEASE_RENEWAL_SECONDS).seconds.do(self._lead_or_stand_by)
        self.scheduler.every(pipeline_samples.SAMPLE_SECONDS).seconds.do(self._as_leader, self._sample)
        self.scheduler.every(LEASE_RENEWAL_SECONDS).seconds.do(self._as_leader, stores.copy_zone)
        # What is due is decided against the ledger, so that runs are neither repeated nor lost across restarts.
        for routine in ROUTINES:
            check = self.scheduler.every(DUE_CHECK_SECONDS).seconds
            check.do(self._as_leader, self.upkeep.submit_if_due, routine).tag("routine")

    def step(self) -> None:
        """For running without threads: one round of its duties. A leader's `session` is stepped apart."""
        for duty in self.scheduler.jobs:
            duty.run()
        self._as_leader(self.upkeep.fold)
        self._as_leader(self.upkeep.merge, range(1))

    def run(self) -> None:
        self._on_threads = True
        in_background(repeat, self.freshness.step, self.stop, SETTLE_SECONDS)
        in_background(repeat, partial(self._as_leader, self.upkeep.fold), self.stop, 1)
        in_background(repeat, partial(self._as_leader, self._merge_ids), self.stop, 1)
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
        # `schedule` keeps the host's wall-clock time, and would stand still for the hour by which that is put back.
        if (self.scheduler.idle_seconds or 0) > DUE_CHECK_SECONDS:
            self.scheduler.run_all()
        self.scheduler.run_pending()

    def _lead_or_stand_by(self) -> None:
        if self.session and self._is_stuck(self.session):
            log.error("the publisher has stood still for %d s: giving up the lead", STUCK_SECONDS)
            self._stand_down(self.session)  # the lease lapses, and a standby or this process takes it anew
        self.ledger.head()
        if not self.ledger.shop.timezone:
            self.heartbeat.beat(leader=False, problems=[WAITING_FOR_ZONE])
            return
        leading = self.lease.hold()
        if leading and not self.session:
            log.info("leading: publishing boards and running jobs")
            self.session = LeaderSession(self.stores, self.lease, self.freshness)
            if self._on_threads:
                self.session.start()
        elif self.session and not leading:
            log.warning("another aggregator has taken over: standing by")
            self._stand_down(self.session)
        self.heartbeat.beat(leader=leading, **(self._report(self.session) if self.session else {}))

    def _is_stuck(self, session: LeaderSession) -> bool:
        stepped_at = session.stepped_at
        return stepped_at is not None and self.stores.host.monotonic() - stepped_at > STUCK_SECONDS

    def _stand_down(self, session: LeaderSession) -> None:
        session.end()
        self.session, self.lease = None, Lease(self.ledger)

    def _report(self, session: LeaderSession) -> dict[str, Any]:
        builder = session.builder
        sizes = [key.size for key in list(builder.published.values())] if builder else []
        return {
            "boards": len(sizes),
            "entries": sum(sizes),
            "repairs": list(builder.repairs) if builder else [],
            "completeUntil": self.freshness.complete_until,
            "problems": [*self.freshness.problems, *session.problems],
        }

    def _merge_ids(self) -> None:
        self.upkeep.merge(iter(lambda: self.session is None or self.stop.is_set(), True))

    def _sample(self) -> None:
        pipeline_samples.take(self.ledger, self.freshness.lag)

    def _as_leader(self, work: Callable[..., object], *arguments: object) -> None:
        """`schedule` would keep a task that raises due for ever, ahead of the others."""
        try:
            if self.session:
                work(*arguments)
        except StoreDown:
            pass
        except Exception:
            log.exception("a scheduled task failed")
