"""Runs in MySQL."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from peewee import chunked

from rankdeck.errors import StoreDown
from rankdeck.ledger.dedupe.layout import FORMAT, WORD, Stretch
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head

# Only runs of one lifetime are merged. PROMOTED ids were streamed first, and then met again by an import. ORDERED ones
# were streamed with an orderId.
STREAMED, IMPORTED, PROMOTED, ORDERED = LIFETIMES = (0, 1, 2, 3)
VISITS_OF = {STREAMED: 4, ORDERED: 5, IMPORTED: 6}  # for runs of visits, by their events' lifetime; the shortest first
BUILDING, LIVE, RETIRED = "building", "live", "retired"
PAGES_PER_STATEMENT = 1000


class Run(NamedTuple):
    id: int  # random, so that a restored backup reuses none that a process has a filter for
    lifetime: int
    first_position: int
    last_position: int
    pages: int
    key_count: int
    state: str = LIVE
    forgotten: int = 0  # of its keys
    merges_into: int | None = None
    pages_built: int = 0  # while it is being built from others
    forgotten_to: int = 0  # and the last row of id_forgotten that it leaves out
    format: int = FORMAT
    first_day: int = 0  # of its visits, as ordinals
    last_day: int = 0

    @property
    def holds_visits(self) -> bool:
        return self.lifetime not in LIFETIMES


def expired_to(head: Head, lifetime: int) -> int:
    """What came up to this position, and has that lifetime, is gone."""
    if lifetime in (STREAMED, VISITS_OF[STREAMED]):
        return head.expired_to
    return head.orders_expired_to if lifetime in (ORDERED, VISITS_OF[ORDERED]) else -1


def new_run_id(ledger: Ledger) -> int:
    return ledger.host.random.getrandbits(63)


def all_runs(ledger: Ledger) -> list[Run]:
    """Oldest first."""
    runs = [Run(*row) for row in ledger.execute_sql(f"SELECT {', '.join(Run._fields)} FROM id_run")]
    if any(run.format != FORMAT for run in runs):
        raise StoreDown("the ledger holds ids as a newer Rankdeck keeps them: upgrade this one")
    return sorted(runs, key=lambda run: (run.first_position, run.id))


def live_runs(ledger: Ledger) -> list[Run]:
    return [run for run in all_runs(ledger) if run.state == LIVE]


def add_run(ledger: Ledger, run: Run) -> None:
    ledger.defer(f"INSERT INTO id_run ({', '.join(Run._fields)}) VALUES %s", [tuple(run)])


def mark_end(ledger: Ledger, run: Run) -> None:
    """An empty page after the last, written first. InnoDB then fills its own pages with an eighth more.

    It leaves room in each for the row that follows those being inserted, which would be another run's full page.
    """
    ledger.defer("INSERT INTO id_page (run_id, page, entries) VALUES %s", [(run.id, run.pages, b"")])


def add_stretch(ledger: Ledger, run_id: int, stretch: Stretch) -> None:
    rows = [f"({run_id},{n},x'{page.hex()}')" for n, page in enumerate(stretch.pages, stretch.first_page) if page]
    for some in chunked(rows, PAGES_PER_STATEMENT):
        ledger.defer("INSERT INTO id_page (run_id, page, entries) VALUES " + ",".join(some))
    part = run_id, stretch.first_page, stretch.words.tobytes()
    ledger.defer("INSERT INTO id_filter (run_id, first_page, words) VALUES %s", [part])


def read_filters(ledger: Ledger, sizes: Mapping[int, int]) -> dict[int, np.ndarray]:
    """Takes each run's id, and the bytes that its filter must have."""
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


def read_whole(ledger: Ledger, run: Run) -> bytearray:
    entries = bytearray()
    for (page,) in ledger.scan(f"SELECT entries FROM id_page WHERE run_id = {run.id} ORDER BY page"):
        entries += page
    return entries


def read_pages(ledger: Ledger, wanted: Mapping[int, range | Iterable[int]]) -> list[tuple[int, int, bytes]]:
    """Takes pages by run. Gives the run, the number and the entries of each that is not empty."""

    def chosen(pages: range | Iterable[int]) -> str:
        if isinstance(pages, range):
            return f"page BETWEEN {pages.start} AND {pages.stop - 1}"
        return f"page IN ({','.join(map(str, pages))})"

    where = " OR ".join(f"run_id = {run_id} AND {chosen(pages)}" for run_id, pages in wanted.items())
    return list(ledger.execute_sql(f"SELECT run_id, page, entries FROM id_page WHERE {where}").fetchall())
