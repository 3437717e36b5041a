"""Reports add up to the events."""

import csv
from collections import Counter, defaultdict
from datetime import timedelta
from decimal import Decimal

import msgspec
import pytest

from admin.services import reports
from loadtest.workload import Workload
from rankdeck.ledger.counts import folding, metric_arrays, metrics, packed_days
from rankdeck.rules.scoring.periods import Span
from rankdeck.rules.scoring.scorer import Scorer
from rankdeck.rules.scoring.weights import Weights
from tests.shop import Clock

REPORT = "/admin/v1/report"
LAST_WEEK = {"from": "2026-05-11", "to": "2026-05-17"}
OF_EVENTS = ("views", "likes", "carts", "orderLines", "units", "revenue")


@pytest.fixture
def shop(new_shop, monkeypatch):
    monkeypatch.setattr(reports, "REUSE_FACTOR", 0)
    return new_shop(Clock("2026-05-20T12:00:00+00:00"), timezone="UTC").serve("api")


def get(shop, **query):
    """With revenue as it was sent, digit for digit."""
    token = {"Authorization": f"Bearer {shop.values['viewer_token']}"}
    answer = shop.app.test_client().get(REPORT, query_string=query, headers=token)
    return msgspec.json.Decoder(float_hook=Decimal).decode(answer.data)


def added_up(acts, first, last, key_of):
    rows = defaultdict(Counter)
    for act in acts:
        if first <= act.at.day <= last:
            row, sign = rows[key_of(act.product)], -1 if act.kind in ("refund", "unlike") else 1
            if act.kind in ("order", "refund"):
                units = sign * act.quantity
                row.update(orderLines=sign, units=units, revenue=Decimal(units * act.cents) / 100)
            else:
                row[act.kind.removeprefix("un") + "s"] += sign
    return rows


def test_rows_equal_the_events_by_product_brand_and_category(shop, monkeypatch):
    monkeypatch.setattr(metrics, "PACKED_BYTES", 300)  # so that days are read by halves
    workload = Workload(4, 40)
    acts, (one, two, three, four, *_) = workload.acts(3000, shop.now, days=18), workload.products
    acts += [shop.act("order", one, shop.now - timedelta(4), quantity=10**6, cents=10**8) for _ in range(1999)]
    shop.record(acts[::2])
    folding.fold_all(ledger := shop.stores.ledger)
    for day, position in list(packed_days.lacking(ledger, shop.today).items())[:10]:
        metric_arrays.pack_day(ledger, day, position)
    shop.record(acts[1::2])
    shop.catalogue(
        {"productId": one, "brandName": "Aro", "categories": ["Home>Lamps", "Gifts"], "hidden": True},
        {"productId": two, "brandName": "Other", "category": "Other", "parentId": one},
        {"productId": three, "brandName": "Aro", "category": "Gifts", "active": False},
        {"productId": four, "brandName": "Nol", "category": "Home > Lamps"},
    )
    for weights in ({"view": 0.1, "order": 0.7}, {"amount": 1000, "visitor": 0.000001}):
        scoring = Scorer.of(Span("30d", shop.today), msgspec.convert(weights, Weights), {})
        assert metrics.totals(ledger, scoring, quick=True) == metrics.totals(ledger, scoring) != {}
    keys = {
        "product": lambda product: one if product == two else product,
        "brand": {one: "Aro", two: "Aro", three: "Aro", four: "Nol"}.get,
        "category": {one: "Home > Lamps", two: "Home > Lamps", three: "Gifts", four: "Home > Lamps"}.get,
    }
    for by, key_of in keys.items():
        now, before = added_up(acts, 11, 17, key_of), added_up(acts, 4, 10, key_of)
        pages = [get(shop, by=by, sort="orderLines", size=25, page=page, **LAST_WEEK) for page in (1, 2)]
        rows, meta = [row for page in pages for row in page["data"]], pages[0]["meta"]
        order = sorted({*now, *before}, key=lambda key: (now[key]["orderLines"], key or ""), reverse=True)
        assert [row["key"] for row in rows] == order and meta["total"] == len(order)
        for field in OF_EVENTS:
            found = [(row[field], row["previous"][field]) for row in rows]
            assert found == [(now[key][field], before[key][field]) for key in order]
        for field in (*OF_EVENTS, "visits", "purchases"):
            assert meta["totals"][field] == sum(row[field] for row in rows)
            assert meta["totals"]["previous"][field] == sum(row["previous"][field] for row in rows)


def test_last_week_is_printed_with_its_movers_and_exported(shop):
    sales = [("coat", 3, 2, 30050), ("coat", 10, 1, 10000), ("gone", 16, 1, 5000), ("today", 0, 1, 100)]
    shop.record([shop.act("order", p, shop.now - timedelta(back), quantity=q, cents=c) for p, back, q, c in sales])
    shop.record([shop.act("refund", "returned", shop.now - timedelta(9), cents=50)])
    shop.catalogue({"productId": "coat", "productName": "=Coat"})
    lines = [" ".join(line.split()) for line in shop.run("report", "--last-week").stdout.splitlines()]
    assert lines[0] == "Report · 11–17 May 2026 · against 4–10 May 2026"
    assert "Revenue 600.50 150.00 +300%" in lines
    assert lines[lines.index("Top movers, up") + 2] == "coat =Coat 601.00 100.00 +501%"
    assert lines[lines.index("Top movers, down") + 2 :] == ["gone 0.00 50.00 -100%", "returned -0.50 0.00 –"]
    rows = list(csv.DictReader(shop.run("report", "--csv", "-").stdout.splitlines()))
    assert [(row["key"], row["name"], row["revenue"], row["previousRevenue"]) for row in rows] == [
        ("coat", "'=Coat", "601", "100"),
        ("gone", "", "0", "50"),
        ("returned", "", "-0.5", "0"),
    ]


def test_last_month_is_compared_with_the_calendar_month_before(shop):
    days_ago = {"1 May": 19, "30 April": 20, "1 April": 49, "31 March": 50, "1 March": 80, "28 February": 81}
    shop.record([shop.act("view", name, shop.now - timedelta(back)) for name, back in days_ago.items()])
    lines = [" ".join(line.split()) for line in shop.run("report", "--last-month").stdout.splitlines()]
    assert lines[0] == "Report · 1–30 Apr 2026 · against 1–31 Mar 2026" and "Views 2 2 =" in lines
    april = {"from": "2026-04-01", "to": "2026-04-30"}
    assert get(shop, **april)["meta"]["totals"]["previous"]["views"] == 1
    for first, last, *expected in [
        ("2024-03-01", "2024-03-31", "2024-02-01", "2024-02-29"),
        ("2026-01-01", "2026-01-15", "2025-12-01", "2025-12-15"),
        ("2026-03-30", "2026-03-30", "2026-02-28", "2026-02-28"),
        ("2026-04-01", "2026-06-30", "2026-01-01", "2026-03-31"),
    ]:
        meta = get(shop, compare="month", **{"from": first, "to": last})["meta"]
        assert [meta["previousFrom"], meta["previousTo"]] == expected


def test_later_pages_continue_the_first(shop):
    shop.record([shop.act("order", str(n), shop.now - timedelta(5), cents=100 * n) for n in (1, 2)])
    assert get(shop, size=1, **LAST_WEEK)["data"][0]["key"] == "2"
    shop.record([shop.act("order", "1", shop.now - timedelta(5), cents=900)])
    assert [get(shop, size=1, page=page, **LAST_WEEK)["data"][0]["revenue"] for page in (2, 1)] == [1, 10]


def test_nothing_is_an_empty_report_and_a_bad_request_is_named(shop):
    empty = get(shop, by="brand", page=10**30, **LAST_WEEK)
    assert (empty["data"], empty["meta"]["totals"]["revenue"]) == ([], 0)
    for fault in ({"by": "colour"}, {"sort": "score"}, {"from": "2026-05-18"}, {"from": "2020-01-01"}, {"to": ""}):
        meta = get(shop, **LAST_WEEK | fault)["meta"]
        assert meta["errorCode"] == "Bad Request" and meta["message"].startswith(*fault)


def test_a_days_packed_copy_is_read_until_the_day_changes(shop):
    ledger, day = shop.stores.ledger, shop.today - timedelta(5)

    def view(*days_ago):
        shop.record([shop.act("view", "1", shop.now - timedelta(back)) for back in days_ago])
        folding.fold_all(ledger)

    def views():
        return get(shop, **LAST_WEEK)["meta"]["totals"]["views"]

    view(0, 5, 71)
    shop.serve("aggregator").hold_schedule()
    assert shop.sql("SELECT metric_date FROM packed_day") == ((day,),)
    shop.sql("UPDATE product_metrics_daily SET views = views + 100")
    assert views() == 1
    view(5)
    assert views() == 102

    position = packed_days.lacking(ledger, shop.today)[day]
    view(5)  # as it might while the day is read
    metric_arrays.pack_day(ledger, day, position)
    assert not shop.sql("SELECT 1 FROM packed_day")


def test_an_import_leaves_its_recent_days_packed(new_shop, tmp_path):
    shop = new_shop()
    times = [shop.now - timedelta(back) for back in (5, 100)]
    rows = "".join(f"view,1,{at.isoformat()}\n" for at in times)
    (tmp_path / "views.csv").write_text(f"eventType,productId,occurredAt\n{rows}")
    shop.run("import", "events", tmp_path / "views.csv").check_returncode()
    assert shop.sql("SELECT metric_date FROM packed_day") == ((times[0].date(),),)


def test_only_a_single_products_row_has_visitors_and_buyers(shop, tmp_path):
    shop.record([shop.act("order", product, shop.now - timedelta(4), user="ann", cents=100) for product in "abc"])
    shop.catalogue(*({"productId": product, "brandName": "Aro"} for product in "abc"))
    products, brands = (get(shop, by=by, sort="buyers", **LAST_WEEK) for by in ("product", "brand"))
    assert [(row["visitors"], row["buyers"], row["purchases"]) for row in products["data"]] == [(1, 1, 1)] * 3
    for summed in (products["meta"]["totals"], brands["data"][0]):
        assert (summed["visits"], summed["purchases"]) == (3, 3)
        assert not {"visitors", "buyers"} & {*summed, *summed["previous"]}
    for options in ([], ["--by=brand"], ["--by=brand", "--csv=-"]):
        shown = shop.run("report", "--sort=buyers", *options).stdout.lower()
        assert "purchases" in shown and "buyers" not in shown and "visitors" not in shown
