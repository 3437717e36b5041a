from decimal import Decimal

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.rules.products import Product

CATALOGUE = [Product("kept"), Product("gone"), Product("back", active=False), Product("off")]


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
    changes = read_products(contents, sync=True)[0].changes(CATALOGUE)
    assert changes.created == [{"id": "new", "active": True}]
    assert changes.updated == [{"id": "back", "active": True}, {"id": "off", "active": False}]
    assert changes.deactivated == [{"id": "gone", "active": False}]

    without_sync = read_products(contents)[0].changes(CATALOGUE)
    assert (without_sync.updated, without_sync.deactivated) == ([{"id": "off", "active": False}], [])


@pytest.mark.parametrize(("row", "deactivated"), [("gone,free\n", ["off"]), (",5\n", []), ("go", [])])
def test_sync_never_deactivates_for_a_rejected_row(read_products, row, deactivated):
    listing, rejected = read_products(f"sku,price\nkept,1\n{row}", sync=True)
    assert list(rejected) == [3]
    assert [patch["id"] for patch in listing.changes(CATALOGUE).deactivated] == deactivated


@pytest.mark.parametrize("contents", ["sku,price\n", "sku,price\n1,free\n"])
def test_sync_refuses_a_file_without_products(read_products, contents):
    with pytest.raises(RankdeckError, match="no products"):
        read_products(contents, sync=True)
