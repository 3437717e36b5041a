"""Compaction of the LSM runs, which keeps them few. Any process may take the next step, or crash during one."""

import math
from collections.abc import Iterator
from itertools import takewhile

import numpy as np
from peewee import chunked

from rankdeck.ledger.dedupe import layout, lsm_runs, visit_layout
from rankdeck.ledger.dedupe.layout import ENTRY, KEY_BYTES
from rankdeck.ledger.dedupe.lsm_runs import BUILDING, LIFETIMES, LIVE, RETIRED, VISITS_OF, Run
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.runtime.limits import Limits

TIER_RATIO = 5.6  # runs whose sizes are within this factor form one size tier
# A run may have this many keys, or an eighth of all with its lifetime. That bounds the disk space that a compaction
# needs, and how long expired ids stay in a run beside live ones.
MAX_RUN_KEYS, LIFETIME_SHARE, HARD_MAX_RUN_KEYS = 4_000_000, 8, 64_000_000


class _Raced(Exception):
    """Another process has taken this step."""


def compact_if_overdue(ledger: Ledger) -> None:
    """Compacts while there are too many runs. That is the aggregator's job, but lookups must stay fast without it."""
    while len(lsm_runs.all_runs(ledger)) > ledger.host.limits.runs_to_compact_in_writer and step(ledger):
        pass


def step(ledger: Ledger, rewrite: bool = False) -> bool:
    """Does a bounded piece of the work that is due, the smallest compaction first. Returns whether there was any.

    With `rewrite`, a run in which half the keys have tombstones is due too. That is off by default, because a void may
    still be adding tombstones.
    """
    runs, limits = lsm_runs.all_runs(ledger), ledger.host.limits
    try:
        if retired := [run.id for run in runs if run.state == RETIRED]:
            _delete_some(ledger, retired)
        elif empty := [run for run in runs if run.state == LIVE and not run.merges_into and not _size([run])]:
            _retire(ledger, empty[0])
        elif due := _next_to_start(runs, rewrite, limits):
            _build_some(ledger, _begin(ledger, due), due)
        elif target := min((run for run in runs if run.state == BUILDING), key=lambda run: run.pages, default=None):
            _build_some(ledger, target, [run for run in runs if run.merges_into == target.id])
        else:
            return False
    except _Raced:
        pass
    return True


def _size(runs: list[Run]) -> int:
    return sum(run.key_count - run.forgotten for run in runs)


def _next_to_start(runs: list[Run], rewrite: bool, limits: Limits) -> list[Run]:
    """Returns the inputs of the smallest compaction that is due, unless a smaller one is in progress."""
    due = min(_due(runs, rewrite, limits), key=_size, default=list[Run]())
    in_progress = [run.pages * limits.keys_per_page for run in runs if run.state == BUILDING]
    return due if _size(due) < min(in_progress, default=math.inf) else []


def _due(runs: list[Run], rewrite: bool, limits: Limits) -> Iterator[list[Run]]:
    """Yields the groups of runs that are due for compaction.

    Only runs adjacent in time are grouped, so that each position belongs to one run and old runs expire whole.
    """
    live = [run for run in runs if run.state == LIVE]
    yield from ([run] for run in live if rewrite and run.merges_into is None and run.forgotten * 2 >= run.key_count)
    for lifetime in (*LIFETIMES, *VISITS_OF.values()):
        same_lifetime = [run for run in live if run.lifetime == lifetime]
        limit = min(max(MAX_RUN_KEYS, _size(same_lifetime) // LIFETIME_SHARE), HARD_MAX_RUN_KEYS)
        for tier in _size_tiers(same_lifetime, limits):
            for start in range(len(tier) - limits.runs_to_compact + 1):
                group = list(
                    takewhile(lambda run: run.merges_into is None, tier[start : start + limits.max_runs_per_compaction])
                )
                if len(group) < limits.runs_to_compact:
                    continue
                while _size(group) > limit:
                    group.pop()
                if len(group) >= limits.min_runs_per_compaction:
                    yield group
                    break


def _size_tiers(runs: list[Run], limits: Limits) -> Iterator[list[Run]]:
    """Splits runs into size tiers. Each extends to the last run similar to its largest, so no small run is stranded."""
    while runs:
        sizes = [max(run.key_count, limits.small_run_keys) for run in runs]
        least = max(sizes) / TIER_RATIO
        end = max(n for n, size in enumerate(sizes, 1) if size >= least)
        yield runs[:end]
        runs = runs[end:]


def _begin(ledger: Ledger, sources: list[Run]) -> Run:
    with ledger.writing():
        ((forgotten_to,),) = ledger.execute_sql("SELECT COALESCE(MAX(id), 0) FROM id_forgotten")
        positions = sources[0].first_position, max(run.last_position for run in sources)
        keys = max(_size(sources), sum(r.key_count for r in sources) // 100)
        shape = sources[0].lifetime, *positions, layout.pages_for(keys, ledger.host.limits)
        target = Run(lsm_runs.new_run_id(ledger), *shape, key_count=0, state=BUILDING, forgotten_to=forgotten_to)
        target = target._replace(first_day=min(r.first_day for r in sources), last_day=max(r.last_day for r in sources))
        claim = "UPDATE id_run SET merges_into = %s WHERE id IN %s AND state = %s AND merges_into IS NULL"
        if ledger.execute_sql(claim, [target.id, [run.id for run in sources], LIVE]).rowcount < len(sources):
            raise _Raced
        lsm_runs.add_run(ledger, target)
        lsm_runs.add_sentinel_page(ledger, target)
    return target


def _build_some(ledger: Ledger, target: Run, sources: list[Run]) -> None:
    # A rewrite may read many more keys than it keeps, and a step is sized by what it reads.
    count = max(
        ledger.host.limits.pages_per_compaction_step
        * target.pages
        // max(sum(run.pages for run in sources), target.pages),
        1,
    )
    wanted = range(target.pages_built, min(target.pages_built + count, target.pages))
    if wanted:
        with ledger.writing():
            advance = "UPDATE id_run SET pages_built = %s WHERE id = %s AND pages_built = %s AND state = %s"
            if not ledger.execute_sql(advance, [wanted.stop, target.id, wanted.start, BUILDING]).rowcount:
                raise _Raced
            entries = _live_entries(ledger, target, sources, wanted)
            if target.holds_visits:
                page_range = visit_layout.lay_out(
                    visit_layout.newest(visit_layout.words_of(entries)), target.pages, wanted
                )
            else:
                page_range = layout.lay_out(entries, target.pages, wanted)
            lsm_runs.add_pages(ledger, target.id, page_range)
            ledger.defer("UPDATE id_run SET key_count = key_count + %s WHERE id = %s", [page_range.keys, target.id])
    if wanted.stop == target.pages:
        _swap(ledger, target)


def _live_entries(ledger: Ledger, target: Run, sources: list[Run], wanted: range) -> np.ndarray:
    read = lsm_runs.read_ranges(
        ledger, {run.id: layout.pages_under(wanted, target.pages, run.pages) for run in sources}
    )
    entries = np.frombuffer(bytearray().join(packed for _, packed in read), ENTRY)
    later = {run.id: run.first_position - target.first_position for run in sources}
    shifts = np.array([later[run_id] for run_id, _ in read], np.uint32)
    entries["step"] += np.repeat(shifts, [len(packed) // ENTRY.itemsize for _, packed in read] or 0)
    if (expired := lsm_runs.expired_to(ledger.head(), target.lifetime) - target.first_position) >= 0:
        entries = entries[entries["step"].astype(np.int64) > expired]
    if forgotten := _tombstoned(ledger, target, wanted):
        whole = entries.view(f"V{ENTRY.itemsize}").tolist()
        entries = entries[np.array([entry not in forgotten for entry in whole], bool)]
    return entries


def _tombstones_of(target: Run) -> str:
    return f"lifetime = {target.lifetime} AND position BETWEEN {target.first_position} AND {target.last_position}"


def _tombstoned(ledger: Ledger, target: Run, wanted: range) -> set[bytes]:
    """Returns the entries on the wanted pages that had tombstones when the compaction began."""
    where = f"{_tombstones_of(target)} AND id <= {target.forgotten_to}"
    query = f"SELECT position, forgotten_keys FROM id_forgotten WHERE {where}"
    found: set[bytes] = set()
    for rows in chunked(ledger.scan(query), 100):
        steps = np.repeat([at - target.first_position for at, _ in rows], [len(keys) // KEY_BYTES for _, keys in rows])
        entries = layout.entries_of(b"".join(keys for _, keys in rows), steps)
        page = layout.hashed(entries["key"]).among(target.pages)
        found.update(entries[(page >= wanted.start) & (page < wanted.stop)].view(f"V{ENTRY.itemsize}").tolist())
    return found


def _swap(ledger: Ledger, target: Run) -> None:
    """Replaces the inputs with the finished run.

    It takes the ledger's lock, whose holders read runs without a snapshot.
    """
    with ledger.change():
        finish = f"UPDATE id_run SET state = IF(key_count, '{LIVE}', '{RETIRED}') WHERE id = %s AND state = %s"
        if not ledger.execute_sql(f"{finish} AND pages_built = pages", [target.id, BUILDING]).rowcount:
            raise _Raced
        ledger.defer("UPDATE id_run SET state = %s WHERE merges_into = %s", [RETIRED, target.id])
        ledger.defer(f"DELETE FROM id_forgotten WHERE {_tombstones_of(target)} AND id <= {target.forgotten_to}")
        since = f"SELECT COALESCE(SUM(key_count), 0) FROM id_forgotten WHERE {_tombstones_of(target)}"
        ledger.defer(f"UPDATE id_run SET forgotten = ({since}) WHERE id = {target.id}")


def _retire(ledger: Ledger, run: Run) -> None:
    """Retires a run in which every key has a tombstone."""
    with ledger.change():
        retire = "UPDATE id_run SET state = %s WHERE id = %s AND state = %s AND merges_into IS NULL"
        if ledger.execute_sql(retire, [RETIRED, run.id, LIVE]).rowcount:
            ledger.defer(f"DELETE FROM id_forgotten WHERE {_tombstones_of(run)}")


def _delete_some(ledger: Ledger, retired: list[int]) -> None:
    with ledger.writing():
        for table, limit in (("id_page", 4 * ledger.host.limits.pages_per_compaction_step), ("id_filter", 20)):
            if ledger.execute_sql(f"DELETE FROM {table} WHERE run_id IN %s LIMIT {limit}", [retired]).rowcount == limit:
                return
        ledger.defer("DELETE FROM id_run WHERE id IN %s", [retired])
