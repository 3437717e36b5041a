"""`rankdeck import events`."""

from contextlib import closing, nullcontext
from itertools import chain
from typing import Any

import click

from rankdeck.lifecycle import tune_interpreter
from rankdeck.rules.currencies import mix_warning
from rankdeck.rules.reading import EventReader
from rankdeck.settings import load_settings
from rankdeck.stores import Stores
from workers.importing.columns import EVENTS
from workers.importing.command import checked_files, end, open_ledger, writing
from workers.importing.descriptions import Descriptions
from workers.importing.events import batches, check_constants
from workers.importing.findings import overlaps, summary
from workers.importing.findings.rejections import gathered
from workers.importing.flags import Flags, shared_flags, type_names
from workers.importing.report import Report
from workers.importing.writing import Recorder, Rehearsal, folding_meanwhile, patiently
from workers.importing.writing_aside import LEAST_BYTES, AsideRecorder


@click.command()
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
    with checked_files(flags, EVENTS, settings, report) as files, closing(Descriptions()) as descriptions:
        now = stores.clock()
        for file in files:
            check_constants(file, reader, now)
        if settings.cutover:
            report.say(f"Rows from {settings.cutover.isoformat()} on are ignored (RANKDECK_CUTOVER)")
        with gathered(report, flags.rejects) as rejections:
            ledger, sources = open_ledger(stores, flags.dry_run, report), [file.source for file in files]
            names, mappings = [each.name for each in sources], sorted(set(map(overlaps.fingerprint, files)))
            recorder = AsideRecorder if sum(each.size for each in sources) >= LEAST_BYTES else Recorder
            target = recorder(ledger, names, mappings) if ledger and not flags.dry_run else Rehearsal(ledger)
            rows = chain.from_iterable(batches(file, reader, now, descriptions, rejections.add) for file in files)
            tune_interpreter()
            with writing(report), report.progress("Importing", sources):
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
    end(flags, outcome, importId=target.import_id)
