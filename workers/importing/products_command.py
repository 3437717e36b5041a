"""`rankdeck import products`."""

from typing import Any

import click

from rankdeck.ledger import catalogue
from rankdeck.ledger.recording import Outcome
from rankdeck.settings import load_settings
from rankdeck.stores import Stores
from workers.importing.columns import PRODUCTS
from workers.importing.command import checked_files, end, open_ledger, writing
from workers.importing.findings import summary
from workers.importing.findings.rejections import gathered
from workers.importing.flags import Flags, shared_flags
from workers.importing.products import Listing
from workers.importing.report import Report, counted
from workers.importing.writing import patiently, update_catalogue


@click.command()
@shared_flags
@click.option("--sync", is_flag=True, help="Make the products that the files lack inactive, and the rest active.")
def products(sync: bool, **given: Any) -> None:
    """Create or update the catalogue's products. An empty cell changes nothing.

    Every row needs a productId, and may have productName, brandName, category, price and active. parentId,
    categories, releasedAt and attributes need a column of exactly that name, or --column.
    """
    flags, settings = Flags(**given), load_settings()
    report, listing = Report(flags.as_json), Listing(sync)
    with checked_files(flags, PRODUCTS, settings, report) as files, gathered(report, flags.rejects) as rejections:
        with report.progress("Reading", [file.source for file in files]):
            listing.read_all(files, rejections.add)
        ledger = open_ledger(Stores(settings), flags.dry_run, report)
        listing.check_parents(catalogue.parents(ledger) if ledger else {}, rejections.add)
        changes = listing.changes(catalogue.everything(ledger) if ledger else [])
        if ledger and not flags.dry_run:
            patches = changes.created + changes.updated + changes.deactivated
            with writing(report):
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
    end(flags, outcome, importId=None, **counts)
