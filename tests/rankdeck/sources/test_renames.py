"""A product whose SKU changes stays one product."""

from itertools import permutations

import pytest

from rankdeck.ledger.catalogue import product_store, renames
from tests.rankdeck.sources.samples import TIME, read, shopify_line, shopify_order, woo_line, woo_order


def sale(variant, sku, minute):
    order = shopify_order(shopify_line(sku, variant_id=variant), id=minute, created_at=f"{TIME[:14]}{minute:02}:00Z")
    return read("shopify", order)


# Sales as a variant's id, its SKU and a minute; the parents that the shop has set; and the parents afterwards.
CASES = [
    ([(1, "A", 1), (1, "B", 2), (1, "C", 3)], {}, {"A": "C", "B": "C"}),
    ([(1, "A", 1), (1, "B", 2), (1, "A", 3)], {}, {"B": "A"}),
    ([(1, "A", 1), (1, "B", 2), (2, "A", 3)], {}, {}),
    ([(1, "A", 1), (1, "B", 3), (2, "B", 2)], {}, {}),
    ([(1, "A", 1), (1, "B", 2)], {"A": "P"}, {"A": "P", "B": "P"}),
    ([(1, "A", 1), (1, "B", 2)], {"B": "P"}, {"A": "P", "B": "P"}),
    ([(1, "A", 1), (1, "B", 2)], {"V": "A"}, {"V": "A"}),
    ([(1, "A", 1), (1, "B", 2)], {"B": "A"}, {"B": "A"}),
]


def test_the_newest_name_wins_in_any_order_and_other_products_stay_apart(shop):
    ledger = shop.stores.ledger
    runs = [(arriving, *rest) for sales, *rest in CASES for arriving in permutations(sales)]
    for run, (sales, given, expected) in enumerate(runs):
        patches = [{"id": f"{run}{variant}", "parent_id": f"{run}{parent}"} for variant, parent in given.items()]
        product_store.update(ledger, patches, "test")
        for variant, sku, minute in sales:
            with ledger.change():
                renames.note(ledger, sale(f"{run}-{variant}", f"{run}{sku}", minute))
        found = {
            name[-1]: parent[-1] for name, parent in product_store.parents(ledger).items() if name[:-1] == str(run)
        }
        assert found == expected, sales


def test_a_hidden_product_stays_hidden_under_its_new_name(shop):
    ledger = shop.stores.ledger
    product_store.update(ledger, [{"id": "OLD", "hidden": True, "name": "Jar"}], "test")
    with ledger.change():
        renames.note(ledger, sale(1, "OLD", 1) + sale(1, "NEW", 2))
    new = product_store.get(ledger, ["NEW"])["NEW"]
    assert (new.hidden, new.name) == (True, "Jar")


@pytest.mark.parametrize("variation, expected", [(0, "woocommerce:5"), (6, "woocommerce:6")])
def test_woocommerce_s_stable_id_is_the_variation_s(variation, expected):
    (event,) = read("woocommerce", woo_order("completed", woo_line(variation_id=variation)))
    assert event.stable_ids == (expected,)
