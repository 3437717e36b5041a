"""Which of the names that a platform has given one product count under which."""

from collections.abc import Callable, Collection, Mapping

from rankdeck.rules.catalogue.products import Patch, Product

Names = dict[str, int]  # product ids, each with the time of its latest sale


def newest(names: Names) -> Callable[[str], tuple[int, str]]:
    """A key by which the newest name is the greatest."""
    return lambda name: (names[name], name)


def patches_for(names: Names, shared: Collection[str], entries: Mapping[str, Product]) -> list[Patch]:
    """`shared` names are also another product's, and stay apart. `entries` has the names' and their variants'."""
    before = {name: entries.get(name) or Product(name) for name in names}
    # The shop's own parents, as against those that an earlier call chose among the names.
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
