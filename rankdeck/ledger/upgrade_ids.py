"""The upgrade step that turns a row for each id into runs."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rankdeck.ledger import event_store, orders
from rankdeck.ledger.id_runs import layout, tables
from rankdeck.ledger.id_runs.tables import Run
from rankdeck.ledger.models import EventBatch
from rankdeck.ledger.upgrading import Upgrade

KEYS_PER_STEP = 300_000
ROWS_PER_READ = 2000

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


def gather_ids_into_runs(upgrade: Upgrade) -> None:
    """Gathering the remembered ids into runs

    They are read from the kept events, which hold the same keys in the order in which they came. Events with
    an order move to rows of their own.
    """
    if upgrade.checkpoint is None:
        counters = ("expired_to", "id_changes", "orders_expired_to", "blocks_stamp")
        upgrade.add_columns("event_batch", "first_order INT UNSIGNED", "last_order INT UNSIGNED")
        upgrade.add_columns("rankdeck_ledger", *(f"{name} BIGINT NOT NULL DEFAULT 0" for name in counters))
        upgrade.add_columns("voided_batch", "promoted MEDIUMBLOB")
        for name, columns in TABLES.items():
            upgrade.create_table(name, columns)
        upgrade.report(0, {"position": -1, "keys": 0})
    ((total,),) = upgrade.sql("SELECT remembered FROM rankdeck_ledger")
    while (end := end_of_step(upgrade, KEYS_PER_STEP)) is not None:
        with upgrade.ledger.writing():
            done = upgrade.checkpoint["keys"] + _gather(upgrade, upgrade.checkpoint["position"], end)
            upgrade.report(min(done / max(total, 1), 1), {"position": end, "keys": done})
    upgrade.sql("TRUNCATE TABLE event_handled")


def end_of_step(upgrade: Upgrade, room: int) -> int | None:
    """The position that takes in about so many events after the checkpoint's."""
    query = "SELECT position, event_count FROM event_batch WHERE position > %s ORDER BY position LIMIT %s"
    end = None
    for position, events in upgrade.sql(query, upgrade.checkpoint["position"], ROWS_PER_READ):
        if room > 0:
            end, room = position, room - events
    return end


def batches_between(upgrade: Upgrade, after: int, end: int) -> Iterator[EventBatch]:
    query = "SELECT id FROM event_batch WHERE position BETWEEN %s AND %s"
    return event_store.batches(upgrade.ledger, [row_id for (row_id,) in upgrade.sql(query, after + 1, end)])


def _gather(upgrade: Upgrade, after: int, end: int) -> int:
    """Returns how many ids there were."""
    ledger, ids = upgrade.ledger, 0
    gathered: dict[int, list[np.ndarray]] = defaultdict(list)
    for batch in batches_between(upgrade, after, end):
        events = event_store.unpack(batch.events)
        ids += len(events)
        (_, plain), (_, ordered) = groups = event_store.by_lifetime(events, batch.import_id)
        for lifetime, some in groups:
            if keys := [event.key for event in some] + orders.index_keys(some):
                gathered[lifetime].append(layout.entries_of(keys, batch.position - after - 1))
        if ordered or any(len(event.lines) > 1 for event in plain):
            event_store.keep_only(ledger, batch, plain)
            rows = event_store.rows_of([], ordered)
            event_store.insert(ledger, batch.position, rows, batch.import_id, batch.applied_at)
    for lifetime, parts in gathered.items():
        entries = np.concatenate(parts)
        run = Run(tables.new_run_id(ledger), lifetime, after + 1, end, layout.pages_for(len(entries)), len(entries))
        tables.add_run(ledger, run)
        tables.add_stretch(ledger, run.id, layout.lay_out(entries, run.pages))
    return ids
