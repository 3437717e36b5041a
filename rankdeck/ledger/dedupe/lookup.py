"""Looks up keys in the LSM runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rankdeck.ledger.dedupe import layout, lsm_runs
from rankdeck.ledger.dedupe.layout import ENTRY, FILTER_BYTES_PER_PAGE, KEY_BYTES, PAGE_BYTES
from rankdeck.ledger.dedupe.lsm_runs import LIFETIMES, Run
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.rules.counting.arrays import sort_order

IDLE_SECONDS = 60


class Location(NamedTuple):
    lifetime: int
    position: int  # of the journal entry that added the key


Locations = dict[bytes, list[Location]]


@dataclass
class Filters:
    """One process's cache of Bloom filters, by run.

    A filter is loaded once the page reads that it would have saved add up to its size. So a worker soon has them all,
    and a process that looks up an id only now and then loads none.
    """

    words: dict[int, np.ndarray] = field(default_factory=dict)
    spent: dict[int, int] = field(default_factory=dict)  # bytes of pages read because the filter was missing
    used_at: float = 0

    def for_runs(self, ledger: Ledger, live: list[Run], probed: list[Run], keys: int) -> dict[int, np.ndarray]:
        """Returns the cached filters, loading those now worth it. It is thread-safe, because it works on copies."""
        words = {run.id: known for run in live if (known := self.words.get(run.id)) is not None}
        spent = {run.id: self.spent.get(run.id, 0) for run in live}
        missing = [run for run in probed if run.id not in words]
        for run in missing:
            spent[run.id] += min(keys, run.pages) * PAGE_BYTES
        sizes = {run.id: run.pages * FILTER_BYTES_PER_PAGE for run in missing}
        words |= lsm_runs.read_filters(
            ledger, {run_id: size for run_id, size in sizes.items() if spent[run_id] >= size}
        )
        self.words, self.spent, self.used_at = dict(words), spent, ledger.host.monotonic()
        return words


_filters: WeakKeyDictionary[Ledger, Filters] = WeakKeyDictionary()


def filters_of(ledger: Ledger) -> Filters:
    return _filters.setdefault(ledger, Filters())


def free_idle_filters(ledger: Ledger) -> None:
    if ledger.host.monotonic() - filters_of(ledger).used_at > IDLE_SECONDS:
        _filters[ledger] = Filters()


def look_up(
    ledger: Ledger,
    head: Head,
    keys: list[bytes] | np.ndarray,
    since: int = -1,
    lifetimes: Collection[int] = LIFETIMES,
    live: list[Run] | None = None,
) -> Locations:
    """Returns where each key is stored, if it is. Runs that end at or before `since` are skipped.

    Call it in a snapshot or under the ledger's lock, with the head read there. Otherwise a compaction could remove a
    run during the lookup.
    """
    live = lsm_runs.live_runs(ledger) if live is None else live
    probed = {run.id: run for run in live if run.last_position > since and run.lifetime in lifetimes}
    if not probed or not len(keys):
        return {}
    filters = filters_of(ledger).for_runs(ledger, live, list(probed.values()), len(keys))
    found: Locations = defaultdict(list)
    unread = _candidates(layout.as_array(keys), probed.values(), filters)
    # Not peewee's `chunked`, which pads each chunk and is slow.
    while candidates := list(islice(unread, ledger.host.limits.pages_per_read)):
        wanted = {run_id: {page for _, page, _ in some} for run_id, some in groupby(candidates, lambda each: each[0])}
        pages = {(run_id, page): entries for run_id, page, entries in lsm_runs.read_pages(ledger, wanted)}
        for run_id, page, key in candidates:
            run, entries = probed[run_id], pages.get((run_id, page), b"")
            for at in layout.find(entries, key):
                position = run.first_position + int.from_bytes(entries[at + KEY_BYTES : at + ENTRY.itemsize], "little")
                location = Location(run.lifetime, position)
                if position > lsm_runs.expired_to(head, run.lifetime) and location not in found[key]:
                    found[key].append(location)
    return _apply_tombstones(ledger, found, [run for run in probed.values() if run.forgotten])


def _candidates(
    keys: np.ndarray, runs: Collection[Run], filters: dict[int, np.ndarray]
) -> Iterator[tuple[int, int, bytes]]:
    """Yields the run, page and key for each key that a run may contain."""
    hashed = layout.hashed(keys)
    order = sort_order(hashed.spot)  # so that each filter is read from front to back
    hashed = layout.Hashed(*(column[order] for column in hashed))
    for run in runs:
        chosen = hashed.maybe_in(filters[run.id]) if run.id in filters else np.arange(len(keys))
        pages = hashed.spot[chosen] * run.pages >> 32
        for page, key in zip(pages.tolist(), keys[order[chosen]].tolist(), strict=True):
            yield run.id, page, key


def _apply_tombstones(ledger: Ledger, found: Locations, with_tombstones: list[Run]) -> Locations:
    if not found or not with_tombstones:
        return dict(found)
    positions = list({location.position for locations in found.values() for location in locations})
    forgotten: dict[Location, bytes] = defaultdict(bytes)
    query = "SELECT lifetime, position, forgotten_keys FROM id_forgotten WHERE position IN %s"
    for lifetime, position, keys in ledger.execute_sql(query, [positions]):
        forgotten[Location(lifetime, position)] += keys
    return {
        key: left
        for key, locations in found.items()
        if (left := [location for location in locations if not list(layout.find(forgotten[location], key, KEY_BYTES))])
    }
