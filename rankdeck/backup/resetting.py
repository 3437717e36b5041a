"""Resets the installation to an empty ledger and no boards."""

from collections.abc import Callable

from peewee import chunked

from rankdeck.backup.heartbeat_check import require_stopped
from rankdeck.backup.tables import Summary, opened
from rankdeck.boards.server import BoardServer
from rankdeck.errors import RankdeckError
from rankdeck.ledger.migrations import schema
from rankdeck.ledger.mysql.database import version_error
from rankdeck.ledger.mysql.definition import HEAD_TABLE
from rankdeck.ledger.ops import preserved
from rankdeck.stores import Stores

KEYS_PER_CALL = 1000


def reset(stores: Stores, confirm: Callable[[Summary | None], None], counts_only: bool = False) -> None:
    """Resets the ledger, whatever its time zone. `confirm` is called before any change, and may raise to abort."""
    with opened(stores.address("mysql")) as tables:
        tables.lock_exclusively()
        _check_prefix_owner(stores.boards, tables.database, has_ledger=bool(tables.ledger_tables()))
        require_stopped(tables)
        present = tables.summary()
        if counts_only and present and (fault := version_error(present.version, present.upgrading)):
            raise RankdeckError(fault)
        confirm(present)
        require_stopped(tables)  # the confirmation may have taken a long time
        # Redis goes first: if the rest fails, the boards come back from the ledger.
        _delete_keys(stores.boards, tables.database)
        tables.drop_leftovers()
        tables.replace_ledger(
            [*preserved.ALWAYS, *([*preserved.KEPT_BY_COUNTS_ONLY, HEAD_TABLE] if counts_only else [])]
        )
        tables.drop_leftovers()
    schema.migrate(stores.ledger)


def _check_prefix_owner(boards: BoardServer, database: str, has_ledger: bool) -> None:
    """Raises if the prefix belongs to another database.

    If this database has a ledger, keys with no recorded owner count as its own, since Redis may have evicted the name.
    """
    with boards.connection() as client:
        owner = client.hget(boards.publisher, "database") if client.type(boards.publisher) == "hash" else None
    if owner not in (None, database):
        raise RankdeckError(
            f"the Redis keys under {boards.prefix}: belong to database {owner!r}, not to {database}:"
            " check RANKDECK_REDIS_PREFIX and RANKDECK_MYSQL_URL"
        )
    if not has_ledger:
        boards.reserve_prefix(database)


def _delete_keys(boards: BoardServer, database: str) -> None:
    """Deletes our keys, but not those of an installation with a nested prefix, like `ranking:eu` in `ranking`."""
    mark = boards.publisher.removeprefix(boards.prefix)
    with boards.connection() as client:
        nested = tuple(
            key.removesuffix(mark) + ":"
            for key in client.scan_iter(f"{boards.prefix}:*{mark}", count=KEYS_PER_CALL)
            if client.type(key) == "hash"
        )
        for keys in chunked(client.scan_iter(f"{boards.prefix}:*", count=KEYS_PER_CALL), KEYS_PER_CALL):
            if ours := [key for key in keys if not key.startswith(nested)]:
                client.unlink(*ours)
        client.hset(boards.publisher, "database", database)
