"""Moves totals when variants change parents. Each variant's share is tracked, so it can move at once."""

from collections.abc import Mapping

from rankdeck.rules.catalogue.variants import Parents
from workers.aggregator.state.totals import RunningTotals

Moves = Mapping[str, tuple[str | None, str | None]]  # each product's parent before, and after


def of_variants(points: dict[str, int], parents: Parents) -> dict[str, int]:
    return {product: value for product, value in points.items() if product in parents} if parents else {}


def reparent(running: RunningTotals, moves: Moves) -> set[str]:
    """Applies changes of parent, and returns the products whose totals changed.

    Variants must be only one level deep.
    """
    totals, parts, changed = running.totals, running.of_variants, set[str]()

    def add(product: str, points: int) -> None:
        changed.add(product)
        if total := totals.pop(product, 0) + points:
            totals[product] = total

    # All variants leave before any joins, because a parent's total is its own only once its variants have left.
    for variant in moves.keys() & parts.keys():
        add(moves[variant][0] or variant, -parts[variant])
        add(variant, parts.pop(variant))
    for variant in moves.keys() & totals.keys():
        if parent := moves[variant][1]:
            parts[variant] = totals[variant]
            add(variant, -parts[variant])
            add(parent, parts[variant])
    return changed
