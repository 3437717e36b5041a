"""The upgrade step that turns a row for each id into runs."""

import numpy as np
from peewee import chunked

from rankdeck.ledger import event_store
from rankdeck.ledger.id_runs import layout, tables
from rankdeck.ledger.id_runs.tables import IMPORTED, STREAMED, Run
from rankdeck.ledger.upgrading import Upgrade

KEYS_PER_STEP = 300_000
ROWS_PER_READ = 2000
ROWS_PER_UNPACK = 20

TABLES = {
    "id_run": (
        "id BIGINT NOT NULL PRIMARY KEY, lifetime TINYINT NOT NULL, first_position BIGINT NOT NULL, last_position "
        "BIGINT NOT NULL, pages INT NOT NULL, key_count BIGINT NOT NULL, state VARCHAR(10) NOT NULL, forgotten "
        "BIGINT NOT NULL, merges_into BIGINT, pages_built INT NOT NULL, forgotten_to BIGINT NOT NULL, format "
        "TINYINT NOT NULL"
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


def gather_ids_into_runs(upgrade: Upgrade) -> None:
    """Gathering the remembered ids into runs

    They are read from the kept events, which hold the same keys in the order in which they came.
    """
    if upgrade.checkpoint is None:
        counters = ("expired_to", "id_changes")
        upgrade.add_columns("rankdeck_ledger", *(f"{name} BIGINT NOT NULL DEFAULT 0" for name in counters))
        upgrade.add_columns("voided_batch", "promoted MEDIUMBLOB")
        for name, columns in TABLES.items():
            upgrade.create_table(name, columns)
        upgrade.report(0, {"position": -1, "keys": 0})
    ((total,),) = upgrade.sql("SELECT remembered FROM rankdeck_ledger")
    while (end := _end_of_step(upgrade)) is not None:
        with upgrade.ledger.writing():
            done = upgrade.checkpoint["keys"] + _gather(upgrade, upgrade.checkpoint["position"], end)
            upgrade.report(min(done / max(total, 1), 1), {"position": end, "keys": done})
    upgrade.sql("TRUNCATE TABLE event_handled")


def _end_of_step(upgrade: Upgrade) -> int | None:
    query = "SELECT position, event_count FROM event_batch WHERE position > %s ORDER BY position LIMIT %s"
    end, room = None, KEYS_PER_STEP
    for position, events in upgrade.sql(query, upgrade.checkpoint["position"], ROWS_PER_READ):
        if room > 0:
            end, room = position, room - events
    return end


def _gather(upgrade: Upgrade, after: int, end: int) -> int:
    """Returns how many keys there were."""
    ids = [
        row_id
        for (row_id,) in upgrade.sql("SELECT id FROM event_batch WHERE position BETWEEN %s AND %s", after + 1, end)
    ]
    gathered: dict[int, list[np.ndarray]] = {STREAMED: [], IMPORTED: []}
    for some in chunked(ids, ROWS_PER_UNPACK):
        for row_id, position, import_id, packed in upgrade.sql(
            "SELECT id, position, import_id, events FROM event_batch WHERE id IN %s", some
        ).fetchall():
            events = event_store.unpack(packed)
            entries = layout.entries_of([event.key for event in events], position - after - 1)
            gathered[STREAMED if import_id is None else IMPORTED].append(entries)
            if (lines := sum([len(event.lines) for event in events])) > len(events):
                upgrade.ledger.defer("UPDATE event_batch SET line_count = %s WHERE id = %s", [lines, row_id])
    for lifetime, parts in gathered.items():
        if parts:
            entries = np.concatenate(parts)
            run = Run(
                tables.new_run_id(upgrade.ledger),
                lifetime,
                after + 1,
                end,
                layout.pages_for(len(entries)),
                len(entries),
            )
            tables.add_run(upgrade.ledger, run)
            tables.add_stretch(upgrade.ledger, run.id, layout.lay_out(entries, run.pages))
    return sum(len(entries) for parts in gathered.values() for entries in parts)
