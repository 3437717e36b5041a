"""Stores LSM runs (SSTables) in MySQL: immutable sets of keys, sorted by hash, each with a Bloom filter."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from peewee import chunked

from rankdeck.errors import StoreDown
from rankdeck.ledger.dedupe.layout import ENTRY, FORMAT, WORD, PageRange
from rankdeck.ledger.mysql.connection import PACKED_BYTES
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head

# Only runs of one lifetime (retention class) are compacted together. PROMOTED ids were streamed first, and then seen in
# an import. ORDER_EVENTS ids were streamed with an orderId.
STREAMED, IMPORTED, PROMOTED, ORDER_EVENTS = LIFETIMES = (0, 1, 2, 3)
# The lifetimes of visit runs, by their events' lifetime, shortest first.
VISITS_OF = {STREAMED: 4, ORDER_EVENTS: 5, IMPORTED: 6}
BUILDING, LIVE, RETIRED = "building", "live", "retired"
PAGES_PER_STATEMENT = 1000


class Run(NamedTuple):
    id: int  # random, so that after a restore no id is reused while a process has its filter cached
    lifetime: int
    first_position: int
    last_position: int
    pages: int
    key_count: int
    state: str = LIVE
    forgotten: int = 0  # how many of its keys have tombstones in id_forgotten
    merges_into: int | None = None
    pages_built: int = 0  # while a compaction is building it
    forgotten_to: int = 0  # the last tombstone row that the compaction applies
    format: int = FORMAT
    first_day: int = 0  # of its visits, as ordinals
    last_day: int = 0

    @property
    def holds_visits(self) -> bool:
        return self.lifetime not in LIFETIMES


def expired_to(head: Head, lifetime: int) -> int:
    """Returns the journal position up to which keys of this lifetime have expired."""
    if lifetime in (STREAMED, VISITS_OF[STREAMED]):
        return head.expired_to
    return head.orders_expired_to if lifetime in (ORDER_EVENTS, VISITS_OF[ORDER_EVENTS]) else -1


def new_run_id(ledger: Ledger) -> int:
    return ledger.host.random.getrandbits(63)


def all_runs(ledger: Ledger) -> list[Run]:
    """Returns every run, the oldest first."""
    runs = [Run(*row) for row in ledger.execute_sql(f"SELECT {', '.join(Run._fields)} FROM id_run")]
    if any(run.format != FORMAT for run in runs):
        raise StoreDown("the ledger holds ids as a newer Rankdeck keeps them: upgrade this one")
    return sorted(runs, key=lambda run: (run.first_position, run.id))


def live_runs(ledger: Ledger) -> list[Run]:
    return [run for run in all_runs(ledger) if run.state == LIVE]


def add_run(ledger: Ledger, run: Run) -> None:
    ledger.defer(f"INSERT INTO id_run ({', '.join(Run._fields)}) VALUES %s", [tuple(run)])


def add_sentinel_page(ledger: Ledger, run: Run) -> None:
    """Writes an empty sentinel page after the run's last, before the others. InnoDB then fits an eighth more per page.

    InnoDB reserves space in each page for the row after those being inserted, which would be another run's full page.
    """
    ledger.defer("INSERT INTO id_page (run_id, page, entries) VALUES %s", [(run.id, run.pages, b"")])


def add_pages(ledger: Ledger, run_id: int, page_range: PageRange) -> None:
    rows = [f"({run_id},{n},x'{page.hex()}')" for n, page in enumerate(page_range.pages, page_range.first_page) if page]
    for some in chunked(rows, PAGES_PER_STATEMENT):
        ledger.defer("INSERT INTO id_page (run_id, page, entries) VALUES " + ",".join(some))
    part = run_id, page_range.first_page, page_range.words.tobytes()
    ledger.defer("INSERT INTO id_filter (run_id, first_page, words) VALUES %s", [part])


def read_filters(ledger: Ledger, sizes: Mapping[int, int]) -> dict[int, np.ndarray]:
    """Loads Bloom filters. `sizes` has each run's id, and the size in bytes that its filter must have."""
    filters, filled = {run_id: bytearray(size) for run_id, size in sizes.items()}, dict.fromkeys(sizes, 0)
    query = (
        f"SELECT run_id, words FROM id_filter WHERE run_id IN ({','.join(map(str, sizes))}) ORDER BY run_id, first_page"
    )
    for run_id, words in ledger.scan(query) if sizes else ():
        filters[run_id][filled[run_id] : filled[run_id] + len(words)] = words
        filled[run_id] += len(words)
    if filled != sizes:
        raise StoreDown("the ledger lacks part of its ids, as while a backup is being loaded")
    return {run_id: np.frombuffer(words, WORD) for run_id, words in filters.items()}


def read_ranges(ledger: Ledger, wanted: Mapping[int, range]) -> list[tuple[int, bytes]]:
    """Reads consecutive pages, given by run. Returns runs with their entries, in any order.

    MySQL concatenates them, since parsing a row for each page would take several times as long.
    """
    where = " OR ".join(f"run_id = {run} AND page BETWEEN {p.start} AND {p.stop - 1}" for run, p in wanted.items())
    query = f"SELECT run_id, GROUP_CONCAT(entries SEPARATOR '') FROM id_page WHERE {where} GROUP BY run_id"
    found = list(ledger.execute_sql(query).fetchall())
    if any(len(entries) >= PACKED_BYTES for _, entries in found):  # truncated
        return [(run_id, entries) for run_id, _, entries in read_pages(ledger, wanted)]
    return found


def read_whole(ledger: Ledger, run: Run) -> bytearray | None:
    """Returns a live run's entries. They are almost certainly in order, but SQL does not promise that.

    A run never changes, so this needs no snapshot. Without one, it returns None if a compaction has deleted pages.
    """
    entries, filled = bytearray(run.key_count * ENTRY.itemsize), 0
    for first in range(0, run.pages, PAGES_PER_STATEMENT):
        for _, some in read_ranges(ledger, {run.id: range(first, first + PAGES_PER_STATEMENT)}):
            entries[filled : filled + len(some)] = some
            filled += len(some)
    return entries if filled == len(entries) else None


def read_pages(ledger: Ledger, wanted: Mapping[int, Iterable[int]]) -> list[tuple[int, int, bytes]]:
    """Reads pages, given by run. Returns the run, page number and entries of each page that is not empty."""
    where = " OR ".join(f"run_id = {run} AND page IN ({','.join(map(str, pages))})" for run, pages in wanted.items())
    return list(ledger.execute_sql(f"SELECT run_id, page, entries FROM id_page WHERE {where}").fetchall())
