"""Catalogue entries, and the boards on which each may appear."""

from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rankdeck.rules.boards import EVERYTHING, Segment

MAX_NAME = 500
MAX_LABEL = 255  # a brand or a category
MAX_PRICE = 10**12
MAX_CATEGORIES = 20
MAX_ATTRIBUTES = 20
MAX_ATTRIBUTE = 2000  # a value; a name is a label
LEVEL = " > "

NOWHERE: frozenset[Segment] = frozenset()
UNSEGMENTED = frozenset([EVERYTHING])


class Product(Struct, array_like=True, gc=False):
    id: str
    name: str | None = None
    brand: str | None = None
    category: str | None = None
    price: Decimal | None = None
    active: bool = True
    hidden: bool = False
    parent_id: str | None = None  # of a variant, whose counts go to that product
    categories: tuple[str, ...] = ()  # all of them, beginning with `category`
    released_at: date | None = None
    attributes: dict[str, str] = {}  # may be shared between products, so never changed in place

    def __post_init__(self) -> None:
        if self.category and not self.categories:
            self.categories = (self.category,)


def patched(product: Product, fields: dict[str, Any]) -> Product:
    """`category` or `categories` alone replaces the list. Given together, `category` goes before the others."""
    if "category" in fields or "categories" in fields:
        first = fields.get("category")
        categories = tuple(dict.fromkeys(filter(None, [first, *(fields.get("categories") or ())])))
        fields = fields | {"category": categories[0] if categories else first, "categories": categories}
    return replace(product, **fields)


def category_path(category: str | None) -> str:
    """One spelling for `Home>Lamps` and `Home > Lamps`."""
    return LEVEL.join(level.strip() for level in (category or "").split(">") if level.strip())


def category_and_parents(category: str | None) -> list[str]:
    levels = category_path(category).split(LEVEL)
    return [LEVEL.join(levels[: n + 1]) for n in range(len(levels)) if levels[n]]


def segments(category: str | None, brand: str | None) -> frozenset[Segment]:
    return frozenset((c, b) for c in ["", *category_and_parents(category)] for b in ("", (brand or "").strip()))


@lru_cache(maxsize=50_000)
def _segments_of_each(categories: tuple[str, ...], brand: str | None) -> frozenset[Segment]:
    return NOWHERE.union(*(segments(category, brand) for category in categories or [None]))


def placements(product: Product | None, catalogue_only: bool = False) -> frozenset[Segment]:
    """The segments whose boards may list a product. None is a product that the catalogue lacks.

    Whether and where a product is listed is decided here, and nowhere else.
    """
    if product is None:
        return NOWHERE if catalogue_only else UNSEGMENTED
    is_listed = product.active and not product.hidden and not product.parent_id
    return _segments_of_each(product.categories, product.brand) if is_listed else NOWHERE
