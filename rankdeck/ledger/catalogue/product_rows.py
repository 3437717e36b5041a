"""Converts between products and rows of `catalogue_product`."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import starmap
from sys import intern
from typing import Any

import msgspec

from rankdeck.rules.catalogue.products import Product, differing

# Both follow the order of Product's fields.
COLUMNS = (
    "product_id, name, brand, category, price, active, hidden, parent_id, categories, released_at, attributes,"
    " image_url, url, in_stock, compare_at_price, renamed"
)
AS_JSON = (
    "JSON_ARRAY(CONVERT(product_id USING utf8mb4), name, brand, category, CAST(price AS CHAR), active, hidden,"
    " CONVERT(parent_id USING utf8mb4), categories, released_at, attributes,"
    " image_url, url, in_stock, CAST(compare_at_price AS CHAR), renamed)"
)
NO_ATTRIBUTES: dict[str, str] = {}
NO_ENTRY = "null"  # the `own_values` of a parent that exists only as some variant's parentId
FIELD_TYPES = {field.name: field.type for field in msgspec.structs.fields(Product)}

Row = tuple[
    str, Any, Any, Any, Decimal | None, int, int, Any, Any, date | None, Any, Any, Any, Any, Decimal | None, int
]
_decode = msgspec.json.Decoder(list[Row])
_decode_with_own = msgspec.json.Decoder(list[tuple[Row, str | None]])


@lru_cache(maxsize=10_000)
def _shared(value: Any) -> Any:
    """Interns a value, as `intern` does a string. It saves memory, since the aggregator holds the whole catalogue."""
    return value


@lru_cache(maxsize=10_000)
def _categories(first: str | None, several: str | None) -> tuple[str, ...]:
    return tuple(map(intern, msgspec.json.decode(several) if several else filter(None, [first])))


def _shared_product(key: str, *columns: Any) -> Product:
    name, brand, category, price, active, hidden, parent, categories, released_at, attributes, *offer, renamed = columns
    image_url, url, in_stock, compare_at_price = offer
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
        image_url,
        url,
        None if in_stock is None else bool(in_stock),
        _shared(compare_at_price),
        bool(renamed),
    )


def from_row(row: tuple) -> Product:
    return _shared_product(row[0].decode(), *row[1:7], row[7] and row[7].decode(), *row[8:])


def to_row(product: Product) -> tuple:
    p = product
    several = msgspec.json.encode(p.categories).decode() if len(p.categories) > 1 else None
    attributes = msgspec.json.encode(p.attributes).decode() if p.attributes else None
    usual = p.id.encode(), p.name, p.brand, p.category, p.price, p.active, p.hidden
    offer = p.image_url, p.url, p.in_stock, p.compare_at_price
    return *usual, p.parent_id and p.parent_id.encode(), several, p.released_at, attributes, *offer, p.renamed


def from_json(rows: bytes) -> Iterator[Product]:
    """Decodes comma-separated values of `AS_JSON`."""
    return starmap(_shared_product, _decode.decode(b"[%b]" % rows))


def own_from_json(rows: bytes) -> Iterator[Product]:
    """Decodes comma-separated pairs of `AS_JSON` and `own_values` into the products' own entries."""
    pairs = _decode_with_own.decode(b"[%b]" % rows)
    return filter(None, (own_entry(_shared_product(*row), values) for row, values in pairs))


def own_values(own: Product | None, listed: Product) -> str | None:
    """Returns the `own_values` column: what `own_entry` needs to recover `own` from `listed`."""
    if own is None:
        return NO_ENTRY
    return None if own == listed else msgspec.json.encode({n: getattr(own, n) for n in differing(own, listed)}).decode()


def own_entry(listed: Product, values: str | None) -> Product | None:
    if values is None or values == NO_ENTRY:
        return None if values else listed
    own = {name: msgspec.convert(value, FIELD_TYPES[name]) for name, value in msgspec.json.decode(values).items()}
    return msgspec.structs.replace(listed, **own)
