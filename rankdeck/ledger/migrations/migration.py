"""The context of a running migration. MySQL commits DDL implicitly, so every method here is idempotent."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rankdeck.ledger.mysql.database import Ledger

OnProgress = Callable[[str, float], None]  # takes a description, and the progress from 0 to 1


@dataclass
class Migration:
    ledger: Ledger
    version: int  # that this migration leads to
    description: str
    on_progress: OnProgress
    checkpoint: Any = None  # the last one that an interrupted run of this migration reported

    def report(self, progress: float, checkpoint: Any = None) -> None:
        """Saves a long migration's progress. Inside `ledger.writing()`, the checkpoint commits with the work."""
        self.checkpoint = checkpoint
        state = {"version": self.version, "about": self.description, "progress": progress, "checkpoint": checkpoint}
        self.sql("UPDATE rankdeck_ledger SET upgrading = %s", json.dumps(state))
        self.on_progress(self.description, progress)

    def sql(self, statement: str, *values: object) -> Any:
        return self.ledger.execute_sql(statement, values)

    def has(self, table: str, column: str | None = None) -> bool:
        query = "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = %s"
        columns = [name for (name,) in self.sql(query, table)]
        return column in columns if column else bool(columns)

    def add_columns(self, table: str, *definitions: str) -> None:
        """Adds the missing columns at the end of the table, which rewrites no rows."""
        if missing := [definition for definition in definitions if not self.has(table, definition.split()[0])]:
            self.sql(f"ALTER TABLE {table} " + ", ".join(f"ADD COLUMN {definition}" for definition in missing))

    def queue_job(self, kind: str) -> None:
        """Queues a job for work that needs current code, such as a recount. It runs on the final schema."""
        if not self.sql("SELECT 1 FROM operator_job WHERE kind = %s AND state = 'queued'", kind).rowcount:
            self.sql(
                "INSERT INTO operator_job (kind, params, state, requested_by, created_at)"
                " VALUES (%s, '{}', 'queued', 'migrate', UTC_TIMESTAMP(6))",
                kind,
            )

    def create_table(self, name: str, columns: str) -> None:
        """Creates an empty table. An existing one is a leftover from loading an older backup over this database."""
        self.sql(f"DROP TABLE IF EXISTS {name}")
        self.sql(f"CREATE TABLE {name} ({columns}) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
