"""Clocks that jump, floods, huge voids and jobs that never end."""

import json
import threading
from datetime import timedelta

import pytest

from console.client import Refused
from loadtest.installation import eventually
from rankdeck.errors import StoreDown
from rankdeck.ledger import journal, recording
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import folding, rank_tables
from rankdeck.ledger.ingest import event_expiry, event_store
from rankdeck.ledger.ops import audit, dead_letters, imports, jobs
from rankdeck.ledger.ops.dead_letters import Letter
from rankdeck.ledger.ops.heartbeats import Lease
from rankdeck.rules.reading import parse_message
from rankdeck.rules.schedule import ROUTINES
from rankdeck.runtime.limits import Limits
from tests.shop import Clock
from workers.jobs.runner import LANES, JobRunner

PURGE = next(routine for routine in ROUTINES if routine.kind == "purge")


def runner(shop, lane):
    """Returns a job runner of an aggregator that has just taken the lead."""
    shop.sql("UPDATE publisher_lease SET held_until = '2000-01-01'")
    lease = Lease(shop.stores.ledger)
    assert lease.hold()
    return JobRunner(shop.stores, lease.token, lane, None, threading.Event())


def run(shop, kind, **params):
    job_id = jobs.submit(shop.stores.ledger, kind, params, "test")
    runner(shop, next(lane for lane in LANES if kind in lane)).run_waiting()
    job = jobs.get(shop.stores.ledger, job_id)
    assert job.state == "succeeded", job.error
    return job.result


def test_a_clock_that_jumps_ahead_forgets_nothing_and_stops_no_schedule(new_shop):
    clock = Clock("2026-05-01T12:00:00+09:00")
    shop = new_shop(clock, timezone="Asia/Seoul")
    shop.record([shop.act("view", "1")])

    def purges_at(moment):
        clock.set(f"2026-05-{moment}+09:00")
        jobs.submit_if_due(shop.stores.ledger, PURGE)
        runner(shop, LANES[-1]).run_waiting()
        return shop.sql("SELECT COUNT(*) FROM operator_job WHERE state = 'succeeded'")[0][0]

    assert [purges_at(moment) for moment in ("01T12:00:00", "09T12:14:50", "09T12:15:10")] == [1, 2, 3]
    assert [purges_at(moment) for moment in ("01T12:01:00", "01T12:16:00")] == [3, 4]
    shop.counts(0, remembered=1)
    for moment in ("09T13:00:00", "09T13:15:00", "09T13:30:00"):  # and now eight days have really passed
        purges_at(moment)
    shop.counts(0, remembered=0)


def test_a_lease_taken_while_mysqls_clock_was_ahead_has_lapsed(shop):
    assert Lease(shop.stores.ledger).hold() and not Lease(shop.stores.ledger).hold()
    shop.sql("UPDATE publisher_lease SET held_until = held_until + INTERVAL 8 DAY")
    assert Lease(shop.stores.ledger).hold()


def test_a_purge_that_is_asked_for_does_not_trust_one_hosts_clock(new_shop):
    clock = Clock("2000-01-01T00:00:00Z")
    clock.ahead = 0
    shop = new_shop(clock)
    shop.record([shop.act("view", "1")])
    clock.ahead = 8 * 86400
    run(shop, "purge")
    shop.counts(0, remembered=1)


def letters(count, size=10):
    return [Letter("bad", bytes(size), "topic", "id", 0, offset, 0) for offset in range(count)]


def kept_letters(shop):
    """Returns the head's count of dead letters, after checking it against the table."""
    head = shop.stores.ledger.head()
    assert shop.sql("SELECT COUNT(*), SUM(LENGTH(payload)) FROM dead_letter") == ((head.letters, head.letter_bytes),)
    return dead_letters.kept(head), head.dropped_letters


def test_dead_letters_are_bounded_in_number_size_and_age_and_counted_truly(new_shop, monkeypatch):
    monkeypatch.setattr(dead_letters, "KEEP_LETTERS", 1500)
    monkeypatch.setattr(dead_letters, "KEEP_BYTES", 50_000)
    clock = Clock("2026-05-01T12:00:00Z")
    shop = new_shop(clock)
    with shop.stores.ledger.change():
        dead_letters.add(shop.stores.ledger, letters(4000))
    assert kept_letters(shop) == (1500, 2500) and shop.sql("SELECT MIN(kafka_offset) FROM dead_letter") == ((2500,),)
    with shop.stores.ledger.change():
        dead_letters.add(shop.stores.ledger, letters(4, 10_000))
    assert kept_letters(shop) == (1004, 3000)
    dead_letters.discard(shop.stores.ledger, "test", letter_id=shop.sql("SELECT MAX(id) FROM dead_letter")[0][0])
    clock.set("2026-05-20T12:00:00Z")
    with shop.stores.ledger.change():
        dead_letters.add(shop.stores.ledger, letters(2))
    clock.set("2026-06-01T12:00:00Z")
    assert run(shop, "purge")["deadLetters"] == 1003
    status = shop.serve("api").status()
    assert kept_letters(shop) == (2, 4003) == (status["deadLetters"], status["deadLettersDropped"])


def test_the_audit_trail_evicts_catalogue_changes_before_others(new_shop, monkeypatch):
    monkeypatch.setattr(audit, "KEEP_BYTES", 3500)
    clock = Clock("2025-01-01T12:00:00Z")
    shop = new_shop(clock)
    audit.note(shop.stores.ledger, "ann", "set-formula", "expired")
    clock.set("2026-05-01T12:00:00Z")
    audit.note(shop.stores.ledger, "ann", "set-formula", "oldest")
    for target in "abcd":
        audit.note(shop.stores.ledger, "import", audit.CATALOGUE_CHANGE, target, after="x" * 1000)
    assert run(shop, "purge")["auditEntries"] == 3
    assert shop.sql("SELECT target FROM audit_entry WHERE action <> 'purge' ORDER BY id") == (
        ("oldest",),
        ("c",),
        ("d",),
    )


def test_the_journal_is_bounded_in_size_but_keeps_what_is_not_folded(new_shop):
    shop = new_shop(limits=Limits(journal_bytes=1000))
    for _ in range(20):
        shop.record([shop.act("view", "1")])
    assert journal.purge_step(shop.stores.ledger) == 0
    folding.fold_all(shop.stores.ledger)
    journal.purge_step(shop.stores.ledger)
    assert 500 < shop.sql("SELECT SUM(LENGTH(body) + %s) FROM journal", journal.ROW_BYTES)[0][0] < 1500


def test_a_void_leaves_no_rows_and_goes_in_steps_sized_by_lines(new_shop):
    shop = new_shop(limits=Limits(events_per_row=100))
    ledger, reader = shop.stores.ledger, shop.stores.stream_reader()
    orders = (
        {"eventId": n, "type": "order", "userId": "bot", "items": [{"productId": f"{n}-{line}"} for line in range(50)]}
        for n in range(10)
    )
    now = shop.clock()
    recording.record(ledger, [reader.read(parse_message(json.dumps(o).encode()), now, int(now * 1e6)) for o in orders])
    shop.record([shop.act("view", "0-0"), shop.act("view", "junk", user="bot")])
    folding.fold_all(ledger)
    assert run(shop, "void", where={"userId": "bot"})["events"] == 11
    assert shop.sql("SELECT MAX(count_rows) FROM journal WHERE position > 2") == ((100,),)
    folding.fold_all(ledger)
    for table in ("product_metric_hourly", "product_metrics_daily"):
        assert shop.sql(f"SELECT product_id, views, order_lines FROM {table}") == ((b"0-0", 1, 0),)


def test_an_id_that_an_import_made_permanent_stays_so_through_a_void_and_its_restore(shop):
    ledger, act = shop.stores.ledger, shop.record([shop.act("view", "1", user="ann")])[0]

    def imported():
        event = shop.stores.stream_reader().read(parse_message(act.message()), shop.clock())
        return recording.record(ledger, [event], import_id=imports.start(ledger, ["a.csv"])).applied

    assert imported() == 0
    assert run(shop, "void", where={"userId": "ann"})["events"] == run(shop, "restore", jobId=1)["events"] == 1
    event_expiry.purge_step(ledger, shop.clock() + 1)
    assert imported() == 0


@pytest.mark.parametrize("death", [SystemExit, "statement"])
def test_a_job_that_makes_no_progress_fails_after_three_tries(shop, death):
    ledger, tries = shop.stores.ledger, []

    def never_ends(context):
        tries.append(context.job.tries)
        context.report(0.5 if len(tries) > 1 else 0)  # the second gets further
        if death is SystemExit:
            raise SystemExit
        ledger.execute_sql("KILL CONNECTION_ID()")

    job_id, leader = jobs.submit(ledger, "purge", {}, "test"), runner(shop, {"purge": never_ends})
    for _ in range(4):
        with pytest.raises((SystemExit, StoreDown)):
            leader.step()
        leader = runner(shop, leader.lane) if death is SystemExit else leader
    leader.step()
    job = jobs.get(ledger, job_id)
    assert (tries, job.state, job.tries) == ([1, 2, 2, 3], "failed", 3) and "after 3 tries" in job.error


def test_a_job_waits_any_number_of_times_for_a_store_that_is_down(shop):
    def needs_redis(context):
        raise shop.stores.boards.health.failed("it is away")

    job_id, leader = jobs.submit(shop.stores.ledger, "purge", {}, "test"), runner(shop, {"purge": needs_redis})
    for _ in range(6):
        with pytest.raises(StoreDown):
            leader.step()
    assert jobs.get(shop.stores.ledger, job_id).state == "running"


def test_a_cancelled_job_commits_nothing_more_and_its_part_can_be_restored(new_shop, monkeypatch):
    shop = new_shop(limits=Limits(events_per_row=10))
    shop.record([shop.act("view", "1", user="bot") for _ in range(50)])
    void, waiting = (
        shop.serve("api").submit("void", where={"userId": "bot"}),
        shop.submit("void", where={"userId": "x"}),
    )
    search, steps = event_store.some_batches, []

    def cancel_at_the_third_step(*arguments):
        steps.append(1)
        if len(steps) == 3:
            for job_id in (void, waiting):
                shop.api.call("POST", f"/admin/v1/jobs/{job_id}/cancel")
        return search(*arguments)

    monkeypatch.setattr(event_store, "some_batches", cancel_at_the_third_step)
    runner(shop, LANES[2]).run_waiting()
    for job in map(shop.await_job, (void, waiting)):
        assert (job["state"], job["cancelled"]) == ("failed", True) and "cancelled by operator" in job["error"]
    shop.counts(0, remembered=30)
    with pytest.raises(Refused, match="already ended"):
        shop.api.call("POST", f"/admin/v1/jobs/{void}/cancel")
    assert [run(shop, "restore", jobId=job_id)["events"] for job_id in (void, waiting)] == [20, 0]


@pytest.mark.parametrize("catalogue_only", ["false", "true"])
def test_a_change_to_the_catalogue_rewrites_only_the_periods_that_it_can_change(new_shop, catalogue_only):
    shop = new_shop(Clock("2026-05-20T12:00:00+09:00"), timezone="Asia/Seoul", catalogue_only=catalogue_only)
    shop.record([shop.act("view", str(back), shop.now - timedelta(back)) for back in (0, 100, 200)])
    assert len(run(shop, "aggregate")["periods"]) == 6

    def rewritten_after(*patches):
        for patch in patches:
            product_store.update(shop.stores.ledger, [patch], "test")
        return sorted(period["date"] for period in run(shop, "aggregate")["periods"][2:])

    february = ["2026-02-01", "2026-02-09"]
    assert rewritten_after({"id": "never-counted"}) == []
    assert rewritten_after({"id": "100"}) == (february if catalogue_only == "true" else [])
    assert rewritten_after({"id": "100", "name": "Coat"}) == []
    assert rewritten_after({"id": "100", "hidden": True}) == february
    assert not shop.sql("SELECT 1 FROM mv_product_rank_weekly WHERE product_id = '100'")
    assert rewritten_after({"id": "100", "hidden": False}, {"id": "100", "name": "Cape"}) == february
    assert rank_tables.outdated(shop.stores.ledger) == []


@pytest.mark.parametrize("others", [0, 1100], ids=["among the leaders", "far down the board"])
def test_of_many_matches_the_best_ranked_come_first(shop, others):
    product_store.update(shop.stores.ledger, [{"id": f"s{n:04}", "name": f"Shirt {n}"} for n in range(700)], "test")
    shop.record([shop.act("like", f"other-{n}") for n in range(others) for _ in range(2)])
    shop.record([shop.act("like", "s0699"), shop.act("view", "s0650")])
    shop.serve("aggregator", "api")
    found = eventually(lambda: shop.job("rebuild") and shop.api.get("/admin/v1/products", q="shirt", size=3).data)
    assert [(item["productId"], item["rank"]) for item in found[:2]] == [("s0699", others + 1), ("s0650", others + 2)]
    assert len(found) == 3
