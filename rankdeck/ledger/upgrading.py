"""What an upgrade step is given. MySQL commits DDL by itself, so each of these can be repeated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rankdeck.ledger import event_store, journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import EventBatch, Head
from rankdeck.rules.counting import count
from rankdeck.rules.counts import COLUMNS

COUNT_TABLES = ("product_metric_hourly", "product_metrics_daily", "mv_product_rank_weekly", "mv_product_rank_monthly")

OnProgress = Callable[[str, float], None]  # what is being done, and how much of it, from 0 to 1


@dataclass
class Upgrade:
    ledger: Ledger
    version: int  # that this step brings
    about: str
    on_progress: OnProgress
    checkpoint: Any = None  # what an interrupted run of this step last reported

    def report(self, progress: float, checkpoint: Any = None) -> None:
        """For long steps. Inside `ledger.writing()`, the checkpoint commits with the work."""
        self.checkpoint = checkpoint
        state = {"version": self.version, "about": self.about, "progress": progress, "checkpoint": checkpoint}
        Head.update(upgrading=state).execute(self.ledger)
        self.on_progress(self.about, progress)

    def sql(self, statement: str, *values: object) -> Any:
        return self.ledger.execute_sql(statement, values)

    def has(self, table: str, column: str | None = None) -> bool:
        query = "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = %s"
        columns = [name for (name,) in self.sql(query, table)]
        return column in columns if column else bool(columns)

    def add_columns(self, table: str, *definitions: str) -> None:
        """At the table's end, which rewrites no row."""
        if missing := [definition for definition in definitions if not self.has(table, definition.split()[0])]:
            self.sql(f"ALTER TABLE {table} " + ", ".join(f"ADD COLUMN {definition}" for definition in missing))

    def add_count(self, column: str) -> None:
        """Makes room for a whole-numbered row of COUNTS, and counts it for the events that are still kept.

        Otherwise a void would subtract what had never been added. It uses the checkpoint, so give it a step of its own.
        """
        for table in COUNT_TABLES:
            self.add_columns(table, f"{column} BIGINT NOT NULL DEFAULT 0")
        ((last,),) = self.sql("SELECT MAX(id) FROM event_batch")
        while batches := event_store.some_batches(self.ledger, EventBatch.id > (self.checkpoint or 0)):
            hours = count(event for batch in batches for event in event_store.unpack(batch.events))
            for products in hours.values():
                for counts in products.values():
                    counts[:] = [n * (name == column) for name, n in zip(COLUMNS, counts, strict=True)]
            with self.ledger.change():
                journal.append(self.ledger, journal.Change(counts=hours))
                self.report(batches[-1].id / last, batches[-1].id)

    def create_table(self, name: str, columns: str) -> None:
        """Empty. One that is there already was left behind when an older backup was loaded over this database."""
        self.sql(f"DROP TABLE IF EXISTS {name}")
        self.sql(f"CREATE TABLE {name} ({columns}) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
