"""Whenever a live board is not moving, `asOf` and the problems say so."""

import asyncio
import logging
from datetime import timedelta
from operator import methodcaller

import pytest
import redis

from loadtest.installation import eventually
from rankdeck.boards.reader import NotPublished
from rankdeck.boards.writer import BoardWriter
from rankdeck.errors import RankdeckError
from rankdeck.ledger.merchandising import formulas
from rankdeck.rules.scoring.weights import Weights
from rankdeck.stack import Stack
from workers.aggregator.boards.published import PublishedBoard
from workers.aggregator.state.follower import JournalFollower

PRODUCTS = 3000


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    own = Stack(tmp_path_factory.mktemp("redis"))
    own.up(["redis"])
    yield own.url("redis")
    own.down(["redis"])


@pytest.fixture
def crowded(stepped, own_server, monkeypatch):
    """A Redis of its own, with four live boards of about 500 KB each."""
    (shop, publisher), send = stepped(redis_url=own_server), BoardWriter.send

    def send_and_sweep(*arguments):
        """Redis counts its scripts' garbage as used, and that may be two such boards' worth."""
        try:
            return send(*arguments)
        finally:
            shop.redis.eval("collectgarbage()", 0)

    monkeypatch.setattr(BoardWriter, "send", send_and_sweep)
    shop.record([shop.act("view", f"{n:064}") for n in range(PRODUCTS)])
    publisher.publish()
    yield shop, publisher
    with redis.Redis.from_url(own_server) as client:
        client.config_set("maxmemory", 0, "maxmemory-policy", "noeviction", "min-replicas-to-write", 0)


def leave_room(shop, boards):
    """Sets maxmemory to fit this many more boards, or fewer."""
    size = shop.redis.memory_usage(shop.daily_key(), samples=0)
    shop.redis.config_set("maxmemory", shop.redis.info("memory")["used_memory"] + int(boards * size))


def shows_a_new_like(shop, publisher, product, *periods):
    shop.record([shop.act("like", product)])
    boards = [publisher.board(period) for period in periods]
    publisher.until(lambda: all(publisher.score(board, product) for board in boards))


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize("cause", ["a restart", "new weights"])
def test_live_boards_are_rebuilt_in_a_redis_with_no_memory_for_a_draft(crowded, cause, caplog):
    shop, publisher = crowded
    leave_room(shop, 0.7)
    if cause == "a restart":
        publisher.restart()
    else:
        formulas.put(shop.stores.ledger, "default", Weights(view=1, like=2), "test")
    publisher.until(lambda: "maxmemory" in publisher.problems.get("redis-full", ""))
    shows_a_new_like(shop, publisher, "new", "hourly", "daily", "weekly", "monthly")
    publisher.until(lambda: not publisher.problems)
    assert publisher.clock() - publisher.reader.as_of() < 1
    assert len(warnings(caplog)) == 1


def test_the_live_boards_that_fit_keep_moving_and_the_rest_are_named(crowded, caplog):
    shop, publisher = crowded
    leave_room(shop, -0.5)
    shows_a_new_like(shop, publisher, "new", "daily", "hourly")
    for _ in range(70):
        publisher.step(1)
    publisher.until(
        lambda: "monthly" in publisher.problems["redis-full"] and publisher.score(publisher.board("daily"), "new")
    )
    shows_a_new_like(shop, publisher, "newer", "daily")
    assert publisher.clock() - publisher.reader.as_of() > 60
    assert publisher.clock() - publisher.reader.page(publisher.board("daily"), 0, 1).as_of < 1
    with pytest.raises(NotPublished) as missing:
        publisher.reader.page(publisher.board("7d"), 0, 1)
    assert not missing.value.publisher_alive  # so the API asks MySQL, and does not wait
    with pytest.raises(RankdeckError, match="no memory"):
        publisher.session.on_publisher(methodcaller("rebuild", publisher.board("7d")))
    assert len(warnings(caplog)) == 1

    shop.redis.config_set("maxmemory", 0)
    publisher.until(lambda: not publisher.problems)
    shows_a_new_like(shop, publisher, "newest", "monthly", "7d")


def test_what_an_earlier_publisher_left_is_evicted_for_the_live_boards(crowded):
    shop, publisher = crowded
    left = [publisher.board("7d", shop.today + timedelta(ahead)) for ahead in range(3)]
    publisher.publish(*left)
    leave_room(shop, -1)
    publisher.restart()
    shows_a_new_like(shop, publisher, "new", "hourly", "daily", "weekly", "monthly")
    assert not shop.redis.exists(*(shop.stores.boards.place(board).key for board in left))


def test_a_redis_that_evicts_live_boards_is_named_as_full(crowded):
    shop, publisher = crowded
    shop.redis.config_set("maxmemory-policy", "volatile-lru")
    leave_room(shop, -0.3)
    publisher.until(lambda: "redis-full" in publisher.problems)
    shows_a_new_like(shop, publisher, "new", "daily")


def test_a_redis_that_refuses_writes_is_named(crowded, caplog):
    shop, publisher = crowded
    shop.redis.config_set("min-replicas-to-write", 1)
    publisher.run(10)
    assert "replicas" in publisher.problems["publisher-blocked"]
    assert publisher.clock() - publisher.reader.as_of() > 9
    assert len(warnings(caplog)) == 1
    shop.redis.config_set("min-replicas-to-write", 0)
    shows_a_new_like(shop, publisher, "new", "daily")
    publisher.until(lambda: not publisher.problems)


def test_a_draft_that_keeps_failing_is_named_and_blocks_no_other(stepped, monkeypatch, caplog):
    shop, publisher = stepped()
    shop.record([shop.act("view", "1")])
    publisher.publish()
    honest, weekly = PublishedBoard.members, publisher.board("weekly")

    def careless(key, products):
        scores, arguments = honest(key, products)
        return scores, [0.5, *arguments[1:]] if key.board == weekly and arguments else arguments

    with monkeypatch.context() as broken:
        broken.setattr(PublishedBoard, "members", careless)
        publisher.restart()
        publisher.run(20)
        shows_a_new_like(shop, publisher, "new", "daily", "monthly", "7d")
        assert list(publisher.problems) == ["board-check-failed"]
        assert f"({weekly})" in publisher.problems["board-check-failed"]
        assert publisher.reader.as_of() is None
        assert publisher.clock() - publisher.reader.page(weekly, 0, 1).as_of > 19
        assert len(warnings(caplog)) == 1
    shows_a_new_like(shop, publisher, "newer", "weekly")
    publisher.until(lambda: publisher.reader.as_of() and not publisher.problems)


def test_a_long_build_is_named(stepped, monkeypatch, caplog):
    shop, publisher = stepped()
    shop.record([shop.act("view", "1")])
    honest, ready_at = JournalFollower.derive_or_recount, publisher.clock() + 40

    async def slow(follower, scoring):
        while publisher.clock() < ready_at:
            await asyncio.sleep(0)
        return await honest(follower, scoring)

    monkeypatch.setattr(JournalFollower, "derive_or_recount", slow)
    publisher.run(35)
    assert "daily" in publisher.problems["board-building"] and publisher.reader.as_of() is None
    publisher.until(lambda: publisher.reader.as_of() and not publisher.problems)
    assert len(warnings(caplog)) == 1


def test_status_lists_the_publishers_problems(new_shop, own_server):
    shop = new_shop(redis_url=own_server).serve("aggregator", "api")
    shop.publishes(shop.record([shop.act("view", "1")]))
    shop.redis.config_set("maxmemory", 1)

    def is_listed():
        assert any("Redis is out of memory" in problem for problem in shop.status()["problems"])

    try:
        eventually(is_listed)
    finally:
        shop.redis.config_set("maxmemory", 0)
