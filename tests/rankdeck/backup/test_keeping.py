"""What outlives a reset and a loaded backup."""

from decimal import Decimal

import pytest

from rankdeck.backup import resetting, saving
from rankdeck.errors import RankdeckError
from rankdeck.ledger.abuse import blocks
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.merchandising import formulas, shelves
from rankdeck.ledger.migrations import schema
from rankdeck.ledger.mysql.definition import table_definitions
from rankdeck.ledger.ops import preserved
from rankdeck.ledger.ops import shop as settings
from rankdeck.rules.scoring.presets import ACTIVITY
from rankdeck.rules.scoring.weights import Weights
from rankdeck.rules.shelves.definition import Shelf
from rankdeck.rules.shop import Shop
from tests.rankdeck.backup.conftest import contents, views
from tests.rankdeck.backup.test_dump_file import RELEASE_1
from tests.rankdeck.backup.test_loading import interrupt, load

MADE = {
    "a catalogue": lambda ledger: product_store.update(ledger, [{"id": "a", "name": "Tote"}], "test"),
    "formulas": lambda ledger: formulas.put(ledger, "units", Weights(unit=1), "test"),
    "shelves": lambda ledger: shelves.put(ledger, "home", Shelf(size=4), "test"),
}


def block_and_erase(shop):
    blocks.block(shop.stores.ledger, "bot", "test")
    shop.sql("INSERT INTO erased_user VALUES (%s, %s, 'forgotten-1', 1, FALSE)", b"h" * 16, b"k" * 16)


def assert_still_blocked_and_erased(shop):
    shop.configure()  # as a process that starts now
    shop.stores.migrate_ledger()
    applied = shop.stores.ledger.head().applied
    shop.record([shop.act("view", "a", user="bot")])
    shop.counts(0, applied=applied)
    assert shop.sql("SELECT stand_in FROM erased_user") == (("forgotten-1",),)


def test_counts_only_keeps_what_users_made_and_frees_the_zone_and_currency(new_shop, monkeypatch):
    shop = new_shop(as_installed=True)
    ledger, changes = shop.stores.ledger, {"currency": "EUR", "rates": {"JPY": Decimal(1)}, "public_scores": True}
    settings.update(ledger, changes | {"timezone": "Asia/Tokyo"}, "test")
    for make in MADE.values():
        make(ledger)
    formulas.put(ledger, "default", ACTIVITY, "test")
    shop.sql("UPDATE rankdeck_ledger SET catalogue_synced = TRUE")
    views(shop, 2)
    before = contents(shop)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(preserved, "restore_preserved", interrupt)
        resetting.reset(shop.stores, lambda _: None, counts_only=True)
    assert "timezone=" in shop.run("reset", "--yes", "--counts-only").stdout
    after = contents(shop)
    assert after.keys() == table_definitions().keys() and not after["event_batch"]
    assert all(after[name] == before[name] != [] for name in ("catalogue_product", "formula_version", "shelf_version"))
    assert after["audit_entry"][:-1] == before["audit_entry"]
    shop.counts(0, applied=0, catalogue_synced=True)
    assert shop.stores.read_shop() == Shop(public_scores=True)


@pytest.mark.parametrize("interrupted", [False, True])
def test_blocks_and_erasures_outlive_a_reset(shop, monkeypatch, interrupted):
    block_and_erase(shop)
    MADE["a catalogue"](shop.stores.ledger)
    with monkeypatch.context() as patch:
        if interrupted:
            patch.setattr(schema, "migrate", lambda _: None)
        resetting.reset(shop.stores, lambda _: None)
    assert_still_blocked_and_erased(shop)
    assert not shop.sql("SELECT 1 FROM catalogue_product") and not shop.sql("SELECT 1 FROM operator_job")


@pytest.mark.parametrize("interrupted", [False, True])
def test_blocks_and_erasures_outlive_a_load_and_are_applied_to_the_backup(new_shop, monkeypatch, interrupted):
    shop = new_shop(timezone="Asia/Seoul")
    block_and_erase(shop)
    if interrupted:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(schema, "migrate", interrupt)
            load(shop, RELEASE_1)
    else:
        load(shop, RELEASE_1)
    assert_still_blocked_and_erased(shop)
    queued = shop.sql("SELECT kind, params FROM operator_job WHERE requested_by = %s ORDER BY id", preserved.ACTOR)
    assert queued == (("void", '{"where":{"userId":"bot"}}'), ("forget", '{"erased":true}'))


def test_a_load_needs_replace_for_anything_that_a_user_made(shop, tmp_path):
    saving.save(shop.values["mysql_url"], tmp_path / "empty")
    for about, make in MADE.items():
        load(shop, tmp_path / "empty", replace=about != "a catalogue")
        make(shop.stores.ledger)
        with pytest.raises(RankdeckError, match=f"with {about}.*--replace"):
            load(shop, tmp_path / "empty", replace=False)
