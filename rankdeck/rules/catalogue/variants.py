"""Variants and their parents. The ledger counts variants separately, and rankings sum them under the parent."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from rankdeck.rules.catalogue.products import Patch, Product, is_available

MAX_VARIANTS = 10_000  # per parent, since a change to one variant reads them all
MOVE_STEPS = range(3)
INHERITED = ("name", "brand", "category", "image_url", "url")

Parents = Mapping[str, str]  # each variant's parent


def under_parents(totals: dict[str, int], parents: Parents) -> dict[str, int]:
    """Returns the totals with each variant's added to its parent's. Without variants, it returns the same dict."""
    if not parents:
        return totals
    summed: dict[str, int] = {}
    parent_of, before = parents.get, summed.get
    for product, total in totals.items():
        parent = parent_of(product, product)
        summed[parent] = before(parent, 0) + total
    return summed


def listed_as(products: Iterable[str], known: Mapping[str, Product]) -> list[str]:
    """Returns the ids, with each variant replaced by its parent."""
    return [(product in known and known[product].parent_id) or product for product in products]


def following(parent: Product, variants: Iterable[Product]) -> Product:
    """Returns a parent as it is listed. Missing fields come from the first variant, by id, that has them.

    A renamed product's former id is not on sale, so it comes last, and decides neither stock nor price.
    """
    family = sorted(variants, key=lambda variant: (variant.renamed, variant.id))
    taken: dict[str, Any] = {}
    for name in INHERITED:
        if not getattr(parent, name) and (donor := next((each for each in family if getattr(each, name)), None)):
            taken[name] = getattr(donor, name)
            if name == "category":
                taken["categories"] = donor.categories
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


def parent_errors(parents: Parents, wanted: Mapping[str, str | None]) -> dict[str, str]:
    """Returns the products that can't have their requested parents, each with the reason.

    The changes are validated together, so a parent and its variants can move at once.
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
    return faults or with_variants  # the latter may only be a consequence of the former


def move_step(patch: Patch, is_variant: bool) -> int:
    """Returns a patch's step: 0 if it sets no parent, 1 if it moves a variant, 2 if it makes a new variant."""
    return 0 if not patch.get("parent_id") else 1 if is_variant else 2


def in_safe_order(patches: Iterable[Patch], parents: Parents) -> list[Patch]:
    """Orders patches so that variants are never nested in between. There must be one per product, valid together."""
    return sorted(patches, key=lambda patch: move_step(patch, patch["id"] in parents))
