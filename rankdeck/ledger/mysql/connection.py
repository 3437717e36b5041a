"""One thread's connection to MySQL."""

import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

import pymysql
from pymysql.constants import CLIENT

from rankdeck.ledger.mysql.address import connect
from rankdeck.ledger.mysql.watchdog import answered_within

GREETING_SECONDS = 5  # for logging in, and for a ping
PACKED_BYTES = 8_000_000  # of one value from MySQL: half of the least max_allowed_packet that a server comes with
# Whatever the server's defaults are. MariaDB passes over the version comment, and MySQL the one marked M.
SESSION = (
    "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', innodb_lock_wait_timeout = 15,"
    " tmp_table_size = 268435456, max_heap_table_size = 268435456, sql_safe_updates = 0, sql_big_selects = 1,"
    " sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, completion_type = 0, autocommit = 1"
    f", group_concat_max_len = {PACKED_BYTES}"
    " /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */"
)


class Connection:
    def __init__(self, group: object, **arguments: Any) -> None:
        """Connections of one `group` are taken to have gone silent together."""
        self._group = group
        self._line: socket.socket | None = None
        with ExitStack() as watch:

            def opened(line: socket.socket) -> None:
                self._drop_line()
                self._line = line.dup()  # since TLS takes the socket over
                watch.enter_context(self.within(GREETING_SECONDS))

            try:
                self.driver = connect(
                    on_socket=opened, autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS, **arguments
                )
                self.driver.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            except BaseException:
                self._drop_line()
                raise

    def within(self, seconds: float | None) -> AbstractContextManager[None]:
        assert self._line
        return answered_within(seconds, self._line, self._group)

    def answers(self) -> bool:
        with suppress(pymysql.Error), self.within(GREETING_SECONDS):
            self.driver.ping(reconnect=False)
            return True
        return False

    def send(self, statements: Sequence[str], cursor_class: Any = None) -> Any:
        """In one round trip. The first that fails ends them. Returns a cursor on the last one's result."""
        cursor = self.driver.cursor(cursor_class)
        cursor.execute(";".join(statements))
        for _ in statements[1:]:
            cursor.nextset()
        return cursor

    def close(self) -> None:
        if result := getattr(self.driver, "_result", None):
            result.unbuffered_active = False  # or PyMySQL would try to read a stream's rest, and print a traceback
        with suppress(pymysql.Error):
            self.driver.close()
        self._drop_line()

    def _drop_line(self) -> None:
        if self._line:
            self._line.close()
