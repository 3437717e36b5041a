"""Writes catalogue entries: their rows, their parents' rows, the journal, the audit trail and the undo log.

A row holds a product as it is listed, so readers need not know that a parent inherits values from its variants. What
the shop itself set is the product's *own* entry. A parent that exists only as a `parentId` has none.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from peewee import chunked

from rankdeck.ledger import journal
from rankdeck.ledger.catalogue import families, undo_log
from rankdeck.ledger.catalogue.product_rows import COLUMNS, from_row, own_entry, own_values, to_row
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.ops import audit
from rankdeck.rules.catalogue.products import Product, differing, placements
from rankdeck.rules.catalogue.variants import following

WRITTEN = f"{COLUMNS}, own_values"
UPDATE_COLUMNS = ", ".join(f"{column} = VALUES({column})" for column in WRITTEN.split(", ")[1:])
PUBLIC_NAMES = {
    "name": "productName",
    "brand": "brandName",
    "parent_id": "parentId",
    "released_at": "releasedAt",
    "image_url": "imageUrl",
    "in_stock": "inStock",
    "compare_at_price": "compareAtPrice",
}
PRODUCTS_PER_STATEMENT = 1000
CHARACTERS_PER_PRODUCT = 500  # on average, in attributes, categories and URLs. Larger products get smaller batches.

T = TypeVar("T")
Entries = Mapping[str, Product | None]  # None where there is no entry


def text_size(patch: Mapping[str, Any]) -> int:
    attributes = (patch.get("attributes") or {}) | patch.get("attribute_changes", {})
    texts = *(patch.get("categories") or ()), *attributes, *attributes.values(), *map(patch.get, ("url", "image_url"))
    return sum(map(len, filter(None, texts)))


def _text_size_of(*products: Product | None) -> int:
    names = "categories", "attributes", "url", "image_url"
    return sum(text_size({name: getattr(product, name) for name in names}) for product in products if product)


def in_batches(items: Iterable[T], limit: int, size: Callable[[T], int]) -> Iterator[list[T]]:
    part, characters = list[T](), 0
    for item in items:
        part.append(item)
        characters += size(item)
        if len(part) == limit or characters > limit * CHARACTERS_PER_PRODUCT:
            yield part
            part, characters = [], 0
    if part:
        yield part


def _rows(ledger: Ledger, column: str, among: Iterable[str]) -> Iterator[tuple[Product, Any]]:
    query = f"SELECT {WRITTEN} FROM catalogue_product WHERE {column} IN %s"
    for some in chunked(among, PRODUCTS_PER_STATEMENT):
        for row in ledger.execute_sql(query, [list(map(str.encode, some))]).fetchall():
            yield from_row(row[:-1]), row[-1]


def own_entries(ledger: Ledger, ids: Iterable[str]) -> dict[str, Product]:
    entries = (own_entry(*row) for row in _rows(ledger, "product_id", ids))
    return {entry.id: entry for entry in entries if entry}


def write(ledger: Ledger, before: Entries, after: Entries, actor: str, origin: undo_log.Origin | None) -> None:
    """Replaces own entries, in an order that is safe for parents. Call it under the lock in which `before` was read."""
    changed = {key: entry for key, entry in after.items() if entry != before.get(key)}
    moves = [(_parent(before.get(key)), _parent(entry)) for key, entry in changed.items()]
    _store(ledger, changed, {parent for move in moves for parent in move if parent})
    for keys in in_batches(changed, PRODUCTS_PER_STATEMENT, lambda key: _text_size_of(before.get(key), after[key])):
        edits = [(key, before.get(key), after[key]) for key in keys]
        _audit(ledger, actor, edits)
        if origin:
            undo_log.add(ledger, origin, [undo_log.Edit.between(*edit) for edit in edits])
    if any(old != new for old, new in moves):
        families.note_change(ledger)


def refresh(ledger: Ledger, parents: Collection[str]) -> None:
    """Derives these parents' values from their variants again."""
    with ledger.change():
        _store(ledger, {}, parents)


def _parent(entry: Product | None) -> str | None:
    return entry.parent_id if entry else None


def _store(ledger: Ledger, changed: Entries, parents: Collection[str]) -> None:
    ids = list(dict.fromkeys([*changed, *sorted(parents)]))
    stored = {row[0].id: row for row in _rows(ledger, "product_id", ids)}
    unchanged = (variant for variant, _ in _rows(ledger, "parent_id", ids) if variant.id not in changed)
    under = defaultdict[str, list[Product]](list)
    for variant in (*unchanged, *changed.values()):
        if variant and variant.parent_id:
            under[variant.parent_id].append(variant)

    rows: dict[str, tuple[Product, str | None] | None] = {}
    for key in ids:
        own = changed[key] if key in changed else own_entry(*stored[key]) if key in stored else None
        listed = following(own or Product(key), under[key]) if key in under else own
        if (row := (listed, own_values(own, listed)) if listed else None) != stored.get(key):
            rows[key] = row
    for keys in in_batches(rows, PRODUCTS_PER_STATEMENT, lambda key: _text_size_of((rows[key] or stored[key])[0])):
        _save(ledger, {key: rows[key] for key in keys}, {key: stored[key][0] for key in keys if key in stored})


def _save(ledger: Ledger, rows: Mapping[str, tuple[Product, str | None] | None], before: Entries) -> None:
    if values := [(*to_row(row[0]), row[1]) for row in rows.values() if row]:
        placeholders = ",".join(["%s"] * len(values))
        insert = (
            f"INSERT INTO catalogue_product ({WRITTEN}) VALUES {placeholders} ON DUPLICATE KEY UPDATE {UPDATE_COLUMNS}"
        )
        ledger.defer(insert, values)
    if removed := [key for key, row in rows.items() if not row]:
        ledger.defer("DELETE FROM catalogue_product WHERE product_id IN %s", [list(map(str.encode, removed))])
    after = {key: row[0] if row else None for key, row in rows.items()}
    products = [product or Product(key) for key, product in after.items()]
    position = journal.append(ledger, journal.Change(products=products, removed=removed))
    relisted = {key: product for key, product in after.items() if _listing(product) != _listing(before.get(key))}
    if notes := [(key.encode(), position, key not in before and bool(placements(p))) for key, p in relisted.items()]:
        placeholders = ",".join(["%s"] * len(notes))
        insert = f"INSERT INTO relisted_product (product_id, position, only_added) VALUES {placeholders}"
        ledger.defer(f"{insert} ON DUPLICATE KEY UPDATE position = {position}, only_added = FALSE", notes)


def _listing(product: Product | None) -> tuple[bool, str | None] | None:
    return None if product is None else (bool(placements(product)), product.parent_id)


def _audit(ledger: Ledger, actor: str, edits: list[tuple[str, Product | None, Product | None]]) -> None:
    old, new = {}, {}
    for key, before, after in edits:
        sides = before or Product(key), after or Product(key)
        names = differing(*sides)
        if "categories" in names and all(len(side.categories) < 2 for side in sides):
            names.remove("categories")  # redundant with `category`
        old[key], new[key] = before and _public(before, names), after and _public(after, names)
    target = edits[0][0] if len(edits) == 1 else f"{len(edits):,} products"
    audit.note(ledger, actor, audit.CATALOGUE_CHANGE, target, old, new)


def _public(product: Product, names: list[str]) -> dict[str, Any]:
    return {PUBLIC_NAMES.get(name, name): getattr(product, name) for name in names}
