"""The connection to MySQL, and its transactions."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from zoneinfo import ZoneInfo

import peewee
import pymysql
from pymysql.constants import ER

from rankdeck.errors import Health, RankdeckError, StoreDown
from rankdeck.host import THIS_HOST, Clock, Host
from rankdeck.ledger.address import connect, connection_arguments
from rankdeck.ledger.definition import SCHEMA_VERSION
from rankdeck.ledger.models import Head

SESSION = (
    "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', innodb_lock_wait_timeout = 30,"
    " tmp_table_size = 268435456, max_heap_table_size = 268435456"
)
FROZEN_WRITER_SECONDS = 10  # MySQL drops a writer that goes quiet for this long, which frees the lock
PING_AFTER_IDLE_SECONDS = 1
# Server errors that waiting can cure: connections, rights, a missing schema, a full disk, locks, shutdown, read-only.
# Errors 2000 to 2999 are the client's own, about the connection.
TRANSIENT_ERRORS = {
    *(0, 1021, 1040, 1043, 1044, 1045, 1047, 1049, 1053, 1114, 1129, 1130, 1142, 1146, 1152, 1158, 1159, 1160, 1161),
    *(1203, 1205, 1213, 1226, 1290, 1317, 1412, 1698, 1836, 1927, 3159, 4031),
    *range(2000, 3000),
}
NO_LEDGER = "MySQL has no ledger yet: run `rankdeck migrate`"


def version_fault(version: int, upgrading: object = None) -> str | None:
    """Why this release can't use a ledger."""
    if version > SCHEMA_VERSION:
        return f"the database has schema {version}, and this Rankdeck knows {SCHEMA_VERSION}: upgrade it"
    if upgrading:
        return "the ledger is being upgraded; if that was interrupted, run `rankdeck migrate`"
    if version < SCHEMA_VERSION:
        return f"the database has schema {version}, and this Rankdeck needs {SCHEMA_VERSION}: run `rankdeck migrate`"
    return None


class _ThreadState(threading.local):
    connection: Any = None
    in_transaction = migrating = False
    last_used = 0.0


class Ledger(peewee.MySQLDatabase):
    """Each thread has its own connection. Whatever waiting can cure is raised as StoreDown.

    Every write and every snapshot first checks that the schema is this release's.
    """

    def __init__(
        self, url: str, zone: ZoneInfo, clock: Clock = time.time, timeout: float = 600, host: Host = THIS_HOST
    ) -> None:
        self.zone, self.clock, self.host = zone, clock, host
        self.health = Health("MySQL")
        self._thread = _ThreadState()
        arguments = connection_arguments(url)
        arguments |= {"connect_timeout": min(timeout, 3), "read_timeout": timeout, "write_timeout": timeout}
        super().__init__(arguments.pop("database"), charset="utf8mb4", init_command=SESSION, **arguments)

    # peewee's own handling of connections would make every thread wait while one of them connects.

    def connect(self, reuse_if_open: bool = True) -> bool:
        if not self.is_closed():
            return False
        connection = connect(database=self.database, autocommit=True, **self.connect_params)
        connection.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self._thread.connection = connection
        return True

    def connection(self) -> Any:
        self.connect()
        return self._thread.connection

    def cursor(self, *_: Any, **__: Any) -> Any:
        return self.connection().cursor()

    def is_closed(self) -> bool:
        return self._thread.connection is None

    def is_connection_usable(self) -> bool:
        with suppress(pymysql.Error):
            if not self.is_closed():
                self._thread.connection.ping(reconnect=False)
                return True
        return False

    def close(self) -> bool:
        """Which rolls back, whatever state the connection was left in."""
        connection, self._thread.connection = self._thread.connection, None
        if connection is not None:
            with suppress(pymysql.Error):
                connection.close()
        return connection is not None

    def disconnect(self) -> None:
        self.close()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        thread = self._thread
        try:
            if not thread.in_transaction and not thread.migrating:
                with self.health.one_at_a_time():
                    idle = self.host.monotonic() - thread.last_used > PING_AFTER_IDLE_SECONDS
                    if idle and not self.is_connection_usable():
                        self.close()
                    self.connect()
            elif self.is_closed():  # a new connection would hold none of the locks
                raise pymysql.InterfaceError(0, "")
            yield thread.connection
        except pymysql.Error as error:
            code = error.args[0] if error.args and isinstance(error.args[0], int) else 0
            cause = self._other_schema() if code in (ER.BAD_FIELD_ERROR, ER.NO_SUCH_TABLE) else None
            if not cause and code not in TRANSIENT_ERRORS:
                raise
            self.close()
            raise self.health.failed(cause or error.args[-1] or "the connection was lost", code) from None
        thread.last_used = self.host.monotonic()
        self.health.worked()

    def _other_schema(self) -> str | None:
        with suppress(pymysql.Error, TypeError), self.cursor() as cursor:
            cursor.execute("SELECT schema_version FROM rankdeck_ledger")
            return None if self._thread.migrating else version_fault(cursor.fetchone()[0])
        return None

    def execute_sql(self, sql: str, params: Any = None, *_: Any, **__: Any) -> Any:
        with self._connected() as connection:
            cursor = connection.cursor()
            cursor.execute(sql, params or None)
        return cursor

    def execute(self, query: Any, **options: Any) -> Any:
        writes = isinstance(query, peewee.Insert | peewee.Update | peewee.Delete)
        with self.writing() if writes else nullcontext():
            return super().execute(query, **options)

    def stream(self, sql: str) -> Iterator[tuple]:
        """Rows as they arrive, for results too large to hold twice. Read them all before the next query."""
        with self._connected() as connection:
            cursor = connection.cursor(pymysql.cursors.SSCursor)
            cursor.execute(sql)
            yield from cursor.fetchall_unbuffered()

    @property
    def now_sql(self) -> str:
        """The time by MySQL's clock, on which all hosts agree."""
        return f"FROM_UNIXTIME({self.host.mysql_clock():.6f})" if self.host.mysql_clock else "NOW(6)"

    @contextmanager
    def _transaction(self, opening: list[str], closing: list[str]) -> Iterator[None]:
        if self._thread.in_transaction:
            yield
            return
        self.execute_sql(opening[0])
        self._thread.in_transaction = True
        try:
            for statement in opening[1:]:
                self.execute_sql(statement)
            if not self._thread.migrating:
                self._refuse_if_unusable()
            yield
            for statement in closing:
                self.execute_sql(statement)
        except BaseException:
            self.close()
            raise
        finally:
            self._thread.in_transaction = False

    def _refuse_if_unusable(self) -> None:
        """Having read the head table, the transaction also holds off an upgrade until it ends."""
        whole = "journal_position = (SELECT MAX(position) FROM journal)"
        state = self.execute_sql(f"SELECT schema_version, upgrading, {whole} FROM rankdeck_ledger").fetchone()
        if state and (fault := version_fault(*state[:2])):
            raise self.health.failed(fault)
        # A dump is loaded table by table, the journal before the counts and the head after them.
        if not state or not state[2]:
            raise self.health.failed("its journal and its head disagree, as while a backup is being loaded")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside see the ledger as of one moment, and hold nothing up."""
        opening = ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT"]
        with self._transaction(opening, ["COMMIT"]):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction whose locks a frozen process can't keep."""
        timeouts = "SET wait_timeout = {0}, net_read_timeout = {0}, net_write_timeout = {0}"
        opening = [timeouts.format(FROZEN_WRITER_SECONDS), "START TRANSACTION"]
        with self._transaction(opening, ["COMMIT", *[timeouts.format("DEFAULT")] * (not self._thread.migrating)]):
            yield

    @contextmanager
    def change(self) -> Iterator[Head]:
        """A transaction that holds the ledger's lock. One inside another joins it."""
        with self.writing():
            yield self.head(lock=True)

    @contextmanager
    def migrating(self) -> Iterator[None]:
        """Lifts the check of the schema for this thread, which keeps one connection, and loses it if it freezes."""
        self.execute_sql(f"SET wait_timeout = {FROZEN_WRITER_SECONDS}")
        self._thread.migrating = True
        try:
            yield
        finally:
            self._thread.migrating = False
            self.close()

    def head(self, lock: bool = False) -> Head:
        """Refuses a ledger that counts its hours in another zone."""
        head = next(iter(Head.select().for_update(lock).execute(self)), None)
        if head is None:
            raise StoreDown(NO_LEDGER)
        if not self._thread.migrating and (fault := version_fault(head.schema_version, head.upgrading)):
            raise self.health.failed(fault)
        self.check_zone(head.timezone)
        return head

    def check_zone(self, stored: str | None) -> None:
        if stored not in (None, self.zone.key):
            raise RankdeckError(f"RANKDECK_TIMEZONE is {self.zone.key}, but the ledger counts in {stored}")
