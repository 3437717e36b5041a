"""Small limits, so that a few hundred events take the code paths that millions take."""

from random import Random

from rankdeck.runtime.limits import Limits

# Each episode picks one value per limit.
CHOICES: dict[str, tuple[int, ...]] = {
    "min_events_to_plan": (1, 1, 5),
    "events_per_row": (3, 10, 40),
    "order_events_per_row": (2, 500),
    "busy_visit_events": (2, 8),
    "journal_bytes": (2000, 10**8),
    "events_per_purge": (20, 1000),
    "dead_letters_per_step": (2, 500),
    "rows_per_fold": (5, 30, 1000),
    "rows_per_fold_statement": (10, 1000),
    "keys_per_page": (2, 8),
    "pages_per_read": (3, 1000),
    "visit_filter_cache_bytes": (2000, 10**8),
    "visit_run_cache_bytes": (0, 400, 10**8),
    "min_visits_to_cache_run": (2, 5000),
    "runs_to_compact": (3, 6),
    "min_runs_per_compaction": (2,),
    "max_runs_per_compaction": (6, 100),
    "small_run_keys": (2, 300),
    "pages_per_compaction_step": (3, 8, 30),
    "runs_to_compact_in_backlog": (8, 90),
    "runs_to_compact_in_writer": (12, 120),
    "journal_entries_per_read": (2, 10),
    "backlog_messages": (0, 0, 10, 20_000),
    "backlog_tail_messages": (0, 20),
    "rows_per_second_of_delay": (1,),
    "messages_per_second_of_delay": (2,),
    "entries_per_write_batch": (11, 30, 2500),
    "live_entries_per_step": (30, 8000),
    "entries_per_scan": (3, 6, 1000),
    "long_write_entries": (2, 8000),
    "top_entries_first": (1, 3),
    "small_ranking_products": (1, 3),
    "max_inline_updates": (4, 6000),
    "products_per_update_slice": (3, 2000),
    "max_tracked_eligible": (3, 5000),
    "spares_per_brand": (0, 1),
}


def small_limits(random: Random) -> Limits:
    return Limits(**{name: random.choice(values) for name, values in CHOICES.items()})
