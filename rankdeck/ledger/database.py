"""The connection to MySQL, and its transactions."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from zoneinfo import ZoneInfo

import peewee
import pymysql

from rankdeck.errors import Health, RankdeckError, StoreDown
from rankdeck.ledger.address import connect, connection_arguments
from rankdeck.ledger.models import Head

Clock = Callable[[], float]  # epoch seconds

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


class _ThreadState(threading.local):
    in_transaction = False
    last_used = 0.0


class Ledger(peewee.MySQLDatabase):
    """Each thread has its own connection. Whatever waiting can cure is raised as StoreDown."""

    def __init__(self, url: str, zone: ZoneInfo, clock: Clock = time.time, timeout: float = 600) -> None:
        arguments = connection_arguments(url)
        arguments |= {"connect_timeout": min(timeout, 3), "read_timeout": timeout, "write_timeout": timeout}
        super().__init__(arguments.pop("database"), charset="utf8mb4", init_command=SESSION, **arguments)
        self.zone, self.clock = zone, clock
        self.health = Health("MySQL")
        self._thread = _ThreadState()
        self._lock = nullcontext()  # peewee's would make every thread wait while one of them connects

    def _connect(self) -> Any:
        return connect(database=self.database, autocommit=True, **self.connect_params)

    def _initialize_connection(self, conn: Any) -> None:
        conn.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            with nullcontext() if self._thread.in_transaction else self.health.one_at_a_time():
                self._drop_connection_if_dead()
                connection = self.connection()
            yield connection
        except (pymysql.Error, peewee.DatabaseError, peewee.InterfaceError) as error:
            if error.args and isinstance(error.args[0], int) and error.args[0] not in TRANSIENT_ERRORS:
                raise
            self.disconnect()
            raise self.health.failed(error.args[-1] or "the connection was lost") from None
        self._thread.last_used = time.monotonic()
        self.health.worked()

    def execute_sql(self, sql: str, params: Any = None, *_: Any, **__: Any) -> Any:
        with self._connected() as connection:
            cursor = connection.cursor()
            cursor.execute(sql, params or None)
        return cursor

    def stream(self, sql: str) -> Iterator[tuple]:
        """Rows as they arrive, for results too large to hold twice. Read them all before the next query."""
        with self._connected() as connection:
            cursor = connection.cursor(pymysql.cursors.SSCursor)
            cursor.execute(sql)
            yield from cursor.fetchall_unbuffered()

    def _drop_connection_if_dead(self) -> None:
        idle = time.monotonic() - self._thread.last_used > PING_AFTER_IDLE_SECONDS
        if idle and not self._thread.in_transaction and not self.is_closed() and not self.is_connection_usable():
            self.disconnect()

    def disconnect(self) -> None:
        with suppress(peewee.PeeweeException):
            self.close()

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
            self._refuse_if_half_restored()
            yield
            for statement in closing:
                self.execute_sql(statement)
        except BaseException:
            self.disconnect()  # which rolls back, whatever state the connection was left in
            raise
        finally:
            self._thread.in_transaction = False

    def _refuse_if_half_restored(self) -> None:
        """A dump is loaded table by table, the journal before the counts and the head after them."""
        agreement = "SELECT 1 FROM rankdeck_ledger WHERE position = (SELECT MAX(position) FROM journal)"
        if not self.execute_sql(agreement).rowcount:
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
        with self._transaction(opening, ["COMMIT", timeouts.format("DEFAULT")]):
            yield

    @contextmanager
    def change(self) -> Iterator[Head]:
        """A transaction that holds the ledger's lock. One inside another joins it."""
        with self.writing():
            yield self.head(lock=True)

    def head(self, lock: bool = False) -> Head:
        """Refuses a ledger that counts its hours in another zone."""
        head = next(iter(Head.select().for_update(lock).execute(self)), None)
        if head is None:
            raise StoreDown("MySQL has no ledger yet: run `rankdeck migrate`")
        if head.timezone not in (None, self.zone.key):
            raise RankdeckError(f"RANKDECK_TIMEZONE is {self.zone.key}, but the ledger counts in {head.timezone}")
        return head
