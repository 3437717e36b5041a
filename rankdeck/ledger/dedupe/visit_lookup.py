"""Looks up visits in the LSM runs.

People come back, so a visit, unlike an id, is often found. Reading a page for each would slow a backlog down, so a
process that looks up thousands at a time caches the newest runs whole, within a size limit.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from rankdeck.ledger.dedupe import lsm_runs, visit_layout
from rankdeck.ledger.dedupe.layout import ENTRY, FILTER_BYTES_PER_PAGE, Hashed, PageRange
from rankdeck.ledger.dedupe.lookup import IDLE_SECONDS, Filters
from rankdeck.ledger.dedupe.lsm_runs import Run
from rankdeck.ledger.dedupe.visit_layout import MARK, STEP
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.rules.counting.people import Marks

LOADING_THREADS = 4  # MySQL reads a connection's pages from disk one at a time


@dataclass
class VisitCache:
    """One process's cache of visit runs and their filters. It is thread-safe, because each call works on copies."""

    filters: Filters = field(default_factory=Filters)
    entries: dict[int, np.ndarray] = field(default_factory=dict)

    def keep(self, run_id: int, written: PageRange) -> None:
        self.filters.words[run_id] = written.words
        self.entries[run_id] = visit_layout.words_of(b"".join(written.pages))

    def for_runs(self, ledger: Ledger, runs: list[Run], asked: dict[int, int]) -> tuple[dict[int, np.ndarray], ...]:
        """Returns the cached filters and entries, loading those now worth it. `asked` has the lookups per run."""
        largest, limits = max(asked.values(), default=0), ledger.host.limits
        runs = sorted(runs, key=lambda run: (asked.get(run.id, 0) * 2 > largest, run.last_position), reverse=True)
        filtered = list(_fitting(runs, limits.visit_filter_cache_bytes, lambda run: run.pages * FILTER_BYTES_PER_PAGE))
        cached = list(_fitting(runs, limits.visit_run_cache_bytes, lambda run: run.key_count * ENTRY.itemsize))
        entries = {run.id: held for run in cached if (held := self.entries.get(run.id)) is not None}
        missing = [run for run in cached if run.id not in entries and not ledger.holds_lock]
        wanted = [run for run in missing if asked.get(run.id, 0) >= limits.min_visits_to_cache_run]
        with ThreadPoolExecutor(LOADING_THREADS, "visits") as threads:
            large = [run for run in wanted if run.key_count >= limits.min_visits_to_load_on_thread]
            loading = {run: threads.submit(_load_and_disconnect, ledger, run) for run in large}
            words = {}
            for many in (False, True):  # a few late events don't justify loading an older day's filter
                probed = [run for run in filtered if run.id in asked and (asked[run.id] * 2 > largest) == many]
                keys = max((asked[run.id] for run in probed), default=0)
                words = self.filters.for_runs(ledger, filtered, probed, keys)
            for run in wanted:
                if (loaded := loading[run].result() if run in loading else _load(ledger, run)) is not None:
                    entries[run.id] = loaded
        self.entries = dict(entries)
        return words, entries


def _load(ledger: Ledger, run: Run) -> np.ndarray | None:
    packed = lsm_runs.read_whole(ledger, run)
    return None if packed is None else visit_layout.in_order(visit_layout.words_of(packed))


def _load_and_disconnect(ledger: Ledger, run: Run) -> np.ndarray | None:
    with closing(ledger):
        return _load(ledger, run)


def _fitting(runs: list[Run], budget: int, size: Callable[[Run], int]) -> Iterator[Run]:
    for run in runs:
        if size(run) <= budget:
            budget -= size(run)
            yield run


_caches: WeakKeyDictionary[Ledger, VisitCache] = WeakKeyDictionary()


def cache_of(ledger: Ledger) -> VisitCache:
    return _caches.setdefault(ledger, VisitCache())


def free_idle_cache(ledger: Ledger) -> None:
    if ledger.host.monotonic() - cache_of(ledger).filters.used_at > IDLE_SECONDS:
        _caches[ledger] = VisitCache()


class Search:
    """A lookup of the newest marks of some distinct visits."""

    def __init__(self, keys: np.ndarray, days: np.ndarray) -> None:
        self.keys, self.days, self._hashed = keys, days, visit_layout.hashed(keys)
        self.position = np.full(len(keys), -1)  # at which each visit was last written
        self.lifetime = np.zeros(len(keys), np.int64)
        self._found = [np.empty((3, 0), np.int64)]  # visits, positions and marks

    @property
    def marks(self) -> Marks:
        visit, position, mark = np.concatenate(self._found, axis=1)
        newest = position == self.position[visit]
        return visit_layout.marks_of(visit[newest], mark[newest])

    def look(self, ledger: Ledger, head: Head, live: list[Run], since: int = -1) -> bool:
        """Searches the runs, and returns whether it found newer marks. See `lookup.look_up` for locking and `since`."""
        if not len(self.keys):
            return False
        runs, known = [run for run in live if run.holds_visits], len(self._found)
        searched = dict(self._overlapping([run for run in reversed(runs) if run.last_position > since]))
        filters, entries = cache_of(ledger).for_runs(ledger, runs, {run.id: len(s) for run, s in searched.items()})
        # A filter hit nearly always makes the older runs unnecessary, so they wait for a second round.
        rounds: list[dict[Run, np.ndarray]] = [{}, {}]
        expected = np.zeros(len(self.keys), bool)
        for run, visits in searched.items():
            is_open = self.position < run.last_position  # a frequent visitor is in many older runs too
            if 2 * np.count_nonzero(is_open) < len(is_open):  # otherwise the filter narrows them more cheaply
                visits = visits[is_open[visits]]
            if run.id in filters:
                hashed = self._hashed if len(visits) == len(self.keys) else Hashed(*(c[visits] for c in self._hashed))
                visits = visits[hashed.maybe_in(filters[run.id])]
            visits = visits[is_open[visits]]
            if len(visits) and run.id in entries:
                self._take(head, run, entries[run.id], visits)
            elif len(visits):
                rounds[0][run], rounds[1][run] = visits[~expected[visits]], visits[expected[visits]]
                expected[visits] |= run.id in filters
        for wanted in rounds:
            self._read(ledger, head, wanted)
        return len(self._found) > known

    def _overlapping(self, runs: list[Run]) -> Iterator[tuple[Run, np.ndarray]]:
        first, last, everything = self.days.min(), self.days.max(), np.arange(len(self.keys))
        for run in runs:
            if run.first_day <= first and last <= run.last_day:
                yield run, everything
            elif run.first_day <= last and first <= run.last_day:
                yield run, np.flatnonzero((self.days >= run.first_day) & (self.days <= run.last_day))

    def _read(self, ledger: Ledger, head: Head, wanted: dict[Run, np.ndarray]) -> None:
        step: dict[Run, np.ndarray] = {}
        size = ledger.host.limits.pages_per_read
        for run, visits in wanted.items():
            visits = visits[self.position[visits] < run.last_position]
            for first in range(0, len(visits), size):
                if run in step or sum(map(len, step.values())) >= size:
                    self._read_together(ledger, head, step)
                    step = {}
                step[run] = visits[first : first + size]
        if step:
            self._read_together(ledger, head, step)

    def _read_together(self, ledger: Ledger, head: Head, wanted: dict[Run, np.ndarray]) -> None:
        numbers = {run.id: set((self._hashed.spot[some] * run.pages >> 32).tolist()) for run, some in wanted.items()}
        pages = sorted(lsm_runs.read_pages(ledger, numbers))
        for run, visits in wanted.items():
            packed = b"".join([entries for run_id, _, entries in pages if run_id == run.id])
            self._take(head, run, visit_layout.words_of(packed), visits)

    def _take(self, head: Head, run: Run, entries: np.ndarray, visits: np.ndarray) -> None:
        owner, words = visit_layout.find(entries, self.keys.take(visits, axis=0))
        found = np.stack([visits[owner], words[:, STEP].astype(np.int64) + run.first_position, words[:, MARK]])
        found = found[:, found[1] > np.maximum(self.position[found[0]], lsm_runs.expired_to(head, run.lifetime))]
        if found.size:
            self.position[found[0]], self.lifetime[found[0]] = found[1], run.lifetime
            self._found.append(found)
