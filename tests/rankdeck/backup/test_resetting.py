import os
import pty
import time

import pytest

from rankdeck.backup import heartbeat_check, resetting
from rankdeck.errors import RankdeckError
from rankdeck.ledger.mysql.definition import table_definitions
from rankdeck.ledger.ops.heartbeats import Heartbeat
from tests.rankdeck.backup.conftest import contents, views


def reset(shop):
    resetting.reset(shop.stores, lambda _: None)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/London"])
def test_a_wrong_zone_is_left_behind_under_either_setting(new_shop, zone):
    shop = new_shop(timezone="Asia/Tokyo")
    views(shop, 2)
    shop.configure(timezone=zone)
    reset(shop)
    shop.configure(timezone="Europe/London")
    views(shop, 1)
    shop.counts(applied=1, timezone="Europe/London")


def test_only_this_installation_s_tables_and_keys_go(shop):
    name = shop.name
    views(shop, 2)
    shop.sql("CREATE TABLE shop_note (id INT PRIMARY KEY) SELECT 1 AS id")
    shop.redis.zadd(shop.daily_key(), {"a": 1})
    shop.redis.hset(f"{name}:eu:publisher", "database", "europe")
    others = {f"{name}:eu:all:20260413": "1", f"{name}2:all:20260413": "1"}
    shop.redis.mset(others)
    try:
        reset(shop)
        assert set(shop.redis.scan_iter(f"{name}*", 5000)) == {*others, f"{name}:eu:publisher", f"{name}:publisher"}
    finally:
        shop.redis.unlink(*others)
    after = contents(shop)
    assert after.keys() == {*table_definitions(), "shop_note"} and after["shop_note"] == [{"id": 1}]
    shop.counts(applied=0)


def test_another_installation_s_prefix_and_a_newer_ledger_are_refused(shop):
    views(shop, 2)
    shop.redis.hset(shop.stores.boards.publisher, "database", "other")
    with pytest.raises(RankdeckError, match="belong to database 'other'"):
        reset(shop)
    shop.sql("UPDATE rankdeck_ledger SET schema_version = 99")
    with pytest.raises(RankdeckError, match="schema 99"):
        reset(shop)
    assert shop.sql("SELECT applied FROM rankdeck_ledger") == ((2,),)


def test_a_script_needs_yes_and_a_terminal_is_asked(shop):
    views(shop, 2)
    refused = shop.run("reset", input="y\n")
    assert refused.returncode == 2 and "--yes" in refused.stderr
    for answer, status, left in [(b"\n", 2, 2), (b"y\n", 0, 0)]:
        ours, terminal = pty.openpty()
        os.write(ours, answer)
        done = shop.run("reset", capture_output=False, stdin=terminal, stdout=terminal, stderr=terminal)
        shown = os.read(ours, 10_000)
        os.close(ours), os.close(terminal)
        assert done.returncode == status and b"2 events" in shown
        shop.counts(applied=left)


def test_a_live_process_blocks_a_reset_and_a_killed_one_does_not(shop, monkeypatch):
    views(shop, 2)
    Heartbeat(shop.stores.ledger, "worker").beat()
    with monkeypatch.context() as patch, pytest.raises(RankdeckError, match="stop the workers"):
        patch.setattr(time, "sleep", lambda _: shop.sql("UPDATE process_report SET seen_at = NOW(6)"))
        reset(shop)
    shop.counts(applied=2)
    monkeypatch.setattr(heartbeat_check, "ALIVE_SECONDS", 1)
    reset(shop)
    shop.counts(applied=0)
