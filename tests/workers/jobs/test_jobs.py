import json
from datetime import timedelta

import pytest

from loadtest.installation import eventually
from loadtest.recount import recount
from loadtest.workload import Workload
from rankdeck.ledger import recording, voiding
from rankdeck.ledger.counts import rank_tables
from rankdeck.ledger.ops import imports, jobs
from rankdeck.rules.reading import parse_message
from rankdeck.runtime.limits import Limits
from tests.shop import Clock


def weekly_rows(shop):
    rows = shop.sql("SELECT product_id, total_score FROM mv_product_rank_weekly ORDER BY rank_position")
    return [(product, float(score)) for product, score in rows]


def test_aggregate_writes_the_top_100_and_keeps_it_if_sql_and_python_disagree(shop, monkeypatch):
    weights = {"view": 0.000001, "amount": 0.333333, "amountUnit": 999_983, "logAmount": 0.5}
    acts = shop.record(Workload(4, 400).acts(3000, shop.now))
    shop.serve("aggregator", "api")
    shop.api.call("PUT", "/admin/v1/formulas/default", weights)
    shop.catalogue({"productId": "1", "hidden": True})
    shop.job("aggregate", period="weekly")
    expected = [entry for entry in recount(acts, "weekly", shop.today, weights=weights) if entry[0] != "1"][:100]
    assert weekly_rows(shop) == expected

    honest = rank_tables.score_sql
    monkeypatch.setattr(rank_tables, "score_sql", lambda scoring: f"{honest(scoring)} + 0.000001")
    job = shop.await_job(shop.submit("aggregate", period="weekly"))
    assert job["state"] == "failed" and "in Python" in job["error"]
    assert weekly_rows(shop) == expected


def test_a_days_rate_changes_that_day_and_those_after(shop):
    acts = shop.record(Workload(5, 30).acts(500, shop.now, days=9))
    shop.serve("aggregator", "api")
    for _ in range(2):
        assert shop.job("carry-over", date=str(shop.today), rate=0.5)["result"]["rate"] == 0.5
    for day in (shop.today + timedelta(ahead) for ahead in (-1, 0, 1)):
        shop.shows(recount(acts, "daily", day, rates={shop.today: 0.5}), date=day)
    assert [change["action"] for change in shop.api.get("/admin/v1/audit").data].count("set-carry-over-rate") == 1


def test_replay_admits_what_new_settings_allow_and_only_once(shop):
    shop.serve("worker")
    shop.send([b'{"type":"WISHED","productId":5}', b'{"type":"WISHED"}', b'{"type":"PING"}', b"{"])
    shop.counts(rejected=4)
    shop.configure(event_types="WISHED=like,PING=ignore")
    shop.serve("aggregator", "api")
    assert shop.job("replay-dead-letters")["result"] == {"applied": 1, "duplicate": 0, "ignored": 1, "rejected": 2}
    assert shop.job("replay-dead-letters")["result"]["applied"] == 0
    shop.counts(0, applied=1, ignored=1, rejected=2)
    shop.shows([("5", 0.2)])
    assert any("productId is missing" in letter["reason"] for letter in shop.api.get("/admin/v1/dead-letters").data)


def test_purge_forgets_old_streamed_ids_but_neither_imports_nor_counts(new_shop):
    clock = Clock("2026-05-01T12:00:00+09:00")
    shop = new_shop(clock, timezone="Asia/Seoul")
    old, imported = shop.record([shop.act("view", "1")])[0], shop.act("view", "2")
    event = shop.stores.stream_reader().read(parse_message(imported.message()), clock())
    recording.record(shop.stores.ledger, [event], import_id=imports.start(shop.stores.ledger, ["a.csv"]))
    clock.set("2026-05-08T11:00:00+09:00")
    recent = shop.record([shop.act("view", "3")])[0]
    clock.set("2026-05-08T13:00:00+09:00")
    shop.serve("aggregator", "api").job("purge")
    shop.counts(0, remembered=2)
    shop.record([old, imported, recent])
    shop.shows([("1", 0.2), ("3", 0.1), ("2", 0.1)], period="monthly")


def test_void_takes_only_what_matches_all_of_where(shop):
    now, shop = shop.now, shop.serve()
    shop.emit(
        [shop.act("view", "1", now - timedelta(minutes=n), user=user) for n in range(4) for user in ("bot", "ann")]
    )
    shop.send(
        [
            json.dumps(
                {"type": "buy", "items": [{"productId": 2, "price": 1e4}, {"productId": 3, "price": 1e4}]}
            ).encode()
        ]
    )
    shop.counts(applied=9)

    def matched(**where):
        return shop.job("void", where=where, dryRun=True)["result"]

    window = {"from": (now - timedelta(minutes=2)).isoformat(), "to": now.timestamp()}
    assert matched(**window, userId="bot")["events"] == 2
    assert matched(topic=shop.topic)["events"] == 9
    assert matched(topic="other")["events"] == matched(importId=1)["events"] == 0
    assert sorted((user["userId"], user["events"]) for user in matched(productId=1)["users"]) == [
        ("ann", 4),
        ("bot", 4),
    ]
    shop.job("void", where={"productId": 2})
    shop.shows([("1", 0.8)])


def test_an_event_sent_again_after_a_void_outlasts_the_restore(shop):
    shop.serve("aggregator", "api")
    wrong, other = shop.record([shop.act("order", "1", cents=10**8), shop.act("view", "1")])
    void = shop.job("void", where={"productId": "1"})
    shop.shows([])
    shop.record([wrong._replace(cents=10**6)])
    assert shop.job("restore", jobId=void["id"])["result"] == {"events": 1, "resent": 1}
    assert shop.job("restore", jobId=void["id"])["result"] == {"events": 0, "resent": 0}
    shop.shows([("1", 0.8)])
    assert shop.api.get(f"/admin/v1/events/{other.id}").data["kind"] == "view"


def test_a_void_that_is_interrupted_is_finished_by_the_next_aggregator(new_shop, monkeypatch):
    shop = new_shop(limits=Limits(events_per_row=10))
    take, steps = voiding.take, []

    def die_at_the_third_step(ledger, job_id, *arguments):
        take(ledger, job_id, *arguments)
        steps.append(job_id)
        if len(steps) == 3:
            shop.aggregator.session.ended.set()
            raise jobs.OwnershipLost

    monkeypatch.setattr(voiding, "take", die_at_the_third_step)
    acts = shop.record([shop.act("view", "1", user="bot") for _ in range(50)])
    shop.serve("aggregator", "api")
    void = shop.submit("void", where={"userId": "bot"})

    def cut_off():
        assert len(steps) == 3

    eventually(cut_off)
    shop.halt("aggregator")
    shop.counts(0, remembered=30)
    shop.record(acts[:5])  # sent again meanwhile, and not the void's to take
    shop.serve("aggregator")
    assert shop.await_job(void)["result"]["events"] == 50
    shop.shows([("1", 0.5)])


def test_a_job_can_not_be_finished_by_an_aggregator_that_lost_it(shop):
    ledger = shop.stores.ledger
    jobs.submit(ledger, "purge", {}, "test")
    claims = []
    for owner in ("first", "second"):
        assert jobs.claim(ledger, ["purge"], owner) is None
        shop.sql("UPDATE publisher_lease SET owner = %s", owner)
        claims.append(jobs.claim(ledger, ["purge"], owner))
    with pytest.raises(jobs.OwnershipLost):
        jobs.update(ledger, claims[0], state=jobs.SUCCEEDED)
    jobs.update(ledger, claims[1], progress=0)
