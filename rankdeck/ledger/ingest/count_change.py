"""The change to the counts, distinct people included, from adding some events and removing others."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from rankdeck.ledger import journal
from rankdeck.ledger.abuse import suspect_signals
from rankdeck.ledger.dedupe import visits
from rankdeck.ledger.dedupe.lsm_runs import IMPORTED, ORDER_EVENTS, STREAMED, VISITS_OF, Run
from rankdeck.ledger.dedupe.visit_lookup import Search
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.rules.counting.event_columns import NO_COLUMNS, EventColumns
from rankdeck.rules.counting.line_columns import LineColumns
from rankdeck.rules.counting.people import Visits
from rankdeck.rules.events import Event


class CountChange:
    """Computed in a snapshot or under the ledger's lock. Only `write` needs the lock."""

    def __init__(
        self,
        ledger: Ledger,
        head: Head,
        live: list[Run],
        added: Sequence[tuple[int, list[Event]]],
        removed: Sequence[Event] = (),
        columns: EventColumns = NO_COLUMNS,
    ) -> None:
        """`added` has the events grouped by lifetime. `columns` are added too, as streamed."""
        self._ledger, groups = ledger, [*(events for _, events in added), removed]
        sizes = [*map(len, groups), len(columns)]
        lines = LineColumns(list(chain(*groups)), np.repeat([1] * len(added) + [-1, 1], sizes), columns)
        self._visits = Visits(lines)
        self._lifetimes = np.full(len(self._visits.keys), VISITS_OF[STREAMED])
        of_row = np.repeat([*(lifetime for lifetime, _ in added), STREAMED, STREAMED], sizes)[
            lines.event[self._visits.rows]
        ]
        for lifetime in (ORDER_EVENTS, IMPORTED):
            self._lifetimes[self._visits.of_row[of_row == lifetime]] = VISITS_OF[lifetime]
        self._found = Search(self._visits.keys, self._visits.day)
        self._found.look(ledger, head, live)
        self._traffic_signals = suspect_signals.traffic(ledger, self._visits)
        self._count_people()

    def _count_people(self) -> None:
        before = self._found.marks
        after = before.plus(self._visits.change)
        columns, countries = self._visits.summed((before, after))
        self._entry = journal.pack(journal.Change(columns=columns, countries=countries))
        self._runs = visits.build_runs(self._found, after, self._lifetimes, self._ledger.host.limits)
        self._busy_signals = suspect_signals.busy_people(self._ledger, self._visits, before, after)

    def catch_up(self, head: Head, live: list[Run], since: int) -> None:
        """Under the lock, accounts for other writers' changes to the same visits after the position `since`."""
        if self._found.look(self._ledger, head, live, since):
            self._count_people()

    def write(self) -> int:
        """Writes the journal entry, the visits and the suspect signals. Returns the entry's position."""
        position = journal.append(self._ledger, self._entry)
        visits.add(self._ledger, self._runs, position)
        for statement in (*self._traffic_signals, *self._busy_signals):
            self._ledger.defer(statement)
        return position
