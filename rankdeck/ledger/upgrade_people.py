"""The upgrade step that counts the people in the events that are still kept."""

from datetime import date

from peewee import chunked

from rankdeck.ledger import event_store, folding, journal
from rankdeck.ledger.count_change import CountChange
from rankdeck.ledger.id_runs import merging, tables
from rankdeck.ledger.upgrade_ids import batches_between, end_of_step
from rankdeck.ledger.upgrading import COUNT_TABLES, Upgrade
from rankdeck.rules.counts import COLUMNS, HourlyCounts, by_day
from rankdeck.rules.periods import hour_start

EVENTS_PER_STEP = 60_000
ROWS_PER_STATEMENT = 2000
PEOPLE = ("visitors", "likers", "carters", "buyers")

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


def count_people(upgrade: Upgrade) -> None:
    """Counting the people in the kept events"""
    ledger = upgrade.ledger
    if upgrade.checkpoint is None:
        for table in COUNT_TABLES:
            upgrade.add_columns(table, *(f"{column} BIGINT NOT NULL DEFAULT 0" for column in PEOPLE))
        for name, columns in TABLES.items():
            upgrade.create_table(name, columns)
        upgrade.report(0, {"position": -1})
    ((first, last),) = upgrade.sql("SELECT MIN(position), MAX(position) FROM event_batch")
    while (end := end_of_step(upgrade, EVENTS_PER_STEP)) is not None:
        merging.merge_if_overdue(ledger)
        with ledger.writing():
            batches = batches_between(upgrade, upgrade.checkpoint["position"], end)
            added = [(event_store.lifetime_of(batch), event_store.unpack(batch.events)) for batch in batches]
            change = CountChange(ledger, ledger.head(), tables.live_runs(ledger), added)
            change.remember(end)
            _add_people(upgrade, change.counts)
            upgrade.report((end - first + 1) / (last - first + 1), {"position": end})
    with ledger.change() as head:  # so that the mv_ tables are made again
        folding.mark_all_days_changed(ledger, journal.append(ledger, journal.Change()) if last else head.position)


def _add_people(upgrade: Upgrade, hours: HourlyCounts) -> None:
    """Straight into the tables: in the journal, a week's would burden every reader until they were folded."""
    places, sums = [COLUMNS.index(column) for column in PEOPLE], ",".join(f"{c} = {c} + VALUES({c})" for c in PEOPLE)
    for target, moment_of, groups in (
        ("product_metric_hourly (metric_hour", hour_start, hours),
        ("product_metrics_daily (metric_date", date.fromordinal, by_day(hours)),
    ):
        rows = [
            f"('{moment_of(moment)}',x'{product.encode().hex()}',{','.join(map(str, people))})"
            for moment, products in groups.items()
            for product, counts in products.items()
            if any(people := [counts[place] for place in places])
        ]
        for some in chunked(rows, ROWS_PER_STATEMENT):
            values = f"VALUES {','.join(some)} ON DUPLICATE KEY UPDATE {sums}"
            upgrade.ledger.defer(f"INSERT INTO {target}, product_id, {', '.join(PEOPLE)}) {values}")
