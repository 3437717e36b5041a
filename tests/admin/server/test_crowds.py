"""Concurrent requests for pages are fetched from Redis in batches."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from admin.storefront.rankings import RANKINGS, published_pages
from admin.web.parsing import parameters, parse_query
from loadtest.installation import eventually
from loadtest.recount import recount
from rankdeck.boards.reader import Entry, _decode_entries

IDS = ['"quoted"', "back\\slash", "a/b", "한글", "null", *map(str, range(45))]
GOOD = ["", "page=2&size=7", "period=WEEKLY&_=1", "date=2026-01-02&hour=3.0", "category=A>B&brand=+b+", "size=1&size=x"]


@pytest.mark.parametrize("query", GOOD)
def test_a_query_is_read_as_its_schema_reads_it(query):
    assert parse_query(RANKINGS, query) == RANKINGS.load(parameters(query))


def test_scores_are_read_as_redis_writes_them():
    scores = ["7", "0.10000000000000001", "1e-06", "1.2345678901234567e+25", "100000000000000000000", "inf"]
    rows = json.dumps([["a", 1, score] for score in scores])
    assert _decode_entries(rows) == [Entry("a", 1, float(score)) for score in scores]


def stock(shop):
    acts = [shop.act("view", product) for number, product in enumerate(IDS, 1) for _ in range(number)]
    shop.record(acts)
    return recount(acts, "daily", shop.now.date())


def test_batched_pages_equal_pages_fetched_singly(shop):
    board = stock(shop)
    shop.serve("aggregator", "api").catalogue({"productId": "a/b", "productName": "한/글", "price": 1.5})
    shop.job("rebuild")
    shop.shows(board)
    services, http = shop.app.extensions["rankdeck"], shop.app.test_client()
    queries = ["page=1", "page=3", "page=9", "size=100"]

    def same(*unanswered):
        pages = published_pages([*unanswered, *queries], services)
        assert pages[: len(unanswered)] == [None] * len(unanswered) and all(pages[len(unanswered) :])
        singly = [http.get(f"/api/v1/rankings?{query}", headers={"Origin": "x"}).data for query in queries]
        assert [body for body, _ in pages[len(unanswered) :]] == singly

    for unanswered in ([], ["formula=unknown"], ["page=0", "colour=red"]):
        eventually(lambda unanswered=unanswered: same(*unanswered))


def test_each_request_in_a_batch_gets_its_own_response(shop):
    board = stock(shop)
    shop.serve("aggregator").start("api")
    shop.shows(board)

    def ask(page):
        connection = HTTPConnection(shop.settings.bind, timeout=30)
        connection.request("GET", f"/api/v1/rankings?size=1&page={page}")
        answer = json.load(connection.getresponse())
        connection.close()
        return answer["meta"].get("message") or (answer["data"][0]["productId"], answer["data"][0]["score"])

    with ThreadPoolExecutor(16) as crowd:
        assert list(crowd.map(ask, [*range(len(IDS) + 1)] * 3)) == ["page must be 1 or more", *board] * 3


def test_a_redis_that_hangs_blocks_no_other_request(shop):
    with ExitStack() as opened:
        silent = opened.enter_context(socket.create_server(("127.0.0.1", 0)))
        silent.settimeout(30)
        shop.configure(redis_url=f"redis://127.0.0.1:{silent.getsockname()[1]}?socket_timeout=3600")
        shop.start("api")
        waiting = HTTPConnection(shop.settings.bind, timeout=30)
        opened.callback(waiting.close)
        waiting.request("GET", "/api/v1/rankings")
        with silent.accept()[0] as hanging:
            assert b"EVALSHA" in hanging.recv(1 << 16)
            assert shop.api.get("/api/v1/segments").data == {"categories": [], "brands": []}
        assert waiting.getresponse().status == 200
