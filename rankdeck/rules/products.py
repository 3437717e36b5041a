"""Catalogue entries, and the boards on which each may appear."""

from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from rankdeck.rules.boards import EVERYTHING, Segment

MAX_NAME = 500
MAX_LABEL = 255  # a brand or a category
MAX_PRICE = 10**12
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


def category_path(category: str | None) -> str:
    """One spelling for `Home>Lamps` and `Home > Lamps`."""
    return LEVEL.join(level.strip() for level in (category or "").split(">") if level.strip())


def category_and_parents(category: str | None) -> list[str]:
    levels = category_path(category).split(LEVEL)
    return [LEVEL.join(levels[: n + 1]) for n in range(len(levels)) if levels[n]]


@lru_cache(maxsize=50_000)
def segments(category: str | None, brand: str | None) -> frozenset[Segment]:
    return frozenset((c, b) for c in ["", *category_and_parents(category)] for b in ("", (brand or "").strip()))


def placements(product: Product | None, catalogue_only: bool = False) -> frozenset[Segment]:
    """The segments whose boards may list a product. None is a product that the catalogue lacks.

    Whether and where a product is listed is decided here, and nowhere else.
    """
    if product is None:
        return NOWHERE if catalogue_only else UNSEGMENTED
    return segments(product.category, product.brand) if product.active and not product.hidden else NOWHERE
