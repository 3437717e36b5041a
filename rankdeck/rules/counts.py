"""Unweighted counts: what events add up to, before any formula."""

import math
from collections import defaultdict
from collections.abc import Iterable
from operator import add
from typing import TypeVar

from rankdeck.rules.events import AMOUNT_SCALE, Event
from rankdeck.rules.vocabulary import CART, LIKE, UNLIKE, VIEW

LOG_SCALE = 10**6
# The ledger's columns, and what each is multiplied by to make it a whole number. Unlikes and refunds subtract.
COLUMNS = ("views", "likes", "carts", "order_lines", "units", "revenue", "log_amount")
SCALES = (1, 1, 1, 1, 1, AMOUNT_SCALE, LOG_SCALE)

Key = TypeVar("Key")
Counts = list[int]  # one whole number per column
ProductCounts = dict[str, Counts]
HourlyCounts = dict[int, ProductCounts]


def log_amount(amount: int) -> int:
    return round(round(math.log1p(amount / AMOUNT_SCALE), 6) * LOG_SCALE)


def count(events: Iterable[Event], sign: int = 1) -> HourlyCounts:
    """Sums per hour and product. A sign of -1 gives what takes the events back."""
    hours: HourlyCounts = defaultdict(dict)
    for event in events:
        products, kind = hours[event.hour], event.kind
        for product, quantity, amount in event.lines:
            counts = products.get(product)
            if counts is None:
                counts = products[product] = [0, 0, 0, 0, 0, 0, 0]
            if kind == VIEW:
                counts[0] += sign
            elif kind == LIKE:
                counts[1] += sign
            elif kind == UNLIKE:
                counts[1] -= sign
            elif kind == CART:
                counts[2] += sign
            else:
                direction = sign if quantity > 0 else -sign
                counts[3] += direction
                counts[4] += sign * quantity
                counts[5] += direction * amount
                counts[6] += direction * log_amount(amount)
    return hours


def merge(sums: dict[Key, Counts], more: dict[Key, Counts]) -> None:
    """Adds `more` to `sums`. It changes no list, so the two may share some."""
    both = {key: list(map(add, sums[key], more[key])) for key in sums.keys() & more.keys()}
    sums |= more
    sums |= both


def by_day(hours: HourlyCounts) -> dict[int, ProductCounts]:
    """The same counts per day, keyed by the date's ordinal."""
    days: dict[int, ProductCounts] = defaultdict(dict)
    for hour, products in hours.items():
        merge(days[hour // 24], products)
    return days
