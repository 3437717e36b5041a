"""Sums impressions, clicks and credits into the daily figures that are stored for each shelf."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from rankdeck.rules.events import Event, Line
from rankdeck.rules.results.credit import Credit

# The breakdowns. Products' impressions have their own, so that finding the best products reads only clicked ones.
BY_DAY, BY_SLOT, BY_PRODUCT, BY_PRODUCT_SHOWN = range(4)
IMPRESSIONS, CLICKS, ORDERS, UNITS, AMOUNT = range(5)
ALL_SHELVES = ""

Key = tuple[int, str, int, str]  # breakdown, shelf, day as an ordinal, and the product or slot
Row = tuple[Key, list[int]]
Shown = tuple[str, int, dict[str, int]]  # shelf, day, and each product's impressions


def _keys(shelf: str, day: int, product: str, slot: int | None) -> list[Key]:
    return [
        (BY_DAY, ALL_SHELVES, day, ""),
        (BY_DAY, shelf, day, ""),
        (BY_SLOT, shelf, day, "" if slot is None else str(slot)),
        (BY_PRODUCT, shelf, day, product),
    ]


class Increments:
    """Changes to the figures. In each method, a sign of -1 subtracts."""

    def __init__(self) -> None:
        self._sums: dict[Key, list[int]] = defaultdict(lambda: [0] * (AMOUNT + 1))
        self._shown: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)  # far more numerous, so kept compact

    def shown(self) -> list[Shown]:
        return [(shelf, day, products) for (shelf, day), products in self._shown.items()]

    def add_shown(self, shown: Iterable[Shown]) -> None:
        for shelf, day, products in shown:
            self._shown[shelf, day].update(products)

    def rows(self) -> list[Row]:
        return [(key, figures) for key, figures in self._sums.items() if any(figures)]

    def add_rows(self, rows: Iterable[Row]) -> None:
        for key, figures in rows:
            self._sums[key] = [a + b for a, b in zip(self._sums[key], figures, strict=True)]

    def add_impressions(self, showings: Iterable[tuple[str, int, tuple[Line, ...], int]], sign: int) -> None:
        """Takes a shelf, a day, the lines that were shown, and how many times."""
        by_length = Counter[tuple[str, int, int]]()
        for shelf, day, lines, times in showings:
            of_day, change = self._shown[shelf, day], sign * times
            by_length[shelf, day, len(lines)] += change
            for product, _, _ in lines:
                of_day[product] = of_day.get(product, 0) + change
        for (shelf, day, length), change in by_length.items():
            self._sums[BY_DAY, shelf, day, ""][IMPRESSIONS] += change
            self._sums[BY_DAY, ALL_SHELVES, day, ""][IMPRESSIONS] += change
            for slot in range(1, length + 1):
                self._sums[BY_SLOT, shelf, day, str(slot)][IMPRESSIONS] += change

    def add_clicks(self, clicks: Iterable[Event], sign: int) -> None:
        for click in clicks:
            for key in _keys(click.shelf or "", click.hour // 24, click.lines[0][0], click.slot):
                self._sums[key][CLICKS] += sign

    def add_credits(self, of_one_order_id: Iterable[Credit], sign: int) -> None:
        """An order counts once under each key, however many of its lines are credited there."""
        counted = set()
        for credit in of_one_order_id:
            for key in _keys(credit.shelf, credit.day, credit.product, credit.slot):
                figures = self._sums[key]
                figures[ORDERS] += sign * ((key, credit.order_at) not in counted)
                figures[UNITS] += sign * credit.units
                figures[AMOUNT] += sign * credit.amount
                counted.add((key, credit.order_at))
