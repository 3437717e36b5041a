"""Variants, whose counts go to their parents. The ledger counts them apart, and whatever ranks sums them."""

from collections.abc import Mapping

Parents = Mapping[str, str]  # each variant's parent


def under_parents(totals: dict[str, int], parents: Parents) -> dict[str, int]:
    """The totals, with each variant's moved to its parent. Where there is no variant, it is the same dictionary."""
    if not parents:
        return totals
    summed: dict[str, int] = {}
    parent_of, before = parents.get, summed.get
    for product, total in totals.items():
        parent = parent_of(product, product)
        summed[parent] = before(parent, 0) + total
    return summed
