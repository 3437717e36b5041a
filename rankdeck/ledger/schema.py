"""Creating and upgrading the database."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha1

import pymysql

from rankdeck.errors import RankdeckError, StoreDown
from rankdeck.ledger import journal
from rankdeck.ledger.address import connect
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import FormulaVersion, Head, MetricFold, PublisherLease
from rankdeck.resources import resource
from rankdeck.rules.periods import DEFAULT_FORMULA
from rankdeck.rules.scoring import DEFAULT_WEIGHTS

SCHEMA_VERSION = 1
HEAD_TABLE = "rankdeck_ledger"
UNKNOWN_DATABASE = 1049


def table_definitions() -> dict[str, str]:
    script = re.sub(r"--.*", "", resource("schema.sql").read_text(encoding="utf-8"))
    return {match[1]: match[0] for match in re.finditer(r"CREATE TABLE IF NOT EXISTS (\w+)[^;]+", script)}


def existing_tables(ledger: Ledger) -> set[str]:
    return {name for (name,) in ledger.execute_sql("SHOW TABLES")}


def stored_version(ledger: Ledger) -> int | None:
    """None until a first migration has finished."""
    return Head.select(Head.schema_version).scalar(ledger) if HEAD_TABLE in existing_tables(ledger) else None


def migrate(ledger: Ledger, before_first_run: Callable[[], None] = lambda: None) -> bool:
    """Returns whether anything changed. Safe to repeat, to interrupt and to run concurrently."""
    _create_database(ledger)
    with _migration_lock(ledger):
        version = stored_version(ledger)
        if version is None:
            _refuse_foreign_tables(ledger)
            before_first_run()
            _create(ledger)
        elif version > SCHEMA_VERSION:
            raise RankdeckError(
                f"the database has schema {version}, and this Rankdeck knows {SCHEMA_VERSION}: upgrade it"
            )
    ledger.head()
    return version != SCHEMA_VERSION


def _create_database(ledger: Ledger) -> None:
    try:
        try:
            connect(database=ledger.database, **ledger.connect_params).close()
        except pymysql.OperationalError as error:
            if error.args[0] != UNKNOWN_DATABASE:
                raise
            with connect(**ledger.connect_params) as server:
                server.query(f"CREATE DATABASE IF NOT EXISTS `{ledger.database}` CHARACTER SET utf8mb4")
    except pymysql.Error as error:
        raise ledger.health.failed(error.args[-1]) from None


@contextmanager
def _migration_lock(ledger: Ledger) -> Iterator[None]:
    name = "rankdeck-" + sha1(ledger.database.encode()).hexdigest()
    if ledger.execute_sql("SELECT GET_LOCK(%s, 60)", [name]).fetchone()[0] != 1:
        raise StoreDown("another migration has been running for over a minute")
    try:
        yield
    finally:
        ledger.disconnect()  # which frees the lock


def _refuse_foreign_tables(ledger: Ledger) -> None:
    existing = existing_tables(ledger)
    # The head table is created first, so beside it the others are an interrupted run's.
    if HEAD_TABLE not in existing and (taken := existing & table_definitions().keys()):
        raise RankdeckError(
            f"database {ledger.database} already has another program's {', '.join(sorted(taken))}:"
            " name a database of Rankdeck's own in RANKDECK_MYSQL_URL"
        )


def _create(ledger: Ledger) -> None:
    for definition in table_definitions().values():
        ledger.execute_sql(definition)
    first_formula = {"name": DEFAULT_FORMULA, "version": 1, "weights": DEFAULT_WEIGHTS, "changed_by": "migrate"}
    FormulaVersion.replace(**first_formula, changed_at=ledger.clock()).execute(ledger)
    PublisherLease.replace(id=1, owner="", expires_at=0).execute(ledger)
    MetricFold.replace(id=1, position=0).execute(ledger)
    journal.begin(ledger)
    Head.insert(id=1, schema_version=SCHEMA_VERSION).execute(ledger)
