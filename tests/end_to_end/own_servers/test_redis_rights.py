"""Every feature that uses Redis, as a user with only the documented rights."""

import re
from functools import partial
from pathlib import Path

import pytest

from loadtest.installation import eventually
from rankdeck import boards
from rankdeck.boards import snapshots
from rankdeck.doctor.redis import acl_rules
from tests.end_to_end.own_servers.redis_servers import HOST, Servers, admit, until

pytestmark = pytest.mark.servers

GRANTED = {rule[1:] for rule in acl_rules("ranking") if rule.startswith("+")}
SELDOM_SENT = {"zmscore"}  # only for a product that a board's read-back misses


def test_the_rights_cover_every_command_in_the_scripts():
    scripts = "".join(path.read_text() for path in Path(boards.__file__).parent.glob("*.lua"))
    named = {name.lower() for name in re.findall(r"'([A-Z]{3,})'", scripts)} - {"withscores", "count"}
    assert len(named) > 20 and named <= GRANTED


@pytest.fixture
def server(tmp_path):
    servers = Servers(tmp_path)
    yield servers.start("slowlog-log-slower-than 0", "slowlog-max-len 1000000")  # which then lists every command
    servers.stop()


def test_every_feature_works_and_every_script_declares_a_key(server, shop, examine, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_BYTES", 2 * snapshots.KEY_BYTES)
    admit(server, "shop", "secret", *acl_rules(shop.name))
    shop.configure(redis_url=f"redis://shop:secret@{HOST}:{server.port}/1")
    shop.stores.boards.reserve_prefix(shop.name)
    shop.record([shop.act("view", product) for product in "aabc"])
    shop.serve().catalogue(*({"productId": key, "category": "Home"} for key in "abc"))
    shop.api.call("PUT", "/admin/v1/shelves/home", {})

    def is_published(path, ids, query):
        items, meta = shop.api.get(f"/api/v1/{path}", **query)
        assert [item["productId"] for item in items] == list(ids) and meta["asOf"]

    for path, query in [
        ("rankings", {"period": "7d", "category": "Home"}),
        *(("rankings", {"cursor": "start", "period": period}) for period in ("daily", "weekly", "monthly")),
        ("products", {"ids": "a,c,b"}),
        ("shelves/home", {}),
        ("shelves/home", {"category": "Home"}),
    ]:
        eventually(partial(is_published, path, "acb", query))
    is_published("rankings", "b", {"cursor": shop.api.get("/api/v1/rankings", cursor="start", size=2).meta["next"]})
    shop.catalogue({"productId": "c", "hidden": True})
    eventually(lambda: is_published("rankings", "ab", {}))
    shop.api.call("PUT", "/admin/v1/shelves/other", {})
    shop.api.call("DELETE", "/admin/v1/shelves/home")
    until(lambda: "cmdstat_hdel" in server.info("commandstats"))
    assert shop.job("rebuild") and shop.job("drift-check")["result"]["drifted"] == 0
    report = examine(redis_url=shop.values["redis_url"], redis_prefix=shop.name)
    assert "has the rights" in report.at("ok", "redis")
    shop.halt()

    assert server.acl_log() == []
    sent = {name.removeprefix("cmdstat_") for name in server.info("commandstats")}
    assert GRANTED - sent <= SELDOM_SENT
    log = server.execute_command("SLOWLOG", "GET", -1, NEVER_DECODE=True)
    runs = [words for _, _, _, words, *_ in log if words[0] == b"EVALSHA"]
    assert runs and all(int(words[2]) > 0 for words in runs)
