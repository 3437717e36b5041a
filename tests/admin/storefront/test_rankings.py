import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from werkzeug import Client, Response

from admin.server.page_cache import PageCache
from admin.services.latency import Latency
from console.client import path_part
from loadtest.installation import eventually, free_port
from loadtest.recount import recount
from loadtest.workload import Workload
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import metrics
from rankdeck.ledger.mysql.database import Ledger

ODD_IDS = ["한글", "a/b c", "a%2Fb?#", "/x//", "9", "85123a", "85123A", "7", "10", "007", "..", "'; --"]


def test_ties_go_to_the_greater_id_and_ids_stay_text(shop):
    shop.record([shop.act("view", product) for product in ODD_IDS])
    shop.serve("aggregator", "api").job("rebuild")
    order = sorted(ODD_IDS, key=str.encode, reverse=True)
    shop.shows([(product, 0.1) for product in order])
    for rank, product in enumerate(order, 1):
        assert shop.api.get(f"/api/v1/products/{path_part(product)}").data["rank"] == rank
    page = shop.api.get("/api/v1/rankings", page=2, size=5)
    assert ([item["rank"] for item in page.data], page.meta["total"]) == ([6, 7, 8, 9, 10], len(order))
    assert shop.api.get("/api/v1/rankings", page=10**30).data == []


def test_an_item_has_its_details_and_its_previous_rank(shop):
    yesterday = shop.now - timedelta(1)
    shop.record([shop.act("like", "2", yesterday), shop.act("view", "1", yesterday), shop.act("like", "1")])
    shop.serve("aggregator", "api")
    details = {"productName": "Robert'); -- 🎄", "brandName": "아로", "category": "Home", "price": 19.99}
    assert shop.catalogue({"productId": 1, **details}, {"productId": "idle"}) == {"created": 2, "changed": 0}

    def check():
        item = shop.api.get("/api/v1/rankings").data[0]
        further = {"categories": ["Home"], "releasedAt": None, "attributes": {}}
        further |= dict.fromkeys(["imageUrl", "url", "inStock", "compareAtPrice"])
        assert item == {"rank": 1, "previousRank": 2, "productId": "1", **details, **further, "score": 0.21}

    eventually(check)
    http = shop.app.test_client()
    assert http.get("/api/v1/products/idle").json["data"]["rank"] is None
    assert http.get("/api/v1/products/2?date=20200101").json["data"]["score"] is None
    assert http.get("/api/v1/products/never").status_code == http.get("/api/v1/rankings?formula=x").status_code == 404


def test_numeric_ids_leave_leading_zeros_alone(new_shop):
    shop = new_shop(numeric_ids="true").serve("api")
    shop.record([shop.act("view", product) for product in ["7", "007", "0", "a1", "٣"]])
    assert [product for product, _ in shop.board()] == ["٣", "a1", 7, "007", 0]


@pytest.mark.parametrize("roles, queries", [(["aggregator", "api"], ["redis"]), (["api"], ["redis", "sql"])])
def test_a_pages_queries_do_not_grow_with_its_products_or_brands(shop, monkeypatch, roles, queries):
    monkeypatch.setattr("admin.services.computed.FRESH_SECONDS", 600)
    shop.record([shop.act("view", str(n)) for n in range(100)])
    shop.serve(*roles)
    shop.catalogue(*({"productId": n, "brandName": f"brand {n}"} for n in range(100)))
    if "aggregator" in roles:
        shop.job("rebuild")
    shop.board()
    services, calls = shop.app.extensions["rankdeck"], []
    monkeypatch.setattr(
        services.quick_ledger,
        "execute_sql",
        lambda *a: calls.append("sql") or Ledger.execute_sql(services.quick_ledger, *a),
    )
    send = services.stores.boards.redis.execute_command
    monkeypatch.setattr(services.stores.boards.redis, "execute_command", lambda *a: calls.append("redis") or send(*a))
    for size in (1, 99):
        calls.clear()
        assert len({item["brandName"] for item in shop.api.get("/api/v1/rankings", size=size).data} - {None}) == size
        assert calls == queries


def test_without_redis_boards_come_from_mysql_and_say_they_may_be_stale(shop):
    acts = shop.record(Workload(6, 150).acts(1000, shop.now, days=10))
    shop.configure(redis_url=f"redis://127.0.0.1:{free_port()}")
    shop.serve("api")
    shop.catalogue({"productId": "1", "hidden": True, "category": "A"}, {"productId": "2", "category": "A > B"})
    weekly = [entry for entry in recount(acts, "weekly", shop.today) if entry[0] != "1"]
    shop.shows(weekly, period="weekly")
    shop.shows([entry for entry in weekly if entry[0] == "2"], period="weekly", category="A")
    assert shop.api.get("/api/v1/rankings").meta["stale"]
    assert shop.api.get("/readyz") and shop.status()["stores"] == {"mysql": "up", "redis": "down", "kafka": "up"}


def test_without_mysql_pages_have_names_and_without_both_the_last_copy_serves(shop):
    shop.record([shop.act("view", "1")])
    shop.serve("aggregator", "api").catalogue({"productId": "1", "productName": "Linen shirt"})
    shop.job("rebuild")
    shop.halt()
    shop.configure(mysql_url=f"mysql://u:p@127.0.0.1:{free_port()}/x")
    http = shop.serve("api").app.test_client()
    assert http.get("/api/v1/rankings").json["data"][0]["productName"] == "Linen shirt"
    assert (shop.status()["events"], shop.status()["lag"]) == (None, None)
    shop.empty_redis()
    copy = http.get("/api/v1/rankings?_=1").json
    assert copy["meta"]["stale"] and copy["data"][0]["productName"] == "Linen shirt"
    for path in ("/api/v1/rankings?period=weekly", "/readyz"):
        refusal = http.get(path)
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")


def test_an_unchanged_page_is_304_and_a_changed_one_is_not(shop):
    http = shop.serve("api").app.test_client()
    first = http.get("/api/v1/rankings")
    conditional = {"If-None-Match": first.headers["ETag"]}
    assert "max-age" in first.headers["Cache-Control"]
    assert http.get("/api/v1/rankings", headers=conditional).status_code == 304
    shop.record([shop.act("view", "1")])

    def changed():
        assert http.get("/api/v1/rankings", headers=conditional).status_code == 200

    eventually(changed)


def test_only_listed_origins_may_read_and_only_the_public_routes(new_shop):
    http = new_shop(cors_origins="https://shop.example").serve("api").app.test_client()

    def allowed(path, origin):
        return http.get(path, headers={"Origin": origin}).headers.get("Access-Control-Allow-Origin")

    assert allowed("/api/v1/rankings", "https://shop.example") == "https://shop.example"
    assert allowed("/api/v1/rankings", "https://other.example") is None
    assert allowed("/admin/v1/jobs", "https://shop.example") is None
    assert http.get("/api/v1/rankings").headers["Vary"] == "Authorization, Origin"


def test_segments_count_listed_products_under_each_level(shop):
    shop.serve("api").catalogue(
        {"productId": 1, "category": "Home>Lamps", "brandName": "Aro"},
        {"productId": 2, "category": "Home", "brandName": "Aro "},
        {"productId": 3, "category": "Toys", "hidden": True},
    )
    assert shop.api.get("/api/v1/segments").data == {
        "categories": [{"name": "Home", "products": 2}, {"name": "Home > Lamps", "products": 1}],
        "brands": [{"name": "Aro", "products": 2}],
    }


def test_concurrent_requests_for_segments_share_one_count_which_then_follows_the_catalogue(shop, monkeypatch):
    shop.serve("api").catalogue({"productId": 1, "brandName": "Aro"})
    counted, count = [], product_store.listed_per_label

    def slow_count(ledger, column):
        counted.append(column)
        time.sleep(0.1)
        return count(ledger, column)

    def brands(_=None):
        return [brand["name"] for brand in shop.app.test_client().get("/api/v1/segments").json["data"]["brands"]]

    def follows():
        assert brands() == ["Tolda"]

    monkeypatch.setattr(product_store, "listed_per_label", slow_count)
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(brands, range(20))) == [["Aro"]] * 20
    assert counted == ["category", "brand"]
    shop.catalogue({"productId": 1, "brandName": "Tolda"})
    eventually(follows)


def test_without_a_wait_slot_a_live_boards_category_is_waited_for_and_an_old_board_is_not(shop, monkeypatch):
    monkeypatch.setattr("admin.services.boards.MAX_WAITING", 0)
    monkeypatch.setattr("admin.services.boards.MAX_WAITING_PAST", 0)
    monkeypatch.setattr("admin.services.boards.NARROWING_SECONDS", 30)
    shop.record([shop.act("view", "1")])
    shop.serve("aggregator", "api").catalogue({"productId": "1", "category": "Home"})
    shop.job("rebuild")
    http = shop.app.test_client()
    assert http.get("/api/v1/rankings?category=Home").json["data"][0]["productId"] == "1"
    assert http.get("/api/v1/rankings?category=Home&date=20200101").status_code == 503


def test_a_hot_page_is_no_longer_served_once_its_board_is_gone():
    answers = iter([Response("page", headers={"ETag": '"1"'})])
    client = Client(PageCache(lambda *call: next(answers, Response(status=404))(*call), lambda _: [None], Latency()))
    assert client.get("/api/v1/rankings").status_code == 200
    while client.get("/api/v1/rankings").status_code == 200:
        pass
    assert {client.get("/api/v1/rankings").status_code for _ in range(50)} == {404}


def test_a_mysql_that_hangs_blocks_one_request_at_a_time(shop):
    shop.serve("aggregator", "api").catalogue({"productId": "1", "productName": "Linen shirt"})
    shop.job("rebuild")
    shop.halt()
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(20) as pool:
        shop.configure(mysql_url=f"mysql://u:p@127.0.0.1:{silent.getsockname()[1]}/x")
        http = shop.serve("api").app.test_client()
        assert shop.status()["stores"]["mysql"] == "down"
        answers = list(pool.map(lambda n: shop.app.test_client().get(f"/api/v1/products/{n}"), range(2, 22)))
        assert {answer.status_code for answer in answers} == {200}
        silent.setblocking(False)
        attempts = []
        with suppress(BlockingIOError):
            while True:
                attempts.append(silent.accept()[0].close())
        assert len(attempts) < 5
        assert http.get("/api/v1/products/1").json["data"]["productName"] == "Linen shirt"


def test_without_a_publisher_a_current_board_is_computed_while_ranges_hang(shop, monkeypatch):
    monkeypatch.setattr("admin.services.boards.WAIT_SECONDS", 0)
    shop.record([shop.act("view", "1")])
    released, totals = threading.Event(), metrics.totals

    def slow_for_ranges(ledger, scoring, **options):
        return released.wait(60) if len(scoring.window.days) > 31 else totals(ledger, scoring, **options)

    monkeypatch.setattr(metrics, "totals", slow_for_ranges)
    http = shop.serve("api").app.test_client()
    try:
        for day in range(10, 20):
            assert http.get(f"/api/v1/rankings?from=202001{day}&to=20200401").status_code == 503
        shop.shows([("1", 0.1)], period="7d")
    finally:
        released.set()
