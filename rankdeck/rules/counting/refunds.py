"""Computes what one order's refunds subtract. `orders.settled` calls these functions in order."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from rankdeck.rules.events import Event, Line
from rankdeck.rules.vocabulary import REFUND


class Refund(NamedTuple):
    """An event with negative lines, or with only a sum. Its two lists are changed in place."""

    event: Event
    route: str
    lines: list[Line]
    deductions: list[Line]

    @property
    def of_lines(self) -> int:
        return sum(amount for _, quantity, amount in self.event.lines if quantity < 0)

    @property
    def money(self) -> int:
        """The total paid back. Lines that an edit removes may be paid for by a later sum-only refund."""
        total = self.event.total if self.event.kind == REFUND else None
        return self.of_lines if total is None else total


@dataclass(slots=True)
class Sold:
    """An order's sales of one product. Every figure except `revenue` shrinks as refunds are applied."""

    deductions: list[Line]  # the list that belongs to its first sale
    revenue: int = 0
    lines: int = 0
    units: int = 0
    amount: int = 0

    def add(self, units: int, amount: int) -> None:
        self.revenue += amount
        self.lines += 1
        self.units += units
        self.amount += amount


def _by_time(refunds: list[Refund]) -> list[Refund]:
    return sorted(refunds, key=lambda refund: (refund.event.at, refund.event.key))


def without_repeats(refunds: list[Refund]) -> int:
    """Drops refund lines that another route sent for the same or an adjacent day. Returns the money refunded."""
    routes: dict[tuple[str, int], set[str]] = defaultdict(set)
    paid = 0
    for refund in refunds:
        day, route = refund.event.hour // 24, refund.route
        refund.lines[:] = [
            line
            for line in refund.lines
            if line[1] > 0 or all(routes[line[0], near] <= {route} for near in (day - 1, day, day + 1))
        ]
        returned = [product for product, quantity, _ in refund.lines if quantity < 0]
        for product in returned:
            routes[product, day].add(route)
        paid += max(refund.money, refund.of_lines) if returned else 0
    return paid


def limit_refunds(refunds: list[Refund], sold: dict[str, Sold]) -> None:
    """Caps refunds at the order's lines, units and revenue of each product. The earliest are applied first."""
    for refund in _by_time(refunds):
        lines = []
        for line in refund.lines:
            product, quantity, amount = line
            if quantity > 0:
                lines.append(line)
            elif left := sold.get(product):
                units = min(-quantity, left.units)
                if refund.event.unpriced and not amount and units:
                    amount = left.amount * units // left.units
                amount = min(amount, left.amount)
                if units and left.lines:
                    lines.append((product, -units, amount))
                    left.lines -= 1
                elif units or amount:
                    refund.deductions.append((product, -units, amount))
                left.units -= units
                left.amount -= amount
        refund.lines[:] = lines


def spread_sums(refunds: list[Refund], refunded: int, paid: int, sold: dict[str, Sold], total: int) -> None:
    """Spreads sum-only refunds over the products, as far as they exceed the money already `paid`.

    `refunded` is the sum given by the order's state. `total` is the order's cost, or 0 to use the sum of its lines.
    """
    total = total or sum(left.revenue for left in sold.values())

    def take(money: int, deductions: list[Line] | None) -> None:
        for product, left in sold.items() if total else ():
            if amount := min((2 * left.revenue * money + total) // (2 * total), left.amount):
                (left.deductions if deductions is None else deductions).append((product, 0, amount))
                left.amount -= amount

    # Each route reports all refunds, so it adds only its excess over the others.
    reported, sums = Counter[str](), defaultdict[str, list[Refund]](list)
    for refund in refunds:
        if refund.event.lines:
            reported[refund.route] += refund.money
        else:
            sums[refund.route].append(refund)
    for route, some in sums.items():
        for refund in _by_time(some):
            reported[route] += refund.money
            if (unexplained := min(refund.money, reported[route] - paid)) > 0:
                take(unexplained, refund.deductions)
                paid += unexplained
    if refunded > paid:
        take(refunded - paid, None)
