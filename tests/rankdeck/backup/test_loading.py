import gzip
import re

import pytest

from rankdeck.backup import loading, saving
from rankdeck.backup.dump_file import DumpFile
from rankdeck.backup.tables import Tables
from rankdeck.errors import RankdeckError
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.merchandising import shelves
from rankdeck.ledger.migrations import schema
from rankdeck.ledger.mysql.definition import SCHEMA_VERSION, table_definitions
from rankdeck.ledger.recording import record
from rankdeck.rules.shelves.definition import Shelf
from tests.rankdeck.backup.conftest import contents, views
from tests.rankdeck.backup.test_dump_file import RELEASE_1
from tests.shop import Shop


def load(shop, path, replace=True):
    return loading.load(shop.stores, path, replace, print)


def test_a_backup_comes_back_row_for_row_in_a_new_database(stack, shop, tmp_path):
    views(shop, 3, "셔츠 '\\;\n-- Dump completed")
    product_store.update(shop.stores.ledger, [{"id": "a", "name": "😀 \\! x;\r\n\0"}], "test")
    shelves.put(shop.stores.ledger, "home", Shelf(size=4), "test")
    assert shop.run("backup", "whole").returncode == 0
    with Shop(stack, tmp_path, timezone=shop.settings.timezone) as copy:
        assert "3 events" in copy.run("load-backup", "whole").stdout
        assert contents(copy) == contents(shop) and shelves.by_name(copy.stores.ledger) == {"home": Shelf(size=4)}


def test_the_first_release_s_dump_is_upgraded_and_other_tables_are_left_alone(new_shop):
    shop = new_shop(timezone="Asia/Seoul")
    views(shop, 1)
    shop.sql("CREATE TABLE shop_note (id INT PRIMARY KEY, note TEXT) SELECT 1 AS id, 'since changed' AS note")
    assert load(shop, RELEASE_1).version == 1
    shop.counts(schema_version=SCHEMA_VERSION, applied=3)
    after = contents(shop)
    assert after.keys() == {*table_definitions(), "shop_note"}
    assert after["shop_note"] == [{"id": 1, "note": "since changed"}]
    assert [(row["product_id"], row["views"]) for row in after["product_metrics_daily"]] == [(b"007", 2), (b"8", 0)]
    again = {"eventId": "a", "eventType": "view", "productId": "007", "occurredAt": "2026-04-13 10:30"}
    assert record(shop.stores.ledger, [shop.stores.stream_reader().read(again, shop.clock())]).duplicate == 1


def test_a_ledger_that_is_not_yet_upgraded_is_backed_up_and_replaced(shop, backup, tmp_path):
    shop.sql(f"DROP TABLE {', '.join(table_definitions())}")
    for statement in DumpFile(RELEASE_1).statements():
        shop.sql(statement.renamed("").decode())
    saving.save(shop.values["mysql_url"], tmp_path / "before-upgrade")
    saved = DumpFile(tmp_path / "before-upgrade")
    assert (saved.version, saved.tables) == (1, DumpFile(RELEASE_1).tables)
    load(shop, backup)
    assert contents(shop).keys() == table_definitions().keys()


def test_a_refused_load_changes_nothing(shop, backup, tmp_path):
    before, text = contents(shop), gzip.decompress(backup.read_bytes()).decode()
    head = f"`rankdeck_ledger` VALUES (1,{SCHEMA_VERSION},"
    refusals = {
        "schema 99": text.replace(head, "`rankdeck_ledger` VALUES (1,99,"),
        "backup counts in Asia/Tokyo": text.replace(shop.settings.timezone, "Asia/Tokyo"),
        "lacks kafka_offset": text.replace("`kafka_offset`", "`other`"),
        "mysql failed: ERROR": text.replace("`journal` VALUES (", "`journal` VALUES (("),
        "disagree": re.sub("INSERT INTO `journal`.*\n", "", text),
        "cut off": text[:-100],
    }
    for reason, spoiled in refusals.items():
        (tmp_path / "spoiled").write_text(spoiled)
        with pytest.raises(RankdeckError, match=reason):
            load(shop, tmp_path / "spoiled")
        assert contents(shop) == before
    with pytest.raises(RankdeckError, match=r"5 events.*--replace"):
        load(shop, backup, replace=False)
    assert contents(shop) == before


def test_another_program_s_table_of_the_same_name_is_not_replaced(shop, backup):
    shop.sql("DROP TABLE rankdeck_ledger")
    with pytest.raises(RankdeckError, match="another program's"):
        load(shop, backup)


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_a_load_interrupted_before_the_swap_leaves_the_ledger_and_is_finished_later(shop, backup, monkeypatch):
    before = contents(shop)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loading, "_swap", interrupt)
        load(shop, backup)
    assert {name: rows for name, rows in contents(shop).items() if name in before} == before
    load(shop, backup)
    shop.counts(applied=3)
    assert contents(shop).keys() == before.keys()


def test_a_load_interrupted_before_its_upgrade_is_finished_by_the_same_command(new_shop, monkeypatch):
    shop = new_shop(timezone="Asia/Seoul")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Tables, "drop_leftovers", lambda _: None)
        patch.setattr(schema, "migrate", interrupt)
        load(shop, RELEASE_1, replace=False)
    with pytest.raises(RankdeckError, match="rankdeck migrate"):
        views(shop, 1)
    load(shop, RELEASE_1, replace=False)
    assert contents(shop).keys() == table_definitions().keys()
    with pytest.raises(RankdeckError, match="--replace"):
        load(shop, RELEASE_1, replace=False)


def test_a_migration_waits_for_a_load(shop, backup, monkeypatch):
    shop.sql(f"DROP TABLE {', '.join(table_definitions())}")
    swap, created = loading._swap, []

    def migrate_first(*arguments):
        created.append(schema._migrate_if_free(shop.stores.ledger, print, print))
        swap(*arguments)

    monkeypatch.setattr(loading, "_swap", migrate_first)
    load(shop, backup)
    assert created == [False]


def test_running_processes_refuse_a_load_and_the_boards_follow_once_they_start_again(shop, tmp_path):
    streamed = shop.serve().emit([shop.act("view", "a")])
    shop.counts(applied=1)
    saving.save(shop.values["mysql_url"], tmp_path / "backup")
    streamed += shop.emit([shop.act("like", "b")])
    shop.agrees_with(streamed + views(shop, 2, "never in Kafka"))
    with pytest.raises(RankdeckError, match=r"stop the workers.*aggregator \(pid"):
        load(shop, tmp_path / "backup")
    shop.halt("worker", "aggregator")
    load(shop, tmp_path / "backup")
    shop.serve("worker", "aggregator").agrees_with(streamed)
    shop.counts(applied=2, duplicate=0)
