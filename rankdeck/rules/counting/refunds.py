"""What the refunds of one order take back. `orders.settled` calls these in turn."""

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
        """All that it paid back. Lines that an edit removes may be paid for by a later sum."""
        total = self.event.total if self.event.kind == REFUND else None
        return self.of_lines if total is None else total


@dataclass(slots=True)
class Sold:
    """What an order had of one product. All but `revenue` shrinks as refunds take it back."""

    deductions: list[Line]  # of its first sale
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
    """Drops the lines that another route has brought for the same or a neighbouring day. Returns the money left."""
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
    """To the order's lines, units and revenue of each product. The earliest refunds are served first."""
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
    """Takes back the sums that name no lines, as far as the money `paid` so far does not explain them.

    `refunded` is the sum that the order's state gives, and `total` its cost, or 0 if only its lines tell that.
    """
    total = total or sum(left.revenue for left in sold.values())

    def take(money: int, deductions: list[Line] | None) -> None:
        for product, left in sold.items() if total else ():
            if amount := min((2 * left.revenue * money + total) // (2 * total), left.amount):
                (left.deductions if deductions is None else deductions).append((product, 0, amount))
                left.amount -= amount

    # Each route tells the whole story, so it adds only what it has beyond the others.
    told, sums = Counter[str](), defaultdict[str, list[Refund]](list)
    for refund in refunds:
        if refund.event.lines:
            told[refund.route] += refund.money
        else:
            sums[refund.route].append(refund)
    for route, some in sums.items():
        for refund in _by_time(some):
            told[route] += refund.money
            if (unexplained := min(refund.money, told[route] - paid)) > 0:
                take(unexplained, refund.deductions)
                paid += unexplained
    if refunded > paid:
        take(refunded - paid, None)
