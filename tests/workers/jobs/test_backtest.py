"""A backtest measures the boards that storefronts would have been given."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from loadtest.workload import Workload
from rankdeck.ledger.counts import history
from rankdeck.ledger.ops import jobs
from rankdeck.rules.scoring.periods import PERIODS
from tests.admin.storefront.test_spans import add_visitors
from tests.shop import Clock
from workers.jobs import backtest

SIZE = 4
FINE = {"view": 0.000001, "amount": 0.000003, "amountUnit": 7000, "logAmount": 0.000001, "carryOver": 0.333333}


@pytest.mark.parametrize("catalogue_only", ["false", "true"])
def test_shares_are_those_of_the_real_boards(new_shop, catalogue_only):
    shop = new_shop(Clock("2026-05-20T23:20:00+00:00"), timezone="UTC", catalogue_only=catalogue_only)
    rng, workload = random.Random(1), Workload(3, 30)
    acts, products = workload.acts(2500, shop.now, days=9), workload.products
    acts += [shop.act("order", products[5], shop.now - timedelta(2), quantity=10**6, cents=10**8) for _ in range(999)]
    shop.record(acts)
    for hours_ago in range(0, 120, 6):
        add_visitors(shop, hours_ago, **{product: rng.randrange(3) for product in products})
    parents = {products[1]: products[9], products[2]: products[9], products[3]: "only a parent"}
    shop.serve("aggregator", "api").catalogue(
        *({"productId": product, "parentId": parents.get(product)} for product in products[:20]),
        {"productId": products[0], "hidden": True},
        {"productId": products[4], "active": False},
    )
    shop.api.call("PUT", "/admin/v1/formulas/fine", FINE)  # under which most scores are tied, once rounded
    days = [shop.today - timedelta(back) for back in (2, 1, 0)]
    shop.job("carry-over", date=str(days[0]), rate=0.9)
    candidates = [{"formula": "fine", "period": "daily"}, *({"formula": "default", "period": p} for p in PERIODS)]
    result = shop.job("backtest", size=SIZE, candidates=candidates, **{"from": str(days[0]), "to": str(days[-1])})

    lines, revenue = Counter(), Counter()
    for act in acts:
        if act.at.date() in days and (sign := {"order": 1, "refund": -1}.get(act.kind)):
            key = act.at.date(), parents.get(act.product, act.product)
            lines[key] += sign
            revenue[key] += sign * act.cents * act.quantity
    for candidate, found in zip(candidates, result["result"]["candidates"], strict=True):
        shown = [(day, p) for day in days for p, _ in shop.board(date=day - timedelta(1), **candidate)[:SIZE]]
        expected = [sum(sold[key] for key in shown) / sold.total() for sold in (lines, revenue)]
        assert [found["lines"], found["revenue"]] == expected, candidate
        assert shown and found["lines"] <= result["result"]["hindsight"]["lines"]


def test_a_suggestion_is_chosen_on_the_first_half_and_measured_on_the_second(shop):
    sales = {"old": range(4, 9), "new": range(1, 5)}
    shop.record([shop.act("order", p, shop.now - timedelta(back), cents=500) for p in sales for back in sales[p]])
    shop.serve("aggregator", "api")
    shown = shop.run("backtest", "--suggest", "--size", 1, "--candidate", "best-sellers", "--candidate", "like=1 7d")
    job = shop.api.get("/admin/v1/jobs", kind="backtest").data[0]
    result = job["result"]
    dates = [result["searched"]["from"], result["searched"]["to"], result["from"], result["to"]]
    assert dates == [str(shop.today - timedelta(back)) for back in (7, 5, 4, 1)]
    assert [candidate["lines"] for candidate in result["candidates"]] == [3 / 5, 0]
    again = {name: result[name] for name in ("from", "to", "size")}
    suggestion = {name: result["suggestion"][name] for name in ("weights", "period")}
    assert shop.job("backtest", candidates=[suggestion], **again)["result"]["candidates"] == [result["suggestion"]]
    lines = [" ".join(line.split()).rstrip("█ ") for line in shown.stdout.splitlines()]
    assert "best-sellers (preset) daily 60.00% 60.00%" in lines and "not sales caused" in lines[-1]
    assert "--suggest --candidate 'unit=1 daily' --candidate 'like=1 7d'" in shop.run("jobs", job["id"]).stdout


def test_a_candidate_that_predicted_more_revenue_than_the_suggestion_is_named(shop):
    sales = [("cheap", "ann", 100), ("cheap", "bo", 100), ("dear", "cy", 900)]
    days = [shop.now - timedelta(back) for back in range(1, 6)]
    shop.record(
        [shop.act("order", product, at, cents=cents, user=user) for product, user, cents in sales for at in days]
    )
    shown = shop.serve("aggregator", "api").run("backtest", "--suggest", "--size", 1, "--candidate", "revenue").stdout
    assert "100% more order lines" in shown and "revenue (preset) as daily caught more revenue" in shown


def test_an_empty_ledger_has_nothing_to_measure(shop):
    result = shop.serve("aggregator", "api").job("backtest", suggest=True)["result"]
    assert [(each["formula"], each["period"], each["lines"]) for each in result["candidates"]] == [
        ("default", "daily", 0),
        ("default", "7d", 0),
    ]
    assert "nothing to measure" in result["notes"][1]


def test_it_stops_when_cancelled_and_fails_past_its_memory(shop, monkeypatch):
    shop.record([shop.act("order", "1", shop.now - timedelta(back)) for back in range(9)])
    days, honest = [], backtest.best_possible

    def cancel_meanwhile(*arguments):
        days.append(jobs.cancel(shop.stores.ledger, jobs.latest(shop.stores.ledger, "backtest").id, "test"))
        return honest(*arguments)

    monkeypatch.setattr(backtest, "best_possible", cancel_meanwhile)
    shop.serve("aggregator", "api")
    assert shop.run("backtest").stdout.startswith("Cancelled")
    monkeypatch.setattr(history, "MAX_CACHED_BYTES", 1)
    assert "which is the limit" in shop.run("backtest").stdout
    assert days == [True]


def test_a_bad_request_is_refused_by_name(shop):
    http, token = shop.serve("api").app.test_client(), {"Authorization": f"Bearer {shop.values['operator_token']}"}
    faults = {
        "from may not be after to": {"from": "20260102", "to": "20260101"},
        "from and to may span at most 3,660": {"from": "20000101", "to": "20260101"},
        "suggest needs at least two days": {"from": "20260101", "to": "20260101", "suggest": True},
        "size must be 1 to 100": {"size": 0},
        "period is unknown to backtest": {"period": "7d"},
        "candidates must be a list": {"candidates": [{"formula": "default"}] * 33},
        "candidates may be empty only": {"candidates": []},
        "candidates[0] must have either": {"candidates": [{"period": "7d"}]},
        "candidates[1] must have either": {"candidates": [{"period": "trending"}, {"formula": "a", "weights": FINE}]},
        "candidates[0].formula is unknown": {"candidates": [{"formula": "nope"}]},
        "candidates[0].weights.buyer must be": {"candidates": [{"weights": {"buyer": -1}}]},
    }
    for fault, body in faults.items():
        answer = http.post("/admin/v1/jobs", json={"kind": "backtest", **body}, headers=token)
        assert (answer.status_code, answer.json["meta"]["message"][: len(fault)]) == (400, fault)
