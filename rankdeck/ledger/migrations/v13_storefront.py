"""Schema 13: the tables of accounts, connections, countries and shelves' results."""

from rankdeck.errors import RankdeckError
from rankdeck.ledger.migrations.migration import Migration

TABLES = {
    "uploaded_file": """
        id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, kind VARCHAR(10) NOT NULL, name VARCHAR(300) NOT NULL,
        bytes BIGINT NOT NULL, has_file BOOLEAN NOT NULL, is_imported BOOLEAN NOT NULL, options MEDIUMTEXT NOT NULL,
        created_by VARCHAR(255) NOT NULL, saved_at DATETIME(6), used_at DATETIME(6) NOT NULL, job_id BIGINT,
        import_id BIGINT, preview MEDIUMTEXT, report MEDIUMTEXT, rejected MEDIUMTEXT,
        KEY by_file (has_file), KEY by_import (import_id)""",
    "upload_chunk": """
        upload_id BIGINT NOT NULL, position INT NOT NULL, body MEDIUMBLOB NOT NULL,
        PRIMARY KEY (upload_id, position)""",
    "connection_activity": """
        name VARCHAR(32) NOT NULL, topic VARCHAR(64) NOT NULL, deliveries BIGINT NOT NULL, delivered_at DOUBLE NOT NULL,
        refusals BIGINT NOT NULL, refused_at DOUBLE NOT NULL, reason VARCHAR(255) NOT NULL,
        PRIMARY KEY (name, topic)""",
    "platform_product": """
        source VARCHAR(32) NOT NULL, platform_id VARCHAR(64) NOT NULL, family VARCHAR(64) NOT NULL,
        product_id VARBINARY(256), deleted_at BIGINT NOT NULL, changed_at BIGINT NOT NULL, item MEDIUMTEXT,
        PRIMARY KEY (source, platform_id), KEY by_family (source, family), KEY by_product (product_id),
        KEY by_change (changed_at)""",
    "shop_metric_hourly": (
        "metric_hour DATETIME NOT NULL PRIMARY KEY, views BIGINT NOT NULL, carts BIGINT NOT NULL,"
        " order_lines BIGINT NOT NULL, units BIGINT NOT NULL, revenue DECIMAL(38, 4) NOT NULL"
    ),
    "expired_sales": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, applied_at DATETIME(6) NOT NULL, last_at BIGINT NOT NULL,"
        " events LONGBLOB NOT NULL"
    ),
    "tracked_stock": "product_id VARBINARY(256) NOT NULL PRIMARY KEY",
    "country_metrics_daily": (
        "metric_date DATE NOT NULL, country CHAR(2) NOT NULL, position BIGINT NOT NULL, part INT NOT NULL,"
        " products INT NOT NULL, body MEDIUMBLOB NOT NULL, views BIGINT NOT NULL DEFAULT 0,"
        " likes BIGINT NOT NULL DEFAULT 0, carts BIGINT NOT NULL DEFAULT 0, order_lines BIGINT NOT NULL DEFAULT 0,"
        " units BIGINT NOT NULL DEFAULT 0, revenue DECIMAL(38, 4) NOT NULL DEFAULT 0,"
        " log_amount DECIMAL(30, 6) NOT NULL DEFAULT 0, visitors BIGINT NOT NULL DEFAULT 0,"
        " likers BIGINT NOT NULL DEFAULT 0, carters BIGINT NOT NULL DEFAULT 0, buyers BIGINT NOT NULL DEFAULT 0,"
        " PRIMARY KEY (metric_date, country, position, part)"
    ),
    "shelf_experiment": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, shelf VARCHAR(40) NOT NULL, rules MEDIUMTEXT NOT NULL,"
        " control_version INT NOT NULL, planned_visitors BIGINT NOT NULL, started_at DATETIME(6) NOT NULL,"
        " started_by VARCHAR(255) NOT NULL, ended_at DATETIME(6), ended_by VARCHAR(255), kept CHAR(1),"
        " verdict_at DATETIME(6), verdict_text TEXT, final_tally TEXT, KEY by_shelf (shelf)"
    ),
    "result_change": ("id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, body LONGBLOB NOT NULL"),
    "result_progress": (
        "id TINYINT NOT NULL PRIMARY KEY, wanted_from BIGINT NOT NULL, loaded_from BIGINT NOT NULL,"
        " before_batch BIGINT, final_before BIGINT NOT NULL"
    ),
    "shelf_click": (
        "event_key BINARY(16) NOT NULL PRIMARY KEY, person BINARY(16) NOT NULL, occurred_at BIGINT NOT NULL,"
        " shelf VARCHAR(40) NOT NULL, product_id VARBINARY(256) NOT NULL, slot SMALLINT, KEY by_person (person,"
        " occurred_at)"
    ),
    "shelf_order_event": (
        "event_key BINARY(16) NOT NULL PRIMARY KEY, order_key BINARY(16) NOT NULL, occurred_at BIGINT NOT NULL,"
        " person BINARY(16), anonymous BINARY(16), body MEDIUMBLOB NOT NULL, KEY by_order (order_key),"
        " KEY by_person (person), KEY by_anonymous (anonymous)"
    ),
    "order_credit": ("order_key BINARY(16) NOT NULL PRIMARY KEY, credits MEDIUMBLOB NOT NULL"),
    "shelf_result": (
        "breakdown TINYINT NOT NULL, shelf VARCHAR(40) NOT NULL, result_date DATE NOT NULL,"
        " item VARBINARY(256) NOT NULL, impressions BIGINT NOT NULL, clicks BIGINT NOT NULL, orders BIGINT NOT NULL,"
        " units BIGINT NOT NULL, amount DECIMAL(38, 0) NOT NULL, PRIMARY KEY (breakdown, shelf, result_date, item)"
    ),
    "experiment_impression": (
        "experiment_id BIGINT NOT NULL, person BINARY(16) NOT NULL, occurred_at BIGINT NOT NULL,"
        " event_key BINARY(16) NOT NULL, PRIMARY KEY (experiment_id, person, occurred_at, event_key)"
    ),
    "experiment_visitor": (
        "experiment_id BIGINT NOT NULL, person BINARY(16) NOT NULL, arm CHAR(1) NOT NULL,"
        " entered_at BIGINT NOT NULL, amount DECIMAL(38, 0), PRIMARY KEY (experiment_id, person),"
        " KEY by_amount (experiment_id, amount, arm)"
    ),
    "experiment_tally": ("experiment_id BIGINT NOT NULL PRIMARY KEY, tally TEXT NOT NULL"),
    "integration_setting": "name VARCHAR(64) NOT NULL PRIMARY KEY, value TEXT NOT NULL",
    "admin_account": (
        "email VARCHAR(200) NOT NULL PRIMARY KEY, role VARCHAR(16), password_hash VARCHAR(255), created_at"
        " DATETIME(6) NOT NULL"
    ),
    "account_credential": (
        "digest CHAR(64) NOT NULL PRIMARY KEY, email VARCHAR(200) NOT NULL, kind VARCHAR(16) NOT NULL, name"
        " VARCHAR(100) NOT NULL, created_at DATETIME(6) NOT NULL"
    ),
    "sign_in_attempt": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, account_key VARCHAR(32) NOT NULL, address_key VARCHAR(32)"
        " NOT NULL, succeeded BOOLEAN NOT NULL, attempted_at DATETIME(6) NOT NULL, KEY by_account (account_key),"
        " KEY by_address (address_key), KEY by_time (attempted_at)"
    ),
    "notification_sent": (
        "subject VARCHAR(64) NOT NULL PRIMARY KEY, problem VARCHAR(64), noted_at DATETIME(6) NOT NULL"
    ),
}


def add_storefront_tables(migration: Migration) -> None:
    """Adding accounts, connections, countries and shelves' results"""
    _refuse_foreign_tables(migration)
    migration.add_columns("rankdeck_ledger", "results_from BIGINT NOT NULL DEFAULT 0")
    for name, columns in TABLES.items():
        migration.create_table(name, columns)
    _total_the_hours(migration)


def _refuse_foreign_tables(migration: Migration) -> None:
    """A table is dropped before it is created, so it must be a leftover of ours, and not another program's."""
    query = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = DATABASE()"
    for table, column in migration.sql(query).fetchall():
        if table in TABLES and column not in TABLES[table].replace(",", " ").split():
            raise RankdeckError(f"the upgrade needs the name of another program's table {table}: move or rename it")


def _total_the_hours(migration: Migration) -> None:
    days = migration.sql("SELECT metric_date FROM counted_day").fetchall()
    for done, (day,) in enumerate(days, 1):
        migration.sql(
            "INSERT INTO shop_metric_hourly"
            " SELECT metric_hour, SUM(views), SUM(carts), SUM(order_lines), SUM(units), SUM(revenue)"
            " FROM product_metric_hourly WHERE metric_hour >= %s AND metric_hour < %s + INTERVAL 1 DAY GROUP BY 1",
            day,
            day,
        )
        migration.report(done / len(days))
