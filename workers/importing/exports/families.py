"""From a platform's products and their variants to the catalogue's entries, of which each id has one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from rankdeck.rules.events import Rejected
from rankdeck.rules.products import MAX_NAME
from rankdeck.rules.reading import Fields
from rankdeck.rules.values import shown
from workers.importing.files import CheckedFile
from workers.importing.outcomes import Ignored

OUTRANKED = Ignored("as inactive products with another's SKU")


class Taken(Rejected):
    """A row whose id is another product's."""


class Entry(NamedTuple):
    file: CheckedFile
    line: int
    fields: Fields | Rejected


@dataclass
class Family:
    parent: Entry
    variants: list[Entry] = field(default_factory=list)

    @property
    def fields(self) -> Fields:
        assert isinstance(self.parent.fields, dict)
        return self.parent.fields


def entries(families: Iterable[Family]) -> Iterator[Entry]:
    """Where two want one id, an active product wins, then a parent, and then the first."""
    owners: dict[str, Family] = {}
    families = list(families)
    for active in (True, False):
        some = [family for family in families if (family.fields.get("active") is not False) == active]
        for family in some:
            owner = owners.setdefault(family.fields["productId"], family)
            own = _entry(family.parent, family.fields, {"price": _price(family)})
            yield own if owner is family else _beaten(family.parent, family.fields["productId"], owner, active)
        for family in some:
            yield from _variants(family, owners, active)


def _variants(family: Family, owners: dict[str, Family], active: bool) -> Iterator[Entry]:
    parent = family.fields["productId"]
    # An inactive parent that lost its id leaves its variants on their own. An active one is rejected, and so are they.
    is_orphaned = owners[parent] is not family
    shared = {name: family.fields.get(name) for name in ("brandName", "categories", "active")}
    for entry in family.variants:
        if isinstance(fields := entry.fields, Rejected):
            yield entry
        elif is_orphaned and active:
            yield _beaten(entry, parent, owners[parent], active)
        elif owner := owners.get(product := fields["productId"]):
            if owner is not family:
                yield _beaten(entry, product, owner, active)
        else:
            owners[product] = family
            own = {"active": False} if is_orphaned else {"parentId": parent}
            yield _entry(entry, shared | {name: value for name, value in fields.items() if value is not None}, own)


def _entry(entry: Entry, fields: Fields, more: Fields) -> Entry:
    name = fields.get("productName")
    return entry._replace(fields=fields | more | {"productName": name and name[:MAX_NAME]})


def _price(family: Family) -> object:
    """Its own, or else its cheapest variant's."""
    prices = (each.fields.get("price") for each in family.variants if isinstance(each.fields, dict))
    cheapest = min((price for price in prices if isinstance(price, Decimal) and price >= 0), default=None)
    return cheapest if family.fields.get("price") is None else family.fields["price"]


def _beaten(entry: Entry, product: str, owner: Family, active: bool) -> Entry:
    rival = shown(owner.fields.get("productName") or owner.fields["productId"])
    reason = Taken(f"two active products have one id, so its sales go to only one: {shown(product)} to {rival}")
    return entry._replace(fields=reason if active else OUTRANKED)
