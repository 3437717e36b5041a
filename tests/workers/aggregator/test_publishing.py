from datetime import timedelta

import pytest

from loadtest.installation import eventually
from loadtest.recount import recount
from loadtest.workload import Workload
from rankdeck.boards.reader import BoardReader, NotPublished
from rankdeck.boards.writer import BoardWriter, WriterFenced
from rankdeck.rules.scoring.boards import Board
from rankdeck.rules.scoring.periods import Span
from rankdeck.stack import Stack
from workers.aggregator.boards.published import PublishedBoard
from workers.aggregator.health.watermark import Backlog


@pytest.fixture
def acts(shop):
    recorded = shop.record(Workload(3, 2500).acts(6000, shop.now, days=2))
    shop.serve("aggregator", "api").publishes(recorded)
    shop.hold_schedule()
    return recorded


def test_drift_counts_wrong_missing_and_extra_entries_and_repairs_them(shop, acts):
    assert shop.job("drift-check")["result"]["drifted"] == 0
    (first, score), (second, _) = recount(acts, "daily", shop.today)[:2]
    shop.redis.pipeline().zadd(shop.daily_key(), {first: 0.5, "intruder": 9}).zrem(shop.daily_key(), second).execute()
    found = shop.job("drift-check")["result"]
    assert (found["drifted"], found["repaired"]) == (3, False)
    samples = {sample["productId"]: (sample["redis"], sample["ledger"]) for sample in found["samples"]}
    assert (samples[first], samples["intruder"], samples[second][0]) == ((0.5, score), (9, None), None)
    assert "drift --repair" in shop.status()["problems"][-1]
    assert shop.job("drift-check", repair=True)["result"]["repaired"]
    shop.publishes(acts)


def test_a_rebuild_whose_check_fails_leaves_the_old_board(shop, acts, monkeypatch):
    honest = PublishedBoard.members

    def careless(sheet, products):
        scores, arguments = honest(sheet, products)
        return scores, [0.5, *arguments[1:]] if sheet.draft and arguments else arguments

    monkeypatch.setattr(PublishedBoard, "members", careless)
    job = shop.await_job(shop.submit("rebuild", period="daily"))
    assert job["state"] == "failed" and "old board stays" in job["error"]
    shop.publishes(acts + shop.record([shop.act("like", "still-live")]))
    assert shop.job("aggregate") and shop.job("carry-over", date="20200101")


@pytest.mark.parametrize("loss", ["everything", "the board", "one entry", "the details"])
def test_what_redis_loses_comes_back(shop, acts, loss):
    shop.catalogue({"productId": "1", "productName": "Linen shirt"})
    details = shop.stores.boards.details.key

    def has_details():
        assert "Linen shirt" in (shop.redis.hget(details, "1") or "")

    eventually(has_details)
    {
        "everything": shop.empty_redis,
        "the board": lambda: shop.redis.delete(shop.daily_key()),
        "one entry": lambda: shop.redis.zrem(shop.daily_key(), "1"),
        "the details": lambda: shop.redis.delete(details),
    }[loss]()
    page = shop.api.get("/api/v1/rankings", size=100)
    assert page.meta["total"] == len(recount(acts, "daily", shop.today))
    assert "Linen shirt" in [item["productName"] for item in page.data]
    shop.publishes(acts)
    eventually(has_details)


def test_a_short_board_is_not_read_as_whole(shop, acts):
    shop.halt("aggregator")
    shop.redis.zrem(shop.daily_key(), "1")
    with pytest.raises(NotPublished):
        BoardReader(shop.stores.boards).page(Board(Span("daily", shop.today)), 0, 20)


def test_a_replaced_publisher_can_not_write(shop):
    old = BoardWriter(shop.stores.boards, shop.name)
    new = BoardWriter(shop.stores.boards, shop.name)
    new.send([], {"live": "2.0", "oldest": "2.0"})
    with pytest.raises(WriterFenced):
        old.send([], {"live": "1.0", "oldest": "1.0"})
    assert BoardReader(shop.stores.boards).as_of() == 2.0


def test_hiding_and_moving_a_product_changes_boards_already_built(shop):
    shop.serve("aggregator", "api")
    past = shop.now - timedelta(40)
    shop.record([shop.act("view", product, at) for product in "ab" for at in (shop.now, past)])
    shop.catalogue({"productId": "a", "category": "Home>Lamps"}, {"productId": "b", "category": "Toys"})
    both = [("b", 0.1), ("a", 0.1)]
    for change, home, everything in [
        ({}, both[1:], both),
        ({"category": "Home"}, both, both),
        ({"hidden": True}, both[1:], both[1:]),
        ({"hidden": False, "active": False}, both[1:], both[1:]),
        ({"active": True, "category": None}, both[1:], both),
    ]:
        shop.catalogue({"productId": "b", **change})
        for day in (shop.today, past.date()):
            shop.shows(home, date=day, category="Home")
            shop.shows(everything, date=day)


def test_catalogue_only_lists_a_product_once_it_is_catalogued(new_shop):
    shop = new_shop(catalogue_only="true").serve("aggregator", "api")
    shop.record([shop.act("view", product) for product in "ab"])
    shop.catalogue({"productId": "a"})
    shop.shows([("a", 0.1)])
    shop.job("aggregate", period="weekly")
    assert shop.sql("SELECT product_id FROM mv_product_rank_weekly") == (("a",),)
    shop.catalogue({"productId": "b"})
    shop.shows([("b", 0.1), ("a", 0.1)])


def test_boards_over_the_budget_leave_redis_but_live_ones_stay(new_shop):
    shop = new_shop(board_budget="250").serve("aggregator", "api")
    days = [shop.now - timedelta(100 + 10 * n) for n in range(6)]
    shop.record([shop.act("view", str(product), at) for product in range(100) for at in [shop.now, *days]])
    eventually(lambda: shop.job("rebuild"))
    for at in days:
        assert len(eventually(lambda at=at: shop.board(date=at.date()))) == 100

    def only_what_fits_is_held():
        assert shop.redis.exists(*(shop.daily_key(at.date()) for at in days)) == 2

    eventually(only_what_fits_is_held)
    assert shop.redis.zcard(shop.daily_key()) == 100 and shop.redis.ttl(shop.daily_key()) > 86400


def test_a_backlog_is_complete_until_just_before_its_oldest_unread_message():
    backlog, seen = Backlog("id"), []
    for probed_at, end, read_to in [(1, 5, 0), (2, 5, 5), (3, 9, 5), (4, 12, 5), (5, 12, 9), (6, 12, 12), (7, 12, 3)]:
        backlog.update(probed_at, end, read_to)
        seen.append(backlog.complete_until)
    assert seen == [None, 2, 2, 2, 3, 6, None]


def test_a_board_left_by_an_earlier_publisher_is_not_served_as_current(shop):
    shop.record([shop.act("view", product) for product in "ab"])
    shop.serve("aggregator", "api").job("rebuild", period="7d")
    shop.halt("aggregator")
    shop.catalogue({"productId": "a", "hidden": True})
    shop.serve("aggregator").job("rebuild", period="daily")
    assert eventually(lambda: shop.board(period="7d")) == [("b", 0.1)]


def test_a_full_redis_sheds_all_but_the_live_boards(new_shop, tmp_path):
    own = Stack(tmp_path / "home")
    own.up(["redis"])
    try:
        shop = new_shop(redis_url=own.url("redis"))
        past = shop.now - timedelta(100)
        shop.record([shop.act("view", f"{n:064}", past) for n in range(20_000)])
        shop.serve("aggregator", "api").job("rebuild", period="monthly", date=str(past.date()))
        shop.redis.config_set("maxmemory", shop.redis.info("memory")["used_memory"] - 500_000)
        shop.publishes(shop.record([shop.act("view", "still-live")]))
        shop.halt()
    finally:
        own.down(["redis"])
