"""The migration that adds counts of people. A job then counts the people in the stored events."""

from rankdeck.ledger.migrations.migration import Migration
from rankdeck.ledger.migrations.stored_events import end_of_step, pack, stored_batches

EVENTS_PER_STEP = 60_000
PEOPLE = ("visitors", "likers", "carters", "buyers")
COUNT_TABLES = ("product_metric_hourly", "product_metrics_daily", "mv_product_rank_weekly", "mv_product_rank_monthly")
FIRST_FIELDS = 12  # the fields of an event in schema 1
# The further fields in format 4, up to `people_pending`.
PENDING = [False, None, None, None, None, None, None, False, None, True]

_OF_A_PRODUCT = "metric_date DATE NOT NULL, product_id VARBINARY(256) NOT NULL"
TABLES = {
    "blocked_user": (
        "user_key BINARY(16) NOT NULL PRIMARY KEY, user_id TEXT NOT NULL, blocked_at DATETIME(6) NOT NULL, "
        "blocked_by VARCHAR(255) NOT NULL"
    ),
    "day_traffic": (
        "metric_date DATE NOT NULL PRIMARY KEY, events BIGINT NOT NULL, anonymous_events BIGINT NOT NULL, "
        "views BIGINT NOT NULL, anonymous_views BIGINT NOT NULL"
    ),
    "busy_visit": (
        f"{_OF_A_PRODUCT}, person BINARY(12) NOT NULL, user_id TEXT, events BIGINT NOT NULL, "
        "PRIMARY KEY (metric_date, product_id, person)"
    ),
    "sale_price": (
        f"{_OF_A_PRODUCT}, unit_price BIGINT NOT NULL, line_count BIGINT NOT NULL, user_id TEXT, "
        "PRIMARY KEY (metric_date, product_id, unit_price)"
    ),
}


def add_people_counts(migration: Migration) -> None:
    """Marking the stored events, whose people the aggregator will count"""
    if migration.checkpoint is None:
        for table in COUNT_TABLES:
            migration.add_columns(table, *(f"{column} BIGINT NOT NULL DEFAULT 0" for column in PEOPLE))
        for name, columns in TABLES.items():
            migration.create_table(name, columns)
        migration.report(0, {"position": -1})
    ((first, last),) = migration.sql("SELECT MIN(position), MAX(position) FROM event_batch")
    while (end := end_of_step(migration, EVENTS_PER_STEP)) is not None:
        with migration.ledger.writing():
            for row, _, _, events in stored_batches(migration, migration.checkpoint["position"], end):
                marked = pack([event[:FIRST_FIELDS] + PENDING for event in events], 4)
                migration.sql("UPDATE event_batch SET events = %s WHERE id = %s", marked, row)
            migration.report((end - first + 1) / (last - first + 1), {"position": end})
    if last is not None:
        migration.queue_job("recount-people")
