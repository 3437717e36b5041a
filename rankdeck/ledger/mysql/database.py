"""The connection to MySQL, and its transactions."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, cast
from zoneinfo import ZoneInfo

import msgspec
import peewee
import pymysql
from pymysql.constants import ER

from rankdeck.errors import SETTLED_SECONDS, Health, NoTimezone, RankdeckError, StoreDown
from rankdeck.ledger.mysql.address import connection_arguments
from rankdeck.ledger.mysql.connection import SESSION, Connection
from rankdeck.ledger.mysql.definition import SCHEMA_VERSION
from rankdeck.ledger.mysql.models import Head
from rankdeck.ledger.mysql.transient_errors import TRANSIENT_ERRORS, WRONG_SCHEMA, problem_of
from rankdeck.rules.shop import Shop
from rankdeck.runtime.host import THIS_HOST, Clock, Host
from rankdeck.runtime.problems import Problem

FROZEN_WRITER_SECONDS = 10  # MySQL drops a writer that goes quiet for this long, which frees the lock
PING_AFTER_IDLE_SECONDS = 1
ANSWER_SECONDS = 20  # for all but `patient` statements. It is beyond the longest wait for a lock.
MAX_DEFERRED_BYTES = 1 << 20  # the driver copies them several times, which is quicker within the processor's cache
# Written out, since every transaction asks, and building the query costs more than MySQL's answer.
HEAD_SQL = "SELECT *, (SELECT MAX(position) FROM journal) AS newest_entry FROM rankdeck_ledger"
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


def stored_shop(head: Head) -> Shop:
    return Shop(timezone=head.timezone).over(msgspec.convert(head.shop or {}, Shop))


class _ThreadState(threading.local):
    connection: Connection | None = None
    locked_head: Head | None = None
    in_transaction = migrating = patient = False
    last_used = 0.0

    def __init__(self) -> None:
        self.deferred: list[str] = []
        self.after_commit: list[str] = []


class Ledger(peewee.MySQLDatabase):
    """Each thread has its own connection. Whatever waiting can cure is raised as StoreDown.

    Every write and every snapshot first checks that the schema is this release's.
    """

    def __init__(
        self, url: str, variables: Shop, clock: Clock = time.time, timeout: float = 600, host: Host = THIS_HOST
    ) -> None:
        """`variables` are the shop's settings from the environment, which win over the ledger's."""
        self.variables, self.clock, self.host = variables, clock, host
        self.last_shop = Shop()  # as stored, when the head was last read
        self.upgraded_at = 0  # likewise
        self.health = Health("MySQL")
        self._thread = _ThreadState()
        self._last_failure: tuple[float, Problem | None] = 0, None
        arguments = connection_arguments(url)
        arguments |= {"connect_timeout": min(timeout, 3), "read_timeout": timeout, "write_timeout": timeout}
        super().__init__(arguments.pop("database"), charset="utf8mb4", init_command=SESSION, **arguments)

    # peewee's own handling of connections would make every thread wait while one of them connects.

    def connect(self, reuse_if_open: bool = True) -> bool:
        if not self.is_closed():
            return False
        self._thread.connection = Connection(self, database=self.database, **self.connect_params)
        return True

    def connection(self) -> Any:
        self.connect()
        return cast(Connection, self._thread.connection).driver

    def cursor(self, *_: Any, **__: Any) -> Any:
        return self.connection().cursor()

    def is_closed(self) -> bool:
        return self._thread.connection is None

    def is_connection_usable(self) -> bool:
        return bool(self._thread.connection and self._thread.connection.answers())

    def close(self) -> bool:
        """Which rolls back, whatever state the connection was left in."""
        connection, self._thread.connection = self._thread.connection, None
        if connection:
            connection.close()
        return connection is not None

    def disconnect(self) -> None:
        self.close()

    def _check_connection(self) -> None:
        with self.health.one_at_a_time():
            idle = self.host.monotonic() - self._thread.last_used > PING_AFTER_IDLE_SECONDS
            if idle and not self.is_connection_usable():
                self.close()
            self.connect()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        thread = self._thread
        try:
            if not thread.migrating and not thread.in_transaction:
                self._check_connection()
            if not thread.connection:  # a new one would hold none of the locks
                raise pymysql.InterfaceError(0, "")
            with thread.connection.within(None if thread.patient else ANSWER_SECONDS):
                yield thread.connection
        except pymysql.Error as error:
            code = error.args[0] if error.args and isinstance(error.args[0], int) else 0
            cause = self._other_schema() if code in (ER.BAD_FIELD_ERROR, ER.NO_SUCH_TABLE) else None
            if not cause and code not in TRANSIENT_ERRORS:
                raise
            self.close()
            raise self._failed(
                cause or error.args[-1] or "the connection was lost", WRONG_SCHEMA if cause else code
            ) from None
        thread.last_used = self.host.monotonic()

    def _failed(self, cause: str, code: int = WRONG_SCHEMA) -> StoreDown:
        error = self.health.failed(cause, code)
        self._last_failure = self.host.monotonic(), problem_of(error)
        return error

    @property
    def problems(self) -> list[Problem]:
        """What MySQL has just refused this process, and why."""
        failed_at, problem = self._last_failure
        return [problem] if problem and self.host.monotonic() - failed_at < SETTLED_SECONDS else []

    def _other_schema(self) -> str | None:
        with suppress(pymysql.Error, TypeError), self.cursor() as cursor:
            cursor.execute("SELECT schema_version FROM rankdeck_ledger")
            return None if self._thread.migrating else version_fault(cursor.fetchone()[0])
        return None

    def _send(self, connection: Connection, sql: str, params: Any = None, cursor_class: Any = None) -> Any:
        thread = self._thread
        waiting, thread.deferred = thread.deferred, []
        statement = connection.driver.cursor().mogrify(sql, params or None)
        return connection.send([*waiting, statement, *(thread.after_commit if sql == "COMMIT" else ())], cursor_class)

    def execute_sql(self, sql: str, params: Any = None, *_: Any, **__: Any) -> Any:
        with self._connected() as connection:
            cursor = self._send(connection, sql, params)
        self.health.worked()
        return cursor

    def execute(self, query: Any, **options: Any) -> Any:
        writes = isinstance(query, peewee.Insert | peewee.Update | peewee.Delete)
        with self.writing() if writes else nullcontext():
            return super().execute(query, **options)

    def defer(self, statement: Any, params: Any = None) -> None:
        """A write, as SQL or a query, whose result nobody needs. It travels with the next statement, or the commit."""
        if not isinstance(statement, str):
            statement, params = self.get_sql_context().sql(statement).query()
        with self.writing():
            if sum(map(len, self._thread.deferred)) > MAX_DEFERRED_BYTES:
                self.execute_sql(statement, params)
            else:
                with self._connected() as connection:
                    self._thread.deferred.append(connection.driver.cursor().mogrify(statement, params or None))

    def stream(self, sql: str) -> Iterator[tuple]:
        """Rows as they arrive, for results too large to hold twice. Read them all before the next query."""
        with self.patient(), self._connected() as connection:
            yield from self._send(connection, sql, None, pymysql.cursors.SSCursor).fetchall_unbuffered()

    def scan(self, sql: str) -> Iterator[tuple]:
        """As `stream`, for rows that flow steadily, as in an index's order. Each has a statement's time to come.

        A worker may have no other connection in use, by which to notice that MySQL has gone silent.
        """
        with self._connected() as connection:
            cursor = self._send(connection, sql, None, pymysql.cursors.SSCursor)
            while True:
                with connection.within(ANSWER_SECONDS):
                    row = cursor.fetchone()
                if row is None:
                    return
                yield row

    @contextmanager
    def patient(self) -> Iterator[None]:
        """For statements whose time grows with the ledger."""
        before, self._thread.patient = self._thread.patient, True
        try:
            yield
        finally:
            self._thread.patient = before

    @property
    def now_sql(self) -> str:
        """The time by MySQL's clock, on which all hosts agree."""
        return f"FROM_UNIXTIME({self.host.mysql_clock():.6f})" if self.host.mysql_clock else "NOW(6)"

    def mysql_time(self) -> float:
        return float(self.execute_sql(f"SELECT UNIX_TIMESTAMP({self.now_sql})").fetchone()[0])

    def agreed_time(self) -> float:
        """This host's time or MySQL's, whichever is earlier: for deciding that something has expired."""
        return min(self.clock(), self.mysql_time())

    @contextmanager
    def _transaction(self, opening: list[str], after_commit: list[str]) -> Iterator[Head | None]:
        """Gives the head as the transaction found it, unless it joins one."""
        thread = self._thread
        if thread.in_transaction:
            yield None
            return
        with self._connected():
            thread.in_transaction, thread.deferred, thread.after_commit = True, opening, after_commit
        try:
            yield None if thread.migrating else self._usable_head()
            self.execute_sql("COMMIT")
        except BaseException:
            self.close()
            raise
        finally:
            thread.in_transaction, thread.deferred, thread.after_commit, thread.locked_head = False, [], [], None

    def _usable_head(self) -> Head:
        """Having read the head table, the transaction also holds off an upgrade until it ends."""
        head = self._read_head()
        if head and (fault := version_fault(head.schema_version, head.upgrading)):
            raise self._failed(fault)
        # A dump is loaded table by table, the journal before the counts and the head after them.
        if not head or head.position != head.newest_entry:
            raise self._failed("its journal and its head disagree, as while a backup is being loaded")
        return head

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside see the ledger as of one moment, and hold nothing up."""
        opening = ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT"]
        with self._transaction(opening, []):
            yield

    def _writer(self, *first: str) -> AbstractContextManager[Head | None]:
        timeouts = "SET wait_timeout = {0}, net_read_timeout = {0}, net_write_timeout = {0}"
        opening = [timeouts.format(FROZEN_WRITER_SECONDS), "START TRANSACTION", *first]
        return self._transaction(opening, [] if self._thread.migrating else [timeouts.format("DEFAULT")])

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction whose locks a frozen process can't keep."""
        with self._writer():
            yield

    @contextmanager
    def change(self) -> Iterator[Head]:
        """A transaction that holds the ledger's lock. One inside another joins it, and is given the same head."""
        with self._writer("SELECT id FROM rankdeck_ledger FOR UPDATE") as found:
            head = self._thread.locked_head = self._thread.locked_head or found or self.head(lock=True)
            self.check_zone(head.timezone)
            yield head

    @property
    def locked_head(self) -> Head:
        """For functions that are one step of their caller's `change()`."""
        if self._thread.locked_head is None:
            raise RuntimeError("this needs the ledger's lock")
        return self._thread.locked_head

    @property
    def holds_lock(self) -> bool:
        return self._thread.locked_head is not None

    @contextmanager
    def migrating(self) -> Iterator[None]:
        """Lifts the check of the schema for this thread, which keeps one connection, and loses it if it freezes."""
        self.execute_sql(f"SET wait_timeout = {FROZEN_WRITER_SECONDS}")
        self._thread.migrating = True
        try:
            with self.patient():
                yield
        finally:
            self._thread.migrating = False
            self.close()

    def head(self, lock: bool = False) -> Head:
        """Refuses a ledger that counts its hours in another zone."""
        head = self._read_head(lock)
        if head is None:
            raise StoreDown(NO_LEDGER)
        if not self._thread.migrating and (fault := version_fault(head.schema_version, head.upgrading)):
            raise self._failed(fault)
        self.check_zone(head.timezone)
        return head

    def _read_head(self, lock: bool = False) -> Any:
        cursor = self.execute_sql(HEAD_SQL + " FOR UPDATE" * lock)
        if (values := cursor.fetchone()) is None:
            return None
        row = dict(zip((column[0] for column in cursor.description), values, strict=True))
        if "journal_position" not in row:
            raise self._failed(str(version_fault(row["schema_version"])))
        row["schema_1_stop"], row["position"] = row["position"], row.pop("journal_position")
        documents = {name: Head.shop.python_value(row.get(name)) for name in ("recent_duplicates", "upgrading", "shop")}
        head = Head(**row | documents)
        self.last_shop, self.upgraded_at = stored_shop(head), head.upgraded_at or 0
        return head

    @property
    def shop(self) -> Shop:
        """As of the last transaction or `head()`. It does no I/O."""
        return self.variables.over(self.last_shop)

    def shop_in(self, head: Head) -> Shop:
        return self.variables.over(stored_shop(head))

    @property
    def zone(self) -> ZoneInfo:
        """As of the last transaction or `head()`. Raises NoTimezone."""
        name = self.variables.timezone or self.last_shop.timezone or self.shop_in(self.head()).timezone
        if not name:
            raise NoTimezone
        return ZoneInfo(name)

    def check_zone(self, stored: str | None) -> None:
        if stored and self.variables.timezone not in (None, stored):
            raise RankdeckError(f"RANKDECK_TIMEZONE is {self.variables.timezone}, but the ledger counts in {stored}")
