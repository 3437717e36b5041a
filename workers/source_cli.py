"""`rankdeck source`."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime, tzinfo
from decimal import Decimal
from functools import partial
from itertools import chain

import click
import msgspec

from rankdeck.doctor.messages import latest
from rankdeck.errors import RankdeckError
from rankdeck.rules.currencies import mix_warning
from rankdeck.rules.events import AMOUNT_SCALE, Event, Rejected
from rankdeck.rules.json_text import MAX_DEPTH, parse_json, parse_message
from rankdeck.rules.vocabulary import CANCEL, KIND_NAMES, ORDER, REFUND
from rankdeck.settings import load_settings
from rankdeck.sources.loading import known_sources, load_source
from rankdeck.sources.reader import SourceReader, unwrapped
from rankdeck.sources.topics import TopicReaders, headers_of, open_registry
from rankdeck.stores import Stores
from workers.importing import source as files
from workers.importing.report import printable

LONGEST_SHOWN = 200
MAX_DOCUMENT_BYTES = 16 << 20

Trial = tuple[str, bytes, Callable[[], list[Event]]]  # a record's place, its text, and what reads it
_encode = msgspec.json.Encoder(decimal_format="number").encode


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

    NAME is a source's name or path. FILE is JSON Lines, or one JSON object or array; - is standard input.
    """
    if (file is None) == (topic is None):
        raise click.UsageError("Give either a FILE or --topic.")
    stores = Stores(settings := load_settings())
    reader = SourceReader(load_source(name, settings.sources), stores.stream_reader())
    outcomes: Counter[str] = Counter()
    seen: set[bytes] = set()
    with ExitStack() as cleanup:
        for place, text, read in _in_topic(stores, reader, topic, last) if topic else _in_file(file, reader, cleanup):
            record = " ".join(text[: 4 * LONGEST_SHOWN].decode(errors="backslashreplace").split())
            click.echo(printable(f"{place}: {record[:LONGEST_SHOWN]}{'…' * (len(record) > LONGEST_SHOWN)}"))
            outcome, lines = _outcome(read, seen, settings.zone)
            outcomes[outcome] += 1
            for line in lines:
                click.secho(printable(f"  → {line}"), fg="red" if outcome == "rejected" else None)
    click.echo(", ".join(f"{outcomes[each]:,} {each}" for each in ("counted", "duplicate", "ignored", "rejected")))
    if reader.lines_passed_over:
        click.echo(f"{reader.lines_passed_over:,} of their lines are no product, and were passed over")
    if warning := mix_warning(stores.currencies.seen):
        click.echo(printable(warning), err=True)


def _outcome(read: Callable[[], list[Event]], seen: set[bytes], zone: tzinfo) -> tuple[str, list[str]]:
    try:
        events = read()
    except Rejected as reason:
        return "rejected", [f"rejected: {reason}"]
    if not events:
        return "ignored", ["ignored"]
    repeats = [event.key in seen for event in events]
    seen.update(event.key for event in events if event.key)
    lines = ["duplicate: " * repeat + _described(event, zone) for event, repeat in zip(events, repeats, strict=True)]
    return "duplicate" if all(repeats) else "counted", lines


def _described(event: Event, zone: tzinfo) -> str:
    products = [
        f"{product} × {abs(units)} = {(Decimal(amount) / AMOUNT_SCALE).normalize():f}"
        + " refunded" * (units < 0 and event.kind == ORDER)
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
        event.state_at and "unless the order has a newer state",
    ]
    what = ", ".join(products) or "the whole order" * (event.kind == CANCEL)
    return f"{KIND_NAMES[event.kind]} {what}; {', '.join(str(note) for note in notes if note)}"


def _in_file(path: str | None, reader: SourceReader, cleanup: ExitStack) -> Iterator[Trial]:
    def read(text: bytes) -> list[Event]:
        message, headers = (None, None) if text.strip() == b"null" else unwrapped(parse_message(text))
        return reader.read(message, now := time.time(), int(now * 10**6), headers)

    for place, text in _records(files.Source(path or "-", None, cleanup)):
        yield place, text, partial(read, text)


def _records(file: files.Source) -> Iterator[tuple[str, bytes]]:
    lines = ((n, line.strip().encode(errors="surrogateescape")) for n, line in enumerate(file.lines(), 1))
    filled = ((f"line {n}", line) for n, line in lines if line)
    if (first := next(filled, None)) is None:
        return
    if first[1][:1] not in (b"{", b"[", b'"'):
        raise file.unusable("this is not JSON; try a table with `rankdeck import events --source NAME --dry-run`")
    if first[1][:1] == b"[" or not first[1].endswith((b"}", b'"')):  # one document, not a record a line
        whole = bytearray(first[1])
        for _, line in filled:
            whole += line
            if len(whole) > MAX_DOCUMENT_BYTES:
                raise file.unusable("it is one document of over 16 MiB; try a part of it, or JSON Lines")
        with suppress(Rejected):
            document = parse_json(bytes(whole), depth=MAX_DEPTH + 1)
            for n, record in enumerate(document if type(document) is list else [document], 1):
                yield f"record {n}", _encode(record)
            return
        raise file.unusable("it is neither JSON Lines nor one JSON document")
    yield from chain([first], filled)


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
