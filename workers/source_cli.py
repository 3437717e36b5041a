"""`rankdeck source`."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from functools import partial

import click

from rankdeck.doctor.messages import latest
from rankdeck.errors import RankdeckError
from rankdeck.rules.events import AMOUNT_SCALE, Event, Rejected
from rankdeck.rules.vocabulary import CANCEL, KIND_NAMES, ORDER, REFUND
from rankdeck.settings import load_settings
from rankdeck.sources.loading import known_sources, load_source
from rankdeck.sources.reader import Erasure, SourceReader, parse_record, unwrapped
from rankdeck.sources.topics import TopicReaders, headers_of, open_registry
from rankdeck.stores import Stores
from workers.importing.formats.input_file import InputFile
from workers.importing.reporting.report import printable
from workers.importing.rows.files import json_in

MAX_SHOWN_LENGTH = 200

Trial = tuple[str, bytes, Callable[[], list[Event]]]  # a record's place, its text, and what reads it


@click.group()
def source() -> None:
    """List, show or try the ways to read a platform's messages."""


@source.command("list")
def list_sources() -> None:
    """List the built-in sources and those in RANKDECK_SOURCES."""
    configured = load_settings().sources
    for name, path in known_sources(configured).items():
        topics = [topic for topic, chosen in configured.items() if chosen in (name, str(path))]
        used = f" (for {', '.join(topics)})" if topics else ""
        click.echo(printable(f"{name:12} {load_source(name, configured).about or path}{used}"))


@source.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a source's file, as a start for your own."""
    click.echo(load_source(name, load_settings().sources).text, nl=False)


@source.command("try")
@click.argument("name")
@click.argument("file", required=False)
@click.option("--topic", help="Read this topic's latest messages instead of a file.")
@click.option("--last", type=click.IntRange(1, 100_000), default=100, show_default=True, help="About how many of them.")
def try_source(name: str, file: str | None, topic: str | None, last: int) -> None:
    """Print each record beside what it would count as. Nothing is written.

    NAME is a source's name or path. FILE is JSON in any form that an import reads; - is standard input.
    """
    if (file is None) == (topic is None):
        raise click.UsageError("Give either a FILE or --topic.")
    stores = Stores(settings := load_settings())
    named, shop = load_source(name, settings.sources), stores.known_shop()
    zone = shop.zone or UTC
    if not shop.zone:
        click.echo("The shop has no time zone yet, so times are read and shown in UTC.", err=True)
    reader = SourceReader(named, stores.reader(zone, shop.currencies()))
    outcomes: Counter[str] = Counter()
    seen: set[bytes] = set()
    with ExitStack() as cleanup:
        for place, text, read in _in_topic(stores, reader, topic, last) if topic else _in_file(file, reader, cleanup):
            record = " ".join(text[: 4 * MAX_SHOWN_LENGTH].decode(errors="backslashreplace").split())
            click.echo(printable(f"{place}: {record[:MAX_SHOWN_LENGTH]}{'…' * (len(record) > MAX_SHOWN_LENGTH)}"))
            outcome, lines = _outcome(read, seen, zone)
            outcomes[outcome] += 1
            for line in lines:
                click.secho(printable(f"  → {line}"), fg="red" if outcome == "rejected" else None)
    click.echo(", ".join(f"{outcomes[each]:,} {each}" for each in ("counted", "duplicate", "ignored", "rejected")))
    if reader.lines_skipped:
        click.echo(f"{reader.lines_skipped:,} of their lines are no product, and were skipped")


def _outcome(read: Callable[[], list[Event]], seen: set[bytes], zone: tzinfo) -> tuple[str, list[str]]:
    try:
        events = read()
    except Erasure as erasure:
        return "ignored", [f"forgets the user {erasure.user}"]
    except Rejected as reason:
        return "rejected", [f"rejected: {reason}"]
    if not events:
        return "ignored", ["ignored"]
    repeats = [event.key in seen for event in events]
    seen.update(event.key for event in events if event.key)
    lines = ["duplicate: " * repeat + _described(event, zone) for event, repeat in zip(events, repeats, strict=True)]
    return "duplicate" if all(repeats) else "counted", lines


def _money(amount: int) -> str:
    return f"{(Decimal(amount) / AMOUNT_SCALE).normalize():f}"


def _described(event: Event, zone: tzinfo) -> str:
    products = [
        f"{product} × {abs(units)} = {_money(amount)}" + " refunded" * (units < 0 and event.kind == ORDER)
        if event.kind in (ORDER, REFUND)
        else product
        for product, units, amount in event.lines
    ]
    notes = [
        f"at {datetime.fromtimestamp(event.at // 10**6, zone).isoformat(' ')}",
        event.order and f"order {event.order}",
        event.user and f"user {event.user}",
        f"id {event.id}" if event.id else "NO ID, so a resend would count twice",
        event.unpriced and "NO PRICE",
        event.refunded and f"{_money(event.refunded)} paid back so far",
        event.state_at and f"unless the {'row' if event.part else 'order'} has a newer state",
        event.past_cutover and "only if the order is known, since it is from before RANKDECK_CUTOVER",
    ]
    what = ", ".join(products) or (
        "the whole order" if event.kind == CANCEL else f"a sum of {_money(event.total or 0)}"
    )
    return f"{KIND_NAMES[event.kind]} {what}; {', '.join(str(note) for note in notes if note)}"


def _in_file(path: str | None, reader: SourceReader, cleanup: ExitStack) -> Iterator[Trial]:
    def read(text: bytes | Rejected) -> list[Event]:
        if isinstance(text, Rejected):
            raise text
        message, headers = unwrapped(parse_record(text))
        return reader.read(message, now := time.time(), int(now * 10**6), headers)

    if not (texts := json_in(file := InputFile(path or "-", None, cleanup))):
        raise file.unusable("this holds no messages; try a table with `rankdeck import events --source NAME --dry-run`")
    for number, text in texts.texts():
        yield f"{texts.unit} {number}", b"" if isinstance(text, Rejected) else text, partial(read, text)


def _in_topic(stores: Stores, reader: SourceReader, topic: str, last: int) -> Iterator[Trial]:
    if topic not in stores.kafka.topics([topic]):
        raise RankdeckError(f"Kafka has no topic {topic}")
    readers = TopicReaders(reader.reader, registry=open_registry(stores.settings.schema_registry_url))
    filled = {key: extent for key, extent in stores.kafka.extents([topic]).items() if extent.end > extent.first}
    for message in latest(stores, filled, last) if filled else ():
        now, stamped = time.time(), message.timestamp()[1]
        arrival = stamped * 1000 if stamped > 0 else int(now * 10**6)
        read = partial(readers.read_with, reader, message.value(), headers_of(message), now, arrival)
        yield f"partition {message.partition()}, offset {message.offset()}", message.value() or b"", read
