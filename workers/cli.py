"""The commands that run the worker and the aggregator, and prepare their stores."""

import threading
from functools import partial

import click

from rankdeck.errors import NO_TIMEZONE, StoreDown, log
from rankdeck.ledger.migrations import schema
from rankdeck.ledger.mysql.definition import SCHEMA_VERSION
from rankdeck.ledger.ops import shop
from rankdeck.runtime import logs
from rankdeck.runtime.lifecycle import in_background, stop_on_signal, tune_interpreter, until_done
from rankdeck.settings import load_settings
from rankdeck.stores import Stores
from workers.aggregator.aggregator import Aggregator
from workers.consumer.worker import Worker


def _start(role: str) -> tuple[Stores, threading.Event]:
    stop, stores = stop_on_signal(), Stores(load_settings())
    logs.configure(role, stores.settings.log_format)
    stores.check_clients()
    stores.start_local()
    until_done(stores.migrate_ledger, stop)
    until_done(stores.ledger.head, stop)  # this loads the shop's settings
    if stop.is_set():
        raise SystemExit(0)
    if not stores.ledger.shop.timezone:
        log.warning(NO_TIMEZONE)
    if stores.settings.currency:  # the variables may have gained a rate
        until_done(partial(shop.replay_unrated, stores.ledger, role), stop)
    tune_interpreter()
    log.info("started")
    return stores, stop


def _create_topics_later(stores: Stores, stop: threading.Event) -> None:
    """Retries topic creation with a separate client, since reading the shop's topics needs no right to create ours."""
    until_done(lambda: stores.kafka.topics(stores.settings.topics), stop)
    until_done(Stores(stores.settings).create_topics, stop)


@click.command()
def migrate() -> None:
    """Create or upgrade the database, and create Rankdeck's own topic (on the local Kafka, all topics).

    Safe to repeat and to run concurrently.
    """
    stores = Stores(load_settings())
    logs.configure("migrate", stores.settings.log_format)
    stores.start_local()
    log.disabled = True  # this command does not wait, and its error says the same
    found = schema.usable_version(stores.ledger)
    changed = stores.migrate_ledger(schema.ProgressLines(partial(click.echo, err=True)))
    outcome = f"upgraded from schema {found} to {SCHEMA_VERSION}" if found else "created"
    click.echo(f"Database {stores.ledger.database}: {outcome if changed else 'up to date'}")
    click.echo(f"Topics created: {', '.join(stores.create_topics()) or 'none needed'}")


@click.command()
def worker() -> None:
    """Count Kafka's events into the ledger, each exactly once. Any number may run."""
    stores, stop = _start("worker")
    try:
        stores.create_topics()
    except StoreDown:
        in_background(_create_topics_later, stores, stop)
    Worker(stores, stop).run()


@click.command()
def aggregator() -> None:
    """Keep the boards live and run the jobs. Any number may run: one leads, and the rest stand by."""
    Aggregator(*_start("aggregator")).run()
