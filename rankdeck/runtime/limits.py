"""The sizes that decide when work is split, batched or postponed. No result depends on them.

The simulation and tests pass small ones, so that a few hundred events take the code paths that millions take.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    # Ingestion
    min_events_to_plan: int = 2000  # a smaller batch costs less under the lock than a snapshot's round trips do
    events_per_row: int = 2500  # in event_batch. An event with several lines counts once per line.
    order_events_per_row: int = 500  # fewer, because a cancel rewrites its order's row
    busy_visit_events: int = 32  # a visit is recorded as a suspect signal at this many events, and at each doubling

    # Retention and jobs
    journal_bytes: int = 256 << 20  # above this, folded entries are purged however recent they are
    events_per_purge: int = 100_000  # per transaction, which holds the ledger's lock
    dead_letters_per_step: int = 500  # that a replay or forget job handles in one transaction

    # Folding the journal into the metric tables
    rows_per_fold: int = 100_000
    rows_per_fold_statement: int = 5000

    # Lookups in the LSM runs
    keys_per_page: int = 96  # on average. Each page has 3,072 Bloom filter bits, so this leaves 32 per key.
    pages_per_read: int = 4000
    visit_filter_cache_bytes: int = 384 << 20  # per process
    visit_run_cache_bytes: int = 640 << 20
    min_visits_to_cache_run: int = 5000  # a lookup of this many visits in one run loads the whole run
    min_visits_to_load_on_thread: int = 500_000  # a run this large is worth a connection of its own

    # Compaction of the LSM runs
    runs_to_compact: int = 10  # this many adjacent runs of similar size trigger a compaction
    min_runs_per_compaction: int = 4  # when more would make too large a run
    max_runs_per_compaction: int = 100  # when that many have piled up
    small_run_keys: int = 300  # all smaller runs belong to one size tier
    pages_per_compaction_step: int = 1000
    runs_to_compact_in_backlog: int = 90  # from here, slow lookups cost a draining worker more than compaction does
    runs_to_compact_in_writer: int = 250  # a writer that finds more compacts them itself, which throttles it

    # Following the journal, and coalescing writes during a backlog
    journal_entries_per_read: int = 10
    backlog_messages: int = 20_000  # a consumer lag above this is a backlog
    backlog_tail_messages: int = 120_000  # nothing is delayed in a backlog's tail, so most is written when it ends
    rows_per_second_of_delay: int = 400  # each this many journal rows a second delay the counts by a second
    messages_per_second_of_delay: int = 10_000  # but each second of delay also needs this many waiting messages

    # Writing boards to Redis
    entries_per_write_batch: int = 2500  # about ten milliseconds of Redis's single thread
    live_entries_per_step: int = 8000
    entries_per_scan: int = 2000  # when a board is read back to verify it
    long_write_entries: int = 8000  # with more changes pending, a board's top entries are written first
    top_entries_first: int = 500  # and this is how many

    # The in-memory rankings behind shelves
    small_ranking_products: int = 300  # up to this many are sorted on demand, and cost nothing in between
    max_inline_updates: int = 6000  # pending changes that are applied at once, while the live boards wait
    products_per_update_slice: int = 2000
    max_tracked_eligible: int = 5000  # above this, a shortlist stops remembering which products were eligible
    spares_per_brand: int = 10  # on a shortlist, so that a few may drop out before it must be rebuilt
