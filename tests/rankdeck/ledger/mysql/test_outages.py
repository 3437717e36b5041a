"""The failures of a managed MySQL."""

import gc
import logging
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from loadtest.endpoint import Endpoint
from loadtest.installation import eventually
from rankdeck.errors import StoreDown
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.dedupe import lsm_runs
from rankdeck.ledger.mysql import connection, database
from rankdeck.runtime.lifecycle import in_background
from rankdeck.stack import Stack
from workers.aggregator import aggregator
from workers.aggregator.publisher import Publisher


@pytest.fixture
def endpoint(shop, monkeypatch):
    monkeypatch.setattr(database, "TIMEOUT_SECONDS", 3)
    monkeypatch.setattr(connection, "LOGIN_TIMEOUT_SECONDS", 2)
    url = shop.values["mysql_url"]
    with Endpoint(port := urlsplit(url).port) as front:
        shop.configure(mysql_url=url.replace(f":{port}/", f":{front.port}/"))
        yield front
        shop.halt()


@pytest.fixture(scope="module")
def own_mysql(tmp_path_factory):
    servers = Stack(tmp_path_factory.mktemp("mysql"))
    servers.up(["mysql"])
    yield servers.url("mysql")
    servers.down(["mysql"])


@pytest.fixture
def plain_user(shop, own_mysql):
    """Moves the shop to a server of its own, as a user without special rights. Returns the administrator's `sql`."""
    shop.configure(mysql_url=own_mysql)
    administrator = shop.stores.ledger
    administrator.execute_sql(f"CREATE USER {shop.name} IDENTIFIED BY 'secret'")
    administrator.execute_sql(f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON {shop.name}.* TO {shop.name}")
    shop.configure(mysql_url=f"mysql://{shop.name}:secret@127.0.0.1:{urlsplit(own_mysql).port}/{shop.name}")
    return administrator.execute_sql


def names(shop, *codes):
    def check():
        status = shop.status()
        assert tuple(status["problemCodes"]) == codes, status["problems"]
        return status

    return eventually(check)


def test_counting_resumes_when_every_connection_goes_silent(shop, endpoint):
    acts = shop.serve().emit([shop.act("like", "1")])
    shop.agrees_with(acts)
    endpoint.silence()
    shop.agrees_with(acts + shop.emit([shop.act("like", "2")]), 60)
    assert shop.job("drift-check")["result"]["drifted"] == 0


def test_a_long_statement_is_waited_for_until_another_finds_the_server_silent(shop, endpoint):
    ledger = shop.stores.ledger
    assert list(ledger.stream("SELECT SLEEP(4)")) == [(0,)]

    def is_running():
        assert shop.sql("SELECT 1 FROM information_schema.processlist WHERE info = 'SELECT SLEEP(31)'")

    with ThreadPoolExecutor(1) as pool:
        long_sum = pool.submit(lambda: list(ledger.stream("SELECT SLEEP(31)")))
        eventually(is_running)
        endpoint.silence()
        eventually(lambda: shop.sql("SELECT 1"))
        assert isinstance(long_sum.exception(20), StoreDown)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_scan_may_take_long_but_ends_when_its_rows_stop_coming(shop, endpoint):
    # Each row is too large to wait in MySQL's buffer, but for its end.
    rows = " UNION ALL ".join(["SELECT SLEEP(0.5), REPEAT('x', 100000)"] * 9)
    assert len(list(shop.stores.ledger.scan(rows))) == 9
    next(scan := shop.stores.ledger.scan(rows))
    endpoint.silence()
    with pytest.raises(StoreDown):
        list(scan)
    gc.collect()


@pytest.mark.parametrize(
    "read",
    [
        partial(lsm_runs.read_filters, sizes={1: 8}),
        partial(lsm_runs.read_whole, run=SimpleNamespace(id=1, pages=1, key_count=1)),
        product_store.parents,
    ],
)
def test_a_worker_or_an_import_needs_no_other_connection_to_find_the_server_silent(shop, endpoint, read):
    def read_into_silence():
        with shop.stores.ledger.snapshot():
            endpoint.silence()
            read(shop.stores.ledger)

    assert isinstance(ThreadPoolExecutor(1).submit(read_into_silence).exception(20), StoreDown)


def test_a_publisher_that_is_stuck_loses_the_lead(shop, monkeypatch):
    acts = shop.record([shop.act("like", "1")])
    shop.serve("aggregator").publishes(acts)
    stuck, step, freed, caught = shop.aggregator.session, Publisher.step, threading.Event(), threading.Event()

    def step_unless_stuck(publisher):
        if publisher.builder is stuck.builder:
            caught.set()
            freed.wait()
        step(publisher)

    monkeypatch.setattr(aggregator, "STUCK_SECONDS", 2)
    monkeypatch.setattr("rankdeck.ledger.ops.heartbeats.LEASE_SECONDS", 2)
    monkeypatch.setattr(Publisher, "step", step_unless_stuck)
    assert caught.wait(30)
    shop.publishes(acts + shop.record([shop.act("like", "2")]))
    freed.set()
    assert shop.aggregator.session is not stuck


@pytest.mark.parametrize(
    "setting, code, cause",
    [("read_only", "mysql-read-only", "--read-only"), ("offline_mode", "mysql-offline", "offline mode")],
)
def test_a_mysql_that_refuses_is_named_logged_once_and_waited_for(shop, plain_user, caplog, setting, code, cause):
    acts = shop.prepare().serve().emit([shop.act("like", "1")])
    shop.agrees_with(acts)
    shop.hold_schedule()
    caplog.clear()
    plain_user(f"SET GLOBAL {setting} = ON")
    try:
        acts += shop.emit([shop.act("like", "2")])
        status = names(shop, code)
        assert status["stores"]["mysql"] == "down" and cause in status["problems"][0]
        assert shop.board() == [("1", 0.2)]
        http, operator = shop.app.test_client(), {"Authorization": f"Bearer {shop.values['operator_token']}"}
        assert http.post("/admin/v1/jobs", json={"kind": "purge"}, headers=operator).status_code == 503

        def is_a_metric():  # a thread's first use of a connection that MySQL has closed tells only that
            assert f'rankdeck_problem{{code="{code}"}} 1' in http.get("/metrics", headers=operator).text

        eventually(is_a_metric)
    finally:
        plain_user(f"SET GLOBAL {setting} = OFF")
    shop.agrees_with(acts)
    names(shop)
    assert caplog.text.count("MySQL is unavailable") == 3  # once by each role
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_a_table_that_is_full_is_named_and_waited_for(shop, plain_user):
    shop.prepare()
    full = "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'"
    plain_user(f"CREATE TRIGGER {shop.name}.no_room BEFORE INSERT ON {shop.name}.event_batch FOR EACH ROW {full}")
    acts = shop.serve().emit([shop.act("like", "1")])

    def named():
        assert "mysql-full" in shop.status()["problemCodes"]

    eventually(named)
    plain_user(f"DROP TRIGGER {shop.name}.no_room")
    shop.agrees_with(acts)


def test_the_session_sets_what_it_needs(shop, plain_user):
    hostile = {
        "sql_safe_updates": 1,
        "sql_select_limit": 1,
        "max_join_size": 1,
        "max_execution_time": 1,
        "autocommit": 0,
    }
    hostile |= {"completion_type": 2, "sql_mode": "'ANSI,NO_BACKSLASH_ESCAPES'", "sql_require_primary_key": 1}
    plain_user("SET " + ", ".join(f"GLOBAL {name} = {value}" for name, value in hostile.items()))
    try:
        acts = shop.prepare().serve().emit([shop.act("like", product) for product in ("1", "it's \\")])
        shop.agrees_with(acts)
        for kind in ("aggregate", "purge", "drift-check"):
            shop.job(kind)
        assert shop.job("void", where={"productId": "1"})["result"]["events"] == 1
    finally:
        plain_user("SET " + ", ".join(f"GLOBAL {name} = DEFAULT" for name in hostile))


def test_a_proxy_without_a_backend_is_named(shop):
    """A fake server that answers with ProxySQL's error."""
    refusal = b"\xff" + struct.pack("<H", 9001) + b"#HY000Max connect timeout reached while reaching hostgroup 0"

    def refuse():
        with suppress(OSError):
            while True:
                with proxy.accept()[0] as client:
                    client.sendall(struct.pack("<I", len(refusal)) + refusal)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        in_background(refuse)
        shop.configure(mysql_url=f"mysql://u:p@127.0.0.1:{proxy.getsockname()[1]}/x")
        assert "hostgroup" in names(shop.serve("api"), "mysql-proxy")["problems"][0]
        proxy.shutdown(socket.SHUT_RDWR)
