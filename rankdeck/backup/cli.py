"""`rankdeck backup`, `rankdeck load-backup` and `rankdeck reset`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from rankdeck.backup import loading, resetting, saving
from rankdeck.backup.tables import Summary
from rankdeck.errors import RankdeckError
from rankdeck.ledger.mysql.definition import SCHEMA_VERSION
from rankdeck.runtime.lifecycle import at_terminal
from rankdeck.settings import load_settings
from rankdeck.stack.files import say
from rankdeck.stores import Stores


@contextmanager
def _interruptible(then: str) -> Iterator[None]:
    """Handles SIGTERM like Ctrl-C, so that clean-up runs, and reports either as a RankdeckError."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise RankdeckError(f"interrupted; {then}") from None


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def backup(file: Path) -> None:
    """Write a consistent snapshot of the ledger to FILE, as a gzipped mysqldump. Rankdeck can keep running.

    An existing FILE is replaced only once the new one is complete.
    """
    stores = Stores(load_settings())
    with _interruptible("no backup was written"):
        stores.start_local("mysql")
        saving.save(stores.address("mysql"), file)
    click.echo(f"Backed up database {stores.ledger.database} to {click.format_filename(file)}")


@click.command("load-backup")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--replace", is_flag=True, help="Overwrite a ledger that holds events or any user data.")
def load_backup(file: Path, replace: bool) -> None:
    """Load a backup of this or an earlier release, or a plain mysqldump. Stop the workers and aggregators first.

    The ledger is unchanged until the backup is fully loaded into staging tables. Its blocks and erasures are kept.
    """
    stores = Stores(load_settings())
    with _interruptible("run the same command again to finish"):
        loaded = loading.load(stores, file, replace, say)
    upgraded = f", and upgraded it from schema {loaded.version}" if loaded.version < SCHEMA_VERSION else ""
    click.echo(f"Loaded a ledger of {loaded.applied:,} events into database {stores.ledger.database}{upgraded}.")
    click.echo("Workers will read from Kafka what it lacks. Repeat later imports, voids and admin changes.")
    click.echo("Blocks and erasures were kept.")


@click.command()
@click.option("--yes", is_flag=True, help="Don't ask for confirmation. Required in scripts.")
@click.option("--counts-only", is_flag=True, help="Keep the catalogue, formulas, shelves and audit trail.")
def reset(yes: bool, counts_only: bool) -> None:
    """Empty this installation's ledger and Redis keys, so that Kafka is read from its start.

    Stop the workers and aggregators first. Accounts, integrations' settings, blocks and erasures are kept. The time
    zone, currency and rates must be set again.
    """
    if not yes and not at_terminal():
        raise RankdeckError("reset deletes the ledger: add --yes, or run it at a terminal to see what would be lost")
    stores = Stores(load_settings())

    def confirm(present: Summary | None) -> None:
        if yes:
            return
        zone = f", counted in {present.zone}" if present and present.zone else ""
        what = f"the {'counts' if counts_only else 'ledger'} in database {stores.ledger.database}"
        say(f"This deletes {what}, and the Redis keys {stores.boards.prefix}:*")
        say(f"  Its {present.applied if present else 0:,} events{zone}. Only those that Kafka still has come back.")
        say("  Imports of events, voids, dead letters, jobs, and the shop's time zone, currency and rates.")
        if not counts_only:
            say("  The catalogue, hidden products, formulas, shelves and the audit trail, which --counts-only keeps.")
        say("`rankdeck backup FILE` would keep a copy.")
        try:
            click.confirm("Delete them?", abort=True, err=True)
        except click.Abort:
            raise RankdeckError("nothing was changed") from None

    with _interruptible("run the same command again to finish"):
        stores.start_local("mysql", "redis")
        resetting.reset(stores, confirm, counts_only)
    state = "has no counts" if counts_only else "is empty, except for accounts, integrations, blocks and erasures"
    click.echo(f"Database {stores.ledger.database} {state}. Workers will read Kafka from its start.")
    if not stores.settings.timezone:
        click.echo(
            "They wait until the shop has a time zone. Start the API, and run `rankdeck shop set timezone=NAME`."
        )
