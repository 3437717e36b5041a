"""Day, week and month rollovers, with a passed-in clock."""

from datetime import date, timedelta

import pytest

from loadtest.installation import eventually
from loadtest.recount import recount
from rankdeck.ledger.ops import jobs
from rankdeck.rules.schedule import ROUTINES
from tests.shop import Clock


def scheduled(shop, kind, count):
    def check():
        runs = shop.api.get("/admin/v1/jobs", kind=kind, scheduled=True).data
        assert [run["state"] for run in runs] == ["succeeded"] * count
        return runs

    return eventually(check)


def test_a_day_a_week_and_a_month_end_without_an_empty_shelf(new_shop):
    clock = Clock("2026-05-31T23:52:00+09:00")  # a Sunday
    shop = new_shop(clock, timezone="Asia/Seoul").serve("aggregator", "api")
    acts = shop.record([shop.act("like", "early") for _ in range(10)])
    shop.publishes(acts, date(2026, 6, 1))
    acts += shop.record([shop.act("like", "last-minute", shop.now + timedelta(minutes=7))])
    shop.publishes(acts, date(2026, 6, 1))

    clock.set("2026-06-01T00:00:00+09:00")
    assert shop.board() == [("early", 0.2), ("last-minute", 0.02)]
    assert shop.board(period="weekly") == shop.board(period="monthly") == shop.board(period="hourly") == []
    acts += shop.record([shop.act("view", "new"), shop.act("view", "late", shop.now - timedelta(seconds=30))])
    shop.agrees_with(acts)
    shop.publishes(acts, date(2026, 5, 31))
    shop.shows(recount(acts, "monthly", date(2026, 5, 31)), period="monthly", date="20260531")


@pytest.mark.parametrize(
    "before, after, hour, views",
    [
        ("2026-03-29T00:55:00+00:00", "2026-03-29T02:05:00+01:00", 2, 1),
        ("2026-10-25T01:55:00+01:00", "2026-10-25T01:05:00+00:00", 1, 2),
    ],
    ids=["an hour is skipped", "an hour is repeated"],
)
def test_daylight_saving(new_shop, before, after, hour, views):
    clock = Clock(before)
    shop = new_shop(clock, timezone="Europe/London").serve("aggregator", "api")
    shop.record([shop.act("view", "1")])
    shop.shows([("1", 0.1)], period="hourly")
    clock.set(after)
    shop.record([shop.act("view", "1")])
    shop.shows([("1", views / 10)], period="hourly", hour=hour)
    shop.shows([("1", views / 10)], period="hourly", _="this hour")
    shop.shows([("1", 0.2)])


def test_two_days_of_downtime_are_caught_up_once(new_shop):
    clock = Clock("2026-05-30T12:01:00+09:00")
    shop = new_shop(clock, timezone="Asia/Seoul").serve()
    acts = shop.emit([shop.act("like", "1")])
    shop.agrees_with(acts)
    for routine in ROUTINES:
        scheduled(shop, routine.kind, 1)
    shop.halt("worker", "aggregator")

    clock.set("2026-06-01T12:01:00+09:00")
    acts += shop.emit([shop.act("like", "2", shop.now - timedelta(back)) for back in (0, 1, 2)])
    shop.serve("worker")
    shop.counts(applied=4)
    shop.serve("aggregator")
    shop.agrees_with(acts)
    shop.publishes(acts, date(2026, 5, 31))
    assert scheduled(shop, "carry-over", 2)[0]["params"] == {"date": "2026-06-01"}
    scheduled(shop, "aggregate", 2)
    rows = shop.sql("SELECT month_start_date, product_id, likes FROM mv_product_rank_monthly ORDER BY 1, rank_position")
    assert rows == ((date(2026, 5, 1), "2", 2), (date(2026, 5, 1), "1", 1), (date(2026, 6, 1), "2", 1))


def test_a_due_time_is_queued_once_whoever_asks(new_shop):
    clock = Clock("2026-05-30T23:49:00+09:00")
    shop = new_shop(clock, timezone="Asia/Seoul")
    for moment in ("23:49", "23:49", "23:50", "23:51"):
        clock.set(f"2026-05-30T{moment}:00+09:00")
        jobs.submit_if_due(shop.stores.new_ledger(), ROUTINES[0])
        shop.sql("UPDATE operator_job SET state = 'succeeded'")
    assert shop.sql("SELECT params FROM operator_job") == (('{"date":"2026-05-30"}',), ('{"date":"2026-05-31"}',))


def test_quiet_is_fresh_and_a_stopped_worker_or_aggregator_is_not(new_shop):
    clock = Clock("2026-05-30T12:00:00+09:00")
    shop = new_shop(clock, timezone="Asia/Seoul").serve()

    def stale_is(expected):
        assert shop.api.get("/api/v1/rankings").meta["stale"] is expected

    for minute, role in enumerate(["worker", "aggregator"], 1):
        eventually(lambda: stale_is(False))
        shop.halt(role)
        clock.set(f"2026-05-30T12:{minute * 5:02}:00+09:00")
        eventually(lambda: stale_is(True))
        assert any(f"No {role} is running" in problem for problem in shop.status()["problems"])
        shop.serve(role)
    eventually(lambda: stale_is(False))
