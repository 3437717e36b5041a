"""The last 24 hours, trending, and ranges of dates, as storefronts and operators ask for them."""

from datetime import timedelta

import pytest

from loadtest.installation import eventually
from rankdeck.ledger import journal
from rankdeck.rules.counting.counts import COLUMNS
from rankdeck.rules.scoring.periods import hour_number
from tests.shop import Clock

RANKINGS = "/api/v1/rankings"


def add_visitors(shop, hours_ago, **products):
    at = shop.now - timedelta(hours=hours_ago)
    counts = {product: [n * (column == "visitors") for column in COLUMNS] for product, n in products.items()}
    with shop.stores.ledger.change():
        journal.append(shop.stores.ledger, journal.Change({hour_number(at.date(), at.hour): counts}))


def moves(shop, **query):
    def ready():
        items, meta = shop.api.get(RANKINGS, **query)
        assert meta["previousReady"]
        return [(item["productId"], item["previousRank"]) for item in items]

    return eventually(ready)


@pytest.fixture
def shop(new_shop):
    return new_shop(Clock("2026-05-20T12:20:00+00:00"), timezone="UTC")


def test_trending_is_people_above_their_usual_level(shop):
    add_visitors(shop, 0, coat=1, new=3, few=2, steady=6)
    add_visitors(shop, 23, coat=40)
    add_visitors(shop, 24, coat=1, gone=5)  # yesterday, but in neither figure
    add_visitors(shop, 29 * 24, coat=168, steady=168)
    add_visitors(shop, 30 * 24, coat=9999)
    shop.serve("aggregator", "api").catalogue({"productId": "new", "category": "Wear > Tops", "brandName": "Aro"})
    shop.shows([("coat", 11.666667), ("new", 1.732051)], period="trending", formula="passed-over")
    shop.shows([("new", 1.732051)], period="trending", category="Wear", brand="Aro")
    assert moves(shop, period="trending") == [("coat", 1), ("new", None)]
    why = shop.api.get("/admin/v1/explain", productId="coat", period="trending").data
    assert (why["rank"], why["score"], why["summary"]) == (1, 11.666667, "41 people in 24 hours, usually 6")
    assert "41 people in 24 hours, usually 6" in shop.run("explain", "coat", "--period", "trending").stdout
    preview = shop.api.call("POST", "/admin/v1/preview", {"weights": {"unit": 1}, "period": "trending"}).data
    assert [(item["score"], item["currentRank"]) for item in preview] == [(11.666667, 1), (1.732051, 2)]

    add_visitors(shop, 5, few=2)
    add_visitors(shop, 3 * 24, new=84)
    shop.shows([("coat", 11.666667), ("few", 2.309401)], period="trending")


def test_a_range_is_compared_with_the_one_before(shop):
    days = {"a": [2, 3, 3], "b": [1, 4, 5, 5], "c": [2], "d": [6]}
    shop.record([shop.act("like", product, shop.now - timedelta(back)) for product in days for back in days[product]])
    span = {"from": "2026-05-16", "to": "2026-05-18"}
    shop.serve("api")
    assert shop.api.get(RANKINGS, **span).meta["previousReady"] is False  # it comes from MySQL
    assert "new" not in shop.run("top", "--from", span["from"], "--to", span["to"]).stdout

    shop.serve("aggregator").job("rebuild", **span)
    assert moves(shop, **span) == [("a", None), ("c", None), ("b", 1)]
    shop.shows([("c", 0.2), ("a", 0.2)], **{"from": "20260518", "to": "20260518"})
    item, meta = shop.api.get("/admin/v1/explain", productId="a", **span)
    assert (item["rank"], item["score"], meta["period"]) == (1, 0.6, "range") and meta.items() >= span.items()
    exported = shop.run("top", "--from", span["from"], "--to", span["to"], "--csv", "-").stdout.splitlines()
    assert [line[:12] for line in exported] == ['"rank","prev', '"1","","a","', '"2","","c","', '"3","1","b",']


def test_a_bad_range_is_refused_by_name(shop):
    http = shop.serve("api").app.test_client()
    faults = {
        "from=20260101": "to is required with from",
        "to=20260101": "from is required with to",
        "from=20260102&to=20260101": "from may not be after to",
        "from=20250101&to=20260205": "from and to may span at most 400 days, and these span 401",
        "from=20260101&to=20260102&period=daily": "period can't be given with from and to",
        "from=20260101&to=20260102&date=20260101": "date can't be given with from and to",
        "from=yesterday&to=20260102": "from must be a date, as yyyyMMdd or yyyy-MM-dd",
    }
    for path in (f"{RANKINGS}?", "/api/v1/products/1?"):
        answers = {query: http.get(path + query) for query in faults}
        assert {query: answer.json["meta"].get("message") for query, answer in answers.items()} == faults
        assert {answer.status_code for answer in answers.values()} == {400}
    assert http.get(f"{RANKINGS}?from=20250101&to=20260204").status_code == 200


def test_a_sliding_board_in_use_is_checked_for_drift(shop):
    shop.record([shop.act("like", "1", shop.now - timedelta(hours=back)) for back in (0, 23, 24)])
    shop.serve("aggregator", "api").hold_schedule()
    shop.shows([("1", 0.4)], period="24h")
    shop.redis.zadd(f"{shop.name}:board:default:24h:2026051912", {"1": 9})
    found = shop.job("drift-check", repair=True)["result"]
    assert [(sample["board"], sample["redis"]) for sample in found["samples"]] == [("24h 2026-05-20 12:00", 9)]
    assert not [check for check in found["boards"] if "trending" in check["board"]]
    shop.shows([("1", 0.4)], period="24h")
