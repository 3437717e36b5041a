"""Variants, whose counts go to their parents. The ledger counts them apart, and whatever ranks sums them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from rankdeck.rules.catalogue.products import Patch, Product, is_available

MAX_VARIANTS = 10_000  # of one parent, since a change to one variant reads them all
MOVE_STEPS = range(3)
INHERITED = ("name", "brand", "category", "image_url", "url")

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


def listed_as(products: Iterable[str], known: Mapping[str, Product]) -> list[str]:
    """The ids, with each variant's replaced by its parent's."""
    return [(product in known and known[product].parent_id) or product for product in products]


def following(parent: Product, variants: Iterable[Product]) -> Product:
    """A parent as it is listed. What it lacks comes from the first variant, by id, that has it.

    A renamed product's former id is not on sale, so it comes last, and decides neither stock nor price.
    """
    family = sorted(variants, key=lambda variant: (variant.renamed, variant.id))
    taken: dict[str, Any] = {}
    for name in INHERITED:
        if not getattr(parent, name) and (giver := next((each for each in family if getattr(each, name)), None)):
            taken[name] = getattr(giver, name)
            if name == "category":
                taken["categories"] = giver.categories
    offered = [variant for variant in family if not variant.renamed]
    available = list(filter(is_available, offered))
    if offered and not available:
        taken["in_stock"] = False
    elif parent.in_stock is None and any(variant.in_stock for variant in available):
        taken["in_stock"] = True
    if priced := [variant for variant in available if variant.price is not None]:
        cheapest = min(priced, key=lambda variant: variant.price or 0)
        taken |= {"price": cheapest.price, "compare_at_price": cheapest.compare_at_price}
    return replace(parent, **taken)


def new_parents(patches: Iterable[Patch]) -> dict[str, str | None]:
    return {patch["id"]: patch["parent_id"] for patch in patches if "parent_id" in patch}


def parent_faults(parents: Parents, wanted: Mapping[str, str | None]) -> dict[str, str]:
    """Products that can't have the parents wanted for them, each with the reason.

    The changes are judged together, so a parent and its variants can move at once.
    """
    after = {variant: parent for variant, parent in {**parents, **wanted}.items() if parent}
    a_variant_of = {parent: variant for variant, parent in after.items()}
    sizes, faults, with_variants = Counter(after.values()), {}, {}
    for product, parent in wanted.items():
        if not parent or parent == parents.get(product):
            continue
        if parent == product:
            faults[product] = f"parentId of {product!r} can't be the product itself"
        elif parent in after:
            faults[product] = f"parentId of {product!r} can't be {parent!r}, which is a variant of {after[parent]!r}"
        elif sizes[parent] > MAX_VARIANTS:
            faults[product] = f"parentId of {product!r} can't give {parent!r} over {MAX_VARIANTS:,} variants"
        elif product in a_variant_of:
            reason = f"it is the parent of {a_variant_of[product]!r}"
            with_variants[product] = f"parentId of {product!r} can't be set: {reason}"
    return faults or with_variants  # which may have variants only by one of the other faults


def move_step(patch: Patch, is_variant: bool) -> int:
    """First go the patches that make no variant, then variants that change parents, and last the new variants."""
    return 0 if not patch.get("parent_id") else 1 if is_variant else 2


def in_safe_order(patches: Iterable[Patch], parents: Parents) -> list[Patch]:
    """So that there is one level after each of them. They are one for each product, and have no faults together."""
    return sorted(patches, key=lambda patch: move_step(patch, patch["id"] in parents))
