from collections import Counter
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count
from types import SimpleNamespace

import pytest

from rankdeck.rules.parsing.currencies import Currencies
from rankdeck.rules.reading import EventReader
from rankdeck.settings import Settings
from workers.importing.commands.flags import Flags
from workers.importing.commands.opening import Opener
from workers.importing.formats.input_file import InputFile
from workers.importing.mapping.columns import EVENTS, PRODUCTS
from workers.importing.reading.events import batches, check_constants
from workers.importing.reading.products import ProductImport
from workers.importing.rows.descriptions import Descriptions

NOW = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
NO_FLAGS = {"columns": (), "constants": (), "no_header": False, "dry_run": False, "as_json": False}
NO_FLAGS |= dict.fromkeys(["date_format", "decimal", "encoding", "sheet"])
EUROS = "EUR", {"JPY": Decimal("0.006")}


def sold(events):
    """Each product's units and revenue."""
    units, revenue = Counter(), Counter()
    for product, quantity, amount in (line for event in events for line in event.lines if line[1]):
        units[product] += quantity
        revenue[product] += Decimal(amount if quantity > 0 else -amount) / 10**4
    return {product: (units[product], revenue[product]) for product in units}


def sold_in(shop):
    """The same, as the ledger has counted them."""
    rows = shop.sql("SELECT product_id, SUM(units), SUM(revenue) FROM product_metrics_daily GROUP BY 1")
    return {product.decode(): (units, revenue) for product, units, revenue in rows if units or revenue}


@pytest.fixture
def check_file(tmp_path):
    numbers = count()

    def check(contents, schema, fields="", **given):
        path = tmp_path / f"export{next(numbers)}"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        flags, settings = Flags(files=(str(path),), **NO_FLAGS | given), Settings(timezone="Asia/Seoul", fields=fields)
        source = InputFile(str(path), flags.encoding, cleanup)
        source.name = "export"
        return Opener(flags, schema, settings).checked(source), settings.zone

    with ExitStack() as cleanup:
        yield check


@pytest.fixture
def read_events(check_file):
    """A file's events, with no server."""

    def read(contents, currencies=(), **flags):
        file, zone = check_file(contents, EVENTS, **flags)
        reader, rejected = EventReader(zone, currencies=Currencies(*currencies)), {}
        check_constants(file, reader, NOW)
        with closing(Descriptions()) as descriptions:
            found = list(batches(file, reader, NOW, descriptions, lambda _, line, why: rejected.update({line: why})))
            patches = list(descriptions.patches())
        events = [event for batch in found for event in batch.events]
        return SimpleNamespace(
            events=events, rejected=rejected, notes=file.notes, patches=patches, batches=found, file=file, reader=reader
        )

    return read


@pytest.fixture
def read_products(check_file):
    def read(*files, sync=False, **flags):
        listing, rejected = ProductImport(sync, NOW), {}
        checked = [check_file(contents, PRODUCTS, **flags)[0] for contents in files]
        listing.read_all(checked, lambda _, line, why: rejected.update({line: why}))
        return listing, rejected

    return read
