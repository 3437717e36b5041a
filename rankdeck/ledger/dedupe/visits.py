"""The visits that the ledger remembers, from which people are counted. Each lasts as long as any of its events."""

from typing import NamedTuple

import numpy as np

from rankdeck.ledger import journal
from rankdeck.ledger.dedupe import layout, lsm_runs, visit_layout
from rankdeck.ledger.dedupe.layout import Stretch
from rankdeck.ledger.dedupe.lsm_runs import VISITS_OF, Run
from rankdeck.ledger.dedupe.visit_lookup import Search, memory_of
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.counting.line_columns import LineColumns
from rankdeck.rules.counting.people import Marks, Visits
from rankdeck.rules.events import Event
from rankdeck.runtime.limits import Limits


class Rewritten(NamedTuple):
    """Visits of one lifetime, ready to be added as a run."""

    lifetime: int
    stretch: Stretch
    first_day: int
    last_day: int


def rewritten(found: Search, marks: Marks, lifetimes: np.ndarray, limits: Limits) -> list[Rewritten]:
    """Takes the visits' new marks, and the least lifetime that each now needs. It needs no lock."""
    emptied = np.flatnonzero((marks.per_visit(len(found.keys)) == 0) & (found.position >= 0))
    visit, zeros = np.concatenate([marks.visit, emptied]), np.zeros_like(emptied)
    codes, events = np.concatenate([marks.code, zeros]), np.concatenate([marks.events, zeros])
    lifetime_of, runs = np.maximum(lifetimes, found.lifetime)[visit], []
    for lifetime in VISITS_OF.values():
        if len(some := np.flatnonzero(lifetime_of == lifetime)):
            words = visit_layout.entries_of(found.keys.take(visit[some], axis=0), codes[some], events[some])
            stretch, days = visit_layout.lay_out(words, layout.pages_for(len(words), limits)), found.days[visit[some]]
            runs.append(Rewritten(lifetime, stretch, int(days.min()), int(days.max())))
    return runs


def hand_over(ledger: Ledger, events: list[Event], renamed: list[Event]) -> None:
    """Gives the whole of these events' visits to the person that `renamed` has. Call inside a `ledger.change()`.

    Where that person has the visit already, the two were counted apart, and become one.
    """
    old, new = (Visits(LineColumns(some, signs=0)) for some in (events, renamed))
    heir = np.empty(len(old.keys), np.int64)
    heir[old.of_row] = new.of_row
    live, giving, taking = lsm_runs.live_runs(ledger), Search(old.keys, old.day), Search(new.keys, new.day)
    for each in (giving, taking):
        each.look(ledger, ledger.locked_head, live)
    lifetimes = np.zeros(len(heir), np.int64)
    lifetimes[heir] = giving.lifetime
    given = Marks.of(heir[giving.marks.visit], giving.marks.code, giving.marks.events)
    taken, nothing = taking.marks.plus(given), Marks(given.slot[:0], given.events[:0])
    counts = new.lines.summed(new.people(given, taken), new.people(taking.marks, nothing))
    position = journal.append(ledger, journal.Change(counts=counts))
    add(ledger, rewritten(giving, nothing, giving.lifetime, ledger.host.limits), position)
    add(ledger, rewritten(taking, taken, lifetimes, ledger.host.limits), position)


def add(ledger: Ledger, runs: list[Rewritten], position: int) -> None:
    """Call inside the `ledger.change()` that appends that position to the journal."""
    for lifetime, stretch, first_day, last_day in runs:
        run = Run(lsm_runs.new_run_id(ledger), lifetime, position, position, len(stretch.pages), stretch.keys)
        lsm_runs.add_run(ledger, run._replace(first_day=first_day, last_day=last_day))
        lsm_runs.add_stretch(ledger, run.id, stretch)
        memory_of(ledger).keep(run.id, stretch)
