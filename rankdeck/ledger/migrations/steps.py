"""The steps from each schema version to the next. Any of them may be cut off at any point, and is then run again.

A released step never changes, so it uses only SQL and its own code. The first line of its docstring is shown while it
runs.
"""

from collections.abc import Callable

from rankdeck.ledger.migrations.migration import Upgrade
from rankdeck.ledger.migrations.v5_id_runs import gather_ids_into_runs
from rankdeck.ledger.migrations.v6_people import make_room_for_people


def stop_first_release(upgrade: Upgrade) -> None:
    """Stopping the writes of older processes

    Those of schema 1 never look at the version again, so this trips the checks that they do make, and they wait.
    """
    if upgrade.has("process_heartbeat"):  # a worker reports before it takes partitions
        upgrade.sql("DROP TABLE IF EXISTS process_report")
        upgrade.sql("RENAME TABLE process_heartbeat TO process_report")
    if not upgrade.has("rankdeck_ledger", "upgrading"):  # each transaction compares `position` with the journal's
        upgrade.sql(
            "ALTER TABLE rankdeck_ledger CHANGE position journal_position BIGINT NOT NULL DEFAULT 0,"
            " ADD COLUMN position BIGINT NOT NULL DEFAULT -1, ADD COLUMN upgrading TEXT"
        )
    if not upgrade.has("publisher_lease", "held_until"):  # an aggregator leads once `expires_at` has passed
        upgrade.sql(
            "ALTER TABLE publisher_lease CHANGE expires_at held_until DATETIME(6) NOT NULL,"
            " ADD COLUMN expires_at DATETIME(6) NOT NULL DEFAULT '9999-01-01'"
        )
    upgrade.sql("UPDATE publisher_lease SET owner = '', held_until = '1970-01-01', expires_at = DEFAULT")
    upgrade.sql("UPDATE operator_job SET owner = NULL WHERE state = 'running'")


def recognise_logs(upgrade: Upgrade) -> None:
    """Making room for what tells a Kafka log that lost its end"""
    upgrade.add_columns(
        "kafka_offset",
        "origin VARCHAR(40)",
        "landmarks TEXT",
        "lost_counted BIGINT NOT NULL DEFAULT 0",
        "cut_offset BIGINT",
        "cut_at DATETIME(6)",
    )


def bound_what_grows(upgrade: Upgrade) -> None:
    """Counting the dead letters, and setting what is stored apart from the new bounds"""
    counters = "journal_bytes letters letter_bytes dropped_letters old_letters last_old_letter last_old_audit"
    upgrade.add_columns("rankdeck_ledger", *(f"{name} BIGINT NOT NULL DEFAULT 0" for name in counters.split()))
    upgrade.add_columns("journal", "bytes_to BIGINT NOT NULL DEFAULT 0")
    upgrade.add_columns("event_batch", "line_count INT NOT NULL DEFAULT 0")
    upgrade.add_columns("audit_entry", "bytes BIGINT NOT NULL DEFAULT 0")
    upgrade.add_columns("operator_job", "tries INT NOT NULL DEFAULT 0", "cancelled BOOLEAN NOT NULL DEFAULT FALSE")
    upgrade.create_table(
        "relisted_product",
        "product_id VARBINARY(256) NOT NULL PRIMARY KEY, position BIGINT NOT NULL, only_added BOOLEAN NOT NULL",
    )
    upgrade.sql(
        "UPDATE rankdeck_ledger SET old_letters = (SELECT COUNT(*) FROM dead_letter),"
        " last_old_letter = (SELECT COALESCE(MAX(id), 0) FROM dead_letter),"
        " last_old_audit = (SELECT COALESCE(MAX(id), 0) FROM audit_entry)"
    )


def widen_catalogue(upgrade: Upgrade) -> None:
    """Making room for variants, several categories, release dates and attributes"""
    if not upgrade.has("catalogue_product", "parent_id"):
        upgrade.sql(
            "ALTER TABLE catalogue_product ADD COLUMN parent_id VARBINARY(256), ADD COLUMN categories TEXT,"
            " ADD COLUMN released_at DATE, ADD COLUMN attributes MEDIUMTEXT, ADD KEY by_parent (parent_id)"
        )


def make_room_for_packed_days(upgrade: Upgrade) -> None:
    """Making room for the packed days that reports read"""
    upgrade.create_table("packed_day", "metric_date DATE NOT NULL PRIMARY KEY, body MEDIUMBLOB NOT NULL")


def make_room_for_shelves(upgrade: Upgrade) -> None:
    """Making room for shelves"""
    upgrade.create_table(
        "shelf_version",
        "name VARCHAR(40) NOT NULL, version INT NOT NULL, rules MEDIUMTEXT, changed_at DATETIME(6) NOT NULL,"
        " changed_by VARCHAR(255) NOT NULL, PRIMARY KEY (name, version)",
    )


def keep_letters_headers(upgrade: Upgrade) -> None:
    """Making room for the dead letters' headers"""
    upgrade.add_columns("dead_letter", "headers TEXT")


def remember_mappings(upgrade: Upgrade) -> None:
    """Making room for how each import read its files"""
    upgrade.add_columns("import_run", "mappings TEXT")


def make_room_for_settings_and_stock(upgrade: Upgrade) -> None:
    """Making room for the shop's settings, pictures and stock, erasures and undoing imports"""
    upgrade.add_columns(
        "rankdeck_ledger",
        "shop TEXT",
        "parents_stamp BIGINT NOT NULL DEFAULT 0",
        "catalogue_synced BOOLEAN NOT NULL DEFAULT FALSE",
        "upgraded_at BIGINT NOT NULL DEFAULT 0",
    )
    now = int(upgrade.ledger.clock() * 10**6)
    upgrade.sql("UPDATE rankdeck_ledger SET upgraded_at = %s WHERE timezone IS NOT NULL", now)
    upgrade.add_columns("import_run", "kind VARCHAR(10) NOT NULL DEFAULT 'events'", "sync_stands BOOLEAN")
    if upgrade.has("import_run", "mappings"):
        upgrade.sql("ALTER TABLE import_run DROP COLUMN mappings")
    upgrade.add_columns(
        "catalogue_product",
        "image_url VARCHAR(2000)",
        "url VARCHAR(2000)",
        "in_stock BOOLEAN",
        "compare_at_price DECIMAL(17, 4)",
        "own_values MEDIUMTEXT",
        "renamed BOOLEAN NOT NULL DEFAULT FALSE",
    )
    upgrade.create_table(
        "topic_expiry",
        "topic VARCHAR(249) NOT NULL, lifetime TINYINT NOT NULL, until_at BIGINT NOT NULL,"
        " PRIMARY KEY (topic, lifetime)",
    )
    upgrade.create_table(
        "erased_user",
        "user_hash BINARY(16) NOT NULL PRIMARY KEY, hash_key BINARY(16) NOT NULL, stand_in VARCHAR(64) NOT NULL,"
        " until_at BIGINT NOT NULL, blocked BOOLEAN NOT NULL",
    )
    upgrade.create_table(
        "catalogue_change",
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, import_id BIGINT NOT NULL, voided_by BIGINT,"
        " body LONGBLOB NOT NULL, KEY by_import (import_id)",
    )
    upgrade.create_table(
        "product_alias",
        "stable_id VARBINARY(256) NOT NULL, product_id VARBINARY(256) NOT NULL, seen_at BIGINT NOT NULL,"
        " PRIMARY KEY (stable_id, product_id), KEY by_product (product_id)",
    )
    upgrade.create_table(
        "withdrawn_sale", "order_key BINARY(16) NOT NULL, sold_at BIGINT NOT NULL, PRIMARY KEY (order_key, sold_at)"
    )
    upgrade.sql("DROP TABLE IF EXISTS event_handled")
    _note_expired_topics(upgrade)
    if upgrade.sql("SELECT 1 FROM catalogue_product WHERE parent_id IS NOT NULL LIMIT 1").rowcount:
        upgrade.sql("UPDATE rankdeck_ledger SET parents_stamp = 1")
        upgrade.queue_job("refresh-parents")
        upgrade.queue_job("recount-people")


def _note_expired_topics(upgrade: Upgrade) -> None:
    """Which ids have expired was not noted. If a purge has taken any, they came before the oldest that are kept."""
    purged = "SELECT 1 FROM operator_job WHERE kind = 'purge' AND JSON_EXTRACT(result, '$.eventBatches') > 0 LIMIT 1"
    aged = "SELECT 1 FROM formula_version WHERE changed_at < UTC_TIMESTAMP() - INTERVAL 90 DAY LIMIT 1"
    if not upgrade.sql(purged).rowcount:
        return
    for lifetime, has_order in [(0, False), (3, True)][: 1 + upgrade.sql(aged).rowcount]:
        upgrade.sql(
            "INSERT INTO topic_expiry SELECT topic, %s, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', COALESCE("
            "(SELECT MIN(applied_at) FROM event_batch WHERE import_id IS NULL AND (first_order IS NOT NULL) = %s),"
            " MAX(moved_at))) FROM kafka_offset WHERE next_offset > 0 GROUP BY topic",
            lifetime,
            has_order,
        )


# By the version that each brings.
STEPS: dict[int, Callable[[Upgrade], None]] = {
    2: stop_first_release,
    3: recognise_logs,
    4: bound_what_grows,
    5: gather_ids_into_runs,
    6: make_room_for_people,
    7: widen_catalogue,
    8: make_room_for_packed_days,
    9: make_room_for_shelves,
    10: keep_letters_headers,
    11: remember_mappings,
    12: make_room_for_settings_and_stock,
}
