"""The product's sizes, shrunk so that a few hundred events take the paths that millions take."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from random import Random
from unittest.mock import patch

# Each episode takes one of the values.
SIZES: dict[str, tuple[object, ...]] = {
    "rankdeck.ledger.ingest.event_store.EVENTS_PER_ROW": (3, 10, 40),
    "rankdeck.ledger.ingest.event_store.ORDERS_PER_ROW": (2, 500),
    "rankdeck.ledger.counts.folding.ROWS_PER_FOLD": (5, 30, 1000),
    "rankdeck.ledger.counts.folding.ROWS_PER_STATEMENT": (10, 1000),
    "rankdeck.ledger.dedupe.layout.KEYS_PER_PAGE": (2, 8),
    "rankdeck.ledger.dedupe.compaction.FEWEST_PER_MERGE": (2,),
    "rankdeck.ledger.dedupe.compaction.MOST_PER_MERGE": (6, 100),
    "rankdeck.ledger.dedupe.compaction.OVERDUE_RUNS": (12, 120),
    "rankdeck.ledger.dedupe.compaction.PAGES_PER_STEP": (3, 8, 30),
    "rankdeck.ledger.dedupe.compaction.RUNS_PER_MERGE": (3, 6),
    "rankdeck.ledger.dedupe.compaction.SMALL_RUN": (2, 300),
    "rankdeck.ledger.dedupe.visit_lookup.ENTRY_ROOM": (0, 400, 10**8),
    "rankdeck.ledger.dedupe.visit_lookup.FEWEST_FOR_WHOLE_RUNS": (2, 5000),
    "rankdeck.ledger.dedupe.visit_lookup.FILTER_ROOM": (2000, 10**8),
    "rankdeck.ledger.dedupe.visit_lookup.PAGES_PER_READ": (3, 1000),
    "rankdeck.ledger.ingest.planning.FEWEST_PLANNED": (1, 1, 5),
    "rankdeck.ledger.ingest.event_store.EVENTS_PER_PURGE": (20, 1000),
    "rankdeck.ledger.journal.KEEP_BYTES": (2000, 10**8),
    "rankdeck.ledger.abuse.suspect_signals.BUSY_EVENTS": (2, 8),
    "workers.aggregator.state.follower.ENTRIES_PER_READ": (2, 10),
    "workers.aggregator.boards.coalescing.BEHIND_MESSAGES": (0, 0, 10, 20_000),
    "workers.aggregator.boards.coalescing.LAST_MESSAGES": (0, 20),
    "workers.aggregator.boards.coalescing.MESSAGES_PER_SECOND_HELD": (2,),
    "workers.aggregator.boards.coalescing.ROWS_PER_SECOND_HELD": (1,),
    "workers.aggregator.boards.published.ENTRIES_PER_STEP": (3, 6, 1000),
    "workers.aggregator.boards.published.LEADERS": (1, 3),
    "workers.aggregator.boards.published.LONG_WRITE": (2, 8000),
    "workers.aggregator.publisher.ENTRIES_PER_TRIP": (30, 2500),
    "workers.aggregator.publisher.LIVE_ENTRIES_PER_STEP": (30, 8000),
    "workers.aggregator.shelves.rankings.MAX_ELIGIBLE": (3, 5000),
    "workers.aggregator.shelves.rankings.PRODUCTS_PER_SLICE": (3, 2000),
    "workers.aggregator.shelves.rankings.SPARES": (0, 1),
    "workers.aggregator.shelves.store.AT_ONCE": (4, 6000),
    "workers.aggregator.shelves.store.FEW": (1, 3),
    "workers.aggregator.boards.write_batches.Trip.__init__.__defaults__": (
        (11, False),
        (30, False),
        (2500, False),
    ),  # its room
    "workers.aggregator.maintenance.CROWDED_RUNS": (8, 150),
    "workers.jobs.forgetting.LETTERS_PER_STEP": (2, 500),
    "workers.jobs.replay.LETTERS_PER_STEP": (2, 500),
}


@contextmanager
def shrunk(random: Random) -> Iterator[None]:
    with ExitStack() as patches:
        for name, values in SIZES.items():
            patches.enter_context(patch(name, random.choice(values)))
        yield
