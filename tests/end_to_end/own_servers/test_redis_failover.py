"""Boards follow the primary: behind one address, under sentinels and in a cluster."""

from contextlib import closing

import pytest

from loadtest.installation import eventually
from rankdeck.boards import client, primary
from rankdeck.boards.server import BoardServer
from rankdeck.errors import StoreDown
from tests.end_to_end.own_servers.redis_servers import HOST, Endpoint, Servers, node_id, until
from tests.end_to_end.own_servers.secured import PIECES

pytestmark = pytest.mark.servers


@pytest.fixture
def own(tmp_path):
    servers = Servers(tmp_path)
    yield servers
    servers.stop()


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(client, "CONNECTION_SECONDS", 1)
    monkeypatch.setattr(primary, "ASK_AGAIN_SECONDS", 0.5)


def moves(shop, score, on):
    """Ten more views reach that server, and the API serves them from Redis."""
    shop.record([shop.act("view", "a") for _ in range(10)])
    key = f"{shop.stores.boards.prefix}:all:{shop.today:%Y%m%d}"
    until(lambda: on.zscore(key, "a") == score)

    def served():
        on.config_resetstat()
        assert shop.board() == [("a", score)]
        assert "cmdstat_zrevrange" in on.info("commandstats")

    eventually(served)


def write(boards):
    with boards.connection() as redis:
        return redis.set(f"{boards.prefix}:key", 1)


@pytest.mark.parametrize("fate", ["follows", "falls behind", "stays a primary", "goes silent"])
def test_boards_leave_a_replaced_server_that_keeps_its_connections(own, shop, hurried, caplog, fate):
    old = own.start()
    new = own.replica_of(old)
    with closing(Endpoint(old)) as endpoint:
        shop.configure(redis_url=endpoint.url)
        moves(shop.serve("aggregator", "api"), 1.0, on=old)
        caplog.clear()
        new.replicaof("NO", "ONE")
        endpoint.target = new
        if fate == "goes silent":
            endpoint.silence()
        elif fate != "stays a primary":
            old.replicaof(HOST, new.port if fate == "follows" else old.port)
        moves(shop, 2.0, on=new)
        shop.shows([("a", 2.0)], period="7d")
        assert caplog.text.count("Redis is unavailable") <= 2  # once by each of the two roles
        shop.halt()


REFUSALS = {
    "READONLY": lambda old: old.replicaof(HOST, old.port),
    "MASTERDOWN": lambda old: (
        old.config_set("replica-serve-stale-data", "no", "replica-read-only", "no"),
        old.replicaof(HOST, old.port),
    ),
    "NOREPLICAS": lambda old: old.config_set("min-replicas-to-write", 1),
    "BUSY": lambda old: (
        old.config_set("busy-reply-threshold", 1),
        old.connection_pool.get_connection().send_command("EVAL", "while true do end", 0),
    ),
    "LOADING": lambda old: (
        old.mset(dict.fromkeys(range(1000), "x" * 2000)),
        old.config_set("key-load-delay", 20_000, "loading-process-events-interval-bytes", 1024, "rdbcompression", "no"),
        old.connection_pool.get_connection().send_command("DEBUG", "RELOAD"),
    ),
}


@pytest.mark.parametrize("said", REFUSALS)
def test_a_refusal_is_logged_once_and_ends_the_connections(own, caplog, monkeypatch, said):
    monkeypatch.setattr(client, "CONNECTION_SECONDS", 3600)
    old, new = own.start("enable-debug-command yes"), own.start()
    with closing(Endpoint(old)) as endpoint:
        boards = BoardServer(endpoint.url, "ranking")
        write(boards)
        REFUSALS[said](old)
        for _ in range(3):
            with pytest.raises(StoreDown, match=said):
                for _ in range(10_000):  # until it has begun
                    write(boards)
        endpoint.target = new
        assert write(boards) and new.get("ranking:key") == "1"
    assert caplog.text.count("Redis is unavailable") == 1 and not boards.health.down


def assert_all_calls_work(boards):
    with boards.connection() as redis:
        key = f"{boards.prefix}:key"
        assert redis.pipeline(transaction=False).set(key, 7).get(key).execute() == [True, "7"]
        assert {key, boards.publisher} <= set(redis.scan_iter(f"{boards.prefix}:*"))
        assert redis.info("memory")["used_memory"] and redis.unlink(key)


def test_sentinels_are_followed_through_a_failover(own, shop, examine, hurried):
    url, pair, sentinels = own.with_sentinels(shop.name)
    old, new = pair
    for node in pair:
        node.connection_pool.disconnect()
        node.connection_pool.reset()
        node.connection_pool.connection_kwargs["db"] = 1
    shop.configure(redis_url=url)
    shop.stores.boards.reserve_prefix(shop.name)
    moves(shop.serve("aggregator", "api"), 1.0, on=old)
    report = examine(**shop.values)
    assert "3 of 3 sentinels" in report.at("ok") and report.at("problem", "redis") + report.at("warning", "redis") == ""
    mistakes = {"sentinel_password": url + "x", "sentinel monitor": url.replace("/boards/", "/other/")}
    for remedy, wrong in mistakes.items():
        report = examine(redis_url=wrong)
        assert remedy in report.at("problem") and not any(piece in report.text for piece in PIECES)

    sentinels[0].kill()
    old.kill()
    moves(shop, 2.0, on=new)
    assert_all_calls_work(shop.stores.boards)
    warnings = examine(redis_url=url, redis_prefix=shop.name).at("warning")
    assert f"cannot use the sentinel at {HOST}:{sentinels[0].port}" in warnings and "no replica" in warnings

    for sentinel in sentinels:
        sentinel.kill()
    shop.stores.boards.primary.invalidate()
    assert write(shop.stores.boards)
    moves(shop, 3.0, on=new)
    assert new.acl_log() == []
    shop.halt()


def test_a_cluster_is_followed_through_a_failover_and_a_move_of_the_slot(own, shop, examine, hurried):
    url, (old, new), others = own.as_cluster(shop.name)
    shop.configure(redis_url=url)
    boards = shop.stores.boards
    boards.reserve_prefix(shop.name)
    moves(shop.serve("aggregator", "api"), 1.0, on=old)
    report = examine(**shop.values)
    assert (
        f"{{{shop.name}}}:*" in report.at("ok") and report.at("problem", "redis") + report.at("warning", "redis") == ""
    )
    assert "redis+cluster://" in examine(redis_url=url.replace("+cluster", "")).at("problem")

    old.kill()  # the only node that the URL names
    until(lambda: new.info()["role"] == "master" and "cluster_state:ok" in new.execute_command("CLUSTER", "INFO"))
    moves(shop, 2.0, on=new)
    eventually(lambda: assert_all_calls_work(boards))
    assert shop.job("drift-check")["result"]["drifted"] == 0
    assert new.acl_log() == []

    heir, slot = others[0], boards.primary.slot
    heir.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", node_id(new))
    new.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", node_id(heir))
    while keys := new.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 100):
        new.migrate(HOST, heir.port, keys, 0, 5000)
    heir.execute_command("CLUSTER", "SETSLOT", slot, "NODE", node_id(heir))
    moves(shop, 3.0, on=heir)
    shop.halt()
