"""The shop's products."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import starmap
from sys import intern
from typing import Any

import msgspec
from peewee import SQL, chunked, fn

from rankdeck.ledger import audit, journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import CatalogueProduct
from rankdeck.rules.products import Product, patched, placements

# In the order of Product's fields.
COLUMNS = "product_id, name, brand, category, price, active, hidden, parent_id, categories, released_at, attributes"
SELECT = f"SELECT {COLUMNS} FROM catalogue_product"
MATCHES = (
    "hidden >= %s AND"
    " INSTR(LOWER(CONCAT_WS(' ', CONVERT(product_id USING utf8mb4) COLLATE utf8mb4_bin, name, brand)), LOWER(%s))"
)
PUBLIC_NAMES = {"name": "productName", "brand": "brandName", "parent_id": "parentId", "released_at": "releasedAt"}
PRODUCTS_PER_STATEMENT = 1000

NO_ATTRIBUTES: dict[str, str] = {}

_decode_rows = msgspec.json.Decoder(
    list[tuple[str, Any, Any, Any, Decimal | None, int, int, Any, Any, date | None, Any]]
).decode

Patch = dict[str, Any]  # `id`, and any other fields of Product, already within its limits


@lru_cache(maxsize=10_000)
def _shared(value: Any) -> Any:
    """One object for equal values, as `intern` gives for text: the aggregator holds the whole catalogue."""
    return value


@lru_cache(maxsize=10_000)
def _categories(first: str | None, several: str | None) -> tuple[str, ...]:
    return tuple(map(intern, msgspec.json.decode(several) if several else filter(None, [first])))


def _shared_product(key: str, *columns: Any) -> Product:
    name, brand, category, price, active, hidden, parent, categories, released_at, attributes = columns
    return Product(
        intern(key),
        name,
        brand and intern(brand),
        category and intern(category),
        _shared(price),
        bool(active),
        bool(hidden),
        parent and intern(parent),
        _categories(category, categories),
        _shared(released_at),
        msgspec.json.decode(attributes) if attributes else NO_ATTRIBUTES,
    )


def _product(row: tuple) -> Product:
    return _shared_product(row[0].decode(), *row[1:7], row[7] and row[7].decode(), *row[8:])


def _row(product: Product) -> tuple:
    p = product
    several = msgspec.json.encode(p.categories).decode() if len(p.categories) > 1 else None
    attributes = msgspec.json.encode(p.attributes).decode() if p.attributes else None
    usual = p.id.encode(), p.name, p.brand, p.category, p.price, p.active, p.hidden
    return *usual, p.parent_id and p.parent_id.encode(), several, p.released_at, attributes


def everything(ledger: Ledger) -> Iterator[Product]:
    """A thousand to a value: PyMySQL takes several times as long to parse them as rows."""
    fields = (
        "CONVERT(product_id USING utf8mb4), name, brand, category, CAST(price AS CHAR), active, hidden,"
        " CONVERT(parent_id USING utf8mb4), categories, released_at, attributes"
    )
    query = (
        f"SELECT MAX(product_id), CAST(GROUP_CONCAT(JSON_ARRAY({fields})) AS BINARY)"
        f" FROM ({SELECT} WHERE product_id > %s ORDER BY product_id LIMIT {PRODUCTS_PER_STATEMENT}) some_products"
    )
    last = b""
    while (found := ledger.execute_sql(query, [last]).fetchone())[0]:
        last, rows = found
        yield from starmap(_shared_product, _decode_rows(b"[%b]" % rows))


def unlisted(ledger: Ledger) -> Iterator[Product]:
    """Those that are on no board. Only a product with a flag that is not the usual one can be among them."""
    flagged = map(_product, ledger.stream(f"{SELECT} WHERE (active, hidden) <> (TRUE, FALSE)"))
    return (product for product in flagged if not placements(product))


def get(ledger: Ledger, ids: list[str]) -> dict[str, Product]:
    found: dict[str, Product] = {}
    for some in chunked(ids, PRODUCTS_PER_STATEMENT):
        rows = ledger.execute_sql(f"{SELECT} WHERE product_id IN %s", [[product_id.encode() for product_id in some]])
        found |= {product.id: product for product in map(_product, rows)}
    return found


def parents(ledger: Ledger) -> dict[str, str]:
    """Each variant's parent. `rules.variants.under_parents` sums totals by it."""
    rows = ledger.stream("SELECT product_id, parent_id FROM catalogue_product WHERE parent_id IS NOT NULL")
    return {variant.decode(): parent.decode() for variant, parent in rows}


def family(ledger: Ledger, product: str) -> list[str]:
    """The products that count together with one: first the parent, or itself if it is no variant, then the variants."""
    query = (
        "SELECT parent_id, product_id FROM catalogue_product"
        " WHERE parent_id = COALESCE((SELECT parent_id FROM catalogue_product WHERE product_id = %s), %s)"
    )
    rows = ledger.execute_sql(query, [product.encode()] * 2).fetchall()
    return [rows[0][0].decode(), *(variant.decode() for _, variant in rows)] if rows else [product]


def search(ledger: Ledger, text: str, only_hidden: bool, most: int) -> list[Product]:
    """Products whose id, name or brand holds the text, in any case. One with exactly that id is never left out."""
    rows = ledger.execute_sql(f"{SELECT} WHERE {MATCHES} LIMIT %s", [only_hidden, text, most])
    found = {product.id: product for product in map(_product, rows)} | get(ledger, [text])
    return [product for product in found.values() if product.hidden or not only_hidden]


def matching_ids(ledger: Ledger, text: str, among: list[str] | None = None) -> list[str]:
    """Of all that `search` would find without a limit, or of those among some."""
    chosen = "TRUE" if among is None else "product_id IN %s"
    values = [False, text, *([] if among is None else [[product.encode() for product in among] or [b""]])]
    rows = ledger.execute_sql(f"SELECT product_id FROM catalogue_product WHERE {MATCHES} AND {chosen}", values)
    return [product.decode() for (product,) in rows]


def listed_per_label(ledger: Ledger, column: str) -> dict[str, int]:
    """How many products on the boards' terms have each `category` or `brand`."""
    table, label = CatalogueProduct, getattr(CatalogueProduct, column)
    alike = label, table.active, table.hidden
    groups = table.select(*alike, fn.COUNT(SQL("*"))).where(label.is_null(False)).group_by(*alike)
    listed = Counter[str]()
    for name, active, hidden, products in groups.tuples().execute(ledger):
        if placements(Product("", active=active, hidden=hidden)):
            listed[name] += products
    return dict(listed)


def update(ledger: Ledger, patches: list[Patch], actor: str, only_gaps: bool = False) -> tuple[int, int]:
    """Creates or updates products; a field left out stays. With `only_gaps`, so does one that has a value.

    Returns how many were created and how many changed. It holds the ledger's lock: pass a few thousand at a time.
    """
    with ledger.change():
        before = get(ledger, [patch["id"] for patch in patches])
        after = dict(before)
        for patch in patches:
            product = after.get(patch["id"]) or Product(patch["id"])
            wanted = {name: value for name, value in patch.items() if not only_gaps or getattr(product, name) is None}
            after[product.id] = patched(product, wanted)
        changed = [product for product in after.values() if product != before.get(product.id)]
        for products in chunked(changed, PRODUCTS_PER_STATEMENT):
            _save(ledger, products, before, actor)
    created = len(after) - len(before)
    return created, len(changed) - created


def _save(ledger: Ledger, products: list[Product], before: dict[str, Product], actor: str) -> None:
    rows = list(map(_row, products))
    ledger.defer(f"REPLACE INTO catalogue_product ({COLUMNS}) VALUES " + ",".join(["%s"] * len(rows)), rows)
    position = journal.append(ledger, journal.Change(products=products))
    relisted = [product for product in products if _listing(product) != _listing(before.get(product.id))]
    if relisted:
        notes = [(p.id.encode(), position, p.id not in before and _listing(p)) for p in relisted]
        insert = "INSERT INTO relisted_product (product_id, position, only_added) VALUES " + ",".join(
            ["%s"] * len(notes)
        )
        ledger.defer(f"{insert} ON DUPLICATE KEY UPDATE position = {position}, only_added = FALSE", notes)
    old, new = {}, {}
    for product in products:
        earlier = before.get(product.id)
        baseline = earlier or Product(product.id)
        names = [name for name in Product.__struct_fields__ if getattr(product, name) != getattr(baseline, name)]
        old[product.id], new[product.id] = earlier and _public(earlier, names), _public(product, names)
    target = products[0].id if len(products) == 1 else f"{len(products):,} products"
    audit.note(ledger, actor, audit.CATALOGUE_CHANGE, target, old, new)


def _listing(product: Product | None) -> bool | None:
    return None if product is None else bool(placements(product))


def _public(product: Product, names: list[str]) -> dict[str, Any]:
    return {PUBLIC_NAMES.get(name, name): getattr(product, name) for name in names}
