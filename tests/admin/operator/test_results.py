import json
import shlex
import uuid
from datetime import timedelta

import pytest
from click.testing import CliRunner

from console.client import Refused
from loadtest.installation import eventually
from rankdeck.__main__ import rankdeck
from rankdeck.ledger import voiding
from rankdeck.ledger.ingest import event_expiry, event_packing
from rankdeck.ledger.merchandising import experiments
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.rules.results.arms import arm_of, person_key
from tests.shop import Clock

HOME = "/admin/v1/shelves/home"
FIGURES = ("impressions", "clicks", "orders", "units", "revenue")


@pytest.fixture
def shop(new_shop, monkeypatch):
    monkeypatch.setattr("workers.aggregator.aggregator.CREDIT_SECONDS", 0.1)
    shop = new_shop(Clock("2026-04-15T12:00+09:00"), timezone="Asia/Seoul").serve()
    for name in ("home", "cart"):
        shop.api.call("PUT", f"/admin/v1/shelves/{name}", {})
    return shop


def run(shop, line, status=0):
    result = CliRunner().invoke(rankdeck, shlex.split(line), env=shop.env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def event(shop, kind, user, hours_ago, **fields):
    at = shop.now - timedelta(hours=hours_ago)
    return {"eventId": str(uuid.uuid4()), "eventType": kind, "userId": user, "occurredAt": at.isoformat()} | fields


def status_of(shop, method, path, body=None, **query):
    with pytest.raises(Refused) as refusal:
        shop.api.call(method, path, body, **query)
    return refusal.value.status


def figures(row):
    return tuple(row[name] for name in FIGURES)


def earns(shop, *expected):
    def check():
        assert figures(shop.api.get(f"{HOME}/results").data) == expected

    eventually(check)


def test_results_follow_every_route_and_correction(shop, tmp_path):
    lines = [{"productId": "TEE-M", "quantity": 2, "price": 20}, {"productId": "MUG", "price": 12.5}]
    order = event(shop, "order", "customer-9", 24, orderId=1, anonymousId="guest-1", items=lines)
    shown = event(shop, "impression", "guest-1", 26, shelf="home", items=[{"productId": "RUG"}, {"productId": "TEE"}])
    click = event(shop, "click", "guest-1", 25, shelf="home", productId="TEE", slot=2)
    shop.send([json.dumps(each).encode() for each in (order, shown, shown, click | {"eventId": "x", "shelf": None})])
    shop.counts(applied=2, duplicate=1, rejected=1)
    shop.api.call("POST", "/api/v1/events", [click, click | {"eventId": "y", "shelf": "never"}])
    (file := tmp_path / "clicks.csv").write_text(
        "eventType,Shelf,Slot,userId,productId,occurredAt\n"
        "click,cart,,customer-9,MUG,2026-04-14 09:00\nclick,home,3,customer-9,MUG,2026-04-14 08:00\n"
    )
    for _ in range(2):
        assert (imported := shop.run("import", "events", file)).returncode == 0, imported.stderr
    earns(shop, 1, 2, 0, 0, 0)
    shop.catalogue({"productId": "TEE-M", "parentId": "TEE"}, {"productId": "TEE", "productName": "[b]Tee"})
    earns(shop, 1, 2, 1, 2, 40)
    assert {product for product, _ in shop.board(period="30d")} == {"TEE", "MUG"}
    assert shop.sql("SELECT SUM(events) FROM day_traffic") == ((2,),)

    home, everything = shop.api.get(f"{HOME}/results").data, shop.api.get("/admin/v1/results").data
    assert (home["from"], len(home["byDay"]), figures(home["byDay"][-2])) == ("2026-03-17", 30, (1, 2, 1, 2, 40))
    assert [(row["productId"], *figures(row)) for row in home["byProduct"]] == [
        ("TEE", 1, 1, 1, 2, 40),
        ("MUG", 0, 1, 0, 0, 0),
        ("RUG", 1, 0, 0, 0, 0),
    ]
    assert [(row["slot"], row["impressions"], row["revenue"]) for row in home["bySlot"]] == [
        (1, 1, 0),
        (2, 1, 40),
        (3, 0, 0),
    ]
    assert figures(everything) == (1, 3, 1, 3, 52.5)
    assert [(row["shelf"], row["revenue"]) for row in everything["shelves"]] == [("home", 40), ("cart", 12.5)]
    assert not any(figures(shop.api.get(f"{HOME}/results", **{"from": "2026-04-15", "to": "2026-04-15"}).data))
    assert status_of(shop, "GET", f"{HOME}/results", to="2026-04-15") == 400
    assert status_of(shop, "GET", "/admin/v1/shelves/never/results") == 404
    printed = run(shop, "shelf results home")
    assert "[b]Tee" in printed and "40.00" in printed and "Credit is not cause" in printed
    assert "52.50" in run(shop, "shelf results") and "12.50" in run(shop, "shelf results cart --by slot")

    void = shop.job("void", where={"userId": "guest-1"})
    earns(shop, 0, 1, 0, 0, 0)
    shop.job("restore", jobId=void["id"])
    earns(shop, 1, 2, 1, 2, 40)

    shop.job("forget", userId="guest-1")
    shop.send([json.dumps(order | {"eventId": "resent", "orderId": 2, "items": lines[:1]}).encode()])
    earns(shop, 1, 2, 2, 4, 80)
    ledger = shop.stores.ledger
    kept = [event_packing.unpack(batch.events) for batch in EventBatch.select().execute(ledger)]
    assert "guest-1" not in repr([*kept, *voiding.taken_by(ledger)])
    people = "SELECT person FROM shelf_click UNION SELECT anonymous FROM shelf_order_event"
    assert (person_key("guest-1"),) not in shop.sql(people)

    shop.clock.set("2026-04-24T12:00+09:00")
    while event_expiry.purge_step(ledger, shop.clock()):
        pass
    shop.send([json.dumps(event(shop, "refund", None, 0, orderId=1, productId="TEE-M")).encode()])
    shop.api.call("DELETE", HOME)
    earns(shop, 1, 2, 2, 3, 60)
    assert shop.api.get("/admin/v1/results").data["shelves"][0]["deleted"]


def test_an_experiment_from_start_to_end(shop):
    path = f"{HOME}/experiment"
    shop.api.call("PUT", "/admin/v1/formulas/sales", {"buyer": 1})
    assert [status_of(shop, *request) for request in [
        ("GET", path),
        ("POST", f"{path}/end", {"keep": "A"}),
        ("PUT", "/admin/v1/shelves/never/experiment", {"rules": {}}),
        ("PUT", path, {"rules": {"formula": "none"}}),
        ("PUT", path, {"rules": {}, "plannedVisitors": 0}),
    ]] == [404, 409, 404, 400, 400]  # fmt: skip
    assert "size=3" in run(shop, "shelf experiment start home size=3 formula=sales --visitors 500")
    started = shop.api.get(path).data
    assert (started["conversion"]["low"], started["verdict"], started["state"]) == (None, None, "running")
    assert "too early" in run(shop, "shelf experiment show home")
    for request in [("PUT", path, {"rules": {}}), ("PUT", HOME, {"size": 5}), ("DELETE", HOME)]:
        assert status_of(shop, *request) == 409
    assert status_of(shop, "DELETE", "/admin/v1/formulas/sales") in (400, 409)

    shop.clock.set("2026-04-15T18:00+09:00")
    arms = {arm: [v for n in range(600) if arm_of(started["id"], v := f"v{n}") == arm] for arm in "AB"}
    buyers = [*arms["A"][:25], *arms["B"][:150]]
    events = [event(shop, "impression", v, 3, shelf="home", arm="B") for v in arms["A"] + arms["B"]]
    events += [
        event(shop, "impression", "before", 7, shelf="home"),
        event(shop, "impression", "other", 3, shelf="cart"),
    ]
    events += [event(shop, "order", v, 2, productId="z", price=10) for v in [*buyers[1:], "before", "other"]]
    events += [event(shop, "order", "whale", 2, productId="z", price=9000, anonymousId=buyers[0])]
    events += [event(shop, "order", arms["A"][-1], 4, productId="z", price=10)]  # before they entered
    shop.api.call("POST", "/api/v1/events", events)

    def decided():
        test = shop.api.get(path).data
        assert test["arms"] == {
            "A": {"visitors": len(arms["A"]), "buyers": 25, "revenue": 250},
            "B": {"visitors": len(arms["B"]), "buyers": 150, "revenue": 1500},
        }
        assert (test["verdict"], test["revenueCap"], test["warning"]) == ("B", 10, None) and test["verdictAt"]
        return test

    test = eventually(decided)
    (noted,) = experiments.decided(shop.stores.ledger, 0)
    assert noted.verdict_text.startswith("B is better") and test["summary"].startswith("B is better")
    shop.job("forget", userId=buyers[0])
    shop.api.call("POST", "/api/v1/events", event(shop, "click", "anyone", 0, shelf="home", productId="z"))
    earns(shop, 601, 1, 0, 0, 0)
    assert decided() == test

    assert test["summary"] in run(shop, "shelf experiment end home --keep b")
    shelf = shop.api.get(HOME).data
    assert (shelf["version"], shelf["rules"]["size"]) == (2, 3)
    assert (decided()["state"], decided()["kept"]) == ("ended", "B")
    shop.api.call("PUT", path, {"rules": {"size": 4}})
    shop.clock.set("2026-04-17T18:00+09:00")
    assert shop.api.get(path).data["tooLittleTraffic"]
    shop.api.call("POST", f"{path}/end", {"keep": "A"})
    assert shop.api.call("DELETE", HOME).data["version"] == 3
    assert [each["kept"] for each in shop.api.get(f"{HOME}/experiments").data] == ["A", "B"]
    assert "B is better" in run(shop, "shelf experiment list home")
