"""`rankdeck import events`."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from typing import Any

import click

from rankdeck.errors import RankdeckError
from rankdeck.first_run import require_zone
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.ops import shop
from rankdeck.ledger.voiding import void_import
from rankdeck.rules.events import Event
from rankdeck.rules.reading import EventReader
from rankdeck.rules.vocabulary import ORDER, REFUND
from rankdeck.runtime.lifecycle import tune_interpreter
from rankdeck.settings import load_settings
from rankdeck.stores import Stores
from workers.importing.checks.preflight import Preflight
from workers.importing.commands.common import checked_files, end, open_ledger, writing
from workers.importing.commands.flags import Flags, shared_flags, type_names
from workers.importing.mapping.columns import EVENTS
from workers.importing.reading.events import batches, check_constants
from workers.importing.reporting import summary
from workers.importing.reporting.rejections import collect_rejections
from workers.importing.reporting.report import Report, counted
from workers.importing.rows.batch import Batch
from workers.importing.rows.descriptions import Descriptions
from workers.importing.writing.recorder import ACTOR, DryRun, Recorder, background_folding, with_retries
from workers.importing.writing.writer_process import MIN_BYTES, SubprocessRecorder


@click.command()
@shared_flags
@click.option("--type", "types", metavar="NAME=KIND", multiple=True, help="One more type name, such as wish=like.")
@click.option("--replace", is_flag=True, help="First void the imports that hold these rows under another mapping.")
@click.option("--add", is_flag=True, help="Count these rows even if kept events look the same.")
def events(types: tuple[str, ...], replace: bool, add: bool, **given: Any) -> None:
    """Count a history of events. Safe to repeat: no row is added twice.

    Every row needs an eventType, a productId and an occurredAt.
    """
    if replace and add:
        raise RankdeckError("--replace and --add contradict each other: drop one")
    flags, stores, own_types = Flags(**given), Stores(load_settings()), type_names(types)
    zone, report = require_zone(stores, save=not flags.dry_run), Report(flags.as_json)
    settings = stores.settings.model_copy(update={"timezone": zone.key})
    with checked_files(flags, EVENTS, settings, report) as files, ExitStack() as cleanup:
        report.say(f"Time zone: {zone.key}")
        if settings.cutover:
            report.say(f"Rows from {settings.cutover.isoformat()} on only amend earlier orders (RANKDECK_CUTOVER)")
        descriptions, sources = cleanup.enter_context(closing(Descriptions())), [file.source for file in files]
        with collect_rejections(report, flags.rejects) as rejections:
            ledger, now = open_ledger(stores, flags.dry_run, report), stores.clock()
            kinds, currencies = settings.event_types | own_types, stores.ledger.shop.currencies()
            reader = EventReader(
                zone, kinds, settings.fields, None, settings.cutover, currencies, stores.ledger.upgraded_at
            )
            for file in files:
                check_constants(file, reader, now)
            tune_interpreter()
            preflight = Preflight(ledger, files, reader, own_types, add, replace)
            read = partial(batches, reader=reader, now=now, descriptions=descriptions, on_rejected=rejections.add)
            with report.progress("Reading", sources) if preflight.is_needed else nullcontext():
                rows = cleanup.enter_context(preflight.checked_batches(read))
            target: Recorder | DryRun = DryRun(ledger)
            if ledger and not flags.dry_run:
                _confirm(ledger, reader, [])
                recorder = SubprocessRecorder if sum(each.size for each in sources) >= MIN_BYTES else Recorder
                target, rows = recorder(ledger, [each.name for each in sources]), _confirmed(ledger, reader, rows)
            with writing(report):
                for import_id in preflight.to_void:
                    _void(None if flags.dry_run else ledger, import_id, report)
                with report.progress("Importing", sources) as preflight.on_progress:
                    with background_folding(target.ledger) if isinstance(target, Recorder) else nullcontext():
                        target.add_all(rows)
                    filled, outcome = target.finish(descriptions.patches(ledger)), target.outcome
        for reason, number in target.refused.items() if isinstance(target, Recorder) else ():
            report.warn(f"{counted(number, 'row')} rejected: {reason}")
        summary.print_event_summary(
            report, target.import_id, outcome, files, descriptions, filled, bool(settings.cutover)
        )
    summary.print_warnings(report, files, outcome.applied + outcome.duplicate)
    end(flags, outcome, importId=target.import_id)


def _void(ledger: Ledger | None, import_id: int, report: Report) -> None:
    if not ledger:
        report.say(f"Import {import_id} would be voided first (--replace)")
        return
    job_id = with_retries(lambda: void_import(ledger, import_id, ACTOR))
    report.say(f"Voided import {import_id} (--replace). To bring it back: rankdeck restore {job_id}")


def _confirm(ledger: Ledger, reader: EventReader, events: list[Event]) -> None:
    with ledger.change():
        shop.confirm(ledger, reader.zone, reader.currencies, events)


def _confirmed(ledger: Ledger, reader: EventReader, rows: Iterator[Batch]) -> Iterator[Batch]:
    """Passes batches through, saving the shop's zone at the first event and its currency at the first sale."""
    confirmed = set()
    for batch in rows:
        state = reader.currencies.own, any(event.kind in (ORDER, REFUND) for event in batch.events)
        if batch.events and state not in confirmed:
            with_retries(partial(_confirm, ledger, reader, batch.events))
            confirmed.add(state)
        yield batch
