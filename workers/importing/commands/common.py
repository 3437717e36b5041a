"""The steps that `import events` and `import products` share."""

import json
import logging
import signal
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from typing import NoReturn

import click

from rankdeck.errors import RankdeckError, log
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.recording import Outcome
from rankdeck.settings import Settings
from rankdeck.stores import Stores
from workers.importing.commands.flags import Flags
from workers.importing.commands.opening import Opener
from workers.importing.formats.input_file import InputFile
from workers.importing.mapping.columns import Schema
from workers.importing.reporting.report import Report, printable
from workers.importing.rows.files import CheckedFile

SOME_REJECTED, UNFINISHED, INTERRUPTED = 1, 3, 130
NO_TEMPORARY_SPACE = "the rows can't be kept in the temporary folder"


@contextmanager
def checked_files(flags: Flags, schema: Schema, settings: Settings, report: Report) -> Iterator[list[CheckedFile]]:
    """Opens and validates all files, then yields them. Handles errors and interrupts for the whole import."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as cleanup:
            opener = Opener(flags, schema, settings)
            sources = [InputFile(argument, flags.encoding, cleanup) for argument in flags.files]
            with report.progress("Checking", sources):
                files = list(map(opener.checked, sources))
            report.mappings(files)
            yield files
    except RankdeckError as error:
        raise RankdeckError(printable(str(error))) from None
    except sqlite3.OperationalError as error:
        raise RankdeckError(f"{NO_TEMPORARY_SPACE}: {error}") from None
    except KeyboardInterrupt:
        report.warn("rankdeck: interrupted; run the same command again to finish the import")
        sys.exit(INTERRUPTED)


def open_ledger(stores: Stores, dry_run: bool, report: Report) -> Ledger | None:
    """Returns the ledger, or None in a dry run before the ledger exists."""
    log.addHandler(report)
    log.setLevel(logging.INFO)
    stores.start_local(*(["mysql"] if dry_run else ["mysql", "redis"]))
    log.disabled = True  # nothing is retried yet, and the error would repeat the log line
    try:
        if not dry_run:
            stores.migrate_ledger()
        elif not _exists(stores):
            return None
        stores.ledger.head()
    finally:
        log.disabled = False
    return stores.ledger


def _exists(stores: Stores) -> bool:
    ledger = stores.new_ledger()
    name, ledger.database = ledger.database, "information_schema"
    with closing(ledger):
        query = "SELECT 1 FROM tables WHERE table_schema = %s AND table_name = 'rankdeck_ledger'"
        return ledger.execute_sql(query, [name]).fetchone() is not None


@contextmanager
def writing(report: Report) -> Iterator[None]:
    """Wraps the write phase. Status 2 promises that nothing was written, so errors here exit with status 3."""
    try:
        yield
    except (RankdeckError, sqlite3.OperationalError) as error:
        cause = error if isinstance(error, RankdeckError) else f"{NO_TEMPORARY_SPACE}: {error}"
        report.warn(f"rankdeck: {cause}; run the same command again to finish the import")
        sys.exit(UNFINISHED)


def end(flags: Flags, outcome: Outcome, **more: int | None) -> NoReturn:
    if flags.as_json:
        click.echo(json.dumps(more | asdict(outcome)))
    sys.exit(SOME_REJECTED if outcome.rejected else 0)
