import json
from datetime import date

import pytest

from rankdeck.ledger.catalogue import product_store
from rankdeck.rules.catalogue.products import Product
from rankdeck.rules.catalogue.variants import MAX_VARIANTS
from tests.workers.importing.reading.test_product_files import planned

FURTHER = {
    "parent_id": "7",
    "categories": ("A > B", "C, D"),
    "released_at": date(2026, 3, 14),
    "attributes": {"size": "42"},
}
HEADER = "sku\tparentId\tcategories\treleasedAt\tattributes\n"


@pytest.mark.parametrize(
    "contents",
    [
        HEADER + '1\t7.0\tA>B | C, D\t14/03/2026\t{"size": 42}\n',
        HEADER + '1\t7\t["A > B", "C, D"]\t2026-03-13T16:00:00Z\t{"size": "42", "fit": null}\n',
        '{"sku": 1, "parentId": 7, "categories": ["A>B", "C, D"], "releasedAt": 20260314, "attributes": {"size": 42}}',
    ],
)
def test_the_further_fields_are_read_as_people_write_them(read_products, contents):
    assert read_products(contents)[0].patches == {"1": {"id": "1", **FURTHER}}


def test_only_the_exact_name_or_a_flag_maps_a_column_to_one(read_products):
    contents = "sku,parent_id,Categories,Released At,ATTRIBUTES\n1,7,A,2026-03-14,x\n"
    assert read_products(contents)[0].patches == {"1": {"id": "1"}}
    listing, _ = read_products(contents, columns=("parentId=parent_id", "categories=Categories"))
    assert listing.patches == {"1": {"id": "1", "parent_id": "7", "categories": ("A",)}}


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (f"{'x' * 65}\t\t\t", "parentId must have 1 to 64"),
        ("\tA, B\t\t", "categories could be one or several"),
        (f"\t{'|'.join(map(str, range(21)))}\t\t", "categories must be a list of up to 20"),
        ("\t\tsoon\t", "releasedAt must be a date"),
        ("\t\t2026\t", "releasedAt must be a date"),
        ("\t\t\tred", "attributes must be an object"),
    ],
)
def test_a_cell_that_cannot_be_read_rejects_its_row(read_products, cells, reason):
    listing, rejected = read_products(f"{HEADER}1\t{cells}\n2\t\t\t\t\n")
    assert list(listing.patches) == ["2"] and reason in rejected[2]


def test_sync_spares_the_parent_of_a_variant_in_the_file(read_products):
    listing, _ = read_products("sku,parentId\ns41,shoe\n", sync=True)
    assert [patch["id"] for patch in planned(listing, Product("shoe"), Product("gone"))] == ["gone", "s41"]


def test_a_parent_has_a_limited_number_of_variants(read_products):
    listing, _ = read_products("sku,parentId\nnew,all\n")
    rejected, family = [], [Product(str(n), parent_id="all") for n in range(MAX_VARIANTS)]
    listing.compare(lambda: family, lambda *row: rejected.append(row[2]))
    assert rejected == ["parentId of 'new' can't give 'all' over 10,000 variants"]


def test_rows_that_would_make_a_second_level_are_rejected_and_a_family_moves_as_one(shop, tmp_path):
    old = [{"id": "s41", "parent_id": "shoe"}, {"id": "stuck", "parent_id": "hat"}]
    product_store.update(shop.stores.ledger, old, "test")
    rows = ["shoe,boot", "s41,boot", "a,b", "b,a", "c,c", "stuck,s41", "hat,cap"]
    (tmp_path / "p.csv").write_text("\n".join(["productId,parentId", *rows, ""]))
    done = shop.run("import", "products", "p.csv", "--json")
    assert (done.returncode, json.loads(done.stdout)["rejected"]) == (1, 5)
    assert all(f"line {line}: parentId of" in done.stderr for line in range(4, 9))
    assert product_store.parents(shop.stores.ledger) == {"shoe": "boot", "s41": "boot", "stuck": "hat"}
