from decimal import Decimal

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.rules.products import Product
from rankdeck.rules.values import fitted_id
from workers.importing.columns import PRODUCTS

OLDER = (
    "Handle,Title,Vendor,Product Category,Type,Option1 Value,Option2 Value,Variant SKU,Variant Price,Image Src,Status\n"
)
NEWER = "URL handle,Title,Vendor,Product category,Type,Option1 value,Option2 value,SKU,Price,Product image URL,Status\n"
SHIRT = "shirt,Shirt,Aro,Apparel > Tops,Linen,S,Red,'007,21,a.jpg,active\nshirt,,,,,M,Red,,19,,\nshirt,,,,,,,,,b.jpg,\n"
WOO = "ID,Type,SKU,Name,Published,Sale price,Regular price,Categories,Brands,Parent\n"


def placed(listing):
    """Each product's parent, and whether it is active."""
    listing.check_parents({}, pytest.fail)
    return {key: (patch["parent_id"], patch.get("active")) for key, patch in listing.patches.items()}


@pytest.mark.parametrize("header", [OLDER, NEWER])
def test_a_shopify_handle_is_the_parent_of_its_rows(read_products, header):
    listing, rejected = read_products(header + SHIRT, source="shopify")
    shared = {"brand": "Aro", "categories": ("Apparel > Tops", "Linen"), "active": True}
    assert list(listing.patches.values()) == [
        shared | {"id": "shirt", "name": "Shirt", "price": 19, "parent_id": None},
        shared | {"id": "007", "name": "Shirt - S / Red", "price": 21, "parent_id": "shirt"},
        shared | {"id": "Shirt - M / Red", "name": "Shirt - M / Red", "price": 19, "parent_id": "shirt"},
    ]
    assert (rejected, listing.ignored) == ({}, 1)


def product(handle, status, *skus):
    return "".join(f"{handle},{'' if n else handle.title()},,,,V{n},,{sku},5,,{status}\n" for n, sku in enumerate(skus))


LONG = "h" * 70
IDS = {
    "a SKU equal to its handle": ([product("a", "active", "a", "B")], {"a": (None, True), "B": ("a", True)}),
    "one SKU for all sizes": ([product("a", "active", "B", "B")], {"a": (None, True), "B": ("a", True)}),
    "the only variant": (["a,Cap,,,,Default Title,,,5,,draft\n"], {"a": (None, False), "Cap": ("a", False)}),
    "a long handle": (
        [product(LONG, "archived", "B")],
        {fitted_id(LONG): (None, False), "B": (fitted_id(LONG), False)},
    ),
    "a draft's SKU": (
        [product("a", "active", "S"), product("b", "draft", "S")],
        {"a": (None, True), "b": (None, False), "S": ("a", True)},
    ),
    "a draft's handle": (
        [product("a", "draft", "a", "T"), product("b", "active", "a")],
        {"b": (None, True), "a": ("b", True), "T": (None, False)},
    ),
}


@pytest.mark.parametrize("case", IDS)
def test_each_id_has_one_place_in_any_order_of_rows_and_files(read_products, case):
    parts, expected = IDS[case]
    for some in (parts, parts[::-1]):
        for files in ([OLDER + "".join(some)], [OLDER + part for part in some]):
            listing, rejected = read_products(*files)
            assert (placed(listing), rejected) == (expected, {})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (product("b", "active", "S"), "two active products have one id"),
        (product("b", "active", "a"), "two active products have one id"),
        (product("b", "active", "8.80123E+12"), "changed by a spreadsheet"),
        (product("b", "actif", "T"), "Status must be"),
        ("b,,,,,M,,T,5,,\n", "first row"),
    ],
)
def test_a_shopify_row_in_doubt_is_rejected(read_products, row, cause):
    listing, rejected = read_products(OLDER + product("a", "active", "S") + row)
    assert cause in rejected[3] and placed(listing).items() >= {"a": (None, True), "S": ("a", True)}.items()


def test_an_export_from_before_status_goes_by_published(read_products):
    contents = "Handle,Title,Published,Variant SKU\na,A,TRUE,a\nb,B,false,b\n"
    assert placed(read_products(contents)[0]) == {"a": (None, True), "b": (None, False)}


def test_where_and_sync_take_a_product_with_its_variants(read_products):
    contents = OLDER + SHIRT + product("a", "active", "S", "S2") + product("b", "active", "S")
    assert set(read_products(contents, where=("Vendor=Aro",))[0].patches) == {"shirt", "007", "Shirt - M / Red"}
    assert read_products(contents, sync=True)[0].changes([Product("old")]).deactivated == [
        {"id": "old", "active": False}
    ]


def test_woocommerce_parents_go_by_sku_or_id_wherever_they_stand(read_products):
    rows = (
        '21,"variation, virtual",,Course - May,1,,30,,,id:20\n20,variable,,Course,1,,,,,\n'
        "30,variable,MAT,Mat,1,,,,,\n31,variation,MAT-S,Mat - S,0,,9,,,MAT\n32,variation,MAT-L,Mat - L,1,,9,,,id:30\n"
        "41,variation,ROPE-S,Rope - S,1,,9,,,id:40\n42,variation,ROPE-L,Rope - L,1,,9,,,id:40\n"
        "50,simple,BALL,Ball,'-1,,9,,,MAT\n60,simple,NET,Net,2,,9,,,\n"
    )
    listing, rejected = read_products(WOO + rows, source="woocommerce")
    assert not rejected and placed(listing) == {
        **{"20": (None, True), "21": ("20", True), "MAT": (None, True), "MAT-S": ("MAT", False)},
        **{"MAT-L": ("MAT", True), "40": (None, None), "ROPE-S": ("40", True), "ROPE-L": ("40", True)},
        **{"BALL": (None, False), "NET": (None, False)},
    }
    assert listing.patches["20"]["price"] == 30


def test_woocommerce_cells_are_unescaped(read_products):
    row = '7,simple,\'-7,Salt &amp; pepper,1,"7,50","9,90","Home > Pots\\, pans, Gifts &amp; more","Aro, Nol",\n'
    assert read_products(WOO + row, source="woocommerce")[0].patches["-7"] == {
        **{"id": "-7", "name": "Salt & pepper", "brand": "Aro", "price": Decimal("7.5"), "active": True},
        **{"categories": ("Home > Pots, pans", "Gifts & more"), "parent_id": None},
    }


def test_categories_that_others_imply_go_first_where_there_are_too_many(read_products):
    categories = ", ".join(f"C{n}, C{n} > D" for n in range(21))
    listing, _ = read_products(f'{WOO}7,simple,A,A,1,,9,"{categories}",,\n', source="woocommerce")
    assert listing.patches["A"]["categories"] == tuple(f"C{n} > D" for n in range(20))


def test_a_translated_header_is_named_with_column(read_products):
    contents = "ID,Typ,Artikelnummer,Name,Übergeordnetes Produkt\n1,variable,A,Matte,\n2,variation,B,Matte - S,A\n"
    with pytest.raises(RankdeckError, match=r"no column for productId \(SKU\).*'Artikelnummer'"):
        read_products(contents, source="woocommerce")
    listing, _ = read_products(contents, source="woocommerce", columns=("productId=3", "parentId=5"))
    assert placed(listing) == {"A": (None, None), "B": ("A", None)}


def test_an_export_that_could_always_be_read_row_by_row_still_is_and_its_source_is_named(check_file, read_events):
    file, _ = check_file(WOO + "7,simple,A,A,1,,9,,,\n", PRODUCTS)
    assert set(file.mapping) == {"productId", "productName"} and "use --source woocommerce" in file.warnings[0]
    with pytest.raises(RankdeckError, match="use rankdeck import products --source shopify"):
        read_events(OLDER + SHIRT)


def test_published_is_read_as_a_number_and_never_guessed(read_products):
    cells = ["1.0", "1.00E+00", "１", "TRUE", "-1", "0.0", "#DIV/0!", "about 1", "3"]
    rows = "".join(f"{n},simple,,A,{cell},,9,,,\n" for n, cell in enumerate(cells, 1))
    listing, rejected = read_products(WOO + rows, source="woocommerce")
    assert [patch["active"] for patch in listing.patches.values()] == [True] * 4 + [False] * 2
    assert list(rejected) == [8, 9, 10] and all("Published must be" in reason for reason in rejected.values())
