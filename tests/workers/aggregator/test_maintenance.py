"""The ledger's maintenance yields to a drain, but not for long."""

import itertools
from types import SimpleNamespace

import pytest

from rankdeck.ledger import journal
from rankdeck.ledger.counts import folding
from rankdeck.ledger.dedupe import lsm_runs
from rankdeck.ledger.ops import jobs
from rankdeck.rules.schedule import ROUTINES
from rankdeck.runtime.host import Host
from rankdeck.runtime.limits import Limits
from rankdeck.stores import Stores
from tests.workers.aggregator.stepping import Stepped, StillClock
from workers.aggregator import maintenance


class Drain:
    """A million messages wait, and each of the workers' commits takes a second."""

    def __init__(self, shop):
        self.shop = shop
        self.ledger = Stores(shop.settings, shop.clock, Host(shop.clock, limits=shop.host.limits)).ledger
        self.watermark = SimpleNamespace(lag=1_000_000, position=0)
        self.maintenance = maintenance.Maintenance(self.ledger, self.watermark)
        self.maintenance.fold()

    def run(self, seconds, commits=True):
        for _ in range(seconds):
            self.shop.clock.now += 1
            if commits:
                self.shop.record([self.shop.act("view", "1")])
                self.watermark.position = self.ledger.head().position
            self.maintenance.fold()
            self.maintenance.compact(itertools.count())
            for routine in ROUTINES:
                self.maintenance.submit_if_due(routine)

    @property
    def done(self):
        """The number of entries folded, the number of id runs, and the kinds of jobs queued."""
        runs = [run for run in lsm_runs.live_runs(self.ledger) if not run.holds_visits]
        kinds = {kind for (kind,) in self.shop.sql("SELECT kind FROM operator_job")}
        return journal.folded_position(self.ledger), len(runs), kinds


@pytest.fixture
def drain(new_shop):
    return Drain(new_shop(StillClock(), timezone="UTC"))


@pytest.mark.parametrize("lag", [0, 1_000_000], ids=["drained", "the workers stopped"])
def test_maintenance_tasks_wait_until_the_workers_are_done(drain, lag):
    drain.run(30)
    assert drain.done == (0, 30, {"carry-over"})
    drain.watermark.lag = lag
    drain.run(maintenance.DRAIN_ENDED_SECONDS, commits=False)
    assert drain.done == (drain.watermark.position, 1, {routine.kind for routine in ROUTINES})


def test_a_drain_that_never_ends_starves_no_maintenance_task(new_shop, monkeypatch):
    drain = Drain(new_shop(StillClock(), timezone="UTC", limits=Limits(runs_to_compact_in_backlog=30)))
    monkeypatch.setattr(maintenance, "ROUTINE_WAIT_SECONDS", 20)
    monkeypatch.setattr(folding, "BACKLOG_MULTIPLIER", 2)
    drain.run(25)
    folded, runs, kinds = drain.done
    assert folded > 20 and runs < 15 and kinds == {routine.kind for routine in ROUTINES}


def test_nothing_waits_for_workers_that_keep_up(drain):
    drain.watermark.lag = 500
    drain.run(12)
    assert drain.done == (drain.watermark.position, 3, {routine.kind for routine in ROUTINES})


@pytest.mark.parametrize(
    ("requested_by", "known_drift", "boards"), [(jobs.SCHEDULE, 0, 1), (jobs.SCHEDULE, 1, 5), ("ann", 0, 5)]
)
def test_a_drain_cuts_short_only_a_scheduled_drift_check_with_none_to_repair(drain, requested_by, known_drift, boards):
    drain.shop.record([drain.shop.act("view", "1")])
    stepped = Stepped(drain.shop)
    stepped.publish()
    (runner,) = [each for each in stepped.session.runners if "drift-check" in each.lane]
    runner.is_busy = drain.maintenance.postpones_jobs

    def check(requested_by):
        job = jobs.submit(drain.ledger, "drift-check", {}, requested_by)
        assert runner.step()
        return jobs.get(drain.ledger, job).result

    if known_drift:
        drain.shop.redis.zadd(drain.shop.daily_key(), {"1": 9})
    assert check("ann")["drifted"] == known_drift
    drain.run(2)
    assert len(check(requested_by)["boards"]) == boards
    stepped.session.end()
