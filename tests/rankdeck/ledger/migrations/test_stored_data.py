"""What a release stored opens whole."""

import inspect
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count
from pathlib import Path

import msgspec
import pytest

from loadtest.installation import eventually
from loadtest.recount import Act
from rankdeck.boards.reader import BoardReader, NotPublished
from rankdeck.errors import RankdeckError, StoreDown
from rankdeck.ledger import journal
from rankdeck.ledger.counts import folding
from rankdeck.ledger.ingest import event_packing
from rankdeck.ledger.migrations import schema
from rankdeck.ledger.migrations.steps import MIGRATIONS
from rankdeck.ledger.mysql import blobs
from rankdeck.ledger.mysql.definition import SCHEMA_VERSION
from rankdeck.ledger.ops import imports
from rankdeck.ledger.ops.heartbeats import Heartbeat, Lease
from rankdeck.rules.counting.counts import COLUMNS
from rankdeck.rules.scoring.boards import Board
from rankdeck.rules.scoring.periods import Span
from rankdeck.stores import Stores

# What a process of release 1 asks before every transaction, to lead, and before it joins the consumer group.
OLD_TRANSACTION = "SELECT 1 FROM rankdeck_ledger WHERE position = (SELECT MAX(position) FROM journal)"
OLD_LEASE = "SELECT 1 FROM publisher_lease WHERE owner = %s OR expires_at < NOW(6)"
OLD_HEARTBEAT = "SELECT 1 FROM process_heartbeat"


def tables_of(shop):
    created = (shop.sql(f"SHOW CREATE TABLE {table}")[0] for table in schema.existing_tables(shop.stores.ledger))
    return {
        name: re.sub(r" AUTO_INCREMENT=\d+| CHARACTER SET utf8mb4| /\*!50100 TABLESPACE `innodb_system` \*/", "", text)
        for name, text in created
    }


def is_whole(shop):
    """Checks the migrated ledger, without starting any role."""
    shop.counts(0, applied=46, rejected=1, remembered=6, schema_version=SCHEMA_VERSION, upgrading=None)
    shop.record([Act(name, "view", "7", shop.now) for name in ("imported", "like-0", "unfolded", "bot-0")])
    shop.counts(0, applied=47, duplicate=3)
    return True


def test_there_is_a_migration_to_every_version():
    assert list(MIGRATIONS) == list(range(2, SCHEMA_VERSION + 1))


def test_an_upgraded_schema_equals_a_fresh_one(old_shop, shop):
    done = old_shop.run("migrate")
    assert f"upgraded from schema 1 to {SCHEMA_VERSION}" in done.stdout and "Upgrade: Stopping" in done.stderr
    assert tables_of(old_shop) == tables_of(shop)
    assert "up to date" in old_shop.run("migrate").stdout


def test_a_ledger_of_release_1_opens_whole(old_shop):
    shop, yesterday = old_shop, old_shop.today - timedelta(1)
    shop.stores.migrate_ledger()
    shop.configure(event_types="WISHED=like")
    shop.serve("aggregator", "api")

    assert shop.await_job(2)["result"]["rate"] == 0.5  # it was queued
    shop.shows([("4", 2.1), ("1", 0.875), ("2", 0.6)])  # 4 was not folded yet, and 9 is hidden
    shop.shows([("1", 2.0)], formula="units", date=yesterday)
    assert shop.api.get("/api/v1/products/1").data["productName"] == "린넨 셔츠"
    assert shop.api.get("/admin/v1/events/imported").data["importId"] == 1
    assert shop.api.get("/admin/v1/events/like-2").data["offset"] == 2
    changes = [change["action"] for change in shop.api.get("/admin/v1/audit").data]
    assert changes[-4:] == ["carry-over", "void", "set-formula", "update-products"]

    shop.record([Act(name, "view", "7", shop.now) for name in ("imported", "like-0", "unfolded")])
    shop.counts(0, applied=46, duplicate=3, rejected=1)
    assert shop.job("restore", jobId=1)["result"] == {"events": 40, "resent": 0}
    assert shop.job("replay-dead-letters")["result"]["applied"] == 1
    assert shop.job("void", where={"importId": 1})["result"]["events"] == 1
    folding.fold_all(shop.stores.ledger)
    shop.job("rebuild")
    shop.shows([("3", 4.0), ("4", 2.1), ("2", 0.6), ("5", 0.2)])


def test_the_people_in_kept_events_are_computed_and_not_counted_again(old_shop):
    shop, ledger = old_shop, old_shop.stores.ledger
    shop.stores.migrate_ledger()
    shop.record([shop.act("like", "2"), shop.act("cart", "2"), shop.act("order", "4", user="ann")])
    assert shop.serve("aggregator", "api").await_job(3)["result"] == {"events": 6}
    folding.fold_all(ledger)
    for table in ("product_metric_hourly", "product_metrics_daily"):
        people = shop.sql(f"SELECT product_id, visitors, likers, carters, buyers FROM {table} WHERE visitors")
        # The bot's views of 3 had been voided, and all who name nobody are one person.
        assert sorted(people) == [(b"1", 1, 0, 0, 1), (b"2", 1, 1, 1, 0), (b"4", 2, 0, 0, 2), (b"9", 1, 1, 0, 0)]
    sums = "SELECT metric_hour, SUM(views), SUM(carts), SUM(order_lines), SUM(units), SUM(revenue) FROM {} GROUP BY 1"
    assert sorted(shop.sql(sums.format("shop_metric_hourly"))) == sorted(shop.sql(sums.format("product_metric_hourly")))


def test_what_release_1_stored_is_exempt_from_the_bounds_until_an_operator_says_otherwise(old_shop):
    old_shop.stores.migrate_ledger()
    for table, column in (("dead_letter", "rejected_at"), ("audit_entry", "changed_at")):
        old_shop.sql(f"UPDATE {table} SET {column} = '2020-01-01'")
    old_shop.serve("aggregator", "api")
    results = [old_shop.job("purge", **asked)["result"] for asked in ({}, {"beforeUpgrade": True})]
    assert results[0]["deadLetters"] == results[0]["auditEntries"] == 0
    assert (results[1]["deadLetters"], results[1]["auditEntries"], old_shop.status()["deadLetters"]) == (1, 4, 0)


def test_an_upgrade_that_is_interrupted_again_and_again_is_finished(old_shop, shop, monkeypatch):
    """Each run gets one change further than the last, and loses the reply to that one."""
    ledger, done = old_shop.stores.ledger, set()
    execute = ledger.execute_sql

    def dies_after_each_new_change(sql, *arguments):
        cursor = execute(sql, *arguments)
        shape = re.sub(r"(VALUES|WHERE).*", "", sql, flags=re.DOTALL)
        change = (last[0], shape) if sql == "COMMIT" else shape
        if not sql.startswith(("SELECT", "SET", "SHOW", "START")):
            last[0] = shape
            if change not in done:
                done.add(change)
                raise StoreDown("the connection was lost")
        return cursor

    last = [""]
    monkeypatch.setattr(ledger, "execute_sql", dies_after_each_new_change)
    for runs in count(1):  # noqa: B007
        try:
            old_shop.stores.migrate_ledger()
            break
        except StoreDown:
            ledger.disconnect()
    monkeypatch.undo()
    assert runs > 6 and tables_of(old_shop) == tables_of(shop) and is_whole(old_shop)


def test_concurrent_upgrades_run_each_migration_once(old_shop, shop):
    with ThreadPoolExecutor() as pool:
        changed = list(pool.map(lambda _: Stores(old_shop.settings, old_shop.clock).migrate_ledger(), range(4)))
    assert sorted(changed) == [False, False, False, True]
    assert tables_of(old_shop) == tables_of(shop) and is_whole(old_shop)


def test_release_1_can_neither_write_nor_lead_afterwards(old_shop):
    ((owner,),) = old_shop.sql("SELECT owner FROM publisher_lease")
    assert old_shop.sql(OLD_TRANSACTION) and old_shop.sql(OLD_LEASE, owner)
    old_shop.stores.migrate_ledger()
    lease = Lease(old_shop.stores.ledger)
    assert lease.hold()
    lease.release()
    old_shop.record([old_shop.act("view", "1")])
    assert not old_shop.sql(OLD_TRANSACTION) and not old_shop.sql(OLD_LEASE, owner)
    with pytest.raises(StoreDown):
        old_shop.sql(OLD_HEARTBEAT)


def test_without_the_rights_an_upgrade_names_them_and_stops_nothing(old_shop, shop):
    user = f"{old_shop.name}@'127.0.0.1'"
    shop.sql(f"CREATE USER {user} IDENTIFIED BY 'secret'")
    try:
        shop.sql(f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON {old_shop.name}.* TO {user}")
        old_shop.configure(mysql_url=f"mysql://{old_shop.name}:secret@{old_shop.values['mysql_url'].split('@')[1]}")
        with pytest.raises(RankdeckError, match="GRANT ALTER, DROP"):
            old_shop.stores.migrate_ledger()
        assert old_shop.sql(OLD_TRANSACTION) and old_shop.sql(OLD_HEARTBEAT) == ()
        shop.sql(f"GRANT {', '.join(schema.UPGRADE_RIGHTS)} ON {old_shop.name}.* TO {user}")
        old_shop.stores.ledger.disconnect()
        assert old_shop.stores.migrate_ledger() and is_whole(old_shop)
    finally:
        shop.sql(f"DROP USER {user}")


@pytest.mark.parametrize("state", ["schema_version = schema_version + 1", "upgrading = '{\"version\": 99}'"])
def test_this_release_stops_writing_when_a_later_one_upgrades(shop, state):
    ledger = shop.stores.ledger
    shop.record([shop.act("view", "1")])
    shop.sql(f"UPDATE rankdeck_ledger SET {state}")
    for write in (
        lambda: shop.record([shop.act("view", "1")]),
        lambda: folding.fold_if_due(ledger, multiplier=0),
        lambda: imports.start(ledger, ["a.csv"]),
        Lease(ledger).hold,
        Heartbeat(ledger, "worker").beat,
    ):
        with pytest.raises(StoreDown, match="upgrade"):
            write()


def test_a_long_migration_waits_for_writers_shows_progress_and_resumes_while_boards_are_served(shop, monkeypatch):
    shop.record([shop.act("like", "1")])
    shop.serve("aggregator", "api").job("rebuild")
    seen, said, writer = [], [], shop.stores.new_ledger()

    def move_data(migration):
        """Moving data"""
        for part in range(migration.checkpoint or 0, 4):
            seen.append((part, shop.board()))
            migration.report((part + 1) / 4, part + 1)
            if len(seen) == 2:
                raise StoreDown("the connection was lost")

    def migration():
        eventually(lambda: schema.migrate(Stores(shop.settings).ledger, on_progress=lambda *line: said.append(line)))

    def waits():
        assert any("open transactions" in description for description, _ in said) and not seen

    monkeypatch.setitem(MIGRATIONS, SCHEMA_VERSION + 1, move_data)
    monkeypatch.setattr(schema, "SCHEMA_VERSION", SCHEMA_VERSION + 1)
    monkeypatch.setattr(schema, "DDL_WAIT_SECONDS", 1)
    with writer.writing():
        (upgrader := threading.Thread(target=migration)).start()
        eventually(waits)
        assert shop.record([shop.act("view", "1", shop.now - timedelta(90))])  # while it waits, it stops nobody
    upgrader.join()
    assert seen == [(part, [("1", 0.2)]) for part in range(4)] and ("Moving data", 0.75) in said


def test_another_releases_unfinished_ledger_is_not_taken_for_this_ones(old_shop):
    old_shop.sql("DELETE FROM rankdeck_ledger")
    with pytest.raises(RankdeckError, match="another release"):
        old_shop.stores.migrate_ledger()


def test_a_journal_entry_is_read_by_the_names_of_its_counts(shop):
    ledger, start = shop.stores.ledger, journal.latest(shop.stores.ledger)
    shop.record([shop.act("view", "1")])

    def read_as(columns, counts):
        body = blobs.seal(journal.FORMAT, msgspec.json.encode((columns, {"counts": {5: {"1": counts}}})))
        shop.sql("UPDATE journal SET body = %s WHERE position = 1", body)
        return next(journal.after(ledger, start, 1))[1].counts[5]["1"]

    assert read_as(["likes", "views"], [3, 4]) == [4, 3, *[0] * (len(COLUMNS) - 2)]
    with pytest.raises(StoreDown, match="upgrade"):
        read_as(["views", "shares"], [3, 4])


def test_a_blob_of_a_later_format_is_not_guessed_at():
    with pytest.raises(StoreDown, match="newer"):
        event_packing.unpack(blobs.seal(event_packing.OF_COLUMNS + 1, msgspec.msgpack.encode([])))


def test_a_board_of_another_format_is_a_missing_board(shop, monkeypatch):
    shop.serve("aggregator").publishes(shop.record([shop.act("like", "1")]))
    shop.halt()
    board = Board(Span("daily", shop.today))
    assert BoardReader(shop.stores.boards).page(board, 0, 1).total == 1
    monkeypatch.setattr("rankdeck.boards.reader.FORMAT", 99)
    with pytest.raises(NotPublished):
        BoardReader(shop.stores.boards).page(board, 0, 1)


def test_the_migrations_use_none_of_the_code_that_later_releases_may_change():
    source = "".join(
        path.read_text() for path in Path(inspect.getfile(MIGRATIONS[2])).parent.glob("*.py") if path.stem != "schema"
    )
    imported = set(re.findall(r"^from (rankdeck\S*) import", source, re.M))
    assert {name for name in imported if ".migrations." not in name} == {
        "rankdeck.errors",
        "rankdeck.ledger.mysql.database",
    }
