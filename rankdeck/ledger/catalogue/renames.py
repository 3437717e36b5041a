"""Tracks products whose SKU or name has changed. Each former id becomes a variant, so it counts under the newest."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from peewee import chunked

from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.renames import Names, newest, patches_for
from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import ORDER

ACTOR = "rankdeck"
IDS_PER_STATEMENT = 1000
MAX_NAMES = 50  # per stable id. Each new name re-parents all the others.


def note(ledger: Ledger, events: Iterable[Event]) -> None:
    """Records the product names in these events, in the transaction that counts them. Known names cost one query."""
    seen: dict[str, Names] = defaultdict(dict)
    for event in events:
        if event.stable_ids and event.kind == ORDER:  # a refund repeats its order's name
            # Among orders of one second, the one modified last has the newest name.
            at = event.at + min(max((event.state_at or 0) - event.at, 0) // 10**6, 10**6 - 1)
            for stable_id, (name, _, _) in zip(event.stable_ids, event.lines, strict=False):
                if stable_id:
                    seen[stable_id][name] = max(at, seen[stable_id].get(name, 0))
    known = _names(ledger, "stable_id", seen)
    rows, new_names, changed = [], set(), set()
    for stable_id, names in seen.items():
        before, after = known[stable_id], dict(known[stable_id])
        for name, at in names.items():
            if at > before.get(name, 0) and (name in before or len(after) < MAX_NAMES):
                after[name] = at
                rows.append((stable_id.encode(), name.encode(), at))
        new_names |= after.keys() - before.keys()
        if len(after) > 1 and sorted(after, key=newest(after)) != sorted(before, key=newest(before)):
            changed.add(stable_id)
    for some in chunked(rows, IDS_PER_STATEMENT):
        insert = f"INSERT INTO product_alias (stable_id, product_id, seen_at) VALUES {','.join(['%s'] * len(some))}"
        ledger.defer(f"{insert} ON DUPLICATE KEY UPDATE seen_at = VALUES(seen_at)", some)
    # A name that another product now uses no longer identifies the earlier one.
    holders = _names(ledger, "product_id", new_names)
    shared = _shared(holders)
    _link(ledger, changed | {stable_id for stable_id, names in holders.items() if not shared.isdisjoint(names)})


def _names(ledger: Ledger, column: str, among: Iterable[str]) -> dict[str, Names]:
    found: dict[str, Names] = defaultdict(dict)
    query = f"SELECT stable_id, product_id, seen_at FROM product_alias WHERE {column} IN %s"
    for some in chunked(among, IDS_PER_STATEMENT):
        for stable_id, name, at in ledger.execute_sql(query, [list(map(str.encode, some))]):
            found[stable_id.decode()][name.decode()] = at
    return found


def _shared(holders: dict[str, Names]) -> set[str]:
    return {name for name, count in Counter(name for names in holders.values() for name in names).items() if count > 1}


def _link(ledger: Ledger, stable_ids: set[str]) -> None:
    products = {key: names for key, names in _names(ledger, "stable_id", stable_ids).items() if len(names) > 1}
    shared = _shared(_names(ledger, "product_id", {name for names in products.values() for name in names}))
    for _, names in sorted(products.items()):
        entries = product_store.get(ledger, [*names, *product_store.variants(ledger, names)])
        if patches := patches_for(names, shared, entries):
            with suppress(product_store.ParentRefused):  # the shop's own grouping wins, and counting must continue
                product_store.update(ledger, patches, ACTOR)
