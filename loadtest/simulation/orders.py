"""docs/reference/orders.md, the slow and obvious way. It shares no code with the product."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from loadtest.simulation.deeds import Deed

SAME_ORDER_SECONDS = 30 * 86400


class Part(NamedTuple):
    """Something that a deed counts."""

    kind: str
    product: str
    quantity: int
    amount: int  # in ten-thousandths


class Sent(NamedTuple):
    deed: Deed
    imported: bool

    @property
    def route(self) -> str:
        name = self.deed.type_name or self.deed.kind
        if self.deed.version:
            return "states"
        return name if not self.imported else f"import {name}" if name.endswith("COMPLETED") else "import"


def parts_of(deed: Deed) -> list[Part]:
    lines = deed.lines if deed.kind != "cancel" else ()
    return [Part(deed.kind, product, quantity, (cents or 0) * quantity * 100) for product, quantity, cents in lines]


def _seconds(deed: Deed) -> float:
    return deed.at.timestamp()


def counted(sent: list[Sent], withdrawn: list[datetime], out: Mapping[str, Collection[str]]) -> dict[str, list[Part]]:
    """By tag. Takes an orderId's sales, refunds and cancels as they arrived, and products that stay out of each."""
    dated = [d for d, _ in sent if d.kind == "order" or (d.version and d.lines)]
    times = [at.timestamp() for at in withdrawn] + list(map(_seconds, dated))
    starts = sorted(at for at in times if not any(0 < at - other <= SAME_ORDER_SECONDS for other in times))

    def start_of(deed: Deed) -> float | None:
        return max((at for at in starts if at <= _seconds(deed)), default=starts[0] if starts else None)

    parts = {d.tag: [part for part in parts_of(d) if part.product not in out.get(d.tag, ())] for d, _ in sent}
    for start in {start_of(deed) for deed, _ in sent}:
        order = [each for each in sent if start_of(each.deed) == start]
        _take_out(order, parts)
        _refund(order, parts, is_known=start is not None)
    return parts


def _take_out(order: list[Sent], parts: dict[str, list[Part]]) -> None:
    newest = max(deed.version or 0 for deed, _ in order)
    current = [deed for deed, _ in order if deed.version in (None, newest)]
    cancels = [deed for deed in current if deed.kind == "cancel"]

    def route_for(product: str) -> str:
        naming = [each for each in order if product in [line[0] for line in each.deed.lines]]
        states, sales = [e for e in naming if e.deed.version], [e for e in naming if e.deed.kind == "order"]
        return (states or sales)[0].route

    def is_cancelled(product: str) -> bool:
        return any(not c.lines or (not c.version and product in [line[0] for line in c.lines]) for c in cancels)

    for each in order:
        parts[each.deed.tag] = [
            part
            for part in parts[each.deed.tag]
            if each.deed in current
            and not is_cancelled(part.product)
            and (part.kind == "refund" or route_for(part.product) == each.route)
        ]


def _money(deed: Deed) -> int:
    return deed.sum_cents * 100 if deed.sum_cents else sum(part.amount for part in parts_of(deed))


def _refund(order: list[Sent], parts: dict[str, list[Part]], is_known: bool) -> None:
    refunds = [each for each in order if each.deed.kind == "refund" and parts[each.deed.tag]]
    for place, each in enumerate(refunds):
        others = (other for other in refunds[:place] if other.route != each.route)
        near = [other for other in others if abs(other.deed.at.date() - each.deed.at.date()).days < 2]
        repeated = {part.product for other in near for part in parts[other.deed.tag]}
        parts[each.deed.tag] = [part for part in parts[each.deed.tag] if part.product not in repeated]
    if not is_known:
        return
    paid = sum(_money(deed) for deed, _ in refunds if parts[deed.tag])
    lines, units, left = Counter[str](), Counter[str](), Counter[str]()
    for part in (part for deed, _ in order if deed.kind == "order" for part in parts[deed.tag]):
        lines[part.product] += 1
        units[part.product] += part.quantity
        left[part.product] += part.amount
    revenue, total = dict(left), left.total()
    for deed in sorted((deed for deed, _ in refunds), key=_seconds):
        asked, parts[deed.tag] = parts[deed.tag], []
        for _, product, quantity, amount in asked:
            quantity = min(quantity, units[product])
            amount = min(amount or (quantity and left[product] * quantity // units[product]), left[product])
            is_line = bool(quantity and lines[product])
            if quantity or amount:
                parts[deed.tag].append(Part("refund" if is_line else "deduction", product, quantity, amount))
            lines[product] -= is_line
            units[product] -= quantity
            left[product] -= amount
    sums = [each for each in order if each.deed.sum_cents]
    for route in dict.fromkeys(each.route for each in sums):
        told = sum(_money(each.deed) for each in refunds if each.route == route)
        for deed in sorted((each.deed for each in sums if each.route == route), key=_seconds):
            told += _money(deed)
            unexplained = max(min(_money(deed), told - paid), 0)
            paid += unexplained
            for product in revenue if total else ():
                if amount := min((2 * revenue[product] * unexplained + total) // (2 * total), left[product]):
                    parts[deed.tag].append(Part("deduction", product, 0, amount))
                    left[product] -= amount
