from contextlib import nullcontext
from decimal import Decimal

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.rules.catalogue.products import Product

CATALOGUE = [Product("kept"), Product("gone"), Product("back", active=False), Product("off")]


def planned(listing, *catalogue):
    """The patches that the import would write."""
    listing.compare(lambda: catalogue, pytest.fail)
    return [patch for patches in listing.transactions() for patch in patches]


@pytest.mark.parametrize(
    "contents",
    [
        "SKU;Name;Brand;Category;Price;Active\n007;Lamp;;Home>Lamps;19,99995;no\n",
        '{"sku": "007", "name": "Lamp", "brand": null, "category": "Home>Lamps", "price": 19.99995, "active": false}',
    ],
)
def test_a_row_gives_only_the_fields_that_it_has(read_products, contents):
    expected = {"id": "007", "name": "Lamp", "category": "Home > Lamps", "price": Decimal(20), "active": False}
    assert read_products(contents)[0].patches == {"007": expected}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (f"1,{'x' * 501},,", "productName is over 500"),
        ("1,,-1,", "price must be 0 to"),
        ("1,,1e13,", "price must be 0 to"),
        ("1,,,maybe", "active must be true or false"),
        ("Total,,99,", "totals"),
        ("Exported on 3 May,,,", "remark"),
    ],
)
def test_a_row_outside_the_limits_is_rejected(read_products, row, reason):
    listing, rejected = read_products(f"sku,name,price,active\n{row}\n2,,,\n")
    assert list(listing.patches) == ["2"] and reason in rejected[2]


def test_sync_follows_the_file(read_products):
    contents = "sku,active\nkept,\nback,\noff,no\nnew,\n"
    actives = {"gone": False, "back": True, "off": False, "new": True}
    changes = planned(read_products(contents, sync=True)[0], *CATALOGUE)
    assert changes == [{"id": key, "active": active} for key, active in actives.items()]
    assert planned(read_products(contents)[0], *CATALOGUE) == [{"id": "off", "active": False}, {"id": "new"}]


@pytest.mark.parametrize(
    ("active", "missing", "stops"), [(21, 20, False), (21, 21, True), (105, 21, False), (104, 21, True)]
)
def test_sync_stops_before_it_deactivates_over_20_products_and_a_fifth(read_products, active, missing, stops):
    listing, _ = read_products("sku\nnew\n" + "".join(f"{n}\n" for n in range(missing, active)), sync=True)
    changes = listing.compare(lambda: [Product(str(n)) for n in range(active)], pytest.fail)
    with pytest.raises(RankdeckError, match="--force") if stops else nullcontext():
        changes.refuse_mass_deactivation()
    assert changes.deactivated == missing


def test_pictures_links_stock_and_sales_are_mapped_in_any_spelling(read_products):
    rows = "1,/a.jpg,HTTPS://shop.example/1,yes,12.5\n2,javascript:x,//other.example,Out of stock,0\n3,,,7,\n"
    listing, rejected = read_products("sku,Image URL,URL,in_stock,compare-at price\n" + rows)
    assert not rejected and list(listing.patches.values()) == [
        {"id": "1", "image_url": "/a.jpg", "url": "HTTPS://shop.example/1", "in_stock": True, "compare_at_price": 12.5},
        {"id": "2", "in_stock": False, "compare_at_price": None},
        {"id": "3", "in_stock": True},
    ]


@pytest.mark.parametrize("field", ["category", "categories"])
def test_a_category_over_a_limit_rejects_its_row(read_products, field):
    listing, rejected = read_products(f"sku,{field}\n1,{'a>' * 13}\n2,Home>{'x' * 250}\n3,{'a>' * 12}\n")
    assert list(rejected) == [2, 3] and "12 levels" in rejected[2] and list(listing.patches) == ["3"]


def test_brands_and_categories_have_one_spelling(read_products, read_events):
    rows = ["1,ARO,home > LAMPS", "2,Aro\xa0,Home>Rugs", "3,Aro,HOME > lamps", "4,fern\xa0 hill,Home > lamps"]
    listing, _ = read_products("\n".join(["sku,brand,category", *rows, ""]))
    assert [(p["brand"], p["category"]) for p in planned(listing, Product("0", brand="Fern Hill"))] == [
        *[("Aro", "Home > lamps"), ("Aro", "Home > Rugs"), ("Aro", "Home > lamps"), ("Fern Hill", "Home > lamps")]
    ]
    events = read_events(
        "\n".join(["sku,brand,category,type,timestamp", *(f"{row},view,2026-01-01" for row in rows), ""])
    )
    assert [patch["brand"] for patch in events.patches] == ["Aro", "Aro", "Aro", "fern hill"]


@pytest.mark.parametrize(("row", "deactivated"), [("gone,free\n", ["off"]), (",5\n", []), ("go", [])])
def test_sync_never_deactivates_for_a_rejected_row(read_products, row, deactivated):
    listing, rejected = read_products(f"sku,price\nkept,1\n{row}", sync=True)
    assert list(rejected) == [3]
    assert [patch["id"] for patch in planned(listing, *CATALOGUE) if not patch["active"]] == deactivated


@pytest.mark.parametrize("contents", ["sku,price\n", "sku,price\n1,free\n"])
def test_sync_refuses_a_file_without_products(read_products, contents):
    with pytest.raises(RankdeckError, match="no products"):
        read_products(contents, sync=True)
