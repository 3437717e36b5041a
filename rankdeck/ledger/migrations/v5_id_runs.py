"""The migration from one row per id to LSM runs, in their format 1."""

from collections import defaultdict
from hashlib import shake_128
from zlib import crc32

import numpy as np
from xxhash import xxh3_128_digest

from rankdeck.ledger.migrations.migration import Migration
from rankdeck.ledger.migrations.stored_events import (
    AT,
    KEY,
    LINES,
    ORDER,
    StoredEvent,
    end_of_step,
    pack,
    stored_batches,
)

KEYS_PER_STEP = 300_000
PAGES_PER_STATEMENT = 1000
ORDERS_PER_ROW = 500
STREAMED, IMPORTED, ORDERED = 0, 1, 3
KEYS_PER_PAGE, BLOCKS_PER_PAGE = 96, 24

TABLES = {
    "id_run": (
        "id BIGINT NOT NULL PRIMARY KEY, lifetime TINYINT NOT NULL, first_position BIGINT NOT NULL, last_position "
        "BIGINT NOT NULL, pages INT NOT NULL, key_count BIGINT NOT NULL, state VARCHAR(10) NOT NULL, forgotten "
        "BIGINT NOT NULL, merges_into BIGINT, pages_built INT NOT NULL, forgotten_to BIGINT NOT NULL, format "
        "TINYINT NOT NULL, first_day INT NOT NULL, last_day INT NOT NULL"
    ),
    "id_page": ("run_id BIGINT NOT NULL, page INT NOT NULL, entries MEDIUMBLOB NOT NULL, PRIMARY KEY (run_id, page)"),
    "id_filter": (
        "run_id BIGINT NOT NULL, first_page INT NOT NULL, words LONGBLOB NOT NULL, PRIMARY KEY (run_id, first_page)"
    ),
    "id_forgotten": (
        "id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, lifetime TINYINT NOT NULL, position BIGINT NOT NULL, "
        "key_count INT NOT NULL, forgotten_keys LONGBLOB NOT NULL, KEY by_position (position)"
    ),
}


def move_ids_to_lsm_runs(migration: Migration) -> None:
    """Moving the seen event ids into LSM runs

    The ids are read from the stored events, which hold the same keys in order of arrival. Events with an order move to
    rows of their own.
    """
    if migration.checkpoint is None:
        counters = ("expired_to", "id_changes", "orders_expired_to", "blocks_stamp")
        migration.add_columns("event_batch", "first_order INT UNSIGNED", "last_order INT UNSIGNED")
        migration.add_columns("rankdeck_ledger", *(f"{name} BIGINT NOT NULL DEFAULT 0" for name in counters))
        migration.add_columns("voided_batch", "promoted MEDIUMBLOB")
        for name, columns in TABLES.items():
            migration.create_table(name, columns)
        migration.report(0, {"position": -1, "keys": 0})
    ((total,),) = migration.sql("SELECT remembered FROM rankdeck_ledger")
    while (end := end_of_step(migration, KEYS_PER_STEP)) is not None:
        with migration.ledger.writing():
            done = migration.checkpoint["keys"] + _gather(migration, migration.checkpoint["position"], end)
            migration.report(min(done / max(total, 1), 1), {"position": end, "keys": done})
    migration.sql("TRUNCATE TABLE event_handled")


def _gather(migration: Migration, after: int, end: int) -> int:
    """Migrates the batches in a range of positions, and returns the number of ids."""
    ids, gathered = 0, defaultdict[int, list[bytes]](list)
    for row, position, import_id, events in stored_batches(migration, after, end):
        ids += len(events)
        plain, ordered = [e for e in events if e[ORDER] is None], [e for e in events if e[ORDER] is not None]
        order_keys = [xxh3_128_digest(order.encode(), 1) for order in {event[ORDER] for event in ordered}]
        step = (position - after - 1).to_bytes(4, "little")
        for lifetime, keys in ((STREAMED, [e[KEY] for e in plain]), (ORDERED, [e[KEY] for e in ordered] + order_keys)):
            gathered[lifetime if import_id is None else IMPORTED] += [key + step for key in keys]
        if ordered or any(len(event[LINES]) > 1 for event in plain):
            ordered.sort(key=_order_number)
            for first in range(0, len(ordered), ORDERS_PER_ROW):
                some = ordered[first : first + ORDERS_PER_ROW]
                _copy_row(migration, row, some, _order_number(some[0]), _order_number(some[-1]))
            if plain:
                _copy_row(migration, row, plain, None, None)
            migration.sql("DELETE FROM event_batch WHERE id = %s", row)
    for lifetime, entries in gathered.items():
        if entries:
            _write_run(migration, lifetime, after + 1, end, b"".join(entries))
    return ids


def _order_number(event: StoredEvent) -> int:
    return crc32(event[ORDER].encode())


def _copy_row(migration: Migration, row: int, events: list[StoredEvent], *order_numbers: int | None) -> None:
    """Inserts a copy of a batch's row, with other events."""
    times, lines = [event[AT] for event in events], sum(len(event[LINES]) for event in events)
    migration.sql(
        "INSERT INTO event_batch (position, applied_at, import_id, event_count, first_at, last_at, events, line_count,"
        " first_order, last_order) SELECT position, applied_at, import_id, %s, %s, %s, %s, %s, %s, %s"
        " FROM event_batch WHERE id = %s",
        *(len(events), min(times), max(times), pack(events), lines, *order_numbers, row),
    )


def _write_run(migration: Migration, lifetime: int, first_position: int, last_position: int, packed: bytes) -> None:
    """Writes a run.

    An entry is a key and its position relative to the first. The key's hash gives its page and filter bits.
    """
    entries = np.frombuffer(packed, [("high", "<u8"), ("low", "<u8"), ("step", "<u4")])
    odd = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], "<u8")
    spots = (entries["low"] ^ entries["high"] * odd[0]) * odd[1] >> 32
    bits = (entries["high"] ^ entries["low"] * odd[2]) * odd[0] >> 32
    order, pages = np.argsort(spots), -(-len(entries) // KEYS_PER_PAGE)
    entries, bits, blocks = entries[order], bits[order], spots[order].astype(np.int64) * (pages * BLOCKS_PER_PAGE) >> 32
    six_bits = np.frombuffer(shake_128(b"rankdeck").digest(6 << 16), np.uint8).reshape(-1, 6) % 64
    masks = np.bitwise_or.reduce(np.uint64(1) << six_bits.astype("<u8"), axis=1)
    words = np.zeros(pages * BLOCKS_PER_PAGE * 2, "<u8")
    np.bitwise_or.at(words, blocks * 2, masks[bits >> 16])
    np.bitwise_or.at(words, blocks * 2 + 1, masks[bits & 0xFFFF])
    run = migration.ledger.host.random.getrandbits(63)
    migration.sql(
        "INSERT INTO id_run VALUES (%s, %s, %s, %s, %s, %s, 'live', 0, NULL, 0, 0, 1, 0, 0)",
        *(run, lifetime, first_position, last_position, pages, len(entries)),
    )
    migration.sql("INSERT INTO id_filter VALUES (%s, 0, %s)", run, words.tobytes())
    split = np.split(entries, np.searchsorted(blocks, np.arange(1, pages) * BLOCKS_PER_PAGE))
    rows = [f"({run},{number},x'{page.tobytes().hex()}')" for number, page in enumerate(split) if len(page)]
    for first in range(0, len(rows), PAGES_PER_STATEMENT):
        migration.sql("INSERT INTO id_page VALUES " + ",".join(rows[first : first + PAGES_PER_STATEMENT]))
