"""An import's products, in a temporary database, so that memory does not grow with the file."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Mapping

from rankdeck.rules.catalogue.products import Patch, Product, merge_patch
from rankdeck.rules.catalogue.variants import MAX_VARIANTS

TABLES = """
CREATE TABLE listed (id TEXT PRIMARY KEY, patch BLOB, parent TEXT, file INTEGER, line INTEGER, known INTEGER);
CREATE INDEX by_parent ON listed (parent) WHERE parent IS NOT NULL;
CREATE TABLE spared (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE variant (id TEXT PRIMARY KEY, parent TEXT, renamed INTEGER) WITHOUT ROWID;
CREATE TABLE change (patch BLOB, step INTEGER, parent TEXT);
CREATE VIEW link AS SELECT id, parent FROM listed WHERE parent IS NOT NULL UNION SELECT id, parent FROM variant;
"""
PARENTS = "SELECT id, file, line FROM listed WHERE id IN (SELECT parent FROM listed WHERE parent IS NOT NULL)"
PARENT_CONFLICTS = f"""
WITH conflicting AS (
    SELECT parent FROM link GROUP BY 1 HAVING COUNT(*) > {MAX_VARIANTS} OR parent IN (SELECT id FROM link)
)
SELECT DISTINCT id, variant.parent, renamed FROM link LEFT JOIN variant USING (id)
WHERE id IN conflicting OR link.parent IN conflicting
"""

Place = tuple[int, int]  # a file's number, and a line


class StagedProducts(Mapping[str, Patch]):
    """Holds a patch for each product, in file order."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(TABLES)
        self._run = self._database.execute

    def close(self) -> None:
        self._database.close()

    def __getitem__(self, product: str) -> Patch:
        if row := self._run("SELECT patch FROM listed WHERE id = ?", [product]).fetchone():
            return pickle.loads(row[0])
        raise KeyError(product)

    def __iter__(self) -> Iterator[str]:
        return (product for (product,) in self._run("SELECT id FROM listed ORDER BY rowid"))

    def __len__(self) -> int:
        return self._run("SELECT COUNT(*) FROM listed").fetchone()[0]

    def add(self, patch: Patch, place: Place, first: Patch) -> None:
        """Merges a patch onto the product's earlier rows, or else onto `first`.

        The row that sets its parent is remembered.
        """
        merged = merge_patch(self.get(patch["id"], first), patch)
        moved = ", file = excluded.file, line = excluded.line" if patch.get("parent_id") else ""
        self._run(
            "INSERT INTO listed VALUES (?, ?, ?, ?, ?, FALSE)"
            f" ON CONFLICT (id) DO UPDATE SET patch = excluded.patch, parent = excluded.parent{moved}",
            [patch["id"], pickle.dumps(merged), merged.get("parent_id"), *place],
        )

    def remove(self, product: str) -> Place:
        """Drops a product's patch and returns its row. --sync then leaves the product and its parent active."""
        *place, parent = self._run("SELECT file, line, parent FROM listed WHERE id = ?", [product]).fetchone()
        self._run("DELETE FROM listed WHERE id = ?", [product])
        for each in filter(None, (product, parent)):
            self.keep_active(each)
        return place[0], place[1]

    def keep_active(self, product: str) -> None:
        self._run("INSERT OR IGNORE INTO spared VALUES (?)", [product])

    def is_kept_active(self, product: str) -> bool:
        return bool(self._run("SELECT 1 FROM spared WHERE id = ?", [product]).fetchone())

    def has_variants(self, product: str) -> bool:
        return bool(self._run("SELECT 1 FROM listed WHERE parent = ?", [product]).fetchone())

    def parents(self) -> Iterator[tuple[Patch, Place]]:
        """Yields the patches of products that have variants in the files. More may be added meanwhile."""
        for product, file, line in self._run(PARENTS).fetchall():
            yield self[product], (file, line)

    def parent_conflicts(self, catalogue: Iterable[Product]) -> list[tuple[str, str | None, bool]]:
        """Returns the products in families that might get nested variants or too many variants.

        Each comes with its parent in the catalogue, and whether it is a former id there.
        """
        variants = ((each.id, each.parent_id, each.renamed) for each in catalogue if each.parent_id)
        self._database.executemany("INSERT OR REPLACE INTO variant VALUES (?, ?, ?)", variants)
        return self._run(PARENT_CONFLICTS).fetchall()

    def take_known(self, product: str) -> Patch | None:
        """Returns the patch for a product that is in the catalogue, and excludes it from `new`."""
        is_listed = self._run("UPDATE listed SET known = TRUE WHERE id = ?", [product]).rowcount
        return self[product] if is_listed else None

    def new(self) -> Iterator[Patch]:
        return (
            pickle.loads(patch) for (patch,) in self._run("SELECT patch FROM listed WHERE NOT known ORDER BY rowid")
        )

    def plan(self, patch: Patch, step: int) -> None:
        self._run("INSERT INTO change VALUES (?, ?, ?)", [pickle.dumps(patch), step, patch.get("parent_id")])

    def planned(self, step: int) -> Iterator[Patch]:
        """Yields a step's patches grouped by parent, so that each parent is written once."""
        rows = self._run("SELECT patch FROM change WHERE step = ? ORDER BY parent, rowid", [step])
        return (pickle.loads(patch) for (patch,) in rows)
