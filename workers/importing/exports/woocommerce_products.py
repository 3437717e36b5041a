"""WooCommerce's product export."""

import html
import re
from collections.abc import Iterator

from rankdeck.rules import values
from rankdeck.rules.events import Rejected
from rankdeck.rules.products import MAX_CATEGORIES, category_and_parents, category_path
from rankdeck.rules.reading import Fields
from workers.importing import numbers
from workers.importing.cells import TRUTH
from workers.importing.exports.export import Export, exclusion, product_id_in, schema_of, unguarded
from workers.importing.exports.families import Entry, Family, entries
from workers.importing.files import CheckedFile

COLUMNS = {
    "id": ["ID"],
    "productId": ["SKU"],
    "productType": ["Type"],
    "productName": ["Name"],
    "published": ["Published"],
    "price": ["Regular price"],
    "salePrice": ["Sale price"],
    "saleStarts": ["Date sale price starts"],
    "saleEnds": ["Date sale price ends"],
    "categories": ["Categories"],
    "brandName": ["Brands", "Brand"],
    "parentId": ["Parent"],
}
WOOCOMMERCE_PRODUCTS = Export(
    "woocommerce",
    "WooCommerce's product export",
    schema_of(COLUMNS, ["productId", "productName"], {"price": "price", "salePrice": "price"}),
    [["Type", "Name", "Published", "Regular price"], ["Type", "Name", "Visibility in catalog"]],
)
OF_THE_PRODUCT = re.compile("categories|tags|brand")
BETWEEN_TERMS = re.compile(r"(?<!\\),")
ENTITY = re.compile(r"&#?\w+;")
DRAFT, PRIVATE, PUBLISHED, PENDING = STATES = range(-1, 3)
BY_ID = "id:"
TOO_MANY_CATEGORIES = f"Products that keep only their first {MAX_CATEGORIES} categories"

Row = tuple[CheckedFile, int, Fields]


def read(files: list[CheckedFile]) -> Iterator[Entry]:
    products: dict[str, Row] = {}  # a later row for a product replaces an earlier one
    variations: list[Row] = []
    for file in files:
        for line, fields in file.records():
            try:
                if isinstance(fields, Rejected):
                    raise fields
                fields |= _ids(fields) | {"active": _is_active(fields.get("published"))}
            except Rejected as reason:
                yield Entry(file, line, reason)
                continue
            if "variation" in (fields.get("productType") or ("variation" if fields.get("parentId") else "")).lower():
                variations.append((file, line, fields))
            else:
                products[BY_ID + fields["id"] if fields["id"] else fields["productId"]] = file, line, fields

    families: list[Family] = []
    parents: dict[str, tuple[Family | None, Fields]] = {}  # by what a variation may call it
    for key, (file, line, fields) in products.items():
        family = None
        if left_out := exclusion(file, fields, fields, OF_THE_PRODUCT):
            yield Entry(file, line, left_out)
        else:
            families.append(family := Family(Entry(file, line, _product(file, fields))))
        parents[key] = family, fields
        if fields["active"] or fields["productId"] not in parents:
            parents[fields["productId"]] = family, fields
    for file, line, fields in variations:
        try:
            if not (called := product_id_in(fields.get("parentId"))):
                raise Rejected(f"the variation has no Parent: {values.shown(fields['productId'])}")
            family, head = parents.get(called, (None, fields))
            if left_out := exclusion(file, fields, head, OF_THE_PRODUCT):
                raise left_out
        except Rejected as reason:
            yield Entry(file, line, reason)
            continue
        if not family:  # a part of the catalogue was exported, or chosen
            parent = called.removeprefix(BY_ID) if head is fields else head["productId"]
            families.append(family := Family(Entry(file, line, {"productId": parent})))
            parents[called] = family, head
        family.variants.append(Entry(file, line, _product(file, fields)))
    yield from entries(families)


def _ids(row: Fields) -> Fields:
    number = product_id_in(row.get("id"))
    if number and not number.isdecimal():
        raise Rejected(f"ID must be a number; a remark or a row of totals is no product: {values.shown(number)}")
    if product := product_id_in(row.get("productId")) or number:
        return {"id": number, "productId": product}
    raise Rejected("the row has neither SKU nor ID")


def _is_active(published: str | None) -> bool | None:
    if published is None:
        return None
    meanings: set[object] = set(numbers.readings(unguarded(published)).values())
    meanings = meanings or {TRUTH.get(published.lower())}
    if len(meanings) > 1 or not meanings <= set(STATES):
        raise Rejected(f"Published must be 1, or else 0, -1 or 2: {values.shown(published)}")
    return meanings == {PUBLISHED}


def _text(cell: str) -> str:
    return ENTITY.sub(lambda entity: html.unescape(entity[0]), unguarded(cell))


def _terms(cell: str | None) -> list[str]:
    terms = (term.replace("\\,", ",").strip() for term in BETWEEN_TERMS.split(_text(cell or "")))
    return list(dict.fromkeys(filter(None, terms)))


def _product(file: CheckedFile, row: Fields) -> Fields:
    categories = list(map(category_path, _terms(row.get("categories"))))
    if len(categories) > MAX_CATEGORIES:  # a product is on the boards of its categories' parents anyway
        implied = {parent for category in categories for parent in category_and_parents(category)[:-1]}
        categories = [category for category in categories if category not in implied]
        file.remarks[TOO_MANY_CATEGORIES] += len(categories) > MAX_CATEGORIES
    is_on_sale = row.get("salePrice") is not None and not row.get("saleStarts") and not row.get("saleEnds")
    return {
        "productId": row["productId"],
        "productName": row.get("productName") and _text(row["productName"]),
        "brandName": next(iter(_terms(row.get("brandName"))), None),
        "categories": categories[:MAX_CATEGORIES] or None,
        "price": row.get("salePrice" if is_on_sale else "price"),
        "active": row["active"],
    }
