"""The undo log of what imports changed in the catalogue."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rankdeck.ledger.mysql import blobs
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import CatalogueChange
from rankdeck.rules.catalogue.products import Product, differing

FORMAT = 1


class Origin(NamedTuple):
    import_id: int
    voided_by: int | None = None  # the job, if the change is a void of the import


class Edit(msgspec.Struct, array_like=True):
    """A change to some fields of a product's own entry. A side is None where there was no entry."""

    id: str
    fields: list[str]
    before: Product | None
    after: Product | None

    @classmethod
    def between(cls, key: str, before: Product | None, after: Product | None) -> "Edit":
        blank = Product(key)
        fields = differing(before or blank, after or blank)
        return cls(key, fields, before and _with(blank, before, fields), after and _with(blank, after, fields))

    def undone(self, now: Product | None) -> tuple[Product | None, "Edit | None"]:
        """Reverts each field that still has the value this edit gave it.

        Returns the entry, and what is left to undo.
        """
        blank = Product(self.id)
        changed = set(differing(now or blank, self.after or blank))
        if "categories" in changed:
            changed.add("category")
        kept = [name for name in self.fields if name in changed]
        entry = _with(now or blank, self.before or blank, [name for name in self.fields if name not in changed])
        is_gone = entry == blank and (self.before is None or (now is None and self.after is not None))
        is_pending = kept or (self.before is None and not is_gone)
        return None if is_gone else entry, replace(self, fields=kept) if is_pending else None


def _with(product: Product, source: Product, fields: list[str]) -> Product:
    return replace(product, **{name: getattr(source, name) for name in fields})


_decode = msgspec.json.Decoder(list[Edit]).decode


def add(ledger: Ledger, origin: Origin, edits: list[Edit]) -> None:
    ledger.defer(CatalogueChange.insert(**origin._asdict(), body=pack(edits)))


def pack(edits: list[Edit]) -> bytes:
    return blobs.seal(FORMAT, msgspec.json.encode(edits))


def unpack(body: bytes) -> list[Edit]:
    return _decode(blobs.unseal(bytes(body), FORMAT)[1])
