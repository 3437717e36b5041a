"""The shop's products."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from peewee import SQL, chunked, fn

from rankdeck.errors import RankdeckError
from rankdeck.ledger import audit, dedupe, journal
from rankdeck.ledger.connection import PACKED_BYTES
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import CatalogueProduct, Head
from rankdeck.ledger.product_rows import AS_JSON, COLUMNS, from_json, from_row, to_row
from rankdeck.rules.products import Patch, Product, one_each, patched, placements
from rankdeck.rules.variants import in_safe_order, new_parents, parent_faults

SELECT = f"SELECT {COLUMNS} FROM catalogue_product"
ANEW = ", ".join(f"{column} = VALUES({column})" for column in COLUMNS.split(", ")[1:])
MATCHES = (
    "hidden >= %s AND"
    " INSTR(LOWER(CONCAT_WS(' ', CONVERT(product_id USING utf8mb4) COLLATE utf8mb4_bin, name, brand)), LOWER(%s))"
)
PUBLIC_NAMES = {"name": "productName", "brand": "brandName", "parent_id": "parentId", "released_at": "releasedAt"}
PRODUCTS_PER_STATEMENT, PRODUCTS_PER_TRANSACTION = 1000, 2000
MOVES_PER_TRANSACTION = 100  # the workers wait for each, and the live boards have work for every product in it
CHARACTERS_PER_PRODUCT = 500  # of attributes and categories, on average. Larger products go fewer at a time.
FAULTS_NAMED = 5

T = TypeVar("T")


class ParentRefused(RankdeckError):
    pass


def everything(ledger: Ledger) -> Iterator[Product]:
    """Many to a value: PyMySQL takes several times as long to parse them as rows."""
    query = (
        f"SELECT MAX(product_id), CAST(GROUP_CONCAT({AS_JSON}) AS BINARY)"
        f" FROM ({SELECT} WHERE product_id > %s ORDER BY product_id LIMIT %s) some_products"
    )
    last, most = b"", PRODUCTS_PER_STATEMENT
    while (found := ledger.execute_sql(query, [last, most]).fetchone())[0]:
        if len(found[1]) > PACKED_BYTES - 4:  # it was cut off, at a whole character
            most //= 2
        else:
            last, rows = found
            yield from from_json(rows)


def unlisted(ledger: Ledger) -> Iterator[Product]:
    """Those that are on no board. Only a product with a flag that is not the usual one can be among them."""
    flagged = map(from_row, ledger.stream(f"{SELECT} WHERE (active, hidden) <> (TRUE, FALSE)"))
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
    alike = label, table.active, table.hidden
    labelled = label.is_null(False), table.parent_id.is_null()
    groups = table.select(*alike, fn.COUNT(SQL("*"))).where(*labelled).group_by(*alike)
    listed = Counter[str]()
    for name, active, hidden, products in groups.tuples().execute(ledger):
        if placements(Product("", active=active, hidden=hidden)):
            listed[name] += products
    return dict(listed)


def listed_in_several(ledger: Ledger) -> dict[tuple[str, ...], int]:
    """How many of them have each list of more than one category."""
    query = "SELECT categories, active, hidden FROM catalogue_product WHERE categories > '' AND parent_id IS NULL"
    listed = Counter[tuple[str, ...]]()
    for (categories, active, hidden), products in Counter(ledger.stream(query)).items():
        if placements(Product("", active=active, hidden=hidden)):
            listed[tuple(msgspec.json.decode(categories))] += products
    return dict(listed)


def _checked(ledger: Ledger, patches: list[Patch]) -> list[Patch]:
    """In an order in which they may be cut into transactions and journal entries. Raises ParentRefused."""
    if not (wanted := new_parents(patches)):
        return patches
    near = _parents_where(ledger, "product_id", {*wanted, *filter(None, wanted.values())})
    near |= variants(ledger, (product for product, parent in wanted.items() if parent and product not in near))
    if faults := list(parent_faults(near, wanted).values()):
        more = [f"and {len(faults) - FAULTS_NAMED:,} more"] if len(faults) > FAULTS_NAMED else []
        raise ParentRefused("; ".join(faults[:FAULTS_NAMED] + more))
    return in_safe_order(one_each(patches), near)


def _bulk(categories: Iterable[str] | None = None, attributes: dict[str, str] | None = None, **_: Any) -> int:
    return sum(map(len, [*(categories or ()), *(attributes or ()), *(attributes or {}).values()]))


def _in_parts(things: Iterable[T], most: int, bulk: Callable[[T], int]) -> Iterator[list[T]]:
    part, characters = list[T](), 0
    for thing in things:
        part.append(thing)
        characters += bulk(thing)
        if len(part) == most or characters > most * CHARACTERS_PER_PRODUCT:
            yield part
            part, characters = [], 0
    if part:
        yield part


def transactions(ledger: Ledger, patches: list[Patch]) -> Iterator[list[Patch]]:
    """Any number of patches, in parts for `update`. Raises ParentRefused before it gives the first."""
    with ledger.snapshot():
        ordered = _checked(ledger, patches)
    most = MOVES_PER_TRANSACTION if new_parents(patches) else PRODUCTS_PER_TRANSACTION
    return _in_parts(ordered, most, lambda patch: _bulk(**patch))


def update(ledger: Ledger, patches: list[Patch], actor: str, only_gaps: bool = False) -> tuple[int, int]:
    """Creates or updates products; a field left out stays. With `only_gaps`, so does one that has a value.

    Returns how many were created and how many changed. It holds the ledger's lock: pass a few thousand at a time.
    Parents are checked under that lock, so no two writers make a cycle between them. Raises ParentRefused.
    """
    with ledger.change() as head:
        patches = _checked(ledger, patches)
        before = get(ledger, [patch["id"] for patch in patches])
        after: dict[str, Product] = {}
        for patch in patches:
            product = after.get(patch["id"]) or before.get(patch["id"]) or Product(patch["id"])
            wanted = {name: value for name, value in patch.items() if not only_gaps or getattr(product, name) is None}
            after[product.id] = patched(product, wanted)

        def bulk(product: Product) -> int:
            return sum(_bulk(each.categories, each.attributes) for each in (product, before.get(product.id, product)))

        changed = [product for product in after.values() if product != before.get(product.id)]
        for products in _in_parts(changed, PRODUCTS_PER_STATEMENT, bulk):
            _save(ledger, products, before, actor)
        if any(p.parent_id != (before[p.id].parent_id if p.id in before else None) for p in changed):
            head.parents_stamp = ledger.host.random.getrandbits(62) + 1  # a count could repeat after a restore
            ledger.defer(Head.update(parents_stamp=head.parents_stamp))
            dedupe.note_change(ledger, head)
    created = len(after) - len(before)
    return created, len(changed) - created


def _save(ledger: Ledger, products: list[Product], before: dict[str, Product], actor: str) -> None:
    rows = list(map(to_row, products))
    values = ",".join(["%s"] * len(rows))
    ledger.defer(f"INSERT INTO catalogue_product ({COLUMNS}) VALUES {values} ON DUPLICATE KEY UPDATE {ANEW}", rows)
    position = journal.append(ledger, journal.Change(products=products))
    relisted = [product for product in products if _listing(product) != _listing(before.get(product.id))]
    if relisted:
        notes = [(p.id.encode(), position, p.id not in before and bool(placements(p))) for p in relisted]
        insert = "INSERT INTO relisted_product (product_id, position, only_added) VALUES " + ",".join(
            ["%s"] * len(notes)
        )
        ledger.defer(f"{insert} ON DUPLICATE KEY UPDATE position = {position}, only_added = FALSE", notes)
    old, new = {}, {}
    for product in products:
        earlier = before.get(product.id)
        baseline = earlier or Product(product.id)
        names = [name for name in Product.__struct_fields__ if getattr(product, name) != getattr(baseline, name)]
        if "categories" in names and len(product.categories) < 2 and len(baseline.categories) < 2:
            names.remove("categories")  # `category` says it all
        old[product.id], new[product.id] = earlier and _public(earlier, names), _public(product, names)
    target = products[0].id if len(products) == 1 else f"{len(products):,} products"
    audit.note(ledger, actor, audit.CATALOGUE_CHANGE, target, old, new)


def _listing(product: Product | None) -> tuple[bool, str | None] | None:
    return None if product is None else (bool(placements(product)), product.parent_id)


def _public(product: Product, names: list[str]) -> dict[str, Any]:
    return {PUBLIC_NAMES.get(name, name): getattr(product, name) for name in names}
