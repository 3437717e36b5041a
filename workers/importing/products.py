"""From checked files to changes in the catalogue."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import groupby

from rankdeck.errors import RankdeckError
from rankdeck.ledger.catalogue import Patch
from rankdeck.rules import values
from rankdeck.rules.events import Rejected
from rankdeck.rules.products import MAX_CATEGORIES, MAX_PRICE, Product, categories_in, followed_by, patched
from rankdeck.rules.reading import Fields
from rankdeck.rules.variants import Parents, new_parents, parent_faults
from workers.importing.descriptions import ATTRIBUTES, label
from workers.importing.events import OnRejected, reworded
from workers.importing.exports import shopify_products, woocommerce_products
from workers.importing.exports.families import Entry, Taken
from workers.importing.files import CheckedFile
from workers.importing.outcomes import Ignored
from workers.importing.product_fields import READERS

PRICE_STEP = Decimal("0.0001")
TOTALS = ("total", "totals", "grand total", "subtotal", "sum", "합계", "총계")
NO_PRODUCTS = "it lists no products, and --sync would make them all inactive"
EXPORT_READERS = {"shopify": shopify_products.read, "woocommerce": woocommerce_products.read}


def patch_from(fields: Fields) -> Patch:
    """Holds only the fields that have a value. Raises Rejected."""
    patch: Patch = {"id": values.product_id(fields.get("productId"))}
    for name, (attribute, _) in ATTRIBUTES.items():
        if fields.get(name) is not None and (text := label(name, fields[name])):
            patch[attribute] = text
    if patch["id"].casefold().rstrip(":") in TOTALS and "name" not in patch:
        raise Rejected(f"this is a row of totals, not a product: {values.shown(patch['id'])}")
    if fields.get("price") is not None:
        price = values.number(fields["price"], "price")
        if not 0 <= price <= MAX_PRICE:
            raise Rejected(f"price must be 0 to {MAX_PRICE:,}: {values.shown(price)}")
        patch["price"] = values.EXACT.quantize(price, PRICE_STEP)
    if (active := fields.get("active")) is not None:
        if active not in (True, False):
            raise Rejected(f"active must be true or false: {values.shown(active)}")
        patch["active"] = bool(active)
    for name, (attribute, read) in READERS.items():
        if fields.get(name) is not None and (value := read(fields[name])):
            patch[attribute] = value
    if "categories" in patch and len(categories_in(patch)) > MAX_CATEGORIES:
        raise Rejected(f"categories must be at most {MAX_CATEGORIES}, with category")
    return patch


def _is_remark(patch: Patch, constants: Collection[str]) -> bool:
    """A line under a table, such as `Exported on 3 May`, fills only one cell."""
    text = patch["id"]
    return len(patch) <= 1 + len(constants) and (" " in text or not any(map(str.isalnum, text)))


@dataclass
class Changes:
    created: list[Patch] = field(default_factory=list)
    updated: list[Patch] = field(default_factory=list)
    deactivated: list[Patch] = field(default_factory=list)


class Listing:
    """The products in a run's files. Where two rows give one field of a product, the later counts."""

    def __init__(self, sync: bool) -> None:
        self.sync = sync
        self.patches: dict[str, Patch] = {}
        self.accepted = self.ignored = self.rejected = 0
        self.complete = True  # whether every row's product is known
        self._spared: set[str] = set()
        self._parent_rows: dict[str, tuple[CheckedFile, int]] = {}  # where each product's parentId was given

    def read(self, file: CheckedFile, on_rejected: OnRejected) -> None:
        try:
            patch_from({"productId": "1"} | file.constant_values)
        except Rejected as reason:
            raise RankdeckError(f"--set {reworded(reason)}") from None
        before = self.accepted
        for line, fields in file.records():
            self._take(Entry(file, line, fields), on_rejected)
        if self.sync and self.accepted == before:
            raise file.source.unusable(NO_PRODUCTS)

    def read_all(self, files: list[CheckedFile], on_rejected: OnRejected) -> None:
        """The files of a platform's export are read together, since a product in one may take an id from another's."""
        for platform, group in groupby(files, lambda file: file.reading.source_name):
            some, before = list(group), self.accepted
            if not platform:
                for file in some:
                    self.read(file, on_rejected)
                continue
            for entry in EXPORT_READERS[platform](some):
                self._take(entry, on_rejected)
            if self.sync and self.accepted == before:
                raise some[0].source.unusable(NO_PRODUCTS)

    def _take(self, entry: Entry, on_rejected: OnRejected) -> None:
        file, line, fields = entry
        if isinstance(fields, Ignored):
            self.ignored += 1
            file.count_ignored(fields)
            return
        try:
            if isinstance(fields, Rejected):
                raise fields
            patch = patch_from(fields)
            if file.reading.source_name:
                patch.setdefault("parent_id", None)  # an export says so of every product
            elif len(file.mapping) > 1 and _is_remark(patch, file.constants):
                raise Rejected(f"this looks like a remark, not a product: {values.shown(patch['id'])}")
        except Rejected as reason:
            self._reject(fields)
            on_rejected(file, line, reworded(reason))
            return
        self.accepted += 1
        product = patch["id"]
        self.patches[product] = followed_by(self.patches.get(product, {"active": True} if self.sync else {}), patch)
        if patch.get("parent_id"):
            self._parent_rows[product] = file, line
            self._spared.add(patch["parent_id"])  # it is sold for as long as its variants are

    def _reject(self, fields: Fields | Rejected) -> None:
        self.rejected += 1
        if not isinstance(fields, Rejected):
            with suppress(Rejected):
                self._spared.add(values.product_id(fields.get("productId")))
                return
        self.complete &= isinstance(fields, Taken)

    def check_parents(self, parents: Parents, on_rejected: OnRejected) -> None:
        """Rejects the products whose parents would make a second level. That may leave others without a place."""
        while faults := parent_faults(parents, new_parents(self.patches.values())):
            for product, reason in faults.items():
                del self.patches[product]
                self.accepted -= 1
                self._reject({"productId": product})
                on_rejected(*self._parent_rows[product], reason)

    def changes(self, catalogue: Iterable[Product]) -> Changes:
        changes, new = Changes(), dict(self.patches)
        for product in catalogue:
            if patch := new.pop(product.id, None):
                if patched(product, patch) != product:
                    changes.updated.append(patch)
            elif self.sync and self.complete and product.active and product.id not in self._spared:
                changes.deactivated.append({"id": product.id, "active": False})
        changes.created = list(new.values())
        return changes
