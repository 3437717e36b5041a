"""Runs the queued jobs."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rankdeck.errors import RankdeckError, StoreDown, log
from rankdeck.ledger.catalogue import families
from rankdeck.ledger.mysql.models import Job
from rankdeck.ledger.ops import jobs
from rankdeck.stores import Stores
from workers.jobs import (
    aggregate,
    backtest,
    boards,
    forgetting,
    importing,
    purge,
    recounting,
    replay,
    together,
    voiding,
)
from workers.jobs.context import Context, OnPublisher, Result

POLL_SECONDS = 0.2

Lane = dict[str, Callable[[Context], Result]]
# A lane's jobs run in order, one at a time, and never wait for another lane's.
LANES: tuple[Lane, ...] = (
    {"rebuild": boards.rebuild, "drift-check": boards.drift_check},
    {"carry-over": boards.carry_over},
    {
        "void": voiding.void,
        "restore": voiding.restore,
        "replay-dead-letters": replay.replay,
        "forget": forgetting.forget,
    },
    {
        "backtest": backtest.backtest,
        families.RECOUNT: recounting.recount_people,
        "refresh-parents": recounting.refresh_parents,
    },
    {"together": together.together},
    {"import": importing.import_upload},
    {"catalogue-sync": importing.sync_catalogue},
    {"aggregate": aggregate.aggregate, "purge": purge.purge},
)


@dataclass
class JobRunner:
    stores: Stores
    owner: str
    lane: Lane
    on_publisher: OnPublisher
    ended: threading.Event
    is_busy: Callable[[], bool] = bool

    def run_waiting(self) -> None:
        while not self.ended.is_set() and self.step():
            pass

    def step(self) -> bool:
        """Runs the lane's oldest job, and returns whether there was one.

        If a store is down, the job stays `running`.
        """
        if job := jobs.claim(self.stores.ledger, self.lane, self.owner):
            with suppress(jobs.OwnershipLost):
                self._run(Context(self.stores, job, self.on_publisher, self.ended, self.is_busy))
        return job is not None

    def _run(self, context: Context) -> None:
        ledger, job = context.ledger, context.job
        try:
            if job.tries > jobs.MAX_TRIES:
                cause = job.error or "its aggregator died or was stopped each time, perhaps for lack of memory"
                raise RankdeckError(f"given up after {jobs.MAX_TRIES} tries that got no further: {cause}")
            result = self.lane[job.kind](context)
            outcome = {"state": jobs.SUCCEEDED, "progress": 1, "result": result, "error": None}
        except jobs.OwnershipLost:
            raise
        except StoreDown as error:
            if error.store == ledger.health.store:  # if this update works, MySQL is up and the job is at fault
                jobs.update(ledger, job, tries=Job.tries + 1, error=str(error)[:1000])
            raise
        except Exception as error:
            log.error("job %d (%s) failed: %s", job.id, job.kind, error, exc_info=not isinstance(error, RankdeckError))
            outcome = {"state": jobs.FAILED, "error": (str(error) or repr(error))[:2000]}
        else:
            if job.requested_by != jobs.SCHEDULE:
                log.info("job %d (%s) succeeded", job.id, job.kind)
        jobs.update(ledger, job, finished_at=ledger.clock(), tries=min(job.tries, jobs.MAX_TRIES), **outcome)
