"""Stores visits (a person, a product and a day), from which people are counted. A visit lasts as long as its events."""

from typing import NamedTuple

import numpy as np

from rankdeck.ledger import journal
from rankdeck.ledger.dedupe import layout, lsm_runs, visit_layout
from rankdeck.ledger.dedupe.layout import PageRange
from rankdeck.ledger.dedupe.lsm_runs import VISITS_OF, Run
from rankdeck.ledger.dedupe.visit_lookup import Search, cache_of
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.counting.line_columns import LineColumns
from rankdeck.rules.counting.people import Marks, Visits
from rankdeck.rules.events import Event
from rankdeck.runtime.limits import Limits


class VisitRun(NamedTuple):
    """Visits of one lifetime, ready to be written as a run."""

    lifetime: int
    page_range: PageRange
    first_day: int
    last_day: int


def build_runs(found: Search, marks: Marks, lifetimes: np.ndarray, limits: Limits) -> list[VisitRun]:
    """Builds runs from the visits' new marks and the minimum lifetime that each now needs. It needs no lock."""
    emptied = np.flatnonzero((marks.per_visit(len(found.keys)) == 0) & (found.position >= 0))
    visit, zeros = np.concatenate([marks.visit, emptied]), np.zeros_like(emptied)
    codes, events = np.concatenate([marks.code, zeros]), np.concatenate([marks.events, zeros])
    lifetime_of, runs = np.maximum(lifetimes, found.lifetime)[visit], []
    for lifetime in VISITS_OF.values():
        if len(some := np.flatnonzero(lifetime_of == lifetime)):
            words = visit_layout.entries_of(found.keys, visit[some], codes[some], events[some])
            page_range, days = (
                visit_layout.lay_out(words, layout.pages_for(len(words), limits)),
                found.days[visit[some]],
            )
            runs.append(VisitRun(lifetime, page_range, int(days.min()), int(days.max())))
    return runs


def reassign(ledger: Ledger, events: list[Event], renamed: list[Event]) -> None:
    """Moves these events' whole visits to the person named in `renamed`. Call it inside `ledger.change()`.

    If that person already has the same visit, the two were counted separately and are now merged.
    """
    old, new = (Visits(LineColumns(some, signs=0)) for some in (events, renamed))
    target = np.empty(len(old.keys), np.int64)
    target[old.of_row] = new.of_row
    live, source, destination = lsm_runs.live_runs(ledger), Search(old.keys, old.day), Search(new.keys, new.day)
    for each in (source, destination):
        each.look(ledger, ledger.locked_head, live)
    lifetimes = np.zeros(len(target), np.int64)
    lifetimes[target] = source.lifetime
    moved = Marks.of(target[source.marks.visit], source.marks.code, source.marks.events)
    merged, nothing = destination.marks.plus(moved), Marks(moved.slot[:0], moved.events[:0])
    columns, countries = new.summed((moved, merged), (destination.marks, nothing))
    position = journal.append(ledger, journal.Change(columns=columns, countries=countries))
    add(ledger, build_runs(source, nothing, source.lifetime, ledger.host.limits), position)
    add(ledger, build_runs(destination, merged, lifetimes, ledger.host.limits), position)


def add(ledger: Ledger, runs: list[VisitRun], position: int) -> None:
    """Writes runs of visits. Call it inside the `ledger.change()` that appends `position` to the journal."""
    for lifetime, page_range, first_day, last_day in runs:
        run = Run(lsm_runs.new_run_id(ledger), lifetime, position, position, len(page_range.pages), page_range.keys)
        lsm_runs.add_run(ledger, run._replace(first_day=first_day, last_day=last_day))
        lsm_runs.add_pages(ledger, run.id, page_range)
        cache_of(ledger).keep(run.id, page_range)
