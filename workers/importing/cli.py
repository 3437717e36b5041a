"""`rankdeck import events` and `rankdeck import products`."""

import json
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict
from itertools import chain
from typing import Any, NoReturn

import click

from rankdeck.errors import RankdeckError, log
from rankdeck.ledger import catalogue
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.recording import Outcome
from rankdeck.lifecycle import tune_interpreter
from rankdeck.rules.currencies import mix_warning
from rankdeck.rules.reading import EventReader
from rankdeck.settings import Settings, load_settings
from rankdeck.stores import Stores
from workers.importing.columns import EVENTS, PRODUCTS, Schema
from workers.importing.descriptions import Descriptions
from workers.importing.events import batches, check_constants
from workers.importing.files import CheckedFile
from workers.importing.findings import overlaps, summary
from workers.importing.findings.rejections import gathered
from workers.importing.flags import Flags, shared_flags, type_names
from workers.importing.opening import Opener
from workers.importing.products import Listing
from workers.importing.report import Report, counted, printable
from workers.importing.source import Source
from workers.importing.writing import Recorder, Rehearsal, folding_meanwhile, patiently, update_catalogue
from workers.importing.writing_aside import LEAST_BYTES, AsideRecorder

SOME_REJECTED, UNFINISHED, INTERRUPTED = 1, 3, 130


@click.group("import")
def import_() -> None:
    """Load events or products from CSV, TSV, xlsx, JSON or Parquet files (also gzipped, or - for standard input).

    Exit status: 0; 1 if some rows were rejected and the rest are in; 2 if nothing was written; 3 or 130 if it
    stopped part-way, when running it again finishes it.
    """


@import_.command()
@shared_flags
@click.option("--type", "types", metavar="NAME=KIND", multiple=True, help="One more type name, such as wish=like.")
def events(types: tuple[str, ...], **given: Any) -> None:
    """Count a history of events. Safe to repeat: no row is added twice.

    Every row needs an eventType, a productId and an occurredAt.
    """
    flags, settings = Flags(**given), load_settings()
    stores, report = Stores(settings), Report(flags.as_json)
    kinds = settings.event_types | type_names(types)
    reader = EventReader(settings.zone, kinds, settings.fields, until=settings.cutover, currencies=stores.currencies)
    with _checked(flags, EVENTS, settings, report) as files, closing(Descriptions()) as descriptions:
        now = stores.clock()
        for file in files:
            check_constants(file, reader, now)
        if settings.cutover:
            report.say(f"Rows from {settings.cutover.isoformat()} on are ignored (RANKDECK_CUTOVER)")
        with gathered(report, flags.rejects) as rejections:
            ledger, sources = _ledger(stores, flags.dry_run, report), [file.source for file in files]
            names, mappings = [each.name for each in sources], sorted(set(map(overlaps.fingerprint, files)))
            recorder = AsideRecorder if sum(each.size for each in sources) >= LEAST_BYTES else Recorder
            target = recorder(ledger, names, mappings) if ledger and not flags.dry_run else Rehearsal(ledger)
            rows = chain.from_iterable(batches(file, reader, now, descriptions, rejections.add) for file in files)
            tune_interpreter()
            with _writing(report), report.progress("Importing", sources):
                with folding_meanwhile(target.ledger) if isinstance(target, Recorder) else nullcontext():
                    target.add_all(rows)
                filled, outcome = target.finish(descriptions.patches()), target.outcome
                earlier = []
                if ledger and outcome.applied:
                    earlier = patiently(lambda: overlaps.warnings(ledger, files, descriptions.hours, target.import_id))
        summary.tell_of_events(report, target.import_id, outcome, files, descriptions, filled)
    summary.tell_warnings(report, files, outcome.applied + outcome.duplicate)
    for warning in filter(None, [*earlier, mix_warning(stores.currencies.seen)]):
        report.warn(warning)
    _end(flags, outcome, importId=target.import_id)


@import_.command()
@shared_flags
@click.option("--sync", is_flag=True, help="Make the products that the files lack inactive, and the rest active.")
def products(sync: bool, **given: Any) -> None:
    """Create or update the catalogue's products. An empty cell changes nothing.

    Every row needs a productId, and may have productName, brandName, category, price and active. parentId,
    categories, releasedAt and attributes need a column of exactly that name, or --column.
    """
    flags, settings = Flags(**given), load_settings()
    report, listing = Report(flags.as_json), Listing(sync)
    with _checked(flags, PRODUCTS, settings, report) as files, gathered(report, flags.rejects) as rejections:
        with report.progress("Reading", [file.source for file in files]):
            listing.read_all(files, rejections.add)
        ledger = _ledger(Stores(settings), flags.dry_run, report)
        listing.check_parents(catalogue.parents(ledger) if ledger else {}, rejections.add)
        changes = listing.changes(catalogue.everything(ledger) if ledger else [])
        if ledger and not flags.dry_run:
            patches = changes.created + changes.updated + changes.deactivated
            with _writing(report):
                for some in report.track("Importing", list(patiently(lambda: catalogue.transactions(ledger, patches)))):
                    update_catalogue(ledger, some)

    counts = {name: len(patches) for name, patches in vars(changes).items()}
    applied = counts["created"] + counts["updated"]
    shown = counts | {"unchanged": len(listing.patches) - applied, "rejected": listing.rejected}
    summary.tell_counts(report, summary.DRY_RUN if flags.dry_run else "Products", shown, files)
    if repeats := listing.accepted - len(listing.patches):
        report.say(f"{counted(repeats, 'row')} repeated a product; the later values count")
    summary.tell_warnings(report, files, listing.accepted)
    if sync and not listing.complete:
        report.warn("--sync deactivated nothing, because a rejected row could be any product's: mend it and run again")
    outcome = Outcome(applied, listing.accepted - applied, listing.ignored, listing.rejected)
    _end(flags, outcome, importId=None, **counts)


@contextmanager
def _checked(flags: Flags, schema: Schema, settings: Settings, report: Report) -> Iterator[list[CheckedFile]]:
    """The files, once all of them are known to be usable."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as cleanup:
            opener = Opener(flags, schema, settings)
            sources = [Source(argument, flags.encoding, cleanup) for argument in flags.files]
            with report.progress("Checking", sources):
                files = list(map(opener.checked, sources))
            report.mappings(files)
            report.say(f"Time zone: {settings.timezone} (RANKDECK_TIMEZONE)")
            yield files
    except RankdeckError as error:
        raise RankdeckError(printable(str(error))) from None
    except KeyboardInterrupt:
        report.warn("rankdeck: interrupted; run the same command again to finish the import")
        sys.exit(INTERRUPTED)


def _ledger(stores: Stores, dry_run: bool, report: Report) -> Ledger | None:
    """None in a dry run before the ledger exists."""
    log.addHandler(report)
    log.setLevel(logging.INFO)
    stores.start_local(*(["mysql"] if dry_run else ["mysql", "redis"]))
    log.disabled = True  # nothing waits yet, and the error says the same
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
def _writing(report: Report) -> Iterator[None]:
    """Status 2 promises that nothing was written, so from here on an error has another."""
    try:
        yield
    except RankdeckError as error:
        report.warn(f"rankdeck: {error}; run the same command again to finish the import")
        sys.exit(UNFINISHED)


def _end(flags: Flags, outcome: Outcome, **more: int | None) -> NoReturn:
    if flags.as_json:
        click.echo(json.dumps(more | asdict(outcome)))
    sys.exit(SOME_REJECTED if outcome.rejected else 0)
