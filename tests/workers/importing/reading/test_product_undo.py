import json

from rankdeck.ledger.catalogue import import_undo, product_store
from rankdeck.rules.catalogue.products import Product


def own(ledger):
    return {product.id: product for product in product_store.own_entries(ledger)}


def test_a_void_puts_back_each_field_that_nothing_has_changed_since(shop):
    ledger = shop.stores.ledger
    product_store.update(
        ledger, [{"id": "a", "name": "A", "price": 1, "category": "Old"}, {"id": "v", "parent_id": "p"}], "x"
    )
    start = list(product_store.everything(ledger))
    changes = [{"id": "a", "name": "B", "price": 2, "categories": ("New", "Sale")}, {"id": "v", "parent_id": "q"}]
    product_store.update(ledger, [*changes, {"id": "new", "name": "N"}, {"id": "kept", "name": "K"}], "x", import_id=1)
    product_store.update(ledger, [{"id": "a", "price": 3}, {"id": "kept", "hidden": True}], "x", import_id=2)
    imported = list(product_store.everything(ledger))

    assert import_undo.void(ledger, 1, 10, "x", dry_run=True) == 4
    assert list(product_store.everything(ledger)) == imported
    assert import_undo.void(ledger, 1, 11, "x") == import_undo.void(ledger, 1, 11, "x") == 4
    expected = Product("a", "A", category="Old", price=3), Product("kept", hidden=True), Product("v", parent_id="p")
    assert list(own(ledger).values()) == list(expected)
    assert import_undo.restore(ledger, 1, 11, "x") == 4
    assert list(product_store.everything(ledger)) == imported

    for job, import_id in enumerate((2, 1), 12):
        import_undo.void(ledger, import_id, job, "x")
    assert list(product_store.everything(ledger)) == start


def test_a_void_makes_no_second_level_of_variants(shop):
    ledger = shop.stores.ledger
    product_store.update(ledger, [{"id": "v", "parent_id": "p"}], "x")
    product_store.update(ledger, [{"id": "v", "parent_id": "q", "name": "V"}], "x", import_id=1)
    product_store.update(ledger, [{"id": "p", "parent_id": "q"}], "x")
    import_undo.void(ledger, 1, 10, "x")
    assert own(ledger)["v"] == Product("v", parent_id="q")


def test_a_short_sync_stops_a_forced_one_can_be_voided_and_events_add_no_entries_after_one(shop, tmp_path):
    def run(kind, rows, *flags):
        (tmp_path / "file.csv").write_text("\n".join([*rows, ""]))
        return shop.run("import", kind, "file.csv", "--json", *flags)

    def views(*products):
        rows = [f"view,{product},{shop.now.isoformat()},ARO" for product in products]
        return json.loads(run("events", ["type,sku,timestamp,brand", *rows]).stdout)["importId"]

    ledger = shop.serve("aggregator", "api").stores.ledger
    product_store.update(ledger, [{"id": str(n), "brand": "Aro" if n else None} for n in range(30)], "x")
    start, named = own(ledger), views("0", "new")
    assert [own(ledger)[key].brand for key in ("0", "new")] == ["Aro", "Aro"]
    shop.job("void", where={"importId": named})
    assert own(ledger) == start

    stopped = run("products", ["sku,name", "1,One"], "--sync")
    assert stopped.returncode == 2 and "--force" in stopped.stderr and own(ledger) == start
    synced = json.loads(run("products", ["sku,name", "1,One"], "--sync", "--force").stdout)
    assert synced["deactivated"] == 29
    views("deleted")
    assert "deleted" not in own(ledger)
    assert shop.job("void", where={"importId": synced["importId"]})["result"]["catalogue"] == 30
    assert own(ledger) == start and not ledger.head().catalogue_synced
