import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from console.client import Refused
from loadtest.installation import eventually
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import folding
from rankdeck.rules.catalogue.products import Product


def viewed(shop, at=None, **views):
    shop.record([shop.act("view", product, at) for product, count in views.items() for _ in range(count)])


def under(parent, *variants):
    return [{"productId": variant, "parentId": parent} for variant in variants]


def refusal(shop, *patches):
    answer = shop.app.test_client().patch(
        "/admin/v1/products", json=patches, headers={"Authorization": f"Bearer {shop.settings.operator_token}"}
    )
    assert answer.status_code == 400
    return answer.json["meta"]["message"]


def test_every_reader_gives_a_variants_counts_to_its_parent(shop):
    viewed(shop, s41=5, shoe=1, bag=10)
    folding.fold_all(shop.stores.ledger)
    viewed(shop, s42=5)
    shop.serve("api").catalogue(
        {"productId": "shoe", "productName": "Runner", "categories": ["Shoes > Road", "Shoes > Sale", "Gifts"]},
        {"productId": "s41", "parentId": "shoe", "productName": "Size 41", "category": "Sizes", "brandName": "Odd"},
        {"productId": "s42", "parentId": "shoe", "active": False, "hidden": True},
        {"productId": "idle", "parentId": "never catalogued"},
    )

    def get(path, **query):
        return eventually(lambda: shop.api.get(path, **query).data)

    def check():
        shop.shows([("shoe", 1.1), ("bag", 1.0)])
        for category, expected in {"Shoes": [("shoe", 1.1)], "Gifts": [("shoe", 1.1)], "Sizes": []}.items():
            shop.shows(expected, category=category, period="7d")
        assert [get("/api/v1/products/s41")[name] for name in ("productId", "rank")] == ["shoe", 1]
        several = get("/api/v1/products", ids="bag, nope,s41,s42,idle")
        assert [item["productId"] for item in several] == ["bag", "nope", "shoe", "shoe", "never catalogued"]
        assert [item["rank"] for item in several] == [2, None, 1, 1, None]

    check()  # from MySQL
    shop.serve("aggregator").job("rebuild")
    check()
    for product in ("s42", "shoe"):
        explained = get("/admin/v1/explain", productId=product)
        assert (explained["score"], explained["hidden"], explained["variants"]) == (1.1, False, ["s41", "s42"])
        assert sum(hour["views"] for hour in get("/admin/v1/history", productId=product)) == 11
    assert get("/api/v1/products/never%20catalogued")["rank"] is None
    assert [(match["productId"], match["rank"]) for match in get("/admin/v1/products", q="s4")] == [("shoe", 1)]
    assert get("/admin/v1/products", hidden=True) == []
    previewed = shop.api.call("POST", "/admin/v1/preview", {"weights": {"view": 1}}).data
    assert [(item["productId"], item["score"]) for item in previewed] == [("shoe", 11), ("bag", 10)]
    names = "Gifts", "Shoes", "Shoes > Road", "Shoes > Sale"
    sizes = {
        "categories": [{"name": name, "products": 1} for name in names],
        "brands": [{"name": "Odd", "products": 1}],
    }
    assert get("/api/v1/segments") == sizes

    shop.catalogue({"productId": "s42", "parentId": "bag", "active": True})
    viewed(shop, s41=1)
    shop.shows([("bag", 1.5), ("shoe", 0.7)])
    shop.shows([("shoe", 0.7)], category="Gifts", period="7d")
    shop.shows([("bag", 1.5), ("shoe", 0.7)], period="30d")  # made from other totals
    shop.catalogue(*under("s41", "shoe"), *under(None, "s41"))
    shop.shows([("bag", 1.5), ("s41", 0.7)], period="30d")
    shop.shows([("s41", 0.7)], category="Sizes", period="7d")
    assert shop.job("drift-check")["result"]["drifted"] == 0


def test_a_parent_follows_its_variants_on_every_reader(shop):
    viewed(shop, s1=2, bag=1)
    shop.serve("api").catalogue(
        {"productId": "s1", "parentId": "shoe", "productName": "Runner", "brandName": "Aro", "price": 50},
        {"productId": "s2", "parentId": "shoe", "price": 60, "compareAtPrice": 70, "imageUrl": "/r.jpg"},
    )

    def shown(*expected):
        def check():
            item = shop.api.get("/api/v1/products/shoe").data
            assert tuple(map(item.get, ("productName", "imageUrl", "price", "compareAtPrice"))) == expected

        eventually(check)

    shop.shows([("shoe", 0.2)], brand="Aro")  # from MySQL
    shop.catalogue({"productId": "s1", "inStock": False}, {"productId": "s2", "active": False})
    shop.shows([("bag", 0.1)], period="7d")
    assert shop.api.get("/api/v1/segments").data["brands"] == []
    shop.serve("aggregator").job("rebuild")
    shop.catalogue({"productId": "s2", "active": True})
    shop.shows([("shoe", 0.2)], brand="Aro")
    shown("Runner", "/r.jpg", 60, 70)
    shop.catalogue({"productId": "shoe", "productName": "Own", "price": 1}, {"productId": "s1", "inStock": True})
    shown("Own", "/r.jpg", 50, None)
    shop.catalogue(*under(None, "s1", "s2"))
    shown("Own", None, 1, None)
    assert shop.job("drift-check")["result"]["drifted"] == 0


def test_stored_families_are_synced_and_a_former_id_decides_no_listing(shop):
    ledger = shop.stores.ledger
    rows = "('s1', 'shoe', 'Aro', FALSE, FALSE, FALSE), ('old', 'new', 'Nol', FALSE, FALSE, TRUE)"
    with ledger.change():
        ledger.defer(
            f"INSERT INTO catalogue_product (product_id, parent_id, brand, active, hidden, renamed) VALUES {rows}"
        )
    list(product_store.refresh_parents(ledger))
    found = product_store.get(ledger, ["shoe", "new"])
    assert found == {"shoe": Product("shoe", brand="Aro", in_stock=False), "new": Product("new", brand="Nol")}
    product_store.update(ledger, [{"id": "new", "parent_id": "shoe"}], "test")
    assert product_store.family(ledger, "shoe") == ["shoe", "new", "old", "s1"]


def test_past_rank_tables_follow_a_change_of_parent_and_a_parents_flags(shop):
    viewed(shop, shop.now - timedelta(70), s41=2, s42=3, bag=4)
    shop.serve("aggregator", "api")

    def rows():
        shop.job("aggregate")
        return shop.sql("SELECT product_id, views FROM mv_product_rank_monthly ORDER BY rank_position")

    shop.catalogue(*under("shoe", "s41", "s42"))
    assert rows() == (("shoe", 5), ("bag", 4))
    shop.catalogue(*under("bag", "s41"))
    assert rows() == (("bag", 6), ("shoe", 3))
    shop.catalogue({"productId": "shoe", "hidden": True})
    assert rows() == (("bag", 6),)


def test_a_void_for_a_parent_includes_its_variants_and_one_for_a_variant_nothing_else(shop):
    viewed(shop, s41=1, s42=2, shoe=4, bag=8)
    shop.serve("aggregator", "api").catalogue(*under("shoe", "s41", "s42"))
    assert shop.job("void", where={"productId": "s41"})["result"]["events"] == 1
    shop.shows([("bag", 0.8), ("shoe", 0.6)])
    assert shop.job("void", where={"productId": "shoe"})["result"]["events"] == 6
    shop.shows([("bag", 0.8)])


def test_a_trend_is_computed_from_the_visitors_of_all_the_variants(shop):
    shop.record([shop.act("view", size, user=user) for size in ("s41", "s42") for user in (f"{size}a", f"{size}b")])
    shop.serve("aggregator", "api").shows([], period="trending")
    shop.catalogue(*under("shoe", "s41", "s42"))
    shop.shows([("shoe", round(4 / 3**0.5, 6))], period="trending")
    assert shop.api.get("/admin/v1/explain", productId="s41", period="trending").data["score"] == 2.309401


def test_a_second_level_is_refused_before_anything_is_written(shop, monkeypatch):
    monkeypatch.setattr(product_store, "MOVES_PER_TRANSACTION", 1)
    shop.serve("api").catalogue(*under("shoe", "s41"))
    for patches in (under("a", "a"), under("s41", "a"), under("a", "shoe"), under("a", "b") + under("b", "a")):
        assert "parentId" in refusal(shop, {"productId": "innocent"}, *patches)
    assert [product.id for product in product_store.own_entries(shop.stores.ledger)] == ["s41"]
    shop.catalogue(*under("boot", "shoe", "s41"))
    assert product_store.family(shop.stores.ledger, "shoe") == ["boot", "s41", "shoe"]


def test_two_writers_make_no_cycle_between_them(shop):
    shop.serve("api")

    def adopt(pair):
        with suppress(Refused):
            return shop.client("operator").call("PATCH", "/admin/v1/products", under(*pair)).data["created"]
        return 0

    pairs = [pair for n in range(10) for pair in ((f"a{n}", f"b{n}"), (f"b{n}", f"a{n}"))]
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(adopt, pairs)) == 10
    parents = product_store.parents(shop.stores.ledger)
    assert len(parents) == 10 and not parents.keys() & set(parents.values())


def test_the_further_fields_are_kept_replaced_cleared_and_bounded(shop):
    attributes = {"imageUrl": "/a.jpg?x=\"'\\", "크기": "", "=1+1": "<b>🎄</b>"}
    shop.serve("api")

    def after(**fields):
        shop.catalogue({"productId": "p", **fields})
        item = shop.api.get("/api/v1/products/p").data
        return [item[name] for name in ("category", "categories", "releasedAt", "attributes")]

    first = after(categories=["A", "B", "A"], releasedAt="20260301", attributes=attributes)
    assert first == after(price=1) == ["A", ["A", "B"], "2026-03-01", attributes]
    assert after(category="C", categories=["A"], attributes={"a": "b"}) == ["C", ["C", "A"], "2026-03-01", {"a": "b"}]
    assert after(category="C", releasedAt=None, attributes=None) == ["C", ["C"], None, {}]
    assert after(categories=None) == after(categories=[]) == [None, [], None, {}]
    twenty = list(map(str, range(20)))
    for name, values in {
        "categories": ["A", [1], [""], [None], ["x" * 256], [*twenty, "more"], ["a>" * 13]],
        "category": ["a>" * 13, 1],
        "url": ["javascript:void(0)", "//other.example", "/\\other.example", "a.jpg", "https://", "/" * 2001, 1],
        "attributeChanges": [[], {"a": 1}],
        "attributes": [[], {"a": 1}, {"": "b"}, {"a": "x" * 2001}, dict.fromkeys([*twenty, "more"], "")],
        "releasedAt": ["2026-02-30", True],
        "parentId": ["", "x" * 65, []],
    }.items():
        assert all(f"[0].{name} must be" in refusal(shop, {"productId": "p", name: value}) for value in values)
    assert "categories must be" in refusal(shop, {"productId": "p", "category": "more", "categories": twenty})
    assert after(attributes={"a": "1", "b": "2"}) and after(attributeChanges={"a": None, "c": ""})[3] == {
        "b": "2",
        "c": "",
    }
    assert "at most 20" in refusal(shop, {"productId": "p", "attributeChanges": dict.fromkeys(twenty, "")})
    for ids in ("", "a,,b", ",".join(["a"] * 101)):
        assert shop.app.test_client().get(f"/api/v1/products?ids={ids}").json["meta"]["message"].startswith("ids must")


def test_a_catalogue_of_the_largest_products_is_written_and_read_whole(shop):
    ledger, attributes = shop.stores.ledger, {str(n): "🎄" * 2000 for n in range(20)}
    for some in product_store.transactions(ledger, [{"id": str(n), "attributes": attributes} for n in range(60)]):
        product_store.update(ledger, some, "test")
    assert [product.attributes for product in product_store.everything(ledger)] == [attributes] * 60


def test_commands_set_and_show_a_product(shop):
    shop.serve("api")
    options = ["--category", "A", "--category", "B", "--released", "2026-03-01", "--attribute", "imageUrl=/a?b=c"]
    assert shop.run("product", "set", "shoe", *options).stdout == "Created shoe.\n"
    assert json.loads(shop.run("product", "set", "s41", "--parent", "shoe", "--json").stdout)["created"] == 1
    shown = shop.run("product", "show", "s41")
    assert "s41 is a variant of shoe" in shown.stderr
    assert all(text in shown.stdout for text in ("A | B", "2026-03-01", "/a?b=c", "s41"))
    for changes, expected in [
        (["a=1", "b=2"], ["imageUrl", "a", "b"]),
        (["a="], ["imageUrl", "b"]),
        (["", "c=3"], ["c"]),
    ]:
        shop.run("product", "set", "shoe", *(f"--attribute={change}" for change in changes))
        assert list(product_store.get(shop.stores.ledger, ["shoe"])["shoe"].attributes) == expected
    shop.run("product", "set", "s41", "--parent", "")
    assert product_store.parents(shop.stores.ledger) == {}
