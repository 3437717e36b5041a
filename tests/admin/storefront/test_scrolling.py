import socket
import time
from datetime import timedelta

import pytest

from admin.app import create_app
from admin.services import scrolls
from rankdeck.boards import snapshots
from rankdeck.ledger.catalogue import product_store
from rankdeck.stores import Stores
from tests.shop import Clock


def viewed(shop, **views):
    shop.record([shop.act("view", product) for product, count in views.items() for _ in range(count)])


def api_process(shop, clock=time.time, **settings):
    http = create_app(Stores(shop.settings.model_copy(update=settings), clock)).test_client()
    return lambda **query: http.get("/api/v1/rankings", query_string=query)


def scroll(get, page):
    """The ids of each page, from this one on."""
    ids = "".join(item["productId"] for item in page.json["data"])
    return [ids, *(scroll(get, get(cursor=cursor)) if (cursor := page.json["meta"]["next"]) else [])]


@pytest.fixture
def shop(shop):
    viewed(shop, a=6, b=5, c=4, d=3, e=2, f=1)
    return shop


def test_a_scroll_keeps_its_order_in_any_process_and_drops_only_what_was_hidden(shop):
    product_store.update(shop.stores.ledger, [{"id": product, "brand": "Aro"} for product in "bcdef"], "test")
    board, one, other = {"brand": "Aro", "period": "7d"}, api_process(shop), api_process(shop)
    shop.serve("aggregator", "api").shows([("b", 0.5), ("c", 0.4), ("d", 0.3), ("e", 0.2), ("f", 0.1)], **board)
    first = one(cursor="start", size=2, **board)
    viewed(shop, f=20)
    shop.catalogue({"productId": "d", "hidden": True}, {"productId": "e", "brandName": "Nol"})
    shop.shows([("f", 2.1), ("b", 0.5), ("c", 0.4)], **board)
    assert scroll(other, first) == ["bc", "ef"]
    second = other(cursor=first.json["meta"]["next"], size=1).json
    assert (second["meta"]["period"], second["data"][0]["rank"], second["data"][0]["brandName"]) == ("7d", 4, "Nol")
    assert scroll(one, one(cursor="start", brand="None")) == [""]
    dates = {"from": shop.today - timedelta(3), "to": shop.today}
    shop.shows([("f", 2.1), ("a", 0.6), ("b", 0.5), ("c", 0.4), ("e", 0.2)], **dates)
    last = other(cursor=one(cursor="start", size=4, **dates).json["meta"]["next"]).json
    assert (last["meta"]["from"], last["data"][0]["productId"]) == (str(dates["from"]), "e")


def test_readers_share_a_snapshot_of_the_top_for_a_while(shop, monkeypatch):
    monkeypatch.setattr(scrolls, "DEPTH", 4)
    monkeypatch.setattr(scrolls, "SHARED_SECONDS", 600)
    one, other = api_process(shop), api_process(shop)
    assert scroll(one, one(cursor="start", size=3)) == ["abc", "d"]
    viewed(shop, f=20)
    assert scroll(other, other(cursor="start")) == ["abcd"]
    shop.redis.delete(*shop.redis.keys(f"{shop.name}:scroll:*:latest:*"))  # as when it expires
    assert scroll(other, other(cursor="start")) == ["fabc"]


def test_a_cursor_is_gone_after_ten_minutes_or_beyond_the_bound_and_a_forged_one_is_refused(shop, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_BYTES", 3 * snapshots.KEY_BYTES)
    get = api_process(shop, clock := Clock(shop.now.isoformat()))
    cursor = get(cursor="start", size=2).json["meta"]["next"]
    for forged in ("", "nonsense", cursor[:-1], cursor.replace(".2.2.", ".3.2."), cursor.upper(), f"{cursor}\n"):
        assert get(cursor=forged).status_code == 400 and "cursor must" in get(cursor=forged).text
    assert get(cursor=cursor, page=2).status_code == 400
    clock.ahead += 590
    later = get(cursor=cursor).json["meta"]["next"]
    clock.ahead += 20
    assert (get(cursor=cursor).status_code, get(cursor=later).status_code) == (410, 200)
    for brand in "ABCDE":
        get(cursor="start", brand=brand)
    assert get(cursor=later).status_code == 410
    assert shop.redis.zcard(f"{shop.name}:scroll:index") <= 3


def test_with_redis_full_or_down_a_scroll_continues_in_its_process(shop):
    shop.redis.hset(shop.stores.boards.publisher, "full", 1)
    full = api_process(shop)
    assert scroll(full, full(cursor="start", size=4)) == ["abcd", "ef"]
    assert not shop.redis.keys(f"{shop.name}:scroll:*")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        away = api_process(shop, redis_url=f"redis://127.0.0.1:{refusing.getsockname()[1]}")
        assert scroll(away, away(cursor="start", size=4)) == ["abcd", "ef"]


def test_a_repeated_parameter_gets_a_warning_from_flask_and_from_the_fast_path(shop):
    http = shop.serve("api").app.test_client()

    def check(path):
        answer = http.get(f"{path}size=1&si%7Ae=2&_=1&_=2").json
        assert len(answer["data"]) == 1 and answer["meta"]["warning"].startswith("size is given more than once")
        assert "warning" not in http.get(f"{path}size=1&_=1&_=2&&").json["meta"]

    check("/api/v1/rankings?")  # by Flask, from MySQL
    shop.serve("aggregator").job("rebuild")
    check("/api/v1/rankings?period=daily&")
    check("/api/v1/rankings?cursor=start&")
    assert http.get("/api/v1/products?ids=a&ids=b").json["meta"]["warning"].startswith("ids ")
