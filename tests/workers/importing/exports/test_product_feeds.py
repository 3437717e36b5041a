import gzip
from decimal import Decimal

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.rules.catalogue.products import Product, patched, placements
from rankdeck.rules.catalogue.variants import following
from tests.workers.importing.reading.test_product_files import planned

G = 'xmlns:g="http://base.google.com/ns/1.0"'
RSS = f'<?xml version="1.0"?><rss {G}><channel><title>Shop</title>{{}}</channel></rss>'
OFFER = (
    "<g:id>007</g:id><g:item_group_id>tee</g:item_group_id><g:availability>backorder</g:availability>"
    "<g:shipping><g:price>4.95 EUR</g:price></g:shipping><g:price>20.00 EUR</g:price>"
    "<g:sale_price>15.00 EUR</g:sale_price><g:image_link>https://img.example/t.jpg</g:image_link><g:brand>Åro</g:brand>"
    "<g:product_type>Men &gt; Tops</g:product_type><g:product_type><![CDATA[Sale &gt; Now]]></g:product_type>"
)
ITEM = f"<item><title><![CDATA[Tee & co]]></title><link>https://shop.example/t</link>{OFFER}</item>"
HEADER = "id\ttitle\tlink\timage link\tavailability\tprice\tsale_price\tbrand\tproduct_type\titem group id\n"
ROW = (
    "007\tTee & co\thttps://shop.example/t\thttps://img.example/t.jpg\tin stock\t20,00 EUR\t15,00 EUR\tÅro"
    "\tMen > Tops,Sale > Now\ttee\n"
)
FEEDS = {
    "RSS": RSS.format(ITEM),
    "after blank lines": "\ufeff\n\n" + RSS.format(ITEM),
    "gzipped": gzip.compress(RSS.format(ITEM).encode()),
    "UTF-16": RSS.format(ITEM).encode("utf-16"),
    "Latin-1": RSS.format(ITEM).replace("?>", ' encoding="ISO-8859-1"?>', 1).encode("latin-1"),
    "Atom": f'<feed xmlns="http://www.w3.org/2005/Atom" {G}><entry><id>tag:1</id><title>Tee &amp; co</title>'
    f'<link rel="self" href="/feed"/><link href="https://shop.example/t"/>{OFFER}</entry></feed>',
    "tabs": HEADER + ROW,
}
TEE = {
    **{"id": "007", "name": "Tee & co", "brand": "Åro", "categories": ("Men > Tops", "Sale > Now"), "parent_id": "tee"},
    **{"price": 15, "compare_at_price": 20, "in_stock": True},
    **{"url": "https://shop.example/t", "image_url": "https://img.example/t.jpg"},
}


@pytest.mark.parametrize("form", FEEDS)
def test_a_google_feed_is_recognised_in_each_form(read_products, form):
    listing, rejected = read_products(FEEDS[form])
    assert (dict(listing.patches), rejected) == ({"007": TEE}, {})


def test_a_feed_that_declares_the_wrong_encoding_is_read_with_the_flag(read_products):
    contents = RSS.format(ITEM).encode("cp1252")
    with pytest.raises(RankdeckError, match="--encoding"):
        read_products(contents)
    assert read_products(contents, encoding="cp1252")[0].patches["007"] == TEE


@pytest.mark.parametrize(
    ("dates", "price"),
    [
        ("2026-05-01T00:00-0800/2026-06-29T15:30-0800", 15),
        ("2026-05-01 / 2026-06-01", 15),
        ("2026-05-01T00:00Z/2026-05-31T23:59Z", 20),
        ("2026-06-01T01:00/2026-07-01T00:00", 20),
    ],
)
def test_a_sale_price_holds_within_its_dates(read_products, dates, price):
    listing, _ = read_products(
        f"id,availability,price,sale_price,sale_price_effective_date\n1,,20 USD,15 USD,{dates}\n"
    )
    assert listing.patches["1"] == {"id": "1", "price": price, "compare_at_price": 20 if price == 15 else None}


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
REFUSED = {
    "cut off": (RSS.format(ITEM * 2)[:-60], "cut off"),
    "cut off in a row": (HEADER + ROW + ROW[:30], "cut off"),
    "nested entities": (
        f'<!DOCTYPE rss [<!ENTITY e0 "ha">{LAUGHS}]><rss {G}><item><g:id>&e9;</g:id></item></rss>',
        "ntit",
    ),
    "an external entity": (
        f'<!DOCTYPE rss [<!ENTITY e SYSTEM "other">]><rss {G}><item><g:id>&e;</g:id></item></rss>',
        "entities",
    ),
    "an undefined entity": (RSS.format(ITEM + "<item><g:id>&nbsp;</g:id></item>"), "nbsp"),
    "an endless item": (RSS.format(f"<item>{'<a/>' * 600_000}</item>"), "does not end"),
    "deep nesting": (RSS.format("<a>" * 5000), "malformed"),
    "a page": ("<!DOCTYPE html><html><body>Log in</body></html>", "<html>"),
    "a blog": ("<rss><channel><item><title>News</title></item></channel></rss>", "g:id"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_cut_off_or_hostile_feed_is_refused_whole(read_products, case):
    contents, cause = REFUSED[case]
    with pytest.raises(RankdeckError, match=cause):
        read_products(contents)


def test_an_item_that_shares_its_groups_id_keeps_its_stock_as_a_variant(read_products):
    rows = "a,out_of_stock,a\na2,in_stock,a\nb,out_of_stock,b\nc,soon,\nExported on 3 May,,\n"
    listing, rejected = read_products("id,availability,item_group_id\n" + rows)
    stock = {patch["id"]: patch["in_stock"] for patch in planned(listing)}
    assert stock == {"a": None, "a (own variant)": False, "a2": True, "b": False}
    assert list(rejected) == [5, 6]


@pytest.mark.parametrize(
    "contents",
    [
        "id,availability,price,item_group_id\ntee,in_stock,20 EUR,tee\ntee-m,out_of_stock,15 EUR,tee\n",
        "Handle,Title,Variant SKU,Variant Price,Variant Inventory Tracker,Variant Inventory Qty\n"
        "tee,Tee,tee,20,shopify,3\ntee,,tee-m,15,shopify,0\n",
        "ID,Type,SKU,Published,Regular price,In stock?,Parent\n"
        "1,variable,tee,1,,1,\n2,variation,tee,1,20,1,tee\n3,variation,tee-m,1,15,0,tee\n",
    ],
)
def test_a_parent_is_listed_while_only_the_variant_with_its_id_is_in_stock(read_products, contents):
    entries = {patch["id"]: patched(Product(patch["id"]), patch) for patch in planned(read_products(contents)[0])}
    parent = following(entries.pop("tee"), entries.values())
    assert {variant.parent_id for variant in entries.values()} == {"tee"}
    assert placements(parent) and parent.price == 20


def test_a_group_that_returns_to_a_synced_feed_is_active_again(read_products):
    listing, _ = read_products(HEADER + ROW, sync=True)
    assert {"id": "tee", "active": True} in planned(listing, Product("tee", active=False))


MAGENTO = (
    "sku,store_view_code,categories,name,product_online,visibility,price,special_price,special_price_from_date,"
    "special_price_to_date,url_key,base_image,updated_at,additional_attributes,is_in_stock,configurable_variations\n"
    'T-S,,,Tee S,1,Not Visible Individually,20.000000,15.000000,1/2/26,7/1/26,,,"10/25/25, 3:34 AM",,1,\n'
    "T-M,,,Tee M,1,Not Visible Individually,20.000000,15.000000,1/2/25,1/3/25,,no_selection,,,0,\n"
    'OLD,,,Old tee,2,"Catalog, Search",,,,,,,,,1,"sku=T-S,size=S"\n'
    'T,,"Root/Men/Hats, caps,Root/AC\\/DC,Root",Tee,1,"Catalog, Search",,,,,tee,/t/e/tee.jpg,,'
    '"color=Red,manufacturer=Aro, Inc.,new=1",1,"sku=T-S,size=S|sku=T-M,size=M|sku=T-L,size=L"\n'
    "T,de,,Hemd,,,,,,,,,,,,\n"
    "PART,,,Strap,1,Not Visible Individually,4,,,,,,,,1,\n"
)


def test_magentos_export_is_recognised_and_read(read_products):
    listing, rejected = read_products(MAGENTO)
    patches = dict(listing.patches)
    assert (rejected, listing.ignored) == ({}, 1)
    assert patches["T"] == {
        **{"id": "T", "name": "Tee", "brand": "Aro, Inc.", "categories": ("Men > Hats, caps", "AC/DC"), "active": True},
        **{"url": "/tee.html", "image_url": "/media/catalog/product/t/e/tee.jpg", "in_stock": True, "parent_id": None},
    }
    facts = ("parent_id", "active", "price", "compare_at_price", "in_stock")
    assert {key: tuple(map(patch.get, facts)) for key, patch in patches.items() if key != "T"} == {
        "T-S": ("T", True, 15, 20, True),
        "T-M": ("T", True, 20, None, False),
        "T-L": ("T", None, None, None, None),
        "OLD": (None, False, None, None, True),
        "PART": (None, False, Decimal(4), None, True),
    }


def test_a_sales_date_is_never_guessed_where_it_decides_the_price(read_products):
    contents = "sku,product_online,price,special_price,special_price_to_date\nA,1,20,15,7/1/26\nB,1,20,15,7/1/25\n"
    listing, rejected = read_products(contents)
    assert "--date-format" in rejected[2] and listing.patches["B"]["price"] == 20
    assert read_products(contents, date_format="MDY")[0].patches["A"]["price"] == 15


def test_locale_applies_to_a_sales_dates(read_products):
    contents = "sku,product_online,price,special_price,special_price_to_date\nA,1,20,15,14 de dezembro de 2026\n"
    assert read_products(contents, locale="pt")[0].patches["A"]["price"] == 15


def test_an_export_of_simple_products_alone_leaves_variants_as_they_are(read_products):
    contents = "sku,product_online,visibility\nA,1,Not Visible Individually\nB,1,Not Visible Individually\n"
    catalogue = Product("A", parent_id="T"), Product("B")
    assert planned(read_products(contents)[0], *catalogue) == [{"id": "B", "active": False}]
