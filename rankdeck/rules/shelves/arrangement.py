"""The five rules of a shelf. The published shelf, the preview and the explanation all come from `arrange`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from itertools import count
from typing import Literal, NamedTuple

from rankdeck.rules.catalogue.products import Product, category_and_parents, placements
from rankdeck.rules.scoring.boards import Board, Segment
from rankdeck.rules.shelves.definition import Pin, Shelf

Reason = Literal["pinned", "ranked", "fill"]
Test = Callable[[Product], bool]


class Catalogue(NamedTuple):
    products: Mapping[str, Product]
    only: bool = False  # whether a product must be in it to be listed

    def entry(self, product: str) -> Product:
        return self.products.get(product) or Product(product)

    def parent_of(self, product: str) -> str:
        """Returns a variant's parent, or else the product itself."""
        return self.entry(product).parent_id or product

    def lists(self, product: str, segment: Segment) -> bool:
        return segment in placements(self.products.get(product), self.only)


class Placed(NamedTuple):
    product_id: str
    reason: Reason
    board: Board  # from which it was taken; for a pin, the shelf's own
    pin: Pin | None = None


def brand_of(product: Product) -> str:
    return (product.brand or "").strip()


def _in_any(categories: Iterable[str]) -> Test:
    wanted = set(categories)
    meets = cache(lambda own: any(not wanted.isdisjoint(category_and_parents(category)) for category in own))
    return lambda product: meets(product.categories)


def _of_any(brands: Iterable[str]) -> Test:
    wanted = set(brands)
    return lambda product: brand_of(product) in wanted


def _having(name: str, values: Iterable[str]) -> Test:
    wanted = set(values)
    return lambda product: product.attributes.get(name) in wanted


class Conditions:
    """A shelf's `where` and `except` on one day. An empty list imposes no condition."""

    def __init__(self, shelf: Shelf, catalogue: Catalogue, today: date) -> None:
        self.today = today
        self.excluded = frozenset(map(catalogue.parent_of, shelf.excepted.product_id))
        self._tests = [(field, test, True) for field, test in self._where(shelf)]
        self._tests += [(field, test, False) for field, test in self._except(shelf)]

    def exclusion_reason(self, product: Product) -> str | None:
        """Returns the first field that excludes the product, or None."""
        for field, test, required in self._tests:
            if test(product) != required:
                return field
        return None

    def _where(self, shelf: Shelf) -> Iterator[tuple[str, Test]]:
        where, today = shelf.where, self.today
        if (days := where.new_within_days) is not None:
            yield (
                "where.newWithinDays",
                lambda p: p.released_at is not None and 0 <= (today - p.released_at).days <= days,
            )
        if where.min_price is not None:
            least = Decimal(str(where.min_price))
            yield "where.minPrice", lambda p: p.price is not None and p.price >= least
        if where.max_price is not None:
            most = Decimal(str(where.max_price))
            yield "where.maxPrice", lambda p: p.price is not None and p.price <= most
        if where.brand:
            yield "where.brand", _of_any(where.brand)
        if where.category:
            yield "where.category", _in_any(where.category)
        for name, values in where.attributes.items():
            if values:
                yield f"where.attributes.{name}", _having(name, values)

    def _except(self, shelf: Shelf) -> Iterator[tuple[str, Test]]:
        excepted, excluded = shelf.excepted, self.excluded
        if excluded:
            yield "except.productId", lambda p: p.id in excluded
        if excepted.brand:
            yield "except.brand", _of_any(excepted.brand)
        if excepted.category:
            yield "except.category", _in_any(excepted.category)
        for name, values in excepted.attributes.items():
            yield f"except.attributes.{name}", _having(name, values)


def _pinned(shelf: Shelf, board: Board, catalogue: Catalogue, now: float) -> dict[int, Placed]:
    """Returns the active pins by slot. If two variants of a product are pinned, it gets only the earlier slot."""
    pinned: dict[str, tuple[int, Placed]] = {}
    for pin in sorted(shelf.pins, key=lambda pin: pin.slot):
        if pin.starts_at <= now < pin.ends_at:
            product = catalogue.parent_of(pin.product_id)
            if catalogue.lists(product, board.segment):
                pinned.setdefault(product, (pin.slot, Placed(product, "pinned", board, pin)))
    return dict(pinned.values())


def arrange(
    shelf: Shelf, segment: Segment, ranked: Callable[[Board], Iterable[str]], catalogue: Catalogue, now: datetime
) -> list[Placed]:
    """Returns the shelf's products in slot order. `now` is on the shop's clock.

    `ranked` gives a board's products, best first, and is consumed lazily. It may omit ineligible products, and products
    ranked below `brand_limit` eligible ones of their brand.
    """
    boards, conditions = shelf.boards(segment, now), Conditions(shelf, catalogue, now.date())
    slots = _pinned(shelf, boards[0], catalogue, now.timestamp())
    placed = {each.product_id for each in slots.values()}
    brands = Counter(brand_of(catalogue.entry(product)) for product in placed)
    free = (slot for slot in count(1) if slot not in slots)
    for step, board in enumerate(boards):
        for product in ranked(board) if len(slots) < shelf.size else ():
            entry = catalogue.entry(product)
            brand = brand_of(entry)
            if product in placed or brands[brand] >= brand_limit(shelf, brand) or conditions.exclusion_reason(entry):
                continue
            if catalogue.lists(product, board.segment):
                slots[next(free)] = Placed(product, "fill" if step else "ranked", board)
                placed.add(product)
                brands[brand] += 1
                if len(slots) == shelf.size:
                    break
    return [slots[slot] for slot in sorted(slots)]


def brand_limit(shelf: Shelf, brand: str) -> int:
    return min(shelf.max_per_brand, shelf.size) if brand and shelf.max_per_brand else shelf.size
