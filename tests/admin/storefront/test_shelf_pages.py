"""Shelves that know their page, through the routes and the commands."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx
import pytest
from click.testing import CliRunner

from loadtest.installation import eventually
from rankdeck.__main__ import rankdeck
from rankdeck.boards.pairs import PairStore
from rankdeck.ledger.ingest import expired_sales
from rankdeck.ledger.recording import record
from rankdeck.rules.reading import parse_message
from rankdeck.rules.results.arms import arm_of
from tests.admin.storefront.test_shelves import ADMIN, PUBLIC, put, refusal
from tests.shop import Clock
from workers.jobs import together

MARKS = {"pinned": "*", "together": "&", "ranked": "", "fill": "+"}
ORIGIN = "https://shop.example"
NUMBERS = count()


def note(shop, *messages):
    reader = shop.stores.stream_reader()
    texts = (
        json.dumps({"eventId": f"e{next(NUMBERS)}", "occurredAt": shop.now.isoformat()} | message).encode()
        for message in messages
    )
    record(shop.stores.ledger, [reader.read(parse_message(text), shop.clock()) for text in texts])


def orders(products, users, **more):
    items = [{"productId": product} for product in products.split()]
    return [{"eventType": "order", "orderId": f"{products}/{u}", "userId": u, "items": items, **more} for u in users]


def views(country=None, **counts):
    return [{"eventType": "view", "productId": p, "country": country} for p, n in counts.items() for _ in range(n)]


def marked(items):
    return " ".join(item["productId"] + MARKS[item["reason"]] for item in items)


def shows(shop, expected, query="", previewed=True):
    """Waits until the shelf `home` shows this, as its preview must. Any answer but 200 fails at once."""
    http, headers = shop.app.test_client(), {"Authorization": f"Bearer {shop.values['viewer_token']}"}

    def check():
        if (answer := http.get(f"{PUBLIC}/home?{query}")).status_code != 200:
            pytest.fail(answer.text)
        assert marked(answer.json["data"]) == expected
        if previewed:
            rules = shop.api.get(f"{ADMIN}/home").data["rules"]
            preview = http.post(f"{ADMIN}/preview?{query}", json=rules, headers=headers).json
            assert marked(preview["data"]) == expected and "warning" not in preview["meta"] | answer.json["meta"]
        return answer.json

    return eventually(check, 60)


def run(shop, *words, status=0):
    result = CliRunner().invoke(rankdeck, words, env=shop.env)
    assert result.exit_code == status, (result.output, result.exception)
    return str(result.exception) if status == 1 else result.stdout


def has_run(shop, times):
    def check():
        assert [job["state"] for job in shop.api.get("/admin/v1/jobs", kind="together").data] == ["succeeded"] * times

    eventually(check, 60)


def test_bought_together_from_the_first_save_to_the_loss_of_redis(new_shop, monkeypatch):
    monkeypatch.setattr(together, "REST_FACTOR", 0)
    shop = new_shop(Clock("2026-05-20T12:00:00+00:00"), timezone="UTC").serve("aggregator", "api")
    shop.catalogue({"productId": "mug-red", "parentId": "mug"}, {"productId": "pot-big", "parentId": "pot"})
    last_month, last_year = ({"occurredAt": (shop.now - timedelta(days)).isoformat()} for days in (40, 366))
    note(shop, *views(top=9, jug=2, tea=1, mug=8))
    note(shop, *orders("mug-red pot", "uvwx", **last_month), *orders("mug tea jug", "uvw", **last_month))
    note(shop, *orders("mug old", "uvw", **last_year), *orders("mug cancelled", "uvw", **last_month))
    note(shop, *orders("mug voided", ["u", "v", "bot"], **last_month), *orders("lamp tea", "uvw", **last_month))
    note(shop, {"eventType": "cancel", "orderId": "mug cancelled/u"})
    note(
        shop, *({"eventType": "refund", "orderId": f"mug-red pot/{u}", "productId": "pot", **last_month} for u in "uvw")
    )
    shop.job("void", where={"userId": "bot"})
    assert "not worked out" in run(shop, "together", "mug")

    run(shop, "shelf", "set", "home", "basis=together", "size=5")
    put(shop, "second", {"basis": "together"})
    items = shows(shop, "pot& jug& tea& top", "with=mug-red")["data"]
    assert [(item["rank"], item["score"]) for item in items] == [(None, None), (3, 0.2), (4, 0.1), (1, 0.9)]
    has_run(shop, 1)
    shows(shop, "tea& pot&", "with=mug&with=lamp,&size=2")
    shows(shop, "top mug jug tea", "with=new&exclude=")
    shows(shop, "top mug jug tea")
    listed, meta = shop.api.get("/admin/v1/together", productId="mug-red", size=2)
    assert [(each["productId"], each["people"], each["pair"]) for each in listed] == [("pot", 4, 2), ("tea", 3, 1)]
    assert (meta["productId"], meta["baskets"], listed[0]["score"]) == ("mug", 11, pytest.approx((2 / 21) ** 2, 1e-5))
    assert "pot" in run(shop, "together", "mug")
    assert "bought together with mug by 4 people" in run(shop, "shelf", "why", "home", "pot", "--with", "mug")

    shop.catalogue({"productId": "jug", "inStock": False})
    shows(shop, "pot& tea& top", "with=mug")
    run(shop, "shelf", "boost", "home", "productId=pot-big", "--factor", "0.1")
    shows(shop, "tea& pot& top", "with=mug")
    for number in range(200):
        assert shop.app.test_client().get(f"{PUBLIC}/home?with=p{number}&exclude=q{number}").status_code == 200
    assert shop.redis.hlen(f"{shop.name}:shelves:pools") == 2 and not shop.redis.exists(f"{shop.name}:shelves:narrowed")

    shop.empty_redis()
    has_run(shop, 2)
    shows(shop, "tea& pot& top", "with=mug")

    # The hourly run skips the rows that held only views, and must still find sales without an orderId after them.
    assert PairStore(shop.stores.boards).stamp().no_sales_to[0] > 0
    note(shop, *views(top=1), *orders("mug spoon", "abcde", orderId=None, **last_month))
    shop.clock.set("2026-05-20T13:10:00+00:00")
    has_run(shop, 3)
    shows(shop, "spoon& tea& pot& top", "with=mug")
    assert "for 6 products in 19 baskets" in run(shop, "together", "--refresh")


@pytest.mark.parametrize(("order_days", "last_day"), [(None, 364), (30, 29)])
def test_orders_without_an_id_stay_baskets_after_their_events_expire(new_shop, order_days, last_day):
    start = datetime.now(UTC) - timedelta(400)  # the purge goes by MySQL's clock too
    shop = new_shop(Clock(start.isoformat()), order_days=order_days).serve("aggregator", "api")

    def on_day(day):
        shop.clock.set((start + timedelta(day)).isoformat())
        shop.job("purge")
        return shop.job("together")["result"]["baskets"]

    def buyers():
        return sorted(sale.user for _, sales in expired_sales.rows(shop.stores.ledger) for sale in sales)

    note(shop, *orders("mug pot", "uvw", orderId=None), *views(mug=2))
    assert on_day(8) == 3 and not shop.sql("SELECT id FROM event_batch")
    stand_in = shop.job("forget", userId="u")["result"]["standIn"]
    assert buyers() == [stand_in, "v", "w"]
    assert on_day(last_day) == 3
    assert [
        (each["productId"], each["people"]) for each in shop.api.get("/admin/v1/together", productId="mug").data
    ] == [("pot", 3)]
    assert on_day(last_day + 2) == 0 and buyers() == []


def test_a_page_a_country_and_a_look_ahead(shop):
    shop.serve("api").catalogue({"productId": "a-xl", "parentId": "a"}, {"productId": "c", "brandName": "Aro"})
    note(shop, *views(a=9, b=5, c=2), *views("NO", c=1))
    long_ago = {"occurredAt": (shop.now - timedelta(20)).isoformat()}
    note(shop, *(view | long_ago for view in [*views(old=5), *views("NO", ski=1)]))
    put(shop, "home", {"pins": [{"productId": "ad", "slot": 3}], "fill": [{"period": "30d"}]})
    for is_from_ledger in (True, False):
        if not is_from_ledger:
            shop.serve("aggregator")
            shop.job("rebuild")
        shows(shop, "a b ad* c old+ ski+", "country=Atlantis")
        shows(shop, "c a+ ad* b+ ski+ old+", "country=norway")
        shows(shop, "a+ b+ ad* c+ old+ ski+", "country=SE")
        shows(shop, "b c", "with=a-xl&size=2")
        shows(shop, "c b+ ski+", "country=NO&exclude=ad&exclude=a&size=3")

    def is_published():
        assert shows(shop, "c a+ ad* b+ ski+ old+", "country=NO")["meta"]["previousReady"]

    eventually(is_published)
    many = ",".join(map(str, range(101)))
    for query in ({"with": many[:53]}, {"exclude": many}, {"size": 0}, {"size": 101}):
        status, text = refusal(shop.api.get, f"{PUBLIC}/home", **query)
        assert status == 400 and text.startswith(f"{next(iter(query))} must be")
    shows(shop, "a", f"with={many[:49]}&exclude={many[:-4]}&size=1")
    for boost, message in [
        ({"factor": 0}, "boosts[0].factor must be 0.01 to 100"),
        ({"where": {"minPrice": 2, "maxPrice": 1}}, "boosts[0].where.minPrice is above"),
        ({"from": "2027-01-02", "until": "2027-01-01"}, "boosts[0].until must be after"),
    ]:
        assert refusal(put, shop, "home", {"boosts": [{"where": {}, "factor": 2} | boost]})[1].startswith(message)

    friday = (shop.now + timedelta(3)).isoformat()
    run(shop, "shelf", "boost", "home", "brand=Aro", "minPrice=1.50", "--factor", "9")
    run(shop, "shelf", "boost", "home", "brand=Aro", "--factor", "9")
    assert "brand=Aro ×4 from" in run(shop, "shelf", "boost", "home", "brand=Aro", "--factor", "4", "--from", friday)
    assert "no such boost" in run(shop, "shelf", "unboost", "home", "brand=Nol", status=1)
    run(shop, "shelf", "unboost", "home", "minPrice=1.5", "brand=Aro")
    run(shop, "shelf", "set", "home", "size=3")
    shows(shop, "a b ad*")
    assert marked(json.loads(run(shop, "shelf", "show", "home", "--at", friday, "--json"))["data"]) == "c a ad*"
    rules = shop.api.get(f"{ADMIN}/home").data["rules"]
    why = shop.api.call("POST", f"{ADMIN}/explain", rules, productId="c", at=friday).data
    assert why["slot"] == 1 and why["reason"].endswith("; boosts[0] multiplies its score by 4.")


def test_each_visitor_gets_their_arm_from_the_cache_and_a_browser_its_headers(new_shop):
    shop = new_shop(cors_origins=ORIGIN).serve("aggregator")
    shop.start("api")
    note(shop, *views(a=3, b=2, c=1))
    put(shop, "home", {"size": 1})
    http = httpx.Client(base_url=shop.settings.client_url)

    def seen(query, **headers):
        answer = http.get(f"{PUBLIC}/home?{query}", headers=headers)
        assert ("public" in answer.headers["Cache-Control"]) == ("visitor" not in query.replace("%69", "i"))
        assert answer.headers.get("Access-Control-Allow-Origin") == (ORIGIN if ORIGIN in headers.values() else None)
        return marked(answer.json()["data"]), answer.json()["meta"]["experiment"], answer.json()["meta"]["arm"]

    def sees(expected, query):
        assert seen(query) == expected

    eventually(lambda: sees(("a", False, None), "visitor=v"))
    rules = {"size": 1, "except": {"productId": ["a"]}}
    number = shop.api.call("PUT", f"{ADMIN}/home/experiment", {"rules": rules}).data["id"]
    eventually(lambda: sees(("a", True, None), ""))
    for visitor in (f"v é{n}" for n in range(30)):
        arm = arm_of(number, visitor)
        for origin in (ORIGIN, "https://elsewhere.example"):
            assert seen(f"visitor={visitor}", Origin=origin) == (arm.lower(), True, arm)
        eventually(lambda: sees(("a" if arm == "A" else "c", True, arm), f"size=1&visitor={visitor}&with=b"))  # noqa: B023
    arms = [
        {seen(query, **{"X-Forwarded-For": f"192.0.2.{n}"})[2] for query in ("visitor=auto", "vis%69tor=auto") * 2}
        for n in range(30)
    ]
    assert {"A"} in arms and {"B"} in arms and {"A", "B"} not in arms
    assert [http.get(f"{PUBLIC}/{name}").status_code for name in (f"home@{number}", f"home/{number}B")] == [404, 404]

    in_b = next(visitor for visitor in map(str, count()) if arm_of(number, visitor) == "B")
    shop.api.call("POST", f"{ADMIN}/home/experiment/end", {"keep": "A"})
    eventually(lambda: sees(("a", False, None), f"visitor={in_b}"))
