"""The shop's products."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from peewee import SQL, chunked, fn

from rankdeck.errors import RankdeckError
from rankdeck.ledger.catalogue import product_writes
from rankdeck.ledger.catalogue.product_rows import AS_JSON, COLUMNS, from_json, from_row, own_from_json
from rankdeck.ledger.catalogue.product_writes import PRODUCTS_PER_STATEMENT
from rankdeck.ledger.catalogue.undo_log import Origin
from rankdeck.ledger.mysql.connection import PACKED_BYTES
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import CatalogueProduct
from rankdeck.rules.catalogue.products import MAX_ATTRIBUTES, Patch, Product, one_each, patched, placements
from rankdeck.rules.catalogue.spellings import Spellings
from rankdeck.rules.catalogue.variants import Parents, in_safe_order, new_parents, parent_faults

SELECT = f"SELECT {COLUMNS} FROM catalogue_product"
MATCHES = (
    "hidden >= %s AND"
    " INSTR(LOWER(CONCAT_WS(' ', CONVERT(product_id USING utf8mb4) COLLATE utf8mb4_bin, name, brand)), LOWER(%s))"
)
PRODUCTS_PER_TRANSACTION = 2000
MOVES_PER_TRANSACTION = 100  # the workers wait for each, and the live boards have work for every product in it
FAULTS_NAMED = 5


class Refused(RankdeckError):
    """A change that breaks a rule of the catalogue."""


class ParentRefused(Refused):
    pass


def everything(ledger: Ledger) -> Iterator[Product]:
    return (product for rows in _all(ledger, AS_JSON) for product in from_json(rows))


def _all(ledger: Ledger, as_json: str) -> Iterator[bytes]:
    """Many to a value: PyMySQL takes several times as long to parse them as rows."""
    query = (
        f"SELECT MAX(product_id), CAST(GROUP_CONCAT({as_json}) AS BINARY)"
        " FROM (SELECT * FROM catalogue_product WHERE product_id > %s ORDER BY product_id LIMIT %s) some_products"
    )
    last, most = b"", PRODUCTS_PER_STATEMENT
    while (found := ledger.execute_sql(query, [last, most]).fetchone())[0]:
        if len(found[1]) > PACKED_BYTES - 4:  # it was cut off, at a whole character
            most //= 2
        else:
            last, rows = found
            yield rows


def unlisted(ledger: Ledger) -> Iterator[Product]:
    """Those that are on no board. Only a product with a flag that is not the usual one can be among them."""
    flagged = map(from_row, ledger.stream(f"{SELECT} WHERE NOT active OR hidden OR NOT in_stock"))
    return (product for product in flagged if not placements(product))


def get(ledger: Ledger, ids: list[str]) -> dict[str, Product]:
    found: dict[str, Product] = {}
    for some in chunked(ids, PRODUCTS_PER_STATEMENT):
        rows = ledger.execute_sql(f"{SELECT} WHERE product_id IN %s", [[product_id.encode() for product_id in some]])
        found |= {product.id: product for product in map(from_row, rows)}
    return found


def parents(ledger: Ledger) -> dict[str, str]:
    """Each variant's parent. `rules.variants.under_parents` sums totals by it."""
    rows = ledger.scan("SELECT product_id, parent_id FROM catalogue_product WHERE parent_id IS NOT NULL")
    return {variant.decode(): parent.decode() for variant, parent in rows}


def labels(ledger: Ledger, column: str) -> dict[str, str]:
    """Each product's `brand`, or first `category`, where it has one."""
    rows = ledger.stream(f"SELECT product_id, {column} FROM catalogue_product WHERE {column} IS NOT NULL")
    return {product.decode(): label for product, label in rows}


def family(ledger: Ledger, product: str) -> list[str]:
    """The products that count together with one: first the parent, or itself if it is no variant, then the variants."""
    query = (
        "SELECT parent_id, product_id FROM catalogue_product"
        " WHERE parent_id = COALESCE((SELECT parent_id FROM catalogue_product WHERE product_id = %s), %s)"
    )
    rows = ledger.execute_sql(query, [product.encode()] * 2).fetchall()
    return [rows[0][0].decode(), *(variant.decode() for _, variant in rows)] if rows else [product]


def variants(ledger: Ledger, products: Iterable[str]) -> dict[str, str]:
    """The variants of these products, each with its parent."""
    return _parents_where(ledger, "parent_id", products)


def _parents_where(ledger: Ledger, column: str, among: Iterable[str]) -> dict[str, str]:
    query = f"SELECT product_id, parent_id FROM catalogue_product WHERE {column} IN %s"
    answers = (
        ledger.execute_sql(query, [list(map(str.encode, some))]) for some in chunked(among, PRODUCTS_PER_STATEMENT)
    )
    return {variant.decode(): parent.decode() for rows in answers for variant, parent in rows if parent}


def search(ledger: Ledger, text: str, only_hidden: bool, most: int) -> list[Product]:
    """Products whose id, name or brand holds the text, in any case. One with exactly that id is never left out."""
    rows = ledger.execute_sql(f"{SELECT} WHERE {MATCHES} LIMIT %s", [only_hidden, text, most])
    found = {product.id: product for product in map(from_row, rows)} | get(ledger, [text])
    return [product for product in found.values() if product.hidden or not only_hidden]


def matching_ids(ledger: Ledger, text: str, among: list[str] | None = None) -> list[str]:
    """Of all that `search` would find without a limit, or of those among some. A variant is given as its parent."""
    query = f"SELECT COALESCE(parent_id, product_id) FROM catalogue_product WHERE {MATCHES}"
    values: list[Any] = [False, text]
    if among is not None:
        query = f"{query} AND product_id IN %s UNION {query} AND parent_id IN %s"
        values = [*values, [product.encode() for product in among] or [b""]] * 2
    return list(dict.fromkeys(product.decode() for (product,) in ledger.execute_sql(query, values)))


def listed_per_label(ledger: Ledger, column: str) -> dict[str, int]:
    """How many products on the boards' terms have each `category`, which is their first, or `brand`."""
    table, label = CatalogueProduct, getattr(CatalogueProduct, column)
    alike = label, table.active, table.hidden, table.in_stock
    labelled = label.is_null(False), table.parent_id.is_null()
    groups = table.select(*alike, fn.COUNT(SQL("*"))).where(*labelled).group_by(*alike)
    listed = Counter[str]()
    for name, active, hidden, in_stock, products in groups.tuples().execute(ledger):
        if placements(Product("", active=active, hidden=hidden, in_stock=in_stock)):
            listed[name] += products
    return dict(listed)


def listed_in_several(ledger: Ledger) -> dict[tuple[str, ...], int]:
    """How many of them have each list of more than one category."""
    query = (
        "SELECT categories, active, hidden, in_stock FROM catalogue_product WHERE categories > '' AND parent_id IS NULL"
    )
    listed = Counter[tuple[str, ...]]()
    for (categories, active, hidden, in_stock), products in Counter(ledger.stream(query)).items():
        if placements(Product("", active=active, hidden=hidden, in_stock=None if in_stock is None else bool(in_stock))):
            listed[tuple(msgspec.json.decode(categories))] += products
    return dict(listed)


def own_entries(ledger: Ledger) -> Iterator[Product]:
    """Every entry as the shop set it, without what a parent takes from its variants."""
    rows = _all(ledger, f"JSON_ARRAY({AS_JSON}, own_values)")
    return (entry for some in rows for entry in own_from_json(some))


def spellings(ledger: Ledger) -> Spellings:
    """How the catalogue spells its brands and categories."""
    known = Spellings()
    query = "SELECT brand, category, categories FROM catalogue_product WHERE COALESCE(brand, category) IS NOT NULL"
    for brand, first, several in ledger.stream(query):
        known.know(brand, msgspec.json.decode(several) if several else filter(None, [first]))
    return known


def faults_in(ledger: Ledger, wanted: Mapping[str, str | None]) -> tuple[dict[str, str], Parents]:
    """The products that can't have the parents wanted for them, with the reasons; and the parents that bear on it."""
    near = _parents_where(ledger, "product_id", {*wanted, *filter(None, wanted.values())})
    moves = [(product, parent) for product, parent in wanted.items() if parent and parent != near.get(product)]
    near |= variants(ledger, {product for move in moves for product in move})
    return parent_faults(near, wanted), near


def _with_former_ids(ledger: Ledger, patches: list[Patch]) -> list[Patch]:
    """A renamed product that becomes a variant takes its former ids along to its parent."""
    wanted = new_parents(patches)
    under = variants(ledger, [product for product, parent in wanted.items() if parent])
    former = (each for each in get(ledger, [key for key in under if key not in wanted]).values() if each.renamed)
    return patches + [{"id": each.id, "parent_id": wanted[under[each.id]], "renamed": True} for each in former]


def _checked(ledger: Ledger, patches: list[Patch]) -> list[Patch]:
    """In an order in which they may be cut into transactions and journal entries. Raises Refused."""
    patches = _with_former_ids(ledger, patches)
    faults, near = faults_in(ledger, wanted) if (wanted := new_parents(patches)) else ({}, {})
    if merging := [patch for patch in one_each(patches) if patch.get("attribute_changes")]:
        known = get(ledger, [patch["id"] for patch in merging])
        for product in (patched(known.get(patch["id"]) or Product(patch["id"]), patch) for patch in merging):
            if len(product.attributes) > MAX_ATTRIBUTES:
                faults[product.id] = f"{product.id!r} can have at most {MAX_ATTRIBUTES} attributes"
    if reasons := list(faults.values()):
        more = [f"and {len(reasons) - FAULTS_NAMED:,} more"] if len(reasons) > FAULTS_NAMED else []
        raise (ParentRefused if faults.keys() & wanted else Refused)("; ".join(reasons[:FAULTS_NAMED] + more))
    return in_safe_order(one_each(patches), near) if wanted else patches


def transactions(ledger: Ledger, patches: list[Patch]) -> Iterator[list[Patch]]:
    """Any number of patches, in parts for `update`. Raises Refused before it gives the first."""
    with ledger.snapshot():
        ordered = _checked(ledger, patches)
    return in_transactions(ordered, moving=bool(new_parents(patches)))


def in_transactions(patches: Iterable[Patch], moving: bool) -> Iterator[list[Patch]]:
    most = MOVES_PER_TRANSACTION if moving else PRODUCTS_PER_TRANSACTION
    return product_writes.in_parts(patches, most, product_writes.bulk)


def update(
    ledger: Ledger, patches: list[Patch], actor: str, only_gaps: bool = False, import_id: int | None = None
) -> tuple[int, int]:
    """Creates or updates products; a field left out stays. With `import_id`, voiding that import undoes it.

    With `only_gaps`, a field that has a value stays too, and a catalogue that has been synced gains no entries.
    Returns how many were created and how many changed. It holds the ledger's lock: pass a few thousand at a time.
    Parents are checked under that lock, so no two writers make a cycle between them. Raises Refused.
    """
    with ledger.change() as head:
        patches = _checked(ledger, patches)
        before = product_writes.own_entries(ledger, [patch["id"] for patch in patches])
        if only_gaps and head.catalogue_synced:
            patches = [patch for patch in patches if patch["id"] in before]
        after: dict[str, Product] = {}
        for patch in patches:
            product = after.get(patch["id"]) or before.get(patch["id"]) or Product(patch["id"])
            wanted = {name: value for name, value in patch.items() if not only_gaps or getattr(product, name) is None}
            after[product.id] = patched(product, wanted)
        product_writes.write(ledger, before, after, actor, Origin(import_id) if import_id else None)
    return len(after) - len(before), sum(after[key] != product for key, product in before.items())


def refresh_parents(ledger: Ledger) -> Iterator[float]:
    """Makes the parents of an upgraded ledger follow their variants. Yields its progress after each transaction."""
    ids = sorted(set(parents(ledger).values()))
    for start in range(0, len(ids), MOVES_PER_TRANSACTION):
        product_writes.refresh(ledger, ids[start : start + MOVES_PER_TRANSACTION])
        yield start / len(ids)
