"""Links the ids that a platform has used for one product, so that all count under the newest."""

from collections.abc import Callable, Collection, Mapping

from rankdeck.rules.catalogue.products import Patch, Product

Names = dict[str, int]  # product ids, each with the time of its latest sale


def newest(names: Names) -> Callable[[str], tuple[int, str]]:
    """Returns a sort key under which the newest id is the greatest."""
    return lambda name: (names[name], name)


def patches_for(names: Names, shared: Collection[str], entries: Mapping[str, Product]) -> list[Patch]:
    """Returns the patches that put a product's former ids under its current id.

    `shared` ids also belong to another product, and stay separate. `entries` holds the catalogue entries of the ids and
    of their variants.
    """
    before = {name: entries.get(name) or Product(name) for name in names}
    # Only parents that the shop set, not those that an earlier call assigned.
    parents = {name: None if p.renamed and p.parent_id in names else p.parent_id for name, p in before.items()}
    with_variants = {entry.parent_id for entry in entries.values() if not entry.renamed}
    wanted = {name: (parent, False) for name, parent in parents.items()}

    own = sorted((name for name in names if name not in shared), key=newest(names), reverse=True)
    if own:
        current, *former = own
        parent = None if current in with_variants else next(filter(None, map(parents.get, own)), None)
        parent = None if parent == current else parent
        wanted[current] = parent, False
        wanted |= {name: (parent or current, True) for name in former if name not in with_variants}

    patches: list[Patch] = [
        {"id": name, "parent_id": parent, "renamed": renamed}
        for name, (parent, renamed) in wanted.items()
        if (parent, renamed) != (before[name].parent_id, before[name].renamed)
    ]
    if own and any(before[patch["id"]].hidden and not before[patch["id"]].parent_id for patch in patches):
        patches.append({"id": own[0], "hidden": True})
    return patches
